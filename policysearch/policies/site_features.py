"""For each kind of problem with sites: features that mean the same at any size, and the weights that go with them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.problem import Problem
from policysearch.ecosystems.islands.kernels import LIGHT, STRONG
from policysearch.ecosystems.islands.model import IslandNetwork
from policysearch.ecosystems.tamarisk.forecast import outlook
from policysearch.ecosystems.tamarisk.kernels import ERADICATE, PLANT, RESTORE, Rates
from policysearch.ecosystems.tamarisk.model import Tamarisk
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import ONE, TILE, Array, kernel, wide_vectors

REACH_FEATURES = ("base", "tamarisk", "native", "height", "exposure", "need", "spread", "risk")
ISLAND_FEATURES = ("base", "threat", "population", "ease", "exposure", "spread", "infested_share")


class SiteFeatures(NamedTuple):
    names: tuple[str, ...]
    compute: Callable[[Any, Array], Array]  # from the problem and states to (features, sites, episodes), each 0 to 1
    groups: Mapping[str, tuple[tuple[int, ...], tuple[str, ...]]]  # the treatments that share weights, and on what
    bases: Mapping[str, tuple[float, float, float]]  # initial, low and high, where those are not 0, -1 and 1


def reach_features(problem: Tamarisk, states: Array) -> Array:
    """Each reach's, if nothing were done."""
    river = problem.river
    return _reach_features(states, river.order, river.below, river.height, problem.rates)


def island_features(problem: IslandNetwork, states: Array) -> Array:
    network, infested = problem.network, states[: problem.count].astype(np.float32)
    features = np.empty((len(ISLAND_FEATURES), *infested.shape), np.float32)
    cleared = 1 - network.stay[-1]
    for row, value in enumerate((np.ones(problem.count), network.to_mainland, problem.table.population, cleared)):
        features[row] = value[:, None] / (value.max() or 1)
    between, onward = network.between.astype(np.float32), network.between * network.to_mainland
    arrivals = between @ infested + network.from_source[:, None].astype(np.float32)
    features[4] = arrivals / (arrivals + np.maximum(cleared, 1e-6)[:, None].astype(np.float32))
    features[5] = (onward / (onward.sum(axis=1).max() or 1)).astype(np.float32) @ (1 - infested)
    features[6] = infested.mean(axis=0)
    return features


# A search starts from treating invaded sites in no particular order.
RIVER = SiteFeatures(
    REACH_FEATURES,
    reach_features,
    {
        "clear": ((ERADICATE, RESTORE), ("base", "tamarisk", "native", "height", "exposure", "spread")),
        "restore": ((RESTORE,), ("base", "exposure", "need")),
        "plant": ((PLANT,), ("base", "risk")),
    },
    {
        "clear_base": (1.0, 0.0, 2.5),
        "restore_base": (0.0, -0.3, 0.1),
        "restore_need": (0.0, 0.0, 2.0),
        "plant_base": (-0.5, -1.5, 0.5),
    },
)
ISLANDS = SiteFeatures(
    ISLAND_FEATURES,
    island_features,
    {
        "treat": ((LIGHT, STRONG), ("base", "threat", "population", "ease", "exposure", "spread")),
        "strong": ((STRONG,), ("base", "threat", "infested_share")),
    },
    {"treat_base": (1.0, 0.0, 2.5)},
)
SITE_FEATURES: dict[type, SiteFeatures] = {Tamarisk: RIVER, IslandNetwork: ISLANDS}


def site_features(problem: Problem) -> SiteFeatures:
    for kind, features in SITE_FEATURES.items():
        if isinstance(problem, kind):
            return features
    raise PolicySearchError(
        f"The policy priority is for rivers and islands, and {problem.name} is neither; use threshold or linear."
    )


@kernel
def _reach_features(states: Array, order: Array, below: Array, height: Array, rates: Rates) -> Array:
    wide_vectors()
    reaches, episodes, per_slot = len(order), states.shape[1], ONE / np.float32(rates.slots)
    features = np.empty((len(REACH_FEATURES), reaches, episodes), np.float32)
    for first in range(0, episodes, TILE):
        count = min(TILE, episodes - first)
        tile = np.empty((2 * reaches, count), np.int32)
        for row in range(2 * reaches):
            for i in range(count):
                tile[row, i] = states[row, np.uint64(first + i)]
        exposure, shelter, risk, spread = outlook(tile, np.zeros((reaches, count), np.int32), order, below, rates)
        for r in range(reaches):
            for i in range(count):
                features[0, r, np.uint64(first + i)], features[3, r, np.uint64(first + i)] = ONE, height[r]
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
    return features
