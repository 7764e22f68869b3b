"""Actions that are settings of named levers, such as a harvest rate, a number of crews and a kind of gear."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from policysearch.core.actions import ActionMask, ActionSpace, AllowedActions
from policysearch.core.random import Draws
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array, kernel


@dataclass(frozen=True)
class Levers(ActionSpace, AllowedActions):
    """A setting for each lever. A batch is a float array (levers, episodes), with a category as its position.

    Any setting within the limits is allowed in any state, so the levers are also their own menu.

    A numeric lever has one option, whose score runs from -1 at its lowest setting to 1 at its highest. A categorical
    lever has an option for each category, and takes the best.

    Attributes:
        levers: each is continuous, whole or categorical, as a variable is.
        idle_settings: those that do nothing, where the problem says so.

    >>> levers = Levers((ps.Variable("rate", 0, 1), ps.Variable.categorical("gear", ("net", "line"))))
    >>> levers.options
    ('rate', 'gear is net', 'gear is line')
    >>> levers.describe(levers.best(np.array([[-0.5], [0.0], [2.0]]))[:, 0])
    'rate = 0.25, gear = line'
    """

    levers: tuple[Variable, ...]
    idle_settings: tuple[float, ...] | None = None

    @cached_property
    def options(self) -> tuple[str, ...]:
        names = []
        for lever in self.levers:
            names += [f"{lever.name} is {category}" for category in lever.categories] or [lever.name]
        return tuple(names)

    @cached_property
    def option_rows(self) -> tuple[slice, ...]:
        """Where each lever's options are among the scores."""
        ends = np.cumsum([len(lever.categories) or 1 for lever in self.levers]).tolist()
        return tuple(map(slice, [0, *ends], ends))

    @cached_property
    def low(self) -> Array:
        """(levers, 1)"""
        return np.array([[lever.low] for lever in self.levers], float)

    @cached_property
    def high(self) -> Array:
        """(levers, 1)"""
        return np.array([[lever.high] for lever in self.levers], float)

    @cached_property
    def discrete(self) -> Array:
        """(levers, 1)"""
        return np.array([[lever.discrete] for lever in self.levers])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.levers),)

    @property
    def resting(self) -> Array:
        """The settings (levers, 1) that do nothing, or where those are not known, the lowest."""
        return self.low if self.idle_settings is None else np.array(self.idle_settings, float)[:, None]

    def holding(self, settings: Array) -> Callable[[Array], Array]:
        """The rule that keeps the levers at these settings (levers, 1), whatever the states."""
        return lambda states: settings.repeat(states.shape[-1], axis=1)

    def nearest(self, settings: Array) -> Array:
        """The allowed settings that are nearest to these."""
        return _nearest(settings, self.low, self.high, self.discrete)

    def convert(self, actions: Array) -> Array:
        return np.ascontiguousarray(actions, float)

    def describe(self, action: Array) -> str:
        parts = []
        for lever, setting in zip(self.levers, action.tolist(), strict=True):
            parts.append(f"{lever.name} = {lever.categories[int(setting)] if lever.categories else f'{setting:z.7g}'}")
        return ", ".join(parts)

    def columns(self, actions: Array) -> Mapping[str, Array]:
        return {lever.name: lever.display(row) for lever, row in zip(self.levers, actions, strict=True)}

    def explain_refusal(self, action: Array, where: str) -> str:
        row = int((self.nearest(action[:, None])[:, 0] != action).argmax())
        lever = self.levers[row]
        values = "whole numbers" if lever.discrete else "values"
        limits = f"{values} from {lever.low:g} to {lever.high:g}"
        return f"sets {lever.name} to {action[row]:g} where {where}, but that lever takes {limits}"

    # As a menu

    def best(self, scores: Array) -> Array:
        settings = np.empty((len(self.levers), scores.shape[1]))
        for row, (lever, options) in enumerate(zip(self.levers, self.option_rows, strict=True)):
            if lever.categories:
                settings[row] = scores[options].argmax(axis=0)
            else:
                share = (scores[options.start].astype(float) + 1) / 2
                settings[row] = lever.low + share * (lever.high - lever.low)
        return self.nearest(settings)

    def sample(self, scores: Array, draws: Draws, temperature: float | Array = 1.0) -> tuple[Array, Array]:
        """A numeric lever's score gets normal noise, whose standard deviation is the temperature.

        The gradient is that of the noisy score's density. It stays unbiased though the setting is then clipped.
        """
        temperatures = np.broadcast_to(temperature, (len(scores), 1))
        drawn = np.empty(scores.shape)
        gradient = np.empty(scores.shape)
        for lever, options in zip(self.levers, self.option_rows, strict=True):
            if lever.categories:
                menu = ActionMask(np.ones(scores[options].shape, bool))
                categories, gradient[options] = menu.sample(scores[options], draws, temperatures[options])
                drawn[options] = menu.marks(categories)
            else:
                noise = ndtri(draws.uniform())
                drawn[options] = scores[options] + temperatures[options] * noise
                gradient[options] = noise
        return self.best(drawn), gradient

    def permits(self, actions: Array) -> Array:
        return (self.nearest(actions) == actions).all(axis=0)

    def marks(self, actions: Array) -> Array:
        """For a numeric lever, how far up its range it is set, from 0 to 1."""
        rows = []
        for lever, settings in zip(self.levers, actions, strict=True):
            if lever.categories:
                rows.append(settings == np.arange(len(lever.categories))[:, None])
            else:
                rows.append((settings - lever.low) / (lever.high - lever.low or 1))
        return np.vstack(rows, dtype=float)


@kernel
def _nearest(settings: Array, low: Array, high: Array, discrete: Array) -> Array:
    """NaN stays NaN."""
    nearest = np.empty(settings.shape)
    for lever, e in np.ndindex(settings.shape):
        within = np.minimum(np.maximum(settings[lever, e], low[lever, 0]), high[lever, 0])
        nearest[lever, e] = np.rint(within) if discrete[lever, 0] else within
    return nearest
