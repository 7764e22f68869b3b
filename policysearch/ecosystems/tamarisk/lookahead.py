"""One step of look-ahead on a river: add the treatment that most improves the expected outcome, and repeat."""

from collections.abc import Mapping

import numpy as np

from policysearch.core.policy import Parameter, ParametricPolicy
from policysearch.core.problem import Problem
from policysearch.ecosystems.tamarisk.constants import reach_rates
from policysearch.ecosystems.tamarisk.forecast import Forecast, forecast
from policysearch.ecosystems.tamarisk.model import Tamarisk, require_river
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE
from policysearch.numerics.compute import ONE, Array, kernel
from policysearch.policies.preferences import WEIGHTS_NOTE, favours_and_avoids

# What a unit of each outcome is worth. Counts are in slots, divided by those of an average reach.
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
WORDS = {
    "cost": "spending",
    "tamarisk": "tamarisk left standing",
    "tamarisk_height": "tamarisk left far from the outlet",
    "native": "natives",
    "native_height": "natives far from the outlet",
    "seedlings_here": "tamarisk seedlings in the treated reach",
    "seedlings_elsewhere": "tamarisk seedlings in other reaches",
    "reach_clear": "the chance of clearing the reach",
    "river_clear": "the chance of clearing the whole river",
}
MAX_LOOKS = 8  # with more treatments than this in a step, several are added between two looks


class Lookahead(ParametricPolicy):
    """An outcome is worth the sum of its `PARAMETERS`, each times its weight.

    >>> river = ps.Tamarisk(reaches=3, max_treated=1)
    >>> only_reach_2_invaded = np.array([[0], [0], [1], [1], [1], [0]], np.int32)
    >>> river.actions.describe(Lookahead(river).act(only_reach_2_invaded)[:, 0])
    'eradicate reach 2'
    """

    kind = "lookahead"
    problem: Tamarisk

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        problem = require_river(problem, self.kind)
        super().__init__(problem, PARAMETERS, theta)
        damage = problem.per_reach["invaded_reach_cost"]
        self._stakes = (damage / damage.mean() if damage.any() else damage + 1).astype(np.float32)
        self._mean_slots = np.float32(problem.reach_slots.mean())

    def act(self, states: Array, step: int = 0) -> Array:
        problem, river = self.problem, self.problem.river
        weights = self.theta.astype(np.float32)
        prices = problem.prices[:, :3]
        spending = (weights[0] * prices / max(prices.mean(axis=0).max(), 1e-12)).astype(np.float32)
        menu = problem.menu(states)
        plan, left = menu.empty_plan()
        looks = min(menu.max_treated, MAX_LOOKS)
        for look in range(looks):
            added_clear, others_clear = _chance_clear(states, plan, problem.rates)
            gains = _gains(
                states,
                view=forecast(states, plan, river.order, river.below, problem.rates),
                added_clear=added_clear,
                others_clear=others_clear,
                height=river.height,
                stakes=self._stakes,
                mean_slots=self._mean_slots,
                rates=problem.rates,
                weights=weights[1:],
                spending=spending,
            )
            if not menu.extend(plan, left, gains, picks=(menu.max_treated + look) // looks):
                break
        return plan

    def describe(self) -> list[str]:
        weights = {WORDS[name]: weight for name, weight in self.named_theta.items()}
        heading = (
            "add the treatment that most improves the expected outcome, and repeat while one does and limits allow"
        )
        return [heading, "in judging an outcome it", *favours_and_avoids(weights), WEIGHTS_NOTE]


@kernel
def _chance_clear(states: Array, plan: Array, rates: Array) -> tuple[Array, Array]:
    """For each reach: what clearing adds to the chance that no tamarisk survives in it, and the chance
    that none survives in any other reach."""
    reaches, episodes = plan.shape
    added, clear, others = np.ones((3, reaches, episodes), np.float32)
    untreated = np.empty(episodes, np.float32)
    for r in range(reaches):
        rate = reach_rates(rates, r)
        treated = added[r]
        tamarisk = states[r]
        untreated[:] = ONE
        for slot in range(int(rate.slots)):
            for e in range(episodes):
                treated[e] *= rate.eradication if slot < tamarisk[e] else ONE
                untreated[e] *= rate.death if slot < tamarisk[e] else ONE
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
    stakes: Array,
    mean_slots: np.float32,
    rates: Array,
    weights: Array,
    spending: Array,
) -> Array:
    """The change in the outcome's worth from adding each treatment to each untreated reach.

    Args:
        stakes: each reach's damage when it is invaded, against the average.
        spending: (reaches, treatments), the weighted price of treating an average reach's worth of slots.
    """
    tamarisk, tamarisk_height, native, native_height, here, elsewhere, reach_clear, river_clear = weights
    reaches, episodes = added_clear.shape
    gains = np.empty((3, reaches, episodes), np.float32)
    for r in range(reaches):
        rate = reach_rates(rates, r)
        per_tamarisk = tamarisk + tamarisk_height * height[r]
        per_native = native + native_height * height[r]
        when_clear = reach_clear * stakes[r]
        size = rate.slots / mean_slots
        eradicate, plant, restore = gains[ERADICATE - 1, r], gains[PLANT - 1, r], gains[RESTORE - 1, r]
        eradicating, planting, restoring = spending[r]
        for e in range(episodes):
            invaded = np.float32(states[r, e]) / mean_slots
            removed = invaded * (rate.eradication - rate.death)
            per_gap = here * view.exposure[r, e]
            cleared = removed * (per_gap - per_tamarisk - elsewhere * view.spread[r, e])
            cleared += added_clear[r, e] * (when_clear + river_clear * others_clear[r, e])
            replanted = rate.eradication * rate.planting * (per_native - per_gap)
            eradicate[e] = cleared + invaded * eradicating
            restore[e] = cleared + invaded * (restoring + replanted)
        for e in range(episodes):
            empty = size - np.float32(states[r, e] + states[reaches + r, e]) / mean_slots
            plant[e] = empty * (planting + rate.planting * (per_native - here * view.risk[r, e]))
    return gains
