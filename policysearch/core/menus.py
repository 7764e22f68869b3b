"""What may be chosen in a batch of states, and how scores become allowed actions.

A policy gives a score to every option, as an array (options, episodes). The menu does the choosing, so
no policy can take a forbidden or over-budget action.
"""

from dataclasses import dataclass

import numpy as np

from policysearch.core.compute import ONE, ZERO, Array, kernel, one_minus_exp
from policysearch.core.random import Draws


@dataclass
class ActionMenu:
    """Exactly one of the allowed actions is taken."""

    allowed: Array  # (actions, episodes)

    def permits(self, actions: Array) -> Array:
        return self.allowed[actions, np.arange(len(actions))]

    def marks(self, actions: Array) -> Array:
        """Which options these actions take, shaped like the scores."""
        return actions == np.arange(len(self.allowed))[:, None]

    def best(self, scores: Array) -> Array:
        """The allowed action with the highest score, the first on a tie."""
        return _best_action(scores, self.allowed)

    def sample(self, scores: Array, draws: Draws) -> tuple[Array, Array]:
        """Softmax actions, and the gradient of their log-probability with respect to the scores."""
        masked = np.where(self.allowed, scores.astype(float), -np.inf)
        weights = np.exp(masked - masked.max(axis=0))
        cumulative = weights.cumsum(axis=0)
        actions = (cumulative < draws.uniform() * cumulative[-1]).sum(axis=0, dtype=np.int32)
        gradient = -weights / cumulative[-1]
        gradient[actions, np.arange(len(actions))] += 1
        return actions, gradient


@dataclass
class SiteMenu:
    """Treatments are added one site at a time, while the limits allow. Stopping always scores 0."""

    costs: Array  # (active treatments, sites, episodes); infinite where forbidden
    budget: Array  # (episodes,)
    max_treated: int

    def permits(self, actions: Array) -> Array:
        costs = np.take_along_axis(self.costs, np.maximum(actions - 1, 0)[None], axis=0)[0]
        spent = np.where(actions > 0, costs, 0).sum(axis=0)
        return (spent <= self.budget) & ((actions > 0).sum(axis=0) <= self.max_treated)

    def marks(self, actions: Array) -> Array:
        return (actions == np.arange(1, len(self.costs) + 1)[:, None, None]).reshape(-1, actions.shape[-1])

    def empty_plan(self) -> tuple[Array, Array]:
        """A plan that treats nothing, and the budget that it leaves."""
        return np.zeros(self.costs.shape[1:], np.int32), self.budget.copy()

    def extend(self, plan: Array, left: Array, scores: Array, picks: int = 1) -> bool:
        """Add the best affordable treatments to `plan`, in place. False once no episode wants another."""
        return _extend(plan, left, scores.reshape(self.costs.shape), self.costs, picks)

    def best(self, scores: Array) -> Array:
        plan, left = self.empty_plan()
        self.extend(plan, left, scores, self.max_treated)
        return plan

    def sample(self, scores: Array, draws: Draws) -> tuple[Array, Array]:
        """A plan of softmax picks, and the gradient of those picks' log-probability in the scores."""
        plan, left = self.empty_plan()
        logits = scores.astype(np.float32).reshape(self.costs.shape)
        gradient = _sample(plan, left, logits, self.costs, draws.uniform(self.max_treated).astype(np.float32))
        return plan, gradient.reshape(scores.shape)


Menu = ActionMenu | SiteMenu


@kernel
def _best_action(scores: Array, allowed: Array) -> Array:
    best, top = np.full(scores.shape[1], -1, np.int32), np.zeros(scores.shape[1], scores.dtype)
    for a in range(len(scores)):
        for e in range(len(best)):
            better = allowed[a, e] & ((best[e] < 0) | (scores[a, e] > top[e]))
            top[e] = scores[a, e] if better else top[e]
            best[e] = a if better else best[e]
    return best


@kernel
def _extend(plan: Array, left: Array, scores: Array, costs: Array, picks: int) -> bool:
    treatments, sites, episodes = costs.shape
    top, choice = np.empty(episodes, scores.dtype), np.empty(episodes, np.int32)
    for _ in range(picks):
        top[:], choice[:] = 0, -1
        for s in range(sites):
            for t in range(treatments):
                option = np.int32(s << 8 | t)
                score, cost, planned = scores[t, s], costs[t, s], plan[s]
                for e in range(episodes):
                    value, leader, chosen = score[e], top[e], choice[e]
                    better = (planned[e] == 0) & (cost[e] <= left[e]) & (value > leader)
                    top[e] = value if better else leader
                    choice[e] = option if better else chosen
        if not _book(plan, left, costs, choice):
            return False
    return True


@kernel
def _book(plan: Array, left: Array, costs: Array, choice: Array) -> bool:
    """Enter each episode's choice (site << 8 | treatment, or -1 to stop), and say if there was any."""
    booked = False
    for e in range(len(choice)):
        if choice[e] < 0:
            left[e] = -1.0  # nothing is affordable after a stop
        else:
            s, t = choice[e] >> 8, choice[e] & 255
            plan[s, e] = t + 1
            left[e] -= costs[t, s, e]
            booked = True
    return booked


@kernel
def _sample(plan: Array, left: Array, logits: Array, costs: Array, uniforms: Array) -> Array:
    treatments, sites, episodes = costs.shape
    gradient, weights = np.zeros(costs.shape, np.float32), np.empty(costs.shape, np.float32)
    top, total, below = np.empty(episodes, np.float32), np.empty(episodes, np.float32), np.empty(episodes, np.float32)
    choice, masked = np.empty(episodes, np.int32), np.float32(-np.inf)
    for uniform in uniforms:
        top[:], below[:], choice[:] = 0, 0, -1
        for t, s in np.ndindex(treatments, sites):
            logit, cost, planned = logits[t, s], costs[t, s], plan[s]
            for e in range(episodes):
                value = logit[e]
                value = value if (planned[e] == 0) & (cost[e] <= left[e]) else masked
                logit[e], top[e] = value, max(top[e], value)
        for e in range(episodes):
            total[e] = ONE - one_minus_exp(top[e])  # the weight of stopping
        for t, s in np.ndindex(treatments, sites):
            logit, weight = logits[t, s], weights[t, s]
            for e in range(episodes):
                share = max(ONE - one_minus_exp(top[e] - logit[e]), ZERO)
                weight[e] = share if logit[e] > masked else ZERO
                total[e] += weight[e]
        for t, s in np.ndindex(treatments, sites):
            weight, slope, option = weights[t, s], gradient[t, s], np.int32(s << 8 | t)
            for e in range(episodes):
                chance, before, chosen = weight[e] / total[e], below[e], choice[e]
                hit = (before <= uniform[e]) & (uniform[e] < before + chance)
                below[e] = before + chance
                choice[e] = option if hit else chosen
                slope[e] += (ONE if hit else ZERO) - chance
        if not _book(plan, left, costs, choice):
            break
    return gradient
