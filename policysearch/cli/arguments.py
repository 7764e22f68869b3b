"""The arguments of a computing command: Hydra's overrides, and its flags."""

import argparse
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from policysearch import CONF
from policysearch.cli.paths import quote_paths
from policysearch.errors import PolicySearchError

# Hydra's flags. Its own parser is private, and answers an unknown flag with a page of usage.
MULTIRUN = ("--multirun", "-m")
CONFIG_DIR = ("--config-dir", "-cd")
CONFIG_PATH = ("--config-path", "-cp")
CONFIG_NAME = ("--config-name", "-cn")
CFG = ("--cfg", "-c")
PACKAGE = ("--package", "-p")
INFO = ("--info", "-i")  # its value is optional
FLAGS_WITH_VALUES = (*CONFIG_DIR, *CONFIG_PATH, *CONFIG_NAME, *CFG, *PACKAGE)
SWITCHES = (
    MULTIRUN,
    ("--run", "-r"),
    ("--help", "-h"),
    ("--hydra-help",),
    ("--version",),
    ("--resolve",),
    ("--shell-completion", "-sc"),
)


@dataclass(frozen=True, kw_only=True)
class Arguments:
    overrides: list[str]  # such as seed=1, with their paths quoted
    flags: list[str]  # with their values, to pass on to Hydra
    config_flags: list[str]  # those that say where the config is, and so are needed to repeat a job
    multirun: bool
    config_dirs: list[Path]
    config_name: str


def parse_arguments(command: str, arguments: list[str]) -> Arguments:
    """Sort a command's arguments, and refuse an unknown flag or a bad --config-dir."""
    overrides, flags = _separate(arguments)
    options, unknown = _flag_parser(command).parse_known_args(flags)
    config_dirs = [Path(folder) for folder in options.config_dir if folder is not None]
    for folder in config_dirs:
        _check_config_dir(folder)
    if unknown:
        raise PolicySearchError(f"There is no flag {unknown[0]}; settings are written key=value, see --help.")
    config_flags = []
    for flag, value in pairwise(flags):
        if flag in (*CONFIG_DIR, *CONFIG_PATH, *CONFIG_NAME):
            config_flags += [flag, value]
    return Arguments(
        overrides=overrides,
        flags=flags,
        config_flags=config_flags,
        multirun=options.multirun,
        config_dirs=config_dirs,
        config_name=options.config_name or command,
    )


def _separate(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The overrides and the flags, since Hydra's parser refuses a flag between two overrides."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, argument in pairwise(["", *arguments]):
        if argument.startswith("-"):
            flags += argument.split("=", 1)
        elif before in FLAGS_WITH_VALUES or (before in INFO and "=" not in argument):
            flags.append(argument)
        else:
            overrides.append(quote_paths(argument))
    return overrides, flags


def _flag_parser(command: str) -> argparse.ArgumentParser:
    """A parser that knows the flags' names. Hydra checks their values later."""
    parser = argparse.ArgumentParser(prog=f"policysearch {command}", add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument(*CONFIG_DIR, nargs="?", action="append", default=[])
    for names in (CONFIG_PATH, CONFIG_NAME, CFG, PACKAGE, INFO, ("--experimental-rerun",)):
        parser.add_argument(*names, nargs="?")
    for names in SWITCHES:
        parser.add_argument(*names, action="store_true")
    return parser


def _check_config_dir(folder: Path) -> None:
    """Refuse a user's config with a built-in's name, since Hydra would silently prefer the built-in."""
    if not folder.is_dir():
        raise PolicySearchError(f"There is no folder {folder}; check --config-dir.")
    for built_in in CONF.rglob("*.yaml"):
        own = folder / built_in.relative_to(CONF)
        if own.exists() and not own.samefile(built_in):
            raise PolicySearchError(f"{own} has the name of a built-in config, which would hide it; rename yours.")
