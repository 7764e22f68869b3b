"""One job of a computing command: do it, report it and show it in MLflow."""

import json
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from policysearch.commands.job import Job
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, warn
from policysearch.problems.files.export import export
from policysearch.reports.console import print_result, progress_bar, say
from policysearch.runs.config import Config, build
from policysearch.runs.folder import check_output_dir, slug
from policysearch.runs.stored import open_run
from policysearch.simulation.checks import check_problem

RETRY_SECONDS = 600
_failed_at: dict[Path, float] = {}


def run_job(command: str, config: Config, overrides: list[str], threads: int | None) -> Path | None:
    if command in ("export", "check"):
        problem = build("problem", config)
        say(f"{problem.name}: {problem.summary()}; {problem.objective}")
        (_export if command == "export" else _check)(problem, config)
        return None
    with progress_bar(command) as progress:
        folder, new = Job(command, config).run(overrides, threads, progress, say)
    if not new:
        say("This run was finished before; delete its folder to do it again.")
    print_result(open_run(folder).result)
    say(f"Run folder: {folder}")
    show_in_mlflow(check_output_dir(config["output_dir"]), lambda tracker: tracker.publish(folder))
    return folder


def show_in_mlflow(output_dir: Path, show: Callable[[Any], None]) -> None:
    """The folders are the record, so a store that fails costs a warning. It is then left alone for a while."""
    from policysearch.runs.tracking import Tracker, TrackingError

    if time.monotonic() >= _failed_at.get(output_dir, -RETRY_SECONDS) + RETRY_SECONDS:
        try:
            show(Tracker(output_dir))
        except TrackingError as error:
            _failed_at[output_dir] = time.monotonic()
            warn(f"{error} Nothing is lost: `policysearch sync` shows the runs later.")


def conclude(config: Config, folders: list[Path]) -> None:
    output_dir = check_output_dir(config["output_dir"])
    if report := config.get("report"):
        name = slug(report["_target_"].rpartition(".")[2])
        path = build("report", config, folders).save(output_dir / "reports" / f"{name}.html")
        say(f"Report: {path}")
        show_in_mlflow(output_dir, lambda tracker: tracker.publish_report([path]))
    where = "" if config["output_dir"] == "outputs" else f" {shlex.quote(str(config['output_dir']))}"
    say(f"See all runs with `policysearch compare{where}` or `policysearch ui{where}`.")


def _check(problem: Problem, config: Config) -> None:
    if faults := check_problem(problem):
        raise PolicySearchError(" Also: ".join(faults[:3]))
    say("No fault was found.")


def _export(problem: Problem, config: Config) -> None:
    settings = export(problem, config["to"], overwrite=config["overwrite"] is True)
    values = {key: json.dumps(x, ensure_ascii=False) if isinstance(x, list) else x for key, x in settings.items()}
    say(f"Wrote {' and '.join(str(x) for x in settings.values() if isinstance(x, Path))}. Read it back with:")
    say(shlex.join(["policysearch", "solve", "problem=file", *(f"problem.{key}={x}" for key, x in values.items())]))
