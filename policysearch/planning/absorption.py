"""The Bellman equations of the total reward until absorption."""

import math

import numpy as np
from scipy.sparse import csr_array, vstack

from policysearch.core.end_components import EndComponents, EndlessError
from policysearch.core.mdp import TabularMDP, first_pairs
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Backup, Equations, ValueBounds
from policysearch.planning.linear_systems import solve_linear

LOOKAHEAD_STEPS = 50  # in the search for a first policy that stops soon
MOST_POLICY_CHANGES = 100  # in the search for the slowest policy that is nearly greedy
MOST_EXPECTED_STEPS = 1e12  # beyond that, rounding leaves nothing of the values


class AbsorbingEquations(Equations):
    """The equations for γ = 1, as a stochastic shortest path problem.

    Undiscounted, V = TV has many solutions wherever the process can stay for free. So `mdp` is the model with its end
    components collapsed, and a pair in each that stops. A policy is *proper* if it surely stops. Every other policy
    loses without end, and so the solution is unique (Bertsekas and Tsitsiklis 1991).

    Args:
        stop_rewards: (states,), what stopping pays in each. By default nothing.
    """

    discount = 1.0
    mdp: TabularMDP

    def __init__(self, end_components: EndComponents, stop_rewards: Array | None = None) -> None:
        if end_components.endless.any():
            raise EndlessError.of(f"from state {end_components.endless.argmax()} (counting from 0)")
        self.mdp, self._origins = _collapse(end_components)
        self._original = end_components
        self._collapsed = EndComponents(self.mdp)
        self._stops = np.diff(self.mdp.transitions.indptr) == 0  # a mask of the pairs
        if stop_rewards is not None:
            self.mdp.rewards[self._stops] = stop_rewards[self.mdp.states[self._stops]]
        self._longest_time = 1.0  # the expected steps to stop, at the last time that they were worked out

    def _may_stop(self, pairs: Array) -> Array:
        """A mask of the states from which this policy may stop. It is proper if that holds in all."""
        usable = np.zeros(len(self._stops), bool)
        usable[pairs] = True
        return self._collapsed.reachability(self._stops[pairs], usable).can_reach

    def initial_values(self) -> Array:
        """The values of a proper policy, and one that does not stop by some very unlikely path."""
        mdp = self.mdp
        if not mdp.state_maxima(mdp.rewards).any():
            return np.zeros(mdp.n_states)  # V* is 0, which no iteration would reach to a relative tolerance

        # Value iteration on the discounted chance of stopping, which favours stopping soon.
        stop_chance = np.zeros(mdp.n_states)
        for _ in range(LOOKAHEAD_STEPS):
            q = np.where(self._stops, 1, 0.9 * mdp.expect(stop_chance))
            stop_chance = mdp.state_maxima(q)
        pairs = mdp.best_pairs(q)

        # States too far away for that take a shortest path to those that may stop.
        detours = self._collapsed.reachability(self._may_stop(pairs)).next_pair
        pairs = np.where(detours < 0, pairs, detours)
        return self.correction(pairs, mdp.rewards[pairs])

    def correction(self, pairs: Array, residual: Array) -> Array:
        may_stop = self._may_stop(pairs)
        if not may_stop.all():  # this policy is no worse than a proper one, so it goes on for ever at no loss
            raise EndlessError.of(f"from state {may_stop.argmin()} (counting from 0)")
        change = solve_linear(self.mdp.follow(pairs), 1, residual)
        if not np.abs(change).max() <= MOST_EXPECTED_STEPS * np.abs(residual).max():
            raise EndlessError.of(f"with the end over {MOST_EXPECTED_STEPS:.0e} steps away on average, in practice")
        return change

    def bounds(self, backup: Backup, tolerance: float) -> ValueBounds:
        """V* lies between V - 2ew and V + 2ew.

        Here e is the largest |TV - V|, and w the expected steps to stop under the slowest policy that is nearly
        greedy. U = V + 2ew has TU ≤ U, which is checked pair by pair, so V* ≤ U. And V - 2ew is at most the value of
        the greedy policy.
        """
        values = backup.values
        error = float(np.abs(backup.improved - values).max()) + 2 * backup.rounding
        unbounded = ValueBounds(values, math.inf, 0)

        def bounds_for(steps: float) -> ValueBounds:
            return ValueBounds(values, error_bound=4 * error * steps, rounding_floor=8 * backup.rounding * steps)

        # Finding w takes linear solves, so it waits until the last w suggests that the bounds will do.
        forecast = bounds_for(self._longest_time)
        if not forecast.error_bound <= max(forecast.allowed_error(tolerance), 2 * forecast.rounding_floor):
            return unbounded
        expected_steps = self._slowest_stopping_times(backup, error)
        if expected_steps is None:
            return unbounded
        self._longest_time = float(expected_steps.max())
        is_worthless = np.abs(values) <= 2 * error * expected_steps
        return bounds_for(self._longest_time)._replace(values=np.where(is_worthless, 0, values))

    def _slowest_stopping_times(self, backup: Backup, error: float) -> Array | None:
        """The w of `bounds`, if it can be found. From the greedy policy, states switch to pairs that break TU ≤ U."""
        mdp = self.mdp
        advantage = backup.q - backup.values[mdp.states] + backup.rounding
        pairs = self.greedy(backup)
        for _ in range(MOST_POLICY_CHANGES):
            if not self._may_stop(pairs).all():
                return None
            expected_steps = solve_linear(mdp.follow(pairs), 1, np.ones(mdp.n_states))
            progress = expected_steps[mdp.states] - mdp.expect(expected_steps)  # 1 for the policy's own pairs
            violation = advantage - 2 * error * progress
            if violation.max() <= 0 and progress[pairs].min() > 0.5:
                return expected_steps
            pairs = np.where(mdp.state_maxima(violation) > 0, mdp.best_pairs(violation), pairs)
        return None

    def original_pairs(self, pairs: Array) -> Array:
        """Within an end component, states move toward the one that leaves it, or stay inside if none does."""
        original = self._original
        inside = original.components.inside
        origins = self._origins[pairs]
        exits = origins[origins >= 0]
        toward_exit = original.reachability(original.states_with(exits), inside).next_pair
        staying = original.mdp.best_pairs(inside.astype(float))
        chosen = np.where(toward_exit < 0, staying, toward_exit)
        chosen[original.mdp.states[exits]] = exits
        return chosen


def _collapse(end_components: EndComponents) -> tuple[TabularMDP, Array]:
    """The MDP in which each end component is merged into its first state, its representative.

    The representative gets all the component's ways out, and a new pair that stops: a row of zeros. Each other member
    has one new pair, which moves to the representative.

    Returns:
        That MDP, and for each of its pairs the pair that it was in the original, or -1 for a new one.
    """
    mdp = end_components.mdp
    inside, labels = end_components.components
    _, first_members = np.unique(labels, return_index=True)
    representative = first_members[labels]
    kept_pairs = np.flatnonzero(~inside)

    members = np.flatnonzero(end_components.states_with(inside))  # each gets one new pair
    moving_rows = np.flatnonzero(representative[members] != members)
    destinations = representative[members[moving_rows]]
    new_rows = csr_array((np.ones(len(moving_rows)), (moving_rows, destinations)), shape=(len(members), mdp.n_states))

    # Stopping comes last, and so loses ties. Otherwise a chain would be improved by one state an iteration.
    pair_states = np.concatenate([representative[mdp.states[kept_pairs]], members])
    order = np.argsort(pair_states, kind="stable")
    origins = np.concatenate([kept_pairs, np.full(len(members), -1)])[order]
    collapsed = TabularMDP(
        first_pair=first_pairs(pair_states, mdp.n_states),
        actions=origins,
        rewards=np.where(origins < 0, 0, mdp.rewards[origins]),
        transitions=vstack([mdp.transitions[kept_pairs], new_rows], format="csr")[order],
    )
    return collapsed, origins
