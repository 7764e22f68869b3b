"""Calling the user's functions on a batch of sites, and checking all that they return."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from policysearch.core.network import Sites
from policysearch.core.problem import Step
from policysearch.core.random import Draws
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, suggest
from policysearch.numerics.compute import Array
from policysearch.problems.declared import is_impossible
from policysearch.problems.simulator.base import explain_impossible, running_user_code
from policysearch.problems.simulator.sites.names import guard_names
from policysearch.usercode.loading import explain_exception

ARGUMENTS = {
    "step": ("state", "treated", "sites", "rng"),
    "allowed": ("state", "sites"),
    "features": ("state", "sites"),
}


class BadReturnError(Exception):
    """What a function returned is wrong. The message goes on from "The step of fire ..."."""


class SiteCode:
    """The user's functions. They run on one thread at a time, and on copies.

    Args:
        functions: by the keys of `ARGUMENTS`, of which only "step" is needed.
        constants: the user's own settings. Each function gets those that it has an argument for.
        declared: `problem.variables`, which has the categories as the user wrote them.
        treatments: the active ones.
        measures: the names of what the step returns for each episode, beside the variables.
    """

    def __init__(
        self,
        name: str,
        functions: Mapping[str, Callable[..., Any]],
        constants: Mapping[str, Any],
        sites: Sites,
        variables: Sequence[Variable],
        declared: Mapping[Any, Sequence[Any]],
        treatments: Sequence[str],
        measures: Sequence[str],
    ) -> None:
        self.name = name
        self.sites = sites
        self.variables = variables
        self.categories = {
            variable.name: np.array(values)
            for variable, values in zip(variables, declared.values(), strict=True)
            if variable.categories
        }
        self.treatments = treatments
        self.measures = measures
        self.functions = {role: _bound(role, function, constants) for role, function in functions.items()}
        taken = {key for function in self.functions.values() for key in function.keywords}
        if untaken := [key for key in constants if key not in taken]:
            raise PolicySearchError(
                f"problem.{untaken[0]} is no setting of a site simulator, and the step of {name} has no argument of "
                "that name; correct it, or add the argument."
            )

    def step(self, values: Array, plan: Array, draws: Draws) -> Step:
        """From the site variables (variables, sites, episodes), to a step whose states have that shape too."""
        treated = {name: plan == number for number, name in enumerate(self.treatments, start=1)}
        arguments = self._state(values), treated, self.sites, draws.generator()
        return self._call("step", arguments, partial(self._read_step, values.shape), draws.seed())

    def forbidden(self, values: Array) -> dict[int, Array]:
        """Where each treatment that `allowed` limits may not be given, by its position among the active ones."""
        if "allowed" not in self.functions:
            return {}
        return self._call("allowed", (self._state(values), self.sites), partial(self._read_allowed, values.shape[1:]))

    def features(self, values: Array) -> dict[str, Array]:
        """The user's own features, as arrays (sites, episodes)."""
        return self._call("features", (self._state(values), self.sites), partial(self._read_features, values.shape[1:]))

    def _state(self, values: Array) -> dict[str, Array]:
        state = {}
        for variable, rows in zip(self.variables, values, strict=True):
            own = rows.astype(np.int64 if variable.discrete else float)
            if variable.categories:
                own = guard_names(self.categories[variable.name].take(own), variable.categories, is_complete=True)
            state[variable.name] = own
        return state

    def _call(self, role: str, arguments: tuple[Any, ...], read: Callable[[Any], Any], seed: int | None = None) -> Any:
        try:
            with running_user_code(seed):
                result = self.functions[role](*arguments)
        except PolicySearchError:  # a fault in a column that it asked for
            raise
        except Exception as error:
            raise PolicySearchError(f"The {role} of {self.name} raised {explain_exception(error)}; mend it.") from error
        try:
            return read(result)
        except BadReturnError as error:
            raise PolicySearchError(f"The {role} of {self.name} {error}".removesuffix(".") + ".") from None

    def _read_step(self, shape: tuple[int, ...], result: Any) -> Step:
        if not isinstance(result, tuple) or len(result) not in (2, 3):
            raise BadReturnError(
                f"returned a {type(result).__name__}; return (state, reward) or (state, reward, ended)"
            )
        names = [*(variable.name for variable in self.variables), *self.measures]
        state = _as_mapping(result[0], names, "variable")
        if missing := [name for name in names if name not in state]:
            raise BadReturnError(
                f"returned a state with no {missing[0]!r}; return every variable and measure, changed or not"
            )
        after = np.empty(shape)
        for variable, rows in zip(self.variables, after, strict=True):
            self._read_variable(variable, state[variable.name], out=rows)
        episodes = shape[-1]
        ended = _per_episode(result[2], "ending", episodes, ".all(axis=0)").astype(bool) if len(result) == 3 else None
        rewards = _per_episode(result[1], "reward", episodes, ".sum(axis=0)").astype(float)
        measures = {name: _per_episode(state[name], name, episodes, ".sum(axis=0)") for name in self.measures}
        for name, values in measures.items():
            if not np.isfinite(values).all():
                raise BadReturnError(
                    f"returned {name} = {values[np.isfinite(values).argmin()]}; make it a finite number"
                )
        return Step(after, rewards, ended, measures=measures)

    def _read_variable(self, variable: Variable, returned: Any, out: Array) -> None:
        values = np.asarray(returned)
        if variable.categories:
            values = self._positions(variable, _site_shaped(values, variable.name, out.shape))
        out[:] = _per_site(values, variable.name, out.shape)
        extremes = np.array([out.min(), out.max()])
        may_have_fractions = variable.discrete and values.dtype.kind == "f"
        if is_impossible(variable, extremes).any() or (may_have_fractions and (out != np.rint(out)).any()):
            site, episode = np.argwhere(is_impossible(variable, out))[0]
            raise BadReturnError(explain_impossible(variable, out[site, episode], self._at(site)))

    def _positions(self, variable: Variable, values: Array) -> Array:
        """Of these categories (sites, episodes) in the variable's list."""
        positions = np.full(values.shape, -1)
        for position, category in enumerate(self.categories[variable.name]):
            np.copyto(positions, position, where=values == category)
        if positions.min() < 0:
            site, episode = np.argwhere(positions < 0)[0]
            value = values.item(site, episode)
            advice = suggest(str(value), variable.categories)
            raise BadReturnError(f"returned {variable.name} = {value!r}{self._at(site)}. {advice}")
        return positions

    def _read_allowed(self, shape: tuple[int, ...], result: Any) -> dict[int, Array]:
        masks = _as_mapping(result, self.treatments, "treatment")
        return {self.treatments.index(name): _per_site(mask, name, shape) == 0 for name, mask in masks.items()}

    def _read_features(self, shape: tuple[int, ...], result: Any) -> dict[str, Array]:
        features = {}
        for name, returned in _as_mapping(result, None, "feature").items():
            values = _per_site(returned, name, shape)
            if not np.isfinite(values).all():
                site, episode = np.argwhere(~np.isfinite(values))[0]
                raise BadReturnError(
                    f"returned {name} = {values[site, episode]}{self._at(site)}; make it a finite number"
                )
            features[str(name)] = values
        return features

    def _at(self, site: int) -> str:
        return f" at the site {self.sites.names[site]!r}"


def _bound(role: str, function: Callable[..., Any], constants: Mapping[str, Any]) -> partial[Any]:
    """The function with those of the constants that it takes."""
    try:
        signature = inspect.signature(function)
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
        own = {key: value for key, value in constants.items() if takes_all or key in signature.parameters}
        signature.bind(*ARGUMENTS[role], **own)
    except (TypeError, ValueError) as error:
        raise PolicySearchError(
            f"Cannot use {getattr(function, '__name__', function)} ({error}); give a function {role}"
            f"({', '.join(ARGUMENTS[role])}), and a setting for each further argument."
        ) from error
    return partial(function, **own)


def _as_mapping(result: Any, known: Sequence[str] | None, kind: str) -> Mapping[Any, Any]:
    if not isinstance(result, Mapping):
        raise BadReturnError(f"returned a {type(result).__name__}; return a dict with an array for each {kind}")
    for name in result:
        if known is not None and name not in known:
            raise BadReturnError(f"returned {name!r}, which is no {kind} of the problem. {suggest(str(name), known)}")
    return result


def _as_numbers(returned: Any, what: str) -> Array:
    try:
        values = np.asarray(returned)
    except ValueError:
        raise BadReturnError(f"returned {what} as rows of unequal lengths; return an array") from None
    if values.dtype.kind not in "biuf":
        raise BadReturnError(f"returned {what} as {values.ravel()[:1].tolist()[0]!r:.40}; return numbers")
    return values


def _per_site(returned: Any, what: str, shape: tuple[int, ...]) -> Array:
    return _site_shaped(_as_numbers(returned, what), what, shape)


def _site_shaped(values: Array, what: str, shape: tuple[int, ...]) -> Array:
    """Broadcast to (sites, episodes). A flat array is refused, as it could run along either."""
    sites, episodes = shape
    if values.shape not in ((), shape, (sites, 1), (1, episodes)):
        raise BadReturnError(f"returned {what} of shape {values.shape}; give (sites, episodes), which is {shape}")
    return values if values.shape == shape else np.broadcast_to(values, shape)


def _per_episode(returned: Any, what: str, episodes: int, over_sites: str) -> Array:
    """A lone number is refused, as it comes from adding up the episodes as well as the sites."""
    values = _as_numbers(returned, what)
    if values.shape not in ((episodes,), (1, episodes)):
        given = f"{what}s of shape {values.shape}" if values.ndim else f"one {what} for all episodes"
        raise BadReturnError(f"returned {given}; give one for each episode, such as by {over_sites} over the sites")
    return values.ravel()
