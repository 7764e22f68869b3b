"""The account of a user's files: every column, sheet, variable and line is used, named as unused, or refused."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from policysearch.errors import PolicySearchError
from policysearch.formats.labels import column_key

Meanings = Mapping[str, str]  # what a part could be, and the words in a name that suggest it

MOST_NAMED = 12
COMMENTARY = {"note", "notes", "comment", "comments", "source", "se", "sd", "ci", "lower", "upper"}
REMEDIES = {  # by what a part could be
    "a reward or a cost": "make one column or variable called reward or cost of all that is to count",
    "where episodes end": "flag the rows that end an episode in a column called done",
    "how often each row was seen": "repeat each row that often in its place",
}


class Account:
    """Collects the notes on how files were read.

    Args:
        ignore: the names of columns, sheets and variables that the user says are no part of the model.
        setting: the setting that holds `ignore`, where there is one.
    """

    def __init__(self, ignore: Sequence[str] | str | None = None, setting: str | None = None) -> None:
        names = ignore if isinstance(ignore, list | tuple) else [] if ignore is None else [ignore]
        self.setting = setting
        self.notes: list[str] = []
        self._ignored = {column_key(str(name)): str(name) for name in names}
        self._seen: set[str] = set()
        self._unused: dict[Path, dict[str, None]] = {}

    def ignores(self, name: str) -> bool:
        self._seen.add(column_key(name))
        return column_key(name) in self._ignored

    def leave(self, path: Path, part: str) -> None:
        """Name a part as unused, such as "column 'notes'"."""
        self._unused.setdefault(path, {})[part] = None

    def refusal(self, path: Path, kind: str, name: str, meaning: str, remedy: str = "") -> PolicySearchError:
        """For a part that would not be used, and could change the answer."""
        setting = f"{self.setting}=[{name}]" if re.fullmatch(r"[\w.-]+", name, re.A) else f'"{self.setting}=[{name!r}]"'
        way_out = f"add {setting}" if self.setting else "delete or rename it"
        remedy = remedy or REMEDIES.get(meaning, "")
        return PolicySearchError(
            f"The {kind} {name!r} of {path} may hold {meaning}, and would not be used; "
            f"{f'{remedy}, or ' if remedy else ''}if it is no part of the model, {way_out}."
        )

    def close(self) -> tuple[str, ...]:
        """All notes, the unused parts last."""
        if absent := [name for key, name in self._ignored.items() if key not in self._seen]:
            raise PolicySearchError(f"{self.setting} names {absent[0]!r}, which is in none of the files; correct it.")
        unused = []
        for path, parts in self._unused.items():
            rest = f" and {len(parts) - MOST_NAMED:,} more" if len(parts) > MOST_NAMED else ""
            unused.append(f"not used in {path.name}: {', '.join(list(parts)[:MOST_NAMED])}{rest}")
        return (*dict.fromkeys(self.notes), *unused)


def possible_meaning(name: str, meanings: Meanings) -> str | None:
    """What a part with this name could be. The answer only ever leads to a refusal, never to a reading."""
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    if words & COMMENTARY:
        return None
    words.add(column_key(name))
    return next((meaning for meaning, signs in meanings.items() if words & set(signs.split())), None)
