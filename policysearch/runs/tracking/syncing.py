"""Bringing the whole store in line with the run folders and the reports."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from mlflow.entities import Run, ViewType

from policysearch.runs.stored import StoredRun
from policysearch.runs.tracking.entries import finished_at
from policysearch.runs.tracking.experiments import open_experiment
from policysearch.runs.tracking.names import row_names
from policysearch.runs.tracking.references import is_reference, publish_references
from policysearch.runs.tracking.rows import is_active, run_id_of, search_rows, withdraw
from policysearch.runs.tracking.run_rows import needs_writing, refresh_row, write_row
from policysearch.runs.tracking.tracker import REPORTS, Tracker
from policysearch.runs.tracking.view import save_view


def sync_store(tracker: Tracker, runs: Sequence[StoredRun], damaged: Collection[Path]) -> int:
    """Show these runs and the output folder's reports, and return how many runs MLflow lacked.

    Args:
        runs: all of the output folder's runs whose result and provenance can be read, the oldest first.
        damaged: the other run folders. Their rows are left as they are.
    """
    by_problem = defaultdict(list)
    for run in runs:
        by_problem[run.result["problem_fingerprint"]].append(run)
    added = sum(_sync_problem(tracker, problem, own_runs) for problem, own_runs in by_problem.items())
    if not tracker.server:  # which may show other people's folders too
        _withdraw_all_but(tracker, runs, damaged)
    reports = [file for file in sorted((tracker.output_dir / "reports").glob("[!.]*")) if file.is_file()]
    if reports:
        tracker.publish_report(reports, is_new=False)
    return added


def _sync_problem(tracker: Tracker, problem: str, runs: list[StoredRun]) -> int:
    ends = [finished_at(run.folder) for run in runs]
    results = [run.result for run in runs]
    names = row_names(runs)
    with tracker.writing(problem):
        experiment = open_experiment(tracker, problem, results[0]["title"], newest=max(ends))
        if experiment is None:
            return 0
        rows = {run_id_of(row): row for row in search_rows(tracker.client, experiment.experiment_id)}
    added = 0
    for run, end in zip(runs, ends, strict=True):
        run_id = run.result["run_id"]
        with tracker.writing(run_id):
            if needs_writing(tracker, rows.get(run_id), end):
                write_row(tracker, experiment.experiment_id, run, names[run_id], end)
                added += 1
            elif is_active(rows[run_id]):
                refresh_row(tracker, rows[run_id], run, names[run_id])
    with tracker.writing(problem):
        publish_references(tracker.client, experiment.experiment_id, results, min(ends))
        save_view(tracker.client, experiment, results)
    return added


def _withdraw_all_but(tracker: Tracker, runs: Sequence[StoredRun], damaged: Collection[Path]) -> None:
    """Take out the rows whose folders are gone, and the optimum and rules of a problem that has no folder left."""
    present = {(result["problem_fingerprint"], result["run_id"]) for _, result in runs}
    problems = {problem for problem, _ in present}
    with tracker.writing("store"):
        for experiment in tracker.experiments():
            problem = experiment.tags["problem_fingerprint"]
            if problem == REPORTS:
                continue
            active = search_rows(tracker.client, experiment.experiment_id, view=ViewType.ACTIVE_ONLY)
            unmatched = [row for row in active if run_id_of(row) and (problem, run_id_of(row)) not in present]
            gone = [row for row in unmatched if not _has_folder(tracker.output_dir, row, damaged)]
            keeps_a_run = problem in problems or len(gone) < len(unmatched)
            for row in gone:
                if not (keeps_a_run and is_reference(run_id_of(row))):
                    withdraw(tracker.client, row)


def _has_folder(output_dir: Path, row: Run, damaged: Collection[Path]) -> bool:
    """Whether the row's folder is damaged, or was finished while the store was being synced."""
    run_dir = row.data.tags.get("run_dir")
    if not run_dir:
        return False
    folder = output_dir / run_dir
    return folder in damaged or (folder / "result.json").exists()
