"""Holding a user's own problem class to the contract, so that a slip is named before any method trips over it."""

import numpy as np

from policysearch.core.actions import AllowedActions
from policysearch.core.problem import Problem, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.sites import SiteProblem
from policysearch.core.treatments import AllowedTreatments
from policysearch.core.variables import NoSuchStateError, check_range
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array


def check_contract(problem: Problem) -> None:
    """Take one step of a small batch, and refuse the first thing that has the wrong type or shape."""
    if type(problem).__module__.startswith("policysearch."):
        return
    sizes = len(problem.variables), *problem.actions.shape
    episodes = next(count for count in (5, 7, 11) if count not in sizes)  # so that a transposed array shows
    draws = Draws.for_episodes(0, Stream.MONITORING, range(episodes))
    states = problem.start(draws)
    _check_states(problem, "start", states, episodes)

    _check_concealed(problem, states)
    menu = problem.menu(states)
    _check_menu(problem, menu, episodes)
    actions = menu.best(draws.uniform(len(problem.actions.options)).astype(np.float32))
    before = states.copy()
    step = problem.step(states, actions, draws.at(0))
    _require(problem, "step", isinstance(step, Step), f"a {type(step).__name__}; return ps.Step(states, rewards)")
    _check_states(problem, "step", step.states, episodes)
    measures = step.measures or {}
    has_measures = set(measures) == set(problem.step_measures)
    _require(problem, "step", has_measures, f"the measures {list(measures)}; give those that step_measures names")
    flags = {"terminated": step.terminated, "truncated": step.truncated}
    for name, values in {**measures, "rewards": step.rewards, **flags}.items():
        if name == "rewards" or values is not None:
            shape = getattr(values, "shape", ())
            _require(problem, "step", shape == (episodes,), f"{name} of shape {shape}; give an array (episodes,)")
    if states.dtype != object and not np.array_equal(states, before, equal_nan=True):
        raise PolicySearchError(f"The step of {problem.name} changes the states that it is given; work on a copy.")


def check_limits(problem: Problem, states: Array) -> None:
    """Refuse states in which a whole or categorical variable has a value that it was not declared to have."""
    for variable, values in zip(problem.variables, problem.observe(states), strict=True):
        if variable.discrete:
            try:
                check_range(variable, values)
            except NoSuchStateError as error:
                raise PolicySearchError(f"In an episode of {problem.name}, {error}") from None


def _check_states(problem: Problem, method: str, states: Array, episodes: int) -> None:
    shape = getattr(states, "shape", ())
    fault = f"states of shape {shape} for {episodes} episodes; give an array with the episodes along its last axis"
    _require(problem, method, shape[-1:] == (episodes,), fault)
    observed, wanted = np.shape(problem.observe(states)), (len(problem.variables), episodes)
    fault = f"states that are observed with shape {observed}; give (variables, episodes), which is {wanted}"
    _require(problem, method, observed == wanted, fault)


def _check_concealed(problem: Problem, states: Array) -> None:
    is_same = np.array_equal(problem.observe(problem.conceal(states)), problem.observe(states))
    _require(problem, "conceal", is_same, "states that are observed otherwise; keep all that observe reads")


def _check_menu(problem: Problem, menu: AllowedActions, episodes: int) -> None:
    kind = AllowedTreatments if isinstance(problem, SiteProblem) else AllowedActions
    _require(problem, "menu", isinstance(menu, kind), f"a {type(menu).__name__}; return a ps.{kind.__name__}")
    if isinstance(problem, SiteProblem) and isinstance(menu, AllowedTreatments):
        wanted = len(problem.treatments) - 1, len(problem.sites), episodes
        fault = (
            f"costs of shape {np.shape(menu.costs)}; give (treatments, sites, episodes), which is {wanted}, as the "
            f"first treatment ({problem.treatments[0]!r}) leaves a site alone and has no costs"
        )
        _require(problem, "menu", np.shape(menu.costs) == wanted, fault)
    elif hasattr(menu, "allowed"):
        shape, needed = np.shape(menu.allowed), (len(problem.actions.options), episodes)
        _require(
            problem, "menu", shape == needed, f"a mask of shape {shape}; give (actions, episodes), which is {needed}"
        )


def _require(problem: Problem, method: str, holds: bool, returned: str) -> None:
    if not holds:
        raise PolicySearchError(f"The {method} of {problem.name} returned {returned}.")
