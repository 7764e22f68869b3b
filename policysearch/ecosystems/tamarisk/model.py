"""Tamarisk in a river network, after Dietterich, Taleghan and Crowley. See docs/tamarisk.md."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from policysearch.core.menus import SUMMING, AllowedTreatments
from policysearch.core.objective import Objective
from policysearch.core.problem import KnownProblem, NoSuchStateError, Problem, Rule, Step, require_listable
from policysearch.core.random import Draws
from policysearch.core.spaces import SiteActions, Variable
from policysearch.ecosystems.tamarisk import exact, kernels
from policysearch.ecosystems.tamarisk.forecast import Forecast, outlook
from policysearch.ecosystems.tamarisk.river import River
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array

MAX_SLOTS = 1000
RULE_WORDS = {
    "upstream_first": "restore the invaded reaches, the farthest from the outlet first, as far as the limits allow",
    "eradicate_upstream_first": "eradicate tamarisk, the farthest from the outlet first, as far as the limits allow",
    "do_nothing": "treat nothing",
}


@dataclass(eq=False, kw_only=True)
class Tamarisk(KnownProblem):
    name: str = "tamarisk"
    reaches: int = 7
    slots: int = 1
    network: River | str | Path | None = None  # replaces the binary tree of `reaches`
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

    def __post_init__(self) -> None:
        self.objective = Objective.of(self.discount, self.horizon)
        self._check_constants()
        if self.network is None:
            self.river = River.binary(self.reaches)
        else:
            self.river = self.network if isinstance(self.network, River) else River.read(self.network)
        self.reaches = len(self.river)
        self.slots = check_count("problem.slots", self.slots, 1, MAX_SLOTS)
        self.max_treated = min(self.reaches, check_count("problem.max_treated", self.max_treated, 0))
        self.spending_limit = self.budget * (1 + 1e-9)  # so that rounding never refuses an exact fit
        self.prices = kernels.Prices(*(float(getattr(self, f"{item}_cost")) for item in kernels.Prices._fields))
        self.rates, self._lanes = self.rates_in(np.float32), kernels.slot_lanes(self.slots)
        self.actions = SiteActions(self.river.names, kernels.TREATMENTS)
        self.variables = tuple(
            Variable(f"{name} {plant}", 0, self.slots, site=reach, whole=True)
            for plant in ("tamarisk", "native")
            for reach, name in enumerate(self.river.names)
        )
        damage = self.reaches * (self.invaded_reach_cost + self.slots * self.tamarisk_slot_cost)
        self.reward_range = -damage - min(self.budget, self.max_treated * self.slots * max(self.prices[:3])), 0.0
        self.rule_words = RULE_WORDS
        self.effort = max(1.0, self.reaches * (8 + self.slots + min(self.max_treated, 8)) / 100)

    def _check_constants(self) -> None:
        if self.objective.until_absorption:
            raise PolicySearchError(
                "A river has no absorbing state; set problem.discount below 1, or set problem.horizon."
            )
        check_number("problem.upstream_rate", self.upstream_rate, 0, 0.5, below=True)
        check_number("problem.downstream_rate", self.downstream_rate, 0, 1, below=True)
        check_number("problem.competition", self.competition, 1e-6, 1e6)
        for key in ("death_rate", "eradication_success", "planting_success"):
            check_number(f"problem.{key}", getattr(self, key), 0, 1)
        for key in ("seeds_per_plant", "exogenous_tamarisk", "exogenous_native"):
            check_number(f"problem.{key}", getattr(self, key), 0, 1e12)
        for key in ("budget", *(f"{item}_cost" for item in kernels.Prices._fields)):
            check_number(f"problem.{key}", getattr(self, key), 0, 1e15)

    def rates_in(self, precision: type[np.floating]) -> kernels.Rates:
        up, down = self.upstream_rate, self.downstream_rate
        staying = (1 - 2 * up) * (1 - down) / (1 - up * down)
        return kernels.Rates(
            slots=precision(self.slots),
            death=precision(self.death_rate),
            eradication=precision(self.eradication_success),
            planting=precision(self.planting_success),
            upstream=precision(up),
            downstream=precision(down),
            seeds=precision(self.seeds_per_plant * staying / self.slots),
            outside_tamarisk=precision(self.exogenous_tamarisk / self.slots),
            outside_native=precision(self.exogenous_native / self.slots),
            competition=precision(self.competition),
        )

    def start(self, draws: Draws) -> Array:
        return kernels.start(draws.keys, draws.reserve(self.reaches * self.slots), self.reaches, self.slots)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        counter = draws.reserve(2 * self.reaches * self.slots)
        tree = self.river.order, self.river.below
        return Step(*kernels.step(states, actions, draws.keys, counter, *tree, self.rates, self.prices, self._lanes))

    def menu(self, states: Array) -> AllowedTreatments:
        costs = kernels.treatment_costs(states, self.slots, self.prices)
        return AllowedTreatments(costs, np.full(states.shape[1], self.spending_limit), self.max_treated)

    def permits(self, states: Array, actions: Array) -> Array:
        budget = self.spending_limit * SUMMING
        return kernels.permits(states, actions, self.slots, self._treatment_prices, budget, self.max_treated)

    @cached_property
    def _treatment_prices(self) -> Array:
        """As an array, which a kernel is handed faster than a named tuple."""
        return np.array([self.prices.eradicate, self.prices.plant, self.prices.restore])

    def states_from(self, values: Array) -> Array:
        states = super().states_from(values).astype(np.int32, order="C")
        if (crowded := states[: self.reaches] + states[self.reaches :] > self.slots).any():
            raise NoSuchStateError(
                crowded.max(axis=0),
                lambda e: (
                    f"{self.river.names[crowded[:, e].argmax()]!r} has more plants than the model's "
                    f"{self.slots} slots; correct the counts, or search again with more problem.slots."
                ),
            )
        return states

    def outlook(self, states: Array, plan: Array) -> Forecast:
        return outlook(states, plan, self.river.order, self.river.below, self.rates)

    def rules(self) -> Mapping[str, Rule]:
        farthest_first = np.argsort(self.river.depth, kind="stable")[::-1].copy()

        def upstream_first(treatment: int, price: float) -> Rule:
            limits = self.spending_limit, self.max_treated
            return lambda states: kernels.clear_in_order(states, farthest_first, treatment, price, *limits)

        return {
            "upstream_first": upstream_first(kernels.RESTORE, self.prices.restore),
            "eradicate_upstream_first": upstream_first(kernels.ERADICATE, self.prices.eradicate),
            "do_nothing": lambda states: np.zeros((self.reaches, states.shape[1]), np.int32),
        }

    def definition(self) -> Sequence[object]:
        constants = [float(getattr(self, f.name)) for f in fields(self) if f.name not in ("name", "network", "horizon")]
        return self.river.names, self.river.flows_into, constants, self.objective

    def summary(self) -> str:
        sizes = (
            f"{self.reaches:,} reaches x {self.slots} slot{'s' * (self.slots > 1)}, {self._count_states()} states; "
            f"at most {self.max_treated} treated and {self.budget:g} spent a step"
        )
        return "; ".join([sizes, *self.river.notes])

    def _count_states(self) -> str:
        contents = len(exact.reach_contents(self.slots)[0])
        digits = self.reaches * np.log10(contents)
        return f"{contents**self.reaches:,}" if digits < 12 else f"about 10^{digits:.0f}"

    def too_large(self) -> str | None:
        if exact.work(self.reaches, self.slots, self.max_treated) <= exact.MAX_WORK:
            return self.objective.too_long_for(len(exact.reach_contents(self.slots)[0]) ** self.reaches)
        return (
            f"{self.name} is too large to solve exactly ({self._count_states()} states, where the limit is about "
            "12 reaches x 1 slot, 7 x 2 or 4 x 5); use search or evaluate, which sample it, or a smaller river."
        )

    def is_cheap(self) -> bool:
        return exact.work(self.reaches, self.slots, self.max_treated) <= exact.CHEAP_WORK

    def list_states(self) -> Array:
        require_listable(self)
        return exact.list_states(self.reaches, self.slots)

    def index(self, states: Array) -> Array:
        contents = exact.content_index(states[: self.reaches], states[self.reaches :], self.slots)
        return exact.strides(self.reaches, self.slots) @ contents

    def start_distribution(self) -> Array:
        return exact.start_distribution(self.reaches, self.slots)

    def build_mdp(self) -> exact.RiverMDP:
        rates, limits = self.rates_in(np.float64), (self.max_treated, self.spending_limit)
        return exact.build(self.list_states(), self.river, rates, self.prices, *limits)


def require_river(problem: Problem, policy: str) -> Tamarisk:
    if not isinstance(problem, Tamarisk):
        raise PolicySearchError(
            f"The policy {policy} is for rivers, and {problem.name} is not one; set policy to threshold or linear."
        )
    return problem
