"""The one check that a policy's actions are allowed. Every path from a policy to a problem goes through it."""

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.variables import describe_state
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

REMEDY = "let it choose through problem.menu(states)"
MOST_NAMED = 8  # variables, in a message


def checked(problem: Problem, states: Array, actions: Array) -> Array:
    """The actions in the type that `step` takes, or an error that names the first that is not allowed."""
    actions = np.asarray(actions)
    shape = (*problem.actions.shape, states.shape[-1])
    if actions.shape != shape or actions.dtype.kind not in "iubf":
        raise PolicySearchError(
            f"The policy gave an array of {actions.dtype.name} and shape {actions.shape}, and not action numbers of "
            f"shape {shape}; {REMEDY}."
        )
    converted = problem.actions.convert(actions)
    permitted = problem.permits(states, converted)
    if not permitted.all():
        episode = int(permitted.argmin())
        where = _describe(problem, states[..., [episode]])
        fault = problem.actions.explain_refusal(actions[..., episode], where)
        raise PolicySearchError(f"The policy {fault}; {REMEDY}.")
    return converted


def _describe(problem: Problem, state: Array) -> str:
    values = problem.observe(np.ascontiguousarray(state))[:MOST_NAMED, 0]
    words = describe_state(problem.variables[:MOST_NAMED], values)
    return f"{words}, ..." if len(problem.variables) > MOST_NAMED else words
