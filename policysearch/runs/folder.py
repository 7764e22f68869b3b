"""Writing the run folder, which is the record of a run. See docs/runs.md for its files."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import pandas as pd
import yaml
from matplotlib.figure import Figure

from policysearch.errors import PolicySearchError, warn
from policysearch.formats.storage import atomically, flush, write_csv, write_json
from policysearch.numerics.compute import use_threads
from policysearch.policies.saved import FILE_NAME, SEARCHED, policy_text, save_policy
from policysearch.reports.curve import draw_curve
from policysearch.reports.outcomes import draw_outcomes
from policysearch.reports.policy import draw_policy
from policysearch.reports.surrogate import draw_beliefs
from policysearch.runs.identity import versions
from policysearch.runs.results import Result
from policysearch.runs.stored import StoredRun, open_run
from policysearch.usercode.loading import explain_exception

MOST_LINES = 100  # of a policy's words, in result.json
UNDRAWN = ".figures-to-draw"  # is in a run folder until they are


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


def find_runs(output_dir: Path, run_id: str) -> list[StoredRun]:
    """The folders of this run whose result can be read."""
    runs = []
    for path in sorted(output_dir.glob(f"*/*-{run_id}/result.json"), key=lambda path: len(str(path))):
        with suppress(PolicySearchError):
            runs.append(open_run(path))
    return runs


def save_run(result: Result, output_dir: str | Path = "outputs", config: Mapping[str, Any] | None = None) -> Path:
    """Write the run's folder, and return it. A run that is there already is not written twice."""
    place = check_output_dir(output_dir)
    while earlier := find_runs(place, result.identity.run_id):
        folder, stored = earlier[0]
        content = result.value, policy_text(result.policy)
        with suppress(OSError):
            if (stored["value"], (folder / FILE_NAME).read_text("utf-8")) == content:
                return folder
        result = replace(result, identity=result.identity.apart(content))
    (drafts := place / "cache" / "unfinished").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=drafts) as scratch:
        folder = write_run(result, Path(scratch) / "run", place, result.policy.problem.name, config or {}, {})
    draw_figures(result, folder)
    return folder


def write_run(
    result: Result, draft: Path, output_dir: Path, title: str, config: Mapping[str, Any], provenance: Mapping[str, Any]
) -> Path:
    """Write all but the figures as `draft`, which then moves to its place: whole or not at all.

    Args:
        title: the problem's name, with its changed settings.
        provenance: more entries for provenance.json.
    """
    folder = output_dir / slug(title) / f"{slug(result.name)}-{result.identity.run_id}"
    for new in (draft, folder.parent):
        new.mkdir(parents=True, exist_ok=True)
    text = yaml.dump(dict(config), None, yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    (draft / "config.yaml").write_text(text, "utf-8")
    record = {"finished": datetime.now(UTC).isoformat(timespec="milliseconds"), "versions": versions(), "inputs": {}}
    write_json(record | dict(provenance), draft / "provenance.json")
    words = _write_content(result, draft)
    labels = {"title": title, "description": words[:MOST_LINES], "remarks": result.remarks()}
    write_json(result.summary() | labels, draft / "result.json")
    (draft / UNDRAWN).touch()
    for file in filter(Path.is_file, draft.rglob("*")):
        flush(file)
    if folder.exists():  # its record was damaged or deleted, but the user may have put more there
        (aside := output_dir / "replaced" / folder.parent.name).mkdir(parents=True, exist_ok=True)
        folder.rename(aside / f"{folder.name}.{uuid4().hex[:4]}")
    return draft.rename(folder)


def _write_content(result: Result, folder: Path) -> list[str]:
    """Returns the policy's words."""
    save_policy(result.policy, folder / FILE_NAME)
    if result.searched and result.searched.policy is not result.policy:
        save_policy(result.searched.policy, folder / SEARCHED)
    if result.curve:
        write_csv(pd.DataFrame(result.curve), folder / "curve.csv")
    result.write_files(folder)
    for name, make in (("policy.csv", result.policy_table), ("policy_by_year.csv", result.yearly_table)):
        if (table := _attempt(name, make)) is not None:
            write_csv(table, folder / name)
    if words := _attempt("policy.txt", result.describe) or []:
        (folder / "policy.txt").write_text("\n".join([*words, ""]), "utf-8")
    return words


def draw_figures(result: Result, folder: Path) -> None:
    """Into a folder that already holds the result, so that a figure that fails costs only itself."""
    summary = open_run(folder).result
    heading = f"{summary['title']}: {result.name}"
    recommended = f"{summary['title']}: {result.policy.name}" if summary.get("recommends_rule") else heading
    figures: dict[Path, Callable[[], Figure]] = {folder / "policy.png": lambda: draw_policy(result.policy, recommended)}
    if result.curve:
        figures[folder / "curve.png"] = lambda: draw_curve(pd.DataFrame(result.curve), summary)
    if result.beliefs:
        figures[folder / "surrogate.png"] = lambda: draw_beliefs(result.beliefs, heading)
    if sample := result.score.sample:
        figures[folder / "outcomes.png"] = lambda: draw_outcomes(sample, recommended)
    with use_threads(1):
        for path, draw in (figures | result.figures(folder, summary["title"])).items():
            save_figure(draw, path)
    (folder / UNDRAWN).unlink(missing_ok=True)


def save_figure(draw: Callable[[], Figure], path: Path) -> None:
    def save() -> None:
        with atomically(path) as partial:
            draw().savefig(partial)

    _attempt(path.name, save)


def _attempt(name: str, make: Callable[[], Any]) -> Any:
    """For a view of the result, which the result does not depend on."""
    try:
        return make()
    except Exception as error:
        warn(f"{name} could not be made ({explain_exception(error)}). The result is kept without it.")
        return None
