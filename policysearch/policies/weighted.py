"""The shared part of policies whose scores are weighted sums of features."""

from abc import abstractmethod

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Pullback
from policysearch.numerics.compute import TILE, Array, kernel, wide_vectors


class WeightedFeatures(DifferentiablePolicy):
    """Scores that are linear in θ. A subclass gives `features`, and sets the two attributes.

    Attributes:
        terms: (terms, 3). Each row (score, feature, parameter) adds θ[parameter] x features[feature] to that score.
        n_scores: the number of scores that one column of features gives.
    """

    terms: Array
    n_scores: int

    @abstractmethod
    def features(self, states: Array) -> Array:
        """A float32 array with a row per feature, and episodes along its last axis."""

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        features = self.features(states)
        features = features.reshape(len(features), -1)
        scores = _weighted_sums(features, self.terms, self.theta.astype(np.float32), self.n_scores)

        def pullback(score_gradient: Array) -> Array:
            score_gradient = score_gradient.astype(np.float32, copy=False).reshape(scores.shape)
            return _parameter_gradient(features, self.terms, score_gradient, len(self.theta))

        return scores.reshape(-1, states.shape[-1]), pullback


@kernel
def _weighted_sums(features: Array, terms: Array, theta: Array, n_scores: int) -> Array:
    """The scores (n_scores, columns). Unsigned indices spare numba its check for negative ones, so loops vectorise."""
    wide_vectors()
    scores = np.empty((n_scores, features.shape[1]), np.float32)
    for first in range(0, features.shape[1], TILE):
        count = min(TILE, features.shape[1] - first)
        for score in range(n_scores):
            for i in range(count):
                scores[score, np.uint64(first + i)] = 0
        for k in range(len(terms)):
            score = terms[k, 0]
            feature = terms[k, 1]
            weight = theta[terms[k, 2]]
            for i in range(count):
                scores[score, np.uint64(first + i)] += weight * features[feature, np.uint64(first + i)]
    return scores


@kernel
def _parameter_gradient(features: Array, terms: Array, score_gradient: Array, n_parameters: int) -> Array:
    gradient = np.zeros(n_parameters)
    for k in range(len(terms)):
        score = terms[k, 0]
        feature = terms[k, 1]
        parameter = terms[k, 2]
        gradient[parameter] += np.dot(score_gradient[score], features[feature])
    return gradient
