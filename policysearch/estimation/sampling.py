"""Sampling each state-action pair until the Clopper-Pearson interval of every outcome is narrow enough."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri

from policysearch.core.mdp import check_size
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.random import Draws, Stream
from policysearch.errors import check_number
from policysearch.estimation.counts import TransitionCounts
from policysearch.numerics.compute import Array, Progress, kernel, parallel_map, split
from policysearch.simulation.rollouts import BATCH

TOGETHER, PILOT_PAIRS = 32, 128  # pairs
REPORTS = 100


def clopper_pearson(hits: Array, trials: Array, confidence: float) -> tuple[Array, Array]:
    tail = (1 - confidence) / 2
    low, high = betaincinv(hits, trials - hits + 1, tail), betaincinv(hits + 1, trials - hits, 1 - tail)
    return np.where(hits > 0, low, 0), np.where(hits < trials, high, 1)


@dataclass
class PairSampler:
    """The last column of its evidence is for episodes that end. A known model has states of its own for that."""

    problem: FiniteProblem
    width: float
    confidence: float
    seed: int

    def __post_init__(self) -> None:
        check_number("width", self.width, 1e-4, 1, below=True)
        check_number("confidence", self.confidence, 0.5, 1, below=True)
        self._states, self._columns = self.problem.list_states(), self.problem.pairs.n_states + 1
        self._least = int(np.log((1 - self.confidence) / 2) / np.log1p(-self.width)) + 1  # for a sure outcome

    def expected_samples(self) -> tuple[int, int]:
        """In all, as judged from a few pairs; and the samples that this took."""
        count = len(self.problem.pairs.actions)
        pilot = np.sort(np.random.default_rng(0).permutation(count)[:PILOT_PAIRS])
        found = self._sample(pilot, np.full(len(pilot), min(self._least, 400)), stream=Stream.MONITORING)
        doubts = np.maximum.reduceat(np.minimum(found.chances.data, 1 - found.chances.data), found.chances.indptr[:-1])
        return int(self._needed(doubts).mean() * count), int(found.observations.sum())

    def sample(self, progress: Progress | None = None) -> TransitionCounts:
        count, parts, size, samples = len(self.problem.pairs.actions), [], 0, 0.0
        pieces = [np.arange(piece.start, piece.stop) for piece in split(count, TOGETHER)]
        for share in split(len(pieces), max(2, len(pieces) // REPORTS)):
            parts.append(TransitionCounts.joined(parallel_map(self._sample, pieces[share.start : share.stop])))
            check_size(count, size := size + parts[-1].chances.nnz)
            samples += parts[-1].observations.sum()
            if progress:
                progress(share.stop, len(pieces), f"{samples:,.0f} samples")
        return TransitionCounts.joined(parts)

    def sample_more(self, pairs: Array, counts: Array, turn: int) -> TransitionCounts:
        """About so many new samples of each of these pairs. Each `turn`, from 1, has random numbers of its own."""
        pieces = [slice(piece.start, piece.stop) for piece in split(len(pairs), TOGETHER)]
        return TransitionCounts.joined(parallel_map(lambda part: self._sample(pairs[part], counts[part], turn), pieces))

    def _needed(self, doubts: Array) -> Array:
        """About the samples for an outcome with this chance."""
        normal = (2 * ndtri((1 + self.confidence) / 2) / self.width) ** 2 * doubts * (1 - doubts)
        return np.maximum(normal + 2 / self.width, self._least)

    def _sample(
        self, pairs: Array, counts: Array | None = None, turn: int = 0, stream: Stream = Stream.TRAINING
    ) -> TransitionCounts:
        """So many samples, or by default until the intervals are narrow. In each round, a pair has a share of a batch,
        which is stepped again and again."""
        problem, size = self.problem, len(pairs) * self._columns
        sums, seen, squares = np.zeros(size, complex), np.empty(size, np.int64), np.zeros(len(pairs))
        taken = np.zeros(len(pairs))
        wanted = taken + (self._least if counts is None else counts)
        known, tick = 0, turn << 24
        while (missing := wanted - taken).any():
            ticks = int(-(-missing.sum() // BATCH))
            lanes = np.ceil(missing / ticks).astype(int)
            rows = np.arange(len(pairs)).repeat(lanes)
            numbers = (pairs[rows].astype(np.int64) + 1 << 20) + np.arange(len(rows))
            draws = Draws.for_episodes(self.seed, stream, numbers)
            states = self._states.take(problem.pairs.states[pairs[rows]], axis=-1)
            actions = problem.actions.decode(problem.pairs.actions[pairs[rows]])
            for step in range(tick, tick := tick + ticks):
                after, rewards, done, _ = problem.step(states, actions, draws.at(step))
                outcomes = problem.index(after)
                if done is not None and not isinstance(problem, KnownProblem):
                    outcomes = np.where(done, self._columns - 1, outcomes)
                known = _count(rows, outcomes, rewards, self._columns, sums, squares, seen, known)
            taken += lanes * ticks
            if counts is not None:
                break
            wanted = self._wanted(seen[:known] // self._columns, sums[seen[:known]].real, taken)
        entries = seen[:known]
        return TransitionCounts.of(
            csr_array((sums[entries], np.divmod(entries, self._columns)), (len(pairs), self._columns)), squares
        )

    def _wanted(self, rows: Array, hits: Array, taken: Array) -> Array:
        """The widest interval is that of the outcome whose share is nearest to a half."""
        doubtful = np.zeros(len(taken))
        np.maximum.at(doubtful, rows, np.minimum(hits, taken[rows] - hits))
        low, high = clopper_pearson(doubtful, taken, self.confidence)
        more = np.ceil(np.clip(self._needed(doubtful / taken), 1.02 * taken, 10 * taken))
        return np.where(high - low < self.width, taken, more)


@kernel
def _count(
    rows: Array, outcomes: Array, rewards: Array, columns: int, sums: Array, squares: Array, seen: Array, known: int
) -> int:
    """`seen` lists the entries of `sums` that are in use, and the new length of that list is returned."""
    for e in range(len(rows)):
        entry = rows[e] * columns + outcomes[e]
        if sums[entry].real == 0:
            seen[known] = entry
            known += 1
        sums[entry] += 1 + 1j * rewards[e]
        squares[rows[e]] += rewards[e] ** 2
    return known
