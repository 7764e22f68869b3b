"""The average reward, against published values, the multichain linear program and powers of a matrix."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import policysearch as ps
from tests.models import SOLVERS, forest

CYCLE = ps.from_arrays([[[0, 1], [1, 0]]], [1, 3], discount=0.5)
FORK = {"sure": np.eye(4)[[1, 1, 2, 3]], "gamble": np.array([[0, 0, 0.5, 0.5], *np.eye(4)[1:]])}


def sparse_arrays(seed, states=7, actions=2):
    """So few outcomes that most such models have cycles, states that are left for good, or several closed classes."""
    rng = np.random.default_rng(seed)
    transitions = np.zeros((actions, states, states))
    for action, state in np.ndindex(actions, states):
        outcomes = np.minimum(state + rng.integers(-1, 3, size=rng.integers(1, 3)), states - 1).clip(0)
        np.add.at(transitions[action, state], outcomes, rng.dirichlet(np.ones(len(outcomes))))
    return transitions, rng.integers(-3, 4, size=(states, actions)).astype(float)


def gains_by_linear_program(transitions, rewards):
    """Minimise Σ g subject to g ≥ P g and g + h ≥ r + P h (Puterman 1994, section 9.3)."""
    actions, states, _ = transitions.shape
    own = np.tile(np.eye(states), (actions, 1))
    drift = transitions.reshape(-1, states) - own
    constraints = np.block([[drift, 0 * drift], [-own, drift]])
    limits = np.append(np.zeros(actions * states), -rewards.T.ravel())
    return linprog(np.repeat([1, 0], states), constraints, limits, bounds=(None, None)).x[:states]


def gains_of(transitions, rewards, actions):
    states = np.arange(len(rewards))
    chain = (np.eye(len(states)) + transitions[actions, states]) / 2  # with the same limit, and no period
    for _ in range(40):
        chain = chain @ chain
        chain /= chain.sum(axis=1, keepdims=True)
    return chain @ rewards[states, actions]


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_known_values(solver):
    assert ps.solve(forest(), solver(), objective="average").value == pytest.approx(3.24, abs=1e-6)
    assert ps.solve(CYCLE, solver(), objective="average").value == pytest.approx(2, abs=1e-6)
    fork = ps.solve(ps.from_arrays(FORK, [0, 1, 0, 4], 0.5, start=0), solver(), objective="average")
    assert fork.policy_table()["value"].tolist() == pytest.approx([2, 1, 0, 4], abs=1e-6)
    assert fork.policy_table()["action"][0] == "gamble"


def test_the_published_sea_otter(published_otter):
    assert ps.solve(published_otter, objective="average").value == pytest.approx(0.228388, abs=1e-6)


@settings(max_examples=100)
@given(st.integers(0, 10**6), st.sampled_from(SOLVERS))
def test_the_bound_holds_and_the_policy_earns_the_gain(seed, solver):
    transitions, rewards = sparse_arrays(seed)
    problem = ps.from_arrays(transitions, rewards, 0.5, layout="action_from_to")
    solution = solver().solve(problem.mdp, ps.AverageReward())
    truth = gains_by_linear_program(transitions, rewards)
    assert np.abs(solution.values - truth).max() <= solution.error_bound + 1e-9
    assert solution.error_bound <= 1e-6
    assert gains_of(transitions, rewards, problem.mdp.actions[solution.pairs]) == pytest.approx(truth, abs=5e-6)


@given(st.integers(0, 10**6))
def test_any_policy_is_evaluated_exactly(seed):
    transitions, rewards = sparse_arrays(seed)
    problem = ps.from_arrays(transitions, rewards, 0.5, layout="action_from_to")
    actions = np.random.default_rng(seed).integers(2, size=7)
    found = ps.evaluate(problem, ps.Table(problem, ["0", "1"], actions), objective="average", episodes=2)
    assert found.score.solution.values == pytest.approx(gains_of(transitions, rewards, actions), abs=2e-6)


def test_a_river_needs_no_matrix():
    river = ps.Tamarisk(reaches=3)
    with_matrix = ps.AutoSolver().solve(river.mdp.tabular(), ps.AverageReward())
    assert ps.solve(river, objective="average").value == pytest.approx(with_matrix.values[0], abs=2e-6)


def test_where_every_policy_ends_alike_the_years_before_still_count():
    lasting = ps.from_arrays(
        {"idle": [[1, 0], [1e-4, 1 - 1e-4]], "reap": [[1, 0], [1e-4, 1 - 1e-4]]},
        [[0, 0], [0, 5]],
        0.9,
        start=1,
        layout="action_from_to",
    )
    found = ps.solve(lasting, objective="average")
    assert found.value == 0
    assert found.policy_table()["action"][1] == "reap"
    assert "The long run is far off: in steps 51 to 100 the policy earns about 4.9" in " ".join(found.remarks())


def test_episodes_run_until_the_start_is_forgotten():
    def step(state, action, rng):
        return {"cover": state["cover"] + 0.008 * (1 - state["cover"])}, state["cover"] + rng.normal(0, 0.1)

    slow = ps.from_simulator(step, {"cover": [0.0, 1.0]}, ["wait"], 0.9, start={"cover": 0.0})
    found = ps.evaluate(slow, objective="average", episodes=30)
    assert found.score.interval[0] <= 1 <= found.score.interval[1] < 1.01
    assert found.summary()["long_run_reached"]


def test_a_reward_that_never_settles_gets_no_interval(monkeypatch):
    monkeypatch.setattr("policysearch.simulation.long_run.LONGEST", (960, 960))
    rising = ps.from_simulator(lambda s, a, rng: ({"x": s["x"] + 1}, s["x"]), {"x": [0.0, 1.0]}, ["wait"], 0.9)
    found = ps.evaluate(rising, objective="average", episodes=2).summary()
    assert (found["long_run_reached"], found["value_low"]) == (False, None)


@pytest.mark.parametrize("optimizer", [ps.RandomSearch(10), ps.QLearning(), ps.ActorCritic(updates=200)])
def test_a_search_is_patient_where_the_discount_would_not_be(optimizer):
    hasty = forest(discount=0.1)
    assert "cut" in ps.solve(hasty).policy_table()["action"].tolist()
    assert ps.search(hasty, None, optimizer, objective="average", max_steps=200_000).value == pytest.approx(3.24)
