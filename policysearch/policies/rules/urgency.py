"""Lists of rules as arrays, and the kernel that applies them to a batch.

A rule's urgency is its rank, which is 1 for the last rule of a list and rises towards the first, plus a fraction that
puts the sites in its order.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from policysearch.numerics.compute import Array, kernel
from policysearch.policies.rules.choices import Choices
from policysearch.policies.rules.rule import Rule, Rules

TILE = 256  # episodes that are worked through together


class RuleTable(NamedTuple):
    """Several lists of rules, padded to one size. Arrays begin with the axes (lists, ranks), where rank 0 is unused.

    Attributes:
        slots: of each rule's choice, or -1 for padding.
        counts: of each rule's conditions.
        rows: (..., conditions), the variable that each reads, as a position among those that are read.
        limits: (..., conditions, 3): lowest, highest and answer. With an answer of 1, a value passes if
            lowest < value <= highest, and with 0, if not.
        order_rows: the variable that puts the sites in order.
        order_terms: (..., 2): offset and slope. Sites with a higher merit, offset + slope x that variable, go first.
        settings: (..., levers), each rule's choice, where that is a setting of levers.
    """

    slots: Array
    counts: Array
    rows: Array
    limits: Array
    order_rows: Array
    order_terms: Array
    settings: Array


def tabulate(lists: Sequence[Rules], choices: Choices, read_rows: Sequence[int]) -> RuleTable:
    """`read_rows` are the variables that will be read, among which are all that the rules need."""
    every_rule = [rule for rules in lists for rule in rules]
    shape = len(lists), 1 + max(map(len, lists))
    most_conditions = max((len(rule.conditions) for rule in every_rule), default=0)
    table = RuleTable(
        slots=np.full(shape, -1),
        counts=np.zeros(shape, int),
        rows=np.zeros((*shape, most_conditions), np.uint64),
        limits=np.zeros((*shape, most_conditions, 3)),
        order_rows=np.zeros(shape, np.uint64),
        order_terms=np.zeros((*shape, 2)),
        settings=np.zeros((*shape, np.size(choices.usual or 0))),
    )
    position = {row: place for place, row in enumerate(read_rows)}
    for owner, rules in enumerate(lists):
        for rank, rule in enumerate(reversed(rules), start=1):
            table.slots[owner, rank] = choices.slot(rule.choice)
            table.settings[owner, rank] = rule.choice
            table.counts[owner, rank] = len(rule.conditions)
            table.order_rows[owner, rank] = position[rule.order.variable] if rule.order else 0
            table.order_terms[owner, rank] = _order_terms(rule, choices)
            for place, (question, answer) in enumerate(rule.conditions):
                lowest = question.level - 0.5 if question.categorical else -np.inf
                table.rows[owner, rank, place] = position[question.variable]
                table.limits[owner, rank, place] = lowest, question.level, answer
    return table


def _order_terms(rule: Rule, choices: Choices) -> tuple[float, float]:
    """Merits run from -1 to 1 between the variable's limits."""
    if rule.order is None:
        return 0.0, 0.0
    variable = choices.variables[rule.order.variable]
    half_range = (variable.high - variable.low) / 2 or 1
    slope = (1 if rule.order.most else -1) / half_range
    return -slope * (variable.low + half_range), slope


@kernel
def urgencies(values: Array, table: RuleTable, owners: Array, n_slots: int) -> Array:
    """(slots, units, episodes): the urgency of the first rule that makes each choice for each unit, or 0.

    Args:
        values: (variables, units, episodes), with at least one variable.
        owners: (episodes,), the list that each follows.
    """
    _, units, episodes = values.shape
    found = np.zeros((n_slots, units, episodes), np.float32)
    passes = np.empty(TILE, np.bool_)
    members, ends = _grouped(owners, len(table.slots))
    for owner in range(len(table.slots)):
        for first in range(ends[owner], ends[owner + 1], TILE):
            tile = members[first : min(first + TILE, ends[owner + 1])]
            count = len(tile)
            for unit in range(units):
                for rank in range(table.slots.shape[1]):
                    slot = table.slots[owner, rank]
                    if slot < 0:
                        continue
                    passes[:count] = True
                    for place in range(table.counts[owner, rank]):
                        asked = values[table.rows[owner, rank, place], unit]
                        lowest, highest, answer = table.limits[owner, rank, place]
                        for i in range(count):
                            value = asked[tile[i]]
                            passes[i] &= ((value > lowest) & (value <= highest)) == (answer > 0)
                    offset, slope = table.order_terms[owner, rank]
                    ordering = values[table.order_rows[owner, rank], unit]
                    chosen = found[slot, unit]
                    if slope == 0:
                        urgency = _urgency(rank, offset)
                        for i in range(count):
                            chosen[tile[i]] = max(chosen[tile[i]], passes[i] * urgency)
                    else:
                        for i in range(count):
                            urgency = _urgency(rank, offset + slope * ordering[tile[i]])
                            chosen[tile[i]] = max(chosen[tile[i]], passes[i] * urgency)
    return found


@kernel
def _urgency(rank: int, merit: float) -> np.float32:
    """The fraction rises with the merit, and stays between 0 and 1 however far a variable passes its limits."""
    return np.float32(rank + 0.5 + 0.49 * merit / (1 + abs(merit)))


@kernel
def _grouped(owners: Array, n_owners: int) -> tuple[Array, Array]:
    """The episodes in the order of their owners, and where each owner's begin, with the end after them."""
    ends = np.zeros(n_owners + 1, np.int64)
    for owner in owners:
        ends[owner + 1] += 1
    ends = ends.cumsum()
    places = ends.copy()
    members = np.empty(len(owners), np.uint64)
    for episode, owner in enumerate(owners):
        members[places[owner]] = episode
        places[owner] += 1
    return members, ends
