"""A computing command as a Hydra application."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from policysearch import CONF
from policysearch.cli.arguments import parse_arguments
from policysearch.cli.config_errors import explain_config_error, first_paragraph
from policysearch.cli.main import escape_unencodable_output, explain
from policysearch.cli.sweeps import Sweep
from policysearch.errors import NoAnswerError, PolicySearchError
from policysearch.runs.sweeps import Outcome, record_outcome

OmegaConf.register_new_resolver("home", lambda path: os.path.expanduser(str(path)), replace=True)  # noqa: PTH111


def run(command: str, arguments: list[str]) -> None:
    """Run one job or a sweep, and raise a PolicySearchError if any job fails."""
    parsed = parse_arguments(command, arguments)
    sweep = Sweep(command)
    outcomes: list[Outcome] = []

    @hydra.main(version_base="1.3", config_path=str(CONF), config_name=command)
    def job(config: DictConfig) -> None:
        outcome = _attempt(command, config, parsed.config_flags)
        outcomes.append(outcome)
        if sweep.folder:
            with suppress(OSError):  # on a full disk, the job then counts as not finished
                record_outcome(sweep.folder, HydraConfig.get().job.num, outcome)
        elif outcome.folder:
            from policysearch.cli.jobs import conclude

            conclude({"output_dir": config.output_dir}, [])

    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises its errors and does not print them
    sys.argv = [f"policysearch {command}", *parsed.overrides, *parsed.flags]
    try:
        job()
    except (HydraException, OmegaConfBaseException, YAMLError) as error:
        is_sweep = parsed.multirun or sweep.folder is not None  # a config can ask for a sweep too
        raise PolicySearchError(explain_config_error(error, parsed, is_sweep=is_sweep)) from None
    except Exception as error:
        if not sweep.folder:
            raise
        # A worker was killed, or a job cancelled. The other jobs' outcomes still count.
        print(f"The launcher stopped: {explain(error)[:300]}", file=sys.stderr)
    if sweep.folder:
        sweep.finish()
    elif outcomes and outcomes[0].error:
        raise PolicySearchError(outcomes[0].error)


def _attempt(command: str, config: DictConfig, flags: list[str]) -> Outcome:
    """Run a job. A failure is returned and not raised, since Hydra would print it with a preamble."""
    escape_unencodable_output()  # in a launcher's worker too
    outcome = Outcome(overrides=list(HydraConfig.get().overrides.task))
    try:
        folder = _run_job(command, config, outcome.overrides, flags)
        outcome.folder = str(folder) if folder else None
    except (Exception, SystemExit) as error:
        outcome.error = first_paragraph(error) if isinstance(error, OmegaConfBaseException) else explain(error)
        outcome.no_answer = isinstance(error, NoAnswerError)
        if HydraConfig.get().mode is RunMode.MULTIRUN:
            print(outcome.error)
    return outcome


def _run_job(command: str, config: DictConfig, overrides: list[str], flags: list[str]) -> Path | None:
    if config.get("objective") == "average" and "problem.discount" in OmegaConf.missing_keys(config):
        config.problem.discount = None
    missing = sorted(OmegaConf.missing_keys(config))
    if missing:
        additions = " ".join(f"{key}=..." for key in missing)
        raise PolicySearchError(f"A required setting is missing; add {additions}.")
    settings: Any = OmegaConf.to_container(config, resolve=True)
    _make_users_code_importable()
    from policysearch.cli.jobs import run_job

    return run_job(command, settings, overrides, flags, threads=_threads_per_job())


def _make_users_code_importable() -> None:
    """Add --config-dir and the working directory to `sys.path`."""
    sources = HydraConfig.get().runtime.config_sources
    config_dirs = [source.path.removeprefix("file://") for source in sources if source.provider == "command-line"]
    for folder in (*config_dirs, str(Path.cwd())):
        if folder not in sys.path:
            sys.path.append(folder)


def _threads_per_job() -> int:
    """The cores, shared out among joblib's workers. A negative `n_jobs` means about one worker a core."""
    from policysearch.numerics.compute import available_cores

    state = HydraConfig.get()
    workers = state.launcher.get("n_jobs", 1) if state.mode is RunMode.MULTIRUN else 1
    return max(1, available_cores() // workers)
