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
    """Take the allowed action a with the highest r(s, a) (1 + θ[a]).

    Here r is the immediate reward, scaled to run from 0 to 1 over the whole model.

    Args:
        theta: a bonus from -0.5 to 0.5 for each action, by its name. By default all are 0.

    >>> fishery = ps.Fishery(grid_points=3, start="uniform").build()  # stocks and quotas of 0, 1 and 2
    >>> ps.Greedy(fishery).act(fishery.list_states()).tolist()  # it takes the whole stock
    [0, 1, 2]
    """

    kind = "greedy"

    def __init__(self, problem: Problem, theta: Mapping[str, float] | None = None) -> None:
        problem = as_problem(problem)
        mdp = reward_table(problem)
        if mdp is None:
            raise PolicySearchError(
                f"The policy greedy needs a table of rewards, and {problem.name} has none; set policy to linear."
            )
        bonuses = [Parameter(name, initial=0, low=-0.5, high=0.5) for name in problem.actions.options]
        super().__init__(problem, bonuses, theta)
        self.least_reward = float(mdp.rewards.min())
        reward_span = np.ptp(mdp.rewards) or 1
        self.rewards = np.zeros((len(bonuses), mdp.n_states), np.float32)
        self.rewards[mdp.actions, mdp.states] = (mdp.rewards - self.least_reward) / reward_span

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        rewards = self.rewards.take(states, axis=1)
        factors = 1 + self.theta[:, None].astype(np.float32)

        def pullback(score_gradient: Array) -> Array:
            return (score_gradient * rewards).sum(axis=1)

        return rewards * factors, pullback

    def describe(self) -> list[str]:
        decimals = self.decimals() - 2  # as percentages
        bonuses = [f"{100 * bonus:+z.{decimals}f} %  {name}" for name, bonus in self.named_theta.items()]
        counted = f", counted from {exact_number(self.least_reward)}" if self.least_reward else ""
        return [f"take the allowed action with the best immediate reward{counted}, after these bonuses:", *bonuses]
