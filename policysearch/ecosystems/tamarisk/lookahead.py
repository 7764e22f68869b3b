"""One step of look-ahead on a river: add the treatment that most improves the expected outcome, and repeat."""

from collections.abc import Mapping

import numpy as np

from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.ecosystems.tamarisk.forecast import Forecast
from policysearch.ecosystems.tamarisk.kernels import ERADICATE, PLANT, RESTORE, Rates
from policysearch.ecosystems.tamarisk.model import Tamarisk, require_river
from policysearch.numerics.compute import ONE, Array, kernel

# What a unit of each outcome is worth. Counts are in reaches' worth of slots.
PARAMETERS = (
    Parameter("cost", -0.05, -0.5, 0.0),
    Parameter("tamarisk", -0.5),
    Parameter("tamarisk_height"),
    Parameter("native"),
    Parameter("native_height"),
    Parameter("seedlings_here"),
    Parameter("seedlings_elsewhere"),
    Parameter("reach_clear", 0.0, 0.0, 1.0),
    Parameter("river_clear", 0.0, 0.0, 1.0),
)
MAX_LOOKS = 8  # with more treatments than this in a step, several are added between two looks


class Lookahead(ParametricPolicy):
    kind = "lookahead"
    problem: Tamarisk

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        super().__init__(require_river(problem, self.kind), PARAMETERS, theta)

    def act(self, states: Array, step: int = 0) -> Array:
        problem, menu = self.problem, self.problem.menu(states)
        weights = self.theta.astype(np.float32)
        prices = np.array(problem.prices[:3])
        spending = (weights[0] * prices / max(prices.max(), 1e-12)).astype(np.float32)
        plan, left = menu.empty_plan()
        looks = min(menu.max_treated, MAX_LOOKS)
        for look in range(looks):
            clear = _chance_clear(states, plan, problem.rates)
            view = problem.outlook(states, plan)
            gains = _gains(states, view, *clear, problem.river.height, problem.rates, weights[1:], spending)
            if not menu.extend(plan, left, gains, picks=(menu.max_treated + look) // looks):
                break
        return plan


@kernel
def _chance_clear(states: Array, plan: Array, rates: Rates) -> tuple[Array, Array]:
    """For each reach: what clearing adds to the chance that no tamarisk survives in it, and the chance
    that none survives in any other reach."""
    reaches, episodes = plan.shape
    added, clear, others = np.ones((3, reaches, episodes), np.float32)
    untreated = np.empty(episodes, np.float32)
    for r in range(reaches):
        treated, tamarisk = added[r], states[r]
        untreated[:] = ONE
        for slot in range(int(rates.slots)):
            for e in range(episodes):
                treated[e] *= rates.eradication if slot < tamarisk[e] else ONE
                untreated[e] *= rates.death if slot < tamarisk[e] else ONE
        for e in range(episodes):
            with_clearing, without = treated[e], untreated[e]
            clear[r, e] = with_clearing if (plan[r, e] == ERADICATE) | (plan[r, e] == RESTORE) else without
            treated[e] = with_clearing - without
    running = np.empty(episodes, np.float32)
    for order in (np.arange(reaches), np.arange(reaches - 1, -1, -1)):
        running[:] = ONE
        for reach in order:
            for e in range(episodes):
                others[reach, e] *= running[e]
                running[e] *= clear[reach, e]
    return added, others


@kernel
def _gains(
    states: Array,
    view: Forecast,
    added_clear: Array,
    others_clear: Array,
    height: Array,
    rates: Rates,
    weights: Array,
    spending: Array,
) -> Array:
    """The change in the outcome's worth from adding each treatment to each untreated reach."""
    tamarisk, tamarisk_height, native, native_height, here, elsewhere, reach_clear, river_clear = weights
    reaches, episodes = added_clear.shape
    gains = np.empty((3, reaches, episodes), np.float32)
    for r in range(reaches):
        per_tamarisk, per_native = tamarisk + tamarisk_height * height[r], native + native_height * height[r]
        eradicate, plant, restore = gains[ERADICATE - 1, r], gains[PLANT - 1, r], gains[RESTORE - 1, r]
        eradicating, planting, restoring = spending
        for e in range(episodes):
            invaded = np.float32(states[r, e]) / rates.slots
            removed, per_gap = invaded * (rates.eradication - rates.death), here * view.exposure[r, e]
            cleared = removed * (per_gap - per_tamarisk - elsewhere * view.spread[r, e])
            cleared += added_clear[r, e] * (reach_clear + river_clear * others_clear[r, e])
            replanted = rates.eradication * rates.planting * (per_native - per_gap)
            eradicate[e] = cleared + invaded * eradicating
            restore[e] = cleared + invaded * (restoring + replanted)
        for e in range(episodes):
            empty = ONE - np.float32(states[r, e] + states[reaches + r, e]) / rates.slots
            plant[e] = empty * (planting + rates.planting * (per_native - here * view.risk[r, e]))
    return gains
