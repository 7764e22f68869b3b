"""What policies read of each reach: features for `priority` and `mlp`, and conditions for readable rules."""

from typing import TYPE_CHECKING

import numpy as np

from policysearch.core.site_features import SiteFeatures, Weight, weights_on
from policysearch.core.variables import Variable
from policysearch.ecosystems.tamarisk.constants import reach_rates
from policysearch.ecosystems.tamarisk.forecast import forecast
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE
from policysearch.numerics.compute import ONE, TILE, Array, kernel, wide_vectors

if TYPE_CHECKING:
    from policysearch.ecosystems.tamarisk.model import Tamarisk

FEATURES = ("base", "tamarisk", "native", "height", "exposure", "need", "spread", "risk")
UNEVEN_FEATURES = ("size", "damage", "relief", "cost", "extra_cost", "planting_cost")
CLEARING = ERADICATE, RESTORE
WEIGHTS = {  # a search starts from eradicating in invaded reaches, in no particular order
    "clear_base": Weight("base", CLEARING, initial=1.0, low=0.0, high=2.5),
    **weights_on("clear", CLEARING, ["tamarisk", "native", "height", "exposure", "spread"]),
    "restore_base": Weight("base", (RESTORE,), low=-0.3, high=0.1),
    "restore_exposure": Weight("exposure", (RESTORE,)),
    "restore_need": Weight("need", (RESTORE,), low=0.0, high=2.0),
    "plant_base": Weight("base", (PLANT,), initial=-0.5, low=-1.5, high=0.5),
    "plant_risk": Weight("risk", (PLANT,)),
}
UNEVEN_WEIGHTS = {
    **weights_on("clear", CLEARING, ["size", "damage"]),
    "clear_relief": Weight("relief", CLEARING, low=0.0, high=2.0),
    "clear_cost": Weight("cost", CLEARING, low=-2.0, high=0.5),
    "restore_extra_cost": Weight("extra_cost", (RESTORE,), low=-2.0, high=0.5),
    "plant_cost": Weight("planting_cost", (PLANT,), low=-2.0, high=0.5),
}


def reach_features(problem: "Tamarisk") -> SiteFeatures:
    """Each reach as it would be if nothing were done. Where reaches differ, also their sizes and costs."""
    river = problem.river
    names = FEATURES + UNEVEN_FEATURES if problem.uneven else FEATURES
    differences = _Differences(problem) if problem.uneven else None

    def compute(states: Array) -> Array:
        features = np.empty((len(names), len(river), states.shape[1]), np.float32)
        _write_features(states, river.order, river.below, river.height, problem.rates, features)
        if differences:
            differences.write(features)
        return features

    return SiteFeatures(names, compute, WEIGHTS | UNEVEN_WEIGHTS if problem.uneven else WEIGHTS)


class _Differences:
    """The `UNEVEN_FEATURES`. Each is 1 for a fully invaded, or empty, reach that is among the largest or dearest."""

    def __init__(self, problem: "Tamarisk") -> None:
        each = {name: values[:, None] for name, values in problem.per_reach.items()}
        slots = each["slots"]
        slot_damage = each["tamarisk_slot_cost"] * slots
        worst_damage = each["invaded_reach_cost"] + slot_damage
        eradicating = each["eradicate_cost"] * slots
        replanting = (each["restore_cost"] - each["eradicate_cost"]) * slots
        planting = each["plant_cost"] * slots
        self.size = _relative(slots, slots)
        self.reach_damage = _relative(each["invaded_reach_cost"], worst_damage)
        self.slot_damage = _relative(slot_damage, worst_damage)
        self.eradicating = _relative(eradicating, eradicating)
        self.replanting = _relative(replanting, replanting)
        self.planting = _relative(planting, planting)
        self.log_clearance = (slots * np.log(np.maximum(each["eradication_success"], 1e-12))).astype(np.float32)

    def write(self, features: Array) -> None:
        """Fill the last rows from the shares of tamarisk and natives."""
        tamarisk, native = features[FEATURES.index("tamarisk")], features[FEATURES.index("native")]
        size, damage, relief, cost, extra_cost, planting_cost = features[len(FEATURES) :]
        size[:] = self.size
        damage[:] = self.reach_damage + self.slot_damage * tamarisk
        relief[:] = damage * np.exp(np.maximum(self.log_clearance * tamarisk, -30))
        cost[:] = self.eradicating * tamarisk
        extra_cost[:] = self.replanting * tamarisk
        planting_cost[:] = self.planting * (1 - tamarisk - native)


def _relative(values: Array, scale: Array) -> Array:
    """Against the 95th percentile of the scale, so that one huge reach does not flatten all others."""
    sizes = np.abs(scale)
    unit = np.quantile(sizes, 0.95, method="higher") or sizes.max() or 1
    return (values / unit).astype(np.float32)


@kernel
def _write_features(states: Array, order: Array, below: Array, height: Array, rates: Array, features: Array) -> None:
    """Fill the first rows of `features` with the `FEATURES`, a tile of episodes at a time."""
    wide_vectors()
    reaches, episodes = len(order), states.shape[1]
    for first in range(0, episodes, TILE):
        count = min(TILE, episodes - first)
        tile = np.empty((2 * reaches, count), np.int32)
        for row in range(2 * reaches):
            for i in range(count):
                tile[row, i] = states[row, np.uint64(first + i)]
        exposure, shelter, risk, spread = forecast(tile, np.zeros((reaches, count), np.int32), order, below, rates)
        for r in range(reaches):
            per_slot = ONE / reach_rates(rates, r).slots
            for i in range(count):
                features[0, r, np.uint64(first + i)] = ONE
                features[3, r, np.uint64(first + i)] = height[r]
            for i in range(count):
                features[1, r, np.uint64(first + i)] = np.float32(tile[r, i]) * per_slot
                features[2, r, np.uint64(first + i)] = np.float32(tile[reaches + r, i]) * per_slot
            for i in range(count):
                features[4, r, np.uint64(first + i)] = exposure[r, i]
                features[5, r, np.uint64(first + i)] = ONE - shelter[r, i]
            for i in range(count):
                empty = ONE - np.float32(tile[r, i]) * per_slot - np.float32(tile[reaches + r, i]) * per_slot
                features[6, r, np.uint64(first + i)] = spread[r, i] / (ONE + spread[r, i])
                features[7, r, np.uint64(first + i)] = risk[r, i] * empty


def reach_conditions(problem: "Tamarisk", states: Array) -> list[tuple[Variable, Array]]:
    """What a ranger can count in a reach and beside it."""
    river = problem.river
    tamarisk, native = states.reshape(2, len(river), -1)
    empty = problem.reach_slots[:, None] - tamarisk - native
    invaded = tamarisk > 0
    invaded_upstream = np.zeros_like(tamarisk)
    for reach in river.order[:0:-1]:
        invaded_upstream[river.below[reach]] += invaded_upstream[reach] + invaded[reach]

    def just_below(counts: Array) -> Array:
        return counts[river.below] * (river.below >= 0)[:, None]

    most_slots, all_slots = int(problem.reach_slots.max()), int(problem.reach_slots.sum())
    conditions = {
        "tamarisk here": (most_slots, tamarisk),
        "natives here": (most_slots, native),
        "empty slots here": (most_slots, empty),
        "reaches below": (len(river), river.depth[:, None]),
        "invaded reaches upstream": (len(river), invaded_upstream),
        "invaded reaches in all": (len(river), invaded.sum(axis=0)),
        "tamarisk just below": (most_slots, just_below(tamarisk)),
        "natives just below": (most_slots, just_below(native)),
        "empty slots just below": (most_slots, just_below(empty)),
        "tamarisk just above": (all_slots, problem.sites.around(tamarisk)),
        "natives just above": (all_slots, problem.sites.around(native)),
    }
    return [(Variable(name, 0, high), values) for name, (high, values) in conditions.items()]
