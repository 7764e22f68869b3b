"""The Gaussian process against independent sums, and the black-box optimizers on functions whose peaks are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from policysearch.optimizers.gp_ei.process import BlockKernel, Process

CATEGORIES = np.array([0, 3, 0])


def random_inputs(rng, count):
    points = rng.random((count, 3))
    points[:, 1] = rng.choice([1 / 6, 1 / 2, 5 / 6], count)
    return points, rng.integers(3, size=count)


@given(seed=st.integers(0, 9999))
def test_the_kernels_gradient_is_its_finite_difference(seed):
    rng = np.random.default_rng(seed)
    inputs = np.column_stack(random_inputs(rng, 7))
    theta = rng.normal(size=10)
    covariance, gradient = BlockKernel(theta, CATEGORIES)(inputs, eval_gradient=True)
    assert np.linalg.eigvalsh(covariance).min() > 0
    for i, nudge in enumerate(1e-5 * np.eye(10)):
        slope = (BlockKernel(theta + nudge, CATEGORIES)(inputs) - BlockKernel(theta - nudge, CATEGORIES)(inputs)) / 2e-5
        assert gradient[..., i] == pytest.approx(slope, rel=1e-3, abs=1e-4 * covariance.max())


def test_differences_are_those_of_the_joint_posterior():
    rng = np.random.default_rng(0)
    points, blocks = random_inputs(rng, 20)
    process = Process(CATEGORIES)
    process.fit(points, blocks, rng.random(20), tune=True)
    new, _ = random_inputs(rng, 5)
    in_a_new_block = np.column_stack([new, np.full(5, 9)])
    signal = process.kernel.of_signal(new, new)
    across = process.kernel(in_a_new_block, process.model.X_train_)
    weights = across @ np.linalg.inv(process.kernel(process.model.X_train_))
    less_the_first = np.eye(5)[1:] - np.eye(5)[0]
    means, covariance = process.joint_differences(new[1:], new[0])
    assert means == pytest.approx(less_the_first @ weights @ process.model.y_train_, abs=1e-5)
    assert covariance == pytest.approx(less_the_first @ (signal - weights @ across.T) @ less_the_first.T, abs=1e-5)
    assert process.differences(new[1:], new[0]).variances == pytest.approx(covariance.diagonal())


def lucky_peak(parameters, seed):
    """A seed's luck is far larger than what the parameters can gain, and also moves the peak."""
    luck, shift = np.random.default_rng(seed).normal(size=2)
    misses = parameters["share"] - 0.3 - 0.05 * shift, (parameters["crews"] - 6) / 8
    return 50 * luck - 10 * np.square(misses).sum() - (parameters["gear"] != "net")


@pytest.mark.parametrize("runs", [45, 250])
def test_few_runs_find_a_peak_through_the_seeds_luck_and_all_are_used(runs):
    parameters = {"share": [0.0, 1.0], "crews": [1, 8], "gear": ["line", "net", "trap"]}
    problem = ps.from_program(parameters, lucky_peak, scoring_runs=2)
    result = ps.search(problem, max_steps=runs, threads=1)
    assert result.policy.named_theta == {"share": pytest.approx(0.3, abs=0.1), "crews": 6, "gear": "net"}
    searched = [run for run in result.runs if run["stage"] == "search"]
    assert 0.95 * runs <= len(searched) <= runs
    assert len({run["seed"] for run in searched}) > 2


def test_cma_es_leaves_the_plateaus_of_the_wolves():
    wolves = ps.Wolves().build()
    for seed in (0, 1):  # on which a single run ends 19 % short
        assert ps.search(wolves, None, ps.CMAES(), max_steps=2_000_000, seed=seed).searched.score.value > 8100
