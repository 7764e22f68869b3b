"""Which actions to keep, when a policy may use only so many."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import Array

TRIALS = 20  # up to so many sets of a size are all tried
ADDITIONS, SWAPS = 4, 2  # tried where there are more


class ActionSubset(NamedTuple):
    actions: tuple[int, ...]  # places in `mdp.action_codes`
    pairs: Array  # the best policy with them
    shortfall: Array

    @property
    def merit(self) -> float:
        """Less is better. The mean decides between those that share their worst state."""
        return float(self.shortfall.max() + 1e-3 * self.shortfall.mean())


def fewest_actions(usable: Array) -> tuple[int, ...]:
    """A least set of columns with a True in every row."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    forced = usable[usable.sum(axis=1) == 1].any(axis=0)
    if len(rest := usable[~usable[:, forced].any(axis=1)]) and not rest.all(axis=0).any():
        rows = LinearConstraint(csr_array(np.unique(rest, axis=0)), lb=1)
        options = {"node_limit": 1000}  # a limit on time would not repeat
        found = milp(np.ones(len(forced)), integrality=1, bounds=Bounds(0, 1), constraints=rows, options=options)
        forced |= found.x > 0.5
    elif len(rest):
        forced[rest.all(axis=0).argmax()] = True
    return tuple(np.flatnonzero(forced).tolist())


def repertoire(original: SolvedModel, actions: Iterable[int]) -> ActionSubset:
    kept = tuple(sorted(actions))
    return ActionSubset(kept, *original.least_loss(np.flatnonzero(np.isin(original.columns, kept))))


def growing(original: SolvedModel, first: tuple[int, ...]) -> Iterator[ActionSubset]:
    """The best set found of each size, from that of `first`, which allows an action everywhere."""
    count, best = len(original.mdp.action_codes), None
    for size in range(len(first), count + 1):
        if math.comb(count, size) <= TRIALS:
            best = _best(original, itertools.combinations(range(count), size))
        elif best is None:
            best = repertoire(original, first)
        else:
            best = _best(original, _extended(original, best)) or best
            best = _swapped(original, best)
        assert best is not None
        yield best


def _best(original: SolvedModel, sets: Iterable[tuple[int, ...]]) -> ActionSubset | None:
    workable = (actions for actions in sets if original.allowed[:, list(actions)].any(axis=1).all())
    return min((repertoire(original, actions) for actions in workable), key=lambda r: r.merit, default=None)


def _extended(original: SolvedModel, base: ActionSubset) -> list[tuple[int, ...]]:
    gains = np.bincount(original.columns, np.maximum(original.promise(base.pairs, base.shortfall), 0))
    order = [action for action in np.argsort(-gains, kind="stable").tolist() if action not in base.actions]
    return [(*base.actions, action) for action in order[:ADDITIONS]]


def _swapped(original: SolvedModel, base: ActionSubset) -> ActionSubset:
    """Each of the actions that would be missed least is dropped in turn, for a promising one."""
    promise = original.table(original.promise(base.pairs, base.shortfall), -1e30)[:, list(base.actions)]
    used = np.searchsorted(base.actions, original.columns[base.pairs])
    promise[np.arange(len(used)), used] = -1e30
    missed = -np.bincount(used, promise.max(axis=1), len(base.actions))
    options = [base]
    for dropped in np.argsort(missed, kind="stable")[:SWAPS].tolist():
        if without := _best(original, [base.actions[:dropped] + base.actions[dropped + 1 :]]):
            options.append(_best(original, _extended(original, without)[:SWAPS]) or base)
    return min(options, key=lambda r: r.merit)
