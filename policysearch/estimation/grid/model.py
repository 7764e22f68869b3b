"""A simulator as a known model on one grid. A next state is shared among the nodes around it, by interpolation."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.core.actions import NamedActions
from policysearch.core.mdp import TabularMDP, check_size, first_pairs
from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.visits import has_loose_limits
from policysearch.estimation.grid.layout import Layout
from policysearch.estimation.grid.scenarios import Scenarios
from policysearch.numerics.compute import Array, split
from policysearch.numerics.interpolation import corners, grid_nodes
from policysearch.policies.action_list import ActionList
from policysearch.policies.grid import GridPolicy
from policysearch.problems.tabular.model import TabularProblem
from policysearch.simulation.workers import map_on

STEPS_PER_TASK = 32_768
SAMPLED_STARTS = 20_000


@dataclass(frozen=True)
class GridModel:
    """The model's states are the nodes, and then one for episodes that have ended, if any do.

    Attributes:
        actions: the simulator's, in the order of the model's own.
        steps: that it took to build.
    """

    simulator: Problem
    layout: Layout
    actions: ActionList
    problem: TabularProblem
    steps: int

    def policy(self, pairs: Array, blend: bool = True) -> GridPolicy:
        """The policy for the simulator that takes these pairs of the model: (states,), or (years, states)."""
        codes = self.problem.model.actions[pairs[..., : self.layout.n_nodes]]
        used, choices = np.unique(codes, return_inverse=True)
        variables = zip(self.simulator.variables, self.layout.axes, strict=True)
        axes = {variable.name: variable.display(axis).tolist() for variable, axis in variables}
        listed = [self.actions.listed[code] for code in used]
        return GridPolicy(self.simulator, axes, listed, choices.reshape(codes.shape), blend)


def build_model(simulator: Problem, layout: Layout, scenarios: Scenarios) -> GridModel:
    """Step every node with every allowed action in every scenario."""
    values = grid_nodes(layout.axes)
    states = simulator.states_from(values)
    actions = ActionList.of(simulator, layout.actions(simulator))
    allowed = np.ones((layout.n_nodes, layout.n_actions), bool)
    if simulator.actions.exclusive:
        for code, action in enumerate(actions.batch):
            allowed[:, code] = simulator.permits(states, np.full(layout.n_nodes, action))
    nodes, codes = np.nonzero(allowed)

    pieces = split(len(nodes), STEPS_PER_TASK // len(scenarios.chances))
    tasks = [(states[..., nodes[piece]], actions.batch[..., codes[piece]]) for piece in pieces]
    parts = map_on(simulator, partial(_sample_pairs, simulator, layout, scenarios), tasks)
    check_size(len(nodes), sum(matrix.nnz for matrix, _ in parts))
    transitions = vstack([matrix for matrix, _ in parts], format="csr")
    rewards = np.concatenate([paid for _, paid in parts])
    steps = len(nodes) * len(scenarios.chances)

    start = _start_chances(simulator, layout)
    terminal = simulator.terminal_rewards(states)
    labels = None
    if transitions.indices.max() < layout.n_nodes:
        transitions = transitions[:, :-1]
    else:  # the end state allows every action, so that it can be grouped with any other
        every_action = np.arange(layout.n_actions)
        stays = np.full(layout.n_actions, layout.n_nodes)
        staying = csr_array((np.ones(len(stays)), (every_action, stays)))
        transitions = vstack([transitions, staying], format="csr")
        nodes, codes = np.append(nodes, stays), np.append(codes, every_action)
        rewards = np.append(rewards, np.zeros(len(stays)))
        start, terminal = np.append(start, 0), np.append(terminal, 0)
        values = np.column_stack([values, values[:, 0]])
        labels = [*(f"node {node}" for node in range(layout.n_nodes)), "ended"]

    spans = zip(simulator.variables, layout.axes, strict=True)
    problem = TabularProblem(
        name=f"{simulator.name} on a grid",
        model=TabularMDP(first_pairs(nodes, len(start)), codes.astype(np.int32), rewards, transitions),
        objective=simulator.objective,
        actions=NamedActions(tuple(actions.labels)),
        variables=tuple(v if v.categories else replace(v, low=axis[0], high=axis[-1]) for v, axis in spans),
        values=values,
        start_chances=start,
        labels=labels,
        terminal=terminal,
        estimated=True,
    )
    return GridModel(simulator, layout, actions, problem, steps)


def _sample_pairs(
    simulator: Problem, layout: Layout, scenarios: Scenarios, pairs: tuple[Array, Array]
) -> tuple[csr_array, Array]:
    """The chances (pairs, nodes + 1) and the mean rewards, from a batch of states and one of actions."""
    step = _step_all(simulator, *pairs, scenarios.draws)
    n_pairs = pairs[0].shape[-1]
    nodes, weights = _around(simulator, layout, step.states)
    if step.terminated is not None:
        nodes[:, step.terminated] = layout.n_nodes
    weights *= np.tile(scenarios.chances, n_pairs)
    row_starts = np.arange(n_pairs + 1, dtype=np.int32) * (nodes.size // n_pairs)
    matrix = csr_array((weights.T.ravel(), nodes.T.ravel(), row_starts), shape=(n_pairs, layout.n_nodes + 1))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix.copy(), step.rewards.reshape(n_pairs, -1) @ scenarios.chances  # a copy lets go of the spare room


def _step_all(simulator: Problem, states: Array, actions: Array, draws: Draws) -> Step:
    """Each pair in every scenario in turn. Where luck goes by batch, each pair needs a batch of its own to share it."""
    n_pairs = states.shape[-1]
    steps = []
    for group in np.arange(n_pairs).reshape(1 if simulator.luck_by_episode else n_pairs, -1):
        repeated = group.repeat(len(draws))
        luck = draws.select(np.tile(np.arange(len(draws)), len(group))).at(0)
        steps.append(simulator.step(states.take(repeated, axis=-1), actions.take(repeated, axis=-1), luck))
    endings = [np.zeros(len(step.rewards), bool) if step.terminated is None else step.terminated for step in steps]
    return Step(
        states=np.concatenate([step.states for step in steps], axis=-1),
        rewards=np.concatenate([step.rewards for step in steps]),
        terminated=np.concatenate(endings),
    )


def _start_chances(simulator: Problem, layout: Layout) -> Array:
    starts = simulator.start(Draws.for_episodes(0, Stream.MODEL, range(SAMPLED_STARTS)))
    nodes, weights = _around(simulator, layout, starts)
    return np.bincount(nodes.ravel(), weights.ravel(), layout.n_nodes) / SAMPLED_STARTS


def _around(simulator: Problem, layout: Layout, states: Array) -> tuple[Array, Array]:
    blended = [has_loose_limits(variable) for variable in simulator.variables]
    return corners(layout.axes, blended, simulator.observe(states))
