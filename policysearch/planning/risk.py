"""The exact risk of a policy in a known model, and that risk as a cost of each pair."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import KnownMDP, TabularMDP
from policysearch.core.problem import KnownProblem
from policysearch.core.staged import StagedMDP
from policysearch.numerics.compute import Array, split
from policysearch.planning.auto import AutoSolver
from policysearch.planning.linear_systems import solve_linear
from policysearch.planning.plans import Choices, Plan
from policysearch.planning.solver import best_possible

PAIRS_AT_ONCE = 50_000  # whose measures are worked out together
NEGLIGIBLE = 1e-12  # a chance of leaving the event that is only rounding


class Year(NamedTuple):
    """The model of one year, with its states and pairs numbered from 0.

    Attributes:
        hazards: (pairs,), the chance that the year ends in the event.
        in_event: (states,), where the event is one of states: which of the next ones are in it.
    """

    mdp: KnownMDP
    hazards: Array
    in_event: Array | None

    def share_from(self, later: Array, pairs: Array) -> Array:
        """The expected number of years in the event, from that number a year later."""
        return self.hazards[pairs] + self.mdp.expect_after(pairs, later)

    def ever_from(self, later: Array, pairs: Array) -> Array:
        """The chance of meeting the event, from that chance a year later."""
        hazards = self.hazards[pairs]
        if self.in_event is None:  # the pair settles it
            return hazards + (1 - hazards) * self.mdp.expect_after(pairs, later)
        return hazards + self.mdp.expect_after(pairs, later * ~self.in_event)


def has_exact_risk(problem: KnownProblem) -> bool:
    """Whether the model shows the chance of its event. It keeps only the mean of a reward that varies by luck."""
    event = problem.risk_event
    return event is None or event.source != "step" or (event.risk.variable == "reward" and problem.certain_rewards)


class RiskModel:
    """A known problem with its event.

    Attributes:
        in_event: (states,), where the event is one of states.
        hazards: (pairs,), the chance that a year with this state and action ends in the event.
        ended: (states,), where episodes end, if they run until they do.
    """

    def __init__(self, problem: KnownProblem) -> None:
        assert problem.risk_event is not None
        self.problem = problem
        self.event = problem.risk_event
        self.risk = self.event.risk
        self.mdp = problem.mdp
        self.start = problem.start_distribution()
        self.in_event = None
        if self.event.source == "state":
            self.in_event = self.event.in_states(problem, problem.list_states())
            self.hazards = problem.one_step().expect(self.in_event.astype(float))
        elif self.event.source == "action":
            self.hazards = self._hazards_of_actions()
        else:
            self.hazards = self.risk.holds(problem.one_step().rewards).astype(float)
        self.ended = np.zeros(self.mdp.n_states, bool)
        if problem.objective.until_absorption:
            self.ended = EndComponents(self.mdp.tabular()).ended
            self.hazards[self.ended[self.mdp.states]] = 0

    def _hazards_of_actions(self) -> Array:
        problem = self.problem
        listed = problem.list_states()
        hazards = np.empty(len(self.mdp.actions))
        for piece in split(len(hazards), PAIRS_AT_ONCE):
            pairs = slice(piece.start, piece.stop)
            states = listed.take(self.mdp.states[pairs], axis=-1)
            hazards[pairs] = self.event.in_actions(problem, states, problem.actions.decode(self.mdp.actions[pairs]))
        return hazards

    @cached_property
    def years(self) -> list[Year]:
        """Of a finite horizon."""
        mdp = self.mdp
        if not isinstance(mdp, StagedMDP):
            return [Year(mdp, self.hazards, self.in_event)] * (self.problem.objective.horizon or 0)
        hazards = np.split(self.hazards, mdp.first_pairs_of_years[1:])
        in_event = None if self.in_event is None else np.roll(self.in_event.reshape(mdp.n_years, -1), -1, axis=0)
        return [
            Year(mdp.in_year(year), hazards[year], None if in_event is None else in_event[year])
            for year in range(mdp.n_years)
        ]

    def of(self, plan: Plan) -> float:
        """The risk from the start."""
        objective = self.problem.objective
        if objective.horizon:
            risks = self._over_horizon(plan)
        elif self.risk.measure == "ever":
            risks = self._ever(plan[0])
        else:
            chain = plan[0].chain(self.mdp.with_rewards(self.costs))
            risks = best_possible(AutoSolver(tolerance=0), chain, objective).values
        return float(np.clip(self.start[: len(risks)] @ risks, 0, 1))

    def _over_horizon(self, plan: Plan) -> Array:
        if isinstance(self.mdp, StagedMDP):
            plan = _by_year(self.mdp, plan[0])
        is_share = self.risk.measure == "share"
        risks = np.zeros(len(plan[0].pairs))
        for number, year in reversed(list(enumerate(self.years))):
            backup: Callable[[Array, Array], Array] = year.share_from if is_share else year.ever_from
            risks = plan[number % len(plan)].mean(partial(backup, risks))
        return risks / len(self.years) if is_share else risks

    def _ever(self, choices: Choices) -> Array:
        """With no last year. Where the chance is 0 or 1 the graph shows it, however long the event may take."""
        chain = self._until_event(choices)
        graph = EndComponents(chain)
        is_possible = graph.reachability(chain.rewards > 0).can_reach
        is_avoidable = graph.reachability(~is_possible).can_reach
        is_sure = (~is_avoidable).astype(float)
        is_open = is_possible & is_avoidable
        open_chain = replace(chain, transitions=(diags_array(is_open.astype(float)) @ chain.transitions).tocsr())
        at_once = is_open * (chain.rewards + chain.expect(is_sure))
        return is_sure + solve_linear(open_chain, 1, at_once)

    def _until_event(self, choices: Choices) -> TabularMDP:
        """The policy's chain, which stops at the event and pays 1 there."""

        def survive(pairs: Array) -> csr_array:
            matrix = self.mdp.follow(pairs).tabular().transitions
            if self.in_event is None:
                return diags_array(1 - self.hazards[pairs]) @ matrix
            return matrix @ diags_array(1.0 - self.in_event)

        first_pair = np.arange(self.mdp.n_states + 1)
        return TabularMDP(first_pair, choices.pairs, choices.mean(self.hazards.take), choices.mean_rows(survive))

    # As a cost

    def why_unsolvable(self) -> str | None:
        """Why the optimum under this limit cannot be computed, if it cannot."""
        if self.risk.measure == "share" or self.risk.limit is None:
            return None
        objective = self.problem.objective
        if not objective.horizon and not objective.until_absorption:
            return "The chance that an event ever happens needs a last year; set problem.horizon, or use share."
        if self.in_event is not None:
            is_counted = (self.in_event & ~self.ended)[self.mdp.states]
            if self.hazards[is_counted].min(initial=1) >= 1 - NEGLIGIBLE:
                return None
        return (
            f"A year with {self.risk.event} can be followed by one without, so the exact optimum for "
            "risk.measure=ever would give up once that has happened; use search, or risk.measure=share."
        )

    @cached_property
    def costs(self) -> Array:
        """(pairs,), whose sum is the risk less `risk_at_start`: undiscounted over a horizon, and else as a value is."""
        objective = self.problem.objective
        if self.risk.measure == "ever":  # an event that cannot be undone counts as it is entered
            assert self.in_event is not None
            return self.hazards * ~self.in_event[self.mdp.states]
        return self.hazards / (objective.horizon or objective.total_weight())

    @property
    def risk_at_start(self) -> float:
        if self.risk.measure == "share" or self.in_event is None:
            return 0.0
        return float(self.start @ (self.in_event & ~self.ended))


def _by_year(mdp: StagedMDP, choices: Choices) -> Plan:
    """One set of choices for all years' states, as a set for each year's own model."""
    plan = []
    for year, first_pair in enumerate(mdp.first_pairs_of_years):
        states = slice(year * mdp.states_per_year, (year + 1) * mdp.states_per_year)
        pairs = choices.pairs[states] - first_pair
        if choices.others is None or choices.chances is None:
            plan.append(Choices(pairs))
        else:
            plan.append(Choices(pairs, choices.others[states] - first_pair, choices.chances[states]))
    return plan
