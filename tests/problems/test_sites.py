"""Users' own networks of sites, starting from the text of their manual page."""

import re
import shlex
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from experiments.site_models import FROGS, WEED, WILDFIRE, landscape, link_table, wildfire_step
from experiments.site_quality import BruteForce
from policysearch.core.random import Stream
from policysearch.reports.site_map import layout
from policysearch.simulation.monte_carlo import sample_policy
from tests.runs import results, write

MANUAL = (Path(__file__).parents[2] / "docs" / "own-sites.md").read_text()
STANDS, LINKS, STEP, PROBLEM, SURVEY, COMMANDS, EXTRAS = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)
QUICK = "optimizer.evaluations=10", "max_steps=40000"


@pytest.fixture
def folder(cli, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("policysearch.commands.scoring.default_episodes", lambda _: 500)
    monkeypatch.setattr("policysearch.commands.advise.improvement.USUAL_STEPS", 1)
    files = {"stands.csv": STANDS, "links.csv": LINKS, "problem/wildfire.yaml": PROBLEM, "survey.csv": SURVEY}
    for name, text in (files | {"wildfire.py": f"{STEP}\n\n{EXTRAS}"}).items():
        write(name, text)
    yield
    sys.modules.pop("wildfire", None)


def draws(count=20):
    return ps.Draws.for_episodes(0, Stream.MONITORING, range(count))


def one_step(problem, count=20):
    states = problem.start(draws(count))
    return problem.step(states, problem.idle_rule()(states), draws(count))


def from_files(**changes):
    return WILDFIRE.problem(**{"sites": "stands.csv", "links": "links.csv"} | changes)


def refused(pattern):
    return pytest.raises(ps.PolicySearchError, match=pattern)


def test_the_manuals_commands(cli, folder):
    check, search, advise = (shlex.split(line)[1:] for line in COMMANDS.splitlines())
    assert "6 sites, 6 two-way links" in cli(*check)[1]
    status, output, errors = cli(*search, *QUICK)
    assert (status, "warning" in errors, "thin_most_fuel" in output) == (0, False, True)
    (run,) = results()
    assert (run / "policy.png").is_file()
    assert cli(*(run if word == "RUN_DIR" else word for word in advise))[0] == 0
    plan = pd.read_csv(run / "advice" / "survey" / "plan.csv")
    assert 0 < plan["cost"].sum() <= 3
    assert ps.rerun(run).differences == []
    write("stands.csv", STANDS.replace("Ridge,10", "Ridge,11"))
    assert "finished before" not in cli(*search, *QUICK)[1]


def test_the_manuals_own_features_and_limits(cli, folder):
    extras = "problem.features=wildfire.features", "problem.allowed=wildfire.allowed"
    assert cli("search", "--config-dir", ".", "problem=wildfire", *extras, *QUICK)[0] == 0
    (run,) = results()
    assert any("thin_exposed_value" in path.read_text() for path in run.glob("*policy.json"))
    problem = from_files(allowed="wildfire.allowed")
    assert ps.FixedRule(problem, "burn_most_fuel").act(np.array([[1.0, 5, 2, 0, 0, 0]]).T).ravel().tolist() == [
        *(0, 0, 2),
        *(0, 0, 0),
    ]


def test_a_strangers_features_need_trust(cli, folder):
    assert cli("evaluate", "--config-dir", ".", "problem=wildfire", "episodes=10")[0] == 0
    (run,) = results()
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("features: null", "features: numpy.add"))
    with refused("numpy.add.*--trust"):
        ps.advise(run, "survey.csv")


def test_the_benchmarks_wildfire_is_the_manuals():
    exec(STEP, names := {})
    ours, theirs = (one_step(WILDFIRE.problem(code=code), 500) for code in (names["step"], wildfire_step))
    assert np.array_equal(ours.states, theirs.states)
    assert np.array_equal(ours.rewards, theirs.rewards)


@pytest.mark.parametrize("model", [WEED, FROGS], ids=["weed", "frogs"])
def test_simulation_agrees_with_brute_force(model):
    truth, problem = BruteForce(model), model.problem()
    policy = ps.Priority(problem)
    policy = policy.with_theta(np.random.default_rng(1).uniform(-0.5, 1, len(policy.theta)))
    result = ps.evaluate(problem, policy, episodes=3000)
    assert result.value == pytest.approx(truth.value(policy), abs=4 * result.value_se)
    assert len(problem.pairs.actions) == len(truth.rewards)


def test_mlp_comes_within_three_percent_of_the_optimum(monkeypatch):
    monkeypatch.setattr("policysearch.commands.scoring.default_episodes", lambda _: 200)
    truth, problem = BruteForce(WILDFIRE), WILDFIRE.problem()
    start = ps.MLP(problem)
    assert ps.AutoOptimizer().choose(start) == ps.ActorCritic()
    found = ps.search(problem, start, ps.ActorCritic(updates=1000), max_steps=1_000_000, threads=1)
    assert 1 <= truth.value(found.policy) / truth.optimum() <= 1.03


def test_the_default_optimizer_suits_the_network_unless_gp_ei_is_set():
    assert ps.AutoOptimizer().choose(ps.Priority(landscape(10))) == ps.ActorCritic()
    assert ps.AutoOptimizer().choose(ps.Priority(landscape(200))) == ps.CMAES(640)
    assert ps.AutoOptimizer(evaluations=30).choose(ps.Priority(landscape(10))) == ps.GPEI(evaluations=30)


def test_the_default_features_are_what_the_manual_says():
    features = WILDFIRE.problem().site_features()
    found = dict(zip(features.names, features.compute(np.array([[5.0], [0], [5], [1]]))[..., 0], strict=True))
    value = (np.array([10, 60, 25, 5]) - 25) / 55
    around = np.array([1, 2, 1.2, 1]) / 3 - (2 + 2 + 3 + 1) / 4 / 3 / 2
    assert found["fuel"] == pytest.approx([1, -1, 1, -0.6])
    assert found["value"] == pytest.approx(value, abs=1e-6)
    assert found["fuel_around"] == pytest.approx(around, abs=1e-6)
    assert found["fuel_x_value"] == pytest.approx(found["fuel"] * value, abs=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 8), st.booleans())
def test_around_is_the_weighted_sum_over_incoming_links(seed, count, directed):
    rng = np.random.default_rng(seed)
    pairs = [(i, j) for i in range(count) for j in range(count) if (directed or i <= j) and rng.random() < 0.4]
    links = [(i, j, round(rng.random(), 2)) for i, j in pairs or [(0, 0)]]
    table = pd.DataFrame({"site": range(count), "value": 1, "burn_cost": 1})
    sites = WILDFIRE.problem(sites=table, links=link_table(*links), directed=directed).sites
    x, expected = rng.random((count, 3)) < 0.5, np.zeros((count, 3))
    for source, target, weight in links:
        expected[target] += weight * x[source]
        if not directed and source != target:
            expected[source] += weight * x[target]
    assert sites.around(x) == pytest.approx(expected)
    assert len(np.unique(layout(sites).round(3), axis=0)) == count


def test_memory_grows_with_the_links():
    def peak(stands):
        problem = landscape(stands)
        tracemalloc.start()
        ps.Priority(problem).act(one_step(problem, 8).states)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(100)
    assert peak(4000) < 12 * peak(400)


@pytest.mark.parametrize(
    ("stands", "links"),
    [
        (STANDS.replace(",", ";").replace(".", ","), LINKS.replace(",", "\t")),
        (f"Stands of 2026\n\n{STANDS.replace('site,value', 'Site,VALUE')}\n\n", LINKS.upper()),
        (STANDS.replace("y\n", "y,notes\n").replace("0,2\n", "0,2,#REF!\n"), f"{LINKS}Gully,Old pines\n"),
    ],
)
def test_tables_as_people_save_them(folder, stands, links):
    clean = one_step(from_files(), 200)
    other = one_step(from_files(sites=write("a.csv", stands), links=write("b.csv", links)), 200)
    assert np.array_equal(clean.rewards, other.rewards)


def test_columns_that_the_model_does_not_read_are_named_and_give_no_features(folder):
    pd.read_csv("stands.csv").assign(area=range(6)).to_csv("stands.csv", index=False)
    problem = from_files()
    assert problem.summary().endswith("not used in stands.csv: column 'area'")
    assert not [name for name in problem.site_features().names if "area" in name]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("stands.csv", "Gully,5,1.5", "Gully,5,", "line 5: for the site 'Gully', 'burn_cost' is ''"),
        ("stands.csv", "Gully,5,1.5", "Gully,5,-1", "site 'Gully', 'burn_cost' is -1; give a cost"),
        ("stands.csv", "Gully,5", "Gully,five", "site 'Gully', 'value' is 'five'"),
        ("stands.csv", "Gully,5", "Gully,", "site 'Gully', 'value' is empty"),
        ("stands.csv", "Gully,5", "ridge,5", "line 5: site 'ridge' is listed twice"),
        ("stands.csv", "2.1\n", "2.1\nTotal,145,13,,\n", "line 8: 'Total' looks like a sum"),
        ("stands.csv", "site,", "stand,", "no column 'site'"),
        ("stands.csv", "burn_cost", "burn_costs", "treatments.burn asks for.*Did you mean 'burn_costs'"),
        ("stands.csv", "value", "values", "asks for the column 'value'.*Did you mean 'values'"),
        ("links.csv", "pines,Gully", "pines,Guly", "line 5: 'Guly' is not in the table of sites.*Did you mean 'Gully'"),
        ("links.csv", LINKS, "from,to,weight\nRidge,Gully,1\nGully,Ridge,2\n", "'Gully' to 'Ridge'.*directed=true"),
        ("links.csv", LINKS, "from,to,probability\nRidge,Gully,0.1\n", "'probability'.*weights"),
    ],
)
def test_a_bad_table_is_explained(folder, file, old, new, message):
    write(file, Path(file).read_text().replace(old, new))
    with refused(message):
        one_step(from_files())


def at_c(value, others):
    return np.where(np.arange(4)[:, None] == 2, value, others)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda fuel: ({"fuel": at_c(6, fuel)}, 0), "fuel = 6 at the site 'C'; keep it a whole number from 0 to 5"),
        (lambda fuel: ({"fuel": at_c(2.5, fuel)}, 0), "fuel = 2.5 at the site 'C'"),
        (lambda fuel: ({"fuel": at_c(np.nan, fuel)}, 0), "fuel = nan at the site 'C'; make it a finite number"),
        (lambda fuel: ({"fuel": fuel.T}, 0), r"fuel of shape \(20, 4\); give \(sites, episodes\)"),
        (lambda fuel: ({"fuel": fuel[0]}, 0), r"fuel of shape \(20,\)"),
        (lambda fuel: ({"fuel": None}, 0), "fuel as None; return numbers"),
        (lambda fuel: ({"Fuel": fuel}, 0), "'Fuel', which is no variable.*Did you mean 'fuel'"),
        (lambda fuel: ({}, 0), "no 'fuel'; return every variable"),
        (lambda fuel: (fuel, 0), "return a dict"),
        (lambda fuel: {"fuel": fuel}, r"return \(state, reward\)"),
        (lambda fuel: ({"fuel": fuel}, -fuel), r"rewards of shape \(4, 20\).*sum\(axis=0\)"),
        (lambda fuel: ({"fuel": fuel}, -fuel.sum()), "one reward for all"),
        (lambda fuel: ({"fuel": fuel}, fuel[0] / 0), "the reward inf"),
        (lambda fuel: fuel.missing, r"raised AttributeError.*test_sites.py line \d+"),
    ],
)
def test_a_bad_return_value_is_explained_in_one_line(returned, message):
    def step(state, treated, sites, rng):
        result = returned(state["fuel"])
        is_zero = isinstance(result, tuple) and isinstance(result[1], int)
        return (result[0], np.zeros(state["fuel"].shape[1])) if is_zero else result

    problem = WILDFIRE.problem(code=step)
    with refused(f"^The step of wildfire [^\n]*{message}[^\n]*$"):
        one_step(problem)
    assert ps.check_problem(problem)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"treatments": ["thin"]}, "problem.treatments, as {name: cost"),
        ({"treatments": {"nothing": 0}}, "take it out of problem.treatments"),
        ({"treatments": {"thin": -1}}, "problem.treatments.thin is -1"),
        ({"start": {"fuel": 9}}, "problem.start.fuel is 9"),
        ({"start": {"fuel": "value"}}, "site 'A', 'value' is 10, but fuel is a whole number from 0 to 5"),
        (
            {"variables": {"fuel": [0.0, 1.0]}, "start": {"fuel": "value"}},
            "start, fuel is 10, but the model has values",
        ),
        ({"variables": {"fuel": ["low", "high"]}, "start": {"fuel": "hihg"}}, "Did you mean 'high'"),
        ({"budgt": 3}, "problem.budgt is no setting"),
        ({"code": lambda state, action, rng: 0}, r"give a function step\(state, treated, sites, rng\)"),
        ({"features": lambda state, sites: {"odd": at_c(np.inf, 0)}}, "odd = inf at the site 'C'"),
    ],
)
def test_a_bad_setting_is_explained(changes, message):
    with refused(message):
        WILDFIRE.problem(**changes)


def test_categories_text_attributes_a_start_column_and_an_ending():
    def step(state, treated, sites, rng, wet):
        cover = np.where(treated["plant"] & (sites["soil"] == wet), "wood", state["cover"])
        woods = (state["cover"] == "wood").sum(axis=0)
        assert ((cover == "wood").sum(axis=0) >= woods).all()
        assert np.array_equal(np.isin(state["cover"], ["heath"]), state["cover"] != "wood")
        return {"cover": cover}, woods, woods == 2

    table = pd.DataFrame({"site": list("abc"), "soil": ["peat", "sand", "peat"], "now": ["Heath", "heath", "wood"]})
    settings = {"variables": {"cover": ["heath", "wood"]}, "treatments": {"plant": 1}, "start": {"cover": "now"}}
    problem = ps.from_sites(step, table, None, budget=1, discount=1, horizon=9, wet="peat", **settings)
    assert ps.evaluate(problem, ps.FixedRule(problem, "plant_cover_heath"), episodes=2).value == 1 + 2
    assert "cover_wood_x_soil_sand" in problem.site_features().names


def test_a_saved_policy_serves_a_larger_network_and_refuses_other_features(tmp_path):
    small, large = landscape(10), landscape(60)
    ps.save_policy(ps.MLP(small), tmp_path / "policy.json")
    assert ps.load_policy(large, tmp_path / "policy.json").act(large.start(draws())).shape == (60, 20)
    with refused("no feature of weed called 'fuel'"):
        ps.load_policy(WEED.problem(), tmp_path / "policy.json")


def test_of_many_rules_the_best_are_shown():
    problem = FROGS.problem()
    result = ps.evaluate(problem, episodes=500)
    best = max(problem.rules(), key=lambda name: sample_policy(ps.FixedRule(problem, name), 500, seed=0).mean)
    assert (len(problem.rules()), len(result.rules)) == (9, 6)
    assert {"do_nothing", best} <= set(result.rules)
    assert "3 more fixed rules did worse in a short trial, and are left out." in result.remarks()


@pytest.mark.parametrize(
    ("compare", "soils", "message"),
    [
        (lambda cover, soil: cover == "woods", "peat sand", "'woods' is compared with names"),
        (lambda cover, soil: cover == 1, "peat sand", "1 is compared with names"),
        (lambda cover, soil: soil == "peat", "Peat sand", "'peat' is compared with names, and is none of Peat"),
        (lambda cover, soil: soil == "peat", "peat Peat", "site 'b', 'soil' is 'Peat', and elsewhere 'peat'"),
        (lambda cover, soil: soil == "yes", "yes no", "'yes' is compared with a column that is read as true and false"),
        (lambda cover, soil: soil == "clay", "peat sand", "returned cover = '0' at the site 'a'"),
    ],
)
def test_a_comparison_that_can_never_hold_is_refused(compare, soils, message):
    def step(state, treated, sites, rng):
        found = compare(state["cover"], sites["soil"])
        return {"cover": np.where(found, state["cover"], "0")}, np.zeros(state["cover"].shape[1])

    table = pd.DataFrame({"site": list("ab"), "soil": soils.split()})
    with refused(message):
        one_step(ps.from_sites(step, table, None, {"cover": ["heath", "wood"]}, {"plant": 1}, 1, 0.9))


def test_a_column_of_yes_and_no_is_true_and_false():
    def step(state, treated, sites, rng):
        kept = state["birds"] * sites["fenced"]
        return {"birds": kept}, (kept + sites.around(kept) * ~sites["fenced"]).sum(axis=0)

    table = pd.DataFrame({"site": list("ab"), "fenced": ["Yes", "no"]})
    problem = ps.from_sites(
        step, table, link_table(("a", "b")), {"birds": [0, 3]}, {"feed": 1}, 1, 0.5, start={"birds": 2}
    )
    policy = ps.Priority(problem, {"feed_birds_x_fenced": 1})
    assert ps.evaluate(problem, policy, episodes=2).value == pytest.approx((2 + 2) / (1 - 0.5), abs=1e-4)


def test_categories_that_are_numbers_stay_numbers():
    def step(state, treated, sites, rng):
        return {"depth": np.maximum(state["depth"], 5)}, state["depth"].sum(axis=0)

    table = pd.DataFrame({"site": list("ab"), "now": [0, 20]})
    problem = ps.from_sites(
        step, table, None, {"depth": [0, 5, 20]}, {"dig": 1}, 1, 1, horizon=2, start={"depth": "now"}
    )
    assert ps.evaluate(problem, episodes=2).value == 20 + 25


def test_a_survey_in_percent_and_a_budget_that_buys_nothing_are_named(folder):
    shares = from_files(variables={"fuel": [0.0, 1.0]}, start=None)
    with refused("Ridge fuel is 4, but the model has values from 0 to 1"):
        ps.advise(ps.FixedRule(shares), "survey.csv")
    assert "No treatment was ever allowed" in ps.check_problem(from_files(budget=0.5))[0]


def test_the_printed_words_are_the_policys():
    policy = ps.Priority(WILDFIRE.problem(), {"thin_fuel": 0.5, "burn_fuel": -0.25}, features=["fuel"])
    assert policy.describe()[1:-1] == ["thin:", "  favours high fuel", "burn:", "  avoids high fuel"]


def test_the_estimated_optimum_of_a_small_network_is_near_the_true_one():
    model = WEED._replace(
        settings=WEED.settings | {"sites": WEED.settings["sites"][:3], "links": link_table((0, 2, 0.5))}
    )
    truth = BruteForce(model)
    found = ps.estimate(model.problem(), width=0.05, resamples=20)
    assert truth.value(found.policy) == pytest.approx(truth.optimum(), rel=0.01)
