"""Small models, and answers found without the package's solvers."""

import itertools

import numpy as np
from scipy.special import ndtr

import policysearch as ps

SOLVERS = ps.ValueIteration, ps.PolicyIteration, ps.ModifiedPolicyIteration, ps.LinearProgram, ps.AutoSolver
FOREST_P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0], [1, 0, 0], [1, 0, 0]]])
FOREST_R = np.array([[0.0, 0], [0, 1], [4, 2]])
QUOTAS = np.arange(0, 21, 2)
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


def stock_arrays():
    """A stock of 0 to 60 under quotas of 0, 2, ..., 20: transitions (quota, from, to), and catches (stock, quota)."""
    stocks = np.arange(61)
    catches = np.minimum(stocks[:, None], QUOTAS)
    left = (stocks[:, None] - catches).T
    grown = left + 0.35 * left * (1 - left / 50)
    with np.errstate(divide="ignore"):
        below_edges = ndtr(np.log((stocks[:-1] + 0.5) / grown[..., None]) / 0.15)
    return np.diff(below_edges, prepend=0, append=1), catches.astype(float)


def stock(**settings):
    settings = {"horizon": 20, "start": 35, "actions": [f"quota {quota}" for quota in QUOTAS]} | settings
    return ps.from_arrays(*stock_arrays(), 0.95, states={"stock": np.arange(61)}, name="stock", **settings)


def stock_step(state, quota, rng):
    """The same stock as a simulator."""
    catch = min(state["stock"], quota)
    left = state["stock"] - catch
    grown = (left + 0.35 * left * (1 - left / 50)) * np.exp(0.15 * rng.standard_normal())
    return {"stock": min(round(grown), 60), "catch": catch}, catch


def stock_simulator(**settings):
    settings = {"horizon": 20, "start": {"stock": 35}, "measures": ["catch"], "name": "stock"} | settings
    return ps.from_simulator(stock_step, {"stock": [0, 60]}, QUOTAS.tolist(), 0.95, **settings)
