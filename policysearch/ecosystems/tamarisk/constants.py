"""The constants that can differ between reaches: their limits, and the tables in which kernels get them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array, in_place

MAX_SLOTS = 1000
COSTS = ("eradicate_cost", "plant_cost", "restore_cost", "invaded_reach_cost", "tamarisk_slot_cost")
LIMITS: dict[str, dict[str, Any]] = {  # as arguments of `check_number`
    "upstream_rate": {"low": 0, "high": 0.5, "below": True},
    "downstream_rate": {"low": 0, "high": 1, "below": True},
    "competition": {"low": 1e-6, "high": 1e6},
    **{name: {"low": 0, "high": 1} for name in ("death_rate", "eradication_success", "planting_success")},
    **{name: {"low": 0, "high": 1e12} for name in ("seeds_per_plant", "exogenous_tamarisk", "exogenous_native")},
    **{name: {"low": 0, "high": 1e15} for name in COSTS},
}
PER_REACH = ("slots", *LIMITS)


class Rates(NamedTuple):
    """One reach's constants of a step. A table of rates has these as its columns, and a row for each reach."""

    slots: Any
    death: Any
    eradication: Any
    planting: Any
    upstream: Any
    downstream: Any
    fecundity: Any  # the seeds that a plant here sheds on its own reach, as a share of the most in any reach
    seeds: Any  # that one slot here gets from a plant here, if its fecundity is 1
    outside_tamarisk: Any  # seeds per slot
    outside_native: Any
    competition: Any


class Prices(NamedTuple):
    """One reach's `COSTS`. A table of prices has these as its columns, and a row for each reach."""

    eradicate: float
    plant: float
    restore: float
    invaded_reach: float
    tamarisk_slot: float


UPSTREAM, DOWNSTREAM, FECUNDITY = map(Rates._fields.index, ("upstream", "downstream", "fecundity"))


def check_constant(name: str, value: object, label: str) -> None:
    """Refuse a value outside the limits of this constant. `label` is what the message calls it."""
    if name == "slots":
        check_count(label, value, 1, MAX_SLOTS)
    else:
        check_number(label, value, **LIMITS[name])


def rate_table(constants: Mapping[str, Array]) -> Array:
    """(reaches, the fields of `Rates`), from an array (reaches,) of each of `PER_REACH`."""
    slots = constants["slots"]
    up, down = constants["upstream_rate"], constants["downstream_rate"]
    staying = (1 - 2 * up) * (1 - down) / (1 - up * down)  # the chance that a seed lands in its own reach
    shed = constants["seeds_per_plant"] * staying
    columns = Rates(
        slots=slots,
        death=constants["death_rate"],
        eradication=constants["eradication_success"],
        planting=constants["planting_success"],
        upstream=up,
        downstream=down,
        fecundity=shed / shed.max() if shed.any() else np.ones(len(shed)),
        seeds=shed.max() / slots,
        outside_tamarisk=constants["exogenous_tamarisk"] / slots,
        outside_native=constants["exogenous_native"] / slots,
        competition=constants["competition"],
    )
    return np.column_stack(columns)


def price_table(constants: Mapping[str, Array]) -> Array:
    """(reaches, the fields of `Prices`)"""
    return np.column_stack([constants[name] for name in COSTS])


@in_place
def reach_rates(table: Array, reach: int) -> Rates:
    """A row as plain numbers, which stay in registers while a kernel loops over episodes."""
    row = table[reach]
    return Rates(row[0], row[1], row[2], row[3], row[4], row[5], row[6], row[7], row[8], row[9], row[10])


@in_place
def reach_prices(table: Array, reach: int) -> Prices:
    row = table[reach]
    return Prices(row[0], row[1], row[2], row[3], row[4])
