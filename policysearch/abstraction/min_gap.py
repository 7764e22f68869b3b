"""`min_gap`: a search for the partition and the weights whose abstract policy has the least gap."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from policysearch.abstraction.action_subsets import ActionSubset, fewest_actions, growing, repertoire
from policysearch.abstraction.base import Abstraction, Reduction, lift
from policysearch.abstraction.bins import QD, AStarD
from policysearch.abstraction.kmeans import KMeans
from policysearch.abstraction.model import Partition
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.abstraction.weights import Persuasion
from policysearch.errors import NoAnswerError
from policysearch.numerics.compute import Array

MOST_SPLITS = 32  # after which a policy is given up


@dataclass
class MinGap(Abstraction):
    """Unless it finds a gap of 0, it goes through the sizes from 1 to k, and what it tries at one size does not
    depend on k. So its gap never grows with k."""

    name = "min_gap"

    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        if len(needed := fewest_actions(original.allowed)) > k:
            raise NoAnswerError(
                f"No K-MDP exists at k={k}: each abstract state takes one action, and it takes {len(needed):,} for "
                f"every state to allow one; set k={len(needed)} or more."
            )
        if len(optimal := fewest_actions(original.table(original.loss == 0))) <= k:
            attempts = itertools.islice(pursue(original, repertoire(original, optimal)), k - len(optimal) + 1)
            if lossless := next((attempt for attempt in attempts if attempt.gap == 0), None):
                return lossless
        repertoires, best = growing(original, needed), None
        pursuits: list[tuple[float, Iterator[Reduction]]] = []  # each with the gap that it aims at
        for size in range(len(needed), k + 1):
            if target := next(repertoires, None):
                pursuits.append((float(target.shortfall.max()), pursue(original, target)))
            for aim, attempts_left in reversed(pursuits):
                if (best is None or aim < best.gap * (1 - 1e-6)) and (attempt := next(attempts_left, None)):
                    best = _better(best, attempt)
            assert best is not None
            if (best := _or_published(original, size, seed, best)).gap == 0:
                break
        assert best is not None
        return best


def pursue(original: SolvedModel, target: ActionSubset) -> Iterator[Reduction]:
    """Abstract models that try to prefer this policy, with one more state each time, until one does."""
    groups = pd.factorize(original.mdp.actions[target.pairs])[0]
    aim, values = target.shortfall.max() * (1 + 1e-6), original.optimum.values - target.shortfall
    for _ in range(MOST_SPLITS):
        partition = Partition(original.mdp, groups)
        if (best := lift(original, partition, weights := partition.uniform)).gap > aim:
            persuasion = Persuasion(partition, target.pairs, original.discount)
            for weights in persuasion.attempts():
                if (best := _better(best, lift(original, partition, weights))).gap <= aim:
                    break
        yield best
        if best.gap <= aim or len(partition) == len(groups):
            return
        groups = _split(partition, values, persuasion.resistance(weights))


def _split(partition: Partition, values: Array, resistance: Array) -> Array:
    """Halve by value the group that hides the most of it, counting one that resists many times over."""
    groups = partition.groups
    offsets = values - (np.bincount(groups, values) / partition.sizes)[groups]
    spread = np.sqrt(np.bincount(groups, offsets**2) / partition.sizes)
    need = (spread + 1e-12) * (1 + 3 * resistance / (resistance.max() or 1))
    members = np.flatnonzero(groups == np.where(partition.sizes > 1, need, -1).argmax())
    upper = members[offsets[members] > 0]
    groups = groups.copy()
    groups[upper if 0 < len(upper) < len(members) else members[::2]] = len(partition)
    return groups


def _better(best: Reduction | None, other: Reduction) -> Reduction:
    return other if best is None or other.gap < best.gap else best


def _or_published(original: SolvedModel, size: int, seed: int, best: Reduction) -> Reduction:
    for method in (AStarD(), QD(), KMeans()) if best.gap else ():
        with suppress(NoAnswerError):
            partition = Partition(original.mdp, method.group(original, size, seed)[0])
            if partition.has_actions and _least_possible_gap(original, partition) < best.gap:
                best = _better(best, lift(original, partition, partition.uniform))
    return best


def _least_possible_gap(original: SolvedModel, partition: Partition) -> float:
    """Whichever action a group takes, its worst-served member loses so much in the first step."""
    worst = np.zeros(len(partition.actions))
    np.maximum.at(worst, partition.rows, original.loss[partition.pairs])
    return float(np.minimum.reduceat(worst, partition.first_pair[:-1]).max())
