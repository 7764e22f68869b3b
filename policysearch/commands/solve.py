"""`solve`: the optimal policy of a known MDP."""

import time

from policysearch.commands.scoring import Scorer, exact_score
from policysearch.core.problem import Problem, ProblemSpec, require_known
from policysearch.numerics.compute import use_threads
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solver
from policysearch.policies import Table
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result


def solve(
    problem: Problem | ProblemSpec,
    solver: Solver | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    on_start: OnStart | None = None,
) -> Result:
    problem = require_known(problem)
    solver = (solver or AutoSolver()).choose(problem.objective)
    scorer = Scorer(problem, seed, exact=True)
    identity = identify("solve", problem, scorer.seed, solver=solver)
    if on_start:
        on_start(identity)
    with use_threads(threads):
        clock = time.perf_counter()
        solution = solver.solve(problem.mdp, problem.objective, problem.terminal_rewards(problem.list_states()))
        seconds = time.perf_counter() - clock
        rules = scorer.rules()
    score = exact_score(problem, solution)
    return Result(
        command="solve",
        method=solver.name,
        identity=identity,
        policy=Table.from_pairs(problem, solution.pairs if solution.yearly_pairs is None else solution.yearly_pairs),
        score=score,
        best=score,
        rules=rules,
        seed=scorer.seed,
        seconds=seconds,
        details={"error_bound": solution.error_bound, "iterations": solution.iterations},
    )
