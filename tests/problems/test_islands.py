from pathlib import Path

import numpy as np
import pytest

import policysearch as ps

SITES = """Island;Population;Distance mainland (km);dist_m_png;stay_none_dry;stay_none_wet;stay_light;stay_strong;dist_km_Thursday;dist_km_horn
Thursday;2548;26,656;144016;0,963760;0,988540;0,887795;0,826635;;
Horn;586;16,110;142071;0,949356;0,977604;0,885106;0,830433;2,142;
"""  # noqa: E501


@pytest.mark.parametrize(
    ("islands", "states", "low", "high"),
    [
        (1, 44, (67.78, 176.65), (19.62, 37.42)),
        (2, 768, (50.86, 130.26), (14.94, 25.81)),
        (3, 6096, (43.44, 94.70), (13.11, 19.29)),
        (4, 31712, (39.63, 74.37), (12.13, 16.38)),
    ],
)
def test_years_until_the_mainland_is_infested(islands, states, low, high):
    for transmission, years in (("low", low), ("high", high)):
        result = ps.solve(problem := ps.IslandNetwork(islands=islands, transmission=transmission))
        assert problem.mdp.n_states == states + 1
        assert (result.rules["do_nothing"].value, result.value) == pytest.approx(years, rel=1e-3)


@pytest.mark.parametrize("objective", [{}, {"discount": 0.9}, {"horizon": 20}])
def test_simulation_agrees_with_the_matrix_for_unequal_durations(objective):
    problem = ps.IslandNetwork(islands=3, transmission="high", light_steps=1, strong_steps=3, **objective)
    assert np.array_equal(problem.index(problem.list_states()), np.arange(problem.mdp.n_states))
    solved = ps.solve(problem)
    sampled = ps.evaluate(problem, solved.policy, episodes=20_000)
    assert sampled.value == pytest.approx(solved.value, abs=4 * sampled.value_se)


def test_a_site_table_as_it_is_typed(tmp_path):
    (tmp_path / "sites.csv").write_text(SITES)
    assert ps.solve(ps.IslandNetwork(sites=tmp_path / "sites.csv")).value == pytest.approx(130.26, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("dist_m_png", "dist_png", "dist_km_png, or dist_m_png"),
        ("2,142", "", "between 'Thursday' and 'Horn' is missing"),
        ("0,830433", "83", "line 3: 'stay_strong' is 83"),
        ("Horn;586", "thursday;586", "listed twice"),
    ],
)
def test_a_bad_site_table(tmp_path, old, new, message):
    Path(tmp_path / "sites.csv").write_text(SITES.replace(old, new))
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.IslandNetwork(sites=tmp_path / "sites.csv")


def test_seventeen_islands_are_searched_and_compared_with_intervals(data):
    sites = data / "islands/torres_strait.csv"
    assert ps.solve(ps.IslandNetwork(sites=sites, islands=2)).value == pytest.approx(130.26, rel=1e-3)
    problem = ps.IslandNetwork(sites=sites, transmission="high")
    with pytest.raises(ps.PolicySearchError, match="too many to solve"):
        ps.solve(problem)
    rules = ps.search(problem, optimizer=ps.CMAES(64), max_steps=500_000).summary()["rules"]
    assert rules["do_nothing"]["gain"] > 4 * rules["do_nothing"]["gain_se"]
    assert 0 < rules["closest"]["gain_se"] < rules["closest"]["value_se"]
