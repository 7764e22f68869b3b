"""The optimum as a linear program, solved by HiGHS."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack

from policysearch.core.end_components import EndlessError
from policysearch.errors import NotConvergedError, PolicySearchError, check_number
from policysearch.numerics.compute import Array
from policysearch.planning.absorption import AbsorbingEquations
from policysearch.planning.equations import Equations
from policysearch.planning.gain import GainEquations
from policysearch.planning.iteration import PolicyIteration

MAX_COEFFICIENTS = 10**7
INFEASIBLE = 2  # a status of SciPy's linprog


@dataclass
class LinearProgram(PolicyIteration):
    """Minimise Σ V(s), subject to V(s) ≥ r(s, a) + γ E[V(s')] for every allowed pair.

    For the average reward, it minimises each closed class's g, subject to g + h(s) ≥ r(s, a) + E[h(s')].

    HiGHS works to about 1e-7 and drops smaller probabilities. Where that misses the tolerance, its basis,
    which is a policy, is solved again in full precision.

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> ps.solve(problem, ps.LinearProgram()).score.solution.values.round(4).tolist()
    [1.0, 2.0]
    """

    name = "linear_program"
    time_limit: float = 600.0  # seconds

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("solver.time_limit", self.time_limit, 0, above=True)

    def first_values(self, equations: Equations) -> Array:
        from scipy.optimize import linprog

        size = equations.mdp.matrix_size()
        if size > MAX_COEFFICIENTS:
            raise PolicySearchError(
                f"The linear program would have about {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}; "
                "use solver=policy_iteration."
            )
        mdp = equations.mdp.tabular()
        n_pairs = len(mdp.actions)
        scale = float(np.abs(mdp.rewards).max()) or 1.0  # HiGHS's tolerances are absolute
        own_state = csr_array((np.ones(n_pairs), mdp.states, np.arange(n_pairs + 1)), shape=mdp.transitions.shape)
        costs = np.ones(mdp.n_states)
        constraints = equations.discount * mdp.transitions - own_state
        if isinstance(equations, GainEquations):
            own_class = csr_array((np.ones(n_pairs), equations.classes[mdp.states], np.arange(n_pairs + 1)))
            costs = np.append(np.zeros(mdp.n_states), np.ones(own_class.shape[1]))
            constraints = hstack([mdp.transitions - own_state, -own_class])
        result = linprog(
            c=costs,
            A_ub=constraints,
            b_ub=-mdp.rewards / scale,
            bounds=(None, None),
            options={"time_limit": self.time_limit},
        )
        if result.status == INFEASIBLE and isinstance(equations, AbsorbingEquations):
            raise EndlessError.of("on some cycle of states")
        if not result.success:
            raise NotConvergedError(
                f"HiGHS found no optimum ({result.message.rstrip('.')}); raise solver.time_limit, or use "
                "solver=policy_iteration."
            )
        return result.x[: mdp.n_states] * scale
