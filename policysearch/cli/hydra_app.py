"""A computing command as a Hydra application, with Hydra's errors cut down to one line."""

import os
import re
import sys
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import hydra
from hydra import errors
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from policysearch import CONF
from policysearch.cli.main import explain, forgive_encoding
from policysearch.cli.paths import quote_paths
from policysearch.cli.sweeps import Sweep
from policysearch.errors import NoAnswerError, PolicySearchError, suggest
from policysearch.runs.sweeps import Outcome, record_outcome

FOLDER_FLAGS = ("--config-dir", "-cd")
VALUED_FLAGS = (*FOLDER_FLAGS, "--config-path", "-cp", "--config-name", "-cn", "--cfg", "-c", "--package", "-p")

OmegaConf.register_new_resolver("home", lambda path: os.path.expanduser(str(path)), replace=True)  # noqa: PTH111


def run(command: str, arguments: list[str]) -> None:
    overrides, flags = _sort_arguments(arguments)
    for flag, value in pairwise(flags):
        if flag in FOLDER_FLAGS:
            _refuse_hidden_configs(Path(value))

    sweep, outcomes = Sweep(command), list[Outcome]()

    @hydra.main(version_base="1.3", config_path=str(CONF), config_name=command)
    def job(config: DictConfig) -> None:
        outcomes.append(outcome := _attempt(command, config))  # Hydra would print an exception with a preamble
        if sweep.folder:
            with suppress(OSError):  # on a full disk, the job then counts as not finished
                record_outcome(sweep.folder, HydraConfig.get().job.num, outcome)
        elif outcome.folder:
            from policysearch.cli.jobs import conclude

            conclude({"output_dir": config.output_dir}, [])

    if unknown := get_args_parser().parse_known_args(flags)[1]:
        raise PolicySearchError(f"There is no flag {unknown[0]}; settings are written key=value, see --help.")
    os.environ["HYDRA_FULL_ERROR"] = "1"  # so that Hydra raises its errors and does not print them
    sys.argv = [f"policysearch {command}", *overrides, *flags]
    try:
        job()
    except (errors.HydraException, OmegaConfBaseException, YAMLError) as error:
        raise PolicySearchError(_one_line(error)) from None
    except Exception as error:
        if not sweep.folder:
            raise
        print(
            f"The launcher stopped: {explain(error)[:300]}", file=sys.stderr
        )  # a worker was killed, or a job cancelled
    if sweep.folder:
        sweep.finish()
    elif outcomes and outcomes[0].error:
        raise PolicySearchError(outcomes[0].error)


def _attempt(command: str, config: DictConfig) -> Outcome:
    forgive_encoding()  # in a launcher's worker too
    outcome = Outcome(list(HydraConfig.get().overrides.task))
    try:
        folder = _run_job(command, config, outcome.overrides)
        outcome.folder = str(folder) if folder else None
    except (Exception, SystemExit) as error:
        outcome.error = _one_line(error) if isinstance(error, OmegaConfBaseException) else explain(error)
        outcome.no_answer = isinstance(error, NoAnswerError)
        if HydraConfig.get().mode is RunMode.MULTIRUN:
            print(outcome.error)
    return outcome


def _run_job(command: str, config: DictConfig, overrides: list[str]) -> Path | None:
    if missing := sorted(OmegaConf.missing_keys(config)):
        raise PolicySearchError(f"A required setting is missing; add {' '.join(f'{key}=...' for key in missing)}.")
    settings: Any = OmegaConf.to_container(config, resolve=True)
    state = HydraConfig.get()
    folders = [
        source.path.removeprefix("file://")
        for source in state.runtime.config_sources
        if source.provider == "command-line"
    ]
    sys.path += [place for place in (*folders, str(Path.cwd())) if place not in sys.path]  # for the user's own code
    from policysearch.cli.jobs import run_job
    from policysearch.numerics.compute import available_cores

    workers = state.launcher.get("n_jobs", 1) if state.mode is RunMode.MULTIRUN else 1  # joblib's; below 0, about all
    return run_job(command, settings, overrides, max(1, available_cores() // workers))


def _sort_arguments(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Hydra's parser wants the overrides in one run, with no flag between them."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, argument in pairwise(["", *arguments]):
        if argument.startswith("-"):
            flags += argument.split("=", 1)
        elif before in VALUED_FLAGS or (before in ("--info", "-i") and "=" not in argument):
            flags.append(argument)
        else:
            overrides.append(quote_paths(argument))
    return overrides, flags


def _refuse_hidden_configs(folder: Path) -> None:
    """Hydra would silently prefer a built-in config to the user's of the same name."""
    if not folder.is_dir():
        raise PolicySearchError(f"There is no folder {folder}; check --config-dir.")
    for built_in in CONF.rglob("*.yaml"):
        own = folder / built_in.relative_to(CONF)
        if own.exists() and not own.samefile(built_in):
            raise PolicySearchError(f"{own} has the name of a built-in config, which would hide it; rename yours.")


def _one_line(error: Exception) -> str:
    text = str(error).strip()
    if isinstance(error, errors.MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, name = error.missing_cfg_file.rpartition("/")
        return f"There is no {group} {name!r}. {suggest(name, error.options)}"
    if isinstance(error, errors.OverrideParseException):
        return (
            f"Cannot read {error.override!r}; write key=value, and put a value with special characters in \"'quotes'\"."
        )
    if match := re.match(r"Could not override '(.+?)'", text):
        key, cause = match[1], error.__cause__
        parent = getattr(cause, "parent_node", None)
        if isinstance(parent, DictConfig):
            if (group := key.partition(".")[0]) in ("policy", "solver") and "hydra" in parent and group not in parent:
                return f"Choose a {group} before setting its keys, with {group}=NAME; --help lists the names."
            siblings = [str(name) for name in parent if not str(name).startswith("_") and name != "hydra"]
            return f"There is no setting {key!r}. {suggest(key.rpartition('.')[2], siblings, 40)}"
        return f"There is no setting {key!r} here; see --help."
    if match := re.match(r"Ambiguous value for argument '(.+?)'", text):
        return f"{match[1]!r} has several values; add -m to run each, or write a list in [brackets]."
    return " ".join(text.split("\n\n")[0].split())
