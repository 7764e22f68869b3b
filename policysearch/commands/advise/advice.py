"""`advise`: this year's work plan for the states in a survey, from a run's policy and a check of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.advise.improvement import Correction, by_simulating, by_solving
from policysearch.commands.advise.outcomes import idle_rival, measures, prospect
from policysearch.core.action_check import checked
from policysearch.core.menus import AllowedTreatments
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem
from policysearch.core.spaces import SiteActions
from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.account import Account
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array, use_threads
from policysearch.policies import load_policy
from policysearch.problems.files.model import from_files
from policysearch.problems.surveys import read_survey
from policysearch.reports.trajectories import draw_trajectories
from policysearch.runs.config import build, named_code
from policysearch.runs.folder import save_figure
from policysearch.runs.inputs import as_it_ran
from policysearch.runs.stored import open_run
from policysearch.simulation.rollouts import Origin

OWN, ADVISED = "this policy", "the advice"


@dataclass
class Advice:
    title: str
    plan: pd.DataFrame  # the actions: a row per treated site with its cost, or per surveyed state
    outcome: pd.DataFrame  # for each surveyed state: under any better advice, the run's policy, and its rival
    measures: list[str]
    paths: dict[str, Array]  # from the first surveyed state
    remarks: list[str]  # how the survey was read, and how the actions were checked

    def save(self, folder: str | Path) -> list[Path]:
        Path(folder).mkdir(parents=True, exist_ok=True)
        plan, outcome, figure = (Path(folder) / name for name in ("plan.csv", "outcome.csv", "trajectories.png"))
        write_csv(self.plan, plan)
        write_csv(self.outcome, outcome)
        save_figure(lambda: draw_trajectories(self.paths, self.measures, self.title), figure)
        return [plan, outcome, figure]


def advise(run_dir: str | Path, survey: str | Path, *, year: int = 1, trust: bool = False) -> Advice:
    """The run's action in each surveyed state, or another where that is clearly better.

    Args:
        year: counts the decisions of a finite horizon.
        trust: allows code that comes with the folder.
    """
    (folder, run), survey = open_run(run_dir), Path(survey).expanduser().absolute()
    with as_it_ran(folder, trust) as (config, _), use_threads(1):
        if run["command"] == "estimate" and run["method"] != "samples":
            problem: Problem = from_files(folder / "model.npz", **run["objective"])
        elif not (problem := build("problem", config)):
            raise PolicySearchError(f"{folder} was saved from Python without a config; use its policy's act there.")
        code = named_code(config)
        policy = load_policy(problem, folder, code.get("policy.code", code.get("policy._target_")))
        step = check_count("--year", year, 1, problem.objective.horizon) - 1
        account = Account()
        states, lines = read_survey(problem, survey, account)
        _refuse_undecided(problem, states, lines, run, survey)
        corrections, check = _check(policy, states, step, run)
        episodes = int(np.clip(50_000 / problem.effort / len(lines), 200, 5000))
        outcome, paths = _outcome(policy, corrections, states, lines, step, episodes)
        doubts = [*_noisy_advice(problem, states, lines, run, folder), *_limits_of_values(problem, episodes)]
        plan = _plan(policy, corrections, states, lines, step)
        if len(lines) == 1:
            plan, outcome = plan.drop(columns="line"), outcome.drop(columns="line")
        return Advice(
            title=f"{run['title']}: the outlook from {survey.name}" + f", line {lines[0]}" * (len(lines) > 1),
            plan=plan,
            outcome=outcome,
            measures=[*measures(problem, states), "discounted reward so far"],
            paths=paths,
            remarks=[*(f"{note[0].upper()}{note[1:]}." for note in account.close()), *check, *doubts],
        )


def _refuse_undecided(problem: Any, states: Array, lines: list[int], run: dict[str, Any], survey: Path) -> None:
    if (withheld := run.get("withheld_states")) and (among := np.isin(problem.index(states), withheld)).any():
        raise PolicySearchError(
            f"{survey}, line {lines[among.argmax()]}: there is no advice here. {run['withheld_why']}"
        )


def _noisy_advice(problem: Any, states: Array, lines: list[int], run: dict[str, Any], folder: Path) -> Iterator[str]:
    """Which of the surveyed states an `estimate` marked, unless the true model has since checked the advice."""
    if run["command"] != "estimate" or run["optimum"] is not None or not run["noise_states"]:
        return
    noisy = np.ones(len(lines), bool)
    with suppress(OSError, ValueError, IndexError):  # without the table, any of them may be
        noisy = pd.read_csv(folder / "policy.csv", usecols=["noise"])["noise"].to_numpy(bool)[problem.index(states)]
    if noisy.any():
        named = shorten(", ".join(map(str, np.array(lines)[noisy])), 80, placeholder=" ...")
        where = "here" if len(lines) == 1 else f"on line{'s' * int(noisy.sum() > 1)} {named}"
        yield f"The advice {where} may be only sampling noise in the estimate; policy.csv has its support."


def _limits_of_values(problem: Problem, episodes: int) -> Iterator[str]:
    if problem.estimated:
        yield "The values hold in the estimated model. Its own error may be far larger than theirs, so they have no ±."
    elif problem.return_range() is None:
        yield (
            f"Each value is the mean of {episodes:,} episodes. They could have missed an event with a chance under "
            f"{3 / episodes:.2g} an episode, which the value and its ± cannot allow for."
        )


def _check(policy: Policy, states: Array, step: int, run: dict[str, Any]) -> tuple[list[Correction | None], list[str]]:
    """For each state any better advice, and remarks on how that was found."""
    problem, count = policy.problem, states.shape[-1]
    if (
        isinstance(problem, KnownProblem)
        and not problem.too_large()
        and (problem.is_cheap() or run["optimum"] is not None)
    ):
        corrections: list[Correction | None] = [None] * count
        if run["command"] != "solve":
            corrections = by_solving(problem, policy, states, step)
        how = "the solution of the estimated model" if problem.estimated else "the exact solution"
        verdict = f"By {how}, the run's action is optimal"
    else:
        _, first, same = np.unique(problem.observe(states), return_index=True, return_inverse=True, axis=1)
        found = [by_simulating(policy, Origin(states[..., [row]], step), 1 / len(first)) for row in first]
        corrections, how = [found[i] for i in same.ravel()], "simulation"
        verdict = "Simulation found no action that is clearly better than the run's"
    if not (changed := sum(correction is not None for correction in corrections)):
        return corrections, [f"{verdict}."]
    where = "here" if count == 1 else f"in {changed:,} of the {count:,} states"
    return corrections, [f"By {how}, another action is better than the run's {where}, and is advised."]


def _plan(
    policy: Policy, corrections: Sequence[Correction | None], states: Array, lines: list[int], step: int
) -> pd.DataFrame:
    problem, space = policy.problem, policy.problem.actions
    own = checked(problem, states, policy.act(states, step))
    advised, beside = own.copy(), {}
    for row, correction in enumerate(corrections):
        if correction:
            state = states[..., [row]]
            advised[..., [row]] = checked(problem, state, correction.policy.act(state, step))
            beside[row] = {"value": correction.value, "the run's action": space.describe(own[..., row])}
            beside[row] |= {"its loss": correction.loss} | (
                {"± (95 %)": correction.margin} if correction.margin else {}
            )
    menu, rows = problem.menu(states), list[dict[str, Any]]()
    if isinstance(space, SiteActions) and isinstance(menu, AllowedTreatments):
        for row, plan in enumerate(advised.T):
            work = [
                {"site": space.sites[site], "action": space.treatments[t], "cost": menu.costs[t - 1, site, row]}
                for site, t in enumerate(plan)
                if t
            ]
            if row in beside:
                work = work or [{"site": "all", "action": space.treatments[0], "cost": 0.0}]
                work[0] |= beside[row]
            rows += [{"line": lines[row]} | task for task in work]
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["line", "site", "action", "cost"])
    added = pd.DataFrame.from_dict(beside, orient="index")
    values = {
        f"state {v.name}" if v.name in ("line", "action", *added) else v.name: v.display(row)
        for v, row in zip(problem.variables, problem.observe(states), strict=True)
    }
    return pd.DataFrame({"line": lines} | values | {"action": [space.label(a) for a in advised]}).join(added)


def _outcome(
    policy: Policy, corrections: Sequence[Correction | None], states: Array, lines: list[int], step: int, episodes: int
) -> tuple[pd.DataFrame, dict[str, Array]]:
    """The table of what to expect, and the first state's paths."""
    rival_name, rival = idle_rival(policy)
    rows, paths = [], {}
    for row, (line, correction) in enumerate(zip(lines, corrections, strict=True)):
        plans = ({ADVISED: correction.policy} if correction else {}) | {OWN: policy, rival_name: rival}
        for name, plan in plans.items():
            figures, path = prospect(plan, Origin(states[..., [row]], step), episodes)
            rows.append({"line": line, "under": name} | figures)
            if row == 0:
                paths[name] = path
    return pd.DataFrame(rows), paths
