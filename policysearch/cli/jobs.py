"""One job of a computing command: do it, report it and show it in MLflow."""

import json
import shlex
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from policysearch.commands.job import Job
from policysearch.commands.report import report
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, warn
from policysearch.problems.files.export import export
from policysearch.reports.console import progress_bar, say
from policysearch.reports.result_text import print_result
from policysearch.runs.best_known import best_known_in
from policysearch.runs.config import Config, build
from policysearch.runs.folder import check_output_dir, slug
from policysearch.runs.stored import open_run
from policysearch.simulation.checks import check_problem

if TYPE_CHECKING:
    from policysearch.runs.tracking import Tracker

RETRY_SECONDS = 600  # before a store that has failed is tried again
_failed_at: dict[Path, float] = {}  # by output folder


def run_job(command: str, config: Config, overrides: list[str], flags: list[str], threads: int | None) -> Path | None:
    """Do a job and print its result. Returns its run folder, or None for a command that makes no run."""
    if command in ("export", "check"):
        problem = build("problem", config)
        say(f"{problem.name}: {problem.summary()}; {problem.objective}")
        if command == "export":
            _export(problem, config)
        else:
            _check(problem)
        return None
    with progress_bar(command) as progress:
        folder, is_new = Job(command, config).run(overrides, flags, threads=threads, progress=progress, announce=say)
    if not is_new:
        say("This run was finished before; delete its folder to do it again.")
    output_dir = check_output_dir(config["output_dir"])
    result = open_run(folder).result
    best = best_known_in(output_dir, result)
    print_result(result, best.seen_from(result) if best else None)
    say(f"Run folder: {folder}")
    show_in_mlflow(output_dir, lambda tracker: tracker.publish(folder))
    return folder


def show_in_mlflow(output_dir: Path, show: Callable[["Tracker"], None]) -> None:
    """Call `show` with the folder's tracker. The folders are the record, so a store that fails costs only a warning."""
    from policysearch.runs.tracking import Tracker, TrackingError

    failed_at = _failed_at.get(output_dir)
    if failed_at is not None and time.monotonic() < failed_at + RETRY_SECONDS:
        return
    try:
        show(Tracker(output_dir))
    except TrackingError as error:
        _failed_at[output_dir] = time.monotonic()
        warn(f"{error} Nothing is lost: `policysearch sync` shows the runs later.")


def write_report(run_dir: Path, *, to: Path | None, usual: Path | None, trust: bool) -> None:
    """Write a run's report. If the run is still in its output folder, MLflow gets the report too."""
    path = report(run_dir, to=to, usual=usual, trust=trust)
    say(f"Report: {path}")
    folder = open_run(run_dir).folder.resolve()
    output_dir = folder.parent.parent
    is_tracked = any((output_dir / name).exists() for name in ("mlflow.db", "cache"))
    if to is None and is_tracked:
        show_in_mlflow(output_dir, lambda tracker: tracker.publish_file(folder, folder / path.name))


def conclude(config: Config, folders: list[Path]) -> None:
    """End a command: write the config's `report` on these run folders, if it has one, and say how to see all runs."""
    output_dir = check_output_dir(config["output_dir"])
    if section := config.get("report"):
        name = slug(section["_target_"].rpartition(".")[2])
        page = build("report", config, folders)
        path = page.save(output_dir / "reports" / f"{name}.html")
        say(f"Report: {path}")
        show_in_mlflow(output_dir, lambda tracker: tracker.publish_report([path]))
    where = "" if config["output_dir"] == "outputs" else f" {shlex.quote(str(config['output_dir']))}"
    say(f"See all runs with `policysearch compare{where}` or `policysearch ui{where}`.")


def _check(problem: Problem) -> None:
    if faults := check_problem(problem):
        raise PolicySearchError(" Also: ".join(faults[:3]))
    say("No fault was found.")


def _export(problem: Problem, config: Config) -> None:
    """Write the model, and print the command that reads it back."""
    settings = export(problem, config["to"], overwrite=config["overwrite"] is True)
    files = [str(value) for value in settings.values() if isinstance(value, Path)]
    say(f"Wrote {' and '.join(files)}. Read it back with:")
    command = ["policysearch", "solve", "problem=file"]
    for key, value in settings.items():
        text = json.dumps(value, ensure_ascii=False) if isinstance(value, list) else value
        command.append(f"problem.{key}={text}")
    say(shlex.join(command))
