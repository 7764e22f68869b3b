"""A beam search for the decision tree with the least gap."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from policysearch.abstraction.imitation import imitate
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.abstraction.tree_moves import Move, Survey, moves, nudges, skeleton, tidy
from policysearch.digest import digest
from policysearch.numerics.compute import Array
from policysearch.policies.site_rules import SiteRules
from policysearch.policies.tree_policy import TreePolicy
from policysearch.policies.trees import Node, classify, count_leaves

BEAM = 4  # trees kept of each size, all of different shapes
BATCH = 16  # moves scored before the best tree is chosen again


class Verdict(NamedTuple):
    """Less is better."""

    breaches: int  # states in which the tree's action is forbidden; only a tree without any is an answer
    gap: float
    mean: float  # of the shortfalls


class TreeSearch:
    """Moves are ranked by a linear estimate of their gain, and the most promising are scored exactly."""

    def __init__(self, original: SolvedModel, policy: TreePolicy) -> None:
        self.original, self.policy = original, policy
        self.survey = Survey(policy.variables, policy.read(original.states))
        self.units = np.arange(self.survey.values.shape[1])
        self.verdicts: dict[str, Verdict] = {}  # by the policy's hash
        self.beams: dict[int, dict[str, Node]] = defaultdict(dict)  # by size, the best first
        self.untried: dict[Node, list[Move]] = {}
        wanted = policy.options_for(original.mdp.actions[original.best])
        self.wanted = wanted.ravel()
        if isinstance(policy, SiteRules):  # it skips what a site does not allow
            self.allowed = np.ones((wanted.size, len(policy.options)), bool)
        else:
            self.allowed = self._alternatives(wanted) >= 0

    def _pairs(self, picks: Array) -> Array:
        original = self.original
        codes = original.problem.actions.encode(self.policy.decide(original.states, picks))
        return original.mdp.find(np.arange(len(codes)), codes)

    def _picks(self, tree: Node) -> Array:
        return classify(tree, self.survey.values)[1].reshape(-1, self.original.mdp.n_states)

    def _alternatives(self, picks: Array) -> Array:
        """The pair that would be taken if one unit alone had each option: (units, options), -1 where forbidden."""
        pairs = np.empty((*picks.shape, len(self.policy.options)), np.int32)
        for unit, option in np.ndindex(len(picks), len(self.policy.options)):
            changed = picks.copy()
            changed[unit] = option
            pairs[unit, :, option] = self._pairs(changed)
        return pairs.reshape(picks.size, -1)

    def _shortfall(self, pairs: Array) -> tuple[Array, Array]:
        return self.original.least_loss(np.where(pairs < 0, self.original.best, pairs))

    def offer(self, tree: Node) -> Verdict:
        tree = tidy(tree, self.survey.values, self.units)
        if (key := digest(pairs := self._pairs(self._picks(tree)))) not in self.verdicts:
            shortfall = self._shortfall(pairs)[1]
            gap = float(f"{shortfall.max():.6g}")  # so that the solver's noise breaks no tie
            self.verdicts[key] = Verdict(int((pairs < 0).sum()), gap, float(shortfall.mean()))
        size = count_leaves(tree)
        if not any(key in beam for leaves, beam in self.beams.items() if leaves <= size):
            ranked = sorted((self.beams[size] | {key: tree}).items(), key=lambda entry: self.verdicts[entry[0]])
            shapes = [skeleton(entry[1]) for entry in ranked]
            self.beams[size] = dict([x for i, x in enumerate(ranked) if shapes[i] not in shapes[:i]][:BEAM])
        return self.verdicts[key]

    def imitation(self, leaves: int) -> Node:
        return imitate(self.survey, self.wanted, self.allowed, leaves)

    def best(self) -> tuple[Verdict, Node]:
        """Of those with the least gap, the smallest."""
        entries = [(self.verdicts[key], size, tree) for size, beam in self.beams.items() for key, tree in beam.items()]
        verdict, _, tree = min(entries, key=lambda entry: (*entry[0][:2], entry[1], entry[0].mean))
        return verdict, tree

    def improve(self, leaves: int, trials: int) -> None:
        """Score about so many new trees of up to this size."""
        self.offer(self.imitation(leaves))
        self._climb(leaves, trials)
        known, best = len(self.verdicts), self.best()[0]
        # Limits that are worse where they stand may be better with one more leaf to mend what they spoil.
        for tree in list(self.beams[leaves - 1].values()):
            for nudged in nudges(self.survey, tree):
                if len(self.verdicts) < known + trials // 2 and best[:2] != (0, 0):
                    further = [other for other in nudges(self.survey, nudged) if other != tree]
                    for start in (nudged, *sorted(further, key=self.offer)[:2]):
                        self._try_moves(start, {leaves: BATCH // 4})
        if self.best()[0] < best:
            self._climb(leaves, trials // 4)

    def _climb(self, leaves: int, trials: int) -> None:
        """Trees of the last three sizes take turns to be changed. Smaller ones may grow again in another place."""
        end, turns = len(self.verdicts) + trials, defaultdict[Node, int](int)
        while len(self.verdicts) < end and self.best()[0][:2] != (0, 0):
            waiting = [
                ((1 + turns[tree]) * (1 + rank) + 0.1 * (leaves - size), tree)
                for size in range(max(1, leaves - 2), leaves + 1)
                for rank, tree in enumerate(self.beams[size].values())
                if turns[tree] >= 0
            ]
            if not waiting:
                return
            tree = min(waiting, key=lambda entry: entry[0])[1]
            tried = self._try_moves(tree, {leaves: BATCH, leaves - 1: BATCH // 4, leaves - 2: 1})
            turns[tree] = turns[tree] + 1 if tried else -1

    def _try_moves(self, tree: Node, room: dict[int, int]) -> bool:
        """Score its most promising moves, as many new ones of each size as there is room for."""
        if tree not in self.untried:
            self.untried[tree] = sorted(moves(self.survey, tree, self._gains(tree)), key=lambda move: -move.gain)
        left = []
        for move in self.untried[tree]:
            if room.get(size := count_leaves(move.tree), 0) > 0:
                known = len(self.verdicts)
                self.offer(move.tree)
                room[size] -= len(self.verdicts) - known
            else:
                left.append(move)
        tried, self.untried[tree] = len(left) < len(self.untried[tree]), left
        return tried

    def _gains(self, tree: Node) -> Array:
        """Scaled so that one forbidden action outweighs them all."""
        picks = self._picks(tree)
        promise, pairs = self.original.promise(*self._shortfall(self._pairs(picks))), self._alternatives(picks)
        gains = np.where(pairs < 0, 0, promise[pairs])
        return np.where(pairs < 0, -2, gains / (np.abs(gains).max(axis=1).sum() or 1))
