"""Sampling each state-action pair until the Clopper-Pearson interval of every outcome is narrow enough."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, ndtri

from policysearch.core.mdp import check_size
from policysearch.core.problem import FiniteProblem, KnownProblem
from policysearch.core.random import Draws, Stream
from policysearch.errors import check_number
from policysearch.estimation.counts import Tally, TransitionCounts
from policysearch.numerics.compute import Array, Progress, kernel, split
from policysearch.simulation.rollouts import BATCH
from policysearch.simulation.workers import map_on

PAIRS_PER_TASK = 32  # for the threads or workers
PILOT_PAIRS = 128  # from which the samples needed in all are judged
PILOT_SAMPLES = 400  # of each of those, at most
PROGRESS_REPORTS = 100


def clopper_pearson(hits: Array, trials: Array, confidence: float) -> tuple[Array, Array]:
    """The ends of the exact two-sided interval for a binomial probability."""
    tail = (1 - confidence) / 2
    low = betaincinv(hits, trials - hits + 1, tail)
    high = betaincinv(hits + 1, trials - hits, 1 - tail)
    return np.where(hits > 0, low, 0), np.where(hits < trials, high, 1)


@dataclass
class PairSampler:
    """Calls a simulator from chosen states with chosen actions, and counts what follows.

    The counts have one more column than the problem has states, for episodes that end. A known model has states of its
    own for that.

    Attributes:
        width: of every outcome's interval, at which a pair has been sampled enough.
        confidence: of those intervals.
    """

    problem: FiniteProblem
    width: float
    confidence: float
    seed: int

    def __post_init__(self) -> None:
        check_number("width", self.width, 1e-4, 1, below=True)
        check_number("confidence", self.confidence, 0.5, 1, below=True)
        self._states = self.problem.list_states()
        self._n_columns = self.problem.pairs.n_states + 1
        # Even an outcome that always follows needs so many samples.
        self._least_samples = int(np.log((1 - self.confidence) / 2) / np.log1p(-self.width)) + 1

    def expected_samples(self) -> tuple[int, int]:
        """The samples that `sample` will need, as judged from a few pairs; and the samples that this took."""
        n_pairs = len(self.problem.pairs.actions)
        pairs = np.sort(np.random.default_rng(0).permutation(n_pairs)[:PILOT_PAIRS])
        sizes = np.full(len(pairs), min(self._least_samples, PILOT_SAMPLES))
        pilot = self._sample(pairs, sizes, stream=Stream.MONITORING)
        chances = pilot.chances
        nearest_half = np.maximum.reduceat(np.minimum(chances.data, 1 - chances.data), chances.indptr[:-1])
        expected = int(self._samples_needed(nearest_half).mean() * n_pairs)
        return expected, int(pilot.observations.sum())

    def sample(self, progress: Progress | None = None) -> TransitionCounts:
        """Every pair, until its intervals are narrow enough."""
        n_pairs = len(self.problem.pairs.actions)
        tasks = [np.arange(piece.start, piece.stop) for piece in split(n_pairs, PAIRS_PER_TASK)]
        tasks_per_report = max(2, len(tasks) // PROGRESS_REPORTS)
        parts = []
        n_transitions = 0
        n_samples = 0.0
        for stage in split(len(tasks), tasks_per_report):
            part = TransitionCounts.concatenate(map_on(self.problem, self._sample, tasks[stage.start : stage.stop]))
            parts.append(part)
            n_transitions += part.chances.nnz
            check_size(n_pairs, n_transitions)
            n_samples += part.observations.sum()
            if progress:
                progress(stage.stop, len(tasks), f"{n_samples:,.0f} samples")
        return TransitionCounts.concatenate(parts)

    def sample_more(self, pairs: Array, sizes: Array, round_number: int) -> TransitionCounts:
        """About so many new samples of each of these pairs. Each round, from 1, has random numbers of its own."""

        def sample_piece(piece: range) -> TransitionCounts:
            part = slice(piece.start, piece.stop)
            return self._sample(pairs[part], sizes[part], round_number)

        return TransitionCounts.concatenate(map_on(self.problem, sample_piece, split(len(pairs), PAIRS_PER_TASK)))

    def _sample(
        self, pairs: Array, sizes: Array | None = None, round_number: int = 0, stream: Stream = Stream.TRAINING
    ) -> TransitionCounts:
        """About `sizes` samples of each pair, or by default as many as make its intervals narrow."""
        tally = _RunningTally(len(pairs), self._n_columns)
        taken = np.zeros(len(pairs))
        wanted = taken + (self._least_samples if sizes is None else sizes)
        first_step = round_number << 24
        while (wanted != taken).any():
            # Each pair fills a share of one batch with copies of itself, and that batch is stepped again and again.
            missing = wanted - taken
            n_steps = int(-(-missing.sum() // BATCH))  # rounded up
            copies = np.ceil(missing / n_steps).astype(int)
            self._simulate(pairs, copies, range(first_step, first_step + n_steps), stream, tally)
            first_step += n_steps
            taken += copies * n_steps
            if sizes is not None:
                break
            wanted = self._samples_wanted(tally, taken)
        return TransitionCounts.of(tally.result())

    def _simulate(self, pairs: Array, copies: Array, steps: range, stream: Stream, tally: "_RunningTally") -> None:
        """Add to the tally one sample from each copy of each pair, with the random numbers of each of these steps."""
        problem = self.problem
        rows = np.arange(len(pairs)).repeat(copies)
        batch = pairs[rows]
        episodes = ((batch.astype(np.int64) + 1) << 20) + np.arange(len(rows))  # no two pairs share a number
        draws = Draws.for_episodes(self.seed, stream, episodes)
        states = self._states.take(problem.pairs.states[batch], axis=-1)
        actions = problem.actions.decode(problem.pairs.actions[batch])
        for step in steps:
            outcome = problem.step(states, actions, draws.at(step))
            outcomes = problem.index(outcome.states)
            if outcome.terminated is not None and not isinstance(problem, KnownProblem):
                outcomes = np.where(outcome.terminated, self._n_columns - 1, outcomes)
            tally.add(rows, outcomes, outcome.rewards)

    def _samples_wanted(self, tally: "_RunningTally", taken: Array) -> Array:
        """Each pair's next total. Its widest interval is that of the outcome whose share is nearest to a half."""
        rows, hits = tally.counts()
        hits_nearest_half = np.zeros(len(taken))
        np.maximum.at(hits_nearest_half, rows, np.minimum(hits, taken[rows] - hits))
        low, high = clopper_pearson(hits_nearest_half, taken, self.confidence)
        needed = self._samples_needed(hits_nearest_half / taken)
        next_total = np.ceil(np.clip(needed, 1.02 * taken, 10 * taken))
        return np.where(high - low < self.width, taken, next_total)

    def _samples_needed(self, chances: Array) -> Array:
        """For outcomes with these chances, by the normal approximation with a continuity correction."""
        z = ndtri((1 + self.confidence) / 2)
        normal = (2 * z / self.width) ** 2 * chances * (1 - chances)
        return np.maximum(normal + 2 / self.width, self._least_samples)


class _RunningTally:
    """A `Tally` of a few pairs that is being filled. It is dense, with a list of the cells that are in use."""

    def __init__(self, n_rows: int, n_columns: int) -> None:
        self._shape = (n_rows, n_columns)
        self._sums = np.zeros(n_rows * n_columns, complex)
        self._squares = np.zeros(n_rows)
        self._used = np.empty(n_rows * n_columns, np.int64)
        self._n_used = 0

    def add(self, rows: Array, outcomes: Array, rewards: Array) -> None:
        n_columns = self._shape[1]
        self._n_used = _add(rows, outcomes, rewards, n_columns, self._sums, self._squares, self._used, self._n_used)

    def counts(self) -> tuple[Array, Array]:
        """For each outcome that has been seen: its row, and how often."""
        cells = self._used[: self._n_used]
        return cells // self._shape[1], self._sums[cells].real

    def result(self) -> Tally:
        cells = self._used[: self._n_used]
        rows, columns = np.divmod(cells, self._shape[1])
        return Tally(csr_array((self._sums[cells], (rows, columns)), shape=self._shape), self._squares)


@kernel
def _add(
    rows: Array, outcomes: Array, rewards: Array, n_columns: int, sums: Array, squares: Array, used: Array, n_used: int
) -> int:
    """Returns the new `n_used`."""
    for i in range(len(rows)):
        cell = rows[i] * n_columns + outcomes[i]
        if sums[cell].real == 0:
            used[n_used] = cell
            n_used += 1
        sums[cell] += 1 + 1j * rewards[i]
        squares[rows[i]] += rewards[i] ** 2
    return n_used
