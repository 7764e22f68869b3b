"""What `solve`, `estimate` and `reduce` do with a continuous simulator: solve a grid, and score on the simulator."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from policysearch.commands.scoring import Scorer
from policysearch.core.problem import Problem
from policysearch.core.text import plain_number
from policysearch.errors import PolicySearchError
from policysearch.estimation.grid.layout import check_fits_grid
from policysearch.estimation.grid.refinement import USUAL_STEPS, Refined, refine
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Progress, use_threads
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solver
from policysearch.problems.files.export import export
from policysearch.problems.tabular.model import TabularProblem
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result, Score
from policysearch.simulation.evaluator import step_budget


@dataclass(kw_only=True, repr=False)
class SolvedOnGrid(Result):
    """The finest grid's policy, with the value that it earns on the simulator. That is the estimated optimum too."""

    grid: Refined

    @property
    def model(self) -> TabularProblem:
        """The finest grid, as a known problem."""
        return self.grid.model.problem

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        table = super().policy_table(year)
        assert table is not None
        solution = self.grid.solution
        values = solution.values if solution.yearly_values is None else solution.yearly_values[year - 1]
        return table.assign(value=values[: len(table)])

    def remarks(self) -> list[str]:
        lines = grid_remarks(self.grid)
        if self.command == "estimate":
            lines.append(
                "The model is model.npz in the run folder, for problem=file. A grid uses no width or resamples."
            )
        return lines + super().remarks()

    def write_files(self, folder: Path) -> None:
        write_csv(pd.DataFrame(self.grid.trials), folder / "refinement.csv")
        if self.command == "estimate":
            export(self.model, folder / "model.npz")


def solve_on_grid(
    command: str,
    problem: Problem,
    solver: Solver | None = None,
    *,
    max_steps: int | None,
    episodes: int | None = None,
    seed: int,
    threads: int | None,
    progress: Progress | None,
    on_start: OnStart | None,
) -> SolvedOnGrid:
    check_fits_grid(problem)
    solver = (solver or AutoSolver()).choose(problem.objective)
    scorer = Scorer(problem, seed, exact=False, episodes=episodes)
    budget = grid_budget(problem, max_steps)
    identity = identify(command, problem, scorer.seed, solver=solver, max_steps=budget, episodes=scorer.episodes)
    if on_start:
        on_start(identity)
    with use_threads(threads):
        started = time.perf_counter()
        grid = refine(problem, solver, scorer.seed, budget, progress)
        seconds = time.perf_counter() - started
        score = scorer.score(grid.policy)
        rules = scorer.rules()
    return SolvedOnGrid(
        command=command,
        method="grid",
        identity=identity,
        policy=grid.policy,
        score=score,
        best=as_optimum(score),
        rules=rules,
        seed=scorer.seed,
        simulator_steps=grid.steps,
        seconds=seconds,
        details=grid_details(grid) | {"estimated_optimum": score.value},
        grid=grid,
    )


def grid_budget(problem: Problem, max_steps: int | None) -> int:
    return step_budget(problem, max_steps, USUAL_STEPS)


def refuse_grid_settings(problem: Problem, max_steps: int | None, episodes: int | None) -> None:
    if max_steps is not None or episodes is not None:
        raise PolicySearchError(
            f"{problem.name} is solved exactly, with no simulation; leave out max_steps and episodes."
        )


def as_optimum(score: Score) -> Score:
    """What the finest grid's policy earns, as an estimate of what the best policy does."""
    return score._replace(basis="estimated")


def grid_details(grid: Refined) -> dict[str, Any]:
    """Entries for result.json."""
    last = grid.trials[-1]
    return {
        "grid_nodes": last.nodes,
        "grid_actions": last.actions,
        "grid_value": last.grid_value,
        "settled": grid.settled,
    }


def grid_remarks(grid: Refined) -> list[str]:
    last = grid.trials[-1]
    lines = [
        f"The optimum is estimated: it is what the best policy of a grid of {last.nodes:,} nodes and {last.actions:,} "
        "actions earns on the simulator."
    ]
    if len(grid.trials) == 1:
        lines.append("Only the coarsest grid could be afforded, so better policies may exist; raise max_steps.")
    else:
        model_change = last.grid_value - grid.trials[-2].grid_value
        changes = (
            f"the last refinement changed that by {last.gain:+z.2g}, and the grid's own value by {model_change:+z.2g}"
        )
        verdict = "It has settled" if grid.settled else "It has not settled, so a higher max_steps may find more"
        lines.append(f"{verdict}: {changes}.")
    spans = zip(grid.model.simulator.variables, grid.model.layout.axes, strict=True)
    covered = [
        f"{v.name} from {plain_number(axis[0])} to {plain_number(axis[-1])}" for v, axis in spans if not v.categories
    ]
    if covered:
        lines.append(
            f"The grid covers {' and '.join(covered)}, where episodes go. Beyond, the policy acts as at its edge."
        )
    return lines
