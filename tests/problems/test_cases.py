"""The case studies against values that were computed independently from their equations."""

import numpy as np
import pytest

import policysearch as ps


def test_sea_otter(sea_otter):
    result = ps.solve(sea_otter)
    assert result.value == pytest.approx(2.54, rel=0.01)
    assert result.policy_table()["value"].mean() == pytest.approx(5.92, rel=0.01)


def test_sea_otter_against_the_published_matrices(sea_otter, published_otter):
    ours, theirs = sea_otter.mdp, published_otter.mdp
    assert np.array_equal(sea_otter.allowed, published_otter.allowed)
    assert np.abs(ours.rewards - theirs.rewards).max() <= 1 / 348 + 1e-9
    assert abs(ours.transitions - theirs.transitions).sum(axis=1).mean() / 2 == pytest.approx(0.055, abs=0.003)
    one, other = (ps.solve(problem).score.solution.values for problem in (sea_otter, published_otter))
    assert np.abs(one / other - 1).mean() < 0.005
    assert np.abs(one / other - 1).max() < 0.03


def test_sigmoid_predation_spares_rare_abalone():
    hyperbolic, sigmoid = (ps.SeaOtter(predation=kind, draws=200).build() for kind in ("hyperbolic", "sigmoid"))
    assert ps.solve(sigmoid).value > 1.1 * ps.solve(hyperbolic).value


def test_wolves():
    table = ps.solve(ps.Wolves().build()).policy_table()
    assert table.groupby("action")["wolves"].min().to_dict() == {"cull 0 %": 0, "cull 30 %": 801, "cull 60 %": 1143}
    expected = [4767.421, 6524.975, 8166.854, 8416.858, 8572.945]
    assert table["value"][[100, 200, 500, 1000, 1999]].tolist() == pytest.approx(expected, abs=1e-3)


def test_reserve():
    problem = ps.Reserve().build()
    result = ps.solve(problem)
    assert result.value == pytest.approx(1.378962, abs=1e-6)
    assert result.policy_table()["action"][0] == "reserve site 1"
    assert result.policy_table()["tie"].sum() == 656
    assert ps.FixedRule(problem).act(np.array([0])) == 3


def test_reserve_gives_the_published_matrices(data):
    ours, theirs = (
        ps.Reserve().build().mdp,
        ps.from_files(data / "reserve/P.mat", data / "reserve/R.mat", discount=0.9).mdp,
    )
    assert abs(ours.transitions - theirs.transitions).max() < 1e-12
    assert ours.rewards == pytest.approx(theirs.rewards, abs=1e-12)


def test_fishery():
    result = ps.solve(ps.Fishery().build())
    table = result.policy_table()
    left = table["stock"] - table["action"].str.removeprefix("quota ").astype(float)
    assert result.value == pytest.approx(3.8297, abs=1e-4)
    assert left[46:].to_numpy() == pytest.approx(0.46)
    assert ps.solve(ps.Fishery(noise=0, grid_points=401).build()).value == pytest.approx(3.830044, abs=1e-5)


def test_fire():
    table = ps.solve(ps.Fire().build()).policy_table().set_index(["abundance", "years_since_fire"])
    assert table.index[table["action"] == "burn"].tolist() == [(6, years) for years in range(7, 13)]
    assert table["value"][[(6, 0), (1, 0)]].tolist() == pytest.approx([20.82385, 4.76001], abs=1e-5)
    lasting = ps.solve(ps.Fire(discount=1, yearly_reward=0, terminal_reward=1).build())
    assert (lasting.value, lasting.rules["never_burn"].value) == pytest.approx((0.73658, 0.66528), abs=1e-5)


@pytest.mark.parametrize(
    ("case", "kind"),
    [(ps.Fishery(), "escapement"), (ps.Reserve(), "greedy"), (ps.Fire(discount=1), "threshold")],
    ids=lambda x: getattr(x, "name", x),
)
def test_the_default_policy_can_beat_the_rule_of_thumb(case, kind):
    result = ps.search(case.build(), optimizer=ps.RandomSearch(60), max_steps=20_000_000)
    assert result.policy.kind == kind
    assert result.value > next(iter(result.rules.values())).value
