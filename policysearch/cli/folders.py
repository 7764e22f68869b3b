"""The commands that work on existing runs. They take paths, not Hydra overrides."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from policysearch.cli.main import FOLDER_COMMANDS
from policysearch.core.errors import PolicySearchError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PolicySearchError(f"{message}; see `{self.prog} --help`.")

    def add_output_dir(self) -> None:
        def folder(text: str) -> Path:
            return Path(text.removeprefix("output_dir=")).expanduser().absolute()

        self.add_argument("output_dir", nargs="?", default="outputs", type=folder, help="default: outputs")


def run(command: str, arguments: list[str]) -> None:
    handlers = {"ui": _ui}
    handlers[command](Parser(prog=f"policysearch {command}", description=FOLDER_COMMANDS[command]), arguments)


def _ui(parser: Parser, arguments: list[str]) -> None:
    parser.add_output_dir()
    parser.add_argument("--port", type=int, help="default: 5000, or a free one")
    options = parser.parse_args(arguments)
    from policysearch.runs.ui import serve_ui

    with serve_ui(options.output_dir, options.port) as (links, server), suppress(KeyboardInterrupt):
        print(*(f"{name}: {link}" for name, link in links.items()), "Press Ctrl-C to stop.", sep="\n", flush=True)
        server.wait()
