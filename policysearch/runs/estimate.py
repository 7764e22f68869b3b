"""`estimate`: a model from a simulator, from field records or from both, and its optimal policy."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.core.compute import Array, Progress, use_threads
from policysearch.core.errors import PolicySearchError, check_count, check_number
from policysearch.core.objective import Objective
from policysearch.core.problem import Problem, require_listable
from policysearch.core.storage import write_csv
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solution, best_possible
from policysearch.policies import Table
from policysearch.problems.files.export import export
from policysearch.problems.files.records import Records
from policysearch.problems.tabular import TabularProblem
from policysearch.runs.results import Result, Score, with_states
from policysearch.runs.scoring import Scorer, exact_score
from policysearch.simulation.estimation import UNKNOWN, Estimate, from_records, from_samples, with_records
from policysearch.simulation.evaluator import step_budget
from policysearch.simulation.evidence import resample_optimum
from policysearch.simulation.sampling import PairSampler

USUAL_SAMPLES = 5e9
FEW = 5  # observations, which say too little about their own spread to be resampled


@dataclass(kw_only=True)
class Estimated(Result):
    model: TabularProblem
    trust: pd.DataFrame  # for each state: its advice's `observations`, `support` and `noise`
    unknown: pd.DataFrame | None  # the pairs that were never observed

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        table = super().policy_table(year)
        if table is None or year > 1:
            return table
        table["value"] = table["value"].mask(table["action"] == UNKNOWN)
        return table.rename(columns={name: f"state_{name}" for name in self.trust}).join(self.trust)

    def remarks(self) -> list[str]:
        d = self.details
        lines = [
            f"The estimated optimum is {d['estimated_optimum']:.6g}; its {100 * d['confidence']:g} % interval runs "
            f"from {d['optimum_low']:.6g} to {d['optimum_high']:.6g}.",
            f"In {d['noise_states']:,} of {len(self.trust):,} states the advice may be only sampling noise; policy.csv "
            "marks them.",
        ]
        if d["thin_pairs"]:
            lines.append(
                f"{d['thin_pairs']:,} pairs have under {FEW} observations, which makes that interval too narrow."
            )
        if d["unknown_pairs"]:
            lines.append(
                f"{d['unknown_pairs']:,} pairs were never observed, and are not advised; unknown.csv lists them."
            )
        if d["unknown_states"]:
            lines.append(
                f"States that were reached but never left have no known worth: {d['unknown_states']:,}. The advice "
                "takes the worst case for them, and the interval reaches the best."
            )
        return [*lines, "The model is model.npz in the run folder, for problem=file."]

    def write_files(self, folder: Path, title: str, siblings: Path) -> None:
        export(self.model, folder / "model.npz")
        if self.unknown is not None:
            write_csv(self.unknown, folder / "unknown.csv")


def estimate(
    problem: Problem | None = None,
    records: str | Path | None = None,
    *,
    width: float = 0.01,
    confidence: float = 0.95,
    prior_weight: float | None = None,
    discount: float | None = None,
    resamples: int = 200,
    max_steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Estimated:
    """With a simulator alone, the policy is scored on that. With records, it can only be scored on the estimate.

    Args:
        width: of every outcome's Clopper-Pearson interval, at which a pair has been sampled enough.
        prior_weight: as how many records of each pair the problem's model counts.
        discount: for records without a problem.
        announce: told what the records hold, and how many samples to expect.
    """
    _check_sources(problem, records, prior_weight, discount)
    check_number("confidence", confidence, 0.5, 1, below=True)
    resamples, seed = check_count("resamples", resamples, 20, 100_000), check_count("seed", seed, 0, 2**63 - 1)
    observed, steps, clock = None if records is None else Records.read(records), 0, time.perf_counter()
    if observed:
        announce("; ".join([f"{len(observed.actions):,} records", *observed.notes]))
    with use_threads(threads):
        if problem is None:
            assert observed and discount is not None
            found = from_records(observed, Objective(discount), Path(str(records)).stem)
        else:
            simulator = require_listable(problem)
            located = observed and observed.in_problem(simulator)
            if observed and isinstance(simulator, TabularProblem):
                found = Estimate.exactly(simulator)
            else:
                sampler = PairSampler(simulator, width, confidence, seed)
                steps = _plan(sampler, step_budget(problem, max_steps, USUAL_SAMPLES), announce)
                found = from_samples(simulator, evidence := sampler.sample(progress))
                steps += int(evidence.observations.sum())
            if observed and located and prior_weight:
                found = with_records(found, prior_weight, *located, observed.rewards)
        model = found.model
        solution = _solve(model)
        seconds = time.perf_counter() - clock
        trust, details = _assess(found, solution, confidence, resamples, seed)
        advised = solution.pairs if solution.yearly_pairs is None else solution.yearly_pairs
        if problem is not None and observed is None:
            scorer, policy = (
                Scorer(problem, seed, None),
                Table.from_pairs(simulator, advised[..., : simulator.pairs.n_states]),
            )
            score, optimum, rules = scorer.score(policy), scorer.optimum(cache_dir), scorer.rules()
        else:
            policy, optimum, rules = Table.from_pairs(model, advised), None, {}
            score = Score(details["estimated_optimum"], details["optimum_se"], solution)
    method = "samples" if observed is None else "records" if problem is None else "update"
    unknown = _unknown_pairs(model) if problem is None else None
    details["unknown_pairs"] = 0 if unknown is None else len(unknown)
    return Estimated(
        "estimate", method, policy, score, optimum, rules, seed, steps, seconds,
        details=details, model=model, trust=trust, unknown=unknown,
    )  # fmt: skip


def _check_sources(problem: object, records: object, prior_weight: float | None, discount: float | None) -> None:
    if problem is None and (records is None or discount is None):
        raise PolicySearchError("Name a simulator with problem=NAME, or field records with records=FILE discount=0.96.")
    if problem is not None and discount is not None:
        raise PolicySearchError("discount is for records alone; with a problem, set problem.discount.")
    if (problem is not None and records is not None) != (prior_weight is not None):
        raise PolicySearchError(
            "To update a problem's model, give all of problem=, records= and prior_weight=, the number of records of "
            "each state and action that the model is worth."
        )
    if prior_weight is not None:
        check_number("prior_weight", prior_weight, 0, 1e12, above=True)


def _plan(sampler: PairSampler, budget: int, announce: Callable[[str], None]) -> int:
    expected, spent = sampler.expected_samples()
    plan = (
        f"{len(sampler.problem.pairs.actions):,} state-action pairs need about {float(f'{expected:.2g}'):,.0f} samples"
    )
    if expected > budget:
        raise PolicySearchError(f"{plan}, over max_steps={budget}; raise that, or width (twice needs a quarter).")
    announce(f"{plan}.")
    return spent


def _solve(model: TabularProblem) -> Solution:
    return best_possible(AutoSolver(), model.mdp, model.objective, model.terminal)


def _assess(
    found: Estimate, solution: Solution, confidence: float, resamples: int, seed: int
) -> tuple[pd.DataFrame, dict[str, float]]:
    """An estimated optimum is partly luck. Where actions truly tie, resampling shows only √2 - 1 of that, so the
    interval's lower end allows for as much, and its upper end for none."""
    model, evidence, mdp = found.model, found.evidence, found.model.model
    value, terminal = exact_score(model, solution).value, model.terminal_rewards(model.list_states())
    optima, support = resample_optimum(
        evidence, mdp, solution, model.objective, model.start_chances, terminal, resamples, seed
    )
    high, low = value + optima.mean() - np.quantile(optima, [(1 - confidence) / 2, (1 + confidence) / 2])
    low -= max(0, optima.mean() - value) / (np.sqrt(2) - 1)
    thin: Array = (evidence.observations < FEW) & ~found.stand_ins
    noise = (support < confidence) | ((np.bincount(mdp.states, thin) > 0) & (np.diff(mdp.first_pair) > 1))
    if found.stand_ins.any() and not model.objective.until_absorption:
        hopeful = _solve(
            replace(
                model, model=replace(mdp, rewards=np.where(found.stand_ins, max(0, mdp.rewards.max()), mdp.rewards))
            )
        )
        high, noise = high + exact_score(model, hopeful).value - value, noise | (hopeful.pairs != solution.pairs)
    observations = np.where(found.stand_ins, 0, evidence.observations)[solution.pairs]
    return pd.DataFrame({"observations": observations, "support": support, "noise": noise}), {
        "estimated_optimum": value,
        "optimum_se": float(optima.std(ddof=1)),
        "optimum_low": float(low),
        "optimum_high": float(high),
        "confidence": confidence,
        "noise_states": int(noise.sum()),
        "thin_pairs": int(thin.sum()),
        "unknown_states": int(found.stand_ins.sum()),
    }


def _unknown_pairs(model: TabularProblem) -> pd.DataFrame:
    real = [action for action, name in enumerate(model.actions.names) if name != UNKNOWN]
    table = with_states(model, {"action": np.array(model.actions.names, object)[real].repeat(model.mdp.n_states)})
    return table[~model.allowed[real].ravel()]
