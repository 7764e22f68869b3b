"""The best immediate reward, with a bonus for each action."""

from collections.abc import Mapping

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.policy import DifferentiablePolicy, Parameter, Pullback
from policysearch.core.problem import KnownProblem, Problem, as_problem
from policysearch.core.text import exact_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array


def reward_table(problem: Problem) -> KnownMDP | None:
    """The problem's pairs with their rewards, if it holds them as a table with a column for each option."""
    if isinstance(problem, KnownProblem) and problem.actions.exclusive and problem.tabulated_states() is not None:
        return problem.mdp
    return None


class Greedy(DifferentiablePolicy):
    """An action's score is its reward, as a share of the rewards' range, times 1 + its bonus."""

    kind = "greedy"

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        problem = as_problem(problem)
        mdp = reward_table(problem)
        if mdp is None:
            raise PolicySearchError(
                f"The policy greedy needs a table of rewards, and {problem.name} has none; set policy to linear."
            )
        super().__init__(problem, [Parameter(name, 0, -0.5, 0.5) for name in problem.actions.options], theta)
        self.least = float(mdp.rewards.min())
        self.rewards = np.zeros((len(self.parameters), mdp.n_states), np.float32)
        self.rewards[mdp.actions, mdp.states] = (mdp.rewards - self.least) / (np.ptp(mdp.rewards) or 1)

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        rewards = self.rewards.take(states, axis=1)
        return rewards * (1 + self.theta[:, None].astype(np.float32)), lambda slopes: (slopes * rewards).sum(axis=1)

    def describe(self) -> list[str]:
        decimals = self.decimals() - 2
        bonuses = [f"{100 * bonus:+z.{decimals}f} %  {name}" for name, bonus in self.named_theta.items()]
        counted = f", counted from {exact_number(self.least)}" if self.least else ""
        return [f"take the allowed action with the best immediate reward{counted}, after these bonuses:", *bonuses]
