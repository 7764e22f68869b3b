"""The run folder, which is the record of a run. See docs/runs.md for its files."""

import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd
import yaml

from policysearch import __version__
from policysearch.core.compute import use_threads
from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import ParametricPolicy
from policysearch.core.storage import flush, read_json, write_csv, write_json
from policysearch.policies.saved import FILE_NAME, save_policy
from policysearch.problems.files.reading import parsing
from policysearch.reports.curve import draw_curve
from policysearch.reports.outcomes import draw_outcomes
from policysearch.reports.policy import draw_policy
from policysearch.reports.surrogate import draw_beliefs
from policysearch.runs.results import FORMAT_VERSION, Result

LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-optimize", "cma", "smac", "gymnasium")
ID_LENGTH, MOST_LINES = 10, 100


def slug(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:80] or "run"


def check_output_dir(output_dir: object) -> Path:
    if output_dir is None or isinstance(output_dir, list | dict) or not str(output_dir):
        raise PolicySearchError(f"output_dir is {output_dir!r}; set it to a folder.")
    path = Path(str(output_dir)).expanduser().absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir():
        raise PolicySearchError(f"{nearest} is a file; set output_dir to a folder.")
    return path


def run_folders(output_dir: Path) -> list[Path]:
    return sorted(path.parent for path in output_dir.glob("*/*/result.json"))


def find_run(output_dir: Path, run_id: str) -> Path | None:
    return next((path.parent for path in output_dir.glob(f"*/*-{run_id}/result.json")), None)


def open_run(run_dir: str | Path) -> tuple[Path, dict[str, Any]]:
    """The folder and its result."""
    folder = Path(run_dir).expanduser().absolute()
    folder = folder.parent if folder.is_file() else folder
    if not (path := folder / "result.json").is_file():
        raise PolicySearchError(
            f"{folder} is not a run folder; give one that has a result.json, like outputs/PROBLEM/RUN."
        )
    with parsing(path, "a run's result"):
        if (result := read_json(path))["format_version"] > FORMAT_VERSION:
            raise PolicySearchError(f"{folder} was saved by a newer policysearch; upgrade to open it.")
    return folder, result


def save_run(
    result: Result,
    output_dir: str | Path = "outputs",
    config: Mapping[str, Any] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
    provenance: Mapping[str, Any] | None = None,
    draft: Path | None = None,
) -> Path:
    """Write a new run folder, and return it. It is written as `draft`, and appears whole or not at all.

    Args:
        labels: more entries for result.json, such as a `title` for the problem with its changed settings.
        provenance: more entries for provenance.json.
    """
    place = check_output_dir(output_dir)
    summary = result.summary() | {
        "run_id": uuid4().hex[:ID_LENGTH],
        "title": result.policy.problem.name,
        **(labels or {}),
    }
    summary |= {"description": result.describe()[:MOST_LINES], "remarks": result.remarks()}
    draft = draft or place / "cache" / "unfinished" / summary["run_id"]
    folder = place / slug(summary["title"]) / f"{slug(result.name)}-{summary['run_id']}"
    for new in (draft, folder.parent):
        new.mkdir(parents=True, exist_ok=True)
    (draft / "config.yaml").write_text(
        yaml.dump(dict(config or {}), None, yaml.CSafeDumper, sort_keys=False, allow_unicode=True), "utf-8"
    )
    record = {"finished": datetime.now(UTC).isoformat(timespec="milliseconds"), "versions": versions(), "inputs": {}}
    write_json(record | dict(provenance or {}), draft / "provenance.json")
    _write_content(result, summary, draft)
    result.write_files(draft, summary["title"], folder.parent)
    write_json(summary, draft / "result.json")
    for file in filter(Path.is_file, draft.rglob("*")):
        flush(file)
    if folder.exists():  # its result.json was deleted, but the user may have put more there
        folder.rename(folder.with_name(f"{folder.name}.{uuid4().hex[:4]}"))
    return draft.rename(folder)


def _write_content(result: Result, summary: Mapping[str, Any], folder: Path) -> None:
    heading = f"{summary['title']}: {result.name}"
    save_policy(result.policy, folder / FILE_NAME)
    for name, table in (("policy.csv", result.policy_table()), ("policy_by_year.csv", result.yearly_table())):
        if table is not None:
            write_csv(table, folder / name)
    if result.curve:
        curve = pd.DataFrame(result.curve)
        write_csv(curve, folder / "curve.csv")
        draw_curve(curve, summary).savefig(folder / "curve.png")
    if result.beliefs and isinstance(result.policy, ParametricPolicy):
        draw_beliefs(result.beliefs, result.policy.parameters[0].name, heading).savefig(folder / "surrogate.png")
    if result.score.sample:
        draw_outcomes(result.score.sample, summary).savefig(folder / "outcomes.png")
    with use_threads(1):
        draw_policy(result.policy, heading).savefig(folder / "policy.png")


@cache
def versions() -> dict[str, str]:
    return {"policysearch": __version__, "python": platform.python_version()} | {x: version(x) for x in LIBRARIES}
