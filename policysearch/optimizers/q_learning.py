"""Q-learning (Watkins 1989), in a table or with a differentiable policy's scores as the advantages."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.mdp import check_size
from policysearch.core.policy import DifferentiablePolicy, Policy
from policysearch.core.problem import Problem, is_listable
from policysearch.errors import check_choice, check_count, check_number
from policysearch.numerics.compute import Array, kernel
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.critic import Gradients, Learner
from policysearch.policies import Table
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.temporal_difference import ValueTable, usual_horizon
from policysearch.simulation.vector_env import VectorEnv

EVIDENCE = 30  # visits, of both actions, before a saved table's action is given up for another
RECOMMENDATIONS = 100
SCORE_UNIT = 0.25  # of the critic's scale


@dataclass
class QLearning(Optimizer):
    """ε, or the Boltzmann temperature, cools geometrically from `start` to `end`. A temperature of 1 is the usual size
    of a temporal difference, so it needs no unit."""

    name = "q_learning"
    needs_gradients = True
    exploration: str = "epsilon_greedy"
    start: float = 1.0
    end: float = 0.1
    updates: int = 20_000  # about; the walkers are as many as the budget then allows
    step_horizon: float | None = None  # h of a table's step sizes
    learning_rate: float = 0.03  # with function approximation
    critic_rate: float = 0.003

    def __post_init__(self) -> None:
        check_choice("optimizer.exploration", self.exploration, ("epsilon_greedy", "boltzmann"))
        self.updates = check_count("optimizer.updates", self.updates)
        for key in ("start", "end"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, 1e6 if self._boltzmann else 1, above=True)
        for key in ("learning_rate", "critic_rate"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, above=True)
        if self.step_horizon is not None:
            check_number("optimizer.step_horizon", self.step_horizon, 1)

    @property
    def _boltzmann(self) -> bool:
        return self.exploration == "boltzmann"

    def default_policy(self, problem: Problem) -> Policy:
        return Table(problem) if is_listable(problem) else super().default_policy(problem)

    def check_class(self, policy: Policy) -> None:
        if isinstance(policy, Table):
            check_size(len(policy.problem.pairs.actions) * (policy.problem.objective.horizon or 1), 0)
        else:
            super().check_class(policy)

    def optimize(self, policy: Table | DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        team = evaluator.walkers(int(np.clip(evaluator.max_steps // self.updates, 1, batch_size(policy.problem))))
        return (self._in_table if isinstance(policy, Table) else self._approximately)(policy, team, evaluator)  # type: ignore[arg-type]

    def _cooling(self, team: VectorEnv, evaluator: Evaluator) -> Iterator[float]:
        while evaluator.claim(len(team)):
            yield self.start * (self.end / self.start) ** (evaluator.steps / evaluator.max_steps)

    def _in_table(self, policy: Table, team: VectorEnv, evaluator: Evaluator) -> Iterator[Policy]:
        """With a finite horizon, each year has states of its own."""
        problem, objective = policy.problem, policy.problem.objective
        pairs, years = problem.pairs, np.arange(objective.horizon or 1)[:, None]
        count, size, per_year = pairs.n_states, len(pairs.actions), pairs.n_states * bool(objective.horizon)
        first_pair = np.append(pairs.first_pair[:-1] + size * years, size * len(years))
        horizon = self.step_horizon or usual_horizon(objective.discount, objective.horizon) / 2 + 0.5
        table, every = (
            ValueTable(first_pair, objective.discount, horizon),
            -(-evaluator.max_steps // len(team) // RECOMMENDATIONS),
        )
        evaluator.checkpoint.keep(table, "q", "visits", "best", "noise")
        saved = (np.array([pairs.find(np.arange(count), codes) for codes in policy.codes]) + size * years).ravel()
        actions, evidence = problem.actions.decode(pairs.actions), 0 if policy.blank else EVIDENCE

        def greedy(states: Array | slice) -> Array:
            if not evidence:
                return table.best[states]
            best, kept = table.best[states], saved[states]
            return np.where(np.minimum(table.visits[best], table.visits[kept]) < evidence, kept, best)

        for heat in self._cooling(team, evaluator):
            here, uniforms = problem.index(team.states) + per_year * team.ages, team.choices().uniform()[0]
            if self._boltzmann:
                taken = _boltzmann(first_pair, table.q, table.visits, table.best, here, uniforms, heat * table.noise)
            else:
                taken = _epsilon_greedy(first_pair, greedy(here), here, uniforms, heat)
            move = team.step(actions.take(taken % size, axis=-1))
            after = problem.index(move.after) + per_year * (move.ages + 1)
            table.learn(here, taken, move, after)
            if team.tick % every == 0 or evaluator.steps_left < len(team):
                chosen = greedy(slice(None)) % size
                yield Table.from_pairs(problem, chosen.reshape(-1, count) if per_year else chosen)

    def _approximately(self, policy: DifferentiablePolicy, team: VectorEnv, evaluator: Evaluator) -> Iterator[Policy]:
        """Q(s, a) = V(s; ω) + the scores of the options that a takes, by semi-gradient steps."""
        problem, learner = policy.problem, Learner(policy, self.name, evaluator.checkpoint)
        for heat in self._cooling(team, evaluator):
            policy, critic, draws = learner.policy, learner.critic, team.choices()
            menu, (scores, pullback), unit = (
                problem.menu(team.states),
                policy.scores(team.states),
                SCORE_UNIT * critic.scale,
            )
            if self._boltzmann:
                actions = menu.sample(scores / max(heat * learner.noise, 1e-6), draws)[0]
            else:
                actions = np.where(draws.uniform()[0] < heat, menu.sample(0 * scores, draws)[0], menu.best(scores))
            move, marks = team.step(actions), menu.marks(actions)
            offered, ahead = problem.menu(move.after), policy.scores(move.after)[0]
            future = critic.values(move.after, move.ages + 1)[0] + unit * (
                ahead * offered.marks(offered.best(ahead))
            ).sum(axis=0, dtype=float)
            targets = move.rewards + critic.discount * future * ~move.terminated
            values, critic_pullback = critic.values(move.states, move.ages)
            errors = targets - values - unit * (scores * marks).sum(axis=0, dtype=float)
            gradients = pullback(marks * errors / len(team)), critic_pullback(errors / len(team))
            left = evaluator.steps_left / evaluator.max_steps
            lesson = Gradients(*gradients, targets, float(np.abs(move.rewards).max()))
            learner.learn(lesson, self.learning_rate * left, self.critic_rate * left)
            learner.noise += 0.05 * (
                float(np.sqrt(np.mean(errors**2))) / (SCORE_UNIT * learner.critic.scale) - learner.noise
            )
            yield learner.policy


@kernel
def _epsilon_greedy(first_pair: Array, greedy: Array, states: Array, uniforms: Array, epsilon: float) -> Array:
    pairs = greedy.astype(np.int64)
    for e in range(len(states)):
        if uniforms[e] < epsilon:
            first, last = first_pair[states[e]], first_pair[states[e] + 1]
            pairs[e] = first + int(uniforms[e] / epsilon * (last - first))
    return pairs


@kernel
def _boltzmann(
    first_pair: Array, q: Array, visits: Array, best: Array, states: Array, uniforms: Array, temperature: float
) -> Array:
    """A pair that has not been tried is as likely as the best."""
    pairs, cumulative = np.empty(len(states), np.int64), np.empty(64)
    for e in range(len(states)):
        first, last, top, total = first_pair[states[e]], first_pair[states[e] + 1], q[best[states[e]]], 0.0
        if last - first > len(cumulative):
            cumulative = np.empty(2 * (last - first))
        for pair in range(first, last):
            total += np.exp((q[pair] - top) / temperature) if visits[pair] and q[pair] < top else 1.0
            cumulative[pair - first] = total
        pairs[e] = first + np.searchsorted(cumulative[: last - first], uniforms[e] * total)
    return pairs
