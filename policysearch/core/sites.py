"""The contract of a problem whose manager treats the sites of a network. See docs/contract.md."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from policysearch.core.default_features import DefaultFeatures
from policysearch.core.network import Sites
from policysearch.core.problem import Problem, Rule, variable_measures
from policysearch.core.site_conditions import SiteReading, default_readings
from policysearch.core.site_features import SiteFeatures
from policysearch.core.treatments import AllowedTreatments, SiteActions
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

MOST_RULES = 24  # default ones, each of which takes seconds to score


class Ranking(NamedTuple):
    """A default fixed rule: one treatment, for the sites in the order of one variable."""

    treatment: int
    row: int  # the variable's, in `site_variables`
    sign: int  # 1 for the highest value first, -1 for the lowest first, and 0 for just the sites that have `level`
    level: float  # a category, or the value at which a site is no longer treated
    words: str


class SiteProblem(Problem):
    """A problem in which every site has the same variables, and gets at most one treatment a step.

    A subclass sets `sites`, `site_variables` and `treatments` in place of `variables` and `actions`. It then has
    `priority` and `mlp` on features of its sites, fixed rules, a map, and surveys with a row for each site.

    What is observed is each site variable at every site in turn, and then any `shared_variables`.

    Attributes:
        sites: the network.
        site_variables: what is observed at every site.
        treatments: their names. The first leaves a site alone.
        shared_variables: what is observed once for the whole network, such as the season.
        survey_defaults: by name, the value of each variable that a survey may leave out.

    Each weed costs 1 a step, and one of two plots can be cleared a step:

    >>> class Weeds(ps.SiteProblem):
    ...     name = "weeds"
    ...     sites = ps.Sites(["north", "south"], links=[(0, 1)])
    ...     site_variables = (ps.Variable("weeds", 0, 3, whole=True),)
    ...     treatments = ("nothing", "clear")
    ...     objective = ps.FiniteHorizon(3)
    ...
    ...     def start(self, draws):
    ...         return np.repeat([[1], [3]], len(draws), axis=1)
    ...
    ...     def step(self, states, actions, draws):
    ...         return ps.Step(states * (actions == 0), rewards=-1.0 * states.sum(axis=0))
    ...
    ...     def menu(self, states):
    ...         episodes = states.shape[-1]
    ...         return ps.AllowedTreatments(np.ones((1, 2, episodes)), budget=np.ones(episodes), max_treated=2)
    ...
    ...     def definition(self):
    ...         return ()
    >>> weeds = Weeds()
    >>> ps.evaluate(weeds, ps.FixedRule(weeds, "clear_most_weeds"), episodes=10).value
    -5.0
    """

    sites: Sites
    site_variables: tuple[Variable, ...]
    treatments: tuple[str, ...]
    shared_variables: tuple[Variable, ...] = ()
    survey_defaults: Mapping[str, float] = MappingProxyType({})

    @cached_property
    def variables(self) -> tuple[Variable, ...]:  # type: ignore[override]
        at_sites = [
            replace(variable, name=f"{name} {variable.name}", site=site, aliases=())
            for variable in self.site_variables
            for site, name in enumerate(self.sites.names)
        ]
        return (*at_sites, *self.shared_variables)

    @cached_property
    def actions(self) -> SiteActions:  # type: ignore[override]
        return SiteActions(self.sites.names, tuple(self.treatments))

    @abstractmethod
    def menu(self, states: Array) -> AllowedTreatments:
        """What each treatment costs at each site, and the limits on a plan."""

    def observe_sites(self, states: Array) -> Array:
        """The site variables, of shape (site variables, sites, episodes)."""
        rows = len(self.site_variables) * len(self.sites)
        return self.observe(states)[:rows].reshape(len(self.site_variables), len(self.sites), -1)

    def observe_shared(self, states: Array) -> Array:
        """The shared variables, of shape (shared variables, episodes)."""
        return self.observe(states)[len(self.site_variables) * len(self.sites) :]

    def site_features(self) -> SiteFeatures:
        """What `priority`, `mlp` and the critic read of each site."""
        return DefaultFeatures(self).features()

    def site_conditions(self) -> Sequence[SiteReading]:
        """What readable rules may ask about a site. By default, see `default_readings`."""
        return default_readings(self)

    def site_order(self) -> tuple[Array, str]:
        """The order in which readable rules treat sites of equal priority, and that order in words."""
        return np.arange(len(self.sites)), "in the order of the table"

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        """By default, each site variable's total or its sites in each category, and the shared variables."""
        totals = {}
        for variable, values in zip(self.site_variables, self.observe_sites(states), strict=True):
            heading = "sites whose" if variable.categories else "total"
            for name, at_sites in variable_measures([variable], values[None]).items():
                totals[f"{heading} {name}"] = at_sites.sum(axis=0)
        return totals | variable_measures(self.shared_variables, self.observe_shared(states))

    def action_measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """By default, the spending."""
        return {"spend": self.menu(states).spending(actions)}

    def rules(self) -> Mapping[str, Rule]:
        """By default: doing nothing, and each treatment in the order of each site variable.

        Whether much of a variable is good or bad is not known, so there is a rule for either end.
        """
        ranked = {name: self._ranked_rule(ranking) for name, ranking in self._rankings.items()}
        return {"do_nothing": self.idle_rule()} | ranked

    def idle_rule(self) -> Rule:
        return lambda states: np.zeros((len(self.sites), states.shape[-1]), np.int32)

    def describe_rule(self, name: str) -> str:
        if name not in self.rule_words and name in self._rankings:
            return f"{self._rankings[name].words}, as far as the limits allow"
        return self.rule_words.get(name, "treat nothing" if name == "do_nothing" else super().describe_rule(name))

    @cached_property
    def _rankings(self) -> dict[str, Ranking]:
        rankings = {}
        for row, variable in enumerate(self.site_variables):
            for treatment, verb in enumerate(self.treatments[1:], start=1):
                for code, category in enumerate(variable.categories):
                    words = f"{verb} the sites whose {variable.name} is {category}"
                    rankings[f"{verb}_{variable.name}_{category}"] = Ranking(treatment, row, 0, code, words)
                if variable.categories:
                    continue
                for end, sign, level in (("most", 1, variable.low), ("least", -1, variable.high)):
                    limit = f"{'above' if sign > 0 else 'below'} {level:g}"
                    words = f"{verb} the sites with {variable.name} {limit}, those with the {end} first"
                    rankings[f"{verb}_{end}_{variable.name}"] = Ranking(treatment, row, sign, level, words)
        return dict(list(rankings.items())[:MOST_RULES])

    def _ranked_rule(self, ranking: Ranking) -> Rule:
        def rule(states: Array) -> Array:
            values = self.observe_sites(states)[ranking.row]
            scores = np.zeros((len(self.treatments) - 1, *values.shape), np.float32)
            merit = scores[ranking.treatment - 1]
            if ranking.sign:
                merit[:] = values - ranking.level
                merit *= ranking.sign
            else:
                merit[:] = values == ranking.level
            return self.menu(states).best(scores)

        return rule


def require_sites(problem: Problem, policy: str) -> SiteProblem:
    """The problem, if a policy class for sites applies to it."""
    if not isinstance(problem, SiteProblem):
        raise PolicySearchError(
            f"The policy {policy} treats the sites of a network, and {problem.name} has none; use threshold or linear."
        )
    return problem
