"""Kernels that turn scores into choices: one of a list, or treatments of sites under a budget.

Inner loops run over episodes without branches, so that they vectorise. Scores are compared by their bits, as
positive floats are ordered like those. A running best is then an integer `max`, while `x[e] = new if better else x[e]`
compiles to a masked store, which some processors do several times as slowly.

For treatments, the arguments are:

    plan: int32 (sites, episodes), each site's treatment so far, 0 for none. It is filled in place.
    left: (episodes,), the budget that is left, and -1 once an episode has stopped. It is lowered in place.
    scores, costs: (treatments, sites, episodes), for treatments 1, 2, ... A forbidden one costs infinity.
    turns: int32 (episodes,), how many more sites may be treated.

A choice is held in one integer, as site << 8 | treatment, or -1 for stopping.
"""

import numpy as np

from policysearch.numerics.compute import ONE, TILE, ZERO, Array, kernel, one_minus_exp, wide_vectors

MAX_TREATMENTS = 256  # that fit in a choice
GROUP = 4  # sites that are added up while the sums stay in registers


@kernel
def is_allowed(allowed: Array, actions: Array, columns: Array) -> Array:
    """allowed[action, column] for each episode, and False for an action that does not exist."""
    permitted = np.empty(len(actions), np.bool_)
    last = np.uint32(len(allowed) - 1)
    for e in range(len(actions)):
        action = np.uint32(actions[e])
        permitted[e] = (action <= last) & allowed[min(action, last), np.uint32(columns[e])]
    return permitted


@kernel
def best_action(scores: Array, allowed: Array) -> Array:
    """Each column's allowed row with the highest score, the first on a tie."""
    best = np.full(scores.shape[1], -1, np.int32)
    top = np.zeros(scores.shape[1], scores.dtype)
    for action in range(len(scores)):
        for e in range(len(best)):
            better = allowed[action, e] & ((best[e] < 0) | (scores[action, e] > top[e]))
            top[e] = scores[action, e] if better else top[e]
            best[e] = action if better else best[e]
    return best


@kernel
def tally(plan: Array, costs: Array) -> tuple[Array, Array]:
    """Each episode's cost and number of treated sites. A treatment that does not exist costs infinity."""
    sites, episodes = plan.shape
    spent = np.zeros(episodes)
    treated = np.zeros(episodes, np.int32)
    for site in range(sites):
        for e in range(episodes):
            treated[e] += plan[site, e] != 0
            spent[e] += np.inf if np.uint32(plan[site, e]) > len(costs) else 0.0
        for treatment in range(len(costs)):
            for e in range(episodes):
                cost = costs[treatment, site, e]
                spent[e] += cost if plan[site, e] == treatment + 1 else 0.0
    return spent, treated


@kernel
def add_best(plan: Array, left: Array, scores: Array, costs: Array, turns: Array) -> None:
    """In each of its turns, an episode takes the best affordable option that scores above 0, or else stops."""
    wide_vectors()
    treatments, sites, episodes = costs.shape
    bits = scores.view(np.int32)
    top = np.empty(TILE, np.int32)
    choice = np.empty(TILE, np.int32)
    for first in range(0, episodes, TILE):
        count = min(TILE, episodes - first)
        turn = 0
        going = turns[first : first + TILE].max() > 0
        while going:
            top[:count] = 0
            choice[:count] = -1
            for s in range(sites):
                for t in range(treatments):
                    for i in range(count):
                        e = np.uint64(first + i)
                        value = bits[t, s, e]
                        value = value if (plan[s, e] == 0) & (costs[t, s, e] <= left[e]) else np.int32(0)
                        leader = top[i]
                        top[i] = max(leader, value)
                        choice[i] = max(choice[i], np.int32(s << 8 | t) if value > leader else np.int32(-1))
            going = False
            for i in range(count):
                e = np.uint64(first + i)
                option = np.uint32(max(choice[i], 0))
                site, treatment = option >> np.uint32(8), option & np.uint32(255)
                has_turn = turn < turns[e]
                taken = has_turn & (choice[i] >= 0)
                money = left[e]
                unspent = -1.0 if has_turn else money
                plan[site, e] += taken * np.int32(treatment + 1)
                left[e] = money - costs[treatment, site, e] if taken else unspent
                going |= taken & (turn + 1 < turns[e])
            turn += 1


@kernel
def add_leaders(plan: Array, left: Array, scores: Array, costs: Array, turns: Array) -> None:
    """Take at once what `add_best` would take before it first has to skip a site's best option."""
    wide_vectors()
    sites, episodes = plan.shape
    bits, best, prices = _best_at_each_site(plan, left, scores.view(np.int32), costs)
    bar = _highest_unaffordable(bits, prices.astype(np.float32), left, turns)
    fitting = np.ones(episodes, np.int32)
    for tied in (False, True):
        lowest = bar if tied else bar + np.int32(1)
        highest = bar if tied else np.full(episodes, np.iinfo(np.int32).max, np.int32)
        for s in range(sites):
            for e in range(episodes):
                score, cost = bits[s, e], prices[s, e]
                money, free = left[e], turns[e]
                is_next = (score >= lowest[e]) & (score <= highest[e]) & (score > 0) & (fitting[e] > 0)
                taken = is_next & (free > 0) & (cost <= money)
                fitting[e] -= np.int32(is_next & ~taken)
                plan[s, e] += np.int32(taken) * (best[s, e] + np.int32(1))
                left[e] = money - (cost if taken else 0.0)
                turns[e] = free - np.int32(taken)


@kernel
def _best_at_each_site(plan: Array, left: Array, bits: Array, costs: Array) -> tuple[Array, Array, Array]:
    """The score, treatment and cost of each site's best affordable option. The score is 0 where it has none.

    Rows without options are added, up to a multiple of `GROUP`.
    """
    wide_vectors()
    treatments, sites, episodes = costs.shape
    padded = -(-sites // GROUP) * GROUP
    tops = np.zeros((padded, episodes), np.int32)
    best = np.zeros((padded, episodes), np.int32)
    prices = np.zeros((padded, episodes))
    for s in range(sites):
        for t in range(treatments):
            for e in range(episodes):
                value, cost = bits[t, s, e], costs[t, s, e]
                leader, chosen, price = tops[s, e], best[s, e], prices[s, e]
                better = (plan[s, e] == 0) & (cost <= left[e]) & (value > leader)
                tops[s, e] = max(leader, value if better else np.int32(0))
                best[s, e] = max(chosen, np.int32(t) if better else np.int32(0))
                prices[s, e] = (cost if better else 0.0) + (0.0 if better else price)
    return tops, best, prices


@kernel
def _highest_unaffordable(bits: Array, prices: Array, left: Array, turns: Array) -> Array:
    """The highest score such that the sites that reach it do not all fit, or 0. It is found bit by bit."""
    wide_vectors()
    sites, episodes = bits.shape
    bar = np.zeros(episodes, np.int32)
    trial = np.empty(episodes, np.int32)
    counts = np.empty(episodes, np.int32)
    spent = np.empty(episodes, np.float32)
    surely_affordable = left * (1 - 1e-7 * (sites + 2))  # the sums are in single precision
    in_some, in_all = _shared_bits(bits.ravel())
    for bit in range(31, -1, -1):
        flag = np.int32(1 << bit % 31)  # the first pass asks whether all would fit
        if bit < 31 and not flag & in_some & ~in_all:  # the bar is one of the scores, so it has what they all have
            bar |= flag & in_all
            continue
        counts[:] = 0
        spent[:] = 0
        trial[:] = bar | flag
        for group in range(0, sites, GROUP):
            for e in range(episodes):
                count, total = counts[e], spent[e]
                for member in range(GROUP):
                    s = np.uint64(group + member)
                    above = bits[s, e] >= trial[e]
                    price = prices[s, e]
                    count = np.int32(count + above)
                    total += price if above else ZERO
                counts[e] = count
                spent[e] = total
        too_many = (counts > turns) | (spent > surely_affordable)
        if bit < 31:
            bar = np.where(too_many, trial, bar)
        elif not too_many.any():
            break
    return bar


@kernel
def _shared_bits(bits: Array) -> tuple[np.int32, np.int32]:
    """The bits that are set in some of the positive scores, and in all of them."""
    in_some, in_all = np.int32(0), np.int32(-1)
    for i in range(len(bits)):
        in_some = np.int32(in_some | bits[i])
        in_all = np.int32(in_all & (bits[i] if bits[i] > 0 else np.int32(-1)))
    return in_some, in_all


@kernel
def sample_treatments(plan: Array, left: Array, logits: Array, costs: Array, uniforms: Array) -> Array:
    """Make a softmax pick for each row of `uniforms`, among the affordable options and stopping, whose logit is 0.

    Returns the gradient of the picks' log-probability with respect to the logits, which it overwrites.
    """
    wide_vectors()
    treatments, sites, episodes = costs.shape
    gradient = np.zeros(costs.shape, np.float32)
    weights = np.empty(costs.shape, np.float32)
    top = np.empty(episodes, np.float32)
    total = np.empty(episodes, np.float32)
    below = np.empty(episodes, np.float32)  # the chance of the options that have been passed
    choice = np.empty(episodes, np.int32)
    masked = np.float32(-np.inf)
    for uniform in uniforms:
        top[:] = 0
        below[:] = 0
        choice[:] = -1
        for t, s in np.ndindex(treatments, sites):
            logit, cost, planned = logits[t, s], costs[t, s], plan[s]
            for e in range(episodes):
                value = logit[e]
                value = value if (planned[e] == 0) & (cost[e] <= left[e]) else masked
                logit[e] = value
                top[e] = max(top[e], value)
        for e in range(episodes):
            total[e] = ONE - one_minus_exp(top[e])  # the weight of stopping
        for t, s in np.ndindex(treatments, sites):
            logit, weight = logits[t, s], weights[t, s]
            for e in range(episodes):
                share = max(ONE - one_minus_exp(top[e] - logit[e]), ZERO)
                weight[e] = share if logit[e] > masked else ZERO
                total[e] += weight[e]
        for t, s in np.ndindex(treatments, sites):
            weight, slope = weights[t, s], gradient[t, s]
            option = np.int32(s << 8 | t)
            for e in range(episodes):
                chance = weight[e] / total[e]
                before, chosen = below[e], choice[e]
                hit = (before <= uniform[e]) & (uniform[e] < before + chance)
                below[e] = before + chance
                choice[e] = option if hit else chosen
                slope[e] += (ONE if hit else ZERO) - chance
        if not _book(plan, left, costs, choice):
            break
    return gradient


@kernel
def _book(plan: Array, left: Array, costs: Array, choice: Array) -> bool:
    """Enter each episode's choice in its plan, and say whether any went on."""
    booked = False
    for e in range(len(choice)):
        if choice[e] < 0:
            left[e] = -1.0  # nothing is affordable after a stop
        else:
            site, treatment = choice[e] >> 8, choice[e] & 255
            plan[site, e] = treatment + 1
            left[e] -= costs[treatment, site, e]
            booked = True
    return booked
