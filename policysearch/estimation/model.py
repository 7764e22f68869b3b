"""Observed transitions as a problem that can be solved, reduced and saved."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.actions import NamedActions, action_labels
from policysearch.core.mdp import TabularMDP, check_size, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.variables import ENDED, describe_state
from policysearch.errors import PolicySearchError
from policysearch.estimation.counts import Tally, TransitionCounts
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solution import Solution
from policysearch.planning.solver import best_possible
from policysearch.problems.files.records import Records
from policysearch.problems.tabular.end_state import EPISODE, StateSpace
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.states import StateTable

UNKNOWN = "(unknown)"  # the one action of a state that records reach but never leave


class EmpiricalModel(NamedTuple):
    """A problem whose probabilities are observed frequencies, and the observations behind it."""

    problem: TabularProblem
    counts: TransitionCounts  # for the problem's pairs
    placeholders: Array  # (pairs,) whether it is the `UNKNOWN` action of a state that was never left
    absorbing: Array  # (pairs,) whether it is the one that stays in the end state
    known_rewards: tuple[float, float] | None = None  # the least and the most that a step can pay
    may_end: bool = False  # whether an unseen outcome could end the episode

    @classmethod
    def exactly(cls, problem: TabularProblem) -> "EmpiricalModel":
        """A known model, as if each pair had been observed infinitely often."""
        mdp = problem.model
        n_pairs = len(mdp.actions)
        counts = TransitionCounts(
            chances=mdp.transitions,
            observations=np.full(n_pairs, np.inf),
            rewards=mdp.rewards,
            outcome_rewards=problem.outcome_rewards,
            reward_variance=np.zeros(n_pairs),
        )
        return cls(problem, counts, placeholders=np.zeros(n_pairs, bool), absorbing=np.zeros(n_pairs, bool))

    @property
    def mdp(self) -> TabularMDP:
        return self.problem.model

    @property
    def observed(self) -> Array:
        """A mask of the pairs that were observed, and not assumed."""
        return ~self.placeholders & ~self.absorbing

    def reward_range(self) -> tuple[float, float]:
        """What a step is known to be able to pay, or else what it was seen to."""
        assert self.problem.reward_range is not None
        return self.known_rewards or self.problem.reward_range


def solve_problem(problem: TabularProblem) -> Solution:
    return best_possible(AutoSolver(), problem.mdp, problem.objective, problem.terminal)


def from_samples(simulator: FiniteProblem, counts: TransitionCounts) -> EmpiricalModel:
    """The model of a simulator, from `PairSampler`'s counts. If any episode ended, it gains a state for the end."""
    pairs = simulator.pairs
    states = simulator.list_states()
    codes, actions = np.unique(pairs.actions, return_inverse=True)
    first_pair = pairs.first_pair
    space = StateSpace(
        measures={},
        variables=tuple(replace(variable, site=None) for variable in simulator.variables),
        values=simulator.observe(states).astype(float),
        labels=tuple(simulator.labels) if simulator.labels else None,
        start_chances=simulator.start_distribution(),
        terminal=simulator.terminal_rewards(states),
    )

    end_state = pairs.n_states  # the counts' last column
    chances = counts.chances
    if chances.indices.max() == end_state:
        staying = Tally.of(np.array([0]), np.array([end_state]), rewards=np.zeros(1), shape=(1, end_state + 1))
        counts = TransitionCounts.concatenate([counts, TransitionCounts.of(staying)])
        space = space.with_end_state()
        first_pair = np.append(first_pair, first_pair[-1] + 1)
        actions = np.append(actions, 0)
    else:
        shape = (chances.shape[0], pairs.n_states)
        counts = replace(counts, chances=csr_array((chances.data, chances.indices, chances.indptr), shape=shape))

    problem = TabularProblem(
        name=simulator.name,
        model=TabularMDP(first_pair, actions.astype(np.int32), counts.rewards, counts.chances),
        outcome_rewards=counts.outcome_rewards,
        objective=simulator.objective,
        actions=_named_actions(simulator, codes),
        **space._asdict(),
        estimated=True,
    )
    return EmpiricalModel(
        problem,
        counts,
        placeholders=np.zeros(len(actions), bool),
        absorbing=np.arange(len(actions)) >= len(pairs.actions),
        known_rewards=simulator.reward_range,
        may_end=not isinstance(simulator, KnownProblem),
    )


def _named_actions(simulator: FiniteProblem, codes: Array) -> NamedActions:
    """The actions with these codes. The simulator's own are kept if they are the same, since they may say more."""
    named = NamedActions(tuple(action_labels(simulator.actions, codes)))
    if isinstance(simulator.actions, NamedActions) and simulator.actions.names == named.names:
        return simulator.actions
    return named


def with_records(
    prior: EmpiricalModel, prior_weight: float, records: Records, pairs: Array, successors: Array
) -> EmpiricalModel:
    """A model updated by field records.

    Args:
        prior_weight: as how many records of each pair the model counts.
        pairs, successors: (records,) each one's pair and next state in the model.
    """
    if records.ends.any() and not prior.absorbing.any():
        raise PolicySearchError(
            f"The records end episodes, but {prior.problem.name} has no end state; give the state that each leads to, "
            "and leave the flag out with ignore=[...]."
        )
    end_state = prior.mdp.n_states - 1
    successors = np.where(records.ends, end_state, successors)
    tally = Tally.of(pairs, successors, records.rewards, shape=prior.counts.chances.shape)
    counts = prior.counts.updated(prior_weight, tally)
    problem = replace(
        prior.problem,
        name=f"{prior.problem.name} with records",
        model=replace(prior.mdp, rewards=counts.rewards, transitions=counts.chances),
        outcome_rewards=counts.outcome_rewards,
        notes=(),
        estimated=True,
    )
    return prior._replace(problem=problem, counts=counts, known_rewards=None)


class SelfLoop(NamedTuple):
    """The only action of a state that no record leaves."""

    state: int
    action: str
    reward: float


def from_records(records: Records, objective: Objective, name: str) -> EmpiricalModel:
    """A model from field records alone.

    A pair that was never observed is not in the model. A state that was never left stays, at the worst reward seen or
    0, so that no advice rests on hope.
    """
    frame, action_names, states, actions, successors = records.on_their_own()
    n_states = len(frame)
    never_left = np.setdiff1d(np.arange(n_states), states)
    table = StateTable.of(frame.reset_index(drop=True), n_states, None)
    variables, values = table.variables()
    start_chances = np.isin(np.arange(n_states), states) / (n_states - len(never_left))
    space = StateSpace(variables, values, labels=table.labels, start_chances=start_chances, terminal=None, measures={})
    if len(never_left) and objective.until_absorption:
        raise never_left_error(space, never_left[0])

    worst_reward = min(0.0, records.rewards.min())
    loops = [SelfLoop(state, UNKNOWN, worst_reward) for state in never_left.tolist()]
    if records.ends.any():
        end_state = n_states
        successors = np.where(records.ends, end_state, successors)
        loops.append(SelfLoop(end_state, ENDED, 0.0))
        space = space.with_end_state()
        n_states += 1
    action_names = (*action_names, *dict.fromkeys(loop.action for loop in loops))

    # Each self-loop counts as one more record.
    loop_states = np.array([loop.state for loop in loops], int)
    loop_actions = np.array([action_names.index(loop.action) for loop in loops], int)
    mdp, counts = _count_records(
        states=np.append(states, loop_states),
        actions=np.append(actions, loop_actions),
        rewards=np.append(records.rewards, [loop.reward for loop in loops]),
        successors=np.append(successors, loop_states),
        n_states=n_states,
        n_actions=len(action_names),
    )
    problem = TabularProblem(
        name=name,
        model=mdp,
        outcome_rewards=counts.outcome_rewards,
        objective=objective,
        actions=NamedActions(action_names),
        **space._asdict(),
        estimated=True,
    )
    pair_actions = np.array(action_names)[mdp.actions]
    return EmpiricalModel(problem, counts, placeholders=pair_actions == UNKNOWN, absorbing=pair_actions == ENDED)


def _count_records(
    *, states: Array, actions: Array, rewards: Array, successors: Array, n_states: int, n_actions: int
) -> tuple[TabularMDP, TransitionCounts]:
    """The MDP whose pairs are those that occur in these records, and its counts."""
    check_size(n_states * n_actions, 0)
    cells, pairs = np.unique(states * n_actions + actions, return_inverse=True)
    counts = TransitionCounts.of(Tally.of(pairs, successors, rewards, shape=(len(cells), n_states)))
    pair_states, pair_actions = np.divmod(cells, n_actions)
    mdp = TabularMDP(first_pairs(pair_states, n_states), pair_actions.astype(np.int32), counts.rewards, counts.chances)
    return mdp, counts


def never_left_error(space: StateSpace | TabularProblem, state: int) -> PolicySearchError:
    where = describe_state(space.variables, space.values[:, state])
    return PolicySearchError(
        f"The advice hangs on what it is worth to reach {where}, which no record leaves; if nothing more is gained or "
        f"lost there, add {_end_state_setting(space, state)}, and otherwise add records that start there."
    )


def _end_state_setting(space: StateSpace | TabularProblem, state: int) -> str:
    """What to type on the command line to name this state as an end state."""
    shown = {}
    for row, variable in enumerate(space.variables):
        if variable != EPISODE:
            shown[variable.name] = variable.display(space.values[row, [state]])[0]
    if len(shown) == 1:
        (value,) = shown.values()
        return f"end_states=[{value}]"
    fields = ",".join(f"{name}:{value}" for name, value in shown.items())
    return '"end_states=[{' + fields + '}]"'
