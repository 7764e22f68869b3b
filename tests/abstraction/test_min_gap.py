from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

import policysearch as ps
from policysearch.abstraction.model import Partition
from policysearch.abstraction.weights import WeightOptimizer
from tests.models import random_arrays


@pytest.mark.parametrize(("model", "k"), [("published_otter", 4), ("published_reserve", 7)])
def test_the_written_model_solved_from_scratch_loses_nothing(request, tmp_path, model, k):
    problem = request.getfixturevalue(model)
    found = ps.reduce(problem, k)
    assert (found.gap, found.details["k"]) == (0, k)
    ps.export(found.abstract, tmp_path / "small.npz")
    actions = ps.solve(ps.from_files(tmp_path / "small.npz", discount=0.96)).policy_table()["action"]
    lifted = ps.evaluate(problem, ps.Table(problem, actions, found.groups), episodes=2).policy_table()
    assert lifted["action"].tolist() == found.policy_table()["action"].tolist()
    assert lifted["value"].to_numpy() == pytest.approx(ps.solve(problem).policy_table()["value"], abs=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.3]))
def test_the_gap_never_grows_and_beats_the_published_methods(seed, forbidden):
    problem, before = ps.from_arrays(*random_arrays(seed, 10, 4, forbidden), 0.9), np.inf
    for k in range(1, 7):
        rivals = [before]
        for method in (ps.QD(), ps.AStarD(), ps.KMeans()):
            with suppress(ps.NoAnswerError):
                rivals.append(ps.reduce(problem, k, method).gap)
        try:
            before = ps.reduce(problem, k).gap
        except ps.NoAnswerError:
            before = np.inf
        assert before <= min(rivals) + 1e-6


def test_weights_stay_uniform_where_that_will_do():
    found = ps.reduce(ps.Wolves().build(), 3)
    assert found.gap == 0
    assert np.bincount(found.groups, found.weights) == pytest.approx(1)
    assert (found.weights * np.bincount(found.groups)[found.groups]).max() < 10


def test_the_gradient_in_the_weights():
    mdp, groups = ps.from_arrays(*random_arrays(3, 9, 3, 0), 0.9).mdp, np.arange(9) % 3
    optimizer = WeightOptimizer(Partition(mdp, groups), mdp.find(np.arange(9), groups), 0.9)
    logits = np.random.default_rng(0).normal(size=9)
    assert optimizer.group_violations(optimizer.weights(logits)).any()
    differences = approx_fprime(logits, lambda x: optimizer.cost(x, 10)[0], 1e-7)
    assert optimizer.cost(logits, 10)[1] == pytest.approx(differences, abs=1e-4)
