"""Actions that give each site at most one treatment, under a budget. Such a joint action is called a *plan*."""

import textwrap
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from policysearch.core.actions import ActionSpace, AllowedActions, explain_unknown
from policysearch.core.random import Draws
from policysearch.numerics import selection
from policysearch.numerics.compute import Array

EXACT_FIT = 1 + 1e-9  # a factor on a budget, so that rounding never refuses a plan that costs just that
SUMMING = 1 + 1e-11  # costs may add up differently in another order
FEW_PICKS = 6  # each takes a pass over the sites; more are found together


@dataclass(frozen=True)
class SiteActions(ActionSpace):
    """A treatment for each site. A batch is an int32 array (sites, episodes) of positions in `treatments`.

    Treatment 0 leaves a site alone. The options are the other treatments at each site, treatment by treatment.
    A plan's code has its treatments as digits, site 0 the lowest.

    >>> space = SiteActions(sites=("north", "south"), treatments=("nothing", "thin"))
    >>> space.options, space.describe(np.array([0, 1]))
    (('thin north', 'thin south'), 'thin south')
    """

    sites: tuple[str, ...]
    treatments: tuple[str, ...]

    @cached_property
    def options(self) -> tuple[str, ...]:
        return tuple(f"{treatment} {site}" for treatment in self.treatments[1:] for site in self.sites)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.sites),)

    def describe(self, action: Array) -> str:
        plan = zip(action.astype(int), self.sites, strict=True)
        tasks = [f"{self.treatments[treatment]} {site}" for treatment, site in plan if treatment]
        return " + ".join(tasks) or self.treatments[0]

    def explain_refusal(self, action: Array, where: str) -> str:
        if unknown := explain_unknown(action, len(self.treatments), where):
            return unknown
        plan = textwrap.shorten(self.describe(action), 200, placeholder=" ...")
        return (
            f"takes {plan!r} where {where}, which is not allowed there, or passes the limits on spending and on "
            "treated sites"
        )

    def option_site(self, option: int) -> int | None:
        return option % len(self.sites)

    def encode(self, actions: Array) -> Array:
        return self._digit_values @ actions

    def decode(self, codes: Array) -> Array:
        return (codes // self._digit_values[:, None] % len(self.treatments)).astype(np.int32)

    @property
    def _digit_values(self) -> Array:
        return len(self.treatments) ** np.arange(len(self.sites), dtype=np.int64)


@dataclass
class AllowedTreatments(AllowedActions):
    """The plans that the limits allow. Treatments are added one site at a time, and stopping always scores 0.

    Attributes:
        costs: (treatments but the first, sites, episodes); infinite where a treatment is forbidden.
        budget: (episodes,), or one number for all.
        max_treated: the most sites in one plan.

    The best site takes 2 of the 3 that there are, so the second best is skipped for one that is affordable:

    >>> menu = AllowedTreatments(costs=np.array([[[2.0], [2.0], [1.0]]]), budget=np.array([3.0]), max_treated=3)
    >>> menu.best(np.array([[0.9], [0.8], [0.1]])).ravel().tolist()
    [1, 0, 1]
    """

    costs: Array
    budget: Array
    max_treated: int

    def __post_init__(self) -> None:
        self.budget = np.full(self.costs.shape[-1], self.budget, float)

    def best(self, scores: Array) -> Array:
        plan, left = self.empty_plan()
        self.extend(plan, left, scores, self.max_treated)
        return plan

    def sample(self, scores: Array, draws: Draws, temperature: float | Array = 1.0) -> tuple[Array, Array]:
        plan, left = self.empty_plan()
        logits = (scores / temperature).astype(np.float32, copy=False).reshape(self.costs.shape)
        uniforms = draws.uniform(self.max_treated).astype(np.float32)
        gradient = selection.sample_treatments(plan, left, logits, self.costs, uniforms)
        return plan, gradient.reshape(scores.shape)

    def permits(self, actions: Array) -> Array:
        spent, treated = selection.tally(actions, self.costs)
        return (spent <= self.budget * SUMMING) & (treated <= self.max_treated)

    def marks(self, actions: Array) -> Array:
        treatments = np.arange(1, len(self.costs) + 1)
        return (actions == treatments[:, None, None]).reshape(-1, actions.shape[-1])

    def spending(self, actions: Array) -> Array:
        """What each episode's plan costs."""
        return selection.tally(actions, self.costs)[0]

    def empty_plan(self) -> tuple[Array, Array]:
        """A plan that treats nothing, and the budget that it leaves."""
        return np.zeros(self.costs.shape[1:], np.int32), self.budget.copy()

    def extend(self, plan: Array, left: Array, scores: Array, picks: int = 1) -> bool:
        """Add up to `picks` of the best affordable treatments to `plan`, and take their cost from `left`, in place.

        Returns False once no episode wants another.
        """
        scores = np.ascontiguousarray(scores, np.float32).reshape(self.costs.shape)
        turns = np.full(len(left), picks, np.int32)
        if picks > FEW_PICKS:
            selection.add_leaders(plan, left, scores, self.costs, turns)
        selection.add_best(plan, left, scores, self.costs, turns)
        return bool(left.max() >= 0)
