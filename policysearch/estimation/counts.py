"""Observed transitions: their shares, their rewards, and how much those may be off."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.numerics.compute import Array


@dataclass
class TransitionCounts:
    """For each of some state-action pairs, what has followed it."""

    chances: csr_array  # (pairs, states)
    observations: Array
    rewards: Array
    outcome_rewards: Array | None  # of each entry of `chances`, where they differ
    scatter: Array  # the variance of a reward about its outcome's mean

    @classmethod
    def of(cls, tally: csr_array, squares: Array) -> "TransitionCounts":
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
    def joined(cls, parts: Sequence["TransitionCounts"]) -> "TransitionCounts":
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

    def updated(self, weight: float | Array, tally: csr_array, squares: Array) -> "TransitionCounts":
        """With new observations, against which this counts as `weight` of them for each pair."""
        own, own_squares = self._as_tally(weight)
        return TransitionCounts.of(own + tally, squares + own_squares)

    def _as_tally(self, weight: float | Array) -> tuple[csr_array, Array]:
        chances, paid = self.chances, self.entry_rewards()
        counts = np.broadcast_to(weight, len(self.rewards)).repeat(np.diff(chances.indptr)) * chances.data
        tally = csr_array((counts * (1 + 1j * paid), chances.indices, chances.indptr), chances.shape)
        return tally, weight * (self.scatter + self._by_pair(chances.data * paid**2))

    def with_more(self, pairs: Array, more: "TransitionCounts") -> "TransitionCounts":
        """With further observations of these pairs."""
        merged = self.only(pairs).updated(self.observations[pairs], *more._as_tally(more.observations))
        order = np.arange(len(self.rewards))
        order[pairs] = len(order) + np.arange(len(pairs))
        return TransitionCounts.joined([self, merged]).only(order)

    def only(self, pairs: Array) -> "TransitionCounts":
        chances, paid = self.chances, self.outcome_rewards
        if paid is not None:
            paid = csr_array((paid, chances.indices, chances.indptr), chances.shape)[pairs].data
        return TransitionCounts(
            self.chances[pairs], self.observations[pairs], self.rewards[pairs], paid, self.scatter[pairs]
        )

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
    """The arguments of `TransitionCounts.of`, from single observations."""
    return csr_array((1 + 1j * rewards, (pairs, successors)), shape), np.bincount(pairs, rewards**2, shape[0])
