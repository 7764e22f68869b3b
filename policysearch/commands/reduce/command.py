"""The steps of `reduce`: solve the problem, abstract it, and measure what is lost."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.abstraction.base import Abstraction, Reduction
from policysearch.abstraction.min_gap import MinGap
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.commands.on_grid import as_optimum, grid_budget, grid_details, refuse_grid_settings
from policysearch.commands.reduce.result import Reduced
from policysearch.commands.scoring import Scorer, exact_score
from policysearch.core.actions import NamedActions, action_labels
from policysearch.core.mdp import TabularMDP
from policysearch.core.policy import Policy
from policysearch.core.problem import KnownProblem, Problem, ProblemSpec, as_problem, require_known
from policysearch.core.text import plain_number
from policysearch.core.variables import Variable
from policysearch.errors import PolicySearchError, check_count
from policysearch.estimation.grid.layout import check_fits_grid, needs_grid
from policysearch.estimation.grid.refinement import refine
from policysearch.numerics.compute import Progress, use_threads
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solution import Solution
from policysearch.policies import Table
from policysearch.policies.state_rules import StateRules
from policysearch.problems.tabular.model import TabularProblem
from policysearch.problems.tabular.yearly import YearlyProblem
from policysearch.runs.identity import Identity, OnStart, identify
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.results import regret_percent


def reduce(
    problem: Problem | ProblemSpec,
    k: int,
    abstraction: Abstraction | None = None,
    *,
    max_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
    on_start: OnStart | None = None,
) -> Reduced:
    """Reduce a known, discounted problem to at most `k` abstract states, by default with `MinGap`.

    The result's `gap` is the largest V*(s) - V(s) in the original, under the abstract model's optimal policy.

    A small continuous simulator is first put on a grid, as by `solve`, whose `max_steps` and `episodes` these are. The
    gap is then that on the grid, and the values are those on the simulator.

    Two of these three states are alike, so nothing is lost by merging them:

    >>> moves = {"stay": np.eye(3), "move": np.array([[0, 0, 1], [0, 0, 1], [1, 0, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 0, 1], discount=0.5)
    >>> found = ps.reduce(problem, k=2)
    >>> found.groups.tolist(), found.gap
    ([0, 0, 1], 0.0)
    """
    problem = as_problem(problem)
    _require_discounted(problem)
    k = check_count("k", k)
    abstraction = abstraction or MinGap()
    sampling: dict[str, Any] = {}
    with _pointing_to_search():
        known = None if needs_grid(problem) else require_known(problem)
        if known is None:
            check_fits_grid(problem)
    if known is None:
        scorer = Scorer(problem, seed, exact=False, episodes=episodes)
        sampling = {"max_steps": grid_budget(problem, max_steps), "episodes": scorer.episodes}
    else:
        scorer = Scorer(known, seed, exact=True)
        refuse_grid_settings(problem, max_steps, episodes)
    identity = identify("reduce", scorer.problem, scorer.seed, k=k, abstraction=abstraction, **sampling)
    if on_start:
        on_start(identity)
    with use_threads(threads):
        if scorer.known:
            reduced, _ = _reduce_known(scorer.known, k, abstraction, scorer.seed, identity, cache_dir)
            return replace(reduced, rules=scorer.rules())
        return _reduce_on_grid(scorer, k, abstraction, identity, sampling["max_steps"], progress)


@contextmanager
def _pointing_to_search() -> Iterator[None]:
    """A problem that cannot be solved cannot be reduced, but it can still have rules."""
    try:
        yield
    except PolicySearchError as error:
        raise PolicySearchError(f"{error} For short rules without solving it, use `search policy=rules`.") from None


def _reduce_on_grid(
    scorer: Scorer, k: int, abstraction: Abstraction, identity: Identity, budget: int, progress: Progress | None
) -> Reduced:
    """Reduce the finest grid's model, and carry the policy over to the simulator."""
    grid = refine(scorer.problem, AutoSolver(), scorer.seed, budget, progress)
    reduced, reduction = _reduce_known(grid.model.problem, k, abstraction, scorer.seed, identity, cache_dir=None)
    policy: Policy = grid.model.policy(reduction.pairs, blend=False)
    if reduction.rules:
        policy = StateRules(scorer.problem, reduction.rules.settings()["tree"], grid.model.actions.listed)
    return replace(
        reduced,
        policy=policy,
        score=scorer.score(policy),
        best=as_optimum(scorer.score(grid.policy)),
        rules=scorer.rules(),
        simulator_steps=grid.steps,
        details=reduced.details | grid_details(grid),
        grid=grid,
    )


def _reduce_known(
    problem: KnownProblem, k: int, abstraction: Abstraction, seed: int, identity: Identity, cache_dir: str | Path | None
) -> tuple[Reduced, Reduction]:
    """The result has no fixed rules yet."""
    optimum = optimal_solution(problem, cache_dir)
    started = time.perf_counter()
    reduction = abstraction.reduce(SolvedModel(problem, optimum), min(k, problem.mdp.n_states), seed)
    seconds = time.perf_counter() - started
    values = optimum.values - reduction.shortfall
    worst = int(reduction.shortfall.argmax())
    details = {
        "k": reduction.model.n_states,
        "max_k": k,
        "gap": reduction.gap,
        "gap_percent": regret_percent(float(values[worst]), float(optimum.values[worst])),
        "worst_state": _describe_state(problem, worst) if reduction.gap else None,
    }
    reduced = Reduced(
        command="reduce",
        method=abstraction.name,
        identity=identity,
        policy=reduction.rules or Table.from_pairs(problem, reduction.pairs),
        score=exact_score(problem, Solution(values, reduction.pairs, optimum.error_bound, iterations=0)),
        best=exact_score(problem, optimum),
        rules={},
        seed=seed,
        seconds=seconds,
        details=details | reduction.details,
        original=problem,
        groups=reduction.groups,
        weights=reduction.weights,
        abstract=_as_problem(problem, reduction),
        choices=reduction.choices,
    )
    return reduced, reduction


def _require_discounted(problem: Problem) -> None:
    objective = problem.objective
    if isinstance(problem, YearlyProblem):
        raise PolicySearchError(f"A K-MDP has one policy for ever, but {problem.name} changes by year; use solve.")
    needs = []
    if objective.horizon:
        needs.append("problem.horizon=null")
    if objective.discount == 1:
        needs.append("problem.discount=0.96")
    if needs:
        raise PolicySearchError(
            f"A K-MDP has one discounted policy for ever, but the objective of {problem.name} is: {objective}. Add "
            f"{' '.join(needs)}, or use solve."
        )


def _describe_state(problem: KnownProblem, state: int) -> str:
    parts = []
    for name, column in problem.state_columns().items():
        value = column[state]
        parts.append(f"{name} = {value if isinstance(value, str) else plain_number(value)}")
    return ", ".join(parts)


def _as_problem(problem: KnownProblem, reduction: Reduction) -> TabularProblem:
    """The abstract model as a problem of its own, with only the actions that it allows."""
    model = reduction.model
    codes, actions = np.unique(model.actions, return_inverse=True)
    rules = reduction.rules
    names = [rules.options[code] for code in codes] if rules else action_labels(problem.actions, codes)
    return TabularProblem(
        name=f"{problem.name} in {model.n_states:,} states",
        model=TabularMDP(model.first_pair, actions.astype(np.int32), model.rewards, model.transitions),
        objective=problem.objective,
        actions=NamedActions(tuple(names)),
        variables=(Variable("state", 0, model.n_states - 1),),
        values=np.arange(model.n_states, dtype=float)[None],
        start_chances=np.bincount(reduction.groups, problem.start_distribution()),
        estimated=problem.estimated,
    )
