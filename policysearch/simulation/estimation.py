"""Evidence as a problem that can be solved, reduced and saved."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.compute import Array
from policysearch.core.mdp import TabularMDP, check_size, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem
from policysearch.core.spaces import NamedActions, Variable, action_labels
from policysearch.problems.files.records import Records
from policysearch.problems.states import StateTable
from policysearch.problems.tabular import TabularProblem
from policysearch.simulation.evidence import Evidence, tally

UNKNOWN = "(unknown)"  # the one action of a state that records reach but never leave


class Estimate(NamedTuple):
    model: TabularProblem
    evidence: Evidence  # for the model's pairs
    stand_ins: Array  # the pairs that stand for what was never observed

    @classmethod
    def exactly(cls, problem: TabularProblem) -> "Estimate":
        mdp, zeros = problem.model, np.zeros(len(problem.model.actions))
        return cls(
            problem, Evidence(mdp.transitions, zeros + np.inf, mdp.rewards, problem.outcome_rewards, zeros), zeros > 0
        )


def from_samples(problem: FiniteProblem, evidence: Evidence) -> Estimate:
    """If any episode ended, the model has one more state, in which it stays."""
    pairs, states, count, chances = problem.pairs, problem.list_states(), problem.pairs.n_states, evidence.chances
    codes, actions = np.unique(pairs.actions, return_inverse=True)
    variables, values, first_pair = problem.variables, problem.observe(states).astype(float), pairs.first_pair
    start, terminal, labels = problem.start_distribution(), problem.terminal_rewards(states), problem.labels
    if chances.indices.max() == count:
        rest = Evidence.of(*tally(np.array([0]), np.array([count]), np.zeros(1), (1, count + 1)))
        evidence = Evidence.joined([evidence, replace(rest, observations=evidence.observations[:1])])
        variables = (*variables, Variable.categorical("episode", ("running", "ended")))
        values = np.vstack([np.column_stack([values, values[:, 0]]), np.arange(count + 1) == count])
        first_pair, actions = np.append(first_pair, first_pair[-1] + 1), np.append(actions, 0)
        start, terminal, labels = np.append(start, 0), np.append(terminal, 0), None
    else:
        evidence.chances = csr_array((chances.data, chances.indices, chances.indptr), (chances.shape[0], count))
    model = TabularProblem(
        name=problem.name,
        model=TabularMDP(first_pair, actions.astype(np.int32), evidence.rewards, evidence.chances),
        outcome_rewards=evidence.outcome_rewards,
        objective=problem.objective,
        actions=NamedActions(tuple(action_labels(problem.actions, codes))),
        variables=tuple(replace(variable, site=None) for variable in variables),
        values=values,
        labels=labels,
        start_chances=start,
        terminal=terminal,
    )
    return Estimate(model, evidence, np.zeros(len(actions), bool))


def with_records(prior: Estimate, weight: float, pairs: Array, successors: Array, rewards: Array) -> Estimate:
    evidence = prior.evidence.updated(weight, *tally(pairs, successors, rewards, prior.evidence.chances.shape))
    mdp = replace(prior.model.model, rewards=evidence.rewards, transitions=evidence.chances)
    name = f"{prior.model.name} with records"
    model = replace(prior.model, name=name, model=mdp, outcome_rewards=evidence.outcome_rewards, notes=())
    return Estimate(model, evidence, prior.stand_ins)


def from_records(records: Records, objective: Objective, name: str) -> Estimate:
    """A pair that was never observed is not in the model. A state that was never left stays, at the worst reward seen
    or 0, so that no advice rests on hope."""
    frame, names, states, actions, after = records.on_their_own()
    count, width = len(frame), len(names) + 1
    check_size(count * width, 0)
    stuck = np.setdiff1d(np.arange(count), states)
    worst = 0.0 if objective.until_absorption else min(0.0, records.rewards.min())
    keys, rows = np.unique(np.append(states * width + actions, stuck * width + len(names)), return_inverse=True)
    rewards = np.append(records.rewards, np.full(len(stuck), worst))
    evidence = Evidence.of(*tally(rows, np.append(after, stuck), rewards, (len(keys), count)))
    table, (owners, codes) = StateTable.of(frame.reset_index(drop=True), count, None), np.divmod(keys, width)
    variables, values = table.variables()
    model = TabularProblem(
        name=name,
        model=TabularMDP(first_pairs(owners, count), codes.astype(np.int32), evidence.rewards, evidence.chances),
        outcome_rewards=evidence.outcome_rewards,
        objective=objective,
        actions=NamedActions((*names, UNKNOWN) if len(stuck) else names),
        variables=variables,
        values=values,
        labels=table.labels,
        start_chances=np.isin(np.arange(count), states) / (count - len(stuck)),
    )
    return Estimate(model, evidence, codes == len(names))
