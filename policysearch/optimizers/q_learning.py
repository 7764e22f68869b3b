"""Q-learning (Watkins 1989), in a table or with a differentiable policy's scores as the advantages."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.mdp import check_size
from policysearch.core.policy import DifferentiablePolicy, Policy
from policysearch.core.problem import Problem, is_listable
from policysearch.core.staged import tables_needed
from policysearch.errors import PolicySearchError, check_choice, check_count, check_number
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.learner import Learner
from policysearch.optimizers.q_approximate import approximate_q_step
from policysearch.optimizers.q_tabular import TabularQ
from policysearch.policies import Table
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.vector_env import VectorEnv

RECOMMENDATIONS = 100  # of a table during one search, since each takes a pass over all states


@dataclass
class QLearning(Optimizer):
    """Moves Q(s, a) toward r + γ max Q(s', ·), and recommends the greedy policy.

    A `Table` is trained as in `q_tabular`, and a `DifferentiablePolicy` as in `q_approximate`.

    Args:
        exploration: "epsilon_greedy" or "boltzmann".
        start, end: ε, or the Boltzmann temperature, falls geometrically from one to the other. A temperature of 1 is
            the usual size of a temporal difference, so it needs no unit.
        updates: about how many. The environment holds as many episodes as the budget then allows.
        step_horizon: for a table, h in the step size h / (h + n - 1) of the n-th visit. By default it is about half
            of the problem's effective horizon.
        learning_rate, critic_rate: with function approximation, for θ and for V. Both fall linearly to 0.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.QLearning(updates=200), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "q_learning"
    needs_gradients = True
    exploration: str = "epsilon_greedy"
    start: float = 1.0
    end: float = 0.1
    updates: int = 20_000
    step_horizon: float | None = None
    learning_rate: float = 0.03
    critic_rate: float = 0.003

    def __post_init__(self) -> None:
        check_choice("optimizer.exploration", self.exploration, ("epsilon_greedy", "boltzmann"))
        self.updates = check_count("optimizer.updates", self.updates)
        highest = 1e6 if self._boltzmann else 1
        for key in ("start", "end"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, highest, above=True)
        for key in ("learning_rate", "critic_rate"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, above=True)
        if self.step_horizon is not None:
            check_number("optimizer.step_horizon", self.step_horizon, 1)

    @property
    def _boltzmann(self) -> bool:
        return self.exploration == "boltzmann"

    def default_policy(self, problem: Problem) -> Policy:
        self._check_actions(problem)
        return Table(problem) if is_listable(problem) else super().default_policy(problem)

    def _check_actions(self, problem: Problem) -> None:
        if (
            isinstance(problem.actions, Levers)
            and problem.variables
            and not all(lever.categories for lever in problem.actions.levers)
        ):
            raise PolicySearchError(
                "q_learning values each action apart, which it cannot do for a numeric lever; use "
                "optimizer=actor_critic, reinforce or cma_es."
            )

    def check_class(self, policy: Policy) -> None:
        self._check_actions(policy.problem)
        if isinstance(policy, Table):
            years = tables_needed(policy.problem.pairs, policy.problem.objective.horizon)
            check_size(len(policy.problem.pairs.actions) * years, 0)
        else:
            super().check_class(policy)

    def optimize(self, policy: Table | DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        size = int(np.clip(evaluator.max_steps // self.updates, 1, batch_size(policy.problem)))
        env = evaluator.vector_env(size)
        if isinstance(policy, Table):
            return self._train_table(policy, env, evaluator)
        return self._train_approximation(policy, env, evaluator)

    def _exploration_level(self, evaluator: Evaluator) -> float:
        """ε, or the temperature, at this point of the budget."""
        return self.start * (self.end / self.start) ** evaluator.share_spent

    def _train_table(self, policy: Table, env: VectorEnv, evaluator: Evaluator) -> Iterator[Policy]:
        agent = TabularQ(policy, self.step_horizon, evaluator.checkpoint)
        ticks_between_yields = -(-evaluator.max_steps // len(env) // RECOMMENDATIONS)  # rounded up
        while evaluator.claim(len(env)):
            agent.step(env, boltzmann=self._boltzmann, exploration=self._exploration_level(evaluator))
            is_last = evaluator.steps_left < len(env)
            if is_last or env.tick % ticks_between_yields == 0:
                yield agent.greedy_policy()

    def _train_approximation(
        self, policy: DifferentiablePolicy, env: VectorEnv, evaluator: Evaluator
    ) -> Iterator[Policy]:
        learner = Learner(policy, self.name, evaluator)
        while evaluator.claim(len(env)):
            approximate_q_step(
                learner,
                env,
                boltzmann=self._boltzmann,
                exploration=self._exploration_level(evaluator),
                actor_rate=self.learning_rate * evaluator.share_left,
                critic_rate=self.critic_rate * evaluator.share_left,
            )
            yield learner.policy
