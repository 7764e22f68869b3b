import os
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import policysearch as ps
from policysearch import CONF
from policysearch.runs.config import build
from tests.runs import SMALL, mlflow_runs, results


def test_a_sweep_is_recorded_beside_the_optimum(cli):
    status, output, _ = cli("search", *SMALL, "-m", "seed=0,1")
    assert status == 0
    assert all(word in output for word in ("upstream_first", "do_nothing", "optimum", "-14.4973"))
    assert [path.name for path in Path.cwd().iterdir()] == ["outputs"]
    assert len(list(Path("outputs/cache").glob("optimum*.npz"))) == 1

    client, experiments = mlflow_runs()
    runs = {run.info.run_name: run for run in experiments["tamarisk (reaches=3)"]}
    rules = {"upstream_first", "eradicate_upstream_first", "do_nothing"}
    assert set(runs) == {"optimum", *rules, "random_search priority seed 0", "random_search priority seed 1"}
    assert runs["optimum"].data.metrics["value"] == pytest.approx(-14.4973, abs=1e-4)
    for folder, result in results().items():
        run, curve = runs[result["name"]], pd.read_csv(folder / "curve.csv")
        assert run.info.status == "FINISHED"
        assert result["regret_percent"] == pytest.approx(100 * (result["value"] / result["optimum"] - 1))
        assert all(run.data.metrics[key] == result[key] for key in ("value", "optimum", "regret_percent"))
        assert run.data.metrics["rules.upstream_first.value"] == pytest.approx(-15.2547, abs=1e-4)
        assert run.data.params["problem.reaches"] == "3"
        steps = sorted(metric.step for metric in client.get_metric_history(run.info.run_id, "value"))
        assert steps == curve["simulator_steps"].tolist()
        assert {"curve.png", "policy.png", "policy.csv"} <= {a.path for a in client.list_artifacts(run.info.run_id)}


def test_reductions_sit_beside_the_searches_and_share_one_solve(cli, monkeypatch):
    from policysearch.runs import optimum

    solves, solve = [], optimum._solve
    monkeypatch.setattr(optimum, "_solve", lambda problem: solves.append(1) or solve(problem))
    status, output, _ = cli("reduce", "-m", "problem.reaches=3", "abstraction=min_gap,rules,a_star_d", "k=3")
    assert (status, len(solves), len(results())) == (0, 1, 2)
    assert "a_star_d has no answer at k=3" in output
    for folder, result in results().items():
        assert {"gap_curve.png", "groups.png", "graph.png", "abstract_model.npz"} <= {f.name for f in folder.iterdir()}
        assert pd.read_csv(folder / "abstraction.csv")["weight"].sum() == pytest.approx(result["k"])
        assert result["k"] <= 3
        saved = ps.load_policy(river := ps.Tamarisk(reaches=3), folder)
        assert ps.evaluate(river, saved).value == pytest.approx(result["value"])
    assert cli("search", *SMALL)[0] == 0
    assert len(mlflow_runs()[1]["tamarisk (reaches=3)"]) == 7  # with the optimum and three fixed rules


def test_a_solved_policy_can_be_evaluated_in_a_folder_with_an_odd_name(cli):
    Path("río.csv").write_text("reach,flows_into\n=1+1,\n$a^$,=1+1\n[b]x,=1+1\n", "utf-8")
    common = "problem.network=río.csv", "output_dir=año 2 (50%)"
    assert cli("solve", *common)[0] == 0
    (solved,) = results("año 2 (50%)")
    assert cli("evaluate", *common, "policy=saved", f"policy.path={solved}", "episodes=2000")[0] == 0
    sampled = next(r for r in results("año 2 (50%)").values() if r["command"] == "evaluate")
    assert sampled["value"] == pytest.approx(-14.4973, abs=4 * sampled["value_se"])
    assert pd.read_csv(solved / "policy.csv").columns[0] == "'=1+1 tamarisk"
    assert {path.name for path in Path.cwd().iterdir()} == {"río.csv", "año 2 (50%)"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("serch", "Did you mean 'search'"),
        ("search problem=tamarsk", "Did you mean 'tamarisk'"),
        ("search optimizer=cmaes", "Did you mean 'cma_es'"),
        ("search problem.slot=2", "Did you mean 'slots'"),
        ("search +problem.slot=2", "Did you mean 'slots'"),
        ("search max_step=2", "Did you mean 'max_steps'"),
        ("search seed=0,1", "add -m"),
        ("search seed", "key=value"),
        ("search seed=range(2)", "requires --multirun"),
        ("search problem.slot.x=2", "no setting 'problem.slot.x'"),
        ("solve problem=fire optimizer=smac", "no setting 'optimizer' here"),
        ("estimate -m problem=fire,wolves problem.discount=0.9", "no setting 'problem.discount'"),
        ("solve problem=fire +seed=1", "already at"),
        ("search --bogus", "--bogus"),
        ("search seed=-1", "seed is -1"),
        ("search threads=0", "threads is 0"),
        ("search max_steps=10", "at least"),
        ("search policy.theta.x=1", "policy=NAME"),
        ("search problem.death_rate=1.2", "death_rate is 1.2"),
        ("search problem.death_rate=high", "death_rate is 'high'"),
        ("search problem.upstream_rate=0.5", "below 0.5"),
        ("search problem.slots=1.5", "whole number"),
        ("search problem.network=none.csv", "no file none.csv"),
        ("search policy=do_nothing", "no parameters"),
        ("search policy=lookahead optimizer=reinforce", "needs gradients"),
        ("search policy=linear problem.reaches=50 optimizer=gp_ei", "optimizer=cma_es"),
        ("solve problem=tamarisk_large", "too large to solve exactly"),
        ("solve problem.reaches=5000", "too large to solve exactly"),
        ("solve problem=file", "problem.transitions="),
        ("solve solver.max_iterations=2", "did not converge"),
        ("solve solver=linear_program", "solver=policy_iteration"),
        ("solve solver=backward_induction", "problem.horizon"),
        ("solve problem=fire solver=policy_iteration", "solver=backward_induction"),
        ("solve problem=fire problem.discount=5", "not a rate"),
        ("solve problem=fire problem.horizon=null problem.terminal_reward=1", "needs a last year"),
        ("solve problem=wolves problem.discount=1", "set problem.horizon"),
        ("solve problem=wolves problem.horizon=100000", "shorten problem.horizon"),
        ("solve problem=wolves problem.cull_shares=[0,1.2]", "cull_shares is 1.2"),
        ("solve problem=sea_otter problem.predation=sigmod", "Did you mean 'sigmoid'"),
        ("solve problem=reserve problem.presence=[011,110]", "in quotes"),
        ("solve problem=fishery problem.start=0.755", "not a state"),
        ("solve problem=island_network problem.islands=5", "from 1 to 4"),
        ("solve problem.discount=1", "no absorbing state"),
        ("search problem=fire policy=priority", "treats the sites of a network"),
        ("search problem=fire policy=escapement", "amounts"),
        ("evaluate problem=fire policy=closest", "never_burn"),
        ("evaluate problem=fire method=linear_system", "method=iteration"),
        ("evaluate method=iteration episodes=10", "drop one"),
        ("export problem=fire to=fire.json", ".mat, .npz or .csv"),
        ("export to=river.csv", "export to .npz"),
        ("evaluate policy=saved", "policy.path="),
        ("evaluate episodes=0", "episodes is 0"),
        ("reduce problem=fire", "Add problem.horizon=null"),
        ("reduce problem=tamarisk_large", "too large to solve exactly"),
        ("reduce k=0", "k is 0"),
        ("search policy=table", "optimizer=q_learning"),
        ("search optimizer=q_learning optimizer.exploration=greedy", "epsilon_greedy"),
        ("evaluate problem=fire method=td", "method=monte_carlo"),
        ("estimate", "problem=NAME"),
        ("estimate problem=tamarisk width=0.0002", "over max_steps"),
        ("estimate problem=fire records=a.csv", "prior_weight="),
        ("estimate problem=gymnasium problem.id=CartPole-v1", "cannot be listed"),
        ("ui", "no runs"),
        ("compare", "no runs"),
        ("rerun .", "not a run folder"),
        ("advise .", "required: states"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    status, _, errors = cli(*arguments.split())
    assert status == 1
    assert message in errors
    assert len(errors.splitlines()) == 1
    assert "TRACEBACK" not in errors
    assert not [path for path in Path.cwd().rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_a_users_config_is_used_or_refused_but_never_ignored(cli):
    Path("mine/problem").mkdir(parents=True)
    Path("mine/problem/creek.yaml").write_text("defaults: [tamarisk, _self_]\nname: creek\nreaches: 3\n")
    assert "name: creek" in cli("solve", "seed=1", "--config-dir", "mine", "problem=creek", "--cfg", "job")[1]
    Path("mine/problem/creek.yaml").rename("mine/problem/tamarisk.yaml")
    assert "rename" in cli("solve", "--config-dir", "mine")[2]


@pytest.mark.parametrize(
    "path",
    [path for group in ("optimizer", "solver", "abstraction") for path in sorted(CONF.glob(f"{group}/*.yaml"))],
    ids=lambda path: path.stem,
)
def test_configs_have_the_python_defaults(path):
    group = path.parent.name
    with initialize_config_dir(str(CONF), version_base="1.3"):
        built = build(group, OmegaConf.to_container(compose("check", [f"+{group}={path.stem}"])))
    assert built == type(built)()
    assert built.name == path.stem


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("tamarisk", ps.Tamarisk),
        ("tamarisk_no_upstream", lambda: ps.Tamarisk(upstream_rate=0)),
        ("tamarisk_exogenous", lambda: ps.Tamarisk(exogenous_tamarisk=10, exogenous_native=10)),
        ("tamarisk_large", lambda: ps.Tamarisk(slots=4)),
        ("island_network", ps.IslandNetwork),
        *[(case.name, case().build) for case in (ps.SeaOtter, ps.Wolves, ps.Reserve, ps.Fishery, ps.Fire)],
    ],
)
def test_presets(name, make):
    with initialize_config_dir(str(CONF), version_base="1.3"):
        problem = build("problem", OmegaConf.to_container(compose("solve", [f"problem={name}"])))
    assert (problem.name, problem.fingerprint) == (name, make().fingerprint)
    assert all((CONF / f"policy/{rule}.yaml").exists() for rule in problem.rules())


@pytest.mark.parametrize(
    "problem",
    [
        "sea_otter problem.draws=50",
        "wolves problem.max_population=99 problem.start=50 problem.target=[20,60]",
        "reserve problem.presence=['011','110']",
        "fishery problem.grid_points=41",
        "fire",
        "island_network problem.islands=2 problem.transmission=high",
    ],
    ids=lambda settings: settings.split()[0],
)
def test_every_command_on_every_case_study(cli, problem):
    settings = f"problem={problem}".split()
    assert cli("solve", *settings)[0] == 0
    ((folder, solved),) = results().items()
    assert (folder / "policy_by_year.csv").exists() == (problem == "fire")
    assert cli("evaluate", *settings, "policy=saved", f"policy.path={folder}", "episodes=2000")[0] == 0
    assert cli("search", *settings, *SMALL[1:])[0] == 0
    assert cli(*shlex.split(cli("export", *settings, "to=a model.csv")[1].splitlines()[-1])[1:])[0] == 0
    assert len(results()) == 4
    for result in results().values():
        assert result["optimum"] == pytest.approx(solved["value"])
        if result["command"] == "evaluate":
            assert result["value"] == pytest.approx(solved["value"], abs=4 * result["value_se"] + 1e-6)


def test_new_processes_repeat_a_search_without_hydra_or_mlflow(tmp_path):
    script = """
import sys, policysearch as ps
for optimizer in ps.SMAC(24, 8), ps.GPEI(14, 6), ps.CMAES(32):
    print(ps.search(ps.Tamarisk(reaches=3), optimizer=optimizer, max_steps=100_000).policy.theta.tolist())
assert not {"hydra", "mlflow"} & set(sys.modules)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second
    assert not list(tmp_path.iterdir())
