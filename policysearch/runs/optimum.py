"""A problem's optimum, computed once and then read from a cache."""

from pathlib import Path

import numpy as np
from filelock import FileLock

from policysearch import __version__
from policysearch.core.problem import KnownProblem
from policysearch.planning.iteration import Solution, ValueIteration
from policysearch.runs.storage import atomically


def optimal_solution(problem: KnownProblem, cache_dir: str | Path | None) -> Solution:
    """The cache is keyed by the problem's content and the product's version, so it is never stale."""
    if cache_dir is None:
        return _solve(problem)
    Path(cache_dir).mkdir(parents=True, exist_ok=True)
    path = Path(cache_dir) / f"optimum-{__version__}-{problem.fingerprint[:24]}.npz"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            with atomically(path) as partial:
                np.savez(partial, **vars(_solve(problem)))
    with np.load(path) as stored:
        return Solution(stored["values"], stored["pairs"], float(stored["error_bound"]), int(stored["iterations"]))


def _solve(problem: KnownProblem) -> Solution:
    return ValueIteration().solve(problem.mdp, problem.objective.discount)
