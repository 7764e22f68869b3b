"""A learned value V(s; ω)."""

import copy
from typing import Self

import numpy as np

from policysearch.core.policy import Pullback
from policysearch.core.problem import Problem
from policysearch.core.visits import ROOMY_MARGIN, Visits
from policysearch.numerics.compute import Array
from policysearch.policies.network import Inputs, Network
from policysearch.policies.variables import SelectedVariables

UNDISCOUNTED = 0.99  # stands in for a discount of 1 while learning, since bootstrapping needs a contraction
TRACKING = 0.02  # how fast the critic's scale follows the returns


class Critic:
    """V(s) = mean + scale × network(s; ω), where the network's output is averaged over the sites if there are any.

    The mean and scale follow the returns without changing V (Pop-Art, van Hasselt et al. 2016), so that one learning
    rate serves rewards in any unit. With a finite horizon the network also reads the time.
    """

    def __init__(self, problem: Problem, visits: Visits | None = None) -> None:
        objective = problem.objective
        self.horizon = objective.horizon
        self.discount = UNDISCOUNTED if objective.until_absorption else objective.learning_discount
        self.inputs = Inputs(
            problem, SelectedVariables(problem, None).ranges_from(visits, ROOMY_MARGIN) if visits else None
        )
        input_size = self.inputs.size + 1 if self.horizon else self.inputs.size
        hidden_size = 16 if self.inputs.features else 64  # with sites, the network runs once for each
        self.network = Network([input_size, hidden_size, 1])
        self.omega = self.network.initial()
        self.mean = 0.0
        self.scale = 0.0
        self.updates = 0

    def values(self, states: Array, ages: Array) -> tuple[Array, Pullback]:
        """V (episodes,), and the map from weights w (episodes,) to Σ_e w_e ∇_ω V_e / scale.

        Args:
            ages: (episodes,), the steps that each episode has taken.
        """
        inputs = self.inputs(states)  # (inputs, units, episodes), where a unit is a site or else the whole state
        if self.horizon:
            time = np.broadcast_to(2 * ages / self.horizon - 1, inputs[:1].shape)
            inputs = np.vstack([inputs, time], dtype=np.float32)
        units = inputs.shape[1]
        outputs, network_pullback = self.network(self.omega, inputs.reshape(len(inputs), -1))
        normalised = outputs.reshape(units, -1).mean(axis=0, dtype=float)

        def pullback(weights: Array) -> Array:
            unit_weights = (weights / units).astype(np.float32)
            return network_pullback(np.tile(unit_weights, units))

        return self.mean + self.scale * normalised, pullback

    def rescaled(self, returns: Array) -> Self:
        """A copy with the same values, whose mean and scale have moved toward those of these returns."""
        rate = max(TRACKING, 1 / (self.updates + 1))
        mean = self.mean + rate * (float(returns.mean()) - self.mean)
        batch_variance = float(np.mean((returns - mean) ** 2))
        variance = (1 - rate) * self.scale**2 + rate * batch_variance
        scale = max(np.sqrt(variance), 0.01 * abs(mean), 1e-100)

        omega = self.omega.copy()
        if self.updates:  # the output layer and its bias undo the change
            output_layer = self.network.starts[-3]
            omega[output_layer:] *= self.scale / scale
            omega[-1] += (self.mean - mean) / scale

        other = copy.copy(self)
        other.omega = omega
        other.mean = mean
        other.scale = scale
        other.updates = self.updates + 1
        return other
