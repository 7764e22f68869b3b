"""A small neural network with its gradient, and what it reads of a state."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from policysearch.core.policy import Pullback
from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array, kernel, wide_vectors
from policysearch.policies.site_features import SelectedFeatures
from policysearch.policies.variables import SelectedVariables, Selection


class Inputs:
    """What a network reads of a state.

    A state is one *unit*, with the scaled variables. With sites, each site is a unit, with its own features and their
    means over all sites, so that one network serves any number of them.

    Attributes:
        size: the inputs of one unit.
    """

    def __init__(self, problem: Problem, variables: Selection = None, features: Sequence[str] | None = None) -> None:
        self.variables = SelectedVariables(problem, variables)
        self.features = SelectedFeatures(problem, features) if isinstance(problem, SiteProblem) else None
        if self.features:
            self.size = 2 * len(self.features.names) - 1
        else:
            self.size = 1 + sum(len(variable.categories) or 1 for variable in self.variables.variables)

    def __call__(self, states: Array) -> Array:
        """(inputs, units, episodes). The first input is 1."""
        if self.features:
            return _with_means(self.features.compute(states))
        return self.variables.scaled(states)[:, None]


class Network:
    """Layers of tanh units, then a linear one. θ holds each layer's matrix in turn, and last the outputs' biases. The
    hidden layers take theirs from the constant input."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.shapes = [(after, before) for before, after in pairwise(sizes)] + [(sizes[-1], 1)]
        self.starts = np.cumsum([0, *(rows * columns for rows, columns in self.shapes)]).tolist()

    def initial(self) -> Array:
        """Fixed random weights, whose output is 0."""
        rng = np.random.default_rng(0)
        hidden = [rng.uniform(-1, 1, shape).ravel() * np.sqrt(3 / shape[1]) for shape in self.shapes[:-2]]
        return np.concatenate([*hidden, np.zeros(self.starts[-1] - self.starts[-3])])

    def __call__(self, theta: Array, inputs: Array) -> tuple[Array, Pullback]:
        """Outputs (outputs, columns) for inputs (inputs, columns), and the map from a gradient in them to one in θ."""
        theta = theta.astype(np.float32)
        *layers, bias = (
            theta[a:b].reshape(shape) for (a, b), shape in zip(pairwise(self.starts), self.shapes, strict=True)
        )
        signals = [inputs]
        for layer in layers[:-1]:
            hidden = layer @ signals[-1]
            signals.append(np.tanh(hidden, out=hidden))

        def pullback(slopes: Array) -> Array:
            slopes = slopes.astype(np.float32, copy=False).reshape(len(bias), -1)
            parts = [slopes.sum(axis=1)]
            for layer, signal in zip(reversed(layers), reversed(signals), strict=True):
                parts.append((slopes @ signal.T).ravel())
                if signal is not inputs:
                    slopes = _back(layer, slopes, signal)
            return np.concatenate(parts[::-1], dtype=float)

        return layers[-1] @ signals[-1] + bias, pullback


@kernel
def _back(layer: Array, slopes: Array, signal: Array) -> Array:
    """The gradient before a tanh whose output is `signal`, from that after the next layer."""
    wide_vectors()
    if len(layer) > 4:
        before = layer.T @ slopes
    else:  # BLAS is slow with so few rows
        before = np.zeros_like(signal)
        for unit, output in np.ndindex(len(signal), len(layer)):
            weight = layer[output, unit]
            for e in range(signal.shape[1]):
                before[unit, e] += weight * slopes[output, e]
    for unit in range(len(signal)):
        for e in range(signal.shape[1]):
            before[unit, e] *= np.float32(1) - signal[unit, e] * signal[unit, e]
    return before


@kernel
def _with_means(features: Array) -> Array:
    wide_vectors()
    count, sites, episodes = features.shape
    inputs, mean = np.empty((2 * count - 1, sites, episodes), np.float32), np.empty(episodes, np.float32)
    for f in range(count):
        mean[:] = 0
        for s in range(sites):
            for e in range(episodes):
                inputs[f, s, e] = np.float32(2) * features[f, s, e] - np.float32(1)
                mean[e] += inputs[f, s, e] * np.float32(1 / sites)
        for s in range(sites if f else 0):
            for e in range(episodes):
                inputs[count + f - 1, s, e] = mean[e]
    return inputs
