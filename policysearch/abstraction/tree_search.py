"""A beam search for the decision tree with the least gap.

A tree gives an option to each *unit*: a state, or each site of a state. Those *picks* are an array (units per state,
states), and they settle the state-action pair that each state takes. A state's *shortfall* is V* - V under that policy,
and the *gap* is the largest shortfall. A tree's *size* is its number of leaves.
"""

from collections import defaultdict
from operator import itemgetter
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
FORBIDDEN_GAIN = -2  # other gains add up to at most 1 in size, so one forbidden action outweighs them all


class Score(NamedTuple):
    """How good a tree's policy is. Less is better, and the fields are compared in order."""

    violations: int  # states in which the tree's action is forbidden; only a tree without any is an answer
    gap: float
    mean_shortfall: float

    @property
    def rank(self) -> tuple[int, float]:
        """The score without its tie-breaker."""
        return self.violations, self.gap

    @property
    def optimal(self) -> bool:
        return self.rank == (0, 0)


class ScoredTree(NamedTuple):
    score: Score
    tree: Node


class TreeSearch:
    """Moves are ranked by a linear estimate of their gain, and the most promising are scored exactly.

    Args:
        policy: says what a tree may ask, and what its leaves mean. Its own tree is not used.

    Attributes:
        scores: of every policy so far, by the hash of its pairs. Trees that act alike share an entry.
        beams: for each size, the trees that are kept, by the same hash, the best first.
        untried: each tree's moves that have not been scored yet, the most promising first.
        optimal_options: (units,): what the optimal policy picks.
        allowed: (units, options): what an imitation of it may pick.
    """

    def __init__(self, solved: SolvedModel, policy: TreePolicy) -> None:
        self.solved = solved
        self.policy = policy
        self.survey = Survey(policy.variables, policy.read(solved.states))
        self.units = np.arange(self.survey.values.shape[1])
        self.scores: dict[str, Score] = {}
        self.beams: dict[int, dict[str, Node]] = defaultdict(dict)
        self.untried: dict[Node, list[Move]] = {}
        optimal_picks = policy.options_for(solved.mdp.actions[solved.best])
        self.optimal_options = optimal_picks.ravel()
        if isinstance(policy, SiteRules):  # it skips what a site does not allow
            self.allowed = np.ones((optimal_picks.size, len(policy.options)), bool)
        else:
            self.allowed = self._alternatives(optimal_picks) >= 0

    def offer(self, tree: Node) -> Score:
        """Score a tree, and keep it if it is among the best of its size."""
        tree = tidy(tree, self.survey.values, self.units)
        pairs = self._pairs(self._picks(tree))
        key = digest(pairs)
        if key not in self.scores:
            self.scores[key] = self._score(pairs)
        size = count_leaves(tree)
        already_kept = any(key in beam for other_size, beam in self.beams.items() if other_size <= size)
        if not already_kept:
            self.beams[size] = self._prune(self.beams[size] | {key: tree})
        return self.scores[key]

    def imitation(self, size: int) -> Node:
        """A tree of up to this size that copies the optimal policy as closely as it can."""
        return imitate(self.survey, self.optimal_options, self.allowed, size)

    def best(self) -> ScoredTree:
        """Of the trees with the least gap, the smallest."""
        entries = []
        for size, beam in self.beams.items():
            for key, tree in beam.items():
                score = self.scores[key]
                order = score.rank, size, score.mean_shortfall
                entries.append((order, ScoredTree(score, tree)))
        _, best = min(entries, key=itemgetter(0))
        return best

    def improve(self, size: int, trials: int) -> None:
        """Score about so many new trees of up to this size."""
        self.offer(self.imitation(size))
        self._climb(size, trials)
        before = self.best().score
        if not before.optimal:
            self._grow_nudged(size, trials // 2)
        if self.best().score < before:
            self._climb(size, trials // 4)

    # Searching

    def _climb(self, size: int, trials: int) -> None:
        """Trees of the last three sizes take turns to be changed. Smaller ones may grow again in another place."""
        end = len(self.scores) + trials
        turns: dict[Node, int] = defaultdict(int)
        exhausted: set[Node] = set()
        while len(self.scores) < end and not self.best().score.optimal:
            waiting = []
            for beam_size in range(max(1, size - 2), size + 1):
                for place, tree in enumerate(self.beams[beam_size].values()):
                    if tree not in exhausted:
                        # Better trees get more turns, and larger ones win ties.
                        delay = (1 + turns[tree]) * (1 + place) + 0.1 * (size - beam_size)
                        waiting.append((delay, tree))
            if not waiting:
                return
            _, tree = min(waiting, key=itemgetter(0))
            if self._try_moves(tree, quotas={size: BATCH, size - 1: BATCH // 4, size - 2: 1}):
                turns[tree] += 1
            else:
                exhausted.add(tree)

    def _grow_nudged(self, size: int, trials: int) -> None:
        """Shift the limits of the trees that are one leaf smaller, and then let them grow.

        A limit that is worse as the tree stands may be better once another leaf mends what it spoils.
        """
        end = len(self.scores) + trials
        for tree in list(self.beams[size - 1].values()):
            for nudged in nudges(self.survey, tree):
                if len(self.scores) >= end:
                    return
                nudged_twice = [other for other in nudges(self.survey, nudged) if other != tree]
                best_two = sorted(nudged_twice, key=self.offer)[:2]
                for start in (nudged, *best_two):
                    self._try_moves(start, quotas={size: BATCH // 4})

    def _try_moves(self, tree: Node, quotas: dict[int, int]) -> bool:
        """Score a tree's most promising moves, up to a quota of new policies for each size. Say if any was tried."""
        if tree not in self.untried:
            candidates = moves(self.survey, tree, self._gains(tree))
            self.untried[tree] = sorted(candidates, key=lambda move: -move.gain)
        postponed = []
        for move in self.untried[tree]:
            size = count_leaves(move.tree)
            if quotas.get(size, 0) > 0:
                known = len(self.scores)
                self.offer(move.tree)
                quotas[size] -= len(self.scores) - known
            else:
                postponed.append(move)
        tried = len(postponed) < len(self.untried[tree])
        self.untried[tree] = postponed
        return tried

    def _prune(self, trees: dict[str, Node]) -> dict[str, Node]:
        """The best tree of each of the `BEAM` best shapes, in order."""
        kept: dict[str, Node] = {}
        shapes = []
        for key in sorted(trees, key=lambda key: self.scores[key]):
            shape = skeleton(trees[key])
            if shape not in shapes and len(kept) < BEAM:
                kept[key] = trees[key]
                shapes.append(shape)
        return kept

    # Scoring

    def _picks(self, tree: Node) -> Array:
        _, options = classify(tree, self.survey.values)
        return options.reshape(-1, self.solved.mdp.n_states)

    def _pairs(self, picks: Array) -> Array:
        """The pair that each state takes, or -1 where its action is forbidden."""
        actions = self.policy.decide(self.solved.states, picks)
        codes = self.solved.problem.actions.encode(actions)
        return self.solved.mdp.find(np.arange(len(codes)), codes)

    def _alternatives(self, picks: Array) -> Array:
        """The pair that would be taken if one unit alone had each option: (units, options), -1 where forbidden."""
        pairs = np.empty((*picks.shape, len(self.policy.options)), np.int32)
        for unit, option in np.ndindex(len(picks), len(self.policy.options)):
            changed = picks.copy()
            changed[unit] = option
            pairs[unit, :, option] = self._pairs(changed)
        return pairs.reshape(picks.size, -1)

    def _evaluate(self, pairs: Array) -> tuple[Array, Array]:
        """The policy's pairs, with the optimal ones in place of those that are forbidden, and its shortfalls."""
        return self.solved.least_loss(np.where(pairs < 0, self.solved.best, pairs))

    def _score(self, pairs: Array) -> Score:
        _, shortfall = self._evaluate(pairs)
        gap = float(f"{shortfall.max():.6g}")  # so that the solver's noise breaks no tie
        return Score(violations=int((pairs < 0).sum()), gap=gap, mean_shortfall=float(shortfall.mean()))

    def _gains(self, tree: Node) -> Array:
        """An estimate of what each unit would gain from each option: (units, options)."""
        picks = self._picks(tree)
        pairs, shortfall = self._evaluate(self._pairs(picks))
        pair_gains = self.solved.promise(pairs, shortfall)
        alternatives = self._alternatives(picks)
        forbidden = alternatives < 0
        gains = np.where(forbidden, 0, pair_gains[alternatives])
        scale = np.abs(gains).max(axis=1).sum() or 1
        return np.where(forbidden, FORBIDDEN_GAIN, gains / scale)
