"""Measures by year, against powers of the transition matrix; and the measures that users' code names."""

import shutil

import numpy as np
import pandas as pd
import pytest

import policysearch as ps
from tests.models import stock, stock_arrays


def path(outlook, measure, policy="this policy"):
    return outlook[(outlook["policy"] == policy) & (outlook["measure"] == measure)].set_index("year")


def first_year(problem, policy=None):
    outlook = ps.evaluate(problem, policy, episodes=2).outlook(years=1, episodes=4)
    return outlook[(outlook["policy"] == "this policy") & (outlook["year"] == 1)].set_index("measure")["mean"].to_dict()


def test_the_outlook_is_the_chains_distribution():
    transitions, catches = stock_arrays()
    problem = stock(rules={"four": 2, "closed": 0}, measures={"catch": catches})
    outlook = ps.evaluate(problem, risk=ps.RiskLimit("stock", below=25), episodes=2).outlook(episodes=20_000)
    assert outlook["policy"].unique().tolist() == ["this policy", "closed"]
    chances = np.array([np.linalg.matrix_power(transitions[2], year)[35] for year in range(21)])
    stocks = path(outlook, "stock")
    assert stocks["mean"].to_numpy() == pytest.approx(chances @ np.arange(61), rel=0.02)
    assert stocks["high"].to_numpy() == pytest.approx((chances.cumsum(axis=1) < 0.9).sum(axis=1), abs=1)
    assert path(outlook, "catch")["mean"].to_numpy() == pytest.approx(chances[:-1] @ catches[:, 2], rel=0.02)
    low = path(outlook, "chance of stock below 25")["mean"].to_numpy()
    assert low == pytest.approx(chances[1:, :25].sum(axis=1), abs=0.015)


def test_a_future_that_has_ended_keeps_its_state_and_takes_nothing():
    def step(state, action, rng):
        is_lost = rng.random() < 0.5
        return {"herd": 0 if is_lost else 9, "catch": 2}, 1, is_lost

    problem = ps.from_simulator(step, {"herd": [0, 9]}, ["hunt"], 1, horizon=3, start={"herd": 9}, measures=["catch"])
    risks = [
        ps.RiskLimit("herd", below=1),
        ps.RiskLimit("catch", below=1),
        ps.RiskLimit("catch", below=1, measure="ever"),
    ]
    found = [ps.evaluate(problem, risk=risk, episodes=4000) for risk in risks]
    assert [each.risk for each in found] == pytest.approx([(0.5 + 0.75 + 0.875) / 3, (0.5 + 0.75) / 3, 0.75], abs=0.025)
    outlook = found[0].outlook()
    assert path(outlook, "herd")["mean"].tolist() == pytest.approx([9, 4.5, 2.25, 1.125], abs=0.3)
    assert path(outlook, "catch")["mean"].tolist() == pytest.approx([2, 1, 0.5], abs=0.1)


def grow(state, action, rng):
    state["catch"] = state["seen"] / 4
    state["true"] = state["true"] + 1
    return state, 0.0


class Batch:
    def step(self, states, actions, draws):
        true, seen = states
        return np.array([true + 1, seen, seen / 4]), 0.0


R_STEP = "step <- function(state, action) list(state = list(true = state$true + 1, seen = state$seen, catch = state$seen / 4), reward = 0)"  # noqa: E501


@pytest.mark.parametrize("form", ["function", "compiled", "batch", "R"])
def test_every_form_of_step_names_measures_and_shows_what_is_hidden(form, tmp_path):
    if form == "R" and not shutil.which("Rscript"):
        pytest.skip("needs R")
    (tmp_path / "grow.R").write_text(R_STEP)
    code = {"batch": Batch, "R": f"{tmp_path}/grow.R:step"}.get(form, grow)
    settings = {"start": {"true": 3, "seen": 6}, "observed": ["seen"], "measures": ["catch"], "horizon": 2}
    problem = ps.from_simulator(
        code, {"true": [0, 99], "seen": [0, 9]}, ["wait"], 1, compile=form == "compiled", **settings
    )
    assert first_year(problem) == {"true": 4, "seen": 6, "catch": 1.5, "reward": 0}
    assert ps.evaluate(problem, risk=ps.RiskLimit("true", above=4), episodes=2).risk == 0.5


def test_sites_and_known_models_name_measures():
    def step(state, treated, sites, rng):
        weeds = state["weeds"] * ~treated["clear"]
        return {"weeds": weeds, "cleared": treated["clear"].sum(axis=0)}, -1.0 * weeds.sum(axis=0)

    settings = {
        "variables": {"weeds": [0, 3]},
        "treatments": {"clear": 2},
        "start": {"weeds": 3},
        "measures": "cleared",
    }
    plots = ps.from_sites(step, pd.DataFrame({"site": ["a", "b"]}), None, budget=2, discount=0.5, **settings)
    expected = {"total weeds": 3, "spend": 2, "cleared": 1, "reward": -3}
    assert first_year(plots, ps.FixedRule(plots, "clear_most_weeds")) == expected

    measures = {"double": lambda n: 2 * n, "cost": lambda n, action: n + len(action)}
    counter = ps.from_function(lambda n, action: [(1, min(n + 1, 5), 0)], ["up"], 0.5, start=1, measures=measures)
    assert first_year(counter, ps.Table(counter)) == {"state": 2, "double": 4, "cost": 3, "reward": 0}

    costs = pd.DataFrame({"cut": [7, 8], "wait": [1, 2]}, index=["old", "young"])
    moves = {"wait": np.eye(2), "cut": np.eye(2)}
    stand = ps.from_arrays(moves, [0, 0], 0.5, states=["young", "old"], start="young", measures={"cost": costs})
    assert first_year(stand, ps.Table(stand))["cost"] == 2


def test_a_measure_that_the_step_forgets_is_refused():
    problem = ps.from_simulator(lambda state, action, rng: (state, 0), {"n": [0, 1]}, ["wait"], 0.5, measures=["catch"])
    with pytest.raises(ps.PolicySearchError, match="gave no finite catch; put that measure in the state"):
        ps.evaluate(problem)


def test_a_state_that_the_model_forgets_is_not_taken_for_zero():
    islands = ps.IslandNetwork(islands=2, horizon=30, transmission="high")
    outlook = ps.evaluate(islands, ps.FixedRule(islands, "do_nothing"), episodes=500).outlook()
    assert path(outlook, "mainland is infested")["mean"].iloc[-1] > 0.5
    assert path(outlook, "infested islands")["mean"].iloc[-1] > 1
    with pytest.raises(ps.PolicySearchError, match="does not keep infested islands once an episode has ended"):
        ps.evaluate(islands, risk=ps.RiskLimit("infested islands", below=1))


def test_chances_run_to_the_last_year_and_have_no_band():
    def step(state, action, rng):
        is_dry = rng.random() < 0.3
        return {"pond": "dry" if is_dry else "wet"}, 1, rng.random() < 0.1

    pond = ps.from_simulator(step, {"pond": ["wet", "dry"]}, ["wait"], 1, start={"pond": "wet"}, horizon=3)
    result = ps.evaluate(pond, risk=ps.RiskLimit("pond", equals="dry", measure="ever"), episodes=2000, exact=False)
    outlook = result.outlook().set_index(["measure", "year"])
    assert outlook["mean"]["share of futures that have ended", 3] == pytest.approx(1 - 0.9**3, abs=0.03)
    spared = 0.7 * (0.1 + 0.9 * 0.7 * (0.1 + 0.9 * 0.7))
    assert outlook["mean"]["chance of pond at dry so far", 3] == pytest.approx(1 - spared, abs=0.03)
    assert outlook["low"]["pond is dry"].isna().all()


def test_a_sampled_average_says_that_its_futures_end(tmp_path):
    def step(state, action, rng):
        return state, 1, rng.random() < 0.02

    herd = ps.from_simulator(step, {"size": (0.0, 1.0)}, ["wait"], start={"size": 1}, discount=0.9)
    result = ps.evaluate(herd, objective="average", episodes=200)
    assert (
        "of its futures have ended for good"
        in ps.report(result, to=tmp_path / "r.html").read_text().partition("What to do")[0]
    )


def test_advice_gives_the_chance_of_each_category_and_not_that_of_the_event():
    def step(state, action, rng):
        return {"pond": "dry" if rng.random() < 0.3 else "wet"}, 1

    pond = ps.from_simulator(step, {"pond": ["wet", "dry"]}, ["wait"], 1, start={"pond": "wet"}, horizon=3)
    result = ps.evaluate(pond, risk=ps.RiskLimit("pond", equals="dry", measure="ever"), episodes=50)
    outcome = ps.advise(result, pd.DataFrame({"pond": ["wet"]})).outcome
    assert outcome["pond is dry, next step"][0] == pytest.approx(0.3, abs=0.1)
    assert not [heading for heading in outcome if heading.startswith("chance")]
