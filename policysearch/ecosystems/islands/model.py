"""The island network as a problem."""

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from policysearch.core.mdp import TabularMDP
from policysearch.core.network import Sites
from policysearch.core.objective import Objective
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Rule, Step, require_listable
from policysearch.core.random import Draws
from policysearch.core.site_features import SiteFeatures
from policysearch.core.sites import SiteProblem
from policysearch.core.treatments import EXACT_FIT, SUMMING, AllowedTreatments
from policysearch.core.variables import NoSuchStateError, Variable
from policysearch.ecosystems.islands import exact, kernels
from policysearch.ecosystems.islands.features import island_features
from policysearch.ecosystems.islands.kernels import MAINLAND, SEASONS, TREATMENTS
from policysearch.ecosystems.islands.table import read_sites, torres_strait
from policysearch.errors import check_choice, check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.reports.site_history import draw_site_history

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRANSMISSION = {"low": (5e-8, 100), "high": (1e-7, 150)}  # contact_rate and mainland_population
STATUSES = ("clear", "infested")
STRONGEST = "give each infested island in turn the strongest treatment that the budget allows"
RULE_WORDS = {
    "most_populous": f"{STRONGEST}, the most populous first",
    "closest": f"{STRONGEST}, the closest to the mainland first",
    "easiest": f"{STRONGEST}, first those that a strong treatment clears soonest",
    "do_nothing": "treat nothing",
}


@dataclass(eq=False, kw_only=True)
class IslandNetwork(SiteProblem, KnownProblem):
    """Undiscounted, the value is the expected number of years until the mainland is infested."""

    name: str = "island_network"
    sites: InitVar[str | Path | None] = None  # the table, which becomes the `Sites`
    islands: int | None = None
    transmission: str = "low"
    contact_rate: float | None = None
    mainland_population: float | None = None
    source_population: float = 5000.0
    distance_scale: float = 50.0
    budget: float = 3.0
    light_cost: float = 1.0
    strong_cost: float = 2.0
    light_steps: int = 6
    strong_steps: int = 6
    step_years: float = 0.5
    discount: float = 1.0
    horizon: int | None = None

    def __post_init__(self, sites: str | Path | None) -> None:
        self.objective = Objective.of(self.discount, self.horizon)
        table = torres_strait() if sites is None else read_sites(sites)
        count = len(table.names)
        self.table = table.first(
            count if self.islands is None else check_count("problem.islands", self.islands, 1, count)
        )
        self.network = self._connect()
        self.spending_limit = self.budget * EXACT_FIT
        names = self.table.names
        links = [(j, i, chance) for (i, j), chance in np.ndenumerate(self.network.between) if i != j]
        attributes = {"population": self.table.population, "km to the mainland": self.table.to_mainland}
        self.sites = Sites(names, links, attributes, directed=True, headings=("island", "site", "name"))
        self.treatments = TREATMENTS
        self.site_variables = (
            replace(Variable.categorical("infested", STATUSES), aliases=("status",)),
            Variable.categorical("treatment", TREATMENTS),
            Variable("steps left", 0, int(self.network.durations.max()) - 1, whole=True),
        )
        self.shared_variables = Variable.categorical("season", SEASONS), Variable.categorical("mainland", STATUSES)
        self.survey_defaults = {"treatment": 0, "steps left": 0, "season": 0, "mainland": 0}
        self.reward_range, self.rule_words = (0.0, self.step_years), RULE_WORDS
        self.effort = max(1.0, len(names) * (len(names) + 100) / 1000)

    def _connect(self) -> kernels.Network:
        check_choice("problem.transmission", self.transmission, TRANSMISSION)
        usual_rate, usual_mainland = TRANSMISSION[self.transmission]
        rate = usual_rate if self.contact_rate is None else self.contact_rate
        mainland = usual_mainland if self.mainland_population is None else self.mainland_population
        positive = {"contact_rate": rate, "mainland_population": mainland}
        for key, value in (positive | {key: getattr(self, key) for key in ("distance_scale", "step_years")}).items():
            check_number(f"problem.{key}", value, 0, 1e12, above=True)
        for key in ("source_population", "budget", "light_cost", "strong_cost"):
            check_number(f"problem.{key}", getattr(self, key), 0, 1e15)
        steps = [check_count(f"problem.{t}_steps", getattr(self, f"{t}_steps"), 1, 1000) for t in TREATMENTS[1:]]

        def chance(people: Array, distance: Array) -> Array:
            return np.minimum(rate * people / (1 + (distance / self.distance_scale) ** 2), 1)

        table, people = self.table, self.table.population
        return kernels.Network(
            between=chance(np.outer(people, people), table.between) * (1 - np.eye(len(people))),
            from_source=chance(self.source_population * people, table.to_source),
            to_mainland=chance(mainland * people, table.to_mainland),
            stay=np.ascontiguousarray(table.stay),
            costs=np.array([0, self.light_cost, self.strong_cost], dtype=float),
            durations=np.array([1, *steps], np.int32),
        )

    @cached_property
    def variables(self) -> tuple[Variable, ...]:  # type: ignore[override]
        """Whether an island is infested goes by the island's name alone."""
        general = super().variables
        infested = (replace(general[site], name=name) for site, name in enumerate(self.table.names))
        return (*infested, *general[self.count :])

    @property
    def count(self) -> int:
        return len(self.table.names)

    def _all_infested(self, episodes: int) -> Array:
        states = np.zeros((len(self.variables), episodes), np.int32)
        states[: self.count] = 1
        return states

    def start(self, draws: Draws) -> Array:
        return self._all_infested(len(draws))

    def typical_states(self, draws: Draws) -> Array:
        states = self.start(draws)
        states[: self.count] = draws.uniform(self.count) < draws.uniform()
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        infested = draws.uniform(self.count + 1) < kernels.infestation(states, actions, self.network)
        after = kernels.advance(states, actions, infested, self.network.durations)
        return Step(after, self.step_years * (1.0 - states[MAINLAND]), infested[MAINLAND])

    def menu(self, states: Array) -> AllowedTreatments:
        most = min(self.count, self.spending_limit // max(min(self.light_cost, self.strong_cost), 1e-300))
        return AllowedTreatments(*kernels.offers(states, self.network.costs, self.spending_limit), int(most))

    def permits(self, states: Array, actions: Array) -> Array:
        return kernels.permits(states, actions, self.network.costs, self.spending_limit * SUMMING)

    def states_from(self, values: Array) -> Array:
        states = super().states_from(values)
        running, left = states[self.count : 3 * self.count].reshape(2, self.count, -1)
        odd = ((running > 0) != (left > 0)) | (left >= self.network.durations[running])
        overspent = self.network.costs[running].sum(axis=0) > self.spending_limit
        if (impossible := odd.any(axis=0) | overspent | (states[MAINLAND] > 0)).any():
            raise NoSuchStateError(
                impossible,
                lambda _: (
                    "the model has no such state; the mainland must be clear, and the running treatments must "
                    "fit the budget and each have steps left."
                ),
            )
        return states

    def measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """The spending counts the treatments that are still running."""
        infested, running, _ = self.observe_sites(states)
        return {"infested islands": infested.sum(axis=0), "spend": self.network.costs[running + actions].sum(axis=0)}

    def site_features(self) -> SiteFeatures:
        return island_features(self.network, self.table.population)

    def figure(self, policy: Policy, title: str) -> "Figure":
        return draw_site_history(policy, title)

    def rules(self) -> Mapping[str, Rule]:
        return {
            "most_populous": self._in_order_of(-self.table.population),
            "closest": self._in_order_of(self.table.to_mainland),
            "easiest": self._in_order_of(self.table.stay[-1]),
            "do_nothing": self.idle_rule(),
        }

    def _in_order_of(self, keys: Array) -> Rule:
        """Give each island in turn, the lowest key first, the strongest treatment that the budget allows."""
        merit = 2 * (self.count - np.argsort(np.argsort(keys, kind="stable")))
        scores = np.concatenate([merit, merit + 1], dtype=np.float32)[:, None]
        return lambda states: self.menu(states).best(scores.repeat(states.shape[1], axis=1))

    def definition(self) -> Sequence[object]:
        constants = [getattr(self, f.name) for f in fields(self) if f.name not in ("name", "islands")]
        return self.table._replace(notes=()), constants

    def summary(self) -> str:
        states = "too many states to list" if self._size > exact.MAX_SIZE else f"{self._space.count:,} states"
        sizes = f"{self.count} island{'s' * (self.count > 1)}, {states}; a budget of {self.budget:g} a step"
        return "; ".join([sizes, *self.table.notes])

    @cached_property
    def _size(self) -> float:
        return exact.matrix_size(self.count, self.network, self.spending_limit)

    @cached_property
    def _space(self) -> exact.StateSpace:
        return exact.StateSpace(self.count, self.network, self.spending_limit)

    def too_large(self) -> str | None:
        if self._size <= exact.MAX_SIZE:
            return self.objective.too_long_for(self._space.count)
        return (
            f"{self.count} islands are too many to solve exactly (the limit is 6 with the usual treatments); use "
            "search or evaluate, which sample them, or keep the first few with problem.islands."
        )

    def is_cheap(self) -> bool:
        return self._size <= exact.CHEAP_SIZE

    def list_states(self) -> Array:
        require_listable(self)
        return self._space.list()

    def index(self, states: Array) -> Array:
        return self._space.index(states)

    def start_distribution(self) -> Array:
        return np.eye(1, self._space.count, self.index(self._all_infested(1))[0])[0]

    def build_mdp(self) -> TabularMDP:
        return self._space.build_mdp(self.step_years)
