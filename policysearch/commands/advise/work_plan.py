"""The table of what to do."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.advise.improvement import Improvement, first_actions
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array
from policysearch.simulation.rollouts import Start

Remarks = dict[int, dict[str, Any]]  # by surveyed state, the further columns of one whose action was improved on


def work_plan(
    policy: Policy, improvements: Sequence[Improvement | None], surveyed: Start, lines: list[int]
) -> pd.DataFrame:
    """The advised actions. Where they are not the policy's own, that action and its loss stand beside them."""
    problem = policy.problem
    own = first_actions(policy, surveyed)
    advised = own.copy()
    remarks: Remarks = {}
    for row, improvement in enumerate(improvements):
        if improvement is None:
            continue
        advised[..., [row]] = first_actions(improvement.policy, surveyed.only(row))
        remarks[row] = {
            "value": improvement.value,
            "the run's action": problem.actions.describe(own[..., row]),
            "its loss": improvement.loss,
        }
        if improvement.margin:
            remarks[row]["± (95 %)"] = improvement.margin
    if isinstance(problem, SiteProblem):
        return _by_site(problem, surveyed.states, advised, lines, remarks)
    return _by_state(problem, surveyed.states, advised, lines, remarks)


def _by_site(problem: SiteProblem, states: Array, plans: Array, lines: list[int], remarks: Remarks) -> pd.DataFrame:
    costs = problem.menu(states).costs
    rows: list[dict[str, Any]] = []
    for row, plan in enumerate(plans.T):
        tasks = [
            {
                "site": problem.sites.names[site],
                "action": problem.treatments[plan[site]],
                "cost": costs[plan[site] - 1, site, row],
            }
            for site in np.flatnonzero(plan)
        ]
        if row in remarks:
            tasks = tasks or [{"site": "all", "action": problem.treatments[0], "cost": 0.0}]
            tasks[0] |= remarks[row]
        rows += [{"line": lines[row]} | task for task in tasks]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["line", "site", "action", "cost"])


def _by_state(problem: Problem, states: Array, actions: Array, lines: list[int], remarks: Remarks) -> pd.DataFrame:
    further = pd.DataFrame.from_dict(remarks, orient="index")
    parts = {
        name: values
        for name, values in problem.actions.columns(actions).items()
        if name not in ("line", "action", *further)
    }
    columns: dict[str, Any] = {"line": lines}
    for variable, values in zip(problem.variables, problem.observe(states), strict=True):
        is_taken = variable.name in ("line", "action", *further, *parts)
        columns[f"state {variable.name}" if is_taken else variable.name] = variable.display(values)
    columns["action"] = [problem.actions.describe(actions[..., row]) for row in range(len(lines))]
    return pd.DataFrame(columns | parts).join(further)
