import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import policysearch as ps
from policysearch.estimation.sampling import PairSampler, clopper_pearson
from tests.models import FOREST_P, FOREST_R, forest, random_arrays

RECORDS = """state,action,reward,next_state
sparse,rest,0,dense
sparse,rest,0,sparse
dense,graze,4,sparse
dense,graze,2,bare
dense,rest,1,dense
dense,rest,1,
"""


@pytest.mark.parametrize("hits", [0, 1, 7, 20])
def test_the_interval_is_scipys(hits):
    expected = binomtest(hits, 20).proportion_ci(0.9, "exact")
    assert np.ravel(clopper_pearson(np.array([hits]), np.array([20]), 0.9)) == pytest.approx(expected)


def test_intervals_are_narrow_and_cover_at_their_rate():
    river = ps.Tamarisk(reaches=3, slots=2)
    sampler, truth = PairSampler(river, 0.05, 0.95, 0), river.mdp.tabular().transitions.toarray()
    counts = sampler.sample()
    trials = counts.observations[:, None]
    low, high = clopper_pearson(np.rint(counts.chances.toarray()[:, :-1] * trials), trials, 0.95)
    assert (high - low).max() < 0.05
    assert 0.945 < ((low <= truth) & (truth <= high))[truth > 0.05].mean() < 0.97
    assert sampler.expected_samples()[0] == pytest.approx(trials.sum(), rel=0.15)
    assert counts.rewards == pytest.approx(river.mdp.rewards)


def test_the_model_is_saved_and_its_policy_is_near_optimal(tmp_path):
    river = ps.Tamarisk(reaches=3)
    found, again = (ps.estimate(river, width=0.02, resamples=20, threads=n) for n in (1, 2))
    assert found.details == again.details
    assert found.regret_percent < 0.5
    opened = ps.from_files(ps.save_run(found, tmp_path) / "model.npz", discount=0.9)
    assert ps.solve(opened).value == pytest.approx(found.details["model_optimum"])
    assert ps.reduce(opened, 27).gap == 0


def test_the_interval_on_the_optimum_covers_it_and_noise_is_marked():
    transitions, rewards = random_arrays(0, states=5, actions=2, forbidden=0)
    transitions[1, 0], rewards[0, 1] = transitions[0, 0], rewards[0, 0]  # a true tie
    problem = ps.from_arrays(transitions, rewards, 0.8)
    runs = [ps.estimate(problem, width=0.1, resamples=100, seed=seed) for seed in range(40)]
    assert sum(run.details["optimum_low"] < run.optimum < run.details["optimum_high"] for run in runs) >= 34
    noise = np.mean([run.policy_table()["noise"] for run in runs], axis=0)
    assert noise[0] > 0.75
    assert not noise[ps.solve(problem).policy_table()["second_best_loss"] > 0.5].any()


def test_a_simulator_that_ends_and_pays_by_chance():
    def step(state, action, rng):
        return state, rng.normal(2, 1), rng.random() < 0.25

    found = ps.estimate(ps.from_simulator(step, {"n": [0, 1]}, ["wait"], 1), width=0.05).details
    assert found["estimated_optimum"] == pytest.approx(2 / 0.25, abs=4 * found["optimum_se"])
    assert found["optimum_se"] == pytest.approx(0.3, abs=0.1)


def test_records_alone_make_nothing_up(tmp_path):
    (tmp_path / "plots.csv").write_text(RECORDS)
    found = ps.estimate(records=tmp_path / "plots.csv", discount=0.5)
    table = found.policy_table().set_index("state")
    assert table["action"].to_dict() == {"sparse": "rest", "dense": "graze", "bare": "(unknown)"}
    assert table["value"].tolist() == pytest.approx([12 / 11, 36 / 11, np.nan], nan_ok=True)
    assert set(map(tuple, found.unknown.to_numpy())) == {("sparse", "graze"), ("bare", "rest"), ("bare", "graze")}
    assert table["noise"]["dense"]
    assert found.optimum is None


def test_records_of_several_variables(tmp_path):
    rows = {"Deer": [1, 2], "season": ["wet", "dry"], "Action": "cull", "cost": [1, 3]}
    pd.DataFrame(rows | {"next deer": [2, 1], "season_next": ["Dry", "wet"]}).to_csv(tmp_path / "a.csv", sep=";")
    table = ps.estimate(records=tmp_path / "a.csv", discount=0.5).policy_table()
    assert table["value"].tolist() == pytest.approx([-10 / 3, -14 / 3])


def test_records_update_a_model_by_its_prior_weight(tmp_path):
    (path := tmp_path / "a.csv").write_text("state,action,reward,next_state\n" + "2,Wait,8,0\n" * 10)
    model = ps.estimate(forest(), path, prior_weight=30).model.model
    transitions, rewards = FOREST_P.transpose(1, 0, 2).reshape(6, 3).copy(), FOREST_R.ravel().copy()
    transitions[4], rewards[4] = [0.325, 0, 0.675], 5
    assert model.transitions.toarray() == pytest.approx(transitions)
    assert model.rewards == pytest.approx(rewards)
    path.write_text("state,action,reward,next_state\n2,wait,8,0\n7,wait,8,0\n")
    with pytest.raises(ps.PolicySearchError, match="line 3: state is 7"):
        ps.estimate(forest(), path, prior_weight=30)
