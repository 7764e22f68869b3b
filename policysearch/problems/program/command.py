"""`problem.command`, checked: its arguments, where it runs, and the files that it names."""

import os
import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from policysearch.errors import PolicySearchError
from policysearch.problems.program.runners import PLACEHOLDER
from policysearch.usercode.scripts import Script, find_script


class Command(NamedTuple):
    arguments: list[str]
    folder: Path  # the working directory, or that of --config-dir if its files are there
    program: Path
    scripts: list[Script]  # the user's files among its arguments

    @property
    def placeholders(self) -> set[str]:
        return {name for argument in self.arguments for name in PLACEHOLDER.findall(argument)}


def read_command(command: Any, names: Collection[str]) -> Command:
    """From the setting. Each of the `names`, those of parameters and settings, must have a place in it."""
    if not isinstance(command, list | tuple) or not command:
        raise PolicySearchError(
            f"problem.command is {command!r}; it runs without a shell, so give a list, as "
            '[./model, "{rate}", "{seed}"].'
        )
    arguments = [_as_text(argument) for argument in command]
    first, *others = arguments
    is_on_path = not os.path.dirname(first) and shutil.which(first) is not None  # noqa: PTH120
    scripts = [script for name in (others if is_on_path else arguments) if (script := find_script(name))]
    relative = [script for script in scripts if script.is_relative]
    folder = relative[0].root if relative else Path.cwd()
    if not is_on_path:
        arguments[0] = str(folder / Path(first).expanduser())
    found = Command(arguments, folder, _find_program(first, arguments[0]), scripts)
    for name in names:
        if name not in found.placeholders:
            raise PolicySearchError(f'problem.command does not use {name}; put "{{{name}}}" where its value belongs.')
    return found


def _as_text(argument: Any) -> str:
    """YAML reads {name} as a mapping unless it has quotes."""
    if isinstance(argument, Mapping) and list(argument.values()) == [None]:
        return f"{{{next(iter(argument))}}}"
    if isinstance(argument, bool) or not isinstance(argument, str | int | float | Path):
        raise PolicySearchError(f"problem.command has the entry {argument!r}; put it in quotes.")
    return str(argument)


def _find_program(written: str, resolved: str) -> Path:
    program = shutil.which(resolved)
    if program:
        return Path(program)
    if Path(resolved).is_file():
        raise PolicySearchError(
            f"{written} cannot be run as it is; make it executable, or put its interpreter first in problem.command."
        )
    raise PolicySearchError(f"There is no program {written}, for problem.command; install it, or give its path.")
