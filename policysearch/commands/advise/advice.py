"""From a run and a survey to the advice."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.commands.advise import caveats
from policysearch.commands.advise.improvement import find_improvements
from policysearch.commands.advise.outcomes import outcome_table
from policysearch.commands.advise.work_plan import work_plan
from policysearch.commands.reopen import reopened_policy
from policysearch.core.costly import CostlyProblem
from policysearch.core.policy import Policy
from policysearch.core.risk import RiskLimit
from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.account import Account
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import use_threads
from policysearch.problems.surveys import UNNAMED_SURVEY, read_survey
from policysearch.reports.outlook import draw_outlook
from policysearch.reports.page import Page
from policysearch.runs.best_known import Run
from policysearch.runs.folder import save_figure
from policysearch.runs.results import Result
from policysearch.runs.stored import open_run
from policysearch.simulation.rollouts import Start


@dataclass(repr=False)
class Advice:
    """What to do in each surveyed state, and what to expect.

    Attributes:
        plan: the actions, with a row for each treated site and its cost, or for each surveyed state.
        outcome: for each surveyed state, what to expect of any better advice, of the policy, and of doing nothing.
            It is empty where part of the state is hidden, as there is then no state to simulate from.
        outlook: each measure by year from the first surveyed state, under each of those, as `Result.outlook` has it.
        remarks: how the survey was read, and how the actions were checked.

    >>> _ = Path("survey.csv").write_text("reach,tamarisk,native\\n0,0,1\\n1,1,0\\n")
    >>> advice = ps.advise(ps.FixedRule(ps.Tamarisk(reaches=2)), "survey.csv")
    >>> [path.name for path in advice.save("advice")]
    ['plan.csv', 'outcome.csv', 'trajectories.png']
    """

    title: str
    plan: pd.DataFrame
    outcome: pd.DataFrame
    outlook: pd.DataFrame
    remarks: list[str]
    risk: RiskLimit | None = None

    def plot(self) -> Figure:
        """The outlook."""
        if self.outlook.empty:
            raise PolicySearchError("A survey leaves part of this state unknown, so there is no outlook; read `plan`.")
        return draw_outlook(self.outlook, self.title, self.risk)

    def __repr__(self) -> str:
        return f"{self.plan}\n" + "\n".join(self.remarks)

    def _repr_html_(self) -> str:
        page = Page(self.title)
        for heading, table in (("What to do", self.plan), ("What to expect", self.outcome)):
            if len(table.columns):
                page.heading(heading, level=4)
                page.table(table)
        page.items(self.remarks)
        return page.fragment()

    def save(self, folder: str | Path) -> list[Path]:
        """Write the plan, and any outcome with its figure, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        plan, outcome, figure = (Path(folder) / name for name in ("plan.csv", "outcome.csv", "trajectories.png"))
        write_csv(self.plan, plan)
        if self.outcome.empty:
            return [plan]
        write_csv(self.outcome, outcome)
        save_figure(self.plot, figure)
        return [plan, outcome, figure]


def advise(
    run_dir: str | Path | Policy | Result, survey: str | Path | pd.DataFrame, *, year: int = 1, trust: bool = False
) -> Advice:
    """The policy's action in each surveyed state, or another where that is clearly better.

    Args:
        run_dir: a run's folder, or a result or a policy itself.
        survey: a table, or its path.
        year: counts the decisions of a finite horizon.
        trust: allows code that comes with the folder.

    >>> river = ps.Tamarisk(reaches=2)
    >>> _ = Path("survey.csv").write_text("reach,tamarisk,native\\n0,0,1\\n1,1,0\\n")
    >>> advise(ps.solve(river), "survey.csv").plan
          site     action  cost
    0  reach 1  eradicate   0.5
    """
    if isinstance(survey, str | os.PathLike):
        survey = Path(survey).expanduser().absolute()
    elif not isinstance(survey, pd.DataFrame):
        raise PolicySearchError(f"The survey is a {type(survey).__name__}; give a DataFrame, or the path of a table.")
    with use_threads(None):
        if isinstance(run_dir, Result):
            return _advise(run_dir.policy, survey, year, run_dir.record(), folder=None)
        if isinstance(run_dir, Policy):
            return _advise(run_dir, survey, year, run=None, folder=None)
        run = open_run(run_dir)
        with reopened_policy(run, trust) as policy:
            return _advise(policy, survey, year, run.result, run.folder)


def _advise(policy: Policy, survey: Path | pd.DataFrame, year: int, run: Run | None, folder: Path | None) -> Advice:
    """`run` is the content of the run's result.json, if the policy has one."""
    problem = policy.problem
    if isinstance(problem, CostlyProblem):
        raise PolicySearchError(f"{problem.name} has no state to survey; its advice is the parameters in policy.txt.")
    step = check_count("--year", year, 1, problem.objective.horizon) - 1
    account = Account()
    states, lines = read_survey(problem, survey, account, year=step + 1)
    source = survey if isinstance(survey, Path) else UNNAMED_SURVEY
    if run:
        caveats.refuse_withheld(problem, states, lines, run, source)

    surveyed = Start(states, step)
    remarks = [f"{note[0].upper()}{note[1:]}." for note in account.close()]
    title = f"{run['title'] if run else problem.name}: the outlook from {source.name}"
    if len(lines) > 1:
        title += f", line {lines[0]}"
    needless = [] if len(lines) > 1 else ["line"]
    if problem.hidden_state:
        plan = work_plan(policy, [None] * len(lines), surveyed, lines).drop(columns=needless)
        remarks.append(
            "This is the policy's own action. A survey leaves part of the state unknown, so it has no outlook."
        )
        return Advice(title=title, plan=plan, outcome=pd.DataFrame(), outlook=pd.DataFrame(), remarks=remarks)

    improvements, verdict = find_improvements(
        policy,
        surveyed,
        has_optimum=run is not None and run["optimum"] is not None,
        is_optimal=run is not None and run["command"] == "solve",
    )
    episodes = int(np.clip(50_000 / problem.effort / len(lines), 200, 5000))
    outcome, outlook = outcome_table(policy, improvements, surveyed, lines, episodes)
    plan = work_plan(policy, improvements, surveyed, lines)

    remarks.append(verdict)
    if run:
        remarks += caveats.noisy_advice(problem, states, lines, run, folder)
    remarks += caveats.on_risk(policy, surveyed, outcome)
    remarks += caveats.limits_of_values(problem, episodes)
    plan, outcome = plan.drop(columns=needless), outcome.drop(columns=needless)
    risk = problem.risk_event.risk if problem.risk_event else None
    return Advice(title=title, plan=plan, outcome=outcome, outlook=outlook, remarks=remarks, risk=risk)
