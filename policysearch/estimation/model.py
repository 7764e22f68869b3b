"""TransitionCounts as a problem that can be solved, reduced and saved."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.mdp import TabularMDP, check_size, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.spaces import NamedActions, action_labels, describe_state
from policysearch.errors import PolicySearchError
from policysearch.estimation.counts import TransitionCounts, tally
from policysearch.numerics.compute import Array
from policysearch.problems.files.records import Records
from policysearch.problems.tabular.end_state import ENDED, EPISODE, StateSpace
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.states import StateTable

UNKNOWN = "(unknown)"  # the one action of a state that records reach but never leave


class Estimate(NamedTuple):
    model: TabularProblem
    evidence: TransitionCounts  # for the model's pairs
    stand_ins: Array  # the pairs that stand for what was never observed
    certain: Array  # the pair that stays in the end state
    known_rewards: tuple[float, float] | None = None  # the least and the most that a step can pay
    may_end: bool = False  # whether an unseen outcome could end the episode

    @classmethod
    def exactly(cls, problem: TabularProblem) -> "Estimate":
        mdp, zeros = problem.model, np.zeros(len(problem.model.actions))
        evidence = TransitionCounts(mdp.transitions, zeros + np.inf, mdp.rewards, problem.outcome_rewards, zeros)
        return cls(problem, evidence, zeros > 0, zeros > 0)

    def reward_range(self) -> tuple[float, float]:
        """What a step is known to be able to pay, or else what it was seen to."""
        assert self.model.reward_range is not None
        return self.known_rewards or self.model.reward_range


def from_samples(problem: FiniteProblem, evidence: TransitionCounts) -> Estimate:
    """If any episode ended, the model has one more state, in which it stays."""
    pairs, states, count, chances = problem.pairs, problem.list_states(), problem.pairs.n_states, evidence.chances
    codes, actions = np.unique(pairs.actions, return_inverse=True)
    first_pair = pairs.first_pair
    space = StateSpace(
        variables=tuple(replace(variable, site=None) for variable in problem.variables),
        values=problem.observe(states).astype(float),
        labels=tuple(problem.labels) if problem.labels else None,
        start_chances=problem.start_distribution(),
        terminal=problem.terminal_rewards(states),
    )
    if chances.indices.max() == count:
        rest = TransitionCounts.of(*tally(np.array([0]), np.array([count]), np.zeros(1), (1, count + 1)))
        evidence, space = TransitionCounts.joined([evidence, rest]), space.with_end_state()
        first_pair, actions = np.append(first_pair, first_pair[-1] + 1), np.append(actions, 0)
    else:
        matrix = csr_array((chances.data, chances.indices, chances.indptr), (chances.shape[0], count))
        evidence = replace(evidence, chances=matrix)
    named = NamedActions(tuple(action_labels(problem.actions, codes)))
    model = TabularProblem(
        name=problem.name,
        model=TabularMDP(first_pair, actions.astype(np.int32), evidence.rewards, evidence.chances),
        outcome_rewards=evidence.outcome_rewards,
        objective=problem.objective,
        actions=problem.actions
        if isinstance(problem.actions, NamedActions) and problem.actions.names == named.names
        else named,
        **space._asdict(),
        estimated=True,
    )
    return Estimate(
        model,
        evidence,
        stand_ins=np.zeros(len(actions), bool),
        certain=np.arange(len(actions)) >= len(pairs.actions),
        known_rewards=problem.reward_range,
        may_end=not isinstance(problem, KnownProblem),
    )


def with_records(prior: Estimate, weight: float, records: Records, pairs: Array, successors: Array) -> Estimate:
    if records.ends.any() and not prior.certain.any():
        raise PolicySearchError(
            f"The records end episodes, but {prior.model.name} has no end state; give the state that each leads to, "
            "and leave the flag out with ignore=[...]."
        )
    successors, rewards = np.where(records.ends, prior.model.model.n_states - 1, successors), records.rewards
    evidence = prior.evidence.updated(weight, *tally(pairs, successors, rewards, prior.evidence.chances.shape))
    mdp = replace(prior.model.model, rewards=evidence.rewards, transitions=evidence.chances)
    name = f"{prior.model.name} with records"
    model = replace(
        prior.model, name=name, model=mdp, outcome_rewards=evidence.outcome_rewards, notes=(), estimated=True
    )
    return prior._replace(model=model, evidence=evidence, known_rewards=None)


def from_records(records: Records, objective: Objective, name: str) -> Estimate:
    """A pair that was never observed is not in the model. A state that was never left stays, at the worst reward seen
    or 0, so that no advice rests on hope."""
    frame, names, states, actions, after = records.on_their_own()
    table, count = StateTable.of(frame.reset_index(drop=True), len(frame), None), len(frame)
    stuck = np.setdiff1d(np.arange(count), states)
    space = StateSpace(*table.variables(), table.labels, np.isin(np.arange(count), states) / (count - len(stuck)), None)
    if len(stuck) and objective.until_absorption:
        raise never_left(space, stuck)
    worst = min(0.0, records.rewards.min())
    resting = dict.fromkeys(stuck.tolist(), (UNKNOWN, worst))  # each such state's one action, and its reward
    if records.ends.any():
        after, resting[count] = np.where(records.ends, count, after), (ENDED, 0.0)
        space, count = space.with_end_state(), count + 1
    names = (*names, *dict.fromkeys(action for action, _ in resting.values()))
    check_size(count * len(names), 0)
    stays = np.array([state * len(names) + names.index(action) for state, (action, _) in resting.items()], int)
    keys, rows = np.unique(np.append(states * len(names) + actions, stays), return_inverse=True)
    rewards = np.append(records.rewards, [reward for _, reward in resting.values()])
    evidence = TransitionCounts.of(*tally(rows, np.append(after, stays // len(names)), rewards, (len(keys), count)))
    owners, codes = np.divmod(keys, len(names))
    model = TabularProblem(
        name=name,
        model=TabularMDP(first_pairs(owners, count), codes.astype(np.int32), evidence.rewards, evidence.chances),
        outcome_rewards=evidence.outcome_rewards,
        objective=objective,
        actions=NamedActions(names),
        **space._asdict(),
        estimated=True,
    )
    labels = np.array(names)[codes]
    return Estimate(model, evidence, stand_ins=labels == UNKNOWN, certain=labels == ENDED)


def how_to_end(model: StateSpace | TabularProblem, states: Array) -> str:
    """The setting that names the first of these states as an end state."""
    values = {v.name: v.display(model.values[i, states[:1]])[0] for i, v in enumerate(model.variables) if v != EPISODE}
    if len(values) == 1:
        return f"end_states=[{next(iter(values.values()))}]"
    return '"end_states=[{' + ",".join(f"{name}:{value}" for name, value in values.items()) + '}]"'


def never_left(model: StateSpace | TabularProblem, states: Array) -> PolicySearchError:
    where = describe_state(model.variables, model.values[:, states[0]])
    return PolicySearchError(
        f"The advice hangs on what it is worth to reach {where}, which no record leaves; if nothing more is gained or "
        f"lost there, add {how_to_end(model, states)}, and otherwise add records that start there."
    )
