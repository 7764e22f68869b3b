"""`check_problem`: what is wrong with a simulator, found by trying it."""

from collections.abc import Iterator

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.levers import Levers
from policysearch.core.problem import Problem, ProblemSpec, Step, as_problem, is_listable, require_listable
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError
from policysearch.simulation.contract import check_contract, check_limits
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.vector_env import VectorEnv
from policysearch.usercode.loading import explain_exception, other_global_seeds

MOST_STATES = 500  # in which an option is tried
MOST_OPTIONS = 100
EPISODES = 32
STEPS = 200


def check_problem(problem: Problem | ProblemSpec) -> list[str]:
    """Each fault with its remedy; none if all is well.

    Every action is tried across the variables' ranges, and random ones along episodes. A program is run once.

    >>> def step(state, action, rng):
    ...     return {"deer": state["deer"] + 1}, 0
    >>> check_problem(ps.from_simulator(step, {"deer": [0, 3]}, ["leave"], discount=0.9, name="herd"))[0][:75]
    "For the action 'leave' where deer = 3, the step of herd returned deer = 4; "
    """
    problem = as_problem(problem)
    faults: list[str] = []
    checks = (_one_run,) if isinstance(problem, CostlyProblem) else (_contract, _every_action, _episodes, _repeats)
    for check in checks:
        try:
            faults += check(problem)
        except Exception as error:
            faults.append(str(error) if isinstance(error, PolicySearchError) else explain_exception(error))
        if faults and (check is _contract or not problem.actions.exclusive):  # the rest would only repeat it
            return faults[:1]
    return list(dict.fromkeys(faults))


def _contract(problem: Problem) -> list[str]:
    check_contract(problem)
    return []


def _one_run(problem: Problem) -> list[str]:
    """With each parameter in the middle of its range."""
    draws = Draws.for_episodes(0, Stream.MONITORING, range(1))
    states = problem.start(draws)
    problem.step(states, problem.menu(states).best(np.zeros((len(problem.actions.options), 1))), draws)
    return []


def _options(problem: Problem) -> list[int]:
    count = len(problem.actions.options)
    return np.linspace(0, count - 1, min(count, MOST_OPTIONS)).astype(int).tolist()


def _try(problem: Problem, option: int) -> Step:
    """A step that takes this option wherever it may."""
    count = MOST_STATES if problem.actions.exclusive else min(MOST_STATES, batch_size(problem))
    draws = Draws.for_episodes(0, Stream.MONITORING, range(count))
    states = problem.typical_states(draws)
    if is_listable(problem):
        listed = require_listable(problem).list_states()
        states = listed.take(np.linspace(0, listed.shape[-1] - 1, count).astype(int), axis=-1)
    scores = np.full((len(problem.actions.options), count), -1, np.float32)
    scores[option] = 1
    if isinstance(problem.actions, Levers):
        scores[option] = np.resize([1, -1, 0.3], count)
    return problem.step(states, problem.menu(states).best(scores), draws.at(0))


def _every_action(problem: Problem) -> Iterator[str]:
    for option in _options(problem):
        try:
            _try(problem, option)
        except PolicySearchError as error:
            yield str(error)


def _episodes(problem: Problem) -> Iterator[str]:
    environments = VectorEnv(problem, seed=0, numbers=range(EPISODES))
    ended = paid = acted = False
    for _ in range(STEPS):
        scores = environments.choices().uniform(len(problem.actions.options)) * 2 - 1
        menu = problem.menu(environments.states)
        actions = menu.best(scores.astype(np.float32))
        experience = environments.step(actions)
        acted |= bool(menu.marks(actions).any())
        ended |= bool(experience.terminated.any())
        paid |= bool(experience.rewards.any())
    check_limits(problem, experience.after)
    if not acted and not isinstance(problem.actions, Levers):
        yield f"No treatment was ever allowed in {problem.name}; raise the budget to at least the cost of one."
    if problem.objective.until_absorption and paid and not ended:
        yield (
            f"With discount 1 and no horizon episodes must end, but none of {EPISODES} did in {STEPS} steps; return "
            "whether it has ended as a third value, or set problem.discount below 1 or problem.horizon."
        )


def _repeats(problem: Problem) -> Iterator[str]:
    for option in _options(problem):
        one = _try(problem, option)
        with other_global_seeds():
            other = _try(problem, option)
        same_states = np.array_equal(problem.observe(one.states), problem.observe(other.states))
        if not same_states or not np.array_equal(one.rewards, other.rewards):
            yield (
                "The same random numbers gave two results; draw only from the rng or draws that step is given, and "
                "keep nothing between steps, so that all policies meet the same luck."
            )
