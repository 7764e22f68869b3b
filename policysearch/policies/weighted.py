"""The shared part of policies whose scores are weighted sums of features."""

from abc import abstractmethod

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Pullback
from policysearch.numerics.compute import TILE, Array, kernel, wide_vectors


class WeightedFeatures(DifferentiablePolicy):
    """Each row (score, feature, parameter) of `terms` adds θ[parameter] x features[feature] to that score."""

    terms: Array
    n_scores: int

    @abstractmethod
    def features(self, states: Array) -> Array:
        """A float32 array with a row per feature, and episodes along its last axis."""

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        features = self.features(states)
        features = features.reshape(len(features), -1)
        scores = _weigh(features, self.terms, self.theta.astype(np.float32), self.n_scores)

        def pullback(slopes: Array) -> Array:
            slopes = slopes.astype(np.float32, copy=False).reshape(scores.shape)
            return _correlate(features, self.terms, slopes, len(self.theta))

        return scores.reshape(-1, states.shape[-1]), pullback


@kernel
def _weigh(features: Array, terms: Array, theta: Array, n_scores: int) -> Array:
    wide_vectors()
    scores = np.empty((n_scores, features.shape[1]), np.float32)
    for first in range(0, features.shape[1], TILE):
        count = min(TILE, features.shape[1] - first)
        for score in range(n_scores):
            for i in range(count):
                scores[score, np.uint64(first + i)] = 0
        for k in range(len(terms)):
            score, feature, weight = terms[k, 0], terms[k, 1], theta[terms[k, 2]]
            for i in range(count):
                scores[score, np.uint64(first + i)] += weight * features[feature, np.uint64(first + i)]
    return scores


@kernel
def _correlate(features: Array, terms: Array, slopes: Array, n_parameters: int) -> Array:
    gradient = np.zeros(n_parameters)
    for k in range(len(terms)):
        gradient[terms[k, 2]] += np.dot(slopes[terms[k, 0]], features[terms[k, 1]])
    return gradient
