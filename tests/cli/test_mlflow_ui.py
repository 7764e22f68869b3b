"""What MLflow shows of a small sweep: in its store, and on its pages in a browser."""

import json
import shlex
import shutil
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

import pytest
from playwright.sync_api import expect

import policysearch as ps
from policysearch.cli.main import main
from policysearch.commands.ui import serve_ui
from policysearch.runs.tracking import Tracker
from tests.browser import needs_chromium, open_page
from tests.runs import active_runs, mlflow_runs, results, shown_once, write

ODD_NAME = "<b>x</b> ``` *y*"
TITLE = f"{ODD_NAME} (reaches=3)"
PROBLEM = "problem.reaches=3", f"problem.name='{ODD_NAME}'"
SEARCH = "search", *PROBLEM, "optimizer=cma_es", "optimizer.evaluations=64"
RULES = {"upstream_first", "eradicate_upstream_first", "do_nothing"}
FIRST = "cma_es priority seed 0 (sigma=0.1, max_steps=40k)"
SECOND = "cma_es priority seed 0 (sigma=0.3, max_steps=40k)"
LONGEST = "cma_es priority seed 0 (sigma=0.3, max_steps=80k)"
NOTE = "mlflow.note.content"
PATIENCE = 60_000  # milliseconds


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """An output folder with three searches, of which the longest came last, a K-MDP and a comparison."""
    folder = tmp_path_factory.mktemp("sweep")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setattr("sys.argv", ["policysearch"])
        assert main([*SEARCH, "-m", "optimizer.sigma=0.1,0.3", "max_steps=40000"]) == 0
        assert main([*SEARCH, "optimizer.sigma=0.3", "max_steps=80000"]) == 0
        assert main(["reduce", *PROBLEM, "abstraction=kmeans", "k=3"]) == 0
        assert main(["compare"]) == 0
        shutil.copytree("outputs", "as published")  # before `ui` syncs it
    return folder


@pytest.fixture
def outputs(sweep, tmp_path, monkeypatch):
    """A copy of the sweep to change, as `outputs` in the current folder."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(sweep / "as published", tmp_path / "outputs")


@pytest.fixture(scope="module")
def links(sweep):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        with serve_ui(sweep / "outputs") as (links, _):
            yield links


def table(title=TITLE):
    """An experiment's rows that are not deleted, by name."""
    return {run.info.run_name: run for run in mlflow_runs()[1][title] if run.info.lifecycle_stage == "active"}


def folder_of(row):
    return Path("outputs", row.data.tags["run_dir"]).absolute()


def artifact(row, name):
    client, _ = mlflow_runs()
    return Path(client.download_artifacts(row.info.run_id, name)).read_text("utf-8")


def new_run(like, run_id, **entries):
    """A copy of a run's folder that was finished just now, with these entries of result.json changed."""
    folder = shutil.copytree(like, like.with_name(f"{like.name}-{run_id}"))
    changes = {"result.json": {"run_id": run_id, **entries}, "provenance.json": {"finished": str(datetime.now(UTC))}}
    for name, changed in changes.items():
        write(folder / name, json.dumps(json.loads((folder / name).read_text("utf-8")) | changed))
    return folder


def test_the_rows_as_they_are_published(outputs):
    client, _ = mlflow_runs()
    rows = table()
    assert set(rows) == {"optimum", *RULES, FIRST, SECOND, LONGEST, "kmeans k 3"}
    longest = results(outputs)[folder_of(rows[LONGEST])]
    values = {name: rule["value"] for name, rule in longest["rules"].items()} | {"optimum": longest["optimum"]}
    for name, value in values.items():
        line = client.get_metric_history(rows[name].info.run_id, "value")
        steps = [point.step for point in line]
        assert (min(steps), max(steps)) == (0, longest["simulator_steps"])
        assert {point.value for point in line} == {value}
    late = client.get_metric_history(rows[LONGEST].info.run_id, "curve_second_half")
    assert min(point.step for point in late) >= longest["simulator_steps"] / 2
    assert rows[LONGEST].data.metrics["curve_second_half"] == longest["value"]


def test_runs_are_found_by_their_groups(outputs):
    client, _ = mlflow_runs()
    experiment = client.get_experiment_by_name(TITLE).experiment_id

    def found(condition):
        return {run.info.run_name for run in client.search_runs([experiment], condition)}

    assert found('params.optimizer = "cma_es"') == found('params.policy = "priority"') == {FIRST, SECOND, LONGEST}
    assert found('params.optimizer.sigma = "0.1"') == {FIRST}
    assert found('params.abstraction = "kmeans"') == {"kmeans k 3"}


def test_a_later_run_renames_its_like_but_not_one_that_the_user_named(outputs):
    client, _ = mlflow_runs()
    first = table()[FIRST]
    client.update_run(first.info.run_id, name="mine")
    client.set_tag(first.info.run_id, NOTE, "My note")
    twin = new_run(folder_of(table()[SECOND]), "twin")
    Tracker(outputs).publish(twin)
    names = [run.info.run_name for run in active_runs()]
    assert len(set(names)) == 5
    assert {"mine", SECOND.replace(")", ", run=twin)")} <= set(names)
    shutil.rmtree(twin)
    ps.sync()
    assert set(table()) == {"optimum", *RULES, "mine", SECOND, LONGEST, "kmeans k 3"}
    assert table()["mine"].data.tags[NOTE] == "My note"


def test_a_limit_on_risk(outputs):
    folder = folder_of(table()[FIRST])
    over = {"risk": 0.4, "within_limit": False, "regret_percent": None}
    within = {"risk": 0.01, "within_limit": True}
    rules = results(outputs)[folder]["rules"]
    entries = {
        "problem_fingerprint": "limited",
        "title": "limited",
        "risk_limit": {"variable": "n", "below": 3, "above": None, "limit": 0.05},
        "policy_limits": {"cost": 2},
        "objective": {"discount": 1, "average": True},
        "rules": {"do_nothing": rules["do_nothing"] | over, "upstream_first": rules["upstream_first"] | within},
    }
    Tracker(outputs).publish(new_run(folder, "risky", **over, **entries))
    rows = table("limited")
    assert {name: row.data.metrics.get("risk") for name, row in rows.items()} == {
        "optimum": None,
        "upstream_first": within["risk"],
        "do_nothing (over the limit)": over["risk"],
        "cma_es priority seed 0 (over the limit)": over["risk"],
    }
    metrics = rows["cma_es priority seed 0 (over the limit)"].data.metrics
    assert not [key for key in metrics if key.startswith(("regret", "risk_limit", "policy_limits", "objective"))]


def test_the_rules_gain_their_regret_once_the_optimum_is_known(outputs):
    folder = folder_of(table()[FIRST])
    rules = results(outputs)[folder]["rules"]
    other = {"problem_fingerprint": "other", "title": "other"}
    sampled = {name: rule | {"regret_percent": None} for name, rule in rules.items()}
    Tracker(outputs).publish(new_run(folder, "a", optimum=None, regret_percent=None, rules=sampled, **other))
    assert "regret_percent" not in table("other")["do_nothing"].data.metrics
    Tracker(outputs).publish(new_run(folder, "b", **other))
    assert table("other")["do_nothing"].data.metrics["regret_percent"] == rules["do_nothing"]["regret_percent"]


def test_a_runs_report_is_added_and_replaced(outputs):
    folder = folder_of(table()[FIRST])
    Tracker(outputs).publish_file(folder, write(folder / "report.html", "first"))
    assert artifact(table()[FIRST], "report.html") == "first"
    write(folder / "report.html", "remade")
    assert ps.sync() == 0
    assert artifact(table()[FIRST], "report.html") == "remade"
    unpublished = new_run(folder, "new", name="new")
    Tracker(outputs).publish_file(unpublished, write(unpublished / "report.html", "its own"))
    assert artifact(table()["new"], "report.html") == "its own"
    assert shown_once()


def test_a_deleted_store_is_rebuilt_whole(outputs):
    def content():
        return {name: (row.data.metrics, row.data.params, row.data.tags) for name, row in table().items()}

    before = content()
    (outputs / "mlflow.db").unlink()
    shutil.rmtree(outputs / "mlflow-artifacts")
    assert ps.sync() == len(results())
    assert content() == before
    assert artifact(table("reports")["reports"], "compare.csv") == (outputs / "reports/compare.csv").read_text("utf-8")


def test_a_deleted_experiment_comes_back_only_for_a_new_run(outputs):
    client, _ = mlflow_runs()
    old = folder_of(table()[FIRST])
    for name in (TITLE, "reports"):
        client.delete_experiment(client.get_experiment_by_name(name).experiment_id)
    assert ps.sync() == 0
    Tracker(outputs).publish(old)
    Tracker(outputs).publish_file(old, old / "result.json")
    assert set(mlflow_runs()[1]) == {"Default"}
    Tracker(outputs).publish(new_run(old, "new", name="new"))
    assert ps.sync() == 0
    assert set(mlflow_runs()[1]) == {"Default", TITLE}
    assert set(table()) == {"optimum", *RULES, "new"}


def open_table(page, link):
    page.set_default_timeout(PATIENCE)
    page.goto(link)
    page.get_by_role("link", name="do_nothing").wait_for()


def expect_the_figures_in_view(page):
    for metric in ("value", "regret_percent", "gap"):
        cells = page.locator(f'.ag-cell[col-id="metrics.`{metric}`"]')
        expect(cells).to_have_count(8, timeout=PATIENCE)
        expect(cells.first).to_be_in_viewport(ratio=0.8 if metric == "gap" else 1)
        assert cells.evaluate_all("cells => cells.every(cell => cell.scrollWidth <= cell.clientWidth)")


@needs_chromium
def test_the_table_outlasts_a_reload_and_a_visit_to_a_run(links):
    with open_page(1366, 768) as page:
        open_table(page, links[TITLE])
        expect_the_figures_in_view(page)
        page.reload()
        expect_the_figures_in_view(page)
        page.get_by_role("link", name=LONGEST).click()
        command = page.locator("pre code", has_text="policysearch").inner_text()
        assert shlex.split(command) == ["policysearch", *SEARCH, "optimizer.sigma=0.3", "max_steps=80000"]
        assert not page.locator("b", has_text="x").count()
        page.go_back()
        expect_the_figures_in_view(page)


@needs_chromium
def test_the_charts_the_comparison_and_the_report(sweep, links):
    searches = [result for result in results(sweep / "outputs").values() if result["command"] == "search"]
    optimum = searches[0]["optimum"]
    with open_page(1366, 768) as page:
        open_table(page, links[TITLE])
        table_address = page.url
        for name in ("optimum", FIRST, SECOND, LONGEST):
            row = page.locator(".ag-row", has=page.get_by_role("link", name=name))
            row.locator(".ag-selection-checkbox input").click()
        page.get_by_role("button", name="Compare").click()
        expect(page.get_by_text("Select a file to preview")).to_have_count(4, timeout=PATIENCE)

        page.goto(f"{table_address}&compareRunsMode=CHART")
        close_up = page.locator(".js-plotly-plot", has=page.locator(".scatterlayer .trace")).first
        low, high = close_up.evaluate("chart => chart.layout.yaxis.range")
        worst = min(result["value"] for result in searches)
        assert optimum - 3 * (optimum - worst) < low < optimum < high < optimum + (optimum - worst)

        page.goto(links["reports"])
        page.locator(".ag-row").get_by_role("link", name="reports").click()
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("compare.html").first.click()
        expect(page.frame_locator("iframe").get_by_text("kmeans k 3").first).to_be_attached(timeout=PATIENCE)
