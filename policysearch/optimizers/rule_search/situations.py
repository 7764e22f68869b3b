"""States that a policy meets, on which lists of rules can be compared without stepping the simulator."""

import numpy as np

from policysearch.numerics.compute import Array
from policysearch.policies.rules import RuleList


class Situations:
    """A batch of states, with all that rules read of them worked out once.

    Attributes:
        values: (variables, units, states).
    """

    def __init__(self, policy: RuleList, states: Array) -> None:
        self.values = policy.choices.read(states, range(len(policy.variables)))
        self.menu = policy.problem.menu(states)

    def actions(self, policy: RuleList) -> Array:
        return policy.trace(self.values, self.menu)[0]

    def deciding_rules(self, policy: RuleList) -> Array:
        """(units, states): the position of the rule that decides for each, or `len(rules)` where none does."""
        return policy.trace(self.values, self.menu)[1]

    def shares(self, policy: RuleList) -> Array:
        """For each rule, the share of the states in which it decides something."""
        deciding = self.deciding_rules(policy)
        return np.array([(deciding == position).any(axis=0).mean() for position in range(len(policy.rules))])
