"""The account of a user's files: every column, sheet, variable and line is used, named as unused, or refused.

An unused part is refused when its name suggests that it could change the answer, as a column called `penalty` could.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from policysearch.errors import PolicySearchError
from policysearch.formats.labels import column_key

MOST_NAMED = 12  # unused parts that a note lists for one file
COMMENTARY = {"note", "notes", "comment", "comments", "source", "se", "sd", "ci", "lower", "upper"}


@dataclass(frozen=True)
class Meaning:
    """What an unused part of a file may hold, and what the user should do if it does."""

    description: str  # completes "The column 'x' may hold ..."
    remedy: str = ""


# Each meaning, with the words in a name that suggest it, separated by spaces. Plain text is a meaning with no remedy.
Meanings = Mapping[Meaning, str] | Mapping[str, str]
AnyMeaning = TypeVar("AnyMeaning", bound=Meaning | str)


class Account:
    """Collects the notes on how files were read, and which of their parts were not used.

    Args:
        ignore: the names of columns, sheets and variables that the user says are no part of the model.
        setting: the setting that holds `ignore`, where there is one. Messages name it.
    """

    def __init__(self, ignore: Sequence[str] | str | None = None, setting: str | None = None) -> None:
        if ignore is None:
            names = []
        elif isinstance(ignore, list | tuple):
            names = [str(name) for name in ignore]
        else:
            names = [str(ignore)]
        self.setting = setting
        self.notes: list[str] = []
        self._ignored = {column_key(name): name for name in names}
        self._seen: set[str] = set()
        self._unused: dict[Path, dict[str, None]] = {}  # each inner dict is an ordered set

    def ignores(self, name: str) -> bool:
        """Whether the user asked to ignore this name. Also records that a file has it, which `close` checks."""
        key = column_key(name)
        self._seen.add(key)
        return key in self._ignored

    def leave(self, path: Path, part: str) -> None:
        """Record a part of a file as unused, such as "column 'notes'"."""
        self._unused.setdefault(path, {})[part] = None

    def refusal(self, path: Path, kind: str, name: str, meaning: Meaning | str, remedy: str = "") -> PolicySearchError:
        """The error to raise for a part that would not be used, and could change the answer.

        Args:
            kind: "column", "sheet" or "variable".
            meaning: what the part may hold.
            remedy: what to do if it does. By default, the meaning's own remedy.
        """
        if isinstance(meaning, str):
            meaning = Meaning(meaning)
        remedy = remedy or meaning.remedy
        advice = f"if it is no part of the model, {self._how_to_ignore(name)}"
        if remedy:
            advice = f"{remedy}, or {advice}"
        return PolicySearchError(
            f"The {kind} {name!r} of {path} may hold {meaning.description}, and would not be used; {advice}."
        )

    def _how_to_ignore(self, name: str) -> str:
        if not self.setting:
            return "delete or rename it"
        if re.fullmatch(r"[\w.-]+", name, re.ASCII):
            return f"add {self.setting}=[{name}]"
        return f'add "{self.setting}=[{name!r}]"'  # quoted for the shell

    def close(self) -> tuple[str, ...]:
        """All notes, with the unused parts last. An ignored name that no file has is refused, as a likely typo."""
        for key, name in self._ignored.items():
            if key not in self._seen:
                raise PolicySearchError(f"{self.setting} names {name!r}, which is in none of the files; correct it.")
        notes = list(dict.fromkeys(self.notes))
        for path, parts in self._unused.items():
            listed = ", ".join(list(parts)[:MOST_NAMED])
            if len(parts) > MOST_NAMED:
                listed += f" and {len(parts) - MOST_NAMED:,} more"
            notes.append(f"not used in {path.name}: {listed}")
        return tuple(notes)


def possible_meaning(name: str, meanings: Mapping[AnyMeaning, str]) -> AnyMeaning | None:
    """The first of `meanings` that a word of this name suggests, or None.

    The answer is a guess, so use it only to refuse a part, never to read one.

    >>> possible_meaning("fuelCost", {"a cost": "cost price"})
    'a cost'
    >>> possible_meaning("cost_source", {"a cost": "cost price"}) is None  # it only comments on a cost
    True
    """
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    if words & COMMENTARY:
        return None
    words.add(column_key(name))
    for meaning, suggestive in meanings.items():
        if words & set(suggestive.split()):
            return meaning
    return None
