"""REINFORCE: ∇J = E[Σ_t γ^t ∇ log π(a_t | s_t) (G_t - b_t)], with G_t the return from step t."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import check_count, check_number
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy, Pullback
from policysearch.core.random import Draws
from policysearch.optimizers.adam import Adam
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import unroll

COPIES = 4  # of each episode, with the same luck and their own actions


@dataclass
class Reinforce(Optimizer):
    """The temperature of the softmax falls from `temperature` to `final_temperature`. What is recommended
    is the policy that always takes the best-scoring action."""

    name = "reinforce"
    needs_gradients = True
    updates: int = 300
    learning_rate: float = 0.05
    temperature: float = 0.2
    final_temperature: float = 0.03

    def __post_init__(self) -> None:
        self.updates = check_count("optimizer.updates", self.updates)
        for key in ("learning_rate", "temperature", "final_temperature"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, above=True)

    def fewest_episodes(self, policy: ParametricPolicy) -> int:
        return COPIES

    def optimize(self, policy: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
        assert isinstance(policy, DifferentiablePolicy)
        updates, adam = min(self.updates, evaluator.episodes_left // COPIES), Adam(len(policy.theta))
        for update, temperature in enumerate(np.geomspace(self.temperature, self.final_temperature, updates)):
            episodes = evaluator.new_episodes(evaluator.episodes_left // COPIES // (updates - update))
            gradient = policy_gradient(policy, evaluator, episodes, float(temperature))
            rate = self.learning_rate * (1 - update / updates)
            policy = policy.with_theta(policy.theta + rate * adam.direction(gradient))
            yield policy


def policy_gradient(policy: DifferentiablePolicy, evaluator: Evaluator, episodes: range, temperature: float) -> Array:
    """An unbiased estimate of ∇J. The baseline b_t is the mean return of an episode's other copies."""
    problem = policy.problem

    def batch_gradient(nature: Draws, choices: Draws) -> Array:
        pullbacks: list[Pullback] = []

        def act(states: Array, step: int) -> Array:
            actions, pullback = policy.sample(states, choices.at(step), temperature)
            pullbacks.append(pullback)
            return actions

        steps = unroll(problem, act, nature, evaluator.horizon)
        rewards = np.array([problem.discount**t.step * t.rewards for t in steps])
        returns = rewards[::-1].cumsum(axis=0)[::-1].reshape(len(rewards), -1, COPIES)
        advantages = (returns - returns.mean(axis=2, keepdims=True)) * COPIES / (COPIES - 1)
        return np.sum([pull(a.ravel()) for pull, a in zip(pullbacks, advantages, strict=True)], axis=0)

    return np.sum(evaluator.explore(batch_gradient, episodes, COPIES), axis=0) / (len(episodes) * COPIES)
