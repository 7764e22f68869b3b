"""What policies read of each reach: features for `priority` and `mlp`, and conditions for readable rules."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from policysearch.core.site_conditions import SiteReading
from policysearch.core.site_features import SiteFeatures, Weight, weights_on
from policysearch.core.variables import Variable
from policysearch.ecosystems.tamarisk.constants import reach_rates
from policysearch.ecosystems.tamarisk.forecast import forecast
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE
from policysearch.numerics.compute import ONE, TILE, Array, kernel, wide_vectors

if TYPE_CHECKING:
    from policysearch.ecosystems.tamarisk.model import Tamarisk

Count = Callable[[Array], Array]  # from states to a number for each reach

FEATURES = ("base", "tamarisk", "native", "height", "exposure", "need", "spread", "risk")
UNEVEN_FEATURES = ("size", "damage", "relief", "cost", "extra_cost", "planting_cost")
CLEARING = ERADICATE, RESTORE
WEIGHTS = {  # a search starts from eradicating in invaded reaches, in no particular order
    "clear_base": Weight("base", CLEARING, initial=1.0, low=0.0, high=2.5),
    **weights_on("clear", CLEARING, ["tamarisk", "native", "height", "exposure", "spread"]),
    "restore_base": Weight("base", (RESTORE,), low=-0.3, high=0.1),
    "restore_exposure": Weight("exposure", (RESTORE,)),
    "restore_need": Weight("need", (RESTORE,), low=-1.0, high=2.0),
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
WORDS = {
    "tamarisk": "much tamarisk",
    "native": "many natives",
    "height": "being far from the outlet",
    "exposure": "tamarisk seed arriving from other reaches",
    "need": "too few natives around to fill a gap",
    "spread": "tamarisk that seeds other reaches",
    "risk": "empty slots that tamarisk is likely to take",
    "size": "many slots",
    "damage": "costly damage",
    "relief": "damage that one treatment is likely to end",
    "cost": "a high cost of eradicating",
    "extra_cost": "a high extra cost of restoring",
    "planting_cost": "a high cost of planting",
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

    return SiteFeatures(names, compute, WEIGHTS | UNEVEN_WEIGHTS if problem.uneven else WEIGHTS, words=WORDS)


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


def reach_conditions(problem: "Tamarisk") -> list[SiteReading]:
    """What a ranger can count in a reach and beside it."""
    river = problem.river
    reaches = len(river)
    slots = problem.reach_slots[:, None].astype(np.int32)
    has_below = (river.below >= 0)[:, None]

    def tamarisk(states: Array) -> Array:
        return states[:reaches]

    def natives(states: Array) -> Array:
        return states[reaches:]

    def empty(states: Array) -> Array:
        return slots - tamarisk(states) - natives(states)

    def just_below(count: Count) -> Count:
        return lambda states: count(states)[river.below] * has_below

    def just_above(count: Count) -> Count:
        return lambda states: _sum_above(count(states), river.order, river.below, False)

    def nearby(count: Count) -> Count:
        """In the reaches that touch it: those just above, the one just below, and the others that flow into that."""

        def total(states: Array) -> Array:
            own = count(states)
            above = _sum_above(own, river.order, river.below, False)
            return above + ((own + above)[river.below] - own) * has_below

        return total

    def invaded_upstream(states: Array) -> Array:
        return _sum_above(np.minimum(tamarisk(states), 1), river.order, river.below, True)

    most_slots = int(slots.max())
    most_above = int(problem.sites.around(slots).max())
    most_nearby = int(nearby(lambda _: slots)(slots).max())
    counts: dict[str, tuple[int, Count]] = {
        "tamarisk here": (most_slots, tamarisk),
        "natives here": (most_slots, natives),
        "empty slots here": (most_slots, empty),
        "reaches below": (reaches, lambda _: river.depth[:, None]),
        "invaded reaches upstream": (reaches, invaded_upstream),
        "invaded reaches in all": (reaches, lambda states: np.minimum(tamarisk(states), 1).sum(axis=0)),
        "tamarisk just below": (most_slots, just_below(tamarisk)),
        "natives just below": (most_slots, just_below(natives)),
        "empty slots just below": (most_slots, just_below(empty)),
        "tamarisk just above": (most_above, just_above(tamarisk)),
        "natives just above": (most_above, just_above(natives)),
    }
    wider_counts: dict[str, tuple[int, Count]] = {
        "tamarisk nearby": (most_nearby, nearby(tamarisk)),
        "natives nearby": (most_nearby, nearby(natives)),
        "empty slots nearby": (most_nearby, nearby(empty)),
        "natives in all": (int(slots.sum()), lambda states: natives(states).sum(axis=0)),
    }
    readings = []
    for name, (high, count) in (counts | wider_counts).items():
        readings.append(SiteReading(Variable(name, 0, high, whole=True), count, for_trees=name in counts))
    return readings + _money_readings(problem) if problem.uneven else readings


def _money_readings(problem: "Tamarisk") -> list[SiteReading]:
    """Where reaches differ: what eradicating costs now, and a step's damage for each unit of that.

    That ratio is also given times the slots and the distance from the outlet (1 at the outlet), which was the best
    single order of those tried on two deep rivers.
    """
    each = {name: values[:, None] for name, values in problem.per_reach.items()}
    prices = each["eradicate_cost"]
    least_cost = prices[prices > 0].min(initial=np.inf) / 1000 if prices.any() else 1.0  # for where it is free

    def cost(states: Array) -> Array:
        return prices * states[: len(prices)]

    def damage_per_cost(states: Array) -> Array:
        tamarisk = states[: len(prices)]
        damage = each["invaded_reach_cost"] * (tamarisk > 0) + each["tamarisk_slot_cost"] * tamarisk
        return damage / np.maximum(cost(states), least_cost)

    usual_ratio = float(np.median(damage_per_cost(np.ones(prices.shape))))
    stakes = each["slots"] * (problem.river.depth[:, None] + 1)
    weighted = Variable("damage per cost x slots x distance", 0, usual_ratio * float(np.median(stakes)))
    readers: dict[Variable, Count] = {
        Variable("cost to eradicate", 0, float(cost(each["slots"]).max())): cost,
        Variable("damage per cost", 0, usual_ratio): damage_per_cost,
        weighted: lambda states: damage_per_cost(states) * stakes,
    }
    return [SiteReading(variable, read, for_trees=False) for variable, read in readers.items()]


@kernel
def _sum_above(counts: Array, order: Array, below: Array, all_the_way: bool) -> Array:
    """For each reach, the sum over those that flow into it, or `all_the_way`, over all that lie upstream."""
    sums = np.zeros(counts.shape, np.int32)
    for reach in order[:0:-1]:
        own, upstream, next_down = counts[reach], sums[reach], sums[below[reach]]
        for e in range(len(own)):
            next_down[e] += own[e] + all_the_way * upstream[e]
    return sums
