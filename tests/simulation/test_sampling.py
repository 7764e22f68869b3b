import numpy as np
import pytest

import policysearch as ps
from policysearch.core.random import Stream
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.returns import sample_returns
from tests.models import forest


@pytest.mark.parametrize("kind", [lambda p: ps.FixedRule(p, "upstream_first"), ps.Priority, ps.Lookahead, ps.Threshold])
@pytest.mark.parametrize("settings", [{}, {"reaches": 3, "slots": 3, "exogenous_tamarisk": 5, "budget": 3}])
def test_monte_carlo_agrees_with_exact_evaluation(kind, settings):
    problem = ps.Tamarisk(**settings)
    sampled = ps.evaluate(problem, kind(problem), episodes=8000)
    exact = problem.start_distribution() @ sampled.score.solution.values
    assert sampled.value_se > 0
    assert sampled.value == pytest.approx(exact, abs=4 * sampled.value_se)


def test_exact_unless_episodes_are_given():
    result = ps.evaluate(ps.Tamarisk(reaches=3))
    summary = result.summary()
    assert (result.value, result.value_se) == (pytest.approx(-15.2547, abs=1e-4), 0)
    assert summary["worst_tenth"] < summary["return_p10"] < summary["return_median"] < summary["return_p90"]


def test_the_bias_bound_is_true_and_tight():
    problem = ps.from_arrays([[[1.0]]], [2.0], 0.95)
    result = ps.evaluate(problem, ps.Linear(problem), episodes=10)
    assert 40 - result.value == pytest.approx(result.summary()["bias_bound"], rel=1e-6)
    assert 0 < 40 - result.value <= 40e-6


def test_thinning_is_unbiased_and_cheaper():
    problem = forest()
    evaluator, policy = Evaluator(problem, 0, 10**9), ps.Linear(problem)
    returns, steps, *_ = sample_returns(policy, range(50_001), evaluator.schedule, 0, Stream.TRAINING)
    assert returns.mean() == pytest.approx(78.286933, abs=0.25)
    assert steps == evaluator.cost(50_001) < 0.25 * 50_001 * evaluator.schedule.horizon


def test_common_random_numbers_sharpen_comparisons():
    problem = ps.Tamarisk()
    first, second = (
        ps.evaluate(problem, policy, episodes=2000, exact=False).score.sample.returns
        for policy in (None, ps.Priority(problem, {"clear_height": 1, "restore_base": 0.1}))
    )
    assert np.std(first - second) < 0.7 * np.hypot(first.std(), second.std())
