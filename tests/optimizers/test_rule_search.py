"""The search of rules, against optima that are known, and what its runs report."""

import re

import numpy as np
import pandas as pd
import pytest

import policysearch as ps
from policysearch.optimizers.rule_search.simplify import tidied
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.runs.best_known import best_known, scoring_episodes
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.evaluator import Evaluator
from tests.runs import results

QUICK = ps.RuleSearch(generations=10, candidates=20)


def ladder(best_action):
    """Every state is as likely next as any other, and the action that the function names pays 1."""
    x = np.arange(100)
    rewards = 1.0 * (best_action(x)[:, None] == np.arange(3))
    return ps.from_arrays(np.full((3, 100, 100), 0.01), rewards, 0.5, states={"x": x, "noise": x * 37 % 100})


def test_it_finds_the_limits_and_adds_nothing_needless():
    problem = ladder(lambda x: (x > 30).astype(int) + (x > 72))
    result = ps.search(problem, ps.RuleList(problem), max_steps=1_000_000)
    assert result.method == "rule_search"
    assert result.regret_percent == pytest.approx(0, abs=1e-6)
    conditions = [each for rule in result.policy.settings()["rules"] for each in rule["if"]]
    assert {(each["variable"], each.get("above", each.get("at_most"))) for each in conditions} == {("x", 30), ("x", 72)}
    assert all(worth.loss > 0.1 for worth in result.rule_worths)


def test_each_rules_use_and_worth_have_closed_forms():
    problem = ladder(lambda x: (x > 29).astype(int) + (x > 79))
    rules = [{"do": action, "if": {"variable": "x", "above": limit}} for action, limit in ((2, 79), (1, 29))]
    policy = ps.RuleList(problem, rules=rules)
    for exact in (True, False):
        first, second = ps.evaluate(problem, policy, exact=exact, episodes=20_000).rule_worths
        assert (first.share, second.share) == pytest.approx((0.2, 0.5), abs=0.03)
        assert (first.loss, second.loss) == pytest.approx((0.4, 1.0), abs=1e-6 + 4 * second.loss_se)


def test_it_sets_levers_in_round_numbers():
    def step(state, action, rng):
        wanted = 40 if state["pest"] > 0.6 else 5
        return {"pest": rng.random()}, -abs(action["traps"] - wanted)

    problem = ps.from_simulator(step, {"pest": [0.0, 1.0]}, {"traps": [0.0, 100.0]}, 0.3)
    result = ps.search(problem, ps.RuleList(problem, k=1), max_steps=150_000, episodes=500, threads=1)
    assert result.value > -1.5  # the best constant has -20
    assert re.fullmatch(r"1\. if pest (>|<=) 0\.\d\d?: traps = [\d.]{1,4}", result.policy.describe()[0])


def test_a_searched_list_keeps_its_rules_as_the_start_of_another_search():
    fishery = ps.Walleye(horizon=5)
    found = ps.search(fishery, ps.RuleList(fishery), QUICK, max_steps=20_000, episodes=20).searched.policy
    assert Evaluator(fishery, 0, 20_000).fit(found).settings() == found.settings()


def test_a_lone_run_below_a_fixed_rule_is_not_called_the_best_known(cli):
    printed = cli("evaluate", "problem=tamarisk_large", "policy=do_nothing", "episodes=50")[1]
    assert "The best known value is that of the fixed rule upstream_first" in printed
    (run,) = results().values()
    row = best_known([run], scoring_episodes(run)).seen_from(run)
    paired = run["rules"]["upstream_first"]
    assert row["gain_low"] == paired["gain_low"] < row["gain"] < paired["gain_high"] == row["gain_high"]


def test_runs_that_are_left_out_are_named_where_the_best_known_value_is_zero():
    rows = {"method": ["best", "late"], "kind": ["best known", "evaluate"], "runs": [None, 1], "value": [0.0, 1.0]}
    table = pd.DataFrame(rows).assign(problem="pond", below_best_percent=[0.0, None])
    empty = pd.DataFrame()
    assert "leaves out late" in ps.Comparison(empty, table, empty, empty, {}).caveat("pond")


def test_a_last_rule_that_always_applies_becomes_otherwise():
    fishery = ps.Walleye(horizon=5)
    rules = [{"do": {"rate": 0}, "if": {"variable": "biomass", "at_most": 1}}, {"do": {"rate": 0.25}}]
    policy = ps.RuleList(fishery, rules=rules, otherwise={"rate": 0.9})
    situations = Situations(policy, fishery.states_from(np.array([[0.9, 1.1], [0.5, 0.5]])))
    assert tidied(policy, situations).describe() == ["1. if biomass <= 1: rate = 0", "otherwise: rate = 0.25"]


def test_it_repeats_on_any_threads_and_goes_on_from_a_checkpoint(tmp_path, monkeypatch):
    river = ps.Tamarisk(reaches=4)

    def search(**options):
        return ps.search(river, ps.RuleList(river, k=3), QUICK, max_steps=1_000_000, **options)

    def interrupt(steps, budget, _):
        if steps > budget / 2:
            raise KeyboardInterrupt

    monkeypatch.setattr("policysearch.commands.search.SAVE_SECONDS", 0)
    monkeypatch.setattr("policysearch.commands.search.SAVING_SHARE", 1e9)
    with pytest.raises(KeyboardInterrupt):
        search(checkpoint=tmp_path / "kept.npz", progress=interrupt, threads=2)
    assert Checkpoint(tmp_path / "kept.npz").replaying
    resumed, unbroken = search(checkpoint=tmp_path / "kept.npz"), search(threads=1)
    assert resumed.searched.policy.settings() == unbroken.searched.policy.settings()
    assert resumed.simulator_steps == unbroken.simulator_steps <= 1_000_000
    assert unbroken.searched.score.value >= unbroken.rules["upstream_first"].value - 1e-6


def test_the_default_takes_rules_where_thresholds_are_several():
    assert ps.AutoOptimizer().default_policy(ps.Wolves().build()).name == "rules"
    assert ps.AutoOptimizer().default_policy(ps.Fire().build()).name == "threshold"
    assert ps.AutoOptimizer(evaluations=20).default_policy(ps.Wolves().build()).name == "threshold"
    with pytest.raises(ps.PolicySearchError, match="rule_search"):
        ps.search(ps.Fire(), ps.RuleList(ps.Fire()), ps.CMAES())
    with pytest.raises(ps.PolicySearchError, match="search policy=rules"):
        ps.reduce(ps.Tamarisk(slots=4), 3)


def test_a_sweep_shows_what_each_rule_buys_and_the_best_known(cli):
    common = "problem=tamarisk_large", "episodes=400"
    searching = "policy=rules", "optimizer=rule_search", "optimizer.generations=6", "max_steps=400000", "seed=3"
    assert cli("search", "-m", *common, *searching, "policy.k=1,3")[0] == 0
    by_k = {run["settings"]["policy.k"]: run for run in results().values()}
    best = max(by_k.values(), key=lambda run: run["value"])

    status, printed, _ = cli("evaluate", *common, "policy=eradicate_upstream_first")
    (row,) = [line for line in printed.splitlines() if line.startswith(" best known")]
    value, gain = float(row.split()[2]), float(row.split()[6])
    assert value == pytest.approx(best["value"], abs=1e-3)
    assert gain == pytest.approx(-best["rules"]["eradicate_upstream_first"]["gain"], abs=1e-2)
    assert "the best of 3 runs" in printed
    printed = cli("evaluate", *common, "policy=do_nothing", "seed=1")[1]
    assert "leaves out 3 runs" in printed
    assert f"One of them reached {best['value']:.5g}" in printed

    status, printed, _ = cli("compare")
    assert status == 0
    assert "What each further rule buys" in printed
    assert "leaves out evaluate do_nothing" in printed
    comparison = ps.compare()
    assert comparison.further_rules["value"].tolist() == [by_k[1]["searched_value"], by_k[3]["searched_value"]]
    top = comparison.table.iloc[0]
    assert (top["kind"], top["value"]) == ("best known", best["value"])
    on_other_episodes = comparison.table[comparison.table["method"] == "evaluate do_nothing"]
    assert on_other_episodes["below_best_percent"].isna().all()
