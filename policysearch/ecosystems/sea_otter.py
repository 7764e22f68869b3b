"""Sea otters and northern abalone, after Chadès, Curtis and Martin (2012)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from policysearch.core.random import Draws, Stream
from policysearch.ecosystems.case import Case
from policysearch.errors import PolicySearchError, check_choice, check_count, check_number, check_numbers
from policysearch.formats.layouts import Entries
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

ACTIONS = ("introduce", "anti-poaching", "cull", "half and half")
INTRODUCE, PROTECT = 0, 1
CULLED = (0, 0, 1, 0.5)  # each action's share of the excess otters, which is also its level of poaching
LEAST_DENSITY, RARE_DENSITY, RARE_POACHING = 0.001, 0.01, 0.01
MAX_DRAWS = 10**9


@dataclass(kw_only=True)
class SeaOtter(Case):
    """A state is a bin of otters and one of abalone density. Its transitions are sampled, by `model_seed`."""

    rule_words: ClassVar = {
        "introduce_then_protect": "introduce where there are no otters, and otherwise anti-poaching"
    }

    name: str = "sea_otter"
    discount: float = 0.96
    start: int | str = 4
    predation: str = "hyperbolic"
    hyperbolic: Sequence[float] = (27.06506, 0.96621)
    sigmoid: Sequence[float] = (25.12752, 1.45751)
    habitat_areas: Sequence[float] = (64.78, 109.47, 90.10, 31.35)
    habitat_capacities: Sequence[float] = (0.835, 1.67, 2.505, 3.34)
    habitat_growth: Sequence[float] = (1.05, 1.233333, 1.416667, 1.6)
    density_bin: float = 0.05
    otter_capacity: float = 4073
    otter_growth: float = 0.191
    introduced: float = 100
    cull_above: float = 0.6
    spill_chance: float = 0.1
    spill_deaths: Sequence[float] = (0.23, 0.42)
    spill_survivors: float = 10
    low_poaching: Sequence[float] = (0.09, 0.11)
    high_poaching: Sequence[float] = (0.17, 0.23)
    otter_scores: Sequence[float] = (0, 0, 0, 1, 1, 2, 3, 6, 13, 26, 42, 62, 86, 113, 139, 167, 196, 227, 260, 299, 348)
    abalone_score: float = 200
    draws: int = 4000
    model_seed: int = 0

    def _check(self) -> None:
        check_choice("predation response", self.predation, ("hyperbolic", "sigmoid"))
        habitats = len(check_numbers("problem.habitat_areas", self.habitat_areas, None, 1e-9))
        for key, count, low, high in [
            *[(key, habitats, 1e-9, 1e6) for key in ("habitat_capacities", "habitat_growth")],
            *[(key, 2, 0, 1e9) for key in ("hyperbolic", "sigmoid")],
            *[(key, 2, 0, 1) for key in ("spill_deaths", "low_poaching", "high_poaching")],
            ("otter_scores", None, 0, 1e9),
        ]:
            check_numbers(f"problem.{key}", getattr(self, key), count, low, high)
        self.check(0, 1, "cull_above", "spill_chance")
        self.check(0, 10, "otter_growth")
        self.check(0, 1e9, "introduced", "spill_survivors", "abalone_score")
        self.check(1, 1e9, "otter_capacity")
        check_number("problem.density_bin", self.density_bin, LEAST_DENSITY, above=True)
        self.draws = check_count("problem.draws", self.draws, 1, 10**7)
        self.model_seed = check_count("problem.model_seed", self.model_seed, 0)
        if len(self.otter_scores) < 2 or not max(self.otter_scores):
            raise PolicySearchError(
                "problem.otter_scores needs a score for each bin of otters; give two or more, not all 0."
            )

    def _tabulate(self) -> TabularProblem:
        self._check()
        capacity = float(np.average(self.habitat_capacities, weights=self.habitat_areas))
        densities, herds = math.ceil(capacity / self.density_bin), len(self.otter_scores)
        if densities * herds * len(ACTIONS) * self.draws > MAX_DRAWS:
            raise PolicySearchError(
                f"The model needs over {MAX_DRAWS:,} draws; lower problem.draws, or widen the bins."
            )
        otter_bins, density_bins = np.divmod(np.arange(herds * densities), densities)
        edges, width = (
            np.minimum(np.arange(densities + 1) * self.density_bin, capacity),
            self.otter_capacity / (herds - 1),
        )
        cullable = otter_bins >= self.cull_above * (herds - 1) - 1e-9
        allowed = np.column_stack([otter_bins == 0, otter_bins >= 0, cullable, cullable])

        source, entries = Draws.for_episodes(self.model_seed, Stream.MODEL, range(self.draws)), []
        for pair, (state, action) in enumerate(np.argwhere(allowed).tolist()):
            across, up, *luck = source.at(pair).uniform(6)
            low, high = edges[density_bins[state] : density_bins[state] + 2]
            density = np.maximum(low + across * (high - low), LEAST_DENSITY)
            otters = np.maximum(otter_bins[state] - up, 0) * width
            density, otters = self._year(density, otters, action, capacity, luck)
            after = np.minimum(np.ceil(otters / width), herds - 1) * densities
            after += np.minimum(density // self.density_bin, densities - 1)
            counts = np.bincount(after.astype(int))
            reached = np.flatnonzero(counts)
            entries.append(np.broadcast_arrays(state, action, reached, counts[reached] / self.draws))

        states, actions, successors, chances = map(np.concatenate, zip(*entries, strict=True))
        abalone_scores = self.abalone_score * self.density_bin * (density_bins + 0.5)
        return from_arrays(
            Entries(states, actions, successors, chances, *allowed.shape),
            np.minimum(abalone_scores, np.take(self.otter_scores, otter_bins)) / max(self.otter_scores),
            states={
                "abalone_density": ((edges[1:] + edges[:-1]) / 2).round(6)[density_bins],
                "otters": (np.maximum(otter_bins - 0.5, 0) * width).round(6),
            },
            actions=ACTIONS,
            start=self.start,
            rules={"introduce_then_protect": np.where(otter_bins == 0, INTRODUCE, PROTECT)},
            **self.common,
        )

    def _year(
        self, density: Array, otters: Array, action: int, capacity: float, luck: list[Array]
    ) -> tuple[Array, Array]:
        habitat, spill, severity, poachers = luck
        areas = np.cumsum(self.habitat_areas)
        growth = np.take(self.habitat_growth, np.searchsorted(areas, habitat * areas[-1]))
        density = density * growth * capacity / (capacity + (growth - 1) * density)

        otters = np.full_like(otters, self.introduced) if action == INTRODUCE else otters
        otters = otters * np.exp(self.otter_growth * (1 - otters / self.otter_capacity))
        survivors = otters * (1 - np.interp(severity, (0, 1), self.spill_deaths))
        otters = np.where(spill < self.spill_chance, survivors * (survivors >= self.spill_survivors), otters)
        otters = np.round(otters - CULLED[action] * np.maximum(otters - self.cull_above * self.otter_capacity, 0))

        (most, half), prey = (
            (self.hyperbolic, density) if self.predation == "hyperbolic" else (self.sigmoid, density**2)
        )
        density = np.maximum(density - 365 * otters * most * prey / (half + prey) / (areas[-1] * 1e6), 0)

        usual, level = np.mean(self.low_poaching), CULLED[action]
        rates = usual + level * (np.array(self.high_poaching) - usual) if level else np.array(self.low_poaching)
        poached = np.where(density < RARE_DENSITY, RARE_POACHING, np.where(poachers < 0.5, *rates))
        return density * (1 - poached), otters
