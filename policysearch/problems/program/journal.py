"""The runs that are done, so that a failure or an interruption costs none of them."""

import csv
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from policysearch.core.text import counted
from policysearch.formats.storage import as_cell, atomically


class Run(NamedTuple):
    parameters: dict[str, Any]
    seed: int

    @property
    def key(self) -> tuple[str, ...]:
        """As a row of the journal's file has it."""
        return *(as_cell(str(value)) for value in self.parameters.values()), str(self.seed)

    def row(self, value: float) -> dict[str, Any]:
        return self.parameters | {"seed": self.seed, "return": value}

    def __str__(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self.parameters.items())
        return f"{settings} and seed {self.seed}"


class Journal:
    """Each run's return, by its parameters and seed. With a file, a line is added there as each run ends."""

    def __init__(self, names: list[str]) -> None:
        self.columns = [*names, "seed", "return"]
        self.file: Path | None = None
        self._returns: dict[tuple[str, ...], float] = {}
        self._fingerprint = ""
        self._lock = Lock()

    def __contains__(self, run: Run) -> bool:
        return run.key in self._returns

    def __getitem__(self, run: Run) -> float:
        return self._returns[run.key]

    def serve(self, fingerprint: str) -> None:
        """Forget the runs, unless they are of the model with this fingerprint."""
        if fingerprint != self._fingerprint:
            self._fingerprint = fingerprint
            self._returns.clear()

    def keep_in(self, file: Path) -> None:
        """Take up the runs that are in the file, but for a last line that was cut short."""
        self.file = file
        with suppress(OSError):
            whole_lines, _, _ = file.read_bytes().rpartition(b"\n")
            for *key, value in list(csv.reader(whole_lines.decode().splitlines()))[1:]:
                self._returns[tuple(key)] = float(value)
        rows = [(*key, value) for key, value in self._returns.items()]
        file.parent.mkdir(parents=True, exist_ok=True)
        with atomically(file) as partial, partial.open("w", encoding="utf-8", newline="") as lines:
            csv.writer(lines).writerows([map(as_cell, self.columns), *rows])

    def add(self, run: Run, value: float) -> None:
        with self._lock:
            self._returns[run.key] = value
            if self.file:
                with self.file.open("a", encoding="utf-8", newline="") as lines:
                    csv.writer(lines).writerow([*run.key, value])

    def where_kept(self) -> str:
        """A sentence to add to the message of a failure."""
        if not self._returns:
            return ""
        place = f"in {self.file}" if self.file else "with the problem"
        done = counted(len(self._returns), "finished run")
        return f" The {done} stay {place}, and the same search goes on from them unless the model is changed."
