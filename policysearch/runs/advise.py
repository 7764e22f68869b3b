"""`advise`: a run's policy as this year's work plan for the states in a survey."""

import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from policysearch.core.compute import Array, use_threads
from policysearch.core.errors import PolicySearchError, check_count
from policysearch.core.menus import SiteMenu
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, Rule
from policysearch.core.random import Draws, Stream
from policysearch.core.spaces import SiteActions
from policysearch.core.storage import atomically, write_csv
from policysearch.policies import load_policy
from policysearch.problems.files.model import from_files
from policysearch.problems.files.surveys import read_survey
from policysearch.problems.islands.model import IslandNetwork
from policysearch.problems.tamarisk.model import Tamarisk
from policysearch.reports.trajectories import draw_trajectories
from policysearch.runs.config import build, named_code
from policysearch.runs.folder import open_run
from policysearch.runs.inputs import as_it_ran
from policysearch.simulation.estimates import standard_error
from policysearch.simulation.rollouts import Schedule, unroll

STEPS_DRAWN, MOST_MEASURES = 20, 5
IDLE = ("nothing", "do nothing", "do_nothing", "none", "no action", "wait", "leave", "rest")


@dataclass
class Advice:
    title: str
    plan: pd.DataFrame  # the actions: a row per treated site with its cost, or per surveyed state
    outcome: pd.DataFrame  # for each surveyed state, under the policy and under its rival
    measures: list[str]
    paths: dict[str, Array]  # from the first surveyed state

    def save(self, folder: str | Path) -> list[Path]:
        Path(folder).mkdir(parents=True, exist_ok=True)
        plan, outcome, figure = (Path(folder) / name for name in ("plan.csv", "outcome.csv", "trajectories.png"))
        write_csv(self.plan, plan)
        write_csv(self.outcome, outcome)
        with atomically(figure) as partial:
            draw_trajectories(self.paths, self.measures, self.title).savefig(partial)
        return [plan, outcome, figure]


def advise(run_dir: str | Path, survey: str | Path, *, year: int = 1, trust: bool = False) -> Advice:
    """`year` counts the decisions of a finite horizon. `trust` allows code that comes with the folder."""
    (folder, run), survey = open_run(run_dir), Path(survey).expanduser().absolute()
    with as_it_ran(folder, trust) as (config, _), use_threads(1):
        if run["command"] == "estimate" and run["method"] != "samples":
            problem = from_files(folder / "model.npz", **run["objective"])
        elif not (problem := build("problem", config)):
            raise PolicySearchError(f"{folder} was saved from Python without a config; use its policy's act there.")
        code = named_code(config)
        policy = load_policy(problem, folder, code.get("policy.code", code.get("policy._target_")))
        year = check_count("--year", year, 1, problem.objective.horizon)
        return _advice(
            policy, *read_survey(problem, survey), year - 1, f"{run['title']}: the outlook from {survey.name}"
        )


def _advice(policy: Policy, states: Array, lines: list[int], step: int, title: str) -> Advice:
    problem, outcomes, paths = policy.problem, [], dict[str, Array]()
    rival, idle = _idle_rule(problem)
    episodes = int(np.clip(50_000 / problem.effort / len(lines), 200, 5000))
    measures = list(_measures(problem, states))
    for row, line in enumerate(lines):
        for name, act in {"this policy": lambda s, t, _: policy.act(s, step + t), rival: lambda s, *_: idle(s)}.items():
            returns, path = _futures(problem, act, states[..., row : row + 1], step, episodes)
            paths.setdefault(name, path)
            after = {f"{m}, next step": x for m, x in zip(measures, path[1, 0], strict=False)}
            value = {"reward now": path[1, 0, -1], "value": returns.mean(), "± (95 %)": 1.96 * standard_error(returns)}
            outcomes.append({"line": line, "under": name} | after | value)
    tables = _plan(problem, states, policy.act(states, step), lines), pd.DataFrame(outcomes)
    plan, outcome = (table.drop(columns="line") if len(lines) == 1 else table for table in tables)
    return Advice(
        title + f", line {lines[0]}" * (len(lines) > 1), plan, outcome, [*measures, "discounted reward so far"], paths
    )


def _plan(problem: Problem, states: Array, actions: Array, lines: list[int]) -> pd.DataFrame:
    space, menu = problem.actions, problem.menu(states)
    if isinstance(space, SiteActions) and isinstance(menu, SiteMenu):
        rows = [
            (lines[e], space.sites[site], space.treatments[actions[site, e]], menu.costs[actions[site, e] - 1, site, e])
            for e, site in np.argwhere(actions.T)
        ]
        return pd.DataFrame(rows, columns=["line", "site", "action", "cost"])
    values = {
        f"state {v.name}" if v.name in ("line", "action") else v.name: v.display(row)
        for v, row in zip(problem.variables, problem.observe(states), strict=True)
    }
    return pd.DataFrame({"line": lines} | values | {"action": [space.label(action) for action in actions]})


def _idle_rule(problem: Problem) -> tuple[str, Rule]:
    """Doing nothing. A model with no such action has the first that it allows, under that name."""
    if "do_nothing" in (rules := problem.rules()):
        return "doing nothing", rules["do_nothing"]
    names = problem.actions.options
    scores = -np.arange(len(names), dtype=np.float32)[:, None]
    scores[[name.casefold() in IDLE for name in names]] = 1
    order = np.argsort(-scores[:, 0], kind="stable")
    typical = problem.typical_states(Draws.for_episodes(0, Stream.MONITORING, range(500)))

    def act(states: Array) -> Array:
        return problem.menu(states).best(scores.repeat(states.shape[-1], axis=1))

    taken = act(typical)
    used = [names[action] for action in order if action in taken]
    return f"always {used[0]}" if len(used) == 1 else f"{used[0]}, or else {used[1]}", act


def _measures(problem: Problem, states: Array) -> dict[str, Array]:
    values = problem.observe(states)
    if isinstance(problem, Tamarisk):
        tamarisk, native = np.split(values, 2)
        return {"tamarisk": tamarisk.sum(axis=0), "natives": native.sum(axis=0)}
    if isinstance(problem, IslandNetwork):
        return {"infested islands": values[: problem.count].sum(axis=0)}
    measures: dict[str, Array] = {}
    for variable, row in zip(problem.variables, values, strict=True):
        measures |= {f"{variable.name} is {c}": row == i for i, c in enumerate(variable.categories)} or {
            variable.name: row
        }
    return dict(list(measures.items())[:MOST_MEASURES])


def _futures(problem: Problem, act: Any, state: Array, step: int, episodes: int) -> tuple[Array, Array]:
    """Returns from this state, and the first steps' measures in the episodes that are still running."""
    ahead, horizon = copy.copy(problem), problem.objective.horizon
    ahead.objective = replace(problem.objective, horizon=horizon and horizon - step)
    ahead.start = lambda draws: state.repeat(len(draws), axis=-1)  # type: ignore[method-assign]
    returns, path = np.zeros(episodes), []
    for t in unroll(ahead, act, Draws.for_episodes(0, Stream.SCORING, range(episodes)), Schedule.of(ahead, 1e-4)):
        if t.step <= STEPS_DRAWN:
            series = [1.0 * x for x in (*_measures(problem, t.states).values(), returns)]
            path.append(np.array([[x.mean(), *np.quantile(x, [0.1, 0.9])] for x in series]).T)
        returns[t.episodes] += t.gains
    if len(path) == 1:  # it was the last decision
        path.append(
            np.column_stack(
                [np.full((3, path[0].shape[1] - 1), np.nan), [returns.mean(), *np.quantile(returns, [0.1, 0.9])]]
            )
        )
    return returns, np.array(path)
