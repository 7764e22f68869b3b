"""The commands of the tutorial and of the page on risk, and the code of the page on reports, as they are printed."""

import glob
import re
import shlex
from pathlib import Path

import pytest

from tests.runs import results, write

DOCS = Path(__file__).parents[2] / "docs"
NUMBER = r"-?\d[\d,]*\.?\d*(?:e-?\d+)?"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def as_a_shell_would(command):
    words = shlex.split(command)[1:]
    return [match for word in words for match in (glob.glob(word) if word.startswith("outputs/") else [word])]  # noqa: PTH207


def assert_shown(expected, output):
    """Each line is in the output, with numbers that another processor may move a little."""
    output = " ".join(output.split())
    for line in filter(None, map(str.strip, expected.replace("─", "").splitlines())):
        parts = re.split(NUMBER, " ".join(line.split()))
        found = re.search(f"({NUMBER})".join(map(re.escape, parts)), output)
        assert found, line
        numbers = [
            [float(text.replace(",", "")) for text in each] for each in (found.groups(), re.findall(NUMBER, line))
        ]
        assert numbers[0] == pytest.approx(numbers[1], rel=0.25, abs=1e-4), line
        output = output[found.end() :]


def follow(page, cli):
    output = ""
    for kind, text in blocks(page):
        if kind == "text":
            assert_shown(text, output)
        for command in text.replace("\\\n", " ").splitlines() if kind == "sh" else ():
            status, output, errors = cli(*as_a_shell_would(command))
            assert status == 0, errors
            assert "warning" not in errors
    return output


def test_the_tutorial(cli):
    (_, model), (_, settings), *_ = blocks("tutorial.md")
    assert len(model.splitlines()) <= 10
    write("moose.py", model)
    write("problem/moose.yaml", settings)
    path = follow("tutorial.md", cli).removeprefix("Report: ").strip()
    page = Path(path).read_text("utf-8")
    assert "better than the usual practice (licences = 60), which is over the limit on risk" in page
    (search,) = (result for result in results().values() if result["command"] == "search")
    assert search["risk_high"] <= 0.05
    assert search["value"] > 1.3 * 900
    assert cli("rerun", next(Path("outputs").glob("*/evaluate-constant-*")))[1].endswith("The result matches.\n")


def test_the_page_on_risk(cli):
    follow("risk.md", cli)
    assert len({result["problem_fingerprint"] for result in results().values()}) == 6
    assert Path("outputs/reports/sensitivity.csv").read_text().count("risk.limit") == 5


def test_the_notebook(cli):
    names = {}
    exec(blocks("report.md")[-1][1], names)
    assert "over the limit" in names["result"]._repr_html_()
    assert {"fishery.html", "outlook.pdf"} == {path.name for path in Path().iterdir()}


def test_every_figure_that_the_manual_shows_is_there():
    shown = {name for page in DOCS.glob("*.md") for name in re.findall(r"\]\(figures/(.*?)\)", page.read_text("utf-8"))}
    assert shown <= {path.name for path in (DOCS / "figures").iterdir()}
    assert "moose-report.png" in shown
