"""Small models, and answers found without the package's solvers."""

import itertools

import numpy as np

import policysearch as ps

SOLVERS = ps.ValueIteration, ps.PolicyIteration, ps.ModifiedPolicyIteration, ps.LinearProgram, ps.AutoSolver
FOREST_P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
FOREST_R = np.array([[0.0, 0], [0, 1], [4, 2]])
FOREST_VALUES = [74.6496, 78.1056, 82.1056]


def forest(discount=0.96, **settings):
    return ps.from_arrays(FOREST_P, FOREST_R, discount, actions=["wait", "cut"], **settings)


def random_arrays(seed, states=4, actions=3, forbidden=0.3):
    """Sparse transitions (action, from, to), in which some pairs are forbidden, and rewards (state, action)."""
    rng = np.random.default_rng(seed)
    chances = rng.random((actions, states, states)) * (rng.random((actions, states, states)) < 0.5)
    chances[:, np.arange(states), rng.integers(states, size=states)] += 0.1
    allowed = rng.random((actions, states)) >= forbidden
    allowed[rng.integers(actions, size=states), np.arange(states)] = True
    return allowed[..., None] * chances / chances.sum(axis=2, keepdims=True), rng.normal(size=(states, actions))


def policy_values(transitions, rewards, discount, policy):
    states = np.arange(len(rewards))
    return np.linalg.solve(np.eye(len(states)) - discount * transitions[policy, states], rewards[states, policy])


def all_policies(transitions):
    return map(list, itertools.product(*(np.flatnonzero(row) for row in transitions.sum(axis=2).T)))


def brute_force(transitions, rewards, discount):
    return np.max([policy_values(transitions, rewards, discount, p) for p in all_policies(transitions)], axis=0)


def random_river(seed, reaches):
    """A random tree whose reaches are in no particular order."""
    rng = np.random.default_rng(seed)
    position = rng.permutation(reaches)
    below = np.full(reaches, -1)
    for i in range(1, reaches):
        below[position[i]] = position[rng.integers(i)]
    return ps.River(tuple(f"r{i}" for i in range(reaches)), tuple(below.tolist()))


def abstract_values(transitions, rewards, discount, groups, weights, actions):
    """In the abstract model: the values of the policy that these actions stand for, and the optimal values."""
    members = (groups == np.arange(groups.max() + 1)[:, None]).astype(float)
    common = ((transitions.sum(axis=2) == 0) @ members.T == 0)[..., None]
    small = common * ((members * weights) @ transitions @ members.T), (members * weights) @ rewards
    return policy_values(*small, discount, actions[members.argmax(axis=1)]), brute_force(*small, discount)
