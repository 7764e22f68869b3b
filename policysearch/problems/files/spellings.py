"""Turning a column of labels into indices, though one label may be spelled in several ways."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from policysearch.errors import suggest
from policysearch.formats.labels import Labels, as_numbers, match_key
from policysearch.formats.tables import Table
from policysearch.numerics.compute import Array

LabelKey = Callable[[str], object]  # spellings with the same key are one label


def spelling_key(label: str) -> object:
    """What the spellings of one label share: its value if it is a number, and else its text without case or spacing.

    >>> spelling_key("1,50"), spelling_key(" Old  Growth.")
    (1.5, 'old growth')
    """
    number = as_numbers([label.replace(",", ".").replace("\u2212", "-")])
    return match_key(label).rstrip(".") if number is None else float(number[0])


def factorize(cells: pd.Series, key: LabelKey) -> tuple[Array, Labels]:
    """Each cell's index among the labels, and the labels, each in its commonest spelling.

    Labels that are all numbers come in order of size, and any others in order of appearance.

    >>> indices, labels = factorize(pd.Series(["Old", "young", "old", "old"]), spelling_key)
    >>> indices.tolist(), labels
    ([0, 1, 0, 0], ('old', 'young'))
    """
    spelling_of_cell, distinct = pd.factorize(cells)
    spellings = distinct.tolist()
    keys = np.array([key(spelling) for spelling in spellings], dtype=object)
    label_of_spelling, _ = pd.factorize(keys)
    counts = pd.Series(np.bincount(spelling_of_cell))
    labels = [spellings[i] for i in counts.groupby(label_of_spelling).idxmax()]

    values = [spelling_key(label) for label in labels]
    if all(isinstance(value, float) for value in values):
        order = np.argsort(np.array(values), kind="stable")
    else:
        order = np.arange(len(labels))
    index_of_label = np.argsort(order).astype(np.int32)
    return index_of_label[label_of_spelling][spelling_of_cell], tuple(labels[i] for i in order)


def look_up(table: Table, cells: pd.Series, known: Sequence[str] | None, what: str) -> tuple[Array, Labels]:
    """Each cell's index among the labels, and the labels: the `known` ones, or where there are none, the cells' own.

    Args:
        table: where the cells come from, so that an unknown label is refused with its line.
        what: one of the things labelled, such as "state".
    """
    if not known:
        return factorize(cells, spelling_key)
    position = {spelling_key(label): i for i, label in enumerate(known)}
    position.update({label: i for i, label in enumerate(known)})  # an exact spelling wins
    spelling_of_cell, spellings = pd.factorize(cells)
    found = [position.get(spelling, position.get(spelling_key(spelling), -1)) for spelling in spellings]
    indices = np.array(found, np.int32)[spelling_of_cell]
    if (indices < 0).any():
        first = indices.argmin()
        label = cells.iloc[first]
        raise table.error(cells.index[first], f"the model has no {what} {label!r}. {suggest(label, known[:1000])}")
    return indices, tuple(known)
