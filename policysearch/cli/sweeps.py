"""A sweep's start and end. Hydra reports only the first failure, so the outcomes are gathered here."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from policysearch.cli.main import explain
from policysearch.errors import PolicySearchError
from policysearch.runs.sweeps import Outcome, job_key, read_outcomes, record_plan


class Sweep:
    """It travels to the workers inside the job's closure."""

    current: ClassVar["Sweep"]

    def __init__(self, command: str) -> None:
        self.command, self.config = command, dict[str, Any]()  # `output_dir` and `report`
        self.folder: Path | None = None  # None unless the command is a sweep
        Sweep.current = self

    def finish(self) -> None:
        """Write the sweep's page, if it has one, and raise an error that lists its failures."""
        assert self.folder is not None
        outcomes = read_outcomes(self.folder)
        folders = [Path(outcome.folder) for outcome in outcomes if outcome.folder]
        failed = [outcome for outcome in outcomes if outcome.error and not (outcome.no_answer and folders)]
        try:
            if folders:
                from policysearch.cli.jobs import conclude

                conclude(self.config, folders)
        finally:
            if failed:
                raise SweepError(len(outcomes), failed)


class SweepError(PolicySearchError):
    def __init__(self, jobs: int, failed: list[Outcome]) -> None:
        super().__init__(f"{len(failed):,} of {jobs:,} jobs failed:")
        causes: dict[str | None, list[str]] = {}
        for outcome in failed:
            causes.setdefault(outcome.error, []).append(" ".join(job_key(outcome.overrides)))
        self.add_note(
            "\n".join(f"{cause}\n" + "\n".join(f"    {job}" for job in jobs) for cause, jobs in causes.items())
        )


class NoteSweep(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        try:
            self._note(config)
        except Exception as error:  # Hydra would turn it into a warning, and go on to hide the jobs' failures
            raise SystemExit(f"error: {explain(error)}") from None

    def _note(self, config: DictConfig) -> None:
        sweep, report, hydra = Sweep.current, config.get("report"), config.hydra
        sweep.config = {
            "output_dir": config.output_dir,
            "report": report and OmegaConf.to_container(report, resolve=True),
        }
        jobs: list[list[str]] = []
        if hydra.sweeper._target_.endswith(BasicSweeper.__name__):
            swept = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
            parser = OverridesParser.create(GlobalHydra.instance().config_loader())  # which glob(...) asks for names
            with suppress(Exception):  # Hydra would only warn here, and its sweeper reports the fault itself
                (jobs,) = BasicSweeper.split_arguments(parser.parse_overrides([*swept, *hydra.overrides.task]), None)
        folder = Path(hydra.sweep.dir).expanduser().absolute() / str(time.time_ns())
        record_plan(folder, sweep.command, jobs)
        sweep.folder = folder
