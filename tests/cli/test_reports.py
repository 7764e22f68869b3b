"""`compare` and `advise`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, trim_mean

import policysearch as ps
from policysearch.commands.statistics import chance_of_beating, interquartile_mean
from tests.runs import SMALL, results

ODD_RIVER = "reach,flows_into\n=1+1,\n<b>x</b>,=1+1\nSouth,=1+1\n"
samples = st.lists(st.integers(-5, 5), min_size=4, max_size=4).map(np.array)


@given(samples, samples, samples)
def test_the_statistics_are_scipys(one, other, more):
    assert interquartile_mean(np.append(one, more)) == pytest.approx(trim_mean(np.append(one, more), 0.25))
    assert chance_of_beating(one, other) == pytest.approx(mannwhitneyu(one, other).statistic / 16)


def test_only_seeds_are_pooled(cli):
    cli("search", "-m", *SMALL[1:3], "problem.reaches=2,3", "max_steps=2000,4000", "seed=0,1")
    assert cli("compare")[0] == 0
    found = ps.compare()
    searches = found.table[found.table["kind"] == "search"]
    assert searches["runs"].tolist() == [2] * 4
    assert set(searches["method"]) == {f"random_search priority (max_steps={n})" for n in (2000, 4000)}
    assert sorted(searches["value"]) == pytest.approx(sorted(found.runs.groupby(["problem", "method"])["value"].mean()))
    assert pd.read_csv("outputs/reports/compare.csv")["value"].tolist() == pytest.approx(found.table["value"])
    chances = found.chances("tamarisk (reaches=3)").to_numpy()
    assert chances[0, 1] + chances[1, 0] == 1


def test_each_policy_under_each_model(cli):
    models = "problem.reaches=3", "problem.upstream_rate=0,0.3"
    cli("solve", "-m", *models)
    assert cli("evaluate", "-m", *models, "policy=saved", "policy.path=outputs/*/solve-*", "episodes=null")[0] == 0
    regrets = ps.compare().robustness().set_index("policy").sort_index().to_numpy()
    assert np.diag(regrets) == pytest.approx(0, abs=1e-4)
    assert regrets[:, -1].min() > 0.1


def test_the_quick_study_runs_every_optimizer(cli):
    status, _, errors = cli("search", "+experiment=compare_optimizers_quick", "problem=tamarisk", "problem.reaches=3")
    assert status == 0, errors[-500:]
    assert len({result["method"] for result in results().values()}) == 8
    assert Path("outputs/reports/comparison.html").exists()


def test_one_parameter_gets_the_picture_of_its_gp(tmp_path):
    found = ps.search(ps.Fishery(grid_points=41).build(), None, ps.GPEI(20), max_steps=400_000)
    assert (ps.save_run(found, tmp_path) / "surrogate.png").exists()
    last = found.beliefs[-1]
    assert last.grid[last.mean.argmax()] == pytest.approx(0.46, abs=0.1)


def test_advice_for_a_river(cli):
    Path("river.csv").write_text(ODD_RIVER)
    cli("solve", "problem.network=river.csv")
    (run,) = results()
    Path("survey.csv").write_text("Reach;Tamarisk;Natives\nsouth;1;0\n<b>x</b>;1;0\n=1+1;1;0\n")
    advice = ps.advise(run, "survey.csv")
    assert advice.outcome["value"][0] == pytest.approx(-50.4110, abs=2 * advice.outcome["± (95 %)"][0])
    assert advice.outcome["reward now"].tolist() == pytest.approx([-30.3 - advice.plan["cost"].sum(), -30.3])
    Path("survey.csv").write_text("reach,tamarisk,native\nSouth,0,1\n<b>x</b>,0,1\n=1+1,1,0\n")
    assert "=1+1" in cli("advise", run, "survey.csv")[1]
    assert pd.read_csv(run / "advice/survey/plan.csv")["site"].tolist() == ["'=1+1"]
    for row, message in {
        "Souht,0,1": "line 2: the model has no reach 'Souht'. Did you mean 'South'?",
        "South,2,0": "South tamarisk is 2",
        "South,1,1": "'South' has more plants",
        "": "no row for 'South'",
    }.items():
        Path("survey.csv").write_text(f"reach,tamarisk,native\n{row}\n<b>x</b>,0,1\n=1+1,1,0\n")
        assert message in cli("advise", run, "survey.csv")[2]


def test_advice_for_rows_of_state_variables(cli):
    cli("solve", "problem=wolves")
    (run,) = results()
    table = pd.read_csv(run / "policy.csv")
    Path("counts.csv").write_text(f"{table.columns[0]}\n500\n900\n")
    assert ps.advise(run, "counts.csv").plan["action"].tolist() == table["action"][[500, 900]].tolist()
    Path("counts.csv").write_text(f"{table.columns[0]};area\n1.200;0,5\n")
    assert ps.advise(run, "counts.csv").plan[table.columns[0]].tolist() == [1200]
    Path("counts.csv").write_text(f"{table.columns[0]}\n500\n2500\n")
    assert "line 3" in cli("advise", run, "counts.csv")[2]
