"""What became of each job of a sweep. Hydra reports only the first failure, so jobs leave their outcomes in files."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar
from uuid import uuid4

from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from policysearch.core.errors import PolicySearchError
from policysearch.core.storage import read_json, write_json


@dataclass
class Outcome:
    overrides: list[str]
    folder: str | None = None
    error: str | None = None
    no_answer: bool = False  # an error that is a finding, and not a failure


class Sweep:
    """It travels to the workers inside the job's closure."""

    current: ClassVar["Sweep"]

    def __init__(self) -> None:
        self.config: dict[str, Any] = {}  # `output_dir` and `report`
        self.folder: Path | None = None  # None unless the command is a sweep
        Sweep.current = self

    def record(self, job: int, outcome: Outcome) -> None:
        assert self.folder is not None
        self.folder.mkdir(parents=True, exist_ok=True)
        write_json(asdict(outcome), self.folder / f"{job:06}.json")

    def finish(self) -> None:
        """Write the sweep's page, if it has one, and raise an error that lists its failures."""
        assert self.folder is not None
        outcomes = [Outcome(**read_json(path)) for path in sorted(self.folder.glob("[0-9]*.json"))]
        shutil.rmtree(self.folder, ignore_errors=True)
        folders = [Path(outcome.folder) for outcome in outcomes if outcome.folder]
        if folders and self.config["report"]:
            from policysearch.cli.jobs import write_report

            write_report(self.config, folders)
        failed = [o for o in outcomes if o.error and not (o.no_answer and folders)]
        if failed:
            raise SweepError(len(outcomes), failed)


class SweepError(PolicySearchError):
    def __init__(self, jobs: int, failed: list[Outcome]) -> None:
        super().__init__(f"{len(failed):,} of {jobs:,} jobs failed:")
        causes: dict[str | None, list[str]] = {}
        for outcome in failed:
            causes.setdefault(outcome.error, []).append(" ".join(outcome.overrides))
        self.add_note(
            "\n".join(f"{cause}\n" + "\n".join(f"    {job}" for job in jobs) for cause, jobs in causes.items())
        )


class NoteSweep(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        sweep, report = Sweep.current, config.get("report")
        sweep.config = {
            "output_dir": config.output_dir,
            "report": report and OmegaConf.to_container(report, resolve=True),
        }
        sweep.folder = Path(config.hydra.sweep.dir).expanduser().absolute() / f"outcomes-{uuid4().hex}"
