"""Deciding whether an array of rewards has an axis of years, and reading it under a layout that the user gives."""

from contextlib import suppress
from typing import Any, TypeAlias

from policysearch.errors import PolicySearchError
from policysearch.formats.entries import Entries
from policysearch.formats.layouts import LAYOUTS, Storage
from policysearch.formats.raw_array import RawArray, describe_shape
from policysearch.formats.years import ByYear, each_year, has_years, split_layout
from policysearch.problems.tabular.rewards import RewardTable, read_rewards

Rewards: TypeAlias = RewardTable | Entries  # of one year
SETTING = "problem.reward_layout"


def read_any_rewards(
    given: Any,
    transitions: Entries | ByYear[Entries],
    storage: Storage | None,
    *,
    horizon: int | None,
    layout: str | None,
    notes: list[str],
) -> Rewards | ByYear[Rewards]:
    """The rewards for all years, or for each. With no `layout`, any years are the first axis or the last.

    Args:
        storage: how the transitions were stored, if they came from an array.
        notes: gains a note where a convention settled what the axes are.
    """
    if isinstance(given, RewardTable | Entries | ByYear):
        return given
    raw = RawArray.of(given, "rewards")
    model = each_year(transitions)[0]
    if layout is not None:
        return _read_as_told(raw, str(layout).lower(), model)

    is_yearly = isinstance(transitions, ByYear)
    n_years = len(each_year(transitions)) if is_yearly else horizon
    axes = _possible_year_axes(raw, model, storage)
    fitting = [axis for axis in axes if raw.shape[axis] == n_years]
    try:
        constant = read_rewards(raw, model, storage)
    except PolicySearchError as error:
        if not fitting:
            raise _with_hint(error, raw, axes, n_years) from None
    else:
        if not fitting or isinstance(constant, RewardTable):
            return constant
        is_like_transitions = storage is not None and raw.shape == storage.shape
        if is_like_transitions and not is_yearly:
            notes.append(f"the rewards are stored like the transitions (if they change by year, set {SETTING})")
            return constant
        if is_like_transitions or not is_yearly:
            raise _ambiguous(raw, "the next state or the year")

    has_years_inside = storage is not None and storage.year_axis in (1, 2)
    if has_years_inside and len(raw.shape) == 3 and model.n_actions == n_years:
        raise _ambiguous(raw, "years and actions in either order")
    if len(fitting) > 1:
        if storage is None or storage.year_axis not in (0, 3) or raw.per_action:
            raise _ambiguous(raw, "years along the first axis or the last")
        fitting = [0 if storage.year_axis == 0 else len(raw.shape) - 1]  # at the same end as in the transitions
    (axis,) = fitting
    return ByYear([read_rewards(year, model, storage) for year in raw.slices(axis)], raw.labels[axis])


def _possible_year_axes(raw: RawArray, model: Entries, storage: Storage | None) -> list[int]:
    """The axes along which each slice has a shape that rewards can have. They are the two ends, or the transitions'."""
    n_axes = len(raw.shape)
    if n_axes < 2 or 0 in raw.shape:
        return []
    candidates = [n_axes - 1, 0]
    if n_axes == 4 and storage is not None and storage.year_axis is not None:
        candidates = [storage.year_axis]
    axes = []
    for axis in candidates:
        with suppress(PolicySearchError):
            read_rewards(raw.first_slice(axis), model, storage)
            axes.append(axis)
    return axes


def _with_hint(error: PolicySearchError, raw: RawArray, axes: list[int], n_years: int | None) -> PolicySearchError:
    """The error for rewards that fit no reading, with a remedy if they may be for another number of years."""
    if not axes:
        return error
    found = raw.shape[axes[0]]
    wanted = "" if n_years is None else f", and the model has {n_years:,}"
    return PolicySearchError(f"{error} If they are for {found:,} years{wanted}, it needs problem.horizon={found}.")


def _ambiguous(raw: RawArray, readings: str) -> PolicySearchError:
    return PolicySearchError(
        f"The rewards ({describe_shape(raw.shape)}) may go by {readings}; name their axes in order with from, "
        f"action, to and year, as in {SETTING}=from_action_year."
    )


def _read_as_told(raw: RawArray, layout: str, model: Entries) -> Rewards | ByYear[Rewards]:
    if not has_years(layout):
        return _read_one_year(raw, layout, model)
    axis, of_one_year = split_layout(raw, layout, SETTING)
    return ByYear([_read_one_year(year, of_one_year, model) for year in raw.slices(axis)], raw.labels[axis])


def _read_one_year(raw: RawArray, layout: str, model: Entries) -> Rewards:
    sizes = model.n_states, model.n_actions
    if layout in LAYOUTS and raw.sizes(layout) == sizes:
        return raw.read(layout)
    if layout == "from" and raw.shape in ((model.n_states,), (model.n_states, 1)):
        return RewardTable(raw.dense().reshape(-1, 1), state_labels=raw.labels[0])
    if layout == "from_action" and raw.shape == sizes:
        return RewardTable(raw.dense(), state_labels=raw.labels[0], action_labels=raw.labels[1])
    if layout == "action_from" and raw.shape == sizes[::-1]:
        return RewardTable(raw.dense().T, state_labels=raw.labels[1], action_labels=raw.labels[0])
    raise PolicySearchError(
        f"A year's rewards are {describe_shape(raw.shape)}, which is not {layout} for {sizes[0]:,} states and "
        f"{sizes[1]:,} actions; in {SETTING}, name the axes in order with from, action, to and year."
    )
