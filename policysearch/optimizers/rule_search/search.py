"""The optimizer."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.rule_search.moves import Moves, carried_over
from policysearch.optimizers.rule_search.race import race, rounds_of
from policysearch.optimizers.rule_search.retreat import retreats
from policysearch.optimizers.rule_search.simplify import length, simpler, tidied
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies.rules import RuleList
from policysearch.policies.rules.rule import Rules
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import Schedule

MOST_VARIABLES = 2000
TRUNCATION = 0.01  # the discount at which episodes stop. Their last steps are few, but cost as many calls as the first
SIMPLIFYING_SHARE = 0.1  # of the budget
GROWTH = 4.0  # of a generation's budget through the search, since the gains get smaller
FEWEST_EPISODES = 3  # for a candidate in the first round of the first race
FEWEST_CANDIDATES = 6
SURENESS = 0.5  # standard errors by which a change must gain
LENIENCE = 0.5  # and by which a simplification may seem to lose
PRICE = 3e-4  # the share of the value that one more condition must earn
SOFTNESS = 0.25  # of the penalty on risk at first
SOFT_SHARE = 0.75  # of the generations, through which that falls to 0
RUNNERS_UP = 4  # whose changes are tried again
ATTEMPTS = 6  # for each candidate, at drawing a change that makes a difference
SITUATIONS = 12_000  # units on which candidates are told apart
MOST_STATES = 2000  # among those
LOOKING_SHARE = 0.05  # of a generation's budget, at most, to see which states the policy meets


@dataclass
class RuleSearch(Optimizer):
    """Improves a list of rules one change at a time: a rule, a condition, a limit or an order.

    Each generation draws changes that make a difference in the states that the policy meets, and races them against it
    on shared episodes. A change is kept if it gains more than the price of what it adds to read. The last part of the
    budget takes out whatever is not worth its price.

    Args:
        generations: the most races. A small budget gets fewer.
        candidates: the changes in a race.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.RuleSearch(generations=3), max_steps=20_000)
    >>> round(result.value, 3), result.policy.describe()
    (9.0, ['always: restore'])
    """

    name = "rule_search"
    limits_risk = True
    follows_states = True
    generations: int = 40
    candidates: int = 40

    def __post_init__(self) -> None:
        self.generations = check_count("optimizer.generations", self.generations, 1, 10_000)
        self.candidates = check_count("optimizer.candidates", self.candidates, 2, 1000)

    def default_policy(self, problem: Problem) -> Policy:
        return RuleList(problem)

    def fewest_episodes(self) -> int:
        return 40

    def check_class(self, policy: Policy) -> None:
        if not isinstance(policy, RuleList):
            raise PolicySearchError(
                f"rule_search searches policy=rules, and not {policy.name}; leave out optimizer= or policy=."
            )
        if len(policy.variables) > MOST_VARIABLES:
            raise PolicySearchError(
                f"{policy.problem.name} has {len(policy.variables):,} variables, and rule_search handles "
                f"{MOST_VARIABLES:,}; use policy=mlp."
            )

    def optimize(self, policy: RuleList, evaluator: Evaluator) -> Iterator[Policy]:
        evaluator.schedule = Schedule.of(policy.problem, TRUNCATION, thinned=True)
        evaluator.calibrate(policy)
        climber = _Climber(evaluator, policy)
        candidates, generations = self._size(evaluator)
        yield from climber.climb(generations, candidates, (1 - SIMPLIFYING_SHARE) * evaluator.steps_left)
        yield from climber.simplify()

    def finalists(self, result: Any, havens: list[Any], others: list[Any], evaluator: Evaluator) -> list[Policy]:
        """With some retreats from the result towards each haven, and all as tidy as the result is."""
        has_given_up = others and any(result.rules == haven.rules for haven in havens)
        bold = others[0] if has_given_up else result
        climber = _Climber(evaluator, bold)
        met = climber.look(LOOKING_SHARE * evaluator.steps_left, climber.n_states)
        between = [each for haven in havens for each in retreats(bold, haven, met, climber.generator)]
        states = climber.met_and_typical()
        return [tidied(each, Situations(each, states)) for each in (*havens, *between, *others)]

    def _size(self, evaluator: Evaluator) -> tuple[int, int]:
        """The candidates of a generation, and the generations, that the budget can judge."""

        def affordable_races(candidates: int) -> float:
            first_race = len(rounds_of(candidates)) * (candidates + 1) * evaluator.cost(FEWEST_EPISODES)
            return evaluator.steps_left / first_race / np.sqrt(GROWTH)

        candidates = self.candidates
        while candidates > FEWEST_CANDIDATES and affordable_races(candidates) < min(candidates, self.generations):
            candidates -= 1
        return candidates, int(np.clip(affordable_races(candidates), 1, self.generations))


class _Climber:
    """The best policy so far, and the races that change it.

    Attributes:
        typical_states: a spread of them, in which a change that is tidied away must make no difference either.
        hopefuls: lists of rules that did well in the last race without winning it.
        beaten: those that have clearly lost to the policy.
        price: what a condition must earn.
    """

    def __init__(self, evaluator: Evaluator, policy: RuleList) -> None:
        self.evaluator = evaluator
        self.generator = evaluator.generator()
        self.n_states = int(np.clip(SITUATIONS / policy.choices.n_units, 16, MOST_STATES))
        self.typical_states = evaluator.probe_states()[..., : self.n_states // 4]
        self.price = 0.0
        self._first_value: float | None = None
        self.policy = policy
        self.hopefuls: list[Rules] = []
        self.beaten: set[Rules] = set()
        self._met: Array | None = None

    def climb(self, generations: int, candidates: int, steps: float) -> Iterator[RuleList]:
        last_step = self.evaluator.steps + steps
        weights = np.geomspace(1, GROWTH, generations)
        for generation, weight in enumerate(weights):
            share = weight / weights[generation:].sum()
            if self.evaluator.penalty:
                self.evaluator.penalty.softness = SOFTNESS * max(0, 1 - generation / (SOFT_SHARE * generations))
            budget = share * (last_step - self.evaluator.steps)
            situations = self.look(LOOKING_SHARE * budget, self.n_states)
            self._race(self._changes(situations, candidates), share * (last_step - self.evaluator.steps))
            yield self.policy

    def simplify(self) -> Iterator[RuleList]:
        """Take out what never matters in many episodes, and then, one at a time, what is not worth its price."""
        if self.evaluator.penalty:
            self.evaluator.penalty.softness = 0
        self._met = None
        situations = self.look(0.1 * self.evaluator.steps_left, 10 * self.n_states)
        while True:
            self.policy = tidied(self.policy, situations)
            yield self.policy
            candidates = [self.policy.with_rules(rules) for rules in dict.fromkeys(simpler(self.policy))]
            if not self._race(candidates, self.evaluator.steps_left / 2.5, sureness=-LENIENCE):
                return

    def met_and_typical(self) -> Array:
        assert self._met is not None
        return np.concatenate([self._met, self.typical_states], axis=-1)

    def look(self, steps: float, count: int) -> Situations:
        """Up to `count` states that the policy meets. A look that finds fewer keeps some from earlier looks."""
        evaluator = self.evaluator
        episodes = max(1, evaluator.affordable(min(steps, 2 * count)))
        met = self.typical_states if self._met is None else self._met
        if evaluator.affordable(evaluator.steps_left / 4) >= episodes:
            latest = evaluator.states_met(self.policy, evaluator.new_episodes(episodes))
            latest = latest[..., self.generator.permutation(latest.shape[-1])]
            met = latest if self._met is None else np.concatenate([latest, met], axis=-1)
        self._met = np.ascontiguousarray(met[..., :count])
        return Situations(self.policy, self._met)

    def _changes(self, situations: Situations, count: int) -> list[RuleList]:
        """Policies that all act differently in these situations."""
        policy = self.policy
        moves = Moves(policy, situations, self.generator)
        behaviours = {digest(situations.actions(policy))}
        drawn = {policy.rules, *self.beaten}
        found: list[RuleList] = []
        for attempt in range(ATTEMPTS * count):
            rules = self.hopefuls[attempt] if attempt < len(self.hopefuls) else moves.draw()
            if rules is None or rules in drawn:
                continue
            drawn.add(rules)
            candidate = policy.with_rules(rules)
            behaviour = digest(situations.actions(candidate))
            if behaviour not in behaviours:
                behaviours.add(behaviour)
                found.append(candidate)
            if len(found) == count:
                break
        return found

    def _race(self, candidates: list[RuleList], steps: float, sureness: float = SURENESS) -> bool:
        """Whether one of them has replaced the policy."""
        if not candidates:
            return False
        before = self.policy
        savings = np.array([length(before.rules) - length(candidate.rules) for candidate in candidates])
        standings, value = race(before, candidates, self.price * savings, self.evaluator, steps)
        if not standings:
            return False
        self._set_price(value)
        winner = standings[0]
        self.hopefuls = [candidates[each.position].rules for each in standings[: RUNNERS_UP + 1] if each.gain > 0]
        if winner.gain <= sureness * winner.error:
            self.beaten |= {candidates[each.position].rules for each in standings if each.gain < -2 * each.error}
            return False

        everywhere = Situations(before, self.met_and_typical())
        self.policy = tidied(candidates[winner.position], everywhere)
        self.beaten = set()
        carried = [carried_over(rules, before.rules, self.policy.rules) for rules in self.hopefuls[1:]]
        self.hopefuls = [rules for rules in carried if rules and self._is_sound(rules)]
        return True

    def _is_sound(self, rules: Rules) -> bool:
        """Whether a list is short enough, and ends in `otherwise` if it should."""
        if self.policy.choices.usual is None:
            return len(rules) <= self.policy.k
        *others, last = rules
        return len(others) <= self.policy.k and not last.conditions and self.policy.can_fall_back_on(last.choice)

    def _set_price(self, value: float) -> None:
        """In proportion to the value, or to the gain on the first policy if that is less."""
        if self._first_value is None:
            self._first_value = value
        self.price = PRICE * min(abs(value), abs(value - self._first_value))
