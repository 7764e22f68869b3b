"""REINFORCE: ∇J = E[Σ_t γ^t ∇ log π(a_t | s_t) (G_t - b_t)], with G_t the return from step t."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Policy
from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.optimizers.adam import Adam
from policysearch.optimizers.base import Optimizer
from policysearch.simulation.evaluator import Evaluator, Trajectories
from policysearch.simulation.rollouts import Transition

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
    steps: int | None = None  # H: an action is credited with the rewards of so many steps; by default, of all

    def __post_init__(self) -> None:
        self.updates = check_count("optimizer.updates", self.updates)
        if self.steps is not None:
            self.steps = check_count("optimizer.steps", self.steps)
        for key in ("learning_rate", "temperature", "final_temperature"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, above=True)

    def fewest_episodes(self) -> int:
        return COPIES

    def optimize(self, policy: DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        evaluator.calibrate(policy)
        updates = min(self.updates, evaluator.steps_left // evaluator.cost(1, COPIES))
        adam = Adam(len(policy.theta))
        for update, temperature in enumerate(np.geomspace(self.temperature, self.final_temperature, updates)):
            count = evaluator.affordable(evaluator.steps_left / (updates - update), COPIES)
            episodes = evaluator.new_episodes(max(1, count))
            gradient = policy_gradient(policy, evaluator, episodes, float(temperature), self.steps)
            rate = self.learning_rate * policy.pace * (1 - update / updates)
            policy = policy.with_theta(policy.theta + rate * adam.direction(gradient))
            yield policy


def policy_gradient(
    policy: DifferentiablePolicy, evaluator: Evaluator, episodes: range, temperature: float, steps: int | None = None
) -> Array:
    """An estimate of ∇J, unbiased unless `steps` is given. The baseline b_t is the mean return of an episode's other
    copies."""
    total = evaluator.explore(policy, temperature, episodes, COPIES, partial(_summed_gradient, steps=steps))
    return total / (len(episodes) * COPIES)


def _summed_gradient(trajectories: Trajectories, steps: int | None) -> Array:
    returns, gradient, counted = np.zeros(len(trajectories[0][0].gains)), np.zeros(1), deque[Transition]()
    for transition, pullback in reversed(trajectories):
        returns[transition.episodes] += transition.gains
        counted.append(transition)
        if steps and len(counted) > steps:
            last = counted.popleft()
            returns[last.episodes] -= last.gains
        baselines = (returns.reshape(-1, COPIES).sum(axis=1).repeat(COPIES) - returns) / (COPIES - 1)
        gradient = gradient + pullback((returns - baselines)[transition.episodes])
    return gradient
