"""A problem's optimum, computed once and then read from a cache."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from policysearch.core.problem import KnownProblem
from policysearch.formats.storage import atomically, read_arrays
from policysearch.planning.auto import AutoSolver
from policysearch.planning.constrained import solve_constrained
from policysearch.planning.solution import Solution
from policysearch.planning.solver import best_possible


def optimal_solution(problem: KnownProblem, cache_dir: str | Path | None) -> Solution:
    """The optimal values and actions. The cache, if any, is keyed by the problem's fingerprint, so is never stale."""
    if cache_dir is None:
        return _solve(problem)
    Path(cache_dir).mkdir(parents=True, exist_ok=True)
    path = Path(cache_dir) / f"optimum-{problem.fingerprint[:24]}.npz"
    with FileLock(path.with_suffix(".lock")):
        if stored := read_arrays(path):
            return Solution(
                values=stored["values"],
                pairs=stored["pairs"],
                error_bound=float(stored["error_bound"]),
                iterations=int(stored["iterations"]),
                risk=float(stored["risk"]) if "risk" in stored else None,
            )
        solution = _solve(problem)
        arrays = {name: value for name, value in vars(solution).items() if value is not None}
        with atomically(path) as partial:
            np.savez(partial, **arrays)
    return solution


def _solve(problem: KnownProblem) -> Solution:
    if problem.risk_event:
        return replace(solve_constrained(problem, AutoSolver()).solution, yearly_values=None, yearly_pairs=None)
    terminal = problem.terminal_rewards(problem.list_states())
    # `reduce` bins the values and looks for ties among them, so it needs all the digits that can be had.
    solver = AutoSolver(tolerance=0) if problem.objective.discount < 1 else AutoSolver()
    solution = best_possible(solver, problem.mdp, problem.objective, terminal)
    return replace(solution, yearly_values=None, yearly_pairs=None)
