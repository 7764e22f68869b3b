"""Observed transitions: their frequencies, their rewards, and how much those may be off."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.numerics.compute import Array


class Tally(NamedTuple):
    """Sums over observations, which can simply be added up.

    An entry of `sums` is complex: the count is its real part, and the sum of the rewards its imaginary part. So one
    sparse matrix carries both, and they cannot get out of step.
    """

    sums: csr_array  # (pairs, states)
    squared_rewards: Array  # (pairs,)

    @classmethod
    def of(cls, pairs: Array, successors: Array, rewards: Array, shape: tuple[int, int]) -> "Tally":
        """From arrays with an element for each observation. `shape` is (pairs, states)."""
        sums = csr_array((1 + 1j * rewards, (pairs, successors)), shape=shape)
        return cls(sums, np.bincount(pairs, weights=rewards**2, minlength=shape[0]))


@dataclass
class TransitionCounts:
    """For each of some state-action pairs, what has followed it. An *outcome* is a stored entry of `chances`.

    Attributes:
        chances: (pairs, states) the share of a pair's observations that led to each state.
        observations: (pairs,) how many there were.
        rewards: (pairs,) their mean reward.
        outcome_rewards: (outcomes,) the mean reward of each, or None if it depends on the pair alone.
        reward_variance: (pairs,) the variance of a reward about its outcome's mean.
    """

    chances: csr_array
    observations: Array
    rewards: Array
    outcome_rewards: Array | None
    reward_variance: Array

    @classmethod
    def of(cls, tally: Tally) -> "TransitionCounts":
        """Every pair must have been observed."""
        sums = tally.sums
        sums.sum_duplicates()
        starts = sums.indptr[:-1]
        n_outcomes = np.diff(sums.indptr)

        counts = sums.data.real
        outcome_rewards = sums.data.imag / counts
        totals = np.add.reduceat(sums.data, starts)
        observations = totals.real.copy()
        rewards = totals.imag / totals.real
        variance = (tally.squared_rewards - np.add.reduceat(counts * outcome_rewards**2, starts)) / observations

        shares = counts / observations.repeat(n_outcomes)
        chances = csr_array((shares, sums.indices.astype(np.int32), sums.indptr.astype(np.int32)), shape=sums.shape)
        outcomes_pay_alike = np.allclose(outcome_rewards, rewards.repeat(n_outcomes), rtol=1e-9, atol=0)
        return cls(
            chances=chances,
            observations=observations,
            rewards=rewards,
            outcome_rewards=None if outcomes_pay_alike else outcome_rewards,
            reward_variance=np.where(variance > 1e-9 * rewards**2, variance, 0),  # any less is rounding
        )

    @classmethod
    def concatenate(cls, parts: Sequence["TransitionCounts"]) -> "TransitionCounts":
        """The pairs of one part after those of another."""
        outcome_rewards = None
        if any(part.outcome_rewards is not None for part in parts):
            outcome_rewards = np.concatenate([part._rewards_by_outcome() for part in parts])
        return cls(
            chances=vstack([part.chances for part in parts], format="csr"),
            observations=np.concatenate([part.observations for part in parts]),
            rewards=np.concatenate([part.rewards for part in parts]),
            outcome_rewards=outcome_rewards,
            reward_variance=np.concatenate([part.reward_variance for part in parts]),
        )

    def take(self, pairs: Array) -> "TransitionCounts":
        """Only these pairs, in this order."""
        outcome_rewards = None
        if self.outcome_rewards is not None:
            outcome_rewards = self._as_matrix(self.outcome_rewards)[pairs].data
        return TransitionCounts(
            chances=self.chances[pairs],
            observations=self.observations[pairs],
            rewards=self.rewards[pairs],
            outcome_rewards=outcome_rewards,
            reward_variance=self.reward_variance[pairs],
        )

    def updated(self, prior_weight: float | Array, new: Tally) -> "TransitionCounts":
        """The Dirichlet posterior after new observations, with this as a prior worth `prior_weight` for each pair."""
        prior = self._as_tally(prior_weight)
        return TransitionCounts.of(Tally(prior.sums + new.sums, new.squared_rewards + prior.squared_rewards))

    def with_more(self, pairs: Array, more: "TransitionCounts") -> "TransitionCounts":
        """With further observations of these pairs. `more` has a row for each of them."""
        merged = self.take(pairs).updated(self.observations[pairs], more._as_tally(more.observations))
        n_pairs = len(self.rewards)
        rows = np.arange(n_pairs)
        rows[pairs] = n_pairs + np.arange(len(pairs))  # the merged rows take the place of the old
        return TransitionCounts.concatenate([self, merged]).take(rows)

    def standard_errors(self, future: Array) -> Array:
        """Of each pair's Q, the mean of r + future(s'). `future` (states,) is the discounted value of a next state."""
        chances = self.chances
        if self.outcome_rewards is None:
            variance = chances @ future**2 - (chances @ future) ** 2
        else:
            returns = self.outcome_rewards + future[chances.indices]
            variance = self._sum_by_pair(chances.data * returns**2) - self._sum_by_pair(chances.data * returns) ** 2
        return np.sqrt((variance.clip(0) + self.reward_variance) / self.observations)

    def resample(self, rng: np.random.Generator) -> tuple[Array, csr_array]:
        """Rewards and chances, by the Bayesian bootstrap (Rubin 1981): each row is drawn from Dirichlet(its counts)."""
        counts = self.chances.data * self._for_each_outcome(self.observations)
        shares = rng.standard_gamma(counts) + 1e-100 * self.chances.data  # tiny counts may all draw 0
        shares /= self._for_each_outcome(self._sum_by_pair(shares))
        rewards = self.rewards if self.outcome_rewards is None else self._sum_by_pair(shares * self.outcome_rewards)
        noise = np.sqrt(self.reward_variance / self.observations) * rng.standard_normal(len(rewards))
        return rewards + noise, self._as_matrix(shares)

    def _as_tally(self, weight: float | Array) -> Tally:
        """As if each pair had been observed `weight` times."""
        shares = self.chances.data
        rewards = self._rewards_by_outcome()
        counts = self._for_each_outcome(np.broadcast_to(weight, len(self.rewards))) * shares
        mean_square = self.reward_variance + self._sum_by_pair(shares * rewards**2)
        return Tally(self._as_matrix(counts * (1 + 1j * rewards)), weight * mean_square)

    def _rewards_by_outcome(self) -> Array:
        return self._for_each_outcome(self.rewards) if self.outcome_rewards is None else self.outcome_rewards

    def _for_each_outcome(self, of_pairs: Array) -> Array:
        return of_pairs.repeat(np.diff(self.chances.indptr))

    def _sum_by_pair(self, of_outcomes: Array) -> Array:
        return np.add.reduceat(of_outcomes, self.chances.indptr[:-1])

    def _as_matrix(self, of_outcomes: Array) -> csr_array:
        return csr_array((of_outcomes, self.chances.indices, self.chances.indptr), shape=self.chances.shape)
