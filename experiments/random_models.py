"""Random sparse models, for the benchmarks."""

import numpy as np
from scipy import sparse

import policysearch as ps
from policysearch.problems.tabular.model import TabularProblem


def random_arrays(states: int, actions: int = 4, successors: int = 10) -> tuple[sparse.csr_array, np.ndarray]:
    """A row of the matrix for each state and action, and rewards (states, actions)."""
    rng, pairs = np.random.default_rng(0), states * actions
    chances = rng.dirichlet(np.ones(successors), pairs).ravel()
    starts = np.arange(pairs + 1, dtype=np.int32) * successors
    matrix = sparse.csr_array(
        (chances, rng.integers(states, size=len(chances), dtype=np.int32), starts), (pairs, states)
    )
    matrix.sum_duplicates()
    return matrix, rng.random((states, actions))


def random_model(states: int, discount: float = 0.96, actions: int = 4) -> TabularProblem:
    return ps.from_arrays(*random_arrays(states, actions), discount, layout="from_action_to", name="random")
