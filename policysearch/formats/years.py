"""Transitions and rewards that change from year to year, and finding the axis of years in an array."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.labels import Labels
from policysearch.formats.layouts import Storage, choose_layout, count_faults, several_readings
from policysearch.formats.raw_array import RawArray, describe_shape

YEAR = "year"  # the name of that axis in a layout
Part = TypeVar("Part")


@dataclass
class ByYear(Generic[Part]):
    """The transitions, or the rewards, of each year in turn."""

    parts: list[Part]
    labels: Labels | None = None  # what the user calls the years
    repeats: bool = False  # whether they are the stages of a cycle, such as seasons, so that the first follows the last


def each_year(given: Part | ByYear[Part]) -> list[Part]:
    """The part of each year, or just the one that holds in all years."""
    return given.parts if isinstance(given, ByYear) else [given]


def has_years(layout: str | None) -> bool:
    """Whether a layout names an axis of years."""
    return YEAR in str(layout).lower().split("_")


def split_layout(raw: RawArray, layout: str, setting: str) -> tuple[int, str]:
    """The axis of years that a layout names, and the layout of one year.

    Args:
        setting: where the layout comes from, for a message.
    """
    names = layout.lower().split("_")
    place = names.index(YEAR)
    n_axes = len(raw.shape)
    is_blocks = (len(names), n_axes) == (4, 3) and place in (0, 3)  # each year is a matrix of blocks
    if n_axes < 2 or not (len(names) == n_axes or is_blocks):
        raise PolicySearchError(
            f"{setting} is {layout}, but the array is {describe_shape(raw.shape)}; name each of its axes once."
        )
    names.remove(YEAR)
    return min(place, n_axes - 1), "_".join(names)


def with_year(layout: str, axis: int) -> str:
    """The layout with an axis of years at this place.

    >>> with_year("from_to_action", 3)
    'from_to_action_year'
    """
    names = layout.split("_")
    names.insert(axis, YEAR)
    return "_".join(names)


def read_yearly_transitions(raw: RawArray, layout: str | None) -> tuple[ByYear[Entries], Storage]:
    """Each year's entries, and how they were stored. With no `layout`, the years are the first axis or the last."""
    if layout is None:
        layout = _infer_layout(raw)
    elif not has_years(layout):
        raise PolicySearchError(
            f"The transitions are {describe_shape(raw.shape)}, and problem.layout names three axes; add the years, as "
            "in problem.layout=from_to_action_year."
        )
    axis, of_one_year = split_layout(raw, layout, "problem.layout")
    years = raw.slices(axis)
    of_one_year = choose_layout(years[0], of_one_year)
    storage = Storage(of_one_year, years[0].shape, years[0].per_action, year_axis=layout.lower().split("_").index(YEAR))
    return ByYear([year.read(of_one_year) for year in years], raw.labels[axis]), storage


def describe_storage(storage: Storage) -> str:
    """A note on how the transitions were stored."""
    if storage.pairs is not None:
        return "one row per state and action"
    if storage.year_axis is None:
        return f"layout {storage.layout}"
    return f"layout {with_year(storage.layout, storage.year_axis)}"


def _infer_layout(raw: RawArray) -> str:
    """The one layout of four axes under which every year's rows sum to 1, or else the nearest."""
    faults: dict[str, int] = {}
    errors = []
    for axis in (3, 0):
        try:
            of_one_year = count_faults(raw.slices(axis))
        except PolicySearchError as error:  # under this reading, the labels of the states disagree
            errors.append(error)
        else:
            faults |= {with_year(layout, axis): count for layout, count in of_one_year.items()}
    if not faults:
        raise next(iter(errors), None) or PolicySearchError(
            f"The transitions are {describe_shape(raw.shape)}; with four axes they need two of states, one of actions "
            "and one of years. Unless the years are first or last, name the axes with problem.layout."
        )
    sound = [layout for layout in faults if faults[layout] == 0]
    swap = {YEAR: "action", "action": YEAR}
    for layout in sound.copy():
        length = dict(zip(layout.split("_"), raw.shape, strict=True))
        swapped = "_".join(swap.get(name, name) for name in length)
        if length[YEAR] == length["action"] > 1 and swapped not in sound:  # row sums cannot tell years from actions
            sound.append(swapped)
    if len(sound) > 1:
        raise several_readings(raw, sound)
    return min(faults, key=lambda layout: faults[layout])
