"""Gymnasium's spaces as variables and actions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from policysearch.core.actions import NamedActions
from policysearch.core.levers import Levers
from policysearch.core.text import as_labels
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

MOST_OBSERVED = 2000
UNBOUNDED = 1e9  # a range this wide gives no scale, so -1 to 1 stands in for it
MOST_CATEGORIES = 5  # of a part of a MultiDiscrete action; one with more values is searched as a whole number


def read_observations(space: Any, name: str, by_part: bool) -> tuple[tuple[Variable, ...], Callable[[Any], Any]]:
    """An observation space's variables, and the function from an observation to their values.

    Args:
        by_part: whether the parts of a `Dict` keep their names and categories, and are not flattened into x0, x1, ...
    """
    from gymnasium import spaces

    if not space.is_np_flattenable or spaces.flatdim(space) > MOST_OBSERVED:
        raise PolicySearchError(f"{name} is observed as {space}; at most {MOST_OBSERVED:,} numbers are read.")
    if isinstance(space, spaces.Discrete):
        state = Variable.categorical("state", as_labels(space.start + np.arange(space.n)))
        return (state,), lambda observation: np.array([observation - space.start]).ravel()

    if by_part and isinstance(space, spaces.Dict):
        parts = {key: read_observations(part, name, by_part) for key, part in space.items()}
        named = [_named_after(str(key), variables) for key, (variables, _) in parts.items()]
        return sum(named, ()), lambda observation: np.concatenate(
            [read(observation[key]) for key, (_, read) in parts.items()]
        )

    flat: Any = spaces.flatten_space(space)
    variables = []
    for i, (low, high) in enumerate(zip(flat.low.tolist(), flat.high.tolist(), strict=True)):
        limits = (low, high) if high - low < UNBOUNDED else (-1, 1)
        variables.append(Variable(f"x{i}", *limits))
    return tuple(variables), partial(spaces.flatten.dispatch(type(space)), space)


def _named_after(key: str, variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
    if len(variables) == 1:
        return (replace(variables[0], name=key),)
    return tuple(replace(variable, name=f"{key}_{variable.name}") for variable in variables)


def read_actions(space: Any, name: str) -> tuple[NamedActions | Levers, Callable[[Array], list[Any]]]:
    """An action space as ours, and the function from a batch of our actions to the environment's."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        first = int(space.start)
        names = tuple(f"action {first + i}" for i in range(space.n))
        return NamedActions(names), lambda actions: (first + actions).tolist()

    if isinstance(space, spaces.Box):
        if not space.is_bounded():
            raise PolicySearchError(f"The actions of {name} have no limits ({space}); give its Box finite ones.")
        whole = space.dtype.kind != "f"
        limits = zip(_as_written(space.low), _as_written(space.high), strict=True)
        levers = [Variable(f"a{i}", low, high, whole=whole) for i, (low, high) in enumerate(limits)]
    elif isinstance(space, spaces.MultiDiscrete):
        parts = zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
        levers = [_discrete_lever(f"a{i}", first, count) for i, (first, count) in enumerate(parts)]
    elif isinstance(space, spaces.MultiBinary):
        levers = [_discrete_lever(f"a{i}", 0, 2) for i in range(spaces.flatdim(space))]
    else:
        raise PolicySearchError(
            f"The actions of {name} are {space}; wrap it so that they are Discrete, Box or MultiDiscrete."
        )
    firsts = np.array([int(lever.categories[0]) if lever.categories else 0 for lever in levers])
    return Levers(tuple(levers)), lambda actions: list(
        (actions.T + firsts).astype(space.dtype).reshape(-1, *space.shape)
    )


def _as_written(limits: Array) -> list[float]:
    """A single-precision 0.1 as 0.1, which becomes that same number again."""
    return [float(str(limit)) if limits.dtype.kind == "f" else int(limit) for limit in limits.ravel()]


def _discrete_lever(name: str, first: int, count: int) -> Variable:
    if count <= MOST_CATEGORIES:
        return Variable.categorical(name, as_labels(range(first, first + count)))
    return Variable(name, first, first + count - 1, whole=True)
