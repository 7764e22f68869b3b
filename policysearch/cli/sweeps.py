"""A sweep's start and end. Hydra reports only the first failure, so the outcomes are gathered here."""

import itertools
import time
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from policysearch.cli.main import explain
from policysearch.errors import PolicySearchError
from policysearch.runs.sweeps import Outcome, job_key, read_outcomes, record_plan


class Sweep:
    """The state of the command's sweep, if it is one. It travels to the workers inside the job's closure."""

    current: ClassVar["Sweep"]  # for `NoteSweep`, which Hydra builds from the config

    def __init__(self, command: str) -> None:
        self.command = command
        self.config: dict[str, Any] = {}  # `output_dir` and `report`
        self.folder: Path | None = None  # None unless the command is a sweep
        Sweep.current = self

    def start(self, config: DictConfig) -> None:
        """Make the sweep's folder, and record there which jobs are planned."""
        report = config.get("report")
        self.config = {
            "output_dir": config.output_dir,
            "report": OmegaConf.to_container(report, resolve=True) if report else None,
        }
        jobs = _planned_jobs(config.hydra)
        folder = Path(config.hydra.sweep.dir).expanduser().absolute() / str(time.time_ns())
        record_plan(folder, self.command, jobs)
        self.folder = folder

    def finish(self) -> None:
        """Write the sweep's page, if it has one, and raise an error that lists its failures."""
        assert self.folder is not None
        outcomes = read_outcomes(self.folder)
        folders = [Path(outcome.folder) for outcome in outcomes if outcome.folder]
        failed = [outcome for outcome in outcomes if outcome.error]
        if folders:  # beside other results, "no answer" is a finding
            failed = [outcome for outcome in failed if not outcome.no_answer]
        try:
            if folders:
                from policysearch.cli.jobs import conclude

                conclude(self.config, folders)
        finally:
            if failed:
                raise SweepError(len(outcomes), failed)


class SweepError(PolicySearchError):
    """Some of a sweep's jobs failed. Its note lists them under their causes."""

    def __init__(self, jobs: int, failed: list[Outcome]) -> None:
        super().__init__(f"{len(failed):,} of {jobs:,} jobs failed:")
        by_cause: dict[str | None, list[Outcome]] = {}
        for outcome in failed:
            by_cause.setdefault(outcome.error, []).append(outcome)
        lines = []
        for cause, outcomes in by_cause.items():
            lines.append(str(cause))
            lines += ["    " + " ".join(job_key(outcome.overrides)) for outcome in outcomes]
        self.add_note("\n".join(lines))


class NoteSweep(Callback):
    """The callback in conf/common.yaml, by which Hydra says that the command is a sweep."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        try:
            Sweep.current.start(config)
        except Exception as error:  # Hydra would turn it into a warning, and go on to hide the jobs' failures
            raise SystemExit(f"error: {explain(error)}") from None


def _planned_jobs(hydra: DictConfig) -> list[list[str]]:
    """Each job's overrides, in the order in which Hydra numbers them. Only its grid sweeper's are known ahead."""
    if not hydra.sweeper._target_.endswith("BasicSweeper"):
        return []
    from_config = [f"{key}={values}" for key, values in (hydra.sweeper.params or {}).items()]
    parser = OverridesParser.create(GlobalHydra.instance().config_loader())  # which glob(...) asks for names
    try:
        overrides = parser.parse_overrides([*from_config, *hydra.overrides.task])
        axes = {override.get_key_element(): _alternatives(override) for override in overrides}  # the last one counts
    except Exception:  # the sweeper meets the same fault, and reports it
        return []
    return [list(job) for job in itertools.product(*axes.values())]


def _alternatives(override: Override) -> list[str]:
    """An override for each of its values: seed=0,1 gives seed=0 and seed=1."""
    key = override.get_key_element()
    if override.is_sweep_override():
        return [f"{key}={value}" for value in override.sweep_string_iterator()]
    return [f"{key}={override.get_value_element_as_str()}"]
