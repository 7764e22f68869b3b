"""A model made of observed transitions, and how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.core.compute import Array, parallel_map
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.core.random import Stream
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solution, best_possible

SMALL_MODEL = 200_000  # transitions; in a larger one, pairs that are far behind are not resampled
FAR_BEHIND = 5  # standard errors


@dataclass
class Evidence:
    """For each of some state-action pairs, what has followed it."""

    chances: csr_array  # (pairs, states)
    observations: Array
    rewards: Array
    outcome_rewards: Array | None  # of each entry of `chances`, where they differ
    scatter: Array  # the variance of a reward about its outcome's mean

    @classmethod
    def of(cls, tally: csr_array, squares: Array) -> "Evidence":
        """An entry of `tally` is a count + i x the sum of its rewards; `squares` sums each pair's squared rewards."""
        tally.sum_duplicates()
        counts, starts, sizes = tally.data.real, tally.indptr[:-1], np.diff(tally.indptr)
        totals, means = np.add.reduceat(tally.data, starts), tally.data.imag / counts
        observations, rewards = totals.real.copy(), totals.imag / totals.real
        scatter = (squares - np.add.reduceat(counts * means**2, starts)) / observations
        return cls(
            csr_array(
                (counts / observations.repeat(sizes), tally.indices.astype(np.int32), tally.indptr.astype(np.int32)),
                tally.shape,
            ),
            observations,
            rewards,
            None if np.allclose(means, rewards.repeat(sizes), 1e-9, 0) else means,
            np.where(scatter > 1e-9 * rewards**2, scatter, 0),
        )

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        varied = any(part.outcome_rewards is not None for part in parts)
        return cls(
            vstack([part.chances for part in parts], "csr"),
            np.concatenate([part.observations for part in parts]),
            np.concatenate([part.rewards for part in parts]),
            np.concatenate([part.entry_rewards() for part in parts]) if varied else None,
            np.concatenate([part.scatter for part in parts]),
        )

    def entry_rewards(self) -> Array:
        return (
            self.rewards.repeat(np.diff(self.chances.indptr)) if self.outcome_rewards is None else self.outcome_rewards
        )

    def _by_pair(self, entries: Array) -> Array:
        return np.add.reduceat(entries, self.chances.indptr[:-1])

    def updated(self, weight: float, tally: csr_array, squares: Array) -> "Evidence":
        """With new observations, against which this counts as `weight` of them for each pair."""
        chances, paid = self.chances, self.entry_rewards()
        prior = csr_array((weight * chances.data * (1 + 1j * paid), chances.indices, chances.indptr), chances.shape)
        return Evidence.of(prior + tally, squares + weight * (self.scatter + self._by_pair(chances.data * paid**2)))

    def only(self, pairs: Array) -> "Evidence":
        kept = np.isin(np.arange(len(self.rewards)), pairs).repeat(np.diff(self.chances.indptr))
        paid = None if self.outcome_rewards is None else self.outcome_rewards[kept]
        return Evidence(self.chances[pairs], self.observations[pairs], self.rewards[pairs], paid, self.scatter[pairs])

    def standard_errors(self, future: Array) -> Array:
        """Of each pair's Q, given the discounted values of the next states."""
        chances = self.chances
        if self.outcome_rewards is None:
            variance = chances @ future**2 - (chances @ future) ** 2
        else:
            gains = self.outcome_rewards + future[chances.indices]
            variance = self._by_pair(chances.data * gains**2) - self._by_pair(chances.data * gains) ** 2
        return np.sqrt((variance.clip(0) + self.scatter) / self.observations)

    def resample(self, rng: np.random.Generator) -> tuple[Array, csr_array]:
        """Rewards and chances, by the Bayesian bootstrap (Rubin 1981)."""
        chances, sizes = self.chances, np.diff(self.chances.indptr)
        drawn = rng.standard_gamma(chances.data * self.observations.repeat(sizes)) + 1e-100 * chances.data
        drawn /= self._by_pair(drawn).repeat(sizes)
        rewards = self.rewards if self.outcome_rewards is None else self._by_pair(drawn * self.outcome_rewards)
        noise = np.sqrt(self.scatter / self.observations) * rng.standard_normal(len(sizes))
        return rewards + noise, csr_array((drawn, chances.indices, chances.indptr), chances.shape)


def tally(pairs: Array, successors: Array, rewards: Array, shape: tuple[int, int]) -> tuple[csr_array, Array]:
    """The arguments of `Evidence.of`, from single observations."""
    return csr_array((1 + 1j * rewards, (pairs, successors)), shape), np.bincount(pairs, rewards**2, shape[0])


class Resampled(NamedTuple):
    optima: Array  # the optimum of each resampled model
    support: Array  # for each state, the share of them in which its advice is optimal


def resample_optimum(
    evidence: Evidence,
    model: TabularMDP,
    solution: Solution,
    objective: Objective,
    start: Array,
    terminal: Array,
    count: int,
    seed: int,
) -> Resampled:
    advised = solution.pairs
    if model.matrix_size() > SMALL_MODEL and not objective.horizon:
        q = model.q_values(solution.values, objective.discount)
        errors = evidence.standard_errors(objective.discount * solution.values)
        rivals = np.flatnonzero(q + FAR_BEHIND * errors >= (q - FAR_BEHIND * errors)[advised][model.states])
        evidence, model, advised = evidence.only(rivals), model.follow(rivals), np.searchsorted(rivals, advised)

    def solve(number: int) -> tuple[float, Array]:
        rewards, chances = evidence.resample(np.random.default_rng([seed, Stream.RESAMPLING, number]))
        other = replace(model, rewards=rewards, transitions=chances)
        found = best_possible(AutoSolver(), other, objective, terminal)
        q = other.q_values(found.values if found.yearly_values is None else found.yearly_values[1], objective.discount)
        return float(start @ found.values), q[advised] >= other.state_maxima(
            q
        ) - 2 * found.error_bound - 1e-12 * np.abs(q).max()

    optima, held = zip(*parallel_map(solve, range(count)), strict=True)
    return Resampled(np.array(optima), np.mean(held, axis=0))
