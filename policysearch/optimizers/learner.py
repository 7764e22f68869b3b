"""A policy and a critic that are trained together, by actor-critic methods and by approximate Q-learning."""

import copy
from threading import Lock
from typing import NamedTuple

import numpy as np

from policysearch.core.policy import DifferentiablePolicy
from policysearch.errors import DivergedError
from policysearch.numerics.compute import Array
from policysearch.optimizers.adam import Adam
from policysearch.optimizers.critic import Critic
from policysearch.simulation.evaluator import Evaluator

DIVERGENCE_FACTOR = 100  # by which a target may exceed the largest return that the rewards allow


class Gradients(NamedTuple):
    """What one batch of experience gives for an update.

    Attributes:
        actor, critic: the mean directions of ascent for θ and for ω, in the rewards' unit.
        returns: the targets of V, one for each transition.
        largest_reward: in absolute value.
    """

    actor: Array
    critic: Array
    returns: Array
    largest_reward: float


class Learner:
    """The parameters that threads share. An update replaces `policy` and `critic`, so a reader needs no lock.

    Args:
        name: the optimizer's, for errors.
        evaluator: its checkpoint keeps all that is learned, and restores it if the search is resuming.
    """

    def __init__(self, policy: DifferentiablePolicy, name: str, evaluator: Evaluator) -> None:
        checkpoint = evaluator.checkpoint
        self.policy = copy.copy(policy)
        self.critic = Critic(policy.problem, evaluator.visits)
        self.name = name
        self.td_scale = 1.0  # for Q-learning: the usual size of a temporal difference, in the scores' unit
        self._actor_adam = Adam(len(policy.theta))
        self._critic_adam = Adam(len(self.critic.omega))
        self._largest_reward = 0.0
        self._lock = Lock()
        checkpoint.keep(self, "policy.theta", "critic.omega", "critic.mean", "critic.scale", "critic.updates")
        checkpoint.keep(self, "td_scale", "_largest_reward")
        for adam in (self._actor_adam, self._critic_adam):
            checkpoint.keep(adam, "first_moment", "second_moment", "updates")

    def update(self, gradients: Gradients, actor_rate: float, critic_rate: float) -> None:
        """One Adam step for θ and one for ω. Any thread may call it."""
        with self._lock:
            self._check_divergence(gradients)
            critic = self.critic.rescaled(gradients.returns)
            critic.omega += critic_rate * self._critic_adam.direction(gradients.critic / critic.scale)
            direction = self._actor_adam.direction(gradients.actor / critic.scale)
            step = actor_rate * self.policy.pace * direction
            self.policy = self.policy.with_theta(self.policy.theta + step)
            self.critic = critic

    def _check_divergence(self, gradients: Gradients) -> None:
        self._largest_reward = max(self._largest_reward, gradients.largest_reward)
        horizon = self.critic.horizon or 1 / (1 - self.critic.discount)
        possible = self._largest_reward * horizon
        reached = float(np.abs(gradients.returns).max())
        if not reached <= DIVERGENCE_FACTOR * possible:  # written so that NaN fails too
            raise DivergedError(
                f"{self.name} diverged after {self.critic.updates:,} updates: its values reached {reached:.3g}, where "
                f"the rewards allow {possible:.3g}; lower optimizer.learning_rate and optimizer.critic_rate."
            )
