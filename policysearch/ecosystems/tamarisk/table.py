"""Reading a river from a user's table, as typed or as a GIS exports it."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.core.text import as_labels, counted
from policysearch.ecosystems.tamarisk.constants import PER_REACH, check_constant
from policysearch.errors import PolicySearchError, suggest
from policysearch.formats.account import Account, Meaning
from policysearch.formats.labels import column_key
from policysearch.formats.places import PlaceTable, find_places
from policysearch.formats.sources import read_grid
from policysearch.formats.tables import Columns, Table, columns_in, is_blank, with_header
from policysearch.numerics.compute import Array

TYPED: Columns = {
    "reach": ("reach", "reach_name", "reach_id", "name", "id", "from"),
    "flows_into": ("flows_into", "flows_to", "downstream", "to"),
}
EXPORTED: tuple[Columns, ...] = (  # by HydroRIVERS, NHDPlus in its two ways, and TauDEM
    {"reach": ("hyriv_id", *TYPED["reach"]), "flows_into": ("next_down",)},
    {"reach": ("comid", *TYPED["reach"]), "flows_into": ("tocomid",)},
    {"reach": ("hydroseq",), "flows_into": ("dnhydroseq",)},
    {"reach": ("linkno",), "flows_into": ("dslinkno",)},
)
REACH_HEADINGS = tuple(dict.fromkeys(name for columns in (TYPED, *EXPORTED) for name in columns["reach"]))
OUTLET_CODE = r"(0|-1)([.,]0+)?"
SHAPEFILE_WIDTH = 10  # the characters to which it cuts a heading
CONSTANT = Meaning(
    "a constant of the model",
    remedy="name it after a setting, such as slots or eradicate_cost, or set problem.shape_only=true",
)
MEANINGS = {
    CONSTANT: "slot slots cost costs price budget death eradication planting seeds exogenous competition upstreamrate "
    "downstreamrate maxtreated discount horizon " + " ".join(column_key(name[:SHAPEFILE_WIDTH]) for name in PER_REACH)
}


class Basin(NamedTuple):
    """The arguments of `River`."""

    names: tuple[str, ...]
    flows_into: tuple[int, ...]
    constants: dict[str, tuple[float, ...]]
    notes: tuple[str, ...]


def read_basin(path: str | Path, outlet: object = None, shape_only: bool = False) -> Basin:
    """The reaches that drain through `outlet`, which a table of just one basin need not name.

    With `shape_only`, no column is read as a constant.
    """
    account = Account()
    table = _read_table(path, account, shape_only)
    below = find_places(table.cells["flows_into"], table.names)  # -1 where the river leaves the table
    root = _only_outlet(table, below) if outlet is None else _named_outlet(table, outlet)

    kept = np.ones(len(below), bool)
    if outlet is not None:
        kept = _drains_through(root, below)
        if not kept.all():
            account.leave(table.path, f"{counted((~kept).sum(), 'reach', 'reaches')} outside this basin")
    if root is not None:
        leaves_for = table.cells["flows_into"].iloc[[root]]
        if below[root] < 0 and not _marks_outlet(leaves_for).all():
            account.notes.append(f"the outlet is {table.names.iloc[root]!r}, as {leaves_for.item()!r} is not a reach")
        if not kept[below[root]]:  # otherwise it lies on a cycle, which `River` names
            below[root] = -1

    new_positions = np.cumsum(kept) - 1
    flows_into = np.where(below < 0, -1, new_positions[below])[kept]
    basin = table.rows(kept)
    constants = {name: _read_constant(basin, name) for name in PER_REACH if name in basin.cells}
    if constants:
        account.notes.append(f"each reach's {', '.join(constants)} from the table, and not from the settings")
    return Basin(tuple(basin.cells["reach"]), tuple(flows_into.tolist()), constants, account.close())


def _read_table(path: str | Path, account: Account, shape_only: bool) -> PlaceTable:
    styles = TYPED, *EXPORTED
    any_style = {column: [name for style in styles for name in style[column]] for column in TYPED}
    grid = read_grid(path, any_style, account)
    columns = max(styles, key=lambda style: len(columns_in(grid, style)))
    constants = () if shape_only else PER_REACH
    table = with_header(grid, columns, {name: [name] for name in constants})
    return PlaceTable.named_by(table.reading(columns, constants, meanings={} if shape_only else MEANINGS), "reach")


def _marks_outlet(cells: pd.Series) -> pd.Series:
    return cells.map(is_blank) | cells.str.fullmatch(OUTLET_CODE)


def _only_outlet(table: PlaceTable, below: Array) -> int | None:
    """The one reach whose water leaves the table. With none, the river has a cycle, which `River` names."""
    roots = np.flatnonzero(below < 0)
    if len(roots) <= 1:
        return int(roots[0]) if len(roots) else None
    names = table.names.iloc[roots]
    listed = ", ".join(map(repr, names.head(5))) + (", ..." if len(roots) > 5 else "")
    several = f"{len(roots):,} outlets ({listed})"
    remedy = f"choose one basin, as with problem.outlet={_quoted(names.iloc[0])}"
    targets = table.cells["flows_into"].iloc[roots]
    for line, target in targets[~_marks_outlet(targets)].head(1).items():
        hint = "" if target[-1].isdigit() else f" {suggest(target, table.names.head(1000), 8)}"
        raise table.error(
            line,
            f"it flows into {target!r}, which is not a reach, so there are {several}; correct it, or {remedy}.{hint}",
        )
    raise PolicySearchError(f"{table.path} has {several}; {remedy}.")


def _quoted(name: str) -> str:
    """As a shell and Hydra need it."""
    return name if name.isascii() and name.isalnum() else f"\"'{name}'\""


def _named_outlet(table: PlaceTable, outlet: object) -> int:
    (name,) = as_labels([outlet])
    position = int(find_places(pd.Series([name]), table.names)[0])
    if position < 0:
        raise PolicySearchError(
            f"problem.outlet is {name!r}, which is not a reach of {table.path}; name the basin's lowest reach. "
            + suggest(name, table.names.head(1000), 8)
        )
    return position


def _drains_through(outlet: int | None, below: Array) -> Array:
    """For each reach, whether its way down passes the outlet. Each round doubles how far down every reach looks."""
    reaches = np.arange(len(below))
    ahead = np.where((below < 0) | (reaches == outlet), reaches, below)
    for _ in range(len(below).bit_length()):
        ahead = ahead[ahead]
    return ahead == outlet


def _read_constant(table: Table, name: str) -> tuple[float, ...]:
    values = table.numbers(name, whole=name == "slots")
    for line, value in pd.Series(values, table.cells.index).drop_duplicates().items():
        try:
            check_constant(name, value, label=name)
        except PolicySearchError as error:
            raise table.error(line, str(error), name) from None
    return tuple(values.tolist())
