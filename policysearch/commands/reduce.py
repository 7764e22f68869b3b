"""`reduce`: a model of at most K states, and what its policy loses in the original."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from policysearch.abstraction.base import Abstraction, Reduction
from policysearch.abstraction.min_gap import MinGap
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.commands.scoring import Scorer, exact_score
from policysearch.core.mdp import TabularMDP
from policysearch.core.problem import KnownProblem, Problem, ProblemSpec, as_problem, require_known
from policysearch.core.spaces import NamedActions, Variable, action_labels, plain_number
from policysearch.errors import PolicySearchError, check_count
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array, use_threads
from policysearch.planning.solver import Solution
from policysearch.policies import Table
from policysearch.policies.rules import TreePolicy
from policysearch.problems.files.export import export
from policysearch.problems.tabular.model import TabularProblem
from policysearch.reports import tree
from policysearch.reports.abstraction import draw_gap_curve, draw_graph, draw_groups
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.results import Result, regret_percent, with_states
from policysearch.runs.stored import open_runs

READABLE_TRANSITIONS = 100_000  # up to which the abstract model is also written as a table


@dataclass(kw_only=True)
class Reduced(Result):
    groups: Array  # the abstract state of each state
    weights: Array
    abstract: TabularProblem
    choices: Array  # the pair that each abstract state takes

    @property
    def name(self) -> str:
        return f"{self.method} k {self.details['max_k']}" + (f" seed {self.seed}" if self.seed else "")

    @property
    def gap(self) -> float:
        return self.details["gap"]

    @property
    def abstract_actions(self) -> list[str]:
        return action_labels(self.abstract.actions, self.abstract.model.actions[self.choices]).tolist()

    def abstraction_table(self) -> pd.DataFrame:
        """A row per state, with its variables, `abstract_state` and `weight`."""
        return with_states(require_known(self.policy.problem), {"abstract_state": self.groups, "weight": self.weights})

    def describe(self) -> list[str]:
        sizes = zip(np.bincount(self.groups), self.abstract_actions, strict=True)
        return self.policy.describe() or [f"abstract state {i} ({n:,} states): {a}" for i, (n, a) in enumerate(sizes)]

    def remarks(self) -> list[str]:
        details = self.details
        size = f"{details['leaves']:,} leaves" if "leaves" in details else f"{details['k']:,} abstract states"
        lines = [f"With {size} the gap is 0: the policy is optimal in every state."]
        if self.gap:
            share = (
                "" if details["gap_percent"] is None else f", or {details['gap_percent']:.4g} % of the optimum there"
            )
            lines = [
                f"With {size} the gap is {self.gap:.4g}{share}.",
                f"The worst state has {details['worst_state']}.",
            ]
        lines += [f"The groups are within {key} = {details[key]:.6g}." for key in ("d", "epsilon") if key in details]
        if "proved" in details:
            lines.append(
                "No smaller epsilon exists at this k."
                if details["proved"]
                else "A smaller epsilon may exist: the integer program reached its limit of time or size."
            )
        if "loss_bound" in details:
            lines.append(f"That bounds the gap by {details['loss_bound']:.4g}.")
        return lines + super().remarks()

    def write_files(self, folder: Path) -> None:
        write_csv(self.abstraction_table(), folder / "abstraction.csv")
        export(self.abstract, folder / "abstract_model.npz")
        if self.abstract.model.matrix_size() <= READABLE_TRANSITIONS:
            export(self.abstract, folder / "abstract_model.csv")
        if isinstance(self.policy, TreePolicy):
            (folder / "rules.txt").write_text("\n".join([*self.describe(), "", *self.remarks(), ""]), "utf-8")

    def figures(self, folder: Path, title: str) -> dict[Path, Callable[[], Figure]]:
        heading = f"{title}: {self.name}"
        actions = self.abstract_actions
        policy = self.policy

        @cache
        def gap_curve() -> Figure:
            runs, _ = open_runs(path.parent for path in folder.parent.glob("*/result.json"))
            same = [r for _, r in runs if (r["command"], r["problem_fingerprint"]) == ("reduce", self.identity.problem)]
            return draw_gap_curve(same, title)

        figures: dict[Path, Callable[[], Figure]] = {
            folder / "groups.png": lambda: draw_groups(require_known(policy.problem), self.groups, actions, heading),
            folder / "graph.png": lambda: draw_graph(self.abstract.model.transitions[self.choices], actions, heading),
            folder / "gap_curve.png": gap_curve,
            folder.parent / "gap_curve.png": gap_curve,
        }
        if isinstance(policy, TreePolicy) and self.details["leaves"] <= tree.MOST_LEAVES:
            figures[folder / "tree.png"] = lambda: tree.draw_tree(policy, heading)
        return figures


def reduce(
    problem: Problem | ProblemSpec,
    k: int,
    abstraction: Abstraction | None = None,
    *,
    seed: int = 0,
    threads: int | None = None,
    cache_dir: str | Path | None = None,
    on_start: OnStart | None = None,
) -> Reduced:
    """The gap is the largest V*(s) - V(s) in the original, under the abstract model's optimal policy."""
    problem = _require_discounted(as_problem(problem))
    k = check_count("k", k)
    abstraction = abstraction or MinGap()
    scorer = Scorer(problem, seed, exact=True)
    identity = identify("reduce", problem, scorer.seed, k=k, abstraction=abstraction)
    if on_start:
        on_start(identity)
    with use_threads(threads):
        optimum = optimal_solution(problem, cache_dir)
        clock = time.perf_counter()
        found = abstraction.reduce(SolvedModel(problem, optimum), min(k, problem.mdp.n_states), scorer.seed)
        seconds, rules = time.perf_counter() - clock, scorer.rules()
    values = optimum.values - found.shortfall
    worst = int(found.shortfall.argmax())
    state = {name: column[worst] for name, column in problem.state_columns().items()}
    details = {
        "k": found.model.n_states,
        "max_k": k,
        "gap": found.gap,
        "gap_percent": regret_percent(float(values[worst]), float(optimum.values[worst])),
        "worst_state": ", ".join(f"{n} = {x if isinstance(x, str) else plain_number(x)}" for n, x in state.items())
        if found.gap
        else None,
    }
    return Reduced(
        command="reduce",
        method=abstraction.name,
        identity=identity,
        policy=found.rules or Table.from_pairs(problem, found.pairs),
        score=exact_score(problem, Solution(values, found.pairs, optimum.error_bound, 0)),
        best=exact_score(problem, optimum),
        rules=rules,
        seed=scorer.seed,
        seconds=seconds,
        details=details | found.details,
        groups=found.groups,
        weights=found.weights,
        abstract=_as_problem(problem, found),
        choices=found.choices,
    )


def _require_discounted(problem: Problem) -> KnownProblem:
    objective = problem.objective
    needs = ["problem.horizon=null"] * bool(objective.horizon) + ["problem.discount=0.96"] * (objective.discount == 1)
    if needs:
        raise PolicySearchError(
            f"A K-MDP has one discounted policy for ever, but the objective of {problem.name} is: {objective}. Add "
            f"{' '.join(needs)}, or use solve."
        )
    return require_known(problem)


def _as_problem(problem: KnownProblem, found: Reduction) -> TabularProblem:
    model = found.model
    codes, actions = np.unique(model.actions, return_inverse=True)
    names = [found.rules.options[code] for code in codes] if found.rules else action_labels(problem.actions, codes)
    return TabularProblem(
        name=f"{problem.name} in {model.n_states:,} states",
        model=TabularMDP(model.first_pair, actions.astype(np.int32), model.rewards, model.transitions),
        objective=problem.objective,
        actions=NamedActions(tuple(names)),
        variables=(Variable("state", 0, model.n_states - 1),),
        values=np.arange(model.n_states, dtype=float)[None],
        start_chances=np.bincount(found.groups, problem.start_distribution()),
        estimated=problem.estimated,
    )
