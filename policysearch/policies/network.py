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

    Without sites, the network is applied once to each state, and reads its scaled variables. With sites, it is applied
    to each site, and reads that site's features and their means over all sites. So one network serves any number.

    Attributes:
        size: the number of inputs.
    """

    def __init__(self, problem: Problem, variables: Selection = None, features: Sequence[str] | None = None) -> None:
        self.variables = SelectedVariables(problem, variables)
        self.features = SelectedFeatures(problem, features) if isinstance(problem, SiteProblem) else None
        if self.features:
            self.size = 2 * len(self.features.names) - 1  # the constant needs no mean
        else:
            self.size = 1 + sum(len(variable.categories) or 1 for variable in self.variables.variables)

    def __call__(self, states: Array) -> Array:
        """An array (inputs, sites, episodes), with one site where the problem has none. The first input is 1."""
        if self.features:
            return _with_means(self.features.compute(states), is_centred=self.features.offered.generic)
        return self.variables.scaled(states)[:, None]


class Network:
    """Layers of tanh units, then a linear one: y = W_n tanh(... tanh(W_1 x)) + b.

    θ holds each matrix W in turn, and last b. The first hidden layer takes its biases from the constant input.

    Args:
        sizes: the number of inputs, of units in each hidden layer, and of outputs.

    Attributes:
        shapes: of each W, and of b as a column.
        starts: where each of these starts in θ, and last the length of θ.
    """

    def __init__(self, sizes: Sequence[int]) -> None:
        self.shapes = [(fan_out, fan_in) for fan_in, fan_out in pairwise(sizes)]
        self.shapes.append((sizes[-1], 1))
        lengths = [rows * columns for rows, columns in self.shapes]
        self.starts = np.cumsum([0, *lengths]).tolist()

    def initial(self) -> Array:
        """A fixed θ: random hidden weights of variance 1 / fan-in, and zeros in the last layer, so the output is 0."""
        rng = np.random.default_rng(0)
        parts = []
        for fan_out, fan_in in self.shapes[:-2]:
            parts.append(rng.uniform(-1, 1, (fan_out, fan_in)).ravel() * np.sqrt(3 / fan_in))
        parts.append(np.zeros(self.starts[-1] - self.starts[-3]))
        return np.concatenate(parts)

    def __call__(self, theta: Array, inputs: Array) -> tuple[Array, Pullback]:
        """Outputs (outputs, columns) for inputs (inputs, columns), and the map from a gradient in them to one in θ."""
        *layers, bias = self._unpack(theta.astype(np.float32))
        activations = [inputs]  # what each layer reads
        for layer in layers[:-1]:
            hidden = layer @ activations[-1]
            activations.append(np.tanh(hidden, out=hidden))

        def pullback(gradient: Array) -> Array:
            gradient = gradient.astype(np.float32, copy=False).reshape(len(bias), -1)
            parts = [gradient.sum(axis=1)]  # from the end of θ to its start
            for layer, activation in zip(reversed(layers), reversed(activations), strict=True):
                parts.append((gradient @ activation.T).ravel())
                if activation is not inputs:
                    gradient = _backpropagate(layer, gradient, activation)
            return np.concatenate(parts[::-1], dtype=float)

        return layers[-1] @ activations[-1] + bias, pullback

    def _unpack(self, theta: Array) -> list[Array]:
        """Each W, and last b, as views of θ."""
        spans = pairwise(self.starts)
        return [theta[start:end].reshape(shape) for (start, end), shape in zip(spans, self.shapes, strict=True)]


@kernel
def _backpropagate(layer: Array, gradient: Array, activation: Array) -> Array:
    """The gradient in z, from the `gradient` in layer @ activation, where activation = tanh(z)."""
    wide_vectors()
    if len(layer) > 4:
        before = layer.T @ gradient
    else:  # BLAS is slow with so few rows
        before = np.zeros_like(activation)
        for unit, output in np.ndindex(len(activation), len(layer)):
            weight = layer[output, unit]
            for e in range(activation.shape[1]):
                before[unit, e] += weight * gradient[output, e]
    for unit in range(len(activation)):
        for e in range(activation.shape[1]):
            before[unit, e] *= np.float32(1) - activation[unit, e] * activation[unit, e]
    return before


@kernel
def _with_means(features: Array, is_centred: bool) -> Array:
    """The features (features, sites, episodes) scaled from -1 to 1, then the mean over sites of all but the first."""
    wide_vectors()
    count, sites, episodes = features.shape
    inputs = np.empty((2 * count - 1, sites, episodes), np.float32)
    mean = np.empty(episodes, np.float32)
    scale = np.float32(1 if is_centred else 2)
    shift = np.float32(0 if is_centred else 1)
    for f in range(count):
        mean[:] = 0
        for s in range(sites):
            for e in range(episodes):
                inputs[f, s, e] = scale * features[f, s, e] - shift
                mean[e] += inputs[f, s, e] * np.float32(1 / sites)
        if f == 0:
            continue
        for s in range(sites):
            for e in range(episodes):
                inputs[count + f - 1, s, e] = mean[e]
    return inputs
