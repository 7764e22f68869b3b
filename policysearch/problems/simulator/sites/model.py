"""A user's network of sites as a problem."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from policysearch.core.default_features import DefaultFeatures
from policysearch.core.mdp import Pairs, first_pairs
from policysearch.core.objective import Objective
from policysearch.core.problem import Step
from policysearch.core.random import Draws, Stream
from policysearch.core.site_conditions import SiteReading, distinct
from policysearch.core.site_features import SiteFeatures
from policysearch.core.sites import SiteProblem
from policysearch.core.text import as_labels, counted
from policysearch.core.treatments import EXACT_FIT, AllowedTreatments
from policysearch.core.variables import NoSuchStateError, Variable, check_range
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.formats.labels import check_distinct
from policysearch.numerics.compute import Array
from policysearch.numerics.selection import MAX_TREATMENTS
from policysearch.problems.declared import declared_value, declared_variables, is_impossible
from policysearch.problems.simulator import base
from policysearch.problems.simulator.base import DeclaredSimulator
from policysearch.problems.simulator.model import Code
from policysearch.problems.simulator.sites.code import SiteCode
from policysearch.problems.simulator.sites.tables import TableSetting, TableSites
from policysearch.problems.surveys import read_values
from policysearch.usercode.loading import module_name, resolve
from policysearch.usercode.sources import Sources

IDLE = "nothing"
MOST_PAIRS = 5_000_000  # states x plans that are listed
BATCH = 128_000  # sites x episodes that are stepped together
TRIAL_EPISODES = 8


def from_sites(
    code: Code,
    sites: TableSetting,
    links: TableSetting | None,
    variables: Mapping[str, Sequence[Any]],
    treatments: Mapping[str, float | str],
    budget: float,
    discount: float,
    *,
    directed: bool = False,
    max_treated: int | None = None,
    start: Mapping[str, Any] | None = None,
    horizon: int | None = None,
    allowed: Code | None = None,
    features: Code | None = None,
    measures: Sequence[str] | None = None,
    reward_range: Sequence[float] | None = None,
    name: str | None = None,
    **constants: Any,
) -> "SiteSimulator":
    """A problem from a network of sites and the code for one step.

    Args:
        code: `step(state, treated, sites, rng)`, which gives the next state, a reward for each episode, and optionally
            which have ended. `state` and `treated` are dicts of arrays (sites, episodes). Each function may be named,
            as "module.name".
        sites: a table with the column `site`, and any attributes.
        links: a table with the columns `from`, `to` and optionally `weight`.
        variables: of each site, as [low, high] or categories. Limits without a decimal point make it a whole number.
        treatments: the cost of each, as a number or a column of `sites`. It counts against `budget`, and not in the
            reward.
        start: each variable's first value, or a column of `sites`. Variables that it leaves out are uniform.
        allowed: `allowed(state, sites)`, which gives by treatment where it may be given.
        features: `features(state, sites)`, which gives by name further arrays for policies to read.
        measures: the names of arrays (episodes,) that the step returns beside the variables, such as the area burnt.
        reward_range: the least and the most that a step can pay.
        constants: passed to each function that has an argument of that name.

    >>> import pandas as pd
    >>> def step(state, treated, sites, rng):
    ...     weeds = state["weeds"] * ~treated["clear"]
    ...     return {"weeds": weeds}, -(sites["value"] * weeds).sum(axis=0)
    >>> plots = pd.DataFrame({"site": ["north", "south"], "value": [1, 5]})
    >>> settings = {"variables": {"weeds": [0, 1]}, "treatments": {"clear": 1}, "start": {"weeds": 1}}
    >>> problem = from_sites(step, plots, links=None, budget=1, discount=0.9, **settings)
    >>> ps.evaluate(problem, ps.Priority(problem, {"clear_weeds": 1, "clear_value": 0.5}), episodes=2).value
    -1.0
    """
    objective = Objective.of(discount, horizon)
    if not all(isinstance(setting, Mapping) and setting for setting in (variables, treatments)):
        raise PolicySearchError(
            "Give problem.variables, as {name: [low, high], ...}, and problem.treatments, as {name: cost, ...}."
        )
    if not isinstance(directed, bool):
        raise PolicySearchError(f"problem.directed is {directed!r}; set it to true or false.")
    check_number("problem.budget", budget, 0, 1e15)
    described = declared_variables(variables)
    names = _treatment_names(treatments)
    measured = base.declared_measures(measures, [variable.name for variable in described])
    network = TableSites(sites, links, directed)

    named = {"step": ("code", code), "allowed": ("allowed", allowed), "features": ("features", features)}
    functions: dict[str, Any] = {
        role: resolve(function, f"problem.{key}") if isinstance(function, str) else function
        for role, (key, function) in named.items()
        if function is not None or role == "step"
    }
    sources = Sources(*functions.values(), settings=constants)
    settings = digest(sorted(constants.items()), variables, measured)  # before the code can change them
    name = name or module_name(functions["step"])
    return SiteSimulator(
        name=name,
        code=SiteCode(name, functions, constants, network, described, variables, names, measured),
        sites=network,
        site_variables=described,
        treatments=(IDLE, *names),
        costs=np.array([_costs(network, treatment, cost) for treatment, cost in treatments.items()]),
        budget=budget,
        max_treated=len(network) if max_treated is None else check_count("problem.max_treated", max_treated, 0),
        first_state=_first_state(network, described, {} if start is None else start),
        objective=objective,
        reward_range=base.declared_reward_range(reward_range),
        sources=sources,
        settings=settings,
    )


def _treatment_names(treatments: Mapping[str, Any]) -> tuple[str, ...]:
    names = as_labels(treatments)
    check_distinct(names, "treatment")
    check_count("The number of problem.treatments", len(names), 1, MAX_TREATMENTS)
    if IDLE in names:
        raise PolicySearchError(
            f"Any site may be left alone, which is called {IDLE}; take it out of problem.treatments."
        )
    return names


def _costs(sites: TableSites, treatment: str, cost: float | str) -> Array:
    """(sites,)"""
    setting = f"problem.treatments.{treatment}"
    if not isinstance(cost, str):
        check_number(setting, cost, 0, 1e15)
        return np.full(len(sites), float(cost))
    table, heading = sites.column(cost, setting)
    costs = table.numbers(heading)
    if costs.min() < 0:
        line = table.cells.index[costs.argmin()]
        raise table.error(line, f"{heading!r} is {costs.min():g}; give a cost of at least 0.", heading)
    return costs


def _first_state(sites: TableSites, variables: Sequence[Variable], start: Mapping[str, Any]) -> Array:
    """(variables x sites, 1), with NaN for a variable that starts uniform."""
    base.check_start_names(start, variables)
    first = np.full((len(variables), len(sites)), np.nan)
    for variable, row in zip(variables, first, strict=True):
        value = start.get(variable.name)
        is_category = value in variable.categories or (variable.categories and not sites.heading(value))
        if isinstance(value, str) and not is_category:
            table, heading = sites.column(value, f"problem.start.{variable.name}")
            row[:] = read_values(table, heading, variable)
            if (impossible := is_impossible(variable, row)).any():
                limits = f"a whole number from {variable.low:g} to {variable.high:g}"
                message = f"{heading!r} is {row[impossible.argmax()]:g}, but {variable.name} is {limits}; correct one."
                raise table.error(table.cells.index[impossible.argmax()], message, heading)
        elif variable.name in start:
            row[:] = declared_value(variable, value)
        try:
            _check_scale(variable, row)
        except NoSuchStateError as error:
            raise PolicySearchError(f"In problem.start, {error}") from None
    return first.reshape(-1, 1)


def _check_scale(variable: Variable, values: Array) -> None:
    """A continuous variable may pass its limits, but not by more than their span, as percentages for shares would."""
    span = variable.high - variable.low
    check_range(variable, values, below=span, above=span)


@dataclass(eq=False, kw_only=True)
class SiteSimulator(SiteProblem, DeclaredSimulator):
    name: str
    code: SiteCode
    sites: TableSites
    site_variables: tuple[Variable, ...]
    treatments: tuple[str, ...]
    costs: Array  # (treatments but the first, sites)
    budget: float
    max_treated: int
    first_state: Array  # NaN where it is uniform
    objective: Objective
    reward_range: tuple[float, float] | None
    sources: Sources
    settings: str  # a digest of those that are passed to the user's code

    def __post_init__(self) -> None:
        self.spending_limit = self.budget * EXACT_FIT
        cheapest_first = np.sort(self.costs.min(axis=0))
        self.max_treated = min(self.max_treated, int((cheapest_first.cumsum() <= self.spending_limit).sum()))
        self.state_variables = self.variables
        self.step_measures = tuple(self.code.measures)
        self.effort = max(4.0, len(self.sites) * (2 + len(self.site_variables)) / 10)
        self.least_batch = max(8, BATCH // len(self.sites))
        self.sites.attributes = self._find_attributes()
        self._notes = self.sites.notes()

    def _find_attributes(self) -> dict[str, Array]:
        """The columns that matter, in the order of their names: the costs, and those that the code reads in a trial."""
        draws = Draws.for_episodes(0, Stream.MODEL, range(TRIAL_EPISODES))
        states = self.typical_states(draws)
        with self.sources.watching():
            for scores in self.trial_scores(TRIAL_EPISODES):
                with suppress(PolicySearchError):  # if a run meets this fault, it will report it
                    self.step(states, self.menu(states).best(scores), draws)
            attributes = dict(sorted(self.sites.asked.items()))
            if "features" in self.code.functions:
                self._own_features(states)
        attributes.pop("site", None)
        for treatment, costs in zip(self.treatments[1:], self.costs[..., None], strict=True):
            if np.ptp(costs) and not any(np.array_equal(costs, column) for column in attributes.values()):
                attributes[f"{treatment}_cost"] = costs
        return attributes

    # Dynamics

    def start(self, draws: Draws) -> Array:
        is_uniform = np.isnan(self.first_state)
        if is_uniform.any():
            return np.where(is_uniform, self.typical_states(draws), self.first_state)
        return self.first_state.repeat(len(draws), axis=1)

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        step = self.code.step(self.observe_sites(states), actions, draws)
        if fault := self.reward_fault(step.rewards):
            raise PolicySearchError(f"The step of {self.name} {fault[1]}.")
        return step._replace(states=step.states.reshape(states.shape))

    # Observations

    def states_from(self, values: Array) -> Array:
        for variable, row in zip(self.variables, super().states_from(values), strict=True):
            _check_scale(variable, row)
        return values

    def site_features(self) -> SiteFeatures:
        return self._features

    @cached_property
    def _features(self) -> SiteFeatures:
        return DefaultFeatures(self, own=self._own_features if "features" in self.code.functions else None).features()

    def site_conditions(self) -> Sequence[SiteReading]:
        """With the user's own features, as they are given."""
        readings = list(super().site_conditions())
        if "features" not in self.code.functions:
            return readings
        examples = self._own_features(self.typical_states(Draws.for_episodes(0, Stream.MODEL, range(TRIAL_EPISODES))))
        for name, values in examples.items():
            variable = Variable(name, min(0.0, float(values.min())), float(values.max()))
            readings.append(SiteReading(variable, partial(self._own_feature, name)))
        return distinct(readings)

    def _own_feature(self, name: str, states: Array) -> Array:
        return self._own_features(states)[name]

    def _own_features(self, states: Array) -> Mapping[str, Array]:
        return self.code.features(self.observe_sites(states))

    # Actions

    def menu(self, states: Array) -> AllowedTreatments:
        episodes = states.shape[1]
        costs = self._costs_for(episodes)
        if forbidden := self.code.forbidden(self.observe_sites(states)):
            costs = costs.copy()
            for treatment, where in forbidden.items():
                np.copyto(costs[treatment], np.inf, where=where)
        return AllowedTreatments(costs, np.full(episodes, self.spending_limit), self.max_treated)

    @cached_property
    def _costs_for(self) -> Callable[[int], Array]:
        return lru_cache(8)(self._repeat_costs)

    def __getstate__(self) -> dict[str, Any]:
        """A cache cannot be copied to a worker process."""
        return {name: value for name, value in vars(self).items() if name != "_costs_for"}

    def _repeat_costs(self, episodes: int) -> Array:
        costs = self.costs[..., None].repeat(episodes, axis=-1)
        costs.flags.writeable = False  # batches of one size share it
        return costs

    def has_too_many_pairs(self, states: int) -> bool:
        return self._plans is None

    @cached_property
    def _plans(self) -> Array | None:
        """Every plan within the limits, (sites, plans) in the order of their codes, or None if they are too many."""
        if len(self.treatments) ** len(self.sites) > np.iinfo(np.int32).max:
            return None
        plans = np.zeros((0, 1), np.int32)
        spent = np.zeros(1)
        for site in reversed(range(len(self.sites))):
            costs = spent[:, None] + np.append(0, self.costs[:, site])
            treated = np.count_nonzero(plans, axis=0)[:, None] + (np.arange(len(self.treatments)) > 0)
            parent, treatment = np.nonzero((costs <= self.spending_limit) & (treated <= self.max_treated))
            if len(parent) * math.prod(self._sizes) > MOST_PAIRS:
                return None
            plans = np.vstack([treatment, plans[:, parent]], dtype=np.int32)
            spent = costs[parent, treatment]
        return plans

    @cached_property
    def pairs(self) -> Pairs:
        states = self.list_states()
        assert self._plans is not None
        menu = self.menu(states)
        allowed = [menu.permits(plan[:, None].repeat(states.shape[1], axis=1)) for plan in self._plans.T]
        owners, plans = np.nonzero(np.transpose(allowed))
        return Pairs(first_pairs(owners, states.shape[1]), self.actions.encode(self._plans)[plans].astype(np.int32))

    # Identity and presentation

    def trial_scores(self, episodes: int) -> Iterator[Array]:
        """Each treatment in turn, at sites that are picked at random."""
        generator = np.random.default_rng(0)
        for treatment in range(len(self.costs)):
            scores = np.zeros((*self.costs.shape, episodes), np.float32)
            scores[treatment] = generator.random(scores.shape[1:])
            yield scores

    def definition(self) -> Sequence[object]:
        limits = self.costs, float(self.budget), self.max_treated
        kinds = self.treatments, [variable.discrete for variable in self.site_variables]
        return (
            self.settings,
            self.sites.definition(),
            kinds,
            limits,
            self.first_state,
            self.objective,
            self.reward_range,
        )

    def summary(self) -> str:
        links = counted(self.sites.link_count, "one-way link" if self.sites.directed else "two-way link")
        sizes = f"{counted(len(self.sites), 'site')}, {links}, {self.count_states()} states"
        limits = f"at most {self.max_treated:,} treated and {self.budget:g} spent a step"
        return "; ".join([sizes, limits, *self._notes])
