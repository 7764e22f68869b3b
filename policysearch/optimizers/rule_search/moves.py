"""The changes to a list of rules that a search tries. Their limits come from the states that the policy meets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from policysearch.core.text import roundest_between
from policysearch.numerics.compute import Array
from policysearch.optimizers.rule_search.simplify import replaced
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies.conditions import Condition, Conditions, Question, tightest
from policysearch.policies.rules import RuleList
from policysearch.policies.rules.choices import LeverChoices, SiteChoices
from policysearch.policies.rules.rule import Choice, Order, Rule, Rules

MOST_CONDITIONS = 3  # in a rule
SAMPLED_UNITS = 2000  # from whose values limits are drawn
TWICE = 0.25  # the chance of two changes at once, which can cross a valley
NEARBY = 0.6  # the chance that another choice is close to the present one, since actions are often in order
SHIFTS = (0.002, 0.4)  # the least and the most that a limit moves, as a share of the values
SETTING_STEPS = (0.02, 1.0)  # the same for a lever, as a share of its setting


class NoSuchMoveError(Exception):
    """The change that was drawn cannot be made to this list."""


class Moves:
    """Random changes to the rules of one policy."""

    def __init__(self, policy: RuleList, situations: Situations, generator: np.random.Generator) -> None:
        self.policy = policy
        self.generator = generator
        values = situations.values.reshape(len(policy.variables), -1)
        deciding = situations.deciding_rules(policy).ravel()
        self.shares = situations.shares(policy)

        def sample(units: Array) -> Array:
            return values[:, generator.choice(units, min(len(units), SAMPLED_UNITS), replace=False)]

        self.values = sample(np.arange(len(deciding)))
        self.values_under = {rule: sample(np.flatnonzero(deciding == i)) for i, rule in enumerate(policy.rules)}
        self.rows = [row for row in policy.searched_rows if np.ptp(values[row])]
        self.numeric_rows = [row for row in self.rows if not policy.variables[row].categories]
        self.at_sites = isinstance(policy.choices, SiteChoices)
        self.kinds: dict[Callable[[Rules], Rules], float] = {  # each with its weight
            self._add_rule: 3,
            self._split_rule: 3,
            self._drop_rule: 0.4,
            self._move_rule: 1,
            self._change_choice: 1 if self.at_sites else 2,
            self._add_condition: 1.5,
            self._drop_condition: 0.7,
            self._swap_condition: 1,
            self._shift_limit: 2 if self.at_sites else 5,
            self._change_order: 2 if self.at_sites else 0,
        }

    def draw(self) -> Rules | None:
        """The policy's rules after one or two changes, or None if those cannot be made."""
        rules = self.policy.rules
        chances = np.array(list(self.kinds.values())) / sum(self.kinds.values())
        try:
            for _ in range(1 + self._chance(TWICE)):
                change = list(self.kinds)[self.generator.choice(len(chances), p=chances)]
                rules = change(rules)
        except NoSuchMoveError:
            return None
        return rules

    def draw_shift(self) -> Rules | None:
        """The same with one limit moved."""
        try:
            return self._shift_limit(self.policy.rules)
        except NoSuchMoveError:
            return None

    # Whole rules

    def _add_rule(self, rules: Rules) -> Rules:
        """Its conditions hold for one unit that was met, so it is not empty."""
        example = self.values[:, self.generator.integers(self.values.shape[1])]
        count = self._pick([0, 1, 1, 1, 2, 2])
        conditions = self._tight(tuple(self._condition(self.values, example) for _ in range(count)))
        rule = Rule(self._choice(None), conditions, self._order() if self._chance(0.4) else None)
        return self._inserted(rules, self._pick(range(self._count(rules) + 1)), rule)

    def _split_rule(self, rules: Rules) -> Rules:
        """Part of what a rule decides gets a rule of its own, which goes before it."""
        position = self._pick(range(len(rules)))
        rule = rules[position]
        narrower = self._narrowed(rule, rule.conditions if self._chance(0.6) else ())
        if not self.at_sites or self._chance(0.6):
            narrower = narrower._replace(choice=self._choice(rule.choice))
        place = position if self._chance(0.7) else self.generator.integers(position + 1)
        return self._inserted(rules, place, narrower)

    def _inserted(self, rules: Rules, position: int, rule: Rule) -> Rules:
        """Where the list is full, another rule makes room. The less one is used, the likelier it is to go."""
        longer = (*rules[:position], rule, *rules[position:])
        if self._count(longer) <= self.policy.k:
            return longer
        shares = dict(zip(self.policy.rules, self.shares, strict=True))
        weights = np.array([1 / (shares.get(other, 1) + 0.02) for other in longer[: self._count(longer)]])
        weights[position] = 0
        return replaced(longer, self.generator.choice(len(weights), p=weights / weights.sum()))

    def _drop_rule(self, rules: Rules) -> Rules:
        return replaced(rules, self._position(rules))

    def _move_rule(self, rules: Rules) -> Rules:
        position = self._position(rules)
        return self._inserted(replaced(rules, position), self._position(rules), rules[position])

    def _change_choice(self, rules: Rules) -> Rules:
        position = self._pick(range(len(rules)))
        rule = rules[position]
        choice = self._choice(rule.choice)
        if position == self._count(rules) and not self.policy.can_fall_back_on(choice):
            raise NoSuchMoveError
        return replaced(rules, position, rule._replace(choice=choice))

    def _change_order(self, rules: Rules) -> Rules:
        position = self._position(rules)
        return replaced(rules, position, rules[position]._replace(order=self._order()))

    # Conditions

    def _add_condition(self, rules: Rules) -> Rules:
        position = self._position(rules)
        return replaced(rules, position, self._narrowed(rules[position], rules[position].conditions))

    def _drop_condition(self, rules: Rules) -> Rules:
        position, _, others = self._take_condition(rules)
        return replaced(rules, position, rules[position]._replace(conditions=others))

    def _swap_condition(self, rules: Rules) -> Rules:
        position, _, others = self._take_condition(rules)
        return replaced(rules, position, self._narrowed(rules[position], others, among=self.values))

    def _shift_limit(self, rules: Rules) -> Rules:
        position, (question, answer), others = self._take_condition(rules)
        ordered = np.sort(self.values[question.variable])
        if question.categorical:
            level = self._pick(ordered)
        else:
            step = self._log_uniform(*SHIFTS) * self._pick([-1, 1])
            passing = np.searchsorted(ordered, question.level, "right")
            distinct = np.unique(ordered)
            if self._chance(0.7):
                level = self._limit_near(ordered, passing / len(ordered) + step, abs(step) / 2)
            else:  # which also moves it among values that are rare
                place = np.searchsorted(distinct, question.level, "right") + np.sign(step) + step * len(distinct)
                level = self._limit_near(distinct, place / len(distinct), abs(step) / 2)
        conditions = self._tight((*others, (question._replace(level=float(level)), answer)))
        return replaced(rules, position, rules[position]._replace(conditions=conditions))

    def _take_condition(self, rules: Rules) -> tuple[int, Condition, Conditions]:
        """The position of a rule, one of its conditions, and the others."""
        position, place = self._pick([(i, j) for i, rule in enumerate(rules) for j in range(len(rule.conditions))])
        conditions = rules[position].conditions
        return position, conditions[place], conditions[:place] + conditions[place + 1 :]

    def _narrowed(self, rule: Rule, kept: Conditions, among: Array | None = None) -> Rule:
        """The rule with these conditions, and a new one that parts some units: by default, those that it decides."""
        values = self.values_under.get(rule, self.values) if among is None else among
        example = values[:, self._pick(range(values.shape[1]))]
        return rule._replace(conditions=self._tight((*kept, self._condition(values, example))))

    def _condition(self, values: Array, example: Array) -> Condition:
        """One that holds for the example, and not for all of these values (variables, units)."""
        row = self._pick([row for row in self._some(self.rows) if np.ptp(values[row])])
        if self.policy.variables[row].categories:
            level = self._pick(values[row])
            return Question(row, float(level), categorical=True), bool(example[row] == level)
        pool = np.sort(values[row]) if self._chance(0.6) else np.unique(values[row])
        level = self._limit_near(pool, self.generator.random(), self._log_uniform(0.02, 0.2))
        return Question(row, level), bool(example[row] <= level)

    def _limit_near(self, ordered: Array, share: float, slack: float) -> float:
        """A round number that about this share of the ordered values are at most, with some on each side of it."""
        ends = np.array([share - slack, share + slack]) * len(ordered)
        first, last = (np.rint(ends) - (1, 0)).clip(0, len(ordered) - 1).astype(int)
        low, high = ordered[first], ordered[last]
        if low == high == ordered[-1]:
            low = ordered[max(0, np.searchsorted(ordered, high) - 1)]
        elif low == high:
            high = ordered[np.searchsorted(ordered, low, "right")]
        return roundest_between(float(low), float(high))

    def _tight(self, conditions: Conditions) -> Conditions:
        tight = tightest(conditions, self.policy.variables)
        if tight is None or len(tight) > MOST_CONDITIONS:
            raise NoSuchMoveError
        return tight

    # What a rule does

    def _order(self) -> Order | None:
        if not self.at_sites or not self.numeric_rows or self._chance(0.1):
            return None
        return Order(self._pick(self.numeric_rows), most=self._chance(0.5))

    def _choice(self, present: Choice | None) -> Choice:
        choices = self.policy.choices
        if isinstance(choices, LeverChoices):
            settings = present or self._pick(self.policy.rules).choice
            assert isinstance(settings, tuple)
            return self._other_settings(settings, choices)
        others = [slot + self.at_sites for slot in range(choices.n_slots) if slot + self.at_sites != present]
        if isinstance(present, int) and self._chance(NEARBY):
            reach = self._log_uniform(1, max(2, len(others) / 4))
            others = [other for other in others if abs(other - present) <= reach]
        return self._pick(others)

    def _other_settings(self, present: tuple[float, ...], choices: LeverChoices) -> tuple[float, ...]:
        """With one lever changed, and at times more."""
        settings = np.array(present)
        changed = self.generator.random(len(settings)) < 0.2
        changed[self.generator.integers(len(settings))] = True
        for row in np.flatnonzero(changed):
            lever = choices.space.levers[row]
            if lever.categories:
                settings[row] = self._pick(range(len(lever.categories)))
            elif self._chance(0.15):
                settings[row] = self._pick([lever.low, lever.low, lever.high])
            else:
                settings[row] = self._moved_setting(settings[row], lever.low, lever.high, lever.whole)
        return tuple(choices.space.nearest(settings[:, None])[:, 0].tolist())

    def _moved_setting(self, setting: float, low: float, high: float, whole: bool) -> float:
        """Steps are mostly in proportion to the setting, since the useful ones may be a small part of the range."""
        scale = setting - low if setting > low and self._chance(0.75) else (high - low) * self._log_uniform(0.02, 1)
        step = max(scale * self._log_uniform(*SETTING_STEPS), whole) * self._pick([-1, 1])
        target = setting + step
        return roundest_between(target - abs(step) / 2, target + abs(step) / 2)

    # Chance

    def _count(self, rules: Rules) -> int:
        """Of the rules other than `otherwise`."""
        return len(rules) - (not self.at_sites)

    def _position(self, rules: Rules) -> int:
        return self._pick(range(self._count(rules)))

    def _some(self, rows: list[int]) -> list[int]:
        """A few at random, so that a move takes no longer where there are many variables."""
        return self.generator.permutation(rows)[:4].tolist()

    def _pick(self, options: Any) -> Any:
        if not len(options):
            raise NoSuchMoveError
        return options[self.generator.integers(len(options))]

    def _chance(self, chance: float) -> bool:
        return bool(self.generator.random() < chance)

    def _log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.generator.uniform(np.log(low), np.log(high))))


def carried_over(changed: Rules, before: Rules, after: Rules) -> Rules | None:
    """`after`, with the change that made `changed` of `before`, if that replaced or added a rule that `after` kept."""
    new = [rule for rule in changed if rule not in before]
    gone = [rule for rule in before if rule not in changed]
    if len(new) != 1 or len(gone) > 1 or not set(gone) <= set(after):
        return None
    following = [rule for rule in changed[changed.index(new[0]) + 1 :] if rule in after]
    kept = [rule for rule in after if rule not in gone]
    position = kept.index(following[0]) if following else len(kept)
    return (*kept[:position], new[0], *kept[position:])
