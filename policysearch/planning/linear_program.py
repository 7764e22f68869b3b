"""The optimum as a linear program, solved by HiGHS."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from policysearch.core.end_components import EndlessError
from policysearch.errors import NotConvergedError, PolicySearchError, check_number
from policysearch.numerics.compute import Array
from policysearch.planning.equations import Equations
from policysearch.planning.iteration import PolicyIteration

MAX_COEFFICIENTS = 10**7
INFEASIBLE = 2


@dataclass
class LinearProgram(PolicyIteration):
    """Minimise Σ V(s), subject to V(s) ≥ r(s, a) + γ E[V(s')] for every allowed pair.

    HiGHS works to about 1e-7 and drops smaller probabilities. Where that misses the tolerance, its basis,
    which is a policy, is solved again in full precision.
    """

    name = "linear_program"
    time_limit: float = 600.0  # seconds

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("solver.time_limit", self.time_limit, 0, above=True)

    def first_values(self, equations: Equations) -> Array:
        from scipy.optimize import linprog

        if (size := equations.mdp.matrix_size()) > MAX_COEFFICIENTS:
            raise PolicySearchError(
                f"The linear program would have about {size:,} coefficients, and the limit is {MAX_COEFFICIENTS:,}; "
                "use solver=policy_iteration."
            )
        mdp = equations.mdp.tabular()
        pairs, scale = len(mdp.actions), float(np.abs(mdp.rewards).max()) or 1.0
        own = csr_array((np.ones(pairs), mdp.states, np.arange(pairs + 1)), mdp.transitions.shape)
        constraints, limits = equations.discount * mdp.transitions - own, -mdp.rewards / scale
        options = {"time_limit": self.time_limit}
        found = linprog(np.ones(mdp.n_states), constraints, limits, bounds=(None, None), options=options)
        if found.status == INFEASIBLE and equations.discount == 1:
            raise EndlessError.of("on some cycle of states")
        if not found.success:
            raise NotConvergedError(
                f"HiGHS found no optimum ({found.message.rstrip('.')}); raise solver.time_limit, or use "
                "solver=policy_iteration."
            )
        return found.x * scale
