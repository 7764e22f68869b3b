import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier

import policysearch as ps
from tests.models import brute_force, policy_values, random_arrays


@pytest.mark.parametrize(("leaves", "most"), [(2, 0.3825), (4, 0.101), (8, 0.046)])
def test_the_published_sea_otter(published_otter, leaves, most):
    found = ps.reduce(published_otter, leaves, ps.Rules())
    assert found.gap <= most
    assert len(found.describe()) <= leaves
    assert "if otters = 0: introduce" in found.describe()


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_never_worse_than_a_tree_that_imitates(seed, leaves):
    transitions, rewards = random_arrays(seed, states=6, actions=3, forbidden=0)
    best, ages = brute_force(transitions, rewards, 0.9), np.arange(6)[:, None]
    wanted = (rewards + 0.9 * (transitions @ best).T).argmax(axis=1)
    imitated = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0).fit(ages, wanted).predict(ages)
    found = ps.reduce(ps.from_arrays(transitions, rewards, 0.9), leaves, ps.Rules(20))
    gap, baseline = (
        (best - policy_values(transitions, rewards, 0.9, a)).max() for a in (found.policy.act(ages[:, 0]), imitated)
    )
    assert found.gap == pytest.approx(gap, abs=1e-5)
    assert gap <= baseline + 1e-5


def test_rules_speak_of_categories_and_keep_to_allowed_actions():
    def outcomes(state, action):
        if action != "burn" or state[0] != "bog":
            yield 1, state, float((action == "burn") == (state[1] > 2))

    states = [(cover, age) for cover in ("heath", "bog", "wood") for age in range(5)]
    problem = ps.from_function(outcomes, ["wait", "burn"], 0.9, states=states, variables=["cover", "age"])
    found = ps.reduce(problem, 3, ps.Rules())
    assert found.gap == 0
    (burning,) = [line for line in found.describe() if line.endswith(": burn")]
    assert "cover is not bog" in burning
    assert "age > 2" in burning


def test_rules_for_reaches_have_their_exact_loss_and_serve_a_larger_river(tmp_path):
    river = ps.Tamarisk(reaches=3)
    found = ps.reduce(river, 3, ps.Rules(30))
    ps.save_policy(found.policy, tmp_path / "rules.json")
    values = ps.evaluate(river, ps.load_policy(river, tmp_path / "rules.json")).policy_table()["value"]
    assert found.gap == pytest.approx((ps.solve(river).policy_table()["value"] - values).max(), abs=1e-4)
    larger = ps.Tamarisk(reaches=5)
    assert ps.evaluate(larger, ps.load_policy(larger, tmp_path / "rules.json")).regret_percent < 15
