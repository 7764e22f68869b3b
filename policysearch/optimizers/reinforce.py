"""REINFORCE: ∇J = E[Σ_t γ^t ∇ log π(a_t | s_t) (G_t - b_t)], with G_t the return from step t."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import Array
from policysearch.core.errors import check_count, check_number
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy
from policysearch.optimizers.adam import Adam
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator, Trajectories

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

    def fewest_episodes(self) -> int:
        return COPIES

    def optimize(self, policy: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
        assert isinstance(policy, DifferentiablePolicy)
        updates = min(self.updates, evaluator.steps_left // evaluator.cost(1, COPIES))
        adam = Adam(len(policy.theta))
        for update, temperature in enumerate(np.geomspace(self.temperature, self.final_temperature, updates)):
            count = evaluator.affordable(evaluator.steps_left / (updates - update), COPIES)
            episodes = evaluator.new_episodes(max(1, count))
            gradient = policy_gradient(policy, evaluator, episodes, float(temperature))
            rate = self.learning_rate * (1 - update / updates)
            policy = policy.with_theta(policy.theta + rate * adam.direction(gradient))
            yield policy


def policy_gradient(policy: DifferentiablePolicy, evaluator: Evaluator, episodes: range, temperature: float) -> Array:
    """An unbiased estimate of ∇J. The baseline b_t is the mean return of an episode's other copies."""
    gradients = evaluator.explore(policy, temperature, episodes, COPIES, _summed_gradient)
    return np.sum(gradients, axis=0) / (len(episodes) * COPIES)


def _summed_gradient(trajectories: Trajectories) -> Array:
    returns, gradients = np.zeros(len(trajectories[0][0].gains)), []
    for transition, pullback in reversed(trajectories):
        returns[transition.episodes] += transition.gains
        baselines = (returns.reshape(-1, COPIES).sum(axis=1).repeat(COPIES) - returns) / (COPIES - 1)
        gradients.append(pullback((returns - baselines)[transition.episodes]))
    return np.sum(gradients, axis=0)
