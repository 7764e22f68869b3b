"""Which actions to keep, when a policy may use only so many.

A K-MDP's policy uses at most K actions, so the best subset of K actions limits how small its gap can be. Actions are
numbered here by their place in `mdp.action_codes`.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import Array

MOST_ENUMERATED = 20  # up to so many subsets of a size are all tried
ADDITIONS = 4  # actions tried as the next one, where there are more subsets than that
SWAPS = 2  # actions dropped in turn, and replacements tried for each
UNAVAILABLE = -1e30  # the gain from an action that a state cannot switch to


class ActionSubset(NamedTuple):
    """Some actions, and the best policy that uses no others."""

    actions: tuple[int, ...]  # in increasing order
    pairs: Array  # (states,) the policy
    shortfall: Array  # (states,) its V* - V

    @classmethod
    def of(cls, solved: SolvedModel, actions: Iterable[int]) -> "ActionSubset":
        """Every state must allow one of these actions."""
        kept = tuple(sorted(actions))
        usable_pairs = np.flatnonzero(np.isin(solved.columns, kept))
        pairs, shortfall = solved.least_loss(usable_pairs)
        return cls(kept, pairs, shortfall)

    @property
    def cost(self) -> float:
        """The gap. The mean shortfall decides between subsets that share their worst state."""
        return float(self.shortfall.max() + 1e-3 * self.shortfall.mean())


def fewest_actions(usable: Array) -> tuple[int, ...]:
    """A minimum set cover: the fewest columns of a mask (states, actions) that have a True in every row."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    has_no_choice = usable.sum(axis=1) == 1
    chosen = usable[has_no_choice].any(axis=0)
    uncovered = usable[~usable[:, chosen].any(axis=1)]
    if len(uncovered):
        covers_all = uncovered.all(axis=0)
        if covers_all.any():
            chosen[covers_all.argmax()] = True
        else:
            result = milp(
                c=np.ones(len(chosen)),
                integrality=1,
                bounds=Bounds(0, 1),
                constraints=LinearConstraint(csr_array(np.unique(uncovered, axis=0)), lb=1),
                options={"node_limit": 1000},  # a limit on time would not repeat
            )
            chosen |= result.x > 0.5
    return tuple(np.flatnonzero(chosen).tolist())


def best_subsets(solved: SolvedModel, smallest: tuple[int, ...]) -> Iterator[ActionSubset]:
    """The best subset found of each size, from that of `smallest`, which allows an action in every state."""
    n_actions = len(solved.mdp.action_codes)
    best = None
    for size in range(len(smallest), n_actions + 1):
        if math.comb(n_actions, size) <= MOST_ENUMERATED:
            best = _best_of(solved, itertools.combinations(range(n_actions), size))
        elif best is None:
            best = ActionSubset.of(solved, smallest)
        else:
            best = _best_of(solved, _additions(solved, best)) or best
            best = _best_swap(solved, best)
        assert best is not None
        yield best


def _best_of(solved: SolvedModel, candidates: Iterable[tuple[int, ...]]) -> ActionSubset | None:
    """None if each of them leaves some state without an action."""
    feasible = (actions for actions in candidates if solved.allowed[:, list(actions)].any(axis=1).all())
    subsets = (ActionSubset.of(solved, actions) for actions in feasible)
    return min(subsets, key=lambda subset: subset.cost, default=None)


def _additions(solved: SolvedModel, base: ActionSubset) -> list[tuple[int, ...]]:
    """The most promising subsets with one more action, the best first."""
    pair_gains = np.maximum(solved.promise(base.pairs, base.shortfall), 0)
    action_gains = np.bincount(solved.columns, weights=pair_gains)
    ranked = np.argsort(-action_gains, kind="stable").tolist()
    unused = [action for action in ranked if action not in base.actions]
    return [(*base.actions, action) for action in unused[:ADDITIONS]]


def _best_swap(solved: SolvedModel, base: ActionSubset) -> ActionSubset:
    """Each of the actions that would be missed least is dropped in turn, for a promising one."""
    pair_gains = solved.promise(base.pairs, base.shortfall)
    gains = solved.table(pair_gains, forbidden=UNAVAILABLE)[:, list(base.actions)]
    used = np.searchsorted(base.actions, solved.columns[base.pairs])  # each state's column in `gains`
    gains[np.arange(len(used)), used] = UNAVAILABLE
    loss_if_dropped = -np.bincount(used, weights=gains.max(axis=1), minlength=len(base.actions))

    candidates = [base]
    for dropped in np.argsort(loss_if_dropped, kind="stable")[:SWAPS].tolist():
        remaining = base.actions[:dropped] + base.actions[dropped + 1 :]
        without = _best_of(solved, [remaining])
        if without is not None:
            replacements = _additions(solved, without)[:SWAPS]
            candidates.append(_best_of(solved, replacements) or base)
    return min(candidates, key=lambda subset: subset.cost)
