"""The scales on which policies set numeric levers, whose useful settings may be a small part of their limits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.levers import Levers
from policysearch.core.policy import Pullback
from policysearch.core.problem import Problem
from policysearch.core.text import round_number
from policysearch.core.variables import Variable
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError, check_choice, check_numbers
from policysearch.numerics.compute import Array

LeverRanges = Mapping[str, Sequence[float]] | None
LEVELS = np.linspace(0, 1, 33)
REACH = 4  # how far the useful settings go on each side of the best constant, in its distances from the lowest


class LeverScale:
    """Raw scores of -1 and 1 stand for the ends of each lever's range in `ranges`, by default its limits.

    A problem without levers keeps its scores as they are.

    Attributes:
        gain, offset: (options, 1). The menu's score is offset + gain x the raw one.
    """

    def __init__(self, problem: Problem, ranges: LeverRanges = None) -> None:
        space = problem.actions
        self.has_levers = isinstance(space, Levers)
        self.gain = np.ones((len(space.options), 1))
        self.offset = np.zeros((len(space.options), 1))
        self.ranges: dict[str, list[float]] = {}
        if not isinstance(ranges, Mapping | None) or (ranges and not self.has_levers):
            raise PolicySearchError("policy.levers gives each lever's range, as {name: [low, high]}; mend or drop it.")
        if not isinstance(space, Levers):
            return
        for lever, options in zip(space.levers, space.option_rows, strict=True):
            if not lever.categories:
                low, high = check_numbers("policy.levers", (ranges or {}).get(lever.name, [lever.low, lever.high]), 2)
                width = lever.high - lever.low or 1
                self.ranges[lever.name] = [low, high]
                self.gain[options] = (high - low) / width or 1
                self.offset[options] = (high + low - lever.high - lever.low) / width
        for name in ranges or ():
            check_choice("numeric lever", name, self.ranges)

    @property
    def temperature_scale(self) -> float | Array:
        """A policy explores in proportion to the ranges."""
        return np.abs(self.gain) if self.has_levers else 1.0

    def __call__(self, scores: Array, pullback: Pullback) -> tuple[Array, Pullback]:
        if not self.has_levers:
            return scores, pullback
        return self.offset + self.gain * scores, lambda gradient: pullback(self.gain * gradient)

    def settings(self) -> dict[str, LeverRanges]:
        return {"levers": self.ranges} if self.has_levers else {}


def useful_ranges(problem: Problem, visits: Visits) -> LeverRanges:
    """For each numeric lever, a range that is centred on its best constant setting. It may pass the lever's limits."""
    if not isinstance(problem.actions, Levers):
        return None
    ranges = {}
    for lever, (best,) in zip(problem.actions.levers, visits.best_action.tolist(), strict=True):
        if not lever.categories and lever.low < best < lever.high:
            half_width = useful_reach(lever, best)
            ranges[lever.name] = [round_number(best + side * half_width, half_width) for side in (-1, 1)]
    return ranges


def useful_reach(lever: Variable, best: float) -> float:
    """How far from its best constant setting a lever is likely to be of use."""
    half_range = (lever.high - lever.low) / 2
    return min(REACH * (best - lever.low), half_range) or half_range


class LevelScale(NamedTuple):
    """The settings of one lever at even intervals of a coordinate. Half of them lie within its useful reach."""

    settings: Array

    @classmethod
    def of(cls, lever: Variable, best: float | None) -> "LevelScale":
        width = lever.high - lever.low
        halfway = 0.5 if best is None or not width else useful_reach(lever, best) / width
        growth = (1 / halfway - 1) ** 2  # by which the spacing of settings grows from one end to the other
        shares = (growth**LEVELS - 1) / (growth - 1) if growth > 1.01 else LEVELS
        return cls(lever.low + width * shares)

    def setting(self, coordinate: float) -> float:
        return float(np.interp(coordinate, LEVELS, self.settings))

    def coordinate(self, setting: float) -> float:
        return float(np.interp(setting, self.settings, LEVELS))
