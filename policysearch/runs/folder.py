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
from policysearch.formats.storage import atomically, flush, remove_partial_files, write_csv, write_json
from policysearch.numerics.compute import use_threads
from policysearch.policies.saved import FILE_NAME, SEARCHED, policy_text, save_policy
from policysearch.reports.style import fix_layout
from policysearch.runs.config import problem_title
from policysearch.runs.identity import versions
from policysearch.runs.results import Result
from policysearch.runs.stored import OUTLOOK, StoredRun, open_run
from policysearch.runs.summary import labels_of
from policysearch.simulation.outlook import side_by_side
from policysearch.usercode.loading import explain_exception

UNDRAWN = ".figures-to-draw"  # a marker file, which is in a run folder until its figures are drawn


def slug(text: str) -> str:
    """The text as the name of a file or folder."""
    return re.sub(r"[^\w.]+", "-", text).strip("-.")[:80] or "run"


def check_output_dir(output_dir: object) -> Path:
    """The setting as an absolute path. The folder need not exist yet."""
    if output_dir is None or isinstance(output_dir, list | dict) or not str(output_dir):
        raise PolicySearchError(f"output_dir is {output_dir!r}; set it to a folder.")
    path = Path(str(output_dir)).expanduser().absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir():
        raise PolicySearchError(f"{nearest} is a file; set output_dir to a folder.")
    return path


def find_runs(output_dir: Path, run_id: str) -> list[StoredRun]:
    """The folders of this run whose result can be read, the shortest path first."""
    paths = output_dir.glob(f"*/*-{run_id}/result.json")
    runs = []
    for path in sorted(paths, key=lambda path: len(str(path))):
        with suppress(PolicySearchError):
            runs.append(open_run(path))
    return runs


def save_run(result: Result, output_dir: str | Path = "outputs", config: Mapping[str, Any] | None = None) -> Path:
    """Write a result's run folder, as the command line does, and return its path.

    A run that is there already is not written twice. One that has the same identity but other content is kept too.

    Args:
        result: what a command returned.
        output_dir: the folder of all runs.
        config: the config that would make the run on the command line. Without one, `rerun` cannot repeat it.

    >>> problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 4], discount=0.5)
    >>> folder = ps.save_run(ps.solve(problem), "outputs")
    >>> (folder / "result.json").exists()
    True
    >>> ps.save_run(ps.solve(problem), "outputs") == folder
    True
    """
    output_dir = check_output_dir(output_dir)
    while earlier := find_runs(output_dir, result.identity.run_id):
        content = result.value, policy_text(result.policy)
        if _stored_content(earlier[0]) == content:
            return earlier[0].folder
        result = replace(result, identity=result.identity.apart(content))
    drafts = output_dir / "cache" / "unfinished"
    drafts.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=drafts) as scratch:
        folder = write_run(
            result,
            draft=Path(scratch) / "run",
            output_dir=output_dir,
            title=problem_title(result.policy.problem, []),
            config=config or {},
            provenance={},
        )
    draw_figures(result, folder)
    return folder


def _stored_content(run: StoredRun) -> tuple[float, str] | None:
    """A stored run's value and the text of its policy, or None if that cannot be read."""
    try:
        return run.result["value"], (run.folder / FILE_NAME).read_text("utf-8")
    except OSError:
        return None


def write_run(
    result: Result,
    *,
    draft: Path,
    output_dir: Path,
    title: str,
    config: Mapping[str, Any],
    provenance: Mapping[str, Any],
) -> Path:
    """Write a run folder but for its figures, whole or not at all, and return its path.

    Args:
        draft: the folder to write in, which is then moved to its place in `output_dir`.
        title: the problem's name, with its changed settings.
        provenance: more entries for provenance.json.
    """
    folder = output_dir / slug(title) / f"{slug(result.name)}-{result.identity.run_id}"
    draft.mkdir(parents=True, exist_ok=True)
    folder.parent.mkdir(parents=True, exist_ok=True)

    config_text = yaml.dump(dict(config), Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True)
    (draft / "config.yaml").write_text(config_text, "utf-8")
    finished = datetime.now(UTC).isoformat(timespec="milliseconds")
    write_json({"finished": finished, "versions": versions(), "inputs": {}, **provenance}, draft / "provenance.json")
    _write_policies_and_tables(result, draft)
    description = _attempt("policy.txt", result.describe) or []
    if description:
        (draft / "policy.txt").write_text("\n".join(description) + "\n", "utf-8")
    labels = labels_of(result, title, description)
    if outlooks := _attempt(OUTLOOK, lambda: result.outlooks):
        write_csv(side_by_side(outlooks), draft / OUTLOOK)
        labels["budget_binds"] = next(iter(outlooks.values())).budget_binds
    write_json(result.summary() | labels, draft / "result.json")
    (draft / UNDRAWN).touch()

    for file in filter(Path.is_file, draft.rglob("*")):
        flush(file)
    if folder.exists():
        _set_aside(folder, output_dir)
    return draft.rename(folder)


def _write_policies_and_tables(result: Result, folder: Path) -> None:
    save_policy(result.policy, folder / FILE_NAME)
    if result.searched and result.searched.policy is not result.policy:
        save_policy(result.searched.policy, folder / SEARCHED)
    if result.curve:
        write_csv(pd.DataFrame(result.curve), folder / "curve.csv")
    if result.runs:
        write_csv(pd.DataFrame(result.runs), folder / "runs.csv")
    result.write_files(folder)
    for name, make in (("policy.csv", result.policy_table), ("policy_by_year.csv", result.yearly_table)):
        table = _attempt(name, make)
        if table is not None:
            write_csv(table, folder / name)


def _set_aside(folder: Path, output_dir: Path) -> None:
    """Move a folder whose record is damaged out of the way. It is kept, since the user may have put more there."""
    aside = output_dir / "replaced" / folder.parent.name
    aside.mkdir(parents=True, exist_ok=True)
    folder.rename(aside / f"{folder.name}.{uuid4().hex[:4]}")


def draw_figures(result: Result, folder: Path) -> None:
    """Add the figures to a folder that already holds the result, so that one that fails costs only itself."""
    remove_partial_files(folder)
    title = open_run(folder).result["title"]
    with use_threads(1):
        figures = {folder / f"{name}.png": draw for name, draw in result.figures(title).items()}
        for path, draw in (figures | result.figures_of_folder(folder, title)).items():
            save_figure(draw, path)
    (folder / UNDRAWN).unlink(missing_ok=True)


def save_figure(draw: Callable[[], Figure], path: Path) -> None:
    """Draw a figure, and save it at `path` and as an SVG beside that. A failure costs only a warning."""

    def save() -> None:
        figure = draw()
        fix_layout(figure)
        for file in (path, path.with_suffix(".svg")):
            with atomically(file) as partial:
                figure.savefig(partial)

    _attempt(path.name, save)


def _attempt(name: str, make: Callable[[], Any]) -> Any:
    """What `make` returns, or None with a warning if it fails. It is for files that the result can do without."""
    try:
        return make()
    except Exception as error:
        warn(f"{name} could not be made ({explain_exception(error)}). The result is kept without it.")
        return None
