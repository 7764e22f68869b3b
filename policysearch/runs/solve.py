"""`solve`: the optimal policy of a known MDP."""

import time

from policysearch.core.compute import use_threads
from policysearch.core.problem import Problem, require_known
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solver
from policysearch.policies import Table
from policysearch.runs.results import Result
from policysearch.runs.scoring import Scorer, exact_score


def solve(problem: Problem, solver: Solver | None = None, *, seed: int = 0, threads: int | None = None) -> Result:
    problem, solver = require_known(problem), (solver or AutoSolver()).choose(problem.objective)
    scorer = Scorer(problem, seed, exact=True)
    with use_threads(threads):
        clock = time.perf_counter()
        solution = solver.solve(problem.mdp, problem.objective, problem.terminal_rewards(problem.list_states()))
        seconds = time.perf_counter() - clock
        rules = scorer.rules()
    score = exact_score(problem, solution)
    policy = Table.from_pairs(problem, solution.pairs if solution.yearly_pairs is None else solution.yearly_pairs)
    details = {"error_bound": solution.error_bound, "iterations": solution.iterations}
    return Result("solve", solver.name, policy, score, score.value, rules, scorer.seed, 0, seconds, details=details)
