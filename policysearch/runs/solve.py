"""`solve`: the optimal policy of a known MDP."""

import time

from policysearch.core.compute import use_threads
from policysearch.core.problem import Problem, require_listable
from policysearch.planning.iteration import ValueIteration
from policysearch.policies import Table
from policysearch.runs.results import Result
from policysearch.runs.scoring import Scorer, exact_score


def solve(
    problem: Problem, solver: ValueIteration | None = None, *, seed: int = 0, threads: int | None = None
) -> Result:
    problem, solver = require_listable(problem), solver or ValueIteration()
    scorer = Scorer(problem, seed, exact=True)
    with use_threads(threads):
        clock = time.perf_counter()
        solution = solver.solve(problem.mdp, problem.objective.discount)
        seconds = time.perf_counter() - clock
        rules = scorer.rules()
    score, policy = exact_score(problem, solution), Table.from_pairs(problem, solution.pairs)
    details = {"error_bound": solution.error_bound, "iterations": solution.iterations}
    return Result("solve", solver.name, policy, score, score.value, rules, scorer.seed, 0, seconds, details=details)
