"""The steps of `estimate`: read the sources, fit a model, solve it, and assess and score its policy."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from policysearch.commands.estimate.assessment import assess, unknown_pairs
from policysearch.commands.estimate.result import Estimated
from policysearch.commands.estimate.sources import Sources, check_sources, read_sources
from policysearch.commands.on_grid import SolvedOnGrid, solve_on_grid
from policysearch.commands.scoring import Scorer
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, Problem, ProblemSpec, as_problem, require_listable
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.estimation.allocation import sample_adaptively
from policysearch.estimation.grid.layout import needs_grid
from policysearch.estimation.model import EmpiricalModel, from_records, solve_problem, with_records
from policysearch.estimation.sampling import PairSampler
from policysearch.numerics.compute import Progress, use_threads
from policysearch.planning.solution import Solution
from policysearch.policies import Table
from policysearch.problems.files.records import EndState
from policysearch.problems.tabular.model import TabularProblem
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Score
from policysearch.simulation.evaluator import step_budget

USUAL_SAMPLES = 5e9  # the budget, unless max_steps is given


class Recommendation(NamedTuple):
    """The estimate's optimal policy, and the scores that go with it in the result."""

    policy: Table
    score: Score
    best: Score | None
    rules: dict[str, Score]


def estimate(
    problem: Problem | ProblemSpec | None = None,
    records: str | Path | None = None,
    *,
    width: float = 0.01,
    confidence: float = 0.95,
    prior_weight: float | None = None,
    discount: float | None = None,
    end_states: Sequence[EndState] | EndState | None = None,
    ignore: Sequence[str] | None = None,
    resamples: int = 200,
    max_steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = lambda _: None,
    on_start: OnStart | None = None,
) -> Estimated | SolvedOnGrid:
    """Estimate a model from a simulator, from field records or from both, and solve it.

    With a simulator alone, the policy is scored on that. With records, it can only be scored on the estimate.

    Args:
        problem: a simulator whose states can be listed. A small continuous one is put on a grid, as by `solve`.
        records: a table with a state, an action, a reward and a next state in each row.
        width: of every outcome's Clopper-Pearson interval, at which a pair has been sampled enough.
        confidence: of those intervals, and of the one for the optimum.
        prior_weight: as how many records of each pair the problem's model counts.
        discount: for records without a problem.
        end_states: the records' states in which nothing more is gained or lost.
        ignore: the records' columns that are no part of the model.
        resamples: how many models the bootstrap draws.
        max_steps: the budget of samples.
        episodes: on which the policy is scored, where that is by simulation.
        announce: told what the records hold, and how many samples to expect.

    Here the states are worth 1 and 2, and each is as likely to be the start:

    >>> moves = {"stay": np.eye(2), "switch": np.array([[0, 1], [1, 0]])}
    >>> problem = ps.from_arrays(moves, rewards=[0, 1], discount=0.5)
    >>> found = ps.estimate(problem, width=0.2, resamples=20)
    >>> round(found.value, 4), found.policy_table()["action"].tolist()
    (1.5, ['switch', 'stay'])
    """
    check_sources(problem, records, prior_weight, discount)
    check_number("confidence", confidence, 0.5, 1, below=True)
    resamples = check_count("resamples", resamples, 20, 100_000)
    seed = check_count("seed", seed, 0, 2**63 - 1)
    problem = None if problem is None else as_problem(problem)
    if problem and (problem.objective.long_run or problem.risk_event):
        raise PolicySearchError("estimate needs a discount or a horizon; give it one, and then solve its model.npz.")
    if problem and records is None and needs_grid(problem):
        read_sources(None, None, end_states, ignore, announce)  # which refuses the settings of records
        return solve_on_grid(
            "estimate",
            problem,
            max_steps=max_steps,
            episodes=episodes,
            seed=seed,
            threads=threads,
            progress=progress,
            on_start=on_start,
        )
    simulator = None if problem is None else require_listable(problem)
    sources = read_sources(simulator, records, end_states, ignore, announce)
    name = Path(str(records)).stem
    identity = identify(
        "estimate",
        simulator,
        seed,
        data=None if sources.records is None else sources.records.content(),
        label=name,
        width=width,
        confidence=confidence,
        prior_weight=prior_weight,
        discount=discount,
        resamples=resamples,
        max_steps=max_steps,
        episodes=episodes,
    )
    if on_start:
        on_start(identity)

    def sample(simulator: FiniteProblem) -> tuple[EmpiricalModel, int]:
        sampler = PairSampler(simulator, width, confidence, seed)
        budget = step_budget(simulator, max_steps, USUAL_SAMPLES)
        return sample_adaptively(sampler, budget, progress, announce)

    with use_threads(threads):
        started = time.perf_counter()
        empirical, steps = _fit(sources, sample, name=name, discount=discount, prior_weight=prior_weight)
        solution = solve_problem(empirical.problem)
        seconds = time.perf_counter() - started
        has_records = sources.records is not None
        trust, details = assess(
            empirical, solution, confidence=confidence, resamples=resamples, seed=seed, unbiased=has_records
        )
        if simulator is not None and not has_records:
            recommended = _score_on_simulator(simulator, solution, Scorer(simulator, seed, None, episodes), cache_dir)
            details |= _optimum_from_score(recommended.score, details, simulator)
        else:
            recommended = _score_on_estimate(empirical.problem, solution, details)

    unknown = unknown_pairs(empirical) if simulator is None else None
    details["unknown_pairs"] = 0 if unknown is None else len(unknown)
    return Estimated(
        command="estimate",
        method=sources.method,
        identity=identity,
        policy=recommended.policy,
        score=recommended.score,
        best=recommended.best,
        rules=recommended.rules,
        seed=seed,
        simulator_steps=steps,
        seconds=seconds,
        details=details,
        model=empirical.problem,
        trust=trust,
        unknown=unknown,
    )


def _fit(
    sources: Sources,
    sample: Callable[[FiniteProblem], tuple[EmpiricalModel, int]],
    *,
    name: str,
    discount: float | None,
    prior_weight: float | None,
) -> tuple[EmpiricalModel, int]:
    """The model, and the simulator's steps that it took."""
    simulator, records, located = sources
    if simulator is None:
        assert records is not None and discount is not None
        return from_records(records, Objective.of(discount), name), 0
    if records is None:
        return sample(simulator)

    assert located is not None and prior_weight is not None
    if isinstance(simulator, TabularProblem):
        prior = EmpiricalModel.exactly(simulator)
        steps = 0
    else:
        prior, steps = sample(simulator)
    pairs, successors = located
    return with_records(prior, prior_weight, records, pairs, successors), steps


def _score_on_simulator(
    simulator: FiniteProblem, solution: Solution, scorer: Scorer, cache_dir: str | Path | None
) -> Recommendation:
    without_end_state = solution.policy_pairs[..., : simulator.pairs.n_states]
    policy = Table.from_pairs(simulator, without_end_state)
    return Recommendation(policy, score=scorer.score(policy), best=scorer.optimum(cache_dir), rules=scorer.rules())


def _score_on_estimate(model: TabularProblem, solution: Solution, details: dict[str, Any]) -> Recommendation:
    policy = Table.from_pairs(model, solution.policy_pairs)
    interval = None
    if details["confidence"] == 0.95:  # the only level that a score's interval can have
        interval = (details["optimum_low"], details["optimum_high"])
    score = Score(
        value=details["estimated_optimum"],
        value_se=details["optimum_se"],
        basis="estimated",
        interval=interval,
        solution=solution,
    )
    return Recommendation(policy, score=score, best=None, rules={})


def _optimum_from_score(score: Score, details: dict[str, Any], simulator: Problem) -> dict[str, float]:
    """Entries for result.json that make the policy's own score the estimated optimum.

    Its interval is cut to what an episode can return, and then widened to hold that score.
    """
    least, most = simulator.return_range() or (-np.inf, np.inf)
    low = max(details["optimum_low"], least)
    high = min(details["optimum_high"], most)
    return {
        "estimated_optimum": score.value,
        "optimum_low": min(low, score.value),
        "optimum_high": max(high, score.value),
    }
