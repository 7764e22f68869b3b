"""A learned value V(s; ω), and the parameters that an actor and a critic train together."""

import copy
from threading import Lock
from typing import NamedTuple, Self

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Pullback
from policysearch.core.problem import Problem
from policysearch.errors import DivergedError
from policysearch.numerics.compute import Array
from policysearch.optimizers.adam import Adam
from policysearch.policies.network import Inputs, Network
from policysearch.simulation.checkpoint import Checkpoint

UNDISCOUNTED = 0.99  # stands in for a discount of 1 while learning, since bootstrapping needs a contraction
TRACKING = 0.02  # how fast the critic's scale follows the returns


class Critic:
    """V = mean + scale x a network, averaged over the sites if there are any. The mean and scale follow the returns
    without changing V (van Hasselt et al. 2016), so that one learning rate serves rewards in any unit."""

    def __init__(self, problem: Problem) -> None:
        self.inputs, self.horizon = Inputs(problem), problem.objective.horizon
        self.discount = UNDISCOUNTED if problem.objective.until_absorption else problem.objective.discount
        self.network = Network([self.inputs.size + bool(self.horizon), 16 if self.inputs.features else 64, 1])
        self.omega, self.mean, self.scale, self.updates = self.network.initial(), 0.0, 0.0, 0

    def values(self, states: Array, ages: Array) -> tuple[Array, Pullback]:
        """With the map from weights w to Σ_e w_e ∇V_e / scale."""
        inputs = self.inputs(states)
        if self.horizon:
            inputs = np.vstack(
                [inputs, np.broadcast_to(2 * ages / self.horizon - 1, inputs[:1].shape)], dtype=np.float32
            )
        units = inputs.shape[1]
        outputs, pullback = self.network(self.omega, inputs.reshape(len(inputs), -1))
        values = self.mean + self.scale * outputs.reshape(units, -1).mean(axis=0, dtype=float)
        return values, lambda weights: pullback(np.tile((weights / units).astype(np.float32), units))

    def following(self, returns: Array) -> Self:
        """The same values, on a scale that has moved toward that of these returns."""
        other, share = copy.copy(self), max(TRACKING, 1 / (self.updates + 1))
        other.updates, other.mean = self.updates + 1, self.mean + share * (float(returns.mean()) - self.mean)
        variance = (1 - share) * self.scale**2 + share * float(np.mean((returns - other.mean) ** 2))
        other.scale, other.omega = max(np.sqrt(variance), 0.01 * abs(other.mean), 1e-100), self.omega.copy()
        if self.updates:
            other.omega[self.network.starts[-3] :] *= self.scale / other.scale
            other.omega[-1] += (self.mean - other.mean) / other.scale
        return other


class Gradients(NamedTuple):
    """What some steps taught: mean gradients for θ and ω in the rewards' unit, and the targets of V."""

    actor: Array
    critic: Array
    returns: Array
    largest_reward: float


class Learner:
    """The shared parameters. `policy` and `critic` are replaced and never changed, so reading one takes a copy."""

    def __init__(self, policy: DifferentiablePolicy, name: str, checkpoint: Checkpoint) -> None:
        self.policy, self.critic, self.name = copy.copy(policy), Critic(policy.problem), name
        self.noise = 1.0  # for Q-learning: the usual temporal difference, in the scores' unit
        self._adams, self._lock, self._largest_reward = (
            (Adam(len(policy.theta)), Adam(len(self.critic.omega))),
            Lock(),
            0.0,
        )
        checkpoint.keep(self, "policy.theta", "critic.omega", "critic.mean", "critic.scale", "critic.updates")
        checkpoint.keep(self, "noise", "_largest_reward")
        for adam in self._adams:
            checkpoint.keep(adam, "mean", "square", "count")

    def learn(self, lesson: Gradients, actor_rate: float, critic_rate: float) -> None:
        with self._lock:
            self._check(lesson)
            critic, policy = self.critic.following(lesson.returns), self.policy
            critic.omega += critic_rate * self._adams[1].direction(lesson.critic / critic.scale)
            step = actor_rate * policy.pace * self._adams[0].direction(lesson.actor / critic.scale)
            self.policy, self.critic = policy.with_theta(policy.theta + step), critic

    def _check(self, lesson: Gradients) -> None:
        self._largest_reward = max(self._largest_reward, lesson.largest_reward)
        possible = self._largest_reward * (self.critic.horizon or 1 / (1 - self.critic.discount))
        if not (reached := float(np.abs(lesson.returns).max())) <= 100 * possible:
            raise DivergedError(
                f"{self.name} diverged after {self.critic.updates:,} updates: its values reached {reached:.3g}, where "
                f"the rewards allow {possible:.3g}; lower optimizer.learning_rate and optimizer.critic_rate."
            )
