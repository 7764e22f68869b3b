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
SEPARATORS = r"\s._:|/,\-"  # the characters that may join a state's label to an action's
UP_TO_LAST_SEPARATOR = re.compile(f"(.+?)[{SEPARATORS}]+(?=[^{SEPARATORS}]*$)")
PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d{1,2})?")  # "007" and "10%" are names


def match_key(label: str) -> str:
    """A label without the differences that people do not mean: case, spacing and accents' encoding."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def column_key(name: str) -> str:
    """Like `match_key`, and also without the punctuation that headings gain and lose, or R's X before a digit.

    >>> column_key("Next_State"), column_key("X2020")
    ('nextstate', '2020')
    """
    without_x = re.sub(r"^X(?=\d)", "", name)
    return re.sub(r"[\s_.\-:*()\[\]]+", "", match_key(without_x))


def as_numbers(labels: Sequence[str]) -> Array | None:
    """The labels as floats, or None unless every one is a plain number."""
    return np.array(labels, dtype=float) if all(map(PLAIN_NUMBER.fullmatch, labels)) else None


def is_count(labels: Sequence[str], prefix: str = r"\D*") -> bool:
    """Whether the labels only number things in order from 0 or 1.

    Args:
        prefix: a regular expression for the text before each number. With "", the numbers must be bare.

    >>> is_count(["X1", "X2", "X3"]), is_count(["X1", "X2", "X3"], prefix="")
    (True, False)
    """
    first = re.fullmatch(f"({prefix})([01])", labels[0])
    if first is None:
        return False
    text, start = first.groups()
    return all(label == f"{text}{number}" for number, label in enumerate(labels, int(start)))


def is_index(labels: Sequence[str]) -> bool:
    """Whether the labels are 0, 1, 2 and so on, and so say no more than the indices do."""
    return labels[0] == "0" and is_count(labels, prefix="")


def check_distinct(labels: Sequence[str], what: str) -> None:
    """Refuse labels that repeat. `what` is one of the things labelled, such as "state"."""
    if len(set(labels)) < len(labels):
        repeated, _ = Counter(labels).most_common(1)[0]
        raise PolicySearchError(f"Two {what}s are called {repeated!r}; rename one.")


def match(given: Labels | None, known: Labels | None) -> Array | None:
    """For each known label its position among the given ones, or None unless both name the same things.

    Exact spellings are tried first, and then looser ones.

    >>> match(("Old", "Young"), ("young", "old")).tolist()
    [1, 0]
    """
    if not given or not known or len(given) != len(known):
        return None
    for key in (str, match_key, column_key):
        position = {key(label): i for i, label in enumerate(given)}
        found = [position.get(key(label), -1) for label in known]
        if -1 not in found and len(set(found)) == len(found):
            return np.array(found)
    return None


def align(given: Labels | None, count: int, what: str, stored: Labels | None, chosen: Labels | None = None) -> Array:
    """For each of the model's states or actions, its position among `given`: by name, or else in order.

    Labels that seem meant to be the model's, and do not match them, are refused.

    Args:
        given: the labels of some other input, such as the rewards.
        count: how many states or actions the model has.
        what: the name of `given` in a message.
        stored: the labels that came with the model's transitions.
        chosen: other labels that the user has chosen for the same things.
    """
    for known in (stored, chosen):
        positions = match(given, known)
        if positions is not None:
            return positions
    if not given or is_count(given):
        return np.arange(count)
    keys = set(map(column_key, given))
    for known in filter(None, (stored, chosen)):
        overlaps = bool(keys & set(map(column_key, known)))
        transitions_have_names = known is stored and not is_count(known)
        if overlaps or transitions_have_names:
            missing = next((label for label in known if column_key(label) not in keys), known[0])
            hint = suggest(missing, given[:1000], 8).replace("Choose from", "They are")
            raise PolicySearchError(
                f"The {what} do not match the model's, which include {missing!r}; give each once, under the "
                f"same name. {hint}"
            )
    return np.arange(count)


def relabel(indices: Array, positions: Array) -> Array:
    """Turn indices into the given labels into indices into the model's, with the `positions` that `align` returns.

    >>> relabel(np.array([0, 0, 2]), positions=np.array([2, 0, 1])).tolist()
    [1, 1, 0]
    """
    if np.array_equal(positions, np.arange(len(positions))):
        return indices
    inverse = np.argsort(positions).astype(np.int32)
    return inverse[indices]


def split_actions(groups: Sequence[Sequence[str]]) -> tuple[Labels, Labels] | None:
    """The actions and the states in labels such as young.wait or wait_young, or None if they name no actions.

    Args:
        groups: for each action, the labels of its block of a matrix.

    >>> split_actions([["young.wait", "old.wait"], ["young.cut", "old.cut"]])
    (('wait', 'cut'), ('young', 'old'))
    """
    # A shared suffix is a shared prefix of the labels written backwards.
    split = _split_prefixes([_backwards(group) for group in groups])
    if split is None:
        return _split_prefixes(groups)
    actions, states = split
    return _backwards(actions), _backwards(states)


def _backwards(labels: Sequence[str]) -> Labels:
    return tuple(label[::-1] for label in labels)


def _split_prefixes(groups: Sequence[Sequence[str]]) -> tuple[Labels, Labels] | None:
    """`split_actions` for labels that begin with their action."""
    actions = []
    state_orders = set()
    for group in groups:
        prefix = UP_TO_LAST_SEPARATOR.match(commonprefix(group))  # noqa: RUF071
        if prefix is None or prefix[1] in actions:
            return None
        actions.append(prefix[1])
        state_orders.add(tuple(label[prefix.end() :] for label in group))
    if len(state_orders) > 1:
        raise PolicySearchError("The actions' blocks list their states differently; give all the same order.")
    return tuple(actions), state_orders.pop()
