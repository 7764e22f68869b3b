"""The one check that a policy's actions are allowed. Every path from a policy to a problem goes through it."""

import textwrap

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.spaces import SiteActions, describe_state
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

REMEDY = "let it choose through problem.menu(states)"
MOST_NAMED = 8  # variables, in a message


def checked(problem: Problem, states: Array, actions: Array) -> Array:
    """The actions as integers, or an error that names the first that is not allowed."""
    space, actions = problem.actions, np.asarray(actions)
    shape = (len(space.sites), states.shape[-1]) if isinstance(space, SiteActions) else (states.shape[-1],)
    if actions.shape != shape or actions.dtype.kind not in "iubf":
        raise PolicySearchError(
            f"The policy gave an array of {actions.dtype.name} and shape {actions.shape}, and not action numbers of "
            f"shape {shape}; {REMEDY}."
        )
    codes = actions
    if actions.dtype != np.int32:
        with np.errstate(invalid="ignore"):
            codes = actions.astype(np.int32, order="C")
        codes[codes != actions] = -1
    permitted = problem.permits(states, codes)
    if not permitted.all():
        raise _refusal(problem, states, actions, int(permitted.argmin()))
    return codes


def _refusal(problem: Problem, states: Array, actions: Array, episode: int) -> PolicySearchError:
    space, action = problem.actions, actions[..., episode]
    values = problem.observe(states[..., episode : episode + 1].copy())[:MOST_NAMED, 0]
    where = describe_state(problem.variables[:MOST_NAMED], values) + ", ..." * (len(problem.variables) > MOST_NAMED)
    names = space.treatments if isinstance(space, SiteActions) else space.names
    if (unknown := ~np.isin(action, np.arange(len(names)))).any():
        return PolicySearchError(
            f"The policy takes the action number {np.ravel(action)[unknown.argmax()]} where {where}, and that is not "
            f"allowed: they run from 0 to {len(names) - 1}; {REMEDY}."
        )
    limits = ", or passes the limits on spending and on treated sites" * isinstance(space, SiteActions)
    taken = textwrap.shorten(space.describe(action), 200, placeholder=" ...")
    return PolicySearchError(f"The policy takes {taken!r} where {where}, which is not allowed there{limits}; {REMEDY}.")
