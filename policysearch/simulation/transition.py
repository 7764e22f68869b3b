"""One step of a batch of episodes. How an episode ends is written here, and nowhere else."""

import numpy as np

from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws
from policysearch.numerics.compute import Array


def advance(problem: Problem, states: Array, actions: Array, draws: Draws, ages: Array | int) -> Step:
    """The problem's step, with the objective's horizon applied.

    The last decision of a finite horizon terminates the episode, and adds γ times the terminal reward of the next
    state.

    Args:
        actions: allowed ones.
        ages: the decisions that have been taken before this one, in each episode or in all.
    """
    step = problem.step(states, actions, draws)
    objective = problem.objective
    if objective.horizon is None:
        return step
    is_last = ages + 1 == objective.horizon
    if is_last is False or not np.any(is_last):  # the first test spares a call in most steps
        return step
    is_last = np.full(step.rewards.shape, is_last)
    return Step(
        states=step.states,
        rewards=step.rewards + is_last * objective.discount * problem.terminal_rewards(step.states),
        terminated=is_last if step.terminated is None else is_last | step.terminated,
        truncated=None if step.truncated is None else step.truncated & ~is_last,
        measures=step.all_measures,  # whose reward is the step's own
        at_horizon=is_last if step.terminated is None else is_last & ~step.terminated,
    )
