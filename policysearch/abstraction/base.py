"""What an abstraction is, and what it gives."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from policysearch.abstraction.model import Partition
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.core.mdp import TabularMDP
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import best_possible
from policysearch.policies.tree_policy import TreePolicy


@dataclass
class Reduction:
    """An abstract model, and how its policy does in the original."""

    groups: Array  # (states,) φ: the abstract state of each state
    weights: Array  # (states,) ω: each state's share of its group
    model: TabularMDP  # the abstract model
    choices: Array  # (groups,) the pair that each abstract state takes in `model`
    pairs: Array  # (states,) the pair that each state takes in the original
    shortfall: Array  # (states,) V* - V in the original
    details: dict[str, Any] = field(default_factory=dict)  # the method's own entries in result.json
    rules: TreePolicy | None = None  # the policy, where it is more than a table

    @property
    def gap(self) -> float:
        return float(self.shortfall.max())


class Abstraction(ABC):
    """A method of reducing a model. One that only groups the states subclasses `Grouping`."""

    name: ClassVar[str]

    @abstractmethod
    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        """A reduction to at most `k` states, or `NoAnswerError`."""


class Grouping(Abstraction):
    """A method that only groups the states, and weights the members of a group equally."""

    @abstractmethod
    def group(self, solved: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        """The group of each state, numbered from 0 without gaps, and the method's own entries for result.json."""

    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        groups, details = self.group(original, k, seed)
        partition = Partition(original.mdp, groups)
        if not partition.has_actions:
            raise NoAnswerError(
                f"{self.name} has no answer at k={k}: it groups states that allow no action in common; raise k, or "
                "use abstraction=min_gap."
            )
        reduction = lift(original, partition, partition.uniform)
        reduction.details = details
        return reduction


def lift(solved: SolvedModel, partition: Partition, weights: Array) -> Reduction:
    """Solve the abstract model with these weights (states,), and use its policy in the original."""
    model = partition.model(weights)
    choices = best_possible(AutoSolver(tolerance=0), model, solved.problem.objective).pairs
    state_actions = model.actions[choices][partition.groups]
    lifted = solved.mdp.find(np.arange(len(weights)), state_actions)
    pairs, shortfall = solved.least_loss(lifted)
    return Reduction(
        groups=partition.groups, weights=weights, model=model, choices=choices, pairs=pairs, shortfall=shortfall
    )


def loss_bound(solved: SolvedModel, width: float) -> dict[str, float]:
    """The gap is at most 2 width / (1 - γ)² where a group's Q* differ by at most `width` (Abel et al. 2016).

    It is given as an entry for result.json, or as none: the proof needs every action to be allowed everywhere.
    """
    if not solved.allowed.all():
        return {}
    return {"loss_bound": 2 * width / (1 - solved.discount) ** 2}


def bisection_tolerance(widest: float) -> float:
    """Where a bisection of the widths up to `widest` stops: at 1e-8, unless the model's units are tiny or huge."""
    return float(np.clip(1e-8, 1e-14 * widest, 1e-7 * widest))
