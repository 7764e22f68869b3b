"""Temporal differences in a table: Q(s, a) += α (r + γ max Q(s', ·) - Q(s, a)).

With only a policy's own action in each state, that is TD(0), and Q is the policy's value.
"""

import numpy as np

from policysearch.numerics.compute import Array, kernel
from policysearch.simulation.vector_env import Experience


class ValueTable:
    """Q for each pair of a state and an action.

    The n-th visit to a pair has the step size α = h / (h + n - 1), which meets Robbins and Monro's conditions. With h
    below the horizon 1 / (1 - γ), the first guess would fade more slowly than the noise.

    Attributes:
        first_pair: (states + 1,). The pairs of state s are those from first_pair[s] up to first_pair[s + 1].
        step_horizon: h.
        q, visits: (pairs,).
        best: (states,), the pair with the highest Q among those that have been tried.
        td_scale: a moving average of the temporal differences' root mean square.
    """

    def __init__(self, first_pair: Array, discount: float, step_horizon: float) -> None:
        self.first_pair = first_pair
        self.discount = discount
        self.step_horizon = step_horizon
        self.q = np.zeros(first_pair[-1])
        self.visits = np.zeros(first_pair[-1], np.int64)
        self.best = first_pair[:-1].copy()
        self.td_scale = 0.0

    def learn(self, states: Array, pairs: Array, experience: Experience, next_states: Array) -> None:
        """Update Q for each episode in turn. The three arrays are (episodes,), and hold positions in this table."""
        root_mean_square = _learn(
            first_pair=self.first_pair,
            q=self.q,
            visits=self.visits,
            best=self.best,
            states=states,
            pairs=pairs,
            rewards=experience.rewards,
            next_states=next_states,
            terminated=experience.terminated,
            discount=self.discount,
            step_horizon=self.step_horizon,
        )
        self.td_scale += 0.05 * (root_mean_square - self.td_scale)


def effective_horizon(discount: float, years: int | None) -> float:
    """About how many steps ahead matter: 1 / (1 - γ), or 100 without discounting, and at most `years`."""
    horizon = 1 / (1 - discount) if discount < 1 else 100.0
    return min(horizon, years or np.inf)


@kernel
def _learn(
    first_pair: Array,
    q: Array,
    visits: Array,
    best: Array,
    states: Array,
    pairs: Array,
    rewards: Array,
    next_states: Array,
    terminated: Array,
    discount: float,
    step_horizon: float,
) -> float:
    """Updates `q`, `visits` and `best` in place, and returns the temporal differences' root mean square."""
    squares = 0.0
    for e in range(len(pairs)):
        state = states[e]
        pair = pairs[e]
        future = 0.0 if terminated[e] else discount * q[best[next_states[e]]]
        target = rewards[e] + future
        error = target - q[pair]
        q[pair] += error * step_horizon / (step_horizon + visits[pair])
        visits[pair] += 1
        squares += error * error

        if pair == best[state] and error < 0:  # the best has fallen, so any other may have overtaken it
            for other in range(first_pair[state], first_pair[state + 1]):
                if visits[other] and q[other] > q[best[state]]:
                    best[state] = other
        elif q[pair] > q[best[state]] or not visits[best[state]]:
            best[state] = pair
    return np.sqrt(squares / len(pairs))
