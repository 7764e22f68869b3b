"""What a sweep set out to do, and what became of each job. Jobs may run anywhere, so each leaves a file."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from policysearch.formats.storage import read_json, write_json

NOT_FINISHED = "It did not finish; repeat the sweep."
DAMAGE = (OSError, ValueError, KeyError, TypeError)  # what reading a damaged record can raise


@dataclass
class Outcome:
    """What became of a job: its run folder, or its error."""

    overrides: list[str]
    folder: str | None = None
    error: str | None = None
    no_answer: bool = False  # an error that is a finding, and not a failure


def job_key(overrides: Iterable[str]) -> tuple[str, ...]:
    """The overrides that can change a job's result, sorted, so that the job is known again in another sweep."""
    irrelevant = ("hydra", "output_dir=", "threads=")
    return tuple(sorted(override for override in overrides if not override.lstrip("+").startswith(irrelevant)))


def record_plan(sweep: Path, command: str, jobs: list[list[str]]) -> None:
    sweep.mkdir(parents=True, exist_ok=True)
    write_json({"command": command, "jobs": jobs}, sweep / "plan.json")


def record_outcome(sweep: Path, job: int, outcome: Outcome) -> None:
    write_json(asdict(outcome), sweep / f"{job}.json")


def read_outcomes(sweep: Path) -> list[Outcome]:
    """Each job's outcome, in order. A job whose record is missing or damaged counts as not finished."""
    planned = enumerate(read_json(sweep / "plan.json")["jobs"])
    outcomes = {job: Outcome(overrides, error=NOT_FINISHED) for job, overrides in planned}
    for path in sweep.glob("[0-9]*.json"):
        with suppress(*DAMAGE):
            outcomes[int(path.stem)] = Outcome(**read_json(path))
    return [outcomes[job] for job in sorted(outcomes)]


def unfinished_jobs(output_dir: Path) -> dict[tuple[str, ...], str]:
    """By the command and `job_key`, the jobs that have no run after their latest attempt, and why."""
    latest: dict[tuple[str, ...], str | None] = {}
    for plan in sorted(output_dir.glob("sweeps/*/*/plan.json")):
        try:
            command = read_json(plan)["command"]
            outcomes = read_outcomes(plan.parent)
        except DAMAGE:
            latest[(str(plan),)] = "This record of a sweep is damaged; delete its folder."
            continue
        for outcome in outcomes:
            key = (command, *job_key(outcome.overrides))
            if key not in latest or outcome.error != NOT_FINISHED:  # a job that never ran says nothing new
                latest[key] = outcome.error
    return {key: error for key, error in latest.items() if error}
