"""The policy class."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from policysearch.core.actions import AllowedActions
from policysearch.core.policy import Policy, SharedAct
from policysearch.core.problem import Problem
from policysearch.core.text import round_number
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError, check_choice, check_count
from policysearch.numerics.compute import Array
from policysearch.policies.conditions import condition_to_json, conditions_from_json, in_words, tightest, variable_row
from policysearch.policies.rules.choices import LeverChoices, NamedChoices, SiteChoices, choices_of
from policysearch.policies.rules.rule import Choice, Order, Rule, Rules
from policysearch.policies.rules.urgency import RuleTable, tabulate, urgencies

MOST_RULES = 20
RULE_KEYS = ("do", "if", "most", "least")


class RuleList(Policy):
    """At most `k` rules, each of which takes an action, sets the levers or treats a site where its conditions hold.

    The first rule that applies is followed, if its action is allowed, and where none is, `otherwise`. At sites, the
    first rule treats all the sites that pass it, as far as the limits allow, and then the second has its turn.

    Args:
        k: the most rules that a search may use, not counting `otherwise`.
        rules: those to start from or to evaluate, each a dict. "do" is the action, the treatment or the levers'
            settings. "if" lists conditions. At sites, "most" or "least" may name a variable that puts them in order.
        otherwise: by default, what does nothing, or else the first action or the lowest settings.
        variables: those that a search may ask about. By default, all.

    >>> rule = {"do": "burn", "if": [{"variable": "years_since_fire", "above": 6}]}
    >>> ps.RuleList(ps.Fire(), rules=[rule]).describe()
    ['1. if years_since_fire > 6: burn', 'otherwise: wait']
    """

    kind = "rule_list"

    def __init__(
        self,
        problem: Problem,
        k: int = 5,
        rules: Sequence[Mapping[str, Any]] | None = None,
        otherwise: Any = None,
        variables: Sequence[str] | None = None,
    ) -> None:
        super().__init__(problem)
        self.k = check_count("policy.k", k, 1, MOST_RULES)
        self.choices = choices_of(self.problem)
        self.variables = self.choices.variables
        if not self.variables:
            raise PolicySearchError(f"{self.problem.name} has no variables for rules to ask about; leave out policy=.")
        self.searched_rows = self._rows_of(variables)
        self._is_selection = variables is not None

        listed = [self._read_rule(record) for record in _as_list("policy.rules", rules)]
        if len(listed) > self.k:
            raise PolicySearchError(f"policy.rules has {len(listed)} rules, but policy.k is {self.k}; raise it.")
        if self.choices.usual is not None:
            listed.append(Rule(self.choices.usual if otherwise is None else self.choices.from_json(otherwise)))
        elif otherwise is not None:
            raise PolicySearchError("A site with no rule that applies is left alone; remove policy.otherwise.")
        self.wants_visits = isinstance(self.choices, LeverChoices) and not rules and otherwise is None
        self._hold(tuple(listed))

    @property
    def name(self) -> str:
        return "rules"

    def _hold(self, rules: Rules) -> None:
        self.rules = rules  # with `otherwise` as the last, where there is one
        self._rows = _rows_read([rules])
        self._table = tabulate([rules], self.choices, self._rows)

    @property
    def count(self) -> int:
        """The number of rules, without `otherwise`."""
        return len(self.rules) - (self.choices.usual is not None)

    def with_rules(self, rules: Rules) -> Self:
        other = copy.copy(self)
        other.wants_visits = False  # `fitted_to` would replace these rules
        other._hold(rules)
        return other

    def can_fall_back_on(self, choice: Choice) -> bool:
        """Whether a search may make this the choice of `otherwise`."""
        if isinstance(self.choices, NamedChoices):
            return choice in self.choices.fallbacks
        return self.choices.usual is not None

    def without(self, position: int) -> Self:
        """A copy that lacks one rule."""
        return self.with_rules(self.rules[:position] + self.rules[position + 1 :])

    def fitted_to(self, visits: Visits) -> Self:
        """A search of levers starts from their best constant settings."""
        assert isinstance(self.choices, LeverChoices)
        rounded = [[round_number(setting, abs(setting), digits=2)] for setting in visits.best_action[:, 0].tolist()]
        settings = self.choices.space.nearest(np.array(rounded))[:, 0]
        return self.with_rules((Rule(tuple(settings.tolist())),))

    # Acting

    def act(self, states: Array, step: int = 0) -> Array:
        owners = np.zeros(states.shape[-1], np.intp)
        return self._decide(self.choices.read(states, self._rows), self.problem.menu(states), self._table, owners)[0]

    @classmethod
    def side_by_side(cls, policies: Sequence[Self]) -> SharedAct:
        first = policies[0]
        lists = [policy.rules for policy in policies]
        rows = _rows_read(lists)
        table = tabulate(lists, first.choices, rows)

        def act(states: Array, step: int, owners: Array) -> Array:
            return first._decide(first.choices.read(states, rows), first.problem.menu(states), table, owners)[0]

        return act

    def trace(self, values: Array, menu: AllowedActions) -> tuple[Array, Array]:
        """The actions, and for each unit (units, episodes) the position of the rule that decided, or `len(rules)`.

        Args:
            values: those of all the `variables`, from `choices.read`.
        """
        table = self._table
        rows = np.array(self._rows, np.uint64)
        on_all_rows = table._replace(rows=rows[table.rows], order_rows=rows[table.order_rows])
        actions, found = self._decide(values, menu, on_all_rows, np.zeros(values.shape[-1], np.intp))
        ranks = self.choices.taken(found, actions).astype(int)
        return actions, len(self.rules) - ranks

    def _decide(self, values: Array, menu: AllowedActions, table: RuleTable, owners: Array) -> tuple[Array, Array]:
        """The actions, and the urgencies that they come from."""
        choices = self.choices
        found = urgencies(np.ascontiguousarray(values), table, owners, choices.n_slots)
        return choices.decide(menu, found, table.settings, owners), found

    # Words

    def describe(self) -> list[str]:
        return self.describe_with([""] * self.count)

    def describe_with(self, notes: Sequence[str]) -> list[str]:
        """The description, with a note below each rule that has one."""
        lines = []
        for position, note in enumerate(notes):
            lines.append(f"{position + 1}. {self.rule_in_words(position)}")
            if note:
                lines.append(f"     {note}")
        choices = self.choices
        if isinstance(choices, SiteChoices):
            site = choices.problem.sites.headings[0]
            if not lines:
                return ["treat nothing"]
            heading = f"take each rule in turn to every {site} that is still untreated, as far as the limits allow:"
            return [heading, *lines, f"among equals: {choices.order_words}"]
        last = self.rules[-1]
        unless = " (where that is not allowed, the model's first action that is)" if self._proviso(last) else ""
        return [*lines, f"{'otherwise' if lines else 'always'}: {choices.in_words(last.choice)}{unless}"]

    def rule_in_words(self, position: int) -> str:
        rule = self.rules[position]
        words = self.choices.in_words(rule.choice) + self._proviso(rule)
        if rule.order:
            words += f", the {'most' if rule.order.most else 'least'} {self.variables[rule.order.variable].name} first"
        return f"if {in_words(rule.conditions, self.variables)}: {words}" if rule.conditions else words

    def switch_points(self) -> dict[str, float]:
        points: dict[str, float] = {}
        for rule in self.rules:
            for question, answer in rule.conditions:
                if not question.categorical:
                    variable = self.variables[question.variable]
                    side = "up to" if answer else "above"
                    name = f"{variable.name} {side} which it is {self.choices.in_words(rule.choice)}"
                    points.setdefault(name, float(question.level))
        return points

    def _proviso(self, rule: Rule) -> str:
        is_named = isinstance(self.choices, NamedChoices)
        return ", where allowed" if is_named and not self.problem.always_allows(self.choices.slot(rule.choice)) else ""

    # Settings

    def settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {"k": self.k, "rules": [self._write_rule(rule) for rule in self.rules[: self.count]]}
        if self.choices.usual is not None:
            settings["otherwise"] = self.choices.to_json(self.rules[-1].choice)
        if self._is_selection:
            settings["variables"] = [self.variables[row].name for row in self.searched_rows]
        return settings

    def _write_rule(self, rule: Rule) -> dict[str, Any]:
        record = {"do": self.choices.to_json(rule.choice)}
        record["if"] = [condition_to_json(condition, self.variables) for condition in rule.conditions]
        if rule.order:
            record["most" if rule.order.most else "least"] = self.variables[rule.order.variable].name
        return record

    def _read_rule(self, record: Any) -> Rule:
        if not isinstance(record, Mapping) or "do" not in record:
            raise PolicySearchError(
                f"{record!r} is no rule; write one as {{do: ACTION, if: [{{variable: NAME, above: 3}}]}}."
            )
        for key in record:
            check_choice("part of a rule called", key, RULE_KEYS)
        written = record.get("if")
        entries = [written] if isinstance(written, Mapping) else _as_list("A rule's `if`", written)
        given = tuple(each for entry in entries for each in conditions_from_json(entry, self.variables))
        conditions = tightest(given, self.variables)
        if conditions is None:
            raise PolicySearchError(f"The conditions {entries} cannot all hold; correct one, or make them two rules.")
        return Rule(self.choices.from_json(record["do"]), conditions, self._read_order(record))

    def _read_order(self, record: Mapping[str, Any]) -> Order | None:
        ends = [end for end in ("most", "least") if end in record]
        if not ends:
            return None
        row = variable_row(record[ends[0]], self.variables)
        if len(ends) > 1 or self.variables[row].categories or not isinstance(self.choices, SiteChoices):
            raise PolicySearchError(
                f"`most` or `least` puts sites in the order of one numeric variable; remove {ends[-1]} from {record}."
            )
        return Order(row, most=ends[0] == "most")

    def _rows_of(self, names: Sequence[str] | None) -> list[int]:
        if names is None:
            return list(range(len(self.variables)))
        if not _as_list("policy.variables", names):
            raise PolicySearchError("policy.variables is empty; name at least one, or leave it out.")
        return sorted({variable_row(name, self.variables) for name in names})


def _rows_read(lists: Sequence[Rules]) -> list[int]:
    """The variables that these lists need. The kernel needs at least one."""
    return sorted({row for rules in lists for rule in rules for row in rule.variables()}) or [0]


def _as_list(setting: str, value: Any) -> Sequence[Any]:
    if isinstance(value, str) or not isinstance(value, Sequence | None):
        raise PolicySearchError(f"{setting} is {value!r}; write it as a list, in [brackets].")
    return value or ()
