"""Value iteration, policy iteration, and what lies between (Puterman 1994, chapter 6)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Objective
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.planning.backward import BackwardInduction
from policysearch.planning.equations import Backup, Equations
from policysearch.planning.solver import Iterative, Solver

SWEEP_TOLERANCE = 0.03  # a policy's evaluation ends when the residual's span has shrunk to this share of the first


def policy_sweeps(chain: KnownMDP, discount: float, backup: Backup) -> Iterator[tuple[Array, float]]:
    """V after each further backup of the greedy policy's chain, and the span of that change. It never ends."""
    values = backup.improved
    change = backup.residual
    while True:
        change = chain.expect(change)
        change *= discount
        values = values + change
        yield values, float(np.ptp(change))


@dataclass
class ValueIteration(Iterative):
    """V ← TV, from V = 0. Over a finite horizon, that is backward induction.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> ps.solve(problem, ps.ValueIteration(tolerance=1e-8)).score.solution.values.round(4).tolist()
    [1.0, 2.0]
    """

    name = "value_iteration"

    def choose(self, objective: Objective) -> Solver:
        return BackwardInduction() if objective.horizon else self

    def first_values(self, equations: Equations) -> Array:
        return np.zeros(equations.mdp.n_states)

    def advance(self, equations: Equations, backup: Backup) -> Array:
        return equations.iterated(backup)


@dataclass
class ModifiedPolicyIteration(Iterative):
    """Each greedy policy is evaluated in part, by at most `sweeps` backups of its own.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> ps.solve(problem, ps.ModifiedPolicyIteration(sweeps=20)).score.solution.values.round(4).tolist()
    [1.0, 2.0]
    """

    name = "modified_policy_iteration"
    max_iterations: int = 10_000
    sweeps: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        self.sweeps = check_count("solver.sweeps", self.sweeps)

    def advance(self, equations: Equations, backup: Backup) -> Array:
        chain = equations.mdp.follow(equations.greedy(backup))
        sweeps = policy_sweeps(chain, equations.discount, backup)
        target_span = SWEEP_TOLERANCE * backup.span
        for _ in range(self.sweeps):
            values, span = next(sweeps)
            if span <= target_span:
                break
        return values


@dataclass
class PolicyIteration(Iterative):
    """Each greedy policy is evaluated in full, by solving the linear system (I - γP) V = r.

    It ends on the error bound and not on an unchanged policy, so tied actions cannot keep it going.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> ps.solve(problem, ps.PolicyIteration()).score.solution.values.round(4).tolist()
    [1.0, 2.0]
    """

    name = "policy_iteration"
    max_iterations: int = 10_000

    def advance(self, equations: Equations, backup: Backup) -> Array:
        pairs = equations.greedy(backup)
        residual = backup.q[pairs] - backup.values
        return backup.values + equations.correction(pairs, residual)
