"""The run folder, which is the record of a run. See docs/runs.md for its files."""

import itertools
import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from policysearch import __version__
from policysearch.core.compute import use_threads
from policysearch.core.errors import PolicySearchError
from policysearch.core.storage import write_csv, write_json
from policysearch.policies.saved import FILE_NAME, save_policy
from policysearch.reports.curve import draw_curve
from policysearch.reports.outcomes import draw_outcomes
from policysearch.reports.policy import draw_policy
from policysearch.runs.results import Result

LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-optimize", "cma", "smac", "mlflow")


def slug(text: str) -> str:
    return re.sub(r"[^\w=.]+", "-", text).strip("-.")[:80] or "run"


def check_output_dir(output_dir: object) -> Path:
    if output_dir is None or isinstance(output_dir, list | dict) or not str(output_dir):
        raise PolicySearchError(f"output_dir is {output_dir!r}; set it to a folder.")
    path = Path(str(output_dir)).expanduser().absolute()
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if not nearest.is_dir():
        raise PolicySearchError(f"{nearest} is a file; set output_dir to a folder.")
    return path


def save_run(
    result: Result,
    output_dir: str | Path = "outputs",
    config: Mapping[str, Any] | None = None,
    *,
    title: str | None = None,
    inputs: Mapping[str, str] | None = None,
) -> Path:
    """Write a new run folder, and return it.

    Args:
        title: the problem's name with any changed settings.
        inputs: the SHA-256 of each file that the run read.
    """
    title = title or result.policy.problem.name
    folder = _new_folder(check_output_dir(output_dir) / slug(title), slug(result.name))
    summary = result.summary() | {"title": title}
    (folder / "config.yaml").write_text(
        yaml.safe_dump(dict(config or {}), sort_keys=False, allow_unicode=True), "utf-8"
    )
    write_json(_provenance(inputs or {}), folder / "provenance.json")
    save_policy(result.policy, folder / FILE_NAME)
    for name, table in (("policy.csv", result.policy_table()), ("policy_by_year.csv", result.yearly_table())):
        if table is not None:
            write_csv(table, folder / name)
    if result.curve:
        curve = pd.DataFrame(result.curve)
        write_csv(curve, folder / "curve.csv")
        draw_curve(curve, summary).savefig(folder / "curve.png")
    if result.score.sample:
        draw_outcomes(result.score.sample, summary).savefig(folder / "outcomes.png")
    with use_threads(1):
        draw_policy(result.policy, f"{title}: {result.name}").savefig(folder / "policy.png")
    result.write_files(folder, title)
    write_json(summary, folder / "result.json")
    return folder


def _new_folder(parent: Path, name: str) -> Path:
    parent.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        folder = parent / (name if attempt == 1 else f"{name}.{attempt}")
        try:
            folder.mkdir()
            break
        except FileExistsError:
            continue
    return folder


def _provenance(inputs: Mapping[str, str]) -> dict[str, Any]:
    versions = {"policysearch": __version__, "python": platform.python_version()}
    return {
        "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "versions": versions | {library: version(library) for library in LIBRARIES},
        "inputs": dict(inputs),
    }
