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
from policysearch.policies.rules import TreePolicy


@dataclass
class Reduction:
    groups: Array  # φ: the abstract state of each state
    weights: Array  # ω
    model: TabularMDP
    choices: Array  # the pair that each abstract state takes in `model`
    pairs: Array  # the pair that each state takes in the original
    shortfall: Array  # V* - V in the original
    details: dict[str, Any] = field(default_factory=dict)  # the method's own entries in result.json
    rules: TreePolicy | None = None  # the policy, where it is more than a table

    @property
    def gap(self) -> float:
        return float(self.shortfall.max())


class Abstraction(ABC):
    name: ClassVar[str]

    @abstractmethod
    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        """A reduction to at most `k` states, or `NoAnswerError`."""


class Grouping(Abstraction):
    """A method that only groups the states, and weights the members of a group equally."""

    @abstractmethod
    def group(self, original: SolvedModel, k: int, seed: int) -> tuple[Array, dict[str, Any]]:
        """The group of each state, and the method's own figures."""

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


def lift(original: SolvedModel, partition: Partition, weights: Array) -> Reduction:
    """Solve the abstract model, and use its policy in the original."""
    model = partition.model(weights)
    choices = best_possible(AutoSolver(tolerance=0), model, original.problem.objective).pairs
    pairs = original.mdp.find(np.arange(len(weights)), model.actions[choices][partition.groups])
    return Reduction(partition.groups, weights, model, choices, *original.least_loss(pairs))


def loss_bound(original: SolvedModel, width: float) -> dict[str, float]:
    """For groups whose Q* differ by at most `width` (Abel et al. 2016). Its proof needs every action everywhere."""
    return {"loss_bound": 2 * width / (1 - original.discount) ** 2} if original.allowed.all() else {}


def precision(top: float) -> float:
    """Where a bisection of the widths up to `top` stops: at 1e-8, unless the model's units are tiny or huge."""
    return float(np.clip(1e-8, 1e-14 * top, 1e-7 * top))
