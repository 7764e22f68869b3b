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

COPIES = 4  # of each episode, which share the simulator's random numbers and sample their own actions


@dataclass
class Reinforce(Optimizer):
    """Gradient ascent with Adam, on whole episodes whose actions are sampled by softmax.

    What is recommended is the policy that always takes the best-scoring action.

    Args:
        updates: the gradient steps, which share the budget equally. They are fewer if it is small.
        learning_rate: of the first update. It falls linearly to 0.
        temperature, final_temperature: of the softmax, which falls geometrically from one to the other.
        steps: an action is credited with the rewards of so many steps; by default, of all.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.Reinforce(updates=10), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "reinforce"
    needs_gradients = True
    updates: int = 300
    learning_rate: float = 0.05
    temperature: float = 0.2
    final_temperature: float = 0.03
    steps: int | None = None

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
        temperatures = np.geomspace(self.temperature, self.final_temperature, updates)
        for update, temperature in enumerate(temperatures):
            update_budget = evaluator.steps_left / (updates - update)
            episodes = evaluator.new_episodes(max(1, evaluator.affordable(update_budget, COPIES)))
            gradient = policy_gradient(policy, evaluator, episodes, float(temperature), self.steps)
            rate = self.learning_rate * policy.pace * (1 - update / updates)
            policy = policy.with_theta(policy.theta + rate * adam.direction(gradient))
            yield policy


def policy_gradient(
    policy: DifferentiablePolicy, evaluator: Evaluator, episodes: range, temperature: float, steps: int | None = None
) -> Array:
    """An estimate of ∇J, shaped like θ, which is unbiased unless `steps` is given.

    Each episode is played `COPIES` times, and the baseline b_t of one copy is the mean return of the others.
    """
    total = evaluator.explore(policy, temperature, episodes, COPIES, partial(_summed_gradient, steps=steps))
    return total / (len(episodes) * COPIES)


def _summed_gradient(trajectories: Trajectories, steps: int | None) -> Array:
    """Σ_t γ^t ∇ log π(a_t | s_t) (G_t - b_t), summed over a batch. It works back from the last step."""
    first_transition, _ = trajectories[0]
    returns = np.zeros(len(first_transition.gains))  # γ^t G_t
    window = deque[Transition]()  # the steps whose rewards are in `returns`
    gradient = np.zeros(1)
    for transition, pullback in reversed(trajectories):
        returns[transition.episodes] += transition.gains
        window.append(transition)
        if steps and len(window) > steps:
            expired = window.popleft()
            returns[expired.episodes] -= expired.gains
        sums_over_copies = returns.reshape(-1, COPIES).sum(axis=1).repeat(COPIES)
        baselines = (sums_over_copies - returns) / (COPIES - 1)
        advantages = returns - baselines
        gradient = gradient + pullback(advantages[transition.episodes])
    return gradient
