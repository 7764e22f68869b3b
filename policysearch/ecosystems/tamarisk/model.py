"""The river as a problem."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from policysearch.core.network import Sites
from policysearch.core.objective import Objective
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem, Rule, Step, require_listable
from policysearch.core.random import Draws
from policysearch.core.site_conditions import SiteReading, attribute_readings
from policysearch.core.site_features import SiteFeatures
from policysearch.core.sites import SiteProblem
from policysearch.core.text import counted
from policysearch.core.treatments import EXACT_FIT, SUMMING, AllowedTreatments
from policysearch.core.variables import NoSuchStateError, Variable
from policysearch.ecosystems.tamarisk import exact, kernels, treatments
from policysearch.ecosystems.tamarisk import states as listing
from policysearch.ecosystems.tamarisk.constants import PER_REACH, Prices, check_constant, price_table, rate_table
from policysearch.ecosystems.tamarisk.features import reach_conditions, reach_features
from policysearch.ecosystems.tamarisk.figure import draw_river_policy
from policysearch.ecosystems.tamarisk.river import River
from policysearch.ecosystems.tamarisk.table import REACH_HEADINGS
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RULE_WORDS = {
    "upstream_first": "restore the invaded reaches, the farthest from the outlet first, as far as the limits allow",
    "eradicate_upstream_first": "eradicate tamarisk, the farthest from the outlet first, as far as the limits allow",
    "do_nothing": "treat nothing",
}
SURVEY_HEADINGS = {
    "tamarisk": ("tamarisks", "tamarisk_plants", "tamarisk_count", "invasive"),
    "native": ("natives", "native_plants", "native_count"),
}


@dataclass(eq=False, kw_only=True)
class Tamarisk(SiteProblem, KnownProblem):
    """The settings are those of conf/problem/tamarisk.yaml. A river's own constants take the place of these.

    A batch of states is an int32 array (2 x reaches, episodes): the tamarisk counts, and then the native counts.

    >>> round(ps.solve(Tamarisk(reaches=3)).value, 4)
    -14.4973
    """

    certain_rewards = True

    name: str = "tamarisk"
    reaches: int = 7
    slots: int = 1
    network: River | str | Path | None = None  # replaces the binary tree of `reaches`
    outlet: str | int | None = None  # the lowest reach to keep of a table
    shape_only: bool = False  # whether to leave the table's constants out
    max_treated: int = 2
    budget: float = 100.0
    discount: float = 0.9
    horizon: int | None = None
    death_rate: float = 0.2
    eradication_success: float = 0.85
    planting_success: float = 0.65
    seeds_per_plant: float = 200.0
    upstream_rate: float = 0.1
    downstream_rate: float = 0.5
    exogenous_tamarisk: float = 0.0
    exogenous_native: float = 0.0
    competition: float = 1.0
    eradicate_cost: float = 0.5
    plant_cost: float = 0.9
    restore_cost: float = 1.4
    invaded_reach_cost: float = 10.0
    tamarisk_slot_cost: float = 0.1

    luck_by_episode = True

    def __post_init__(self) -> None:
        self.objective = Objective.of(self.discount, self.horizon)
        self._check_settings()
        self.river = self._read_river()
        self.reaches = len(self.river)
        self.slots = int(self.slots)
        self.max_treated = min(self.reaches, check_count("problem.max_treated", self.max_treated, 0))
        self.spending_limit = self.budget * EXACT_FIT

        own = self.river.constants
        self.per_reach = {name: np.full(self.reaches, own.get(name, getattr(self, name)), float) for name in PER_REACH}
        self.uneven = [name for name, values in self.per_reach.items() if np.ptp(values)]  # the constants that differ
        self.reach_slots = self.per_reach["slots"].astype(np.int64)
        self.rates = rate_table(self.per_reach).astype(np.float32)
        self.prices = price_table(self.per_reach)
        self._all_slots = int(self.reach_slots.sum())
        self._lanes = kernels.slot_lanes(self.reach_slots)

        links = [(reach, below) for reach, below in enumerate(self.river.flows_into) if below >= 0]
        attributes = {name: self.per_reach[name] for name in self.uneven}
        self.sites = Sites(self.river.names, links, attributes, directed=True, headings=(*REACH_HEADINGS, "site"))
        self.site_variables = tuple(
            Variable(plant, 0, int(self.reach_slots.max()), whole=True, aliases=headings)
            for plant, headings in SURVEY_HEADINGS.items()
        )
        self.treatments = treatments.TREATMENTS
        self.rule_words = RULE_WORDS

        price = Prices(*self.prices.T)
        damage = np.sum(price.invaded_reach + self.reach_slots * price.tamarisk_slot)
        dearest_treatments = np.sort(self.reach_slots * self.prices[:, :3].max(axis=1))[::-1]
        self._dearest_plan = float(dearest_treatments[: self.max_treated].sum())
        self.reward_range = -float(damage) - min(self.budget, self._dearest_plan), 0.0
        self.effort = max(1.0, (self.reaches * (8 + min(self.max_treated, 8)) + self._all_slots) / 100)

    def _check_settings(self) -> None:
        if self.objective.until_absorption:
            raise PolicySearchError(
                "A river has no absorbing state; set problem.discount below 1, or set problem.horizon."
            )
        if not isinstance(self.shape_only, bool):
            raise PolicySearchError(f"problem.shape_only is {self.shape_only!r}; set it to true or false.")
        check_number("problem.budget", self.budget, 0, 1e15)
        for name in PER_REACH:
            check_constant(name, getattr(self, name), label=f"problem.{name}")

    def _read_river(self) -> River:
        if self.network is not None and not isinstance(self.network, River):
            return River.read(self.network, self.outlet, self.shape_only)
        if self.outlet is not None:
            raise PolicySearchError("problem.outlet picks a basin of a table; give that table as problem.network.")
        if self.network is None:
            return River.binary(self.reaches)
        return replace(self.network, constants={}) if self.shape_only else self.network

    # Dynamics

    def start(self, draws: Draws) -> Array:
        return kernels.start(draws.keys, draws.reserve(self._all_slots), self.reach_slots)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        counter = draws.reserve(2 * self._all_slots)
        river = self.river
        after, rewards = kernels.step(
            states, actions, draws.keys, counter, river.order, river.below, self.rates, self.prices, self._lanes
        )
        return Step(after, rewards)

    # Observations

    @cached_property
    def variables(self) -> tuple[Variable, ...]:  # type: ignore[override]
        """Each with its own reach's slots as its limit."""
        slots = np.tile(self.reach_slots, 2).tolist()
        return tuple(replace(v, high=high) for v, high in zip(super().variables, slots, strict=True))

    def states_from(self, values: Array) -> Array:
        states = super().states_from(values)
        crowded = self.observe_sites(states).sum(axis=0) > self.reach_slots[:, None]

        def message(episode: int) -> str:
            reach = crowded[:, episode].argmax()
            return (
                f"{self.river.names[reach]!r} has more plants than the model's {self.reach_slots[reach]} slots; "
                "correct the counts, or search again with more slots."
            )

        if crowded.any():
            raise NoSuchStateError(crowded.any(axis=0), message)
        return states

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        tamarisk, natives = self.observe_sites(states).sum(axis=1)
        return {"tamarisk": tamarisk, "natives": natives}

    def site_features(self) -> SiteFeatures:
        return reach_features(self)

    def site_conditions(self) -> Sequence[SiteReading]:
        return reach_conditions(self) + attribute_readings(self.sites)

    def site_order(self) -> tuple[Array, str]:
        return np.argsort(self.river.depth, kind="stable")[::-1].copy(), "the farthest from the outlet first"

    # Actions

    def menu(self, states: Array) -> AllowedTreatments:
        costs = treatments.treatment_costs(states, self.reach_slots, self.prices)
        return AllowedTreatments(costs, np.full(states.shape[1], self.spending_limit), self.max_treated)

    def permits(self, states: Array, actions: Array) -> Array:
        budget = self.spending_limit * SUMMING if self._dearest_plan > self.spending_limit else math.inf
        return treatments.permits(states, actions, self.reach_slots, self.prices, budget, self.max_treated)

    def rules(self) -> Mapping[str, Rule]:
        farthest_first, _ = self.site_order()

        def clear(treatment: int, states: Array) -> Array:
            return treatments.clear_in_order(
                states, farthest_first, treatment, self.prices, self.spending_limit, self.max_treated
            )

        return {
            "upstream_first": partial(clear, treatments.RESTORE),
            "eradicate_upstream_first": partial(clear, treatments.ERADICATE),
            "do_nothing": self.idle_rule(),
        }

    # Exact dynamics

    @cached_property
    def _work(self) -> float:
        return exact.work(self.reach_slots, self.max_treated)

    def too_large(self) -> str | None:
        if self._work <= exact.MAX_WORK:
            return self.objective.too_long_for(math.prod(listing.content_counts(self.reach_slots)))
        return (
            f"{self.name} is too large to solve exactly ({self._count_states()} states, where the limit is about "
            "12 reaches x 1 slot, 7 x 2 or 4 x 5); use search or evaluate, which sample it, or a smaller river."
        )

    def is_cheap(self) -> bool:
        return self._work <= exact.CHEAP_WORK

    def list_states(self) -> Array:
        require_listable(self)
        return listing.list_states(self.reach_slots)

    def index(self, states: Array) -> Array:
        return listing.index(states, self.reach_slots)

    def start_distribution(self) -> Array:
        return listing.start_distribution(self.reach_slots)

    def build_mdp(self) -> exact.RiverMDP:
        require_listable(self)
        return exact.build(self.river, rate_table(self.per_reach), self.prices, self.max_treated, self.spending_limit)

    # Identity and presentation

    def definition(self) -> Sequence[object]:
        limits = self.max_treated, float(self.budget)
        return self.river.names, self.river.flows_into, self.per_reach, limits, self.objective

    def summary(self) -> str:
        fewest, most = self.reach_slots.min(), self.reach_slots.max()
        slots = counted(most, "slot") if fewest == most else f"{fewest} to {most} slots"
        sizes = f"{self.reaches:,} reaches x {slots}, {self._count_states()} states"
        limits = f"at most {self.max_treated} treated and {self.budget:g} spent a step"
        return "; ".join([sizes, limits, *self.river.notes])

    def _count_states(self) -> str:
        contents = listing.content_counts(self.reach_slots)
        digits = np.log10(contents).sum()
        return f"{math.prod(contents):,}" if digits < 12 else f"about 10^{digits:.0f}"

    def figure(self, policy: Policy, title: str) -> "Figure":
        return draw_river_policy(self, policy, title)


def require_river(problem: Problem, policy: str) -> Tamarisk:
    """The problem, if a policy class for rivers applies to it."""
    if not isinstance(problem, Tamarisk):
        raise PolicySearchError(
            f"The policy {policy} is for rivers, and {problem.name} is not one; leave policy out for the default."
        )
    return problem
