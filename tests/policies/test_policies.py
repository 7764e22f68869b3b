import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from policysearch.core.policy import DifferentiablePolicy
from policysearch.core.random import Draws, Stream
from tests.models import forest, random_arrays, random_river

CLASSES = [ps.Priority, ps.Lookahead, ps.Linear, ps.Threshold]


def at_random(policy, seed):
    return policy.with_theta(np.random.default_rng(seed).uniform(*policy.bounds))


def choices(policy, states):
    yield policy.act(states)
    if isinstance(policy, DifferentiablePolicy):
        yield policy.sample(states, Draws.for_episodes(0, Stream.EXPLORATION, range(states.shape[-1])), 1.0)[0]


@pytest.mark.parametrize("kind", CLASSES)
@given(seed=st.integers(0, 999), reaches=st.integers(1, 30), most=st.integers(0, 12), budget=st.floats(0, 12))
def test_river_policies_keep_to_the_limits(kind, seed, reaches, most, budget):
    problem = ps.Tamarisk(network=random_river(seed, reaches), slots=3, max_treated=most, budget=budget)
    states = problem.start(Draws.for_episodes(seed, Stream.TRAINING, range(200)))
    tamarisk, empty = states[:reaches], 3 - states[:reaches] - states[reaches:]
    for plan in choices(at_random(kind(problem), seed), states):
        slots = np.where(plan == 2, empty, tamarisk)
        assert (slots[plan > 0] > 0).all()
        assert (plan > 0).sum(axis=0).max() <= most
        assert (np.array([0, 0.5, 0.9, 1.4])[plan] * slots).sum(axis=0).max() <= budget + 1e-6


@pytest.mark.parametrize("kind", [ps.Linear, ps.Threshold])
@given(seed=st.integers(0, 999))
def test_no_forbidden_action(kind, seed):
    transitions, rewards = random_arrays(seed, 8, 4, forbidden=0.6)
    problem = ps.from_arrays(transitions, rewards, 0.9)
    for actions in choices(at_random(kind(problem), seed), problem.list_states()):
        assert transitions[actions, np.arange(8)].sum(axis=1) == pytest.approx(1)


def test_priority_can_express_upstream_first():
    problem = ps.Tamarisk(reaches=3, slots=2)
    result = ps.evaluate(problem, ps.Priority(problem, {"clear_height": 1, "restore_base": 0.1}))
    assert result.value == pytest.approx(-26.7232, abs=1e-4)


@pytest.mark.parametrize("kind", CLASSES)
def test_saved_policy_acts_the_same(kind, tmp_path):
    problem = ps.Tamarisk(reaches=4)
    policy = at_random(kind(problem), 3)
    ps.save_policy(policy, tmp_path / "policy.json")
    states = problem.list_states()
    assert np.array_equal(ps.load_policy(problem, tmp_path).act(states), policy.act(states))


@pytest.mark.parametrize("kind", [ps.Priority, ps.Lookahead])
def test_one_theta_serves_any_river(kind, tmp_path):
    ps.save_policy(kind(ps.Tamarisk(reaches=3)), tmp_path / "policy.json")
    large = ps.Tamarisk(reaches=40, slots=3, max_treated=15)
    result = ps.evaluate(large, ps.load_policy(large, tmp_path), episodes=200)
    assert result.value > result.rules["do_nothing"].value / 2


def test_threshold_does_what_it_says():
    problem = forest(states={"age": [10, 50, 90]})
    policy = ps.Threshold(problem, theta={"cut: age": 0.55})  # a quarter of the range passes: from 70
    assert policy.describe() == ["cut, where allowed, if age >= 90", "otherwise wait"]
    assert policy.act(problem.list_states()).tolist() == [0, 0, 1]
    wider = forest(states={"age": [10, 80, 900]})
    assert ps.Threshold(wider, **policy.settings()).act(wider.list_states()).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("other", "message"),
    [({"reaches": 4}, "other states"), ({"reaches": 3, "max_treated": 1}, "does not allow")],
)
def test_a_table_is_refused_where_it_does_not_fit(tmp_path, other, message):
    ps.save_policy(ps.solve(ps.Tamarisk(reaches=3)).policy, tmp_path / "policy.json")
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.load_policy(ps.Tamarisk(**other), tmp_path)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"format_version": 99}, "newer"),
        ({"format_version": 1, "kind": "os.system", "settings": {}}, "not built in"),
        ([1, 2], "cannot be read"),
    ],
)
def test_a_foreign_policy_file(tmp_path, record, message):
    (tmp_path / "policy.json").write_text(json.dumps(record))
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.load_policy(forest(), tmp_path)
