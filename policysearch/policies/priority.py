"""Scores for each reach and treatment, from features that mean the same on a river of any size."""

from collections.abc import Mapping

import numpy as np

from policysearch.core.compute import ONE, Array, kernel
from policysearch.core.policy import Parameter
from policysearch.core.problem import Problem
from policysearch.policies.weighted import WeightedFeatures
from policysearch.problems.tamarisk.kernels import ERADICATE, PLANT, RESTORE
from policysearch.problems.tamarisk.model import Tamarisk, require_river
from policysearch.problems.tamarisk.outlook import Outlook

FEATURES = ("base", "tamarisk", "native", "height", "exposure", "shelter", "spread", "risk")

# The treatments that share each group of weights, and the features that it weighs.
GROUPS = {
    "clear": ((ERADICATE, RESTORE), ("base", "tamarisk", "native", "height", "exposure", "spread")),
    "restore": ((RESTORE,), ("base", "exposure", "shelter")),
    "plant": ((PLANT,), ("base", "risk")),
}
# The search starts from clearing invaded reaches in no particular order. Other weights start at 0, in [-1, 1].
BASES = {"clear_base": (1.0, 0.0, 2.5), "plant_base": (-0.5, -1.5, 0.5)}  # initial, low, high


class Priority(WeightedFeatures):
    """Treatments are taken in order of score, while it is positive and the limits allow."""

    kind = "priority"
    problem: Tamarisk
    n_scores = 3

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        parameters: list[Parameter] = []
        terms = []
        for group, (treatments, features) in GROUPS.items():
            for feature in features:
                terms += [(t - 1, FEATURES.index(feature), len(parameters)) for t in treatments]
                name = f"{group}_{feature}"
                parameters.append(Parameter(name, *BASES.get(name, ())))
        super().__init__(require_river(problem, self.kind), parameters, theta)
        self.terms = np.array(terms)

    def features(self, states: Array) -> Array:
        return reach_features(self.problem, states)


def reach_features(problem: Tamarisk, states: Array) -> Array:
    """`FEATURES` of each reach if nothing were done, each from 0 to 1: (features, reaches, episodes)."""
    view = problem.outlook(states, np.zeros((problem.reaches, states.shape[1]), np.int32))
    return _reach_features(states, view, problem.river.height, ONE / problem.rates.slots)


@kernel
def _reach_features(states: Array, view: Outlook, height: Array, per_slot: np.float32) -> Array:
    reaches, episodes = view.risk.shape
    features = np.empty((len(FEATURES), reaches, episodes), np.float32)
    base, tamarisk, native, heights, exposure, shelter, spread, risk = features
    for r in range(reaches):
        for e in range(episodes):
            base[r, e], heights[r, e] = ONE, height[r]
        for e in range(episodes):
            tamarisk[r, e] = np.float32(states[r, e]) * per_slot
            native[r, e] = np.float32(states[reaches + r, e]) * per_slot
        for e in range(episodes):
            exposure[r, e], shelter[r, e] = view.exposure[r, e], view.shelter[r, e]
        for e in range(episodes):
            spread[r, e] = view.spread[r, e] / (ONE + view.spread[r, e])
            risk[r, e] = view.risk[r, e] * (ONE - tamarisk[r, e] - native[r, e])
    return features
