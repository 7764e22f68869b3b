"""Searches under a limit on risk, judged by the exact model."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from policysearch.commands.within_limit import best_within_limit
from policysearch.core.posing import policy_on, posed
from policysearch.runs.scores import Risk, Score
from policysearch.simulation.penalty import Penalty
from policysearch.usercode.processes import Parcel
from tests.models import QUOTAS, stock, stock_simulator

LOW = ps.RiskLimit("stock", below=25, limit=0.05)


def truth(policy, risk=LOW):
    """A sampled policy's exact value and risk."""
    exact = stock()
    actions = policy.act(policy.problem.list_states())
    return ps.evaluate(exact, ps.Table(exact, exact.actions.names, actions), risk=risk, method="iteration")


def test_the_default_search_of_the_stock():
    found = ps.search(stock(), risk=LOW, max_steps=10_000_000)
    assert found.risk <= 0.05
    assert 61 <= found.value <= found.optimum == pytest.approx(64.7752, abs=1e-4)
    assert max(point.value for point in found.curve) <= found.optimum


@pytest.mark.parametrize("optimizer", [ps.GPEI(20), ps.CMAES(60), ps.RandomSearch(30)], ids=lambda each: each.name)
def test_a_sampled_recommendation_is_truly_within_the_limit(optimizer):
    problem = stock(action_amounts=QUOTAS)
    found = ps.search(
        problem, ps.Escapement(problem), optimizer, risk=LOW, max_steps=600_000, exact=False, episodes=20_000
    )
    assert truth(found.policy).risk <= found.score.risk.interval[1] <= 0.05
    assert found.value > 59
    assert found.simulator_steps <= 600_000


def test_an_event_that_can_be_undone_is_searched_with_no_optimum():
    risk = ps.RiskLimit("stock", below=25, limit=0.2, measure="ever")
    found = ps.search(stock(), None, ps.RuleSearch(8), risk=risk, max_steps=1_000_000)
    assert (found.optimum, found.risk <= 0.2, found.value > 40) == (None, True, True)
    assert "The optimum under this limit cannot be computed exactly, and is left out." in found.remarks()


def test_a_fixed_rule_counts_only_within_the_limit():
    greedy = np.clip((np.arange(61) - 20) // 2, 0, 10)
    problem = stock(rules={"greedy": greedy, "closed": 0})
    found = ps.search(problem, None, ps.RuleSearch(4), risk=LOW, max_steps=300_000).summary()
    assert found["rules"]["greedy"]["value"] > found["value"]
    assert (found["rules"]["greedy"]["within_limit"], found["rules"]["greedy"]["regret_percent"]) == (False, None)
    assert (found["best_rule"], found["recommends_rule"]) == ("closed", False)


def test_what_cannot_be_met_or_shown_is_refused():
    strict = ps.RiskLimit("stock", below=25, limit=0.0005)
    with pytest.raises(ps.NoAnswerError, match="the least risk that any has is 0.00127"):
        ps.search(stock(), risk=strict)
    with pytest.raises(ps.NoAnswerError, match=r"the least risk that it found is 0.001\d"):
        ps.search(stock(), None, ps.RuleSearch(4), risk=strict, exact=False, max_steps=200_000, episodes=50_000)
    with pytest.raises(ps.PolicySearchError, match="100 episodes cannot show that a risk is below 0.037"):
        ps.search(stock_simulator(), risk=strict, episodes=100)
    with pytest.raises(ps.PolicySearchError, match="q_learning learns from single steps"):
        ps.search(stock(), optimizer=ps.QLearning(), risk=LOW)


@pytest.mark.parametrize("episodes", [30, 300, 3000])
def test_a_policy_just_over_the_limit_seldom_passes(episodes):
    samples = np.random.default_rng(0).random((1000, episodes)) < 0.0501
    assert np.mean([Risk.sampled(sample.astype(float), LOW).within_limit for sample in samples]) <= 0.03


@given(st.integers(0, 10**6))
def test_the_error_of_a_penalised_gain_is_that_of_its_linear_part(seed):
    rng = np.random.default_rng(seed)
    returns, risks = rng.normal(size=(3, 50)), rng.random((3, 50)) * rng.random((3, 1)) / 3
    penalty = Penalty(0.08, scoring_episodes=None)
    merits, errors = penalty.merits([None] * 3, 50, Penalty.statistics(returns, risks))
    excess = np.maximum(risks.mean(axis=1) - 0.08, 0)
    assert merits == pytest.approx(returns.mean(axis=1) - np.ptp(returns) * np.log1p(excess / 0.08))
    linear = returns - ((excess > 0) * np.ptp(returns) / (0.08 + excess))[:, None] * risks
    assert errors == pytest.approx((linear - linear[0]).std(axis=1, ddof=1) / 50**0.5, abs=1e-6)


def test_a_task_for_a_worker_does_not_carry_the_model_that_was_posed():
    model = stock_simulator()
    problem = posed(model, None, LOW)
    sent = []
    workers = SimpleNamespace(submit=lambda run, path, task: sent.append(task))
    Parcel(problem, parts=["posed_from"]).submit(workers, print, policy_on(problem, ps.FixedRule(model)))
    assert b"OneStep" not in sent[0]


def test_an_interrupted_search_goes_on_to_the_same_policy(tmp_path, monkeypatch):
    monkeypatch.setattr("policysearch.commands.search.SAVE_SECONDS", 0)
    monkeypatch.setattr("policysearch.commands.search.SAVING_SHARE", 1e9)

    def interrupt(steps, budget, _):
        if steps > budget / 2:
            raise KeyboardInterrupt

    search = partial(ps.search, stock(), None, ps.RuleSearch(5), risk=LOW, max_steps=300_000)
    with pytest.raises(KeyboardInterrupt):
        search(checkpoint=tmp_path / "checkpoint.npz", progress=interrupt)
    assert search(checkpoint=tmp_path / "checkpoint.npz").policy.settings() == search().policy.settings()


def mussels(state, action, rng):
    """A bed that storms thin now and then, so that even a closed one is at some risk."""
    landed = {"close": 0, "rake": 0.15, "dredge": 0.4}[action] * state["bed"]
    bed = state["bed"] - landed
    bed *= (1 + 0.4 * (1 - bed / 100)) * rng.lognormal(0, 0.12) * (0.6 if rng.random() < 0.12 else 1)
    return {"bed": bed}, landed


def mussel_bed(**settings):
    return ps.from_simulator(
        mussels, {"bed": (0.0, 130.0)}, ["close", "rake", "dredge"], 0.96, start={"bed": 60}, horizon=25, **settings
    )


@pytest.mark.parametrize("seed", range(2))
def test_a_small_budget_does_not_fall_back_on_doing_nothing(seed):
    bed = mussel_bed()
    risk = ps.RiskLimit("bed", below=30, measure="ever", limit=0.2)
    by_hand = ps.RuleList(bed, rules=[{"do": "rake", "if": [{"variable": "bed", "above": 75}]}], otherwise="close")
    modest = ps.evaluate(bed, by_hand, risk=risk, episodes=2000, threads=1)
    assert modest.score.counts
    found = ps.search(bed, ps.RuleList(bed), risk=risk, max_steps=300_000, episodes=2000, seed=seed, threads=1)
    assert found.score.counts and found.value > 0.9 * modest.value > 0


def test_sampled_tests_stop_at_the_first_failure_and_exact_ones_take_the_boldest():
    def scorer(known):
        def score(policy):
            return Score(policy.value, 0, "sampled", risk=Risk(policy.value, 0, None, policy.passes))

        return SimpleNamespace(known=known, score=score)

    ladder = [SimpleNamespace(value=value, passes=value != 2) for value in range(4)]
    passed, unproved = best_within_limit(ladder, scorer(known=None))
    assert (passed.score.value, unproved.value) == (1, 2)
    passed, unproved = best_within_limit(ladder, scorer(known=True))
    assert (passed.score.value, unproved) == (3, None)


def test_the_idle_action_is_a_rule_even_where_it_comes_first():
    bed = mussel_bed(idle_action="close")
    assert ps.evaluate(bed, ps.FixedRule(bed, "do_nothing"), episodes=10).value == 0
    assert ps.FixedRule(bed).describe() == ["always: close"]
