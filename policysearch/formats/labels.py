"""Users' labels for states and actions, and matching one list of them to another."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

import numpy as np

from policysearch.errors import PolicySearchError, suggest
from policysearch.numerics.compute import Array

Labels = tuple[str, ...]
SEPARATORS = r"[\s._:|/,\-]+"
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?")  # "007" and "10%" are names


def match_key(label: str) -> str:
    """A label without the differences that people do not mean: case, spacing and accents' encoding."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def column_key(name: str) -> str:
    """Also without the punctuation that headings gain and lose, and the X that R puts before a digit."""
    return re.sub(r"[\s_.\-:*()\[\]]+", "", match_key(re.sub(r"^X(?=\d)", "", name)))


def as_numbers(labels: Sequence[str]) -> Array | None:
    return np.array(labels, dtype=float) if all(map(PLAIN_NUMBER.fullmatch, labels)) else None


def is_count(labels: Sequence[str], prefix: str = r"\D*") -> bool:
    """Whether they only number things in order from 0 or 1, as in X1, X2, X3."""
    first = re.fullmatch(f"({prefix})([01])", labels[0])
    return first is not None and all(label == f"{first[1]}{i}" for i, label in enumerate(labels, int(first[2])))


def check_distinct(labels: Sequence[str], what: str) -> None:
    if len(set(labels)) < len(labels):
        raise PolicySearchError(f"Two {what}s are called {Counter(labels).most_common(1)[0][0]!r}; rename one.")


def match(given: Labels | None, known: Labels | None) -> Array | None:
    """For each known label its position among the given ones, if both name the same things."""
    if given and known and len(given) == len(known):
        for key in (str, match_key, column_key):
            position = {key(label): i for i, label in enumerate(given)}
            found = [position.get(key(label), -1) for label in known]
            if -1 not in found and len(set(found)) == len(found):
                return np.array(found)
    return None


def align(given: Labels | None, count: int, what: str, stored: Labels | None, chosen: Labels | None = None) -> Array:
    """For each of the model's states or actions, its position among `given`: by name, or else in order.

    The model's labels are those `stored` with its transitions, or others that the user has `chosen` for them.
    """
    for known in (stored, chosen):
        if (found := match(given, known)) is not None:
            return found
    if given and not is_count(given):
        keys = set(map(column_key, given))
        for known in filter(None, (stored, chosen)):
            if keys & set(map(column_key, known)) or (known is stored and not is_count(known)):
                missing = next((label for label in known if column_key(label) not in keys), known[0])
                raise PolicySearchError(
                    f"The {what} do not match the model's, which include {missing!r}; give each once, under the "
                    f"same name. {suggest(missing, given[:1000], 8).replace('Choose from', 'They are')}"
                )
    return np.arange(count)


def split_actions(groups: Sequence[Sequence[str]]) -> tuple[Labels, Labels] | None:
    """The actions and the states in labels such as young.wait or wait_young, given a group for each action."""
    for step in (-1, 1):
        turned = [[label[::step] for label in group] for group in groups]
        shared = [re.match(f"(.+?){SEPARATORS}(?=[^\\s._:|/,\\-]*$)", commonprefix(group)) for group in turned]  # noqa: RUF071
        actions = tuple(found[1][::step] for found in shared if found)
        if len(set(actions)) == len(groups):
            states = {tuple(x[f.end() :][::step] for x in group) for group, f in zip(turned, shared, strict=True) if f}
            if len(states) > 1:
                raise PolicySearchError("The actions' blocks list their states differently; give all the same order.")
            return actions, states.pop()
    return None
