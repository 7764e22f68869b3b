"""Sea otters and northern abalone, after Chadès, Curtis and Martin (2012)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from policysearch.core.random import Draws, Stream
from policysearch.ecosystems.case import Case
from policysearch.errors import PolicySearchError, check_choice, check_count, check_number, check_numbers
from policysearch.formats.entries import Entries
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.arrays import from_arrays
from policysearch.problems.tabular.model import TabularProblem

ACTIONS = ("introduce", "anti-poaching", "cull", "half and half")
INTRODUCE, PROTECT = 0, 1
CULLED = (0, 0, 1, 0.5)  # each action's share of the excess otters, which is also its level of poaching
LEAST_DENSITY = 0.001  # at the start of a year
RARE_DENSITY = 0.01  # below it, poachers take only `RARE_POACHING`
RARE_POACHING = 0.01
MAX_DRAWS = 10**9


class Bins(NamedTuple):
    """How the two populations are cut into states.

    A state's index is otter bin x `n_densities` + density bin. Otter bin 0 is no otters, and bin i is from
    (i - 1) x `otter_width`, exclusive, to i x `otter_width`.
    """

    n_otters: int
    otter_width: float
    n_densities: int
    density_edges: Array  # (n_densities + 1,)


@dataclass(kw_only=True)
class SeaOtter(Case):
    """Managing two threatened species, of which one eats the other.

    The state is the abalone density z, per m², and the number of otters N, each in bins. A year runs in this order:

    1. An introduction sets N to `introduced`. It is allowed only where there are no otters.
    2. Abalone grow to z r k / (k + (r - 1) z). The rate r is that of one habitat, drawn by area, and k is the
       habitats' mean capacity.
    3. Otters grow to N exp(g (1 - N / K)). An oil spill may then kill a share of them. A cull removes all of their
       excess over `cull_above` x K, and "half and half" removes half of it.
    4. Each otter eats f(z) abalone a day.
    5. Poachers take a share of the abalone: a low one without a cull, a high one with a full cull.

    The reward is the lesser of the two species' scores, over the highest otter score. The transitions are the shares
    of simulated years that start evenly spread within each state's bins.

    Attributes:
        start: a state's index (see `Bins`), or "uniform".
        predation: whether f is `hyperbolic`, a z / (b + z), or `sigmoid`, a z² / (b + z²). Each holds its (a, b).
        habitat_areas: in km².
        density_bin: the width of a bin of z.
        otter_capacity, otter_growth: K and g.
        spill_deaths: the range of the share that a spill kills.
        spill_survivors: if a spill leaves fewer otters, it leaves none.
        low_poaching, high_poaching: two shares each, which are equally likely.
        otter_scores: one for each bin of otters, which sets the number of bins.
        abalone_score: per unit of density.
        draws: the years simulated for each state and action.
        model_seed: their seed, so that the model is the same whatever a run's seed.

    >>> problem = ps.SeaOtter(density_bin=0.5, draws=20).build()
    >>> [variable.name for variable in problem.variables]
    ['abalone_density', 'otters']
    >>> problem.mdp.n_states  # 4 bins of abalone by 21 of otters
    84
    """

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
        for key in ("habitat_capacities", "habitat_growth"):
            check_numbers(f"problem.{key}", getattr(self, key), habitats, 1e-9, 1e6)
        for key in ("hyperbolic", "sigmoid"):
            check_numbers(f"problem.{key}", getattr(self, key), 2, 0, 1e9)
        for key in ("spill_deaths", "low_poaching", "high_poaching"):
            check_numbers(f"problem.{key}", getattr(self, key), 2, 0, 1)
        check_numbers("problem.otter_scores", self.otter_scores, None, 0, 1e9)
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
        bins = self._bins(capacity)
        otter_bins, density_bins = np.divmod(np.arange(bins.n_otters * bins.n_densities), bins.n_densities)

        no_otters = otter_bins == 0
        everywhere = np.ones(len(otter_bins), bool)
        cullable = otter_bins >= self.cull_above * (bins.n_otters - 1) - 1e-9
        allowed = np.column_stack([no_otters, everywhere, cullable, cullable])  # (states, `ACTIONS`)

        abalone_scores = self.abalone_score * self.density_bin * (density_bins + 0.5)
        otter_scores = np.take(self.otter_scores, otter_bins)
        rewards = np.minimum(abalone_scores, otter_scores) / max(self.otter_scores)

        middle_densities = (bins.density_edges[1:] + bins.density_edges[:-1]) / 2
        middle_otters = np.maximum(otter_bins - 0.5, 0) * bins.otter_width
        return from_arrays(
            self._sample_transitions(bins, allowed, capacity),
            rewards,
            states={"abalone_density": middle_densities.round(6)[density_bins], "otters": middle_otters.round(6)},
            actions=ACTIONS,
            start=self.start,
            rules={"introduce_then_protect": np.where(no_otters, INTRODUCE, PROTECT)},
            **self.common,
        )

    def _bins(self, capacity: float) -> Bins:
        n_densities = math.ceil(capacity / self.density_bin)
        n_otters = len(self.otter_scores)
        if n_densities * n_otters * len(ACTIONS) * self.draws > MAX_DRAWS:
            raise PolicySearchError(
                f"The model needs over {MAX_DRAWS:,} draws; lower problem.draws, or widen the bins."
            )
        return Bins(
            n_otters=n_otters,
            otter_width=self.otter_capacity / (n_otters - 1),
            n_densities=n_densities,
            density_edges=np.minimum(np.arange(n_densities + 1) * self.density_bin, capacity),
        )

    def _sample_transitions(self, bins: Bins, allowed: Array, capacity: float) -> Entries:
        """For each allowed state and action, the share of simulated years that end in each state."""
        draws = Draws.for_episodes(self.model_seed, Stream.MODEL, range(self.draws))
        rows = []
        for pair, (state, action) in enumerate(np.argwhere(allowed).tolist()):
            density_draw, otter_draw, habitat_draw, spill_draw, deaths_draw, poaching_draw = draws.at(pair).uniform(6)
            otter_bin, density_bin = divmod(state, bins.n_densities)
            low, high = bins.density_edges[density_bin : density_bin + 2]
            density = np.maximum(low + density_draw * (high - low), LEAST_DENSITY)
            otters = np.maximum(otter_bin - otter_draw, 0) * bins.otter_width

            density = self._grow_abalone(density, capacity, habitat_draw)
            otters = self._next_otters(otters, action, spill_draw, deaths_draw)
            density = self._after_predation(density, otters)
            density = self._after_poaching(density, action, poaching_draw)

            next_otter_bins = np.minimum(np.ceil(otters / bins.otter_width), bins.n_otters - 1)
            next_density_bins = np.minimum(density // self.density_bin, bins.n_densities - 1)
            next_states = next_otter_bins * bins.n_densities + next_density_bins
            counts = np.bincount(next_states.astype(int))
            reached = np.flatnonzero(counts)
            rows.append(np.broadcast_arrays(state, action, reached, counts[reached] / self.draws))

        states, actions, successors, chances = map(np.concatenate, zip(*rows, strict=True))
        return Entries(states, actions, successors, chances, *allowed.shape)

    # The parts of a year. Each array has an entry for each simulated year, and a draw is uniform on (0, 1).

    def _grow_abalone(self, density: Array, capacity: float, habitat_draw: Array) -> Array:
        cumulative_areas = np.cumsum(self.habitat_areas)
        habitat = np.searchsorted(cumulative_areas, habitat_draw * cumulative_areas[-1])
        growth = np.take(self.habitat_growth, habitat)
        return density * growth * capacity / (capacity + (growth - 1) * density)

    def _next_otters(self, otters: Array, action: int, spill_draw: Array, deaths_draw: Array) -> Array:
        if action == INTRODUCE:
            otters = np.full_like(otters, self.introduced)
        otters = otters * np.exp(self.otter_growth * (1 - otters / self.otter_capacity))

        killed_share = np.interp(deaths_draw, (0, 1), self.spill_deaths)
        survivors = otters * (1 - killed_share)
        survivors[survivors < self.spill_survivors] = 0
        otters = np.where(spill_draw < self.spill_chance, survivors, otters)

        excess = np.maximum(otters - self.cull_above * self.otter_capacity, 0)
        return np.round(otters - CULLED[action] * excess)

    def _after_predation(self, density: Array, otters: Array) -> Array:
        if self.predation == "hyperbolic":
            most_eaten, half_saturation = self.hyperbolic
            prey = density
        else:
            most_eaten, half_saturation = self.sigmoid
            prey = density**2
        eaten = 365 * otters * most_eaten * prey / (half_saturation + prey)
        square_metres = np.cumsum(self.habitat_areas)[-1] * 1e6
        return np.maximum(density - eaten / square_metres, 0)

    def _after_poaching(self, density: Array, action: int, poaching_draw: Array) -> Array:
        level = CULLED[action]
        if level:
            usual = np.mean(self.low_poaching)
            shares = usual + level * (np.array(self.high_poaching) - usual)
        else:
            shares = np.array(self.low_poaching)
        poached = np.where(poaching_draw < 0.5, shares[0], shares[1])
        poached = np.where(density < RARE_DENSITY, RARE_POACHING, poached)
        return density * (1 - poached)
