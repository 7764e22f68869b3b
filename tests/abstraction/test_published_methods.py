"""The five algorithms of "Solving K-MDPs"."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from tests.models import abstract_values, brute_force, policy_values, random_arrays

METHODS = ps.QD(), ps.AStarD(), ps.KMeans(), ps.QEpsilonGreedy(), ps.QEpsilonILP()
seeds, sizes = st.integers(0, 10**6), st.integers(1, 6)


def optimal_q(transitions, rewards, discount):
    return rewards + discount * (transitions @ brute_force(transitions, rewards, discount)).T


def spread(q, groups):
    return max(np.ptp(q[groups == group], axis=0).max() for group in set(groups.tolist()))


@pytest.mark.parametrize(
    ("k", "by_q", "by_action"), [(819, 0, 0), (546, 0.1233, 0), (410, 0.6336, 0), (205, 4.187, 1.0189)]
)
def test_published_gaps_on_the_sea_otter(published_otter, k, by_q, by_action):
    for method, percent in ((ps.QD(), by_q), (ps.AStarD(), by_action)):
        assert ps.reduce(published_otter, k, method).details["gap_percent"] == pytest.approx(percent, abs=0.002)


def test_published_gaps_on_the_reserve(published_reserve):
    for method, percent in ((ps.QD(), 100), (ps.AStarD(), 0.1195)):
        assert ps.reduce(published_reserve, 9, method).details["gap_percent"] == pytest.approx(percent, abs=0.002)


def test_no_answer_names_a_k_that_has_one(published_otter):
    with pytest.raises(ps.NoAnswerError, match="set k=5, or use abstraction=min_gap"):
        ps.reduce(published_otter, 4, ps.AStarD())
    assert ps.reduce(published_otter, 5, ps.AStarD()).details["gap_percent"] == pytest.approx(1.058, abs=0.002)


@given(seeds, sizes, st.sampled_from([ps.QD(), ps.QEpsilonGreedy(), ps.QEpsilonILP()]))
def test_the_q_predicates_hold_and_bound_the_loss(seed, k, method):
    arrays = random_arrays(seed, states=6, actions=2, forbidden=0)
    try:
        found = ps.reduce(ps.from_arrays(*arrays, 0.6), k, method)
    except ps.NoAnswerError:
        assert method == ps.QD()
        return
    width = found.details.get("d", found.details.get("epsilon"))
    assert spread(optimal_q(*arrays, 0.6), found.groups) <= width + 1e-8
    assert found.gap <= found.details["loss_bound"] == pytest.approx(2 * width / 0.4**2)


@given(seeds, st.integers(4, 6))
def test_a_star_d_groups_share_their_action_and_nearly_their_value(seed, k):
    arrays = random_arrays(seed, states=6, actions=2, forbidden=0)
    found, q = ps.reduce(ps.from_arrays(*arrays, 0.6), k, ps.AStarD()), optimal_q(*arrays, 0.6)
    assert spread(q.argmax(axis=1), found.groups) == 0
    assert spread(q.max(axis=1), found.groups) <= found.details["d"] + 1e-8


def test_the_loss_bound_does_not_hold_for_a_star_d():
    """The group of "poor" and "rich" flatters a gamble, and the one state that it ruins is lost in the average."""

    def outcomes(state, action):
        if isinstance(state, str):
            return [(1, state, {"end": 0, "poor": 5, "rich": 5.5}[state])]
        return [(1, "end", 105.01)] if action == "sell" else [(1, "poor", 100 if state else -400)]

    problem = ps.from_function(outcomes, ["sell", "gamble"], 0.5, states=["end", "poor", "rich", *range(3000)])
    found = ps.reduce(problem, 3, ps.AStarD())
    assert found.gap > 500 > 2 * found.details["d"] / 0.5**2
    assert "loss_bound" not in found.details


@given(seeds, sizes)
def test_kmeans_puts_each_state_with_its_nearest_centre(seed, k):
    arrays = random_arrays(seed, states=6, actions=2, forbidden=0)
    groups, q = ps.reduce(ps.from_arrays(*arrays, 0.6), k, ps.KMeans()).groups, optimal_q(*arrays, 0.6)
    centres = np.array([q[groups == group].mean(axis=0) for group in range(groups.max() + 1)])
    assert np.array_equal(((q[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1), groups)


@given(seeds, st.integers(2, 3))
def test_the_integer_program_matches_brute_force(seed, k):
    arrays = random_arrays(seed, states=6, actions=3, forbidden=0)
    q, problem = optimal_q(*arrays, 0.6), ps.from_arrays(*arrays, 0.6)
    least = min(spread(q, np.array(groups)) for groups in itertools.product(range(k), repeat=6))
    found = ps.reduce(problem, k, ps.QEpsilonILP()).details
    assert found["proved"]
    assert found["epsilon"] == pytest.approx(least, abs=1e-7)
    assert found["epsilon"] <= ps.reduce(problem, k, ps.QEpsilonGreedy()).details["epsilon"]


def test_an_integer_program_out_of_time_says_so(sea_otter):
    found = ps.reduce(sea_otter, 50, ps.QEpsilonILP(time_limit=0.01))
    assert not found.details["proved"]
    assert not found.details["repeatable"]


@given(seeds, sizes, st.sampled_from([*METHODS, ps.MinGap()]))
def test_the_gap_is_that_of_the_abstract_model_built_by_hand(seed, k, method):
    transitions, rewards = random_arrays(seed, states=6)
    try:
        found = ps.reduce(ps.from_arrays(transitions, rewards, 0.8), k, method)
    except ps.NoAnswerError:
        assert k < 6
        return
    actions = found.policy.act(np.arange(6))
    assert found.details["k"] == len(set(found.groups)) <= k
    assert transitions[actions, np.arange(6)].any(axis=1).all()
    assert spread(actions, found.groups) == 0
    own, best = abstract_values(transitions, rewards, 0.8, found.groups, found.weights, actions)
    assert own == pytest.approx(best)
    losses = brute_force(transitions, rewards, 0.8) - policy_values(transitions, rewards, 0.8, actions)
    assert found.gap == pytest.approx(losses.max(), abs=1e-5)
    assert k < 6 or found.gap == 0


@pytest.mark.parametrize("method", [*METHODS, ps.MinGap()], ids=lambda method: method.name)
def test_a_river_with_all_its_states_loses_nothing(method):
    assert ps.reduce(ps.Tamarisk(reaches=3), 27, method).gap == 0
