"""From a run and a survey to the advice."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.commands.advise import caveats
from policysearch.commands.advise.improvement import find_improvements
from policysearch.commands.advise.outcomes import outcome_table
from policysearch.commands.advise.work_plan import work_plan
from policysearch.core.costly import CostlyProblem
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.account import Account
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array, use_threads
from policysearch.policies import load_policy
from policysearch.problems.files.model import from_files
from policysearch.problems.surveys import read_survey
from policysearch.reports.trajectories import draw_trajectories
from policysearch.runs.config import Config, build, named_code
from policysearch.runs.folder import save_figure
from policysearch.runs.inputs import as_it_ran
from policysearch.runs.results import Result
from policysearch.runs.stored import StoredRun, open_run
from policysearch.simulation.rollouts import Start


@dataclass
class Advice:
    """What to do in each surveyed state, and what to expect.

    Attributes:
        plan: the actions, with a row for each treated site and its cost, or for each surveyed state.
        outcome: for each surveyed state, what to expect of any better advice, of the policy, and of doing nothing.
            It is empty where part of the state is hidden, as there is then no state to simulate from.
        paths: the likely course of the `measures` from the first surveyed state, under each of those.
        remarks: how the survey was read, and how the actions were checked.

    >>> _ = Path("survey.csv").write_text("reach,tamarisk,native\\n0,0,1\\n1,1,0\\n")
    >>> advice = ps.advise(ps.FixedRule(ps.Tamarisk(reaches=2)), "survey.csv")
    >>> [path.name for path in advice.save("advice")]
    ['plan.csv', 'outcome.csv', 'trajectories.png']
    """

    title: str
    plan: pd.DataFrame
    outcome: pd.DataFrame
    measures: list[str]
    paths: dict[str, Array]
    remarks: list[str]

    def save(self, folder: str | Path) -> list[Path]:
        """Write the plan, and any outcome with its figure, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        plan, outcome, figure = (Path(folder) / name for name in ("plan.csv", "outcome.csv", "trajectories.png"))
        write_csv(self.plan, plan)
        if self.outcome.empty:
            return [plan]
        write_csv(self.outcome, outcome)
        save_figure(lambda: draw_trajectories(self.paths, self.measures, self.title), figure)
        return [plan, outcome, figure]


def advise(run_dir: str | Path | Policy | Result, survey: str | Path, *, year: int = 1, trust: bool = False) -> Advice:
    """The policy's action in each surveyed state, or another where that is clearly better.

    Args:
        run_dir: a run's folder, or a result or a policy itself.
        year: counts the decisions of a finite horizon.
        trust: allows code that comes with the folder.

    >>> river = ps.Tamarisk(reaches=2)
    >>> _ = Path("survey.csv").write_text("reach,tamarisk,native\\n0,0,1\\n1,1,0\\n")
    >>> advise(ps.solve(river), "survey.csv").plan
          site     action  cost
    0  reach 1  eradicate   0.5
    """
    if not isinstance(survey, str | os.PathLike):
        raise PolicySearchError(f"The survey is a {type(survey).__name__}; save it as a table, and give its path.")
    survey = Path(survey).expanduser().absolute()
    if isinstance(run_dir, Result):
        run_dir = run_dir.policy
    with use_threads(None):
        if isinstance(run_dir, Policy):
            return _advise(run_dir, survey, year, run=None)
        run = open_run(run_dir)
        with as_it_ran(run.folder, trust) as (config, _):
            code = named_code(config)
            own_class = code.get("policy.code", code.get("policy._target_"))
            return _advise(load_policy(_problem_of(run, config), run.folder, own_class), survey, year, run)


def _problem_of(run: StoredRun, config: Config) -> Problem:
    if run.result["command"] == "estimate" and run.result["method"] in ("records", "update"):
        return from_files(run.folder / "model.npz", **run.result["objective"])
    problem = build("problem", config)
    if problem is None:
        raise PolicySearchError(
            f"{run.folder} was saved from Python without a config; there, call ps.advise(result, survey)."
        )
    return problem


def _advise(policy: Policy, survey: Path, year: int, run: StoredRun | None) -> Advice:
    problem = policy.problem
    if isinstance(problem, CostlyProblem):
        raise PolicySearchError(f"{problem.name} has no state to survey; its advice is the parameters in policy.txt.")
    step = check_count("--year", year, 1, problem.objective.horizon) - 1
    account = Account()
    states, lines = read_survey(problem, survey, account, year=step + 1)
    if run:
        caveats.refuse_withheld(problem, states, lines, run, survey)

    surveyed = Start(states, step)
    remarks = [f"{note[0].upper()}{note[1:]}." for note in account.close()]
    title = f"{run.result['title'] if run else problem.name}: the outlook from {survey.name}"
    if len(lines) > 1:
        title += f", line {lines[0]}"
    needless = [] if len(lines) > 1 else ["line"]
    if problem.hidden_state:
        plan = work_plan(policy, [None] * len(lines), surveyed, lines).drop(columns=needless)
        remarks.append(
            "This is the policy's own action. A survey leaves part of the state unknown, so it has no outlook."
        )
        return Advice(title=title, plan=plan, outcome=pd.DataFrame(), measures=[], paths={}, remarks=remarks)

    improvements, verdict = find_improvements(
        policy,
        surveyed,
        has_optimum=run is not None and run.result["optimum"] is not None,
        is_optimal=run is not None and run.result["command"] == "solve",
    )
    episodes = int(np.clip(50_000 / problem.effort / len(lines), 200, 5000))
    outcome, measures, paths = outcome_table(policy, improvements, surveyed, lines, episodes)
    plan = work_plan(policy, improvements, surveyed, lines)

    remarks.append(verdict)
    if run:
        remarks += caveats.noisy_advice(problem, states, lines, run)
    remarks += caveats.limits_of_values(problem, episodes)
    plan, outcome = plan.drop(columns=needless), outcome.drop(columns=needless)
    return Advice(title=title, plan=plan, outcome=outcome, measures=measures, paths=paths, remarks=remarks)
