"""A searched or sampled result claims only what it knows."""

import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import policysearch as ps
from policysearch.commands.statistics import interquartile_mean, seed_interval
from policysearch.core.random import Draws, Stream
from tests.models import forest, random_arrays, random_river
from tests.policies.test_rules import follow
from tests.runs import SMALL, results, write

QUICK = ps.RandomSearch(10)


def by_the_words(lines, state, allowed):
    """What a ranger would do who had only the printed rules."""
    for line in lines:
        if line == "otherwise the model's first action that is allowed":
            return allowed[0]
        if line.startswith("otherwise "):
            return line.removeprefix("otherwise ")
        if found := re.fullmatch(
            r"harvest down to a (\w+) of (\S+), by the .*|.* nearest to what (\w+) has above (\S+)", line
        ):
            name, level = filter(None, found.groups())
            excess = max(state[name] - float(level.replace(",", "")), 0)
            return min(allowed, key=lambda action: abs(float(action.split()[-1]) - excess))
        action, _, conditions = line.partition(", where allowed")
        if action in allowed and all(
            holds(text, state) for text in conditions.removeprefix(", if ").split(" and ") if text
        ):
            return action
    raise AssertionError("no line applies")


def holds(condition, state):
    name, sign, rest = condition.split(" ", 2)
    if sign == "is":
        return state[name] in rest.split(" or ")
    return state[name] >= float(rest.replace(",", "")) if sign == ">=" else state[name] <= float(rest.replace(",", ""))


def check_words(policy, states):
    problem, lines = policy.problem, policy.describe()
    names = np.array(problem.actions.names)
    table = pd.DataFrame(
        {v.name: v.display(row) for v, row in zip(problem.variables, problem.observe(states), strict=True)}
    )
    menus = problem.menu(states).allowed.T
    read = [
        by_the_words(lines, state, names[menu].tolist())
        for state, menu in zip(table.to_dict("records"), menus, strict=True)
    ]
    assert read == names[policy.act(states)].tolist()


@given(seed=st.integers(0, 9999), scale=st.sampled_from([1e-4, 1, 1e6]), offset=st.sampled_from([0, -3, 1e4]))
def test_the_printed_policy_is_the_policy(seed, scale, offset):
    rng, actions = np.random.default_rng(seed), [f"take {scale * i:g}" for i in range(4)]
    states = {
        "x": scale * (offset + rng.random(60)),
        "n": rng.integers(3000, size=60),
        "soil": rng.choice(["wet", "dry", "bare"], 60),
    }
    meaning = {"action_amounts": scale * np.arange(4)} if seed % 2 else {}
    table = ps.from_arrays(*random_arrays(seed, 60, 4), 0.9, states=states, actions=actions, **meaning)
    variables = {"x": [scale * offset, scale * (offset + 1.0)], "n": [0, 3000], "soil": ["wet", "dry"]}
    simulator = ps.from_simulator(
        lambda s, a, rng: (s, 0), variables, actions, 0.9, allowed=lambda s, a: a != actions[s["n"] % 4], **meaning
    )
    for problem in (table, simulator):
        states = problem.typical_states(Draws.for_episodes(seed, Stream.SCORING, range(400)))
        for policy in (ps.Threshold(problem), ps.Threshold(problem, ["x"]), ps.Escapement(problem, "x")):
            check_words(policy.with_theta(rng.uniform(*policy.bounds) * rng.choice([0.5, 1])), states)


def test_harvest_rates_are_not_taken_for_head_counts(cli, given_files):
    given_files("harvest-rates")
    few = "optimizer=rule_search", "optimizer.generations=8", "optimizer.candidates=12"
    assert cli("search", "--config-dir", ".", "problem=wolf", "max_steps=3e5", "episodes=200", *few)[0] == 0
    ((folder, result),) = results().items()
    assert result["value"] >= 1200
    table = pd.read_csv(folder / "policy.csv", dtype={"action": str})
    rates = [f"{i / 20:g}" for i in range(21)]
    assert [follow(result["description"], {"wolves": n}, rates) for n in table["wolves"]] == table["action"].tolist()


def test_only_a_problem_says_what_its_actions_mean(cli):
    fishery = ps.Fishery().build()
    assert ps.GPEI().default_policy(fishery).kind == "escapement"
    bare = ps.from_files(ps.export(ps.Fishery(grid_points=121), "fish.csv")["transitions"], discount=0.95)
    assert ps.search(bare, None, QUICK, max_steps=5000).searched.policy.kind == "threshold"
    assert len(ps.GPEI().default_policy(bare).parameters) <= ps.GPEI.max_parameters
    model = "problem=file", "problem.transitions=m.csv", "problem.discount=0.5"
    write("m.csv", "from,action,to,probability,reward\na,burn,a,1,1\na,rest,a,1,3\n")
    for idle, rival in (("null", "always burn"), ("rest", "doing nothing")):
        cli("solve", *model, f"problem.idle_action={idle}", f"output_dir={idle}_runs")
        assert ps.advise(*results(f"{idle}_runs"), write("s.csv", "state\na\n")).outcome["under"].iloc[-1] == rival


def test_the_worst_state_stands_beside_the_regret_and_advice_there_is_sound(cli):
    rule = ps.Threshold(ps.Wolves()).named_theta | {
        "cull 30 %: wolves": 0.303,
        "cull 60 %: wolves": 1,
        "cull 90 %: wolves": 1,
    }
    ps.save_policy(ps.Threshold(ps.Wolves(), theta=rule), "policy.json")
    output = cli("evaluate", "problem=wolves", "policy=saved", "policy.path=policy.json")[1]
    ((run, result),) = results().items()
    assert result["regret_percent"] < 1
    assert result["worst_loss"] > 3000
    assert "worst loss" in output
    advice = ps.advise(run, write("counts.csv", "wolves\n1900\n500\n"))
    assert advice.plan["action"].tolist() == ["cull 60 %", "cull 0 %"]
    assert advice.plan["the run's action"][0] == "cull 30 %"
    assert advice.plan["value"][0] == pytest.approx(8493, abs=1)
    assert advice.outcome["under"].tolist()[:2] == ["the advice", "this policy"]


def test_advice_is_checked_by_simulation_where_there_is_no_solution(cli):
    """Only three years of culling in a row bring the herd down, and from the start none is ever needed."""
    write(
        "herd.py",
        "def step(s, a, rng):\n"
        "    n = max(s['n'] - (a == 'cull'), 0)\n"
        "    return {'n': n}, rng.normal() - 9 * (n > 6) - (a == 'cull')\n",
    )
    write(
        "problem/herd.yaml",
        "defaults: [simulator, _self_]\ncode: herd.step\nvariables: {n: [0, 9]}\n"
        "actions: [leave, cull]\nstart: {n: 2}\ndiscount: 0.6\n",
    )
    assert cli("evaluate", "--config-dir", ".", "problem=herd", "episodes=50")[0] == 0
    plan = ps.advise(*results(), write("counts.csv", "n\n9\n3\n")).plan
    assert plan["action"].tolist() == ["cull", "leave"]
    gain = 9 * 0.6**2 / 0.4 - (1 + 0.6 + 0.36)
    assert plan["its loss"][0] == pytest.approx(gain, abs=0.05)


def test_advice_on_a_river_that_cannot_be_solved(cli):
    cli("evaluate", "problem.slots=4", "policy=do_nothing", "episodes=50")
    survey = "reach,tamarisk,native\n" + "".join(f"{i},{int(i == 3)},3\n" for i in range(7))
    plan = ps.advise(*results(), write("survey.csv", survey)).plan
    assert "reach 3" in plan["site"].tolist()
    assert plan["the run's action"][0] == "nothing"


def test_a_search_recommends_no_less_than_the_best_rule(cli):
    islands = "problem=island_network", "problem.islands=3"
    output = cli("search", *islands, *SMALL[1:3], "max_steps=3000")[1]
    ((folder, result),) = results().items()
    rule = result["best_rule"]
    assert result["searched_value"] < result["value"] == max(r["value"] for r in result["rules"].values())
    assert result["gain"] == pytest.approx(result["searched_value"] - result["rules"][rule]["value"])
    assert f"{rule} (recommended)" in output
    problem = ps.IslandNetwork(islands=3)
    assert ps.load_policy(problem, folder).name == rule
    assert ps.evaluate(problem, ps.load_policy(problem, folder / "searched_policy.json")).value == pytest.approx(
        result["searched_value"]
    )
    assert ps.compare().table.set_index("kind")["value"]["search"] == pytest.approx(result["searched_value"])
    assert cli("search", *islands, *SMALL[1:], "policy=saved", f"policy.path={folder}")[0] == 0


def test_gains_on_a_river_are_against_eradicating_upstream_first():
    river = ps.Tamarisk(reaches=36, slots=4, max_treated=36, budget=10)
    summary = ps.search(river, None, QUICK, max_steps=20_000).summary()
    rules = {name: rule["value"] for name, rule in summary["rules"].items()}
    assert summary["best_rule"] == "eradicate_upstream_first"
    assert summary["gain"] == pytest.approx(summary["searched_value"] - max(rules.values()))


class Always(ps.ParametricPolicy):
    def __init__(self, problem, action):
        super().__init__(problem, [ps.Parameter("unused")])
        self.action = np.array(action)

    def act(self, states, step=0):
        return np.repeat(self.action[..., None], states.shape[-1], axis=-1)


def poachable():
    return ps.from_simulator(
        lambda s, a, rng: (s, 100 if a == "poach" else 1),
        {"n": [0, 1]},
        ["wait", "poach"],
        0.9,
        allowed=lambda s, a: a == "wait",
    )


@pytest.mark.parametrize(
    ("make", "action"),
    [
        (poachable, 1),
        (poachable, -1),
        (poachable, 0.5),
        (forest, 2),
        (lambda: ps.Tamarisk(slots=4), [1] * 7),
        (lambda: ps.Tamarisk(slots=4, budget=0.4), [3] + [0] * 6),
        (lambda: ps.Tamarisk(reaches=2), [4, 0]),
        (ps.IslandNetwork, [2, 2, 0, 0]),
        (lambda: ps.Gymnasium("Taxi-v4", time_limit=5), 5),
    ],
)
def test_a_forbidden_action_is_refused_on_every_path(make, action):
    policy = Always(problem := make(), action)
    for command in (
        lambda: ps.evaluate(problem, policy),
        lambda: ps.evaluate(problem, policy, exact=False, episodes=5),
        lambda: ps.search(problem, policy, QUICK, max_steps=20_000, exact=False),
    ):
        with pytest.raises(ps.PolicySearchError, match="not allowed"):
            command()


@given(seed=st.integers(0, 999), most=st.integers(0, 4), budget=st.floats(0, 6), slots=st.sampled_from([3, 500, 1000]))
def test_the_fast_checks_agree_with_the_menus(seed, most, budget, slots):
    rng, draws = np.random.default_rng(seed), Draws.for_episodes(seed, Stream.SCORING, range(1500))
    river = ps.Tamarisk(network=random_river(seed, 5), slots=slots, max_treated=most, budget=budget * slots / 3)
    for problem in (river, ps.IslandNetwork(budget=budget)):
        states = problem.typical_states(draws)
        scores = rng.normal(size=(len(problem.actions.options), 1500))
        states = problem.step(states, problem.menu(states).best(scores), draws.at(0)).states
        shape = len(problem.actions.sites), 1500
        plans = (rng.integers(-1, 5, shape) * (rng.random(shape) < 0.3)).astype(np.int32)
        assert np.array_equal(problem.permits(states, plans), problem.menu(states).permits(plans))


@pytest.mark.parametrize("bounds", [None, [-1e6, 0]])
def test_a_sample_that_missed_a_disaster_is_not_exact(cli, bounds):
    write("dam.py", "def step(state, action, rng):\n    return state, -1e6 * (rng.random() < 1e-4)\n")
    dam = "problem=simulator", "problem.code=dam.step", "problem.variables={n:[0,1]}", "problem.actions=[a]"
    limits = f"problem.reward_range={str(bounds or 'null').replace(' ', '')}"
    output = cli("evaluate", *dam, limits, "problem.discount=1", "problem.horizon=10", "episodes=200")[1]
    (result,) = results().values()
    assert (result["value"], result["basis"], result["missed_chance"]) == (0, "sampled", 3 / 200)
    assert "exact" not in output
    assert "chance under 0.015" in output
    assert result["value_low"] < -1000 if bounds else result["value_low"] is None


@pytest.mark.parametrize("episodes", [2, 10, 300])
@pytest.mark.parametrize("chance", [1e-4, 0.01, 0.3])
def test_the_interval_of_a_sampled_value_covers(episodes, chance):
    problem = ps.from_function(lambda s, a: [(chance, 1, -1), (1 - chance, 0, 0)], ["a"], 1, start=0, horizon=1)
    runs = [ps.evaluate(problem, ps.Table(problem), episodes=episodes, seed=seed, threads=1) for seed in range(40)]
    assert sum(run.score.interval[0] <= -chance <= run.score.interval[1] for run in runs) >= 38


def harvest_or_protect(chance, protect=0.9):
    def outcomes(state, action):
        if state == "collapsed":
            return [(1, state, -10)]
        return [(1, state, protect)] if action == "protect" else [(chance, "collapsed", 1), (1 - chance, state, 1)]

    return ps.from_function(outcomes, ["harvest", "protect"], 0.96, start="healthy")


@pytest.mark.parametrize(("chance", "protect"), [(0.002, 0.9), (1e-4, 0.99)])
def test_estimate_samples_on_where_an_unseen_collapse_would_change_the_advice(chance, protect):
    for seed in range(12):
        found = ps.estimate(harvest_or_protect(chance, protect), seed=seed, resamples=20)
        assert found.policy_table()["action"][0] == "protect"
        assert found.details["optimum_low"] <= protect / 0.04 <= found.details["optimum_high"]


def test_an_unseen_disaster_may_strike_under_every_action():
    def step(state, action, rng):
        return state, 1 - 0.01 * (action == "b") - 1e7 * (rng.random() < 1e-7)

    problem = ps.from_simulator(step, {"n": [0, 0]}, ["a", "b"], 0.5, reward_range=[-1e7, 1])
    details = ps.estimate(problem, width=0.1, resamples=20, max_steps=2000).details
    assert details["optimum_low"] < 0 < details["optimum_high"] <= 2


def test_advice_from_records_carries_their_doubt(cli):
    rows = ["few,rest,0,few", "few,rest,1,many", "few,cull,0,few", "many,rest,2,few", "many,cull,1,many"]
    write("plots.csv", "\n".join(["state,action,reward,next_state", *rows]))
    cli("estimate", "records=plots.csv", "discount=0.5")
    advice = ps.advise(*results(), write("s.csv", "state\nfew\n"))
    assert advice.outcome["± (95 %)"].isna().all()
    assert "The advice here may be only sampling noise" in " ".join(advice.remarks)


def test_advice_beyond_a_continuous_variables_scale(cli):
    write("lake.py", "def step(state, action, rng):\n    return state, -state['p']\n")
    lake = "problem=simulator", "problem.code=lake.step", "problem.variables={p:[0.0,1.0]}", "problem.actions=[a]"
    cli("evaluate", *lake, "problem.discount=0.5", "policy=first_action", "episodes=2")
    advice = ps.advise(*results(), write("s.csv", "p\n5\n"))
    assert advice.outcome["value"][0] == pytest.approx(-10, abs=1e-3)
    assert "could have missed an event" in advice.remarks[-1]


def test_records_without_a_collapse_are_not_sure_of_that():
    rows = ["healthy,harvest,1,healthy", "healthy,protect,0.9,healthy", "collapsed,wait,-10,collapsed"] * 300
    found = ps.estimate(records=write("a.csv", "\n".join(["state,action,reward,next_state", *rows])), discount=0.96)
    assert found.policy_table()["noise"][0]
    assert found.policy_table()["support"][0] < 0.5


@pytest.mark.parametrize("chance", [1e-2, 1e-3, 1e-4])
def test_estimates_intervals_cover_on_random_models_with_rare_events(chance):
    covered = []
    for seed in range(40):
        transitions, rewards = random_arrays(seed, states=5, actions=2)
        transitions[:, -1], rewards[-1] = np.eye(5)[-1], 300 * (-1) ** seed  # a disaster or a windfall, for ever
        transitions[:, :-1, -1] = 0
        transitions[:, :-1, 0] += 0.01
        transitions[:, :-1] *= (1 - chance) / transitions[:, :-1].sum(axis=2, keepdims=True)
        transitions[:, :-1, -1] = chance
        problem = ps.from_arrays(transitions, rewards, 0.9, start=0)
        found = ps.estimate(problem, width=0.1, resamples=40, seed=seed, max_steps=20_000, threads=1)
        covered.append(found.details["optimum_low"] - 1e-6 <= found.optimum <= found.details["optimum_high"] + 1e-6)
    assert np.mean(covered) >= 0.95


def noisy_stock():
    stocks, edges = np.arange(76), np.arange(75) + 0.5

    def outcomes(stock, catch):
        left = stock - catch
        mean = left + 0.5 * left * (1 - left / 60)
        chances = np.diff(norm.cdf(edges, mean, 0.4 * mean + 0.1), prepend=0, append=1)
        return zip(chances, stocks.tolist(), [catch] * 76, strict=True) if left >= 0 else None

    return ps.from_function(outcomes, range(0, 30, 3), 0.95, states=range(76), start=40)


def test_the_headline_optimum_has_no_luck_and_the_model_stays_marked(cli):
    runs = [ps.estimate(noisy_stock(), width=0.2, resamples=20, seed=seed, max_steps=100_000) for seed in range(3)]
    optimum = runs[0].optimum
    assert np.mean([run.details["model_optimum"] for run in runs]) > 1.02 * optimum
    assert all(0.96 * optimum < run.details["estimated_optimum"] <= optimum for run in runs)
    estimated = (
        "problem=file",
        f"problem.transitions={ps.save_run(runs[0], 'first')}/model.npz",
        "problem.discount=0.95",
    )
    output = cli("reduce", *estimated, "k=3")[1]
    assert "exact" not in output
    assert "The model is an estimate" in output
    (reduced,) = results()
    for name in ("abstract_model.npz", "abstract_model.csv"):
        assert ps.solve(ps.from_files(reduced / name, discount=0.95)).summary()["basis"] == "estimated"


def test_the_value_from_records_has_no_luck():
    """Eight actions that are all worth 0."""
    found = []
    for seed in range(20):
        rewards = np.random.default_rng(seed).normal(size=160)
        pd.DataFrame({"state": "a", "action": np.arange(160) % 8, "reward": rewards, "next_state": "a"}).to_csv("a.csv")
        found.append(ps.estimate(records="a.csv", discount=0.5, resamples=40, seed=seed, threads=1))
    assert np.mean([run.details["model_optimum"] for run in found]) > 0.5
    assert np.mean([run.value for run in found]) == pytest.approx(0, abs=0.2)


def test_no_advice_hangs_on_a_state_that_is_never_left(cli, given_files):
    given_files("records")
    status, _, errors = cli("estimate", "records=eradicated.csv", "discount=0.9")
    assert (status, results()) == (1, {})
    assert "end_states=[eradicated]" in errors
    assert cli("estimate", "records=eradicated.csv", "discount=0.9", "end_states=[eradicated]")[0] == 0
    ((folder, result),) = results().items()
    assert result["value"] == pytest.approx(-10)
    assert ps.advise(folder, write("s.csv", "state\ninfested\n")).plan["action"].tolist() == ["spray"]
    write("more.csv", Path("eradicated.csv").read_text() + "wet,spray,9,wet\nwet,wait,1,wet\n")
    cli("estimate", "records=more.csv", "discount=0.9", "output_dir=more")
    (folder,) = results("more")
    actions = pd.read_csv(folder / "policy.csv").set_index("state")["action"]
    assert (actions["infested"], actions["wet"]) == ("(undecided)", "wait")
    assert "end_states=[eradicated]" in cli("advise", folder, "s.csv")[2]


def test_rewards_that_grow_are_followed_until_they_die_away():
    def growing(rate):
        return ps.from_simulator(
            lambda s, a, rng: ({"x": rate * s["x"]}, s["x"]), {"x": [0.0, 9.0]}, ["a"], 0.9, start={"x": 1}
        )

    summary = ps.evaluate(growing(1.1), episodes=2).summary()
    assert summary["value"] == pytest.approx(100, abs=0.01)
    assert summary["bias_bound"] is None
    with pytest.raises(ps.PolicySearchError, match="no limit"):
        ps.evaluate(growing(1.2), episodes=2)


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 6, 10, 30])
@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, size: rng.normal(size=size),
        lambda rng, size: rng.uniform(size=size),
        lambda rng, size: -rng.lognormal(size=size),
        lambda rng, size: rng.normal(size=size) - 50 * (rng.random(size) < 0.2),  # some seeds stall
    ],
)
def test_intervals_over_seeds_cover_or_are_not_given(seeds, draw):
    rng = np.random.default_rng(0)
    truth, intervals = interquartile_mean(draw(rng, 400_000)), list(map(seed_interval, draw(rng, (1000, seeds))))
    if seeds < 5:
        assert not any(intervals)
    else:
        assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.945


def test_an_environment_on_the_global_generator_repeats(cli, given_files):
    given_files("gym-global-rng")
    assert cli("search", "problem=gymnasium", "problem.id=pond:Pond-v0", *SMALL[1:3], "max_steps=2000")[0] == 0
    ((folder, result),) = results().items()
    assert result["repeatable"]
    assert ps.rerun(folder).matches


def test_a_simulator_repeats_or_its_record_says_not():
    def paying(draw):
        return ps.from_simulator(lambda state, action, rng: (state, draw()), {"n": [0, 1]}, ["a"], 0.5)

    before = random.getstate()
    for draw in (lambda: random.random(), lambda: np.random.rand(), lambda: np.random.default_rng().random()):  # noqa: NPY002
        assert len({ps.evaluate(paying(draw), episodes=300, threads=n).value for n in (1, 2)}) == 1
    assert random.getstate() == before
    assert not ps.evaluate(paying(lambda: random.SystemRandom().random()), episodes=2).summary()["repeatable"]
