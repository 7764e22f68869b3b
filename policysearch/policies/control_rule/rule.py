"""The policy class."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import DifferentiablePolicy, Pullback, SharedAct
from policysearch.core.problem import Problem
from policysearch.core.text import round_number
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.policies.constant import require_levers
from policysearch.policies.control_rule.coordinates import RampScale, base_and_full, level_point
from policysearch.policies.control_rule.layout import OFF, Output, factors_of, lay_out, settings_of
from policysearch.policies.control_rule.words import describe_rule, in_plain_words
from policysearch.policies.lever_scale import LevelScale, useful_reach
from policysearch.policies.variables import SelectedVariables, Selection

FIRST_TILT = 0.56  # a gentle rise, since without a ramp its ends would have no gradient
CATEGORY_FACTORS = (-0.2, 1.6)  # at the ends of the cube, before they are clipped, so that 0 and 1 are easily found


class ControlRule(DifferentiablePolicy):
    """Each numeric lever is base + (full - base) x a product of ramps, with one ramp for each variable.

    A ramp is 0 where its variable is at `from`, and 1 where it is at `to`, which may be the lower. A categorical
    variable gives a factor for each category instead. A categorical lever takes the last of its categories whose `full`
    and factors are all over a half, or else its first. Every number is used rounded, as it is printed.

    Args:
        variables: those to read. By default, all.
        theta: in the user's units, named "lever.base", "lever.full", "lever.variable.from" and "lever.variable.to".
            A ramp that is left out has no effect.

    >>> theta = {"rate.full": 0.35, "rate.biomass.from": 0.5, "rate.biomass.to": 0.85}
    >>> ps.ControlRule(ps.Walleye(), theta=theta).describe()[0]
    'rate = 0.35 x ramp(biomass, 0.5, 0.85)'
    """

    kind = "control_rule"
    wants_visits = True

    def __init__(
        self, problem: Problem, variables: Selection = None, theta: Mapping[str, float | None] | None = None
    ) -> None:
        self.selected = SelectedVariables(problem, variables)
        self.space = self._levers_of(self.selected.problem)
        self.outputs, parameters = lay_out(self.space, self.selected.variables)
        if not self.outputs:
            raise PolicySearchError("Every lever has just one category, so there is nothing to set; give it more.")
        given: Any = theta
        if isinstance(theta, Mapping):
            given = {name: value for name, value in theta.items() if value is not None}
        super().__init__(self.selected.problem, parameters, given)
        self._is_blank = not given
        self._positions = np.array([output.factors for output in self.outputs], int)
        self._targets = np.array([(output.row, output.category, output.base, output.full) for output in self.outputs])
        self._is_categorical = np.array([bool(variable.categories) for variable in self.selected.variables], bool)
        self._cache: tuple[bytes, Array] = b"", self.theta  # the latest θ, and its rounded form
        self._scale(None)
        for first in self._positions[:, ~self._is_categorical].ravel():
            if (self.theta[first] == OFF) != (self.theta[first + 1] == OFF):
                start, end = parameters[first].name, parameters[first + 1].name
                raise PolicySearchError(f"A ramp has two ends; give policy.theta both {start!r} and {end!r}.")

    def _levers_of(self, problem: Problem) -> Levers:
        return require_levers(problem, self.kind)

    # Acting

    def act(self, states: Array, step: int = 0) -> Array:
        return self._settings(states, self.rounded()[None], np.zeros(states.shape[-1], np.intp))

    @classmethod
    def side_by_side(cls, policies: Sequence[Self]) -> SharedAct:
        first = policies[0]
        if any(policy.selected.rows != first.selected.rows for policy in policies):
            return super().side_by_side(policies)
        thetas = np.array([policy.rounded() for policy in policies])
        return lambda states, step, owners: first._settings(states, thetas, owners)

    def _settings(self, states: Array, thetas: Array, owners: Array) -> Array:
        factors = self._factors(self.selected.read(states), thetas, owners)
        settings = settings_of(factors, thetas, owners, self._targets, len(self.space.levers))
        return self.space.nearest(settings)

    def _factors(self, values: Array, thetas: Array, owners: Array) -> Array:
        return factors_of(values.astype(float, copy=False), thetas, owners, self._positions, self._is_categorical)

    def rounded(self) -> Array:
        """θ as `act` and `describe` both read it: to four digits, and with steps for the ramps of a category."""
        key = self.theta.tobytes()
        if self._cache[0] != key:
            theta = self.theta.copy()
            for output in self.outputs:
                self._round_output(output, theta)
            self._cache = key, theta
        return self._cache[1]

    def _round_output(self, output: Output, theta: Array) -> None:
        lever = self.space.levers[output.row]
        for level in (output.base, output.full):
            if output.category:
                theta[level] = theta[level] > 0.5
            else:
                theta[level] = np.clip(round_number(theta[level], lever.high - lever.low), lever.low, lever.high)
        for variable, first in zip(self.selected.variables, output.factors, strict=True):
            part = theta[first : first + (len(variable.categories) or 2)]
            if variable.categories:
                part[:] = part > 0.5 if output.category else part.round(2)
            elif part[0] != OFF:
                part[:] = _as_step(variable, *part.tolist()) if output.category else _rounded_ends(*part.tolist())

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        """A category's score is from the least of its `full` and its factors, so it passes 0 where they pass a half."""
        theta = self.theta
        values = self.selected.read(states)
        factors = self._factors(values, theta[None], np.zeros(values.shape[1], np.intp))
        scores = np.zeros((len(self.space.options), values.shape[1]))
        slopes = []  # of each output's score in its base, in its full and in each of its factors
        for output, own in zip(self.outputs, factors, strict=True):
            lever = self.space.levers[output.row]
            base, full = theta[output.base], theta[output.full]
            if output.category:
                terms = np.vstack([np.full(values.shape[1], full), own])
                scores[output.option] = 2 * terms.min(axis=0) - 1
                is_least = np.arange(len(terms))[:, None] == terms.argmin(axis=0)
                slopes.append(np.vstack([np.zeros(values.shape[1]), 2 * is_least]))
            else:
                unit = 2 / (lever.high - lever.low or 1)
                product = own.prod(axis=0)
                scores[output.option] = unit * (base + (full - base) * product - lever.low) - 1
                others = [(full - base) * np.delete(own, i, axis=0).prod(axis=0) for i in range(len(own))]
                slopes.append(unit * np.array([1 - product, product, *others]))

        def pullback(score_gradient: Array) -> Array:
            gradient = np.zeros(len(theta))
            for output, own, slope in zip(self.outputs, factors, slopes, strict=True):
                weights = score_gradient[output.option] * slope
                gradient[[output.base, output.full]] = weights[:2].sum(axis=1)
                for i, first in enumerate(output.factors):
                    count = len(self.selected.variables[i].categories)
                    if count:
                        gradient[first : first + count] = np.bincount(values[i].astype(int), weights[2 + i], count)
                    else:
                        gradient[first : first + 2] = _ramp_gradient(own[i], weights[2 + i], *theta[first : first + 2])
            return gradient

        return scores, pullback

    # Searching

    def fitted_to(self, visits: Visits) -> Self:
        """Without a θ of the user's, it starts near the best constant settings."""
        fitted = copy.copy(self)
        fitted._scale(visits)
        if not self._is_blank:
            return fitted
        point = fitted.point()
        point[self._positions[:, ~self._is_categorical]] = FIRST_TILT
        theta = fitted.theta_at(point)
        typical = np.median(visits.values[self.selected.rows], axis=1, keepdims=True).round(12)
        typical[self._is_categorical] = 0
        products = self._factors(typical, theta[None], np.zeros(1, np.intp)).prod(axis=1)[:, 0]
        for output, product in zip(self.outputs, products, strict=True):
            best = visits.best_action[output.row, 0]
            if output.category:
                theta[output.full] = 0.75 if best == output.category else 0.45
            else:
                theta[output.base] = self.space.levers[output.row].low
                theta[output.full] = theta[output.base] + (best - theta[output.base]) / product
        fitted._is_blank = False
        return fitted.with_theta(theta)

    def _scale(self, visits: Visits | None) -> None:
        """Set the coordinates of a black-box search, and the steps and the exploration of a gradient method."""
        variables = zip(self.selected.rows, self.selected.variables, strict=True)
        self._ramps = [RampScale.of(row, variable, visits) for row, variable in variables]
        self._levels = []
        self.pace = np.ones(len(self.theta))
        self.temperature_scale = np.ones((len(self.space.options), 1))
        for output in self.outputs:
            lever = self.space.levers[output.row]
            best = visits.best_action[output.row, 0] if visits else lever.high
            self._levels.append(LevelScale.of(lever, best))
            if not output.category and lever.low < lever.high:
                reach = useful_reach(lever, best)
                self.pace[[output.base, output.full]] = reach / 4, reach
                self.temperature_scale[output.option] = 2 * reach / (lever.high - lever.low)
            for ramp, first, is_categorical in zip(self._ramps, output.factors, self._is_categorical, strict=True):
                if not is_categorical:
                    self.pace[first : first + 2] = ramp.span

    def theta_at(self, point: Array) -> Array:
        theta = np.interp(point, (0, 1), CATEGORY_FACTORS).clip(0, 1)
        for output, level in zip(self.outputs, self._levels, strict=True):
            if output.category:
                theta[[output.base, output.full]] = 0, point[output.full]
            else:
                theta[[output.base, output.full]] = base_and_full(level, point[output.base], point[output.full])
            for ramp, first, is_categorical in zip(self._ramps, output.factors, self._is_categorical, strict=True):
                if not is_categorical:
                    theta[first : first + 2] = ramp.ends(*point[first : first + 2])
        return theta

    def point(self) -> Array:
        theta = self.theta
        point = np.interp(theta, CATEGORY_FACTORS, (0, 1))
        for output, level in zip(self.outputs, self._levels, strict=True):
            levels = [output.base, output.full]
            point[levels] = theta[levels] if output.category else level_point(level, *theta[levels])
            for ramp, first, is_categorical in zip(self._ramps, output.factors, self._is_categorical, strict=True):
                if not is_categorical:
                    point[first : first + 2] = ramp.point(*theta[first : first + 2])
        return point

    # Showing and saving

    @property
    def named_theta(self) -> dict[str, Any]:
        """The ends of a ramp that has no effect are None."""
        return {name: None if value == OFF else value for name, value in super().named_theta.items()}

    def describe(self) -> list[str]:
        return describe_rule(self.space.levers, self.selected.variables, self.outputs, self.rounded())

    def in_plain_words(self) -> list[str]:
        return in_plain_words(self.space.levers, self.selected.variables, self.outputs, self.rounded())

    def switch_points(self) -> dict[str, float]:
        """Each numeric lever's full setting, and the ends of its ramps."""
        theta = self.rounded().tolist()
        points = {}
        for output in self.outputs:
            lever = self.space.levers[output.row]
            if lever.categories:
                continue
            points[f"{lever.name} at the end of its ramps"] = theta[output.full]
            for variable, first in zip(self.selected.variables, output.factors, strict=True):
                if not variable.categories and theta[first] != OFF:
                    points[f"{variable.name} where the ramp of {lever.name} starts"] = theta[first]
                    points[f"{variable.name} where the ramp of {lever.name} ends"] = theta[first + 1]
        return points

    def settings(self) -> dict[str, Any]:
        return {"variables": [variable.name for variable in self.selected.variables], **super().settings()}


def _rounded_ends(start: float, end: float) -> tuple[float, float]:
    """To four digits, or to more where the ramp is so steep that it would vanish."""
    scale = 100 * abs(end - start) or abs(end)
    return round_number(start, scale), round_number(end, scale)


def _as_step(variable: Variable, start: float, end: float) -> tuple[float, float]:
    """The ends of a step at the ramp's midpoint: up just above it, or down just above it."""
    cut = sum(_rounded_ends(start, end)) / 2
    cut = math.floor(cut) if variable.whole else round_number(cut, 100 * abs(end - start) or abs(end))
    always_holds = cut < variable.low if end >= start else cut >= variable.high
    if variable.whole and always_holds:
        return OFF, OFF
    return (cut, cut) if end >= start else (math.nextafter(cut, math.inf), cut)


def _ramp_gradient(factors: Array, weights: Array, start: float, end: float) -> tuple[float, float]:
    """Of Σ weights x factors in a ramp's ends. Only values on its slope count."""
    on_slope = (factors > 0) & (factors < 1)
    if not on_slope.any():
        return 0.0, 0.0
    weights = weights[on_slope] / (end - start)
    return float(weights @ (factors[on_slope] - 1)), float(-weights @ factors[on_slope])
