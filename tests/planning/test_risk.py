"""Exact work under a limit on risk, against published values and the linear program over occupancies."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import policysearch as ps
from tests.models import SOLVERS, random_arrays, stock

STATES = 5
seeds = st.integers(0, 10**6)


def best_occupancy(flows, sources, rewards, costs, limit):
    """The most reward within the limit, and the least and the most cost there is. `flows` x = `sources`."""
    least, most = (sign * linprog(sign * costs, A_eq=flows, b_eq=sources).fun for sign in (1, -1))
    limit = limit(least, most)
    return -linprog(-rewards, [costs], [limit], flows, sources).fun, limit


def program(transitions, rewards, costs, discount, horizon):
    """The arguments of `best_occupancy`, from a uniform start. `transitions` and the others may differ by year."""
    start = np.full(STATES, 1 / STATES)
    own = np.tile(np.eye(STATES), transitions.shape[-3])
    if horizon is None:
        moves = transitions.reshape(-1, STATES).T
        if discount == 1:  # the long run of a model in which every policy has one closed class
            return np.vstack([own - moves, own.sum(axis=0)]), np.append(0 * start, 1), rewards.T.ravel(), costs.ravel()
        return own - discount * moves, start, rewards.T.ravel(), (1 - discount) * costs.ravel()
    by_year = np.broadcast_to(transitions, (horizon, *transitions.shape[-3:]))
    flows = np.kron(np.eye(horizon), own)
    for year in range(1, horizon):
        block = np.s_[year * STATES : (year + 1) * STATES, (year - 1) * own.shape[1] : year * own.shape[1]]
        flows[block] = -by_year[year - 1].reshape(-1, STATES).T
    yearly_costs = np.broadcast_to(costs, (horizon, *costs.shape[-2:])).ravel() / horizon
    sources = np.append(start, np.zeros((horizon - 1) * STATES))
    return flows, sources, np.outer(discount ** np.arange(horizon), rewards.T).ravel(), yearly_costs


def as_problem(transitions, rewards, discount, horizon=None, **more):
    layout = "action_from_to" if transitions.ndim == 3 else "year_action_from_to"
    states = {"x": np.arange(STATES)}
    return ps.from_arrays(transitions, rewards, discount, horizon=horizon, states=states, layout=layout, **more)


def check(problem, arguments, share, solver=None, objective=None, **event):
    optimum, limit = best_occupancy(*arguments, lambda least, most: min(least + share * (most - least) + 1e-9, 1))
    risk = ps.RiskLimit(limit=limit, **event)
    found = ps.solve(problem, solver, objective=objective, risk=risk)
    assert found.value == pytest.approx(optimum, abs=1e-5)
    assert found.details["error_bound"] < 1e-5
    assert found.plain.score.risk.value <= found.risk + 1e-9 <= limit + 2e-9
    again = ps.evaluate(problem, found.policy, objective=objective, risk=risk, method="iteration")
    assert (again.value, again.risk) == pytest.approx((found.value, found.risk), abs=1e-5)


@pytest.fixture(autouse=True)
def no_spread(monkeypatch):
    """An exact evaluation also samples the spread of outcomes, which would be most of the time here."""
    monkeypatch.setattr("policysearch.commands.scoring.default_episodes", lambda problem: 2)


@pytest.mark.parametrize(
    ("event", "optimum"),
    [
        ({"below": 25}, 75.4737),
        ({"below": 25, "limit": 0.2}, 74.5643),
        ({"below": 25, "limit": 0.05}, 64.7752),
        ({"below": 25, "limit": 0.01}, 55.7890),
        ({"below": 1, "limit": 0.05, "measure": "ever"}, 74.9986),
    ],
)
def test_the_stock(event, optimum):
    found = ps.solve(stock(), risk=ps.RiskLimit("stock", **event))
    assert found.value == pytest.approx(optimum, abs=6e-5)
    assert found.risk == pytest.approx(event.get("limit", 0.373), abs=5e-4)
    assert found.risk <= event.get("limit", 1)
    assert optimum - 0.1 < found.plain.score.value <= found.value
    assert found.yearly_table().filter(["or_chance"]).count().sum() == ("limit" in event)


def test_what_cannot_be_met_or_solved_is_refused():
    with pytest.raises(ps.NoAnswerError, match="the least risk that any has is 0.00127"):
        ps.solve(stock(), risk=ps.RiskLimit("stock", below=25, limit=0.0005))
    with pytest.raises(ps.PolicySearchError, match="can be followed by one without.*use search"):
        ps.solve(stock(), risk=ps.RiskLimit("stock", below=25, limit=0.5, measure="ever"))
    with pytest.raises(ps.PolicySearchError, match="needs a last year"):
        ps.solve(stock(horizon=None), risk=ps.RiskLimit("stock", below=1, limit=0.5, measure="ever"))


@settings(max_examples=40)
@given(seeds, st.floats(0, 1), st.sampled_from([(0.9, None), (0.5, 4), (1.0, 6), (0.9, 1), (0.0, 3)]))
def test_a_share_of_years(seed, share, objective):
    transitions, rewards = random_arrays(seed, STATES, forbidden=0)
    arguments = program(transitions, rewards, transitions[..., :2].sum(axis=-1), *objective)
    check(as_problem(transitions, rewards, *objective), arguments, share, variable="x", below=2)


@given(seeds, st.floats(0, 1), st.sampled_from(SOLVERS))
def test_a_share_in_the_long_run(seed, share, solver):
    transitions, rewards = random_arrays(seed, STATES, forbidden=0)
    transitions = 0.9 * transitions + 0.1 / STATES
    arguments = program(transitions, rewards, transitions[..., 3:].sum(axis=-1), 1, None)
    check(as_problem(transitions, rewards, 0.5), arguments, share, solver(), "average", variable="x", above=2)


@given(seeds, st.floats(0, 1), st.sampled_from(["spend", "reward"]))
def test_a_measure_of_actions_in_a_model_that_changes_by_year(seed, share, measure):
    transitions = np.array([random_arrays(seed + year, STATES, forbidden=0)[0] for year in range(4)])
    rewards, spend = (random_arrays(seed + more, STATES)[1] for more in (0, 9))
    costs = ((spend if measure == "spend" else rewards) > 0.3).T.astype(float)
    problem = as_problem(transitions, rewards, 0.9, 4, measures={"spend": spend})
    check(problem, program(transitions, rewards, costs, 0.9, 4), share, variable=measure, above=0.3)


@given(seeds, st.floats(0, 1), st.booleans())
def test_an_event_that_cannot_be_undone(seed, share, changes_by_year):
    transitions = np.array([random_arrays(seed + year * changes_by_year, STATES, forbidden=0)[0] for year in range(4)])
    transitions[:, :, 0] = np.eye(STATES)[0]
    rewards = random_arrays(seed, STATES)[1]
    in_last_year = 4 * transitions[..., 0] * (np.arange(4) == 3)[:, None, None]
    problem = as_problem(transitions if changes_by_year else transitions[0], rewards, 0.9, 4)
    check(problem, program(transitions, rewards, in_last_year, 0.9, 4), share, variable="x", equals=0, measure="ever")


def test_until_absorption():
    """A gamble pays 1, and ends in ruin with a chance of 0.2. To stop ends all. So each gamble costs 0.2 of risk."""
    gamble = [[0.8, 0.2, 0], [0, 1, 0], [0, 0, 1]]
    transitions = {"stop": np.eye(3)[[2, 1, 2]], "gamble": gamble}
    problem = ps.from_arrays(transitions, [[0, 1], [0, 0], [0, 0]], 1, states=["in", "ruined", "out"], start="in")
    risk = ps.RiskLimit("state", equals="ruined", measure="ever", limit=0.3)
    found = ps.solve(problem, risk=risk)
    assert (found.value, found.risk, found.plain.score.value) == pytest.approx((1.5, 0.3, 0))
    sampled = ps.evaluate(problem, found.policy, risk=risk, episodes=20_000)
    assert (sampled.value, sampled.risk) == pytest.approx((1.5, 0.3), rel=0.04)


def test_a_river_is_solved_as_its_matrix_is():
    river = ps.Tamarisk(reaches=3)
    risk = ps.RiskLimit("spend", above=0.6, limit=0.05)
    found = ps.solve(river, risk=risk)
    assert found.value < ps.solve(river).value - 0.01
    assert (found.risk, found.details["error_bound"]) == pytest.approx((0.05, 0), abs=1e-5)
    sampled = ps.evaluate(river, found.policy, risk=risk, episodes=5000)
    assert abs(sampled.value - found.value) < 4 * sampled.value_se
    assert abs(sampled.risk - 0.05) < 4 * sampled.score.risk.standard_error


@given(seeds, st.sampled_from([("share", 5), ("ever", 5), ("share", None)]), st.sampled_from(["x", "reward"]))
def test_episodes_show_the_computed_risk(seed, case, variable):
    problem = as_problem(*random_arrays(seed, STATES), 0.6, case[1])
    risk = ps.RiskLimit(variable, below=0.5, measure=case[0])
    exact = ps.evaluate(problem, ps.Table(problem), risk=risk).risk
    sampled = ps.evaluate(problem, ps.Table(problem), risk=risk, episodes=3000).score.risk
    assert abs(sampled.value - exact) <= 4.5 * sampled.standard_error + 1e-3


def test_the_chance_of_ever_with_no_last_year():
    walk = np.array([[1, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [0, 0, 0, 1]])
    problem = ps.from_arrays({"wait": walk}, np.ones(4), 0.1, states={"x": range(4)}, start=2)
    risk = ps.RiskLimit("x", below=1, measure="ever")
    assert ps.evaluate(problem, ps.Table(problem), risk=risk).risk == pytest.approx(1 / 3)
