"""`min_gap`: a search for the partition and the weights whose abstract policy has the least gap."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from policysearch.abstraction.action_subsets import ActionSubset, best_subsets, fewest_actions
from policysearch.abstraction.base import Abstraction, Reduction, lift
from policysearch.abstraction.bins import QD, AStarD
from policysearch.abstraction.kmeans import KMeans
from policysearch.abstraction.model import Partition
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.abstraction.weights import WeightOptimizer
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array

MOST_SPLITS = 32  # after which a policy is given up


@dataclass
class MinGap(Abstraction):
    """It takes the best policy with few actions as a target, and seeks an abstract model for which that is optimal.

    Unless it finds a gap of 0, it goes through the sizes from 1 to k, and what it tries at one size does not depend on
    k. So its gap never grows with k. At each size it also tries `AStarD`, `QD` and `KMeans`.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2, abstraction=ps.MinGap())
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """

    name = "min_gap"

    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        needed = fewest_actions(original.allowed)
        if len(needed) > k:
            raise NoAnswerError(
                f"No K-MDP exists at k={k}: each abstract state takes one action, and it takes {len(needed):,} for "
                f"every state to allow one; set k={len(needed)} or more."
            )
        return _lossless(original, k) or _search_sizes(original, needed, k, seed)


def _lossless(solved: SolvedModel, k: int) -> Reduction | None:
    """A reduction with a gap of 0, if aiming straight at an optimal policy finds one."""
    optimal_actions = fewest_actions(solved.table(solved.loss == 0))
    if len(optimal_actions) > k:
        return None
    target = ActionSubset.of(solved, optimal_actions)
    for reduction in itertools.islice(_refinements(solved, target), k - len(optimal_actions) + 1):
        if reduction.gap == 0:
            return reduction
    return None


def _search_sizes(solved: SolvedModel, needed: tuple[int, ...], k: int, seed: int) -> Reduction:
    """Each size adds a target with that many actions, and gives one more group to every target that could still win."""
    targets = best_subsets(solved, needed)
    searches: list[tuple[float, Iterator[Reduction]]] = []  # each with the gap of its target
    best = None
    for size in range(len(needed), k + 1):
        target = next(targets, None)
        if target is not None:
            searches.append((float(target.shortfall.max()), _refinements(solved, target)))
        for target_gap, refinements in reversed(searches):
            could_win = best is None or target_gap < best.gap * (1 - 1e-6)
            reduction = next(refinements, None) if could_win else None
            if reduction is not None:
                best = _better(best, reduction)
        assert best is not None
        if best.gap != 0:
            best = _try_published_methods(solved, size, seed, best)
        if best.gap == 0:
            break
    assert best is not None
    return best


def _refinements(solved: SolvedModel, target: ActionSubset) -> Iterator[Reduction]:
    """Abstract models that try to prefer the target's policy, with one more state each time, until one does.

    The first has a group for each action that the policy uses.
    """
    groups = pd.factorize(solved.mdp.actions[target.pairs])[0]
    target_gap = target.shortfall.max() * (1 + 1e-6)
    target_values = solved.optimum.values - target.shortfall
    for _ in range(MOST_SPLITS):
        partition = Partition(solved.mdp, groups)
        weights = partition.uniform
        best = lift(solved, partition, weights)
        if best.gap > target_gap:
            optimizer = WeightOptimizer(partition, target.pairs, solved.discount)
            for weights in optimizer.candidates():
                best = _better(best, lift(solved, partition, weights))
                if best.gap <= target_gap:
                    break
        yield best
        if best.gap <= target_gap or len(partition) == len(groups):
            return
        groups = _split_one_group(partition, target_values, optimizer.group_violations(weights))


def _split_one_group(partition: Partition, values: Array, violations: Array) -> Array:
    """New groups, in which the one whose values vary most is cut at its mean.

    A group that does not prefer its target action, by `violations` (groups,), counts up to four times.
    """
    groups = partition.groups
    means = np.bincount(groups, weights=values) / partition.sizes
    deviations = values - means[groups]
    spread = np.sqrt(np.bincount(groups, weights=deviations**2) / partition.sizes)
    priority = (spread + 1e-12) * (1 + 3 * violations / (violations.max() or 1))
    chosen = np.where(partition.sizes > 1, priority, -1).argmax()

    members = np.flatnonzero(groups == chosen)
    moved = members[deviations[members] > 0]
    if not 0 < len(moved) < len(members):  # their values are all the same
        moved = members[::2]
    new_groups = groups.copy()
    new_groups[moved] = len(partition)
    return new_groups


def _better(best: Reduction | None, other: Reduction) -> Reduction:
    return other if best is None or other.gap < best.gap else best


def _try_published_methods(solved: SolvedModel, size: int, seed: int, best: Reduction) -> Reduction:
    for method in (AStarD(), QD(), KMeans()):
        with suppress(NoAnswerError):
            groups, _ = method.group(solved, size, seed)
            partition = Partition(solved.mdp, groups)
            if partition.has_actions and _least_possible_gap(solved, partition) < best.gap:
                best = _better(best, lift(solved, partition, partition.uniform))
    return best


def _least_possible_gap(solved: SolvedModel, partition: Partition) -> float:
    """Whichever action a group takes, its worst-served member loses so much in the first step."""
    worst_loss = np.zeros(len(partition.actions))  # of each abstract pair
    np.maximum.at(worst_loss, partition.abstract_pairs, solved.loss[partition.kept_pairs])
    group_losses = np.minimum.reduceat(worst_loss, partition.first_pair[:-1])
    return float(group_losses.max())
