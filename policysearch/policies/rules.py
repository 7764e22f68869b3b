"""Policies that are decision trees: over whole states, or over the reaches of a river one by one."""

from abc import abstractmethod
from typing import Any

import numpy as np

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, require_listable
from policysearch.core.spaces import NamedActions, Variable, action_labels
from policysearch.ecosystems.tamarisk.kernels import TREATMENTS
from policysearch.ecosystems.tamarisk.model import Tamarisk, require_river
from policysearch.numerics.compute import Array
from policysearch.policies import trees

PRIORITIES = 5


class TreePolicy(Policy):
    """A tree gives one of `options` to each *unit* of a state: the state itself, or each of its sites."""

    variables: tuple[Variable, ...]
    options: list[str]

    def __init__(self, problem: Problem, tree: Any) -> None:
        super().__init__(problem)
        self.tree = 0 if tree is None else trees.from_json(tree, self.variables, self.options)

    @abstractmethod
    def read(self, states: Array) -> Array:
        """The variables' values, of shape (variables, units x episodes)."""

    @abstractmethod
    def decide(self, states: Array, picks: Array) -> Array:
        """The actions, from each unit's option (units, episodes)."""

    def picks(self, states: Array) -> tuple[Array, Array]:
        """Each unit's leaf and option, of shape (units, episodes)."""
        leaf, option = trees.classify(self.tree, self.read(states))
        return leaf.reshape(-1, states.shape[-1]), option.reshape(-1, states.shape[-1])

    def deciding_leaves(self, states: Array) -> Array:
        """The one leaf that stands for each state."""
        return self.picks(states)[0][0]

    def act(self, states: Array, step: int = 0) -> Array:
        return self.decide(states, self.picks(states)[1])

    def settings(self) -> dict[str, Any]:
        return {"tree": trees.to_json(self.tree, self.variables, self.options)}

    def describe(self) -> list[str]:
        return [
            f"if {trees.condition(route, self.variables)}: {self.options[option]}" if route else self.options[option]
            for route, option in trees.leaves(self.tree)
        ]


class StateRules(TreePolicy):
    kind = "rules"

    def __init__(self, problem: Problem, tree: Any = None) -> None:
        named = isinstance(problem.actions, NamedActions)
        self.codes = np.arange(len(problem.actions.options)) if named else require_listable(problem).pairs.action_codes
        self.variables, self.options = problem.variables, action_labels(problem.actions, self.codes).tolist()
        super().__init__(problem, tree)

    def read(self, states: Array) -> Array:
        return self.problem.observe(states)

    def decide(self, states: Array, picks: Array) -> Array:
        return self.problem.actions.decode(self.codes[picks[0]])


class ReachRules(TreePolicy):
    """Each reach gets a treatment and a priority. They are carried out in that order, and among equals the
    farthest from the outlet first, skipping any that the reach or the limits do not allow."""

    kind = "reach_rules"
    problem: Tamarisk

    def __init__(self, problem: Problem, tree: Any = None) -> None:
        problem = require_river(problem, self.kind)
        river, slots = problem.river, problem.slots
        limits = dict.fromkeys(("tamarisk here", "natives here", "empty slots here"), slots)
        limits |= dict.fromkeys(("reaches below", "invaded reaches upstream", "invaded reaches in all"), len(river))
        limits |= dict.fromkeys(("tamarisk just below", "natives just below", "empty slots just below"), slots)
        limits |= dict.fromkeys(("tamarisk just above", "natives just above"), slots * len(river))
        self.variables = tuple(Variable(name, 0, high) for name, high in limits.items())
        ranked = [(treatment, rank) for treatment in (1, 2, 3) for rank in range(1, PRIORITIES + 1)]
        self.options = ["leave it", *(f"{TREATMENTS[treatment]}, priority {rank}" for treatment, rank in ranked)]
        self.treatments, self.ranks = np.array([(0, PRIORITIES + 1), *ranked]).T
        self.tie_break = np.argsort(np.argsort(river.depth, kind="stable"))[:, None] / len(river)
        super().__init__(problem, tree)

    def read(self, states: Array) -> Array:
        river = self.problem.river
        plants = states.reshape(2, len(river), -1)
        here = np.concatenate([plants, self.problem.slots - plants.sum(axis=0, keepdims=True)])
        invaded, below = plants[0] > 0, here[:, river.below] * (river.below >= 0)[:, None]
        above, upstream = np.zeros_like(plants), np.zeros_like(plants[0])
        for reach in river.order[:0:-1]:
            above[:, river.below[reach]] += plants[:, reach]
            upstream[river.below[reach]] += upstream[reach] + invaded[reach]
        rows = *here, river.depth[:, None], upstream, invaded.sum(axis=0), *below, *above
        return np.array(np.broadcast_arrays(*rows)).reshape(len(rows), -1)

    def _urgency(self, picks: Array) -> Array:
        return PRIORITIES + 1 - self.ranks[picks] + self.tie_break

    def decide(self, states: Array, picks: Array) -> Array:
        scores = (self.treatments[picks] == np.arange(1, 4)[:, None, None]) * self._urgency(picks)
        return self.problem.menu(states).best(scores.astype(np.float32))

    def deciding_leaves(self, states: Array) -> Array:
        """That of the first reach to be treated, or if there is none, the outlet's."""
        leaf, picks = self.picks(states)
        treated = self.decide(states, picks) > 0
        first = np.where(
            treated.any(axis=0), (treated * self._urgency(picks)).argmax(axis=0), self.problem.river.order[0]
        )
        return leaf[first, np.arange(len(first))]

    def describe(self) -> list[str]:
        ranks = [self.ranks[option] for _, option in trees.leaves(self.tree)]
        lines = super().describe()
        return [
            "for each reach:",
            *(lines[i] for i in np.argsort(ranks, kind="stable")),
            "treat by priority (1 first), then the farthest from the outlet first, as far as the limits allow",
        ]
