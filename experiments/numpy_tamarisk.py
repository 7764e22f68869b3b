"""Tamarisk as one would write it in plain NumPy, vectorised over episodes.

It shares no dynamics with the package, so it is both the baseline for speed and a check in the tests.
"""

from types import SimpleNamespace

import numpy as np

from policysearch import Tamarisk


def dispersal_matrix(flows_into: tuple[int, ...], up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The share of reach i's seeds that land in reach j. `up` and `down` have a rate for each reach."""

    def to_outlet(reach: int) -> list[int]:
        return [] if reach < 0 else [reach, *to_outlet(flows_into[reach])]

    weights = np.ones((len(flows_into),) * 2)
    for i, j in np.ndindex(weights.shape):
        descent = [reach for reach in to_outlet(i) if reach not in to_outlet(j)]
        ascent = [reach for reach in to_outlet(j) if reach not in to_outlet(i)]
        if i != j:  # where one end lies on the other's way to the outlet, the seed travels that end too
            weights[i, j] = down[descent if ascent else [*descent, j]].prod()
            weights[i, j] *= up[ascent if descent else [*ascent, i]].prod()
    return weights * ((1 - 2 * up) * (1 - down) / (1 - up * down))[:, None]


class NumpyTamarisk:
    """States are two arrays of counts, (episodes, reaches)."""

    def __init__(self, constants: Tamarisk, seed: int = 0) -> None:
        """A constant is a number, or where reaches differ in it an array (reaches,)."""
        own = {name: np.array(values) for name, values in constants.river.constants.items()}
        self.c = SimpleNamespace(**vars(constants) | own)
        self.rng = np.random.default_rng(seed)
        up, down = (np.broadcast_to(rate, constants.reaches) for rate in (self.c.upstream_rate, self.c.downstream_rate))
        self.dispersal = dispersal_matrix(constants.river.flows_into, up, down)
        self.farthest_first = sorted(range(constants.reaches), key=lambda r: (constants.river.depth[r], r))[::-1]

    def start(self, episodes: int) -> tuple[np.ndarray, np.ndarray]:
        counts = self.rng.multinomial(self.c.slots, [1 / 3] * 3, (episodes, self.c.reaches))
        return counts[..., 0], counts[..., 1]

    def upstream_first(self, tamarisk: np.ndarray) -> np.ndarray:
        plan, spent, treated = np.zeros_like(tamarisk), np.zeros(len(tamarisk)), np.zeros(len(tamarisk))
        for reach in self.farthest_first:
            cost = np.broadcast_to(self.c.restore_cost, self.c.reaches)[reach] * tamarisk[:, reach]
            chosen = (tamarisk[:, reach] > 0) & (treated < self.c.max_treated) & (spent + cost <= self.c.budget)
            plan[:, reach], spent, treated = 3 * chosen, spent + cost * chosen, treated + chosen
        return plan

    def step(self, tamarisk: np.ndarray, native: np.ndarray, plan: np.ndarray) -> tuple[np.ndarray, ...]:
        c, binomial = self.c, self.rng.binomial
        empty = c.slots - tamarisk - native
        eradicate, plant, restore = plan == 1, plan == 2, plan == 3
        cost = (c.eradicate_cost * eradicate + c.restore_cost * restore + c.tamarisk_slot_cost) * tamarisk
        cost += c.plant_cost * plant * empty + c.invaded_reach_cost * (tamarisk > 0)
        killed = binomial(tamarisk, np.where(eradicate | restore, c.eradication_success, c.death_rate))
        native = binomial(native, 1 - c.death_rate) + binomial(killed * restore + empty * plant, c.planting_success)
        tamarisk = tamarisk - killed
        invading = (c.exogenous_tamarisk + c.seeds_per_plant * tamarisk @ self.dispersal) / c.slots
        local = (c.exogenous_native + c.seeds_per_plant * native @ self.dispersal) / c.slots
        filled = binomial(c.slots - tamarisk - native, -np.expm1(-invading - local))
        invaded = binomial(filled, c.competition * invading / np.maximum(c.competition * invading + local, 1e-300))
        return tamarisk + invaded, native + filled - invaded, -cost.sum(axis=1)

    def returns(self, episodes: int, horizon: int) -> np.ndarray:
        (tamarisk, native), returns = self.start(episodes), np.zeros(episodes)
        for step in range(horizon):
            tamarisk, native, rewards = self.step(tamarisk, native, self.upstream_first(tamarisk))
            returns += self.c.discount**step * rewards
        return returns
