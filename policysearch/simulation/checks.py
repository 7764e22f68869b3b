"""`check_problem`: what is wrong with a simulator, found by trying it."""

from collections.abc import Iterator

import numpy as np

from policysearch.core.problem import Problem, ProblemSpec, Step, as_problem, is_listable, require_listable
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError
from policysearch.simulation.vector_env import VectorEnv
from policysearch.usercode.loading import explain_exception, other_global_seeds

STATES, WALKERS, STEPS = 500, 32, 200


def check_problem(problem: Problem | ProblemSpec) -> list[str]:
    """Each fault with its remedy; none if all is well. Every action is tried across the variables' ranges, and random
    ones along episodes."""
    problem, faults = as_problem(problem), list[str]()
    for check in (_every_action, _episodes, _repeats):
        try:
            faults += check(problem)
        except Exception as error:
            faults.append(str(error) if isinstance(error, PolicySearchError) else explain_exception(error))
    return list(dict.fromkeys(faults))


def _draws() -> Draws:
    return Draws.for_episodes(0, Stream.MONITORING, range(STATES))


def _try(problem: Problem, option: int) -> Step:
    """A step that takes this option wherever it may."""
    draws = _draws()
    states = problem.typical_states(draws)
    if is_listable(problem):
        listed = require_listable(problem).list_states()
        states = listed.take(np.linspace(0, listed.shape[-1] - 1, STATES).astype(int), axis=-1)
    scores = np.full((len(problem.actions.options), STATES), -1, np.float32)
    scores[option] = 1
    return problem.step(states, problem.menu(states).best(scores), draws.at(0))


def _every_action(problem: Problem) -> Iterator[str]:
    for option in range(min(len(problem.actions.options), 100)):
        try:
            _try(problem, option)
        except PolicySearchError as error:
            yield str(error)


def _episodes(problem: Problem) -> Iterator[str]:
    walkers, ended, paid = VectorEnv(problem, 0, range(WALKERS)), False, False
    for _ in range(STEPS):
        scores = np.zeros((len(problem.actions.options), WALKERS), np.float32)
        move = walkers.step(problem.menu(walkers.states).sample(scores, walkers.choices())[0])
        ended, paid = ended or bool(move.terminated.any()), paid or bool(move.rewards.any())
    if problem.objective.until_absorption and paid and not ended:
        yield (
            f"With discount 1 and no horizon episodes must end, but none of {WALKERS} did in {STEPS} steps; return "
            "whether it has ended as a third value, or set problem.discount below 1 or problem.horizon."
        )


def _repeats(problem: Problem) -> Iterator[str]:
    for option in range(min(len(problem.actions.options), 100)):
        one = _try(problem, option)
        with other_global_seeds():
            other = _try(problem, option)
        if not (
            np.array_equal(problem.observe(one.states), problem.observe(other.states))
            and np.array_equal(one.rewards, other.rewards)
        ):
            yield (
                "The same random numbers gave two results; draw only from the rng or draws that step is given, and "
                "keep nothing between steps, so that all policies meet the same luck."
            )
