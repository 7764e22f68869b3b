"""What may be chosen in a batch of states, and how scores become allowed actions.

A policy gives a score to every option, as an array (options, episodes). The menu does the choosing, so
no policy can take a forbidden or over-budget action.
"""

from dataclasses import dataclass

import numpy as np

from policysearch.core.random import Draws
from policysearch.numerics.compute import ONE, TILE, ZERO, Array, kernel, one_minus_exp, wide_vectors

SUMMING = 1 + 1e-11  # costs may add up differently in another order
FEW_PICKS = 6  # each takes a pass over the sites; more are found together


@dataclass
class ActionMask:
    """Exactly one of the allowed actions is taken."""

    allowed: Array  # (actions, episodes)

    def permits(self, actions: Array) -> Array:
        return is_allowed(self.allowed, actions, np.arange(len(actions), dtype=np.int32))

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
class AllowedTreatments:
    """Treatments are added one site at a time, while the limits allow. Stopping always scores 0."""

    costs: Array  # (active treatments, sites, episodes); infinite where forbidden
    budget: Array  # (episodes,)
    max_treated: int

    def permits(self, actions: Array) -> Array:
        return _within_limits(actions, self.costs, self.budget, self.max_treated)

    def marks(self, actions: Array) -> Array:
        return (actions == np.arange(1, len(self.costs) + 1)[:, None, None]).reshape(-1, actions.shape[-1])

    def empty_plan(self) -> tuple[Array, Array]:
        """A plan that treats nothing, and the budget that it leaves."""
        return np.zeros(self.costs.shape[1:], np.int32), self.budget.copy()

    def extend(self, plan: Array, left: Array, scores: Array, picks: int = 1) -> bool:
        """Add the best affordable treatments to `plan`, in place. False once no episode wants another."""
        scores = np.ascontiguousarray(scores, np.float32).reshape(self.costs.shape)
        turns = np.full(len(left), picks, np.int32)
        if picks > FEW_PICKS:
            _take_leaders(plan, left, scores, self.costs, turns)
        _extend(plan, left, scores, self.costs, turns)
        return bool(left.max() >= 0)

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


AllowedActions = ActionMask | AllowedTreatments


@kernel
def is_allowed(allowed: Array, actions: Array, columns: Array) -> Array:
    """allowed[action, column] for each episode, and False for an action that does not exist."""
    permitted, last = np.empty(len(actions), np.bool_), np.uint32(len(allowed) - 1)
    for e in range(len(actions)):
        action = np.uint32(actions[e])
        permitted[e] = (action <= last) & allowed[min(action, last), np.uint32(columns[e])]
    return permitted


@kernel
def _within_limits(plan: Array, costs: Array, budget: Array, max_treated: int) -> Array:
    spent, treated = np.zeros(len(budget)), np.zeros(len(budget), np.int32)
    for site in range(len(plan)):
        for e in range(len(budget)):
            treatment = plan[site, e]
            if treatment < 0 or treatment > len(costs):
                spent[e] = np.inf
            elif treatment > 0:
                spent[e] += costs[treatment - 1, site, e]
                treated[e] += 1
    return (spent <= budget * SUMMING) & (treated <= max_treated)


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
def _extend(plan: Array, left: Array, scores: Array, costs: Array, turns: Array) -> None:
    """In each of its turns, an episode takes the best option, the first on a tie, or stops."""
    wide_vectors()
    treatments, sites, episodes = costs.shape
    top, choice = np.empty(TILE, np.float32), np.empty(TILE, np.int32)
    for first in range(0, episodes, TILE):
        count, turn, going = min(TILE, episodes - first), 0, turns[first : first + TILE].max() > 0
        while going:
            top[:], choice[:], going = 0, -1, False
            for s in range(sites):
                for t in range(treatments):
                    for i in range(count):
                        e = np.uint64(first + i)
                        value, leader, chosen = scores[t, s, e], top[i], choice[i]
                        better = (plan[s, e] == 0) & (costs[t, s, e] <= left[e]) & (value > leader)
                        top[i], choice[i] = value if better else leader, np.int32(s << 8 | t) if better else chosen
            for i in range(count):  # without branches, which would be mispredicted
                e, option = np.uint64(first + i), np.uint32(max(choice[i], 0))
                site, treatment, active = option >> np.uint32(8), option & np.uint32(255), turn < turns[e]
                taken, money = active & (choice[i] >= 0), left[e]
                plan[site, e] += taken * np.int32(treatment + 1)
                left[e] = money - costs[treatment, site, e] if taken else (-1.0 if active else money)
                going |= taken & (turn + 1 < turns[e])
            turn += 1


@kernel
def _take_leaders(plan: Array, left: Array, scores: Array, costs: Array, turns: Array) -> None:
    """What `_extend` would take before it first has to skip a site's best option. The lowest score among those is
    found bit by bit, since positive floats are ordered as their bits are."""
    wide_vectors()
    treatments, sites, episodes = costs.shape
    tops, best = np.zeros((sites, episodes), np.float32), np.zeros((sites, episodes), np.int32)
    prices = np.zeros((sites, episodes), np.float32)
    for s in range(sites):
        for t in range(treatments):
            for e in range(episodes):
                value, cost, leader, chosen, price = (
                    scores[t, s, e],
                    costs[t, s, e],
                    tops[s, e],
                    best[s, e],
                    prices[s, e],
                )
                better = (plan[s, e] == 0) & (cost <= left[e]) & (value > leader)
                tops[s, e], best[s, e] = value if better else leader, np.int32(t) if better else chosen
                prices[s, e] = np.float32(cost) if better else price
    bits, bar = tops.view(np.int32), np.zeros(episodes, np.int32)  # the highest score at which not all would fit
    counts, spent, trial = np.empty(episodes, np.int32), np.empty(episodes, np.float32), np.empty(episodes, np.int32)
    for bit in range(31, -1, -1):
        counts[:], spent[:], trial[:] = 0, 0, bar | (1 << bit % 31)  # the first pass asks whether all would fit
        for s in range(sites):
            for e in range(episodes):
                above, price = bits[s, e] >= trial[e], prices[s, e]
                counts[e] += np.int32(above)
                spent[e] += price if above else ZERO
        too_many = (counts > turns) | (spent > left * (1 - 1e-7 * (sites + 2)))
        if bit < 31:
            bar = np.where(too_many, trial, bar)
        elif not too_many.any():
            break
    fitting = np.ones(episodes, np.bool_)
    for tied in (False, True):
        for s in range(sites):
            for e in range(episodes):
                if bits[s, e] > 0 and (bits[s, e] == bar[e] if tied else bits[s, e] > bar[e]) and fitting[e]:
                    cost = costs[best[s, e], s, e]
                    fitting[e] = turns[e] > 0 and cost <= left[e]
                    if fitting[e]:
                        plan[s, e], left[e], turns[e] = best[s, e] + 1, left[e] - cost, turns[e] - 1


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
    wide_vectors()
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
