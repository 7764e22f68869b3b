"""The shared part of policies that are decision trees."""

from abc import abstractmethod
from typing import Any

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.variables import Variable
from policysearch.numerics.compute import Array
from policysearch.policies import trees
from policysearch.policies.conditions import in_words


class TreePolicy(Policy):
    """A tree gives one of `options` to each *unit* of a state: the state itself, or each of its sites.

    Args:
        tree: as `trees.to_json` writes it. By default, one leaf with the first option.

    Attributes:
        variables: what the tree may ask about a unit.
        options: what a leaf may say, in words.
    """

    variables: tuple[Variable, ...]
    options: list[str]

    def __init__(self, problem: Problem, tree: Any) -> None:
        super().__init__(problem)
        self.tree = 0 if tree is None else trees.from_json(tree, self.variables, self.options)

    @abstractmethod
    def read(self, states: Array) -> Array:
        """The values of `variables`, of shape (variables, units x episodes)."""

    @abstractmethod
    def decide(self, states: Array, picks: Array) -> Array:
        """The actions, from each unit's option (units, episodes)."""

    @abstractmethod
    def options_for(self, codes: Array) -> Array:
        """The option of each unit (units, episodes) that stands for the actions with these codes."""

    def picks(self, states: Array) -> tuple[Array, Array]:
        """Each unit's leaf and option, of shape (units, episodes)."""
        leaf, option = trees.classify(self.tree, self.read(states))
        return leaf.reshape(-1, states.shape[-1]), option.reshape(-1, states.shape[-1])

    def deciding_leaves(self, states: Array) -> Array:
        """The one leaf that stands for each state."""
        leaves, _ = self.picks(states)
        return leaves[0]

    def act(self, states: Array, step: int = 0) -> Array:
        _, options = self.picks(states)
        return self.decide(states, options)

    def settings(self) -> dict[str, Any]:
        return {"tree": trees.to_json(self.tree, self.variables, self.options)}

    def describe(self) -> list[str]:
        return [
            f"if {in_words(route, self.variables)}: {self.options[option]}" if route else self.options[option]
            for route, option in trees.leaves(self.tree)
        ]
