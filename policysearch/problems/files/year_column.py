"""A column of years in a table of transitions or rewards."""

import numpy as np
import pandas as pd

from policysearch.core.text import as_labels
from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels
from policysearch.formats.tables import Table
from policysearch.formats.years import ByYear
from policysearch.numerics.compute import Array


def rows_by_year(table: Table) -> tuple[list[Array], Labels]:
    """The positions of each year's rows, and the years. They must be whole numbers with none left out."""
    years = table.numbers("year", whole=True)
    distinct = np.unique(years)
    labels = as_labels(distinct.tolist())
    is_gap = np.diff(distinct) != 1
    if is_gap.any():
        gap = int(is_gap.argmax())
        raise PolicySearchError(
            f"In {table.path}, the year after {labels[gap]} is {labels[gap + 1]}; give rows for every year, numbered "
            "in steps of 1."
        )
    positions = pd.Series(years).groupby(years).indices
    return [positions[year] for year in distinct], labels


def split_years(entries: Entries, table: Table) -> ByYear[Entries]:
    """Each year's entries, where entry i is row i of the table."""
    years, labels = rows_by_year(table)
    parts = [
        entries._replace(
            states=entries.states[rows],
            actions=entries.actions[rows],
            successors=entries.successors[rows],
            values=entries.values[rows],
            ends=None if entries.ends is None else entries.ends[rows],
        )
        for rows in years
    ]
    return ByYear(parts, labels)
