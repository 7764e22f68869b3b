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
from policysearch.core.text import counted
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
    """Which islands to treat, within a budget, to keep the tiger mosquito from the mainland.

    The state holds whether each island is infested, its running treatment with the steps that this has left, and the
    season, wet and dry in turn. Every island starts infested. A light or a strong treatment can start on an infested
    island, and then runs to its end, with a cost in every step.

    In a step, a place with h people infests one with h' people, d km away, with probability
    min(1, c h h' / (1 + (d / D)²)). All of these are independent:

    - An infested island stays so with a probability that depends on its treatment, or without one on the season.
    - A clear island may be infested by any infested island, or by Papua New Guinea.
    - The mainland may be infested by any infested island, which ends the episode.

    Each step pays `step_years`. Undiscounted, the value is the expected number of years until the mainland is infested.

    Attributes:
        sites: a table of islands. By default, four of the Torres Strait.
        islands: keep only the first so many.
        transmission: "low" or "high", which sets the defaults of `contact_rate` and `mainland_population`.
        contact_rate: c.
        source_population: that of Papua New Guinea.
        distance_scale: D.
        budget: the most that the running treatments may cost together, in one step.

    >>> problem = ps.IslandNetwork(islands=1)
    >>> problem.summary()
    '1 island, 45 states; a budget of 3 a step'
    >>> round(ps.solve(problem).value)
    177
    """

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

    luck_by_episode = True

    def __post_init__(self, sites: str | Path | None) -> None:
        self.objective = Objective.of(self.discount, self.horizon)
        table = torres_strait() if sites is None else read_sites(sites)
        count = len(table.names)
        if self.islands is not None:
            count = check_count("problem.islands", self.islands, 1, count)
        self.table = table.first(count)
        self.network = self._build_network()
        self.spending_limit = self.budget * EXACT_FIT
        self.sites = self._build_sites()
        self.treatments = TREATMENTS
        self.site_variables = (
            replace(Variable.categorical("infested", STATUSES), aliases=("status",)),
            Variable.categorical("treatment", TREATMENTS),
            Variable("steps left", 0, int(self.network.durations.max()) - 1, whole=True),
        )
        self.shared_variables = Variable.categorical("season", SEASONS), Variable.categorical("mainland", STATUSES)
        self.survey_defaults = {"treatment": 0, "steps left": 0, "season": 0, "mainland": 0}
        self.reward_range = 0.0, self.step_years
        self.rule_words = RULE_WORDS
        self.effort = max(1.0, count * (count + 100) / 1000)

    def _build_network(self) -> kernels.Network:
        """Check the constants, and compute the chances of transmission."""
        check_choice("problem.transmission", self.transmission, TRANSMISSION)
        usual_rate, usual_mainland = TRANSMISSION[self.transmission]
        rate = usual_rate if self.contact_rate is None else self.contact_rate
        mainland = usual_mainland if self.mainland_population is None else self.mainland_population
        positive = {
            "contact_rate": rate,
            "mainland_population": mainland,
            "distance_scale": self.distance_scale,
            "step_years": self.step_years,
        }
        for key, value in positive.items():
            check_number(f"problem.{key}", value, 0, 1e12, above=True)
        for key in ("source_population", "budget", "light_cost", "strong_cost"):
            check_number(f"problem.{key}", getattr(self, key), 0, 1e15)
        light_steps = check_count("problem.light_steps", self.light_steps, 1, 1000)
        strong_steps = check_count("problem.strong_steps", self.strong_steps, 1, 1000)

        def chance(population_product: Array, distance: Array) -> Array:
            return np.minimum(rate * population_product / (1 + (distance / self.distance_scale) ** 2), 1)

        table = self.table
        people = table.population
        off_diagonal = 1 - np.eye(len(people))
        return kernels.Network(
            between=chance(np.outer(people, people), table.between) * off_diagonal,
            from_source=chance(self.source_population * people, table.to_source),
            to_mainland=chance(mainland * people, table.to_mainland),
            stay=np.ascontiguousarray(table.stay),
            costs=np.array([0, self.light_cost, self.strong_cost], dtype=float),
            durations=np.array([1, light_steps, strong_steps], np.int32),
        )

    def _build_sites(self) -> Sites:
        """Every island is linked to every other, with the chance of transmission as the weight."""
        links = []
        for (target, source), chance in np.ndenumerate(self.network.between):
            if source != target:
                links.append((source, target, chance))
        attributes = {"population": self.table.population, "km to the mainland": self.table.to_mainland}
        return Sites(self.table.names, links, attributes, directed=True, headings=("island", "site", "name"))

    @cached_property
    def variables(self) -> tuple[Variable, ...]:  # type: ignore[override]
        """As for any sites, except that the variable for whether an island is infested has just the island's name."""
        general = super().variables
        infested = (replace(general[site], name=name) for site, name in enumerate(self.table.names))
        return (*infested, *general[self.count :])

    @property
    def count(self) -> int:
        """The number of islands."""
        return len(self.table.names)

    def _all_infested(self, episodes: int) -> Array:
        states = np.zeros((len(self.variables), episodes), np.int32)
        states[: self.count] = 1
        return states

    def start(self, draws: Draws) -> Array:
        return self._all_infested(len(draws))

    def typical_states(self, draws: Draws) -> Array:
        states = self.start(draws)
        island_draws = draws.uniform(self.count)
        infested_share = draws.uniform()
        states[: self.count] = island_draws < infested_share
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        chances = kernels.infestation(states, actions, self.network)
        infested = draws.uniform(self.count + 1) < chances
        after = kernels.advance(states, actions, infested, self.network.durations)
        rewards = self.step_years * (1.0 - states[MAINLAND])
        return Step(after, rewards, terminated=infested[MAINLAND])

    def menu(self, states: Array) -> AllowedTreatments:
        prices, budget_left = kernels.offers(states, self.network.costs, self.spending_limit)
        cheapest = max(min(self.light_cost, self.strong_cost), 1e-300)  # a treatment may be free
        max_treated = int(min(self.count, self.spending_limit // cheapest))
        return AllowedTreatments(prices, budget_left, max_treated)

    def permits(self, states: Array, actions: Array) -> Array:
        return kernels.permits(states, actions, self.network.costs, self.spending_limit * SUMMING)

    def states_from(self, values: Array) -> Array:
        states = super().states_from(values)
        running, left = states[self.count : 3 * self.count].reshape(2, self.count, -1)
        wrong_steps = ((running > 0) != (left > 0)) | (left >= self.network.durations[running])
        overspent = self.network.costs[running].sum(axis=0) > self.spending_limit
        impossible = wrong_steps.any(axis=0) | overspent | (states[MAINLAND] > 0)
        if impossible.any():
            raise NoSuchStateError(
                impossible,
                lambda _: (
                    "the model has no such state; the mainland must be clear, and the running treatments must "
                    "fit the budget and each have steps left."
                ),
            )
        return states

    def reveal(self, states: Array) -> Array:
        """Once the mainland is infested, the model forgets all else."""
        values = states.astype(float)
        values[:MAINLAND, states[MAINLAND] > 0] = np.nan
        return values

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        infested = self.reveal(states)[: self.count]
        return {"infested islands": infested.sum(axis=0), "mainland is infested": states[MAINLAND]}

    def action_measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """The spending counts the treatments that are still running."""
        _, running, _ = self.observe_sites(states)
        return {"spend": self.network.costs[running + actions].sum(axis=0)}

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
        rank = np.argsort(np.argsort(keys, kind="stable"))
        light_scores = 2 * (self.count - rank)
        strong_scores = light_scores + 1
        scores = np.concatenate([light_scores, strong_scores], dtype=np.float32)[:, None]
        return lambda states: self.menu(states).best(scores.repeat(states.shape[1], axis=1))

    def definition(self) -> Sequence[object]:
        constants = [getattr(self, f.name) for f in fields(self) if f.name not in ("name", "islands")]
        return self.table._replace(notes=()), constants

    def summary(self) -> str:
        states = "too many states to list" if self._size > exact.MAX_SIZE else f"{self._space.count:,} states"
        sizes = f"{counted(self.count, 'island')}, {states}; a budget of {self.budget:g} a step"
        return "; ".join([sizes, *self.table.notes])

    @cached_property
    def _size(self) -> float:
        """The entries that the transition matrix would have."""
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
        chances = np.zeros(self._space.count)
        chances[self.index(self._all_infested(1))] = 1
        return chances

    def build_mdp(self) -> TabularMDP:
        return self._space.build_mdp(self.step_years)
