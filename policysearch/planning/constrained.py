"""The optimum under a limit on risk, by putting a price on the risk (Beutler and Ross 1985; Altman 1999).

At each price λ, the best policy for value - λ x risk is an ordinary optimum. The price is moved until a safe policy and
a bold one, on either side of the limit, are both best at it. The optimum lies between those two, and differs from a
plain table in one decision, which it leaves to chance. No policy within the limit earns more than the best priced value
plus λ x limit, which gives the error bound.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import FiniteHorizon
from policysearch.core.problem import KnownProblem
from policysearch.core.risk import SLACK
from policysearch.core.staged import StagedMDP
from policysearch.errors import NoAnswerError, PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.planning.backward import backward_induction
from policysearch.planning.equations import RELATIVE_TOLERANCE
from policysearch.planning.evaluation import evaluate_plan
from policysearch.planning.plans import Choices, Plan
from policysearch.planning.risk import RiskModel
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Iterative, Solver, best_possible

MOST_PRICES = 200
LEAST_CHANCE = 1e-7  # of a coin that is tossed for ever
NOTABLE_LOSS = 1e-4  # of the value, from which a better plain policy is looked for
MOST_RETRIES = 4
NUDGES = (1e-7, 1e-5, 1e-3)  # of the last price, which part the policies that tie at it


class Coin(NamedTuple):
    """The one decision that is left to chance."""

    year: int  # the row of the table, from 0
    state: int
    pair: int  # that is taken instead
    chance: float


class Constrained(NamedTuple):
    """The optimum under a limit.

    Attributes:
        solution: its pairs, but for the `coin`, and its values. The error bound holds for the value from the start.
        plain: the best policy with no coin that was found within the limit.
        price: the value that one more unit of risk would buy. It is 0 where the limit does not bind.
    """

    solution: Solution
    coin: Coin | None
    plain: Solution
    price: float


class _Vertex(NamedTuple):
    """The best table at one price."""

    pairs: Array  # (1 or years, states)
    price: float
    value: float
    risk: float


def solve_constrained(problem: KnownProblem, solver: Solver) -> Constrained:
    """For a problem that has a `risk_event`.

    Raises:
        NoAnswerError: if no policy is within the limit.
    """
    model = RiskModel(problem)
    if reason := model.why_unsolvable():
        raise PolicySearchError(reason)
    return _Pricing(model, solver).solve()


class _Pricing:
    """The search for the price.

    Attributes:
        upper_bound: on the value of any policy within the limit.
        price: the one that gave that bound.
        bolder: the tables that were found over the limit, the boldest first.
    """

    def __init__(self, model: RiskModel, solver: Solver) -> None:
        self.model = model
        self.problem = model.problem
        self.solver = solver
        self.limit = 1.0 if model.risk.limit is None else model.risk.limit
        self.terminal = self.problem.terminal_rewards(self.problem.list_states())
        self.upper_bound = math.inf
        self.price = 0.0
        self.bolder: list[Array] = []
        self.iterations = 0

    def solve(self) -> Constrained:
        free = best_possible(self.solver, self.model.mdp, self.problem.objective, self.terminal)
        pairs = np.atleast_2d(free.policy_pairs)
        free = replace(free, risk=self.model.of(_plan(pairs)))
        assert free.risk is not None
        if self.model.risk.allows(free.risk):
            return Constrained(free, coin=None, plain=free, price=0.0)

        bold = _Vertex(pairs, 0.0, float(self.model.start @ free.values), free.risk)
        self.upper_bound = bold.value + free.error_bound
        self.bolder.append(pairs)
        safe, bold = self._close_in(self._safest(), bold)
        price = _slope(safe, bold)
        found = self._between(safe, bold)
        for nudge in NUDGES:
            # A policy from a far-off price may act badly in states that only its blend with the other one meets.
            if math.isfinite(safe.price) and found.solution.error_bound <= self._tolerance(safe):
                break
            step = nudge * (price or self._tolerance(safe))
            for nudged in (price + step, max(price - step, 0)):
                safe, bold = self._narrowed(safe, bold, self._at(nudged))
            found = self._between(safe, bold)
        return found._replace(plain=self._best_plain(found))

    def _tolerance(self, vertex: _Vertex) -> float:
        tolerance = self.solver.tolerance if isinstance(self.solver, Iterative) else Iterative.tolerance
        size = max(abs(vertex.value), abs(self.upper_bound))
        return max(tolerance * min(1, size), 10 * RELATIVE_TOLERANCE * size)

    def _close_in(self, safe: _Vertex, bold: _Vertex) -> tuple[_Vertex, _Vertex]:
        """Let the best policy at a price between theirs replace one of the two, until none is better than both.

        The price at which they tie always makes progress. But in a large model the risk falls smoothly with the price,
        and a secant is much quicker, so that is used for as long as it does well.
        """
        latest = [safe, bold]
        uses_secant = True
        for _ in range(MOST_PRICES):
            tie = _slope(safe, bold)
            blend = safe.value + tie * (self.limit - safe.risk)
            if self.upper_bound - blend <= self._tolerance(safe) / 2:
                break
            guess = self._secant(*latest[-2:]) if uses_secant else math.nan
            is_guess = bold.price < guess < safe.price < math.inf
            vertex = self._at(guess if is_guess else tie)
            is_new = safe.risk < vertex.risk < bold.risk or (vertex.risk == safe.risk and vertex.value > safe.value)
            if not is_new and not is_guess:
                return self._narrowed(safe, bold, vertex)
            uses_secant = uses_secant and is_new
            latest.append(vertex)
            safe, bold = self._narrowed(safe, bold, vertex)
        return safe, bold

    def _secant(self, one: _Vertex, other: _Vertex) -> float:
        """The price at which the line through their risks meets the limit. NaN if there is none."""
        if one.risk == other.risk or math.inf in (one.price, other.price):
            return math.nan
        return one.price + (self.limit - one.risk) * (other.price - one.price) / (other.risk - one.risk)

    def _narrowed(self, safe: _Vertex, bold: _Vertex, vertex: _Vertex) -> tuple[_Vertex, _Vertex]:
        return (vertex, bold) if self.model.risk.allows(vertex.risk) else (safe, vertex)

    def _safest(self) -> _Vertex:
        pairs, _, _ = self._best(reward_weight=0, price=1)
        risk = self.model.of(_plan(pairs))
        if not self.model.risk.allows(risk):
            raise NoAnswerError(
                f"No policy keeps {self.model.risk} within {self.limit:g}: the least risk that any has is "
                f"{risk:.3g}. Set risk.limit above that."
            )
        value = float(self.model.start @ evaluate_plan(self.problem, _plan(pairs)).values)
        return _Vertex(pairs, math.inf, value, risk)

    def _at(self, price: float) -> _Vertex:
        pairs, priced_value, error = self._best(reward_weight=1, price=price)
        priced_value -= price * self.model.risk_at_start
        bound = priced_value + error + price * self.limit
        if bound < self.upper_bound:
            self.upper_bound = bound
            self.price = price
        risk = self.model.of(_plan(pairs))
        if not self.model.risk.allows(risk):
            self.bolder = [*self.bolder[-MOST_RETRIES:], pairs]
        return _Vertex(pairs, price, priced_value + price * risk, risk)

    def _best(self, reward_weight: float, price: float) -> tuple[Array, float, float]:
        """The best table for reward_weight x reward - price x cost, with that value from the start and its error."""
        self.iterations += 1
        model = self.model
        mdp = model.mdp
        objective = self.problem.objective
        charges = price * model.costs
        if not objective.horizon:
            solver = replace(self.solver, tolerance=0) if isinstance(self.solver, Iterative) else self.solver
            solution = best_possible(solver, mdp.with_rewards(reward_weight * mdp.rewards - charges), objective)
            return solution.pairs[None], float(model.start @ solution.values), solution.error_bound

        # The years count equally in the risk but not in the value, so the discount goes into the rewards.
        weights = reward_weight * objective.discount ** np.arange(objective.horizon + 1)
        first_pairs = mdp.first_pairs_of_years if isinstance(mdp, StagedMDP) else np.zeros(objective.horizon, int)
        terminal = np.zeros(mdp.states_per_year) if isinstance(mdp, StagedMDP) else weights[-1] * self.terminal

        def priced_year(year: int) -> KnownMDP:
            own = model.years[year].mdp
            rewards = weights[year] * own.rewards
            rewards -= charges[first_pairs[year] :][: len(rewards)]
            return own.with_rewards(rewards)

        solution = backward_induction(priced_year, FiniteHorizon(objective.horizon), terminal)
        pairs = solution.policy_pairs
        if isinstance(mdp, StagedMDP):
            pairs = (pairs + first_pairs[:, None]).reshape(1, -1)
        return pairs, float(model.start[: len(terminal)] @ solution.values), solution.error_bound

    def _toward(self, safe: Array, risk: float, bold: Array) -> tuple[Array, float, int]:
        """Change a safe table's decisions to a bold one's, in order, up to the one that would pass the limit.

        Returns:
            That table, its risk, and the position of that decision in the flattened table.
        """
        differing = np.flatnonzero(safe != bold)

        def blend(count: int) -> Array:
            pairs = safe.copy()
            pairs.flat[differing[:count]] = bold.flat[differing[:count]]
            return pairs

        within, beyond = 0, len(differing)
        while beyond - within > 1:
            middle = (within + beyond) // 2
            middle_risk = self.model.of(_plan(blend(middle)))
            if self.model.risk.allows(middle_risk):
                within, risk = middle, middle_risk
            else:
                beyond = middle
        return blend(within), risk, int(differing[within])

    def _best_plain(self, found: Constrained) -> Solution:
        """The coin's decision is too risky to take outright. The risk that it leaves unused may buy smaller ones."""
        best = found.plain
        enough = NOTABLE_LOSS * abs(self.upper_bound)
        for bold in self.bolder[::-1] if found.coin and best.error_bound > enough else ():
            assert found.coin and best.risk is not None
            safe = np.atleast_2d(best.policy_pairs)
            bold = bold.copy()
            bold[found.coin.year, found.coin.state] = safe[found.coin.year, found.coin.state]
            risk = self.model.of(_plan(bold))
            if not self.model.risk.allows(risk):
                bold, risk, _ = self._toward(safe, best.risk, bold)
            best = min(best, self._solution(bold, None, risk), key=lambda solution: solution.error_bound)
        return best

    def _between(self, safe: _Vertex, bold: _Vertex) -> Constrained:
        """The blend of the two that is just within the limit."""
        if self.upper_bound - safe.value <= self._tolerance(safe) / 2:
            plain = self._solution(safe.pairs, None, safe.risk)
            return Constrained(plain, coin=None, plain=plain, price=self.price)
        pairs, risk, decision = self._toward(safe.pairs, safe.risk, bold.pairs)
        plain = self._solution(pairs, None, risk)
        if plain.error_bound <= self._tolerance(safe) / 2 or risk >= self.limit * (1 - SLACK):
            return Constrained(plain, coin=None, plain=plain, price=self.price)

        year, state = divmod(decision, pairs.shape[1])
        coin = self._weighted(pairs, Coin(year, state, int(bold.pairs[year, state]), chance=1.0), risk)
        risk = self.model.of(_plan(pairs, coin))
        solution = self._solution(pairs, coin, risk)
        if not self.model.risk.allows(risk) or solution.error_bound >= plain.error_bound:
            return Constrained(plain, coin=None, plain=plain, price=self.price)
        return Constrained(solution, coin, plain, self.price)

    def _weighted(self, pairs: Array, coin: Coin, plain_risk: float) -> Coin:
        """The coin with the chance that takes the risk to a hair below the limit."""
        target = self.limit * (1 - SLACK / 10)

        def excess(chance: float) -> float:
            return self.model.of(_plan(pairs, coin._replace(chance=chance))) - target

        if self.problem.objective.horizon:  # the coin is tossed at most once, so the risk is linear in its chance
            return coin._replace(chance=(target - plain_risk) / (excess(1.0) + target - plain_risk))
        from scipy.optimize import brentq

        if excess(LEAST_CHANCE) > 0:  # in the long run, any chance at all may lead for good to the bold policy's class
            return coin._replace(chance=0.0)
        return coin._replace(chance=float(brentq(excess, LEAST_CHANCE, 1, xtol=1e-14, disp=False)))

    def _solution(self, pairs: Array, coin: Coin | None, risk: float) -> Solution:
        solution = evaluate_plan(self.problem, _plan(pairs, coin))
        shortfall = self.upper_bound - float(self.model.start @ solution.values)
        error_bound = max(shortfall, 0) + solution.error_bound
        return replace(solution, error_bound=error_bound, iterations=self.iterations + 1, risk=risk)


def _plan(pairs: Array, coin: Coin | None = None) -> Plan:
    plan = [Choices(row) for row in pairs]
    if coin:
        others = pairs[coin.year].copy()
        others[coin.state] = coin.pair
        chances = np.zeros(len(others))
        chances[coin.state] = coin.chance
        plan[coin.year] = Choices(pairs[coin.year], others, chances)
    return plan


def _slope(safe: _Vertex, bold: _Vertex) -> float:
    """The price at which the two are equally good."""
    return max((bold.value - safe.value) / (bold.risk - safe.risk), 0.0)
