"""What `reduce` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.commands.on_grid import grid_remarks
from policysearch.core.actions import action_labels
from policysearch.core.problem import KnownProblem
from policysearch.estimation.grid.refinement import Refined
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array
from policysearch.policies import Table
from policysearch.policies.tree_policy import TreePolicy
from policysearch.problems.files.export import export
from policysearch.problems.tabular.model import TabularProblem
from policysearch.reports import tree
from policysearch.reports.abstraction import draw_gap_curve, draw_graph, draw_groups
from policysearch.reports.figures import Drawings
from policysearch.runs.results import Result, with_states
from policysearch.runs.stored import open_runs

READABLE_TRANSITIONS = 100_000  # up to which the abstract model is also written as a table


@dataclass(kw_only=True, repr=False)
class Reduced(Result):
    """An abstract model, and its optimal policy as one for the original.

    Attributes:
        original: the known model that was reduced.
        grid: where the problem is a continuous simulator, the grid whose model that is.
        groups: (states,) the abstract state of each state.
        weights: (states,) each state's share of its abstract state.
        abstract: the abstract model, as a problem of its own.
        choices: (abstract states,) the pair that each takes in it.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2)
    >>> found.weights.tolist(), found.abstract_actions
    ([0.5, 0.5, 1.0], ['move', 'stay'])
    """

    original: KnownProblem
    grid: Refined | None = None
    groups: Array
    weights: Array
    abstract: TabularProblem
    choices: Array

    @property
    def name(self) -> str:
        name = f"{self.method} k {self.details['max_k']}"
        return f"{name} seed {self.seed}" if self.seed else name

    @property
    def gap(self) -> float:
        """The largest V*(s) - V(s) in the original."""
        return self.details["gap"]

    @property
    def abstract_actions(self) -> list[str]:
        return action_labels(self.abstract.actions, self.abstract.model.actions[self.choices]).tolist()

    def abstraction_table(self) -> pd.DataFrame:
        """A row per state, with its variables, `abstract_state` and `weight`."""
        return with_states(self.original, {"abstract_state": self.groups, "weight": self.weights})

    def describe(self) -> list[str]:
        own_description = [] if isinstance(self.policy, Table) else self.policy.describe()
        if own_description:
            return own_description
        groups = enumerate(zip(np.bincount(self.groups), self.abstract_actions, strict=True))
        return [f"abstract state {number} ({size:,} states): {action}" for number, (size, action) in groups]

    def remarks(self) -> list[str]:
        lines = self._gap_remarks() + self._method_remarks()
        if self.grid:
            lines += ["That gap is on a grid; the values above are on the simulator.", *grid_remarks(self.grid)]
        return lines + super().remarks()

    def _gap_remarks(self) -> list[str]:
        details = self.details
        size = f"{details['leaves']:,} leaves" if "leaves" in details else f"{details['k']:,} abstract states"
        if not self.gap:
            return [f"With {size} the gap is 0: the policy is optimal in every state."]
        gap = f"{self.gap:.4g}"
        if details["gap_percent"] is not None:
            gap += f", or {details['gap_percent']:.4g} % of the optimum there"
        return [f"With {size} the gap is {gap}.", f"The worst state has {details['worst_state']}."]

    def _method_remarks(self) -> list[str]:
        details = self.details
        lines = [f"The groups are within {key} = {details[key]:.6g}." for key in ("d", "epsilon") if key in details]
        if details.get("proved"):
            lines.append("No smaller epsilon exists at this k.")
        elif "proved" in details:
            lines.append("A smaller epsilon may exist: the integer program reached its limit of time or size.")
        if "loss_bound" in details:
            lines.append(f"That bounds the gap by {details['loss_bound']:.4g}.")
        return lines

    def write_files(self, folder: Path) -> None:
        write_csv(self.abstraction_table(), folder / "abstraction.csv")
        export(self.abstract, folder / "abstract_model.npz")
        if self.abstract.model.matrix_size() <= READABLE_TRANSITIONS:
            export(self.abstract, folder / "abstract_model.csv")
        if isinstance(self.policy, TreePolicy):
            lines = [*self.describe(), "", *self.remarks(), ""]
            (folder / "rules.txt").write_text("\n".join(lines), encoding="utf-8")

    def figures(self, title: str) -> Drawings:
        heading = f"{title}: {self.name}"
        actions = self.abstract_actions
        policy = self.policy
        figures = super().figures(title)
        figures["groups"] = lambda: draw_groups(self.original, self.groups, actions, heading)
        figures["graph"] = lambda: draw_graph(self.abstract.model.transitions[self.choices], actions, heading)
        if isinstance(policy, TreePolicy) and self.details["leaves"] <= tree.MOST_LEAVES:
            figures["tree"] = lambda: tree.draw_tree(policy, heading)
        return figures

    def figures_of_folder(self, folder: Path, title: str) -> dict[Path, Callable[[], Figure]]:
        @cache
        def gap_curve() -> Figure:
            return draw_gap_curve(self._reductions_in(folder.parent), title)

        return {folder / "gap_curve.png": gap_curve, folder.parent / "gap_curve.png": gap_curve}

    def _reductions_in(self, parent: Path) -> list[dict[str, Any]]:
        """The result.json of every run of `reduce` on this problem in that folder."""
        runs, _ = open_runs(path.parent for path in parent.glob("*/result.json"))
        return [
            record
            for _, record in runs
            if record["command"] == "reduce" and record["problem_fingerprint"] == self.identity.problem
        ]
