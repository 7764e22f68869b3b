"""`solve`: the optimal policy of a known MDP, or of a small continuous simulator on a grid."""

import time
from typing import Any

from policysearch.commands.on_grid import refuse_grid_settings, solve_on_grid
from policysearch.commands.scoring import Scorer, exact_score
from policysearch.commands.solve_limited import solve_within_limit
from policysearch.core.posing import posed
from policysearch.core.problem import Problem, ProblemSpec, as_problem, require_known, risk_limit
from policysearch.core.risk import RiskLimit
from policysearch.errors import PolicySearchError
from policysearch.estimation.grid.layout import needs_grid
from policysearch.numerics.compute import Progress, use_threads
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solver
from policysearch.policies import Table
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result


def solve(
    problem: Problem | ProblemSpec,
    solver: Solver | None = None,
    *,
    objective: str | None = None,
    risk: RiskLimit | None = None,
    max_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
    on_start: OnStart | None = None,
) -> Result:
    """The policy that attains V*(s) = max_a [R(s, a) + γ Σ_s' P(s' | s, a) V*(s')], as a `Table`.

    A fully observed simulator of up to three continuous variables is solved on a grid, which is refined until the value
    settles. The value is then what the policy earns on the simulator, and the optimum is an estimate.

    Args:
        solver: by default, one that suits the objective.
        objective: "average" for the reward per step in the long run, in place of the problem's discount and horizon.
        risk: a limit on it. The optimum may then leave one decision to chance, and the result has a `plain` one too.
        max_steps, episodes: for a grid, the budget of simulator steps, and the episodes that score its policy.
        seed: of a grid's samples.
        threads: by default, one for each core.
        on_start: told the run's identity before the work starts.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> round(ps.solve(problem).value, 3)
    9.0
    """
    problem = as_problem(problem)
    if needs_grid(problem):
        problem = posed(problem, objective, risk)
        if risk_limit(problem) is not None:
            raise PolicySearchError(
                f"{problem.name} is a simulator, whose risk cannot be computed exactly; use search."
            )
        options: dict[str, Any] = {"seed": seed, "threads": threads, "progress": progress, "on_start": on_start}
        return solve_on_grid("solve", problem, solver, max_steps=max_steps, episodes=episodes, **options)
    problem = posed(require_known(problem), objective, risk)
    refuse_grid_settings(problem, max_steps, episodes)
    solver = (solver or AutoSolver()).choose(problem.objective)
    scorer = Scorer(problem, seed, exact=True)
    identity = identify("solve", problem, scorer.seed, solver=solver)
    if on_start:
        on_start(identity)
    with use_threads(threads):
        if problem.risk_event:
            return solve_within_limit(problem, solver, scorer, identity)
        started = time.perf_counter()
        terminal_rewards = problem.terminal_rewards(problem.list_states())
        solution = solver.solve(problem.mdp, problem.objective, terminal_rewards)
        seconds = time.perf_counter() - started
        rules = scorer.rules()
    score = exact_score(problem, solution)
    return Result(
        command="solve",
        method=solver.name,
        identity=identity,
        policy=Table.from_pairs(problem, solution.policy_pairs),
        score=score,
        best=score,
        rules=rules,
        seed=scorer.seed,
        seconds=seconds,
        details={"error_bound": solution.error_bound, "iterations": solution.iterations},
    )
