"""The report and compare.html, also in a browser on a laptop and on a phone."""

import base64
import re
import shutil
import tarfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import policysearch as ps
from policysearch.cli.main import main
from policysearch.commands.report.lookup import lookup_table
from policysearch.reports.comparison import draw_ranking
from tests.browser import needs_chromium, open_page
from tests.models import stock
from tests.runs import mlflow_runs, results, write

ODD = "<b>x</b>"
RIVER = f"reach,flows_into\n=1+1,\n{ODD},=1+1\nSouth,=1+1\n"
WIDTHS = pytest.mark.parametrize("width", [1366, 390])


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """The folder of two searches and a K-MDP, with a report on one search, and their comparison."""
    with chdir(tmp_path_factory.mktemp("pages")), pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.argv", ["policysearch"])
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        river = [f"problem.network={write('river.csv', RIVER)}", f"problem.name='{ODD}'"]
        assert (
            main(
                [
                    "search",
                    "-m",
                    *river,
                    "policy=rules",
                    "optimizer.generations=3",
                    "optimizer=rule_search",
                    "max_steps=20000,40000",
                ]
            )
            == 0
        )
        assert main(["reduce", *river, "k=2"]) == 0
        assert main(["report", str(next(Path("outputs").glob("*/rule_search*")))]) == 0
        assert main(["compare"]) == 0
        return Path("outputs").absolute()


def assert_legible(page, width):
    """Nothing widens the page, every figure has loaded, and its 10 pt text is at least 7.5 px high."""
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.locator("b, script").count()
    assert page.locator("img").count()
    for image in page.locator("img").all():
        natural = image.evaluate("image => image.naturalWidth")  # at 96 px an inch
        assert 10 / 72 * 96 * image.bounding_box()["width"] / natural >= 7.5


def figure_texts(page):
    sources = [image.get_attribute("src") for image in page.locator("img").all()]
    return " ".join(base64.b64decode(source.partition(",")[2]).decode() for source in sources)


@needs_chromium
@WIDTHS
def test_compare_shows_the_best_policy_and_leads_to_the_report(sweep, width):
    with open_page(width, 768) as page:
        page.goto((sweep / "reports" / "compare.html").as_uri())
        page.reload()
        assert_legible(page, width)
        regret = page.get_by_role("columnheader", name="regret (%)").first.bounding_box()
        assert regret["x"] + regret["width"] <= width
        for words in (ODD, "The best policy, from", "take each rule in turn", "cannot tell a better method from luck"):
            expect(page.get_by_text(words).first).to_be_visible()
        assert {"gap", "kind", "k"} <= set(page.locator("dt").all_inner_texts())
        assert "max_steps=40000" in figure_texts(page)

        page.get_by_role("link", name="The report on").click()
        page.reload()
        expect(page.locator("h1")).to_have_text(f"A policy for {ODD}")
        assert_legible(page, width)
        headings = [
            "In short",
            "What to do",
            "How it compares",
            "What will happen",
            "The risk",
            "Assumptions and inputs",
        ]
        assert page.locator("h2").all_inner_texts()[:-1] == headings
        assert "&lt;b&gt;x&lt;/b&gt;" in figure_texts(page)
        expect(page.locator("pre", has_text="policysearch search problem.network=river.csv")).to_be_visible()
        page.go_back()
        expect(page.locator("h1")).to_have_text("Comparison of runs")


@needs_chromium
def test_the_report_needs_no_other_file_and_prints(sweep, tmp_path):
    alone = Path(shutil.copy(next(sweep.glob("*/*/report.html")), tmp_path))
    with open_page(680, 1000) as page:  # the width within the margins of an A4 sheet
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        page.emulate_media(media="print")
        assert_legible(page, 680)
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6
        assert not re.search(
            r"\b(MDP|episode|regret)",
            page.locator("body").inner_text().split("For the analyst")[0].split("How it compares")[1],
        )
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]


def test_the_report_is_an_artifact(sweep):
    client, experiments = mlflow_runs(sweep)
    runs = [run for own in experiments.values() for run in own]
    assert sum("report.html" in {file.path for file in client.list_artifacts(run.info.run_id)} for run in runs) == 1


def test_do_nothing_does_not_squeeze_the_scale():
    kinds = {"optimum": "optimum", "one": "search", "other": "search", "thumb": "rule", "do_nothing": "rule"}
    rows = pd.DataFrame({"method": list(kinds), "kind": kinds.values(), "value": [-100, -101, -101.2, -103, -700]})
    (axes,) = draw_ranking(rows.assign(low=float("nan"), high=float("nan")), "").axes
    assert 3 < axes.get_xlim()[1] < 3.5
    assert "600" in [text.get_text() for text in axes.texts]


def test_the_figures_of_a_report_are_those_of_the_run(tmp_path):
    problem = stock(rules={"four": 2})
    result = ps.solve(problem, risk=ps.RiskLimit("stock", below=25, limit=0.05))
    rule = result.rules["four"].value
    gain = result.value - rule
    pages = ps.report(result, to=tmp_path / "memory.html"), ps.report(ps.save_run(result, tmp_path))
    for page in (path.read_text("utf-8").replace("\N{NO-BREAK SPACE}", " ") for path in pages):
        assert "This policy scores 64.78." in page
        assert f"That is {gain:.4g}, or {100 * gain / rule:.3g} %, better than the fixed rule four" in page
        assert "5 % of years are expected to have stock below 25. That is within the limit of 5 %." in page
        assert "Look up this year" in page
        assert result.details["randomizes"] in page


def test_a_lookup_table_joins_ranges_and_years():
    rows = [(year, stock, "cut" if stock > 2 - year // 3 else "wait") for year in (1, 2, 3) for stock in (10, 1, 2, 3)]
    table = lookup_table(pd.DataFrame(rows, columns=["year", "stock", "action"]).astype(str))
    assert table.to_numpy().tolist() == [["1 to 2", "1 to 2: wait | 3 to 10: cut"], ["3", "1: wait | 2 to 10: cut"]]


def test_a_report_keeps_passwords_back_and_overwrites_only_pages(cli):
    write("pond.py", "def step(state, action, rng, db, api_key):\n    return state, 1\n")
    settings = ["problem=simulator", "problem.code=pond.step", "problem.variables={n:[0,1]}", "problem.actions=[wait]"]
    secrets = ["+problem.db='postgres://me:hunter2@db/fish'", "+problem.api_key=abc123"]
    assert cli("evaluate", *settings, *secrets, "problem.discount=0.5", "episodes=4")[0] == 0
    (run,) = results()
    page = ps.report(run).read_text("utf-8")
    assert "postgres://(hidden)@db/fish" in page
    assert not re.search("hunter2|abc123", page + results()[run]["title"])
    assert "name a file that ends in .html" in cli("report", run, "--to", "pond.py")[2]
    assert "is not a run folder" in cli("report", "outputs")[2]


def test_runs_of_format_1_get_reports(cli):
    with tarfile.open(Path(__file__).with_name("format_1_sites.tar.xz")) as archive:
        archive.extractall("old", filter="data")
    folder = next(Path("old").rglob("result.json")).parent
    assert cli("report", folder)[0] == 0
    assert "Under this policy, these futures average" in (folder / "report.html").read_text("utf-8")


def test_results_show_in_a_notebook_with_labels_as_text():
    problem = ps.from_arrays({ODD: [[1, 0], [1, 0]], "$a$": [[0, 1], [0, 1]]}, [0, 1], 0.5, idle_action=ODD, name=ODD)
    result = ps.solve(problem)
    advice = ps.advise(result, pd.DataFrame({"state": [0]}))
    for shown in (result._repr_html_(), advice._repr_html_()):
        assert "<table>" in shown
        assert "$a$" in shown
        assert ODD not in shown
    assert result.table["value"].to_dict() == pytest.approx({"solve auto": 1.5, "do_nothing": 0.5, "optimum": 1.5})
    assert list(result.plot()) == ["policy", "outlook"]
    assert len(repr(result)) < 80
    with pytest.raises(ps.PolicySearchError, match="Did you mean 'policy'"):
        result.plot("polcy")


def test_a_long_run_that_no_table_reaches_is_not_called_optimal(tmp_path):
    def outcomes(patch, action):  # to move at once with a chance of 0.25 earns 1.5, and no table does that
        return [(1, 1, 3.0)] if patch else [(1, 0, 1.0)] if action == "stay" else [(1, 1, 0.0)]

    model = ps.from_function(outcomes, ["stay", "move"], discount=0.9, start=0, variables=["patch"])
    settings = {"objective": "average", "risk": ps.RiskLimit("patch", above=0.5, limit=0.25)}
    result = ps.solve(model, **settings)
    assert result.optimum is None and "may earn up to 1.5 within" in result.remarks()[0]
    assert ps.evaluate(model, result.policy, **settings).optimum is None
    assert not [remark for remark in result.remarks() if "exact=true" in remark]
    assert "is not known, and may be higher" in ps.report(result, to=tmp_path / "r.html").read_text()


def test_a_second_policy_in_a_folder_does_not_stand_for_its_run(tmp_path):
    with pytest.raises(ps.PolicySearchError, match=r"plain_policy\.json is not the policy of its run"):
        ps.report(tmp_path / "plain_policy.json")
