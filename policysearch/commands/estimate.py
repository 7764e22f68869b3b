"""`estimate`: a model from a simulator, from field records or from both, and its optimal policy."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from policysearch.commands.scoring import Scorer, exact_score
from policysearch.core.objective import Objective
from policysearch.core.problem import FiniteProblem, Problem, ProblemSpec, require_listable
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.estimation.doubt import Doubt
from policysearch.estimation.model import UNKNOWN, Estimate, from_records, from_samples, never_left, with_records
from policysearch.estimation.sampling import PairSampler
from policysearch.estimation.trust import assess
from policysearch.formats.account import Account
from policysearch.formats.storage import write_csv
from policysearch.numerics.compute import Array, Progress, use_threads
from policysearch.planning.auto import AutoSolver
from policysearch.planning.solver import Solution, best_possible
from policysearch.policies import Table
from policysearch.problems.files.export import export
from policysearch.problems.files.records import EndState, Records
from policysearch.problems.tabular.end_state import ENDED
from policysearch.problems.tabular.model import TabularProblem
from policysearch.runs.identity import OnStart, identify
from policysearch.runs.results import Result, Score, with_states
from policysearch.simulation.evaluator import step_budget

USUAL_SAMPLES = 5e9
FEW = 5  # observations, which say too little about their own spread to be resampled
FURTHER_SHARE = 0.1  # of the first samples, or a search's usual budget if that is more, goes to close decisions
MOST_ROUNDS = 8
UNDECIDED = "(undecided)"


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
        table.loc[self.details["withheld_states"], ["action", "value"]] = UNDECIDED, np.nan
        return table.rename(columns={name: f"state_{name}" for name in self.trust}).join(self.trust)

    def remarks(self) -> list[str]:
        d = self.details
        lines = [
            f"The estimated optimum is {d['estimated_optimum']:.6g}; its {100 * d['confidence']:g} % interval runs "
            f"from {d['optimum_low']:.6g} to {d['optimum_high']:.6g}.",
            f"In {d['noise_states']:,} of {len(self.trust):,} states the advice may be only sampling noise; policy.csv "
            "marks them.",
        ]
        if not d["bounded_rewards"]:
            lines.append(
                f"An outcome with a chance under {d['missed_outcome_chance']:.2g} may never have been seen. The "
                "interval allows for that, but not for a reward beyond all that were."
            )
        if d["thin_pairs"]:
            lines.append(f"{d['thin_pairs']:,} pairs have under {FEW} observations.")
        if d["unknown_pairs"]:
            lines.append(
                f"{d['unknown_pairs']:,} pairs were never observed, and are not advised; unknown.csv lists them."
            )
        if d["unknown_states"]:
            lines.append(
                f"States that were reached but never left have no known worth: {d['unknown_states']:,}. The advice "
                "takes the worst case for them, and the interval reaches the best."
            )
        if d["withheld_states"]:
            lines.append(f"In {len(d['withheld_states']):,} states no advice is given. {d['withheld_why']}")
        return [*lines, *super().remarks(), "The model is model.npz in the run folder, for problem=file."]

    def write_files(self, folder: Path) -> None:
        export(self.model, folder / "model.npz")
        if self.unknown is not None:
            write_csv(self.unknown, folder / "unknown.csv")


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
    seed: int = 0,
    threads: int | None = None,
    cache_dir: str | Path | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = lambda _: None,
    on_start: OnStart | None = None,
) -> Estimated:
    """With a simulator alone, the policy is scored on that. With records, it can only be scored on the estimate.

    Args:
        width: of every outcome's Clopper-Pearson interval, at which a pair has been sampled enough.
        prior_weight: as how many records of each pair the problem's model counts.
        discount: for records without a problem.
        end_states: the records' states in which nothing more is gained or lost.
        ignore: the records' columns that are no part of the model.
        announce: told what the records hold, and how many samples to expect.
    """
    _check_sources(problem, records, prior_weight, discount)
    check_number("confidence", confidence, 0.5, 1, below=True)
    resamples, seed = check_count("resamples", resamples, 20, 100_000), check_count("seed", seed, 0, 2**63 - 1)
    simulator = None if problem is None else require_listable(problem)
    observed, located = _read(records, simulator, end_states, ignore, announce)
    name = Path(str(records)).stem
    settings = {"width": width, "confidence": confidence, "prior_weight": prior_weight, "discount": discount}
    settings |= {"resamples": resamples, "max_steps": max_steps}
    identity = identify("estimate", simulator, seed, data=observed and observed.content(), label=name, **settings)  # type: ignore[arg-type]
    if on_start:
        on_start(identity)
    with use_threads(threads):
        clock, steps = time.perf_counter(), 0
        if simulator is None:
            assert observed and discount is not None
            found = from_records(observed, Objective.of(discount), name)
        elif observed and isinstance(simulator, TabularProblem):
            found = Estimate.exactly(simulator)
        else:
            sampler = PairSampler(simulator, width, confidence, seed)
            found, steps = _sample(sampler, step_budget(simulator, max_steps, USUAL_SAMPLES), progress, announce)
        if observed and located and prior_weight:
            found = with_records(found, prior_weight, observed, *located)
        model, solution = found.model, _solve(found.model)
        seconds = time.perf_counter() - clock
        advised = solution.pairs if solution.yearly_pairs is None else solution.yearly_pairs
        trust, details = _assess(found, solution, confidence, resamples, seed, from_records=observed is not None)
        if simulator is not None and observed is None:
            scorer = Scorer(simulator, seed, None)
            policy = Table.from_pairs(simulator, advised[..., : simulator.pairs.n_states])
            score = scorer.score(policy)
            best = scorer.optimum(cache_dir)
            rules = scorer.rules()
            details |= _headline(score, details, simulator)
        else:
            policy = Table.from_pairs(model, advised)
            best = None
            rules = {}
            interval = (details["optimum_low"], details["optimum_high"]) if confidence == 0.95 else None
            score = Score(details["estimated_optimum"], details["optimum_se"], "estimated", interval, solution)
    unknown = _unknown_pairs(found) if simulator is None else None
    return Estimated(
        command="estimate",
        method="samples" if observed is None else "records" if simulator is None else "update",
        identity=identity,
        policy=policy,
        score=score,
        best=best,
        rules=rules,
        seed=seed,
        simulator_steps=steps,
        seconds=seconds,
        details=details | {"unknown_pairs": 0 if unknown is None else len(unknown)},
        model=model,
        trust=trust,
        unknown=unknown,
    )


def _headline(score: Score, details: dict[str, Any], simulator: Problem) -> dict[str, float]:
    """The policy's own score is the estimated optimum. Its interval is cut to what an episode can return, and then
    widened to hold that score."""
    least, most = simulator.return_range() or (-np.inf, np.inf)
    return {
        "estimated_optimum": score.value,
        "optimum_low": min(max(details["optimum_low"], least), score.value),
        "optimum_high": max(min(details["optimum_high"], most), score.value),
    }


def _read(
    path: str | Path | None,
    problem: FiniteProblem | None,
    end_states: Any,
    ignore: Sequence[str] | None,
    announce: Callable[[str], None],
) -> tuple[Records | None, tuple[Array, Array] | None]:
    """The records, and each one's pair and next state in the problem."""
    if path is None:
        if end_states is not None or ignore is not None:
            raise PolicySearchError("end_states and ignore are for field records; add records=FILE, or leave them out.")
        return None, None
    ends = end_states if isinstance(end_states, list | tuple) else [] if end_states is None else [end_states]
    account = Account(ignore, "ignore")
    records = Records.read(path, account, ends)
    located = records.in_problem(problem) if problem else None
    if problem is None:
        records.on_their_own()  # which notes how the variables are read
    announce("; ".join([f"{len(records.actions):,} records", *account.close()]))
    return records, located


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


def _sample(
    sampler: PairSampler, budget: int, progress: Progress | None, announce: Callable[[str], None]
) -> tuple[Estimate, int]:
    """Every pair until its intervals are narrow, and then more of those whose unseen outcomes could change the advice.
    Returns the steps too."""
    problem, (expected, pilot) = sampler.problem, sampler.expected_samples()
    plan = f"{len(problem.pairs.actions):,} state-action pairs need about {float(f'{expected:.2g}'):,.0f} samples"
    if expected > budget:
        raise PolicySearchError(f"{plan}, over max_steps={budget}; raise that, or width (twice needs a quarter).")
    announce(f"{plan}.")
    evidence = sampler.sample(progress)
    first = evidence.observations.sum()
    limit = min(budget - pilot, first + max(FURTHER_SHARE * first, step_budget(problem, None)))
    for turn in range(1, MOST_ROUNDS + 2):
        found = from_samples(problem, evidence)
        doubt = Doubt.of(found, _solve(found.model), sampler.confidence)
        more = doubt.more_samples(limit - evidence.observations.sum())
        if turn > MOST_ROUNDS or not more.any():
            break
        pairs = doubt.kept[more > 0]
        evidence = evidence.with_more(pairs, sampler.sample_more(pairs, more[more > 0], turn))
    return found, pilot + int(evidence.observations.sum())


def _solve(model: TabularProblem) -> Solution:
    return best_possible(AutoSolver(), model.mdp, model.objective, model.terminal)


def _assess(
    found: Estimate, solution: Solution, confidence: float, resamples: int, seed: int, *, from_records: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The columns for policy.csv, and the entries for result.json."""
    model = found.model
    mdp = found.model.model
    observations = found.evidence.observations
    value = exact_score(model, solution).value
    trust = assess(Doubt.of(found, solution, confidence), model.start_chances, resamples, seed, unbiased=from_records)
    observed, has_choice = ~found.stand_ins & ~found.certain, np.diff(mdp.first_pair) > 1
    thin: Array = (observations < FEW) & observed
    withheld, hope = _hanging(found, solution)
    why = never_left(model, np.array([hope.state])) if withheld.any() else None
    if why and withheld[has_choice].all():
        raise why
    noise = (trust.support < confidence) | trust.fragile | ((np.bincount(mdp.states, thin) > 0) & has_choice) | withheld
    columns = {"observations": (observations * observed)[solution.pairs], "support": trust.support, "noise": noise}
    low, high = trust.low, trust.high + hope.gain
    return pd.DataFrame(columns), {
        "estimated_optimum": value if trust.unbiased is None else float(np.clip(trust.unbiased, low, high)),
        "model_optimum": value,
        "optimum_se": trust.standard_error,
        "optimum_low": low,
        "optimum_high": high,
        "confidence": confidence,
        "bounded_rewards": found.known_rewards is not None,
        "missed_outcome_chance": float(min(1, 3 / observations[observed].min())),
        "noise_states": int(noise.sum()),
        "thin_pairs": int(thin.sum()),
        "unknown_states": int(found.stand_ins.sum()),
        "withheld_states": np.flatnonzero(withheld).tolist(),
        "withheld_why": why and str(why),
    }


class Hope(NamedTuple):
    """What the states that no record leaves could add at best."""

    gain: float  # to the optimum
    state: int  # the one of them that the better policy is likeliest to enter


def _hanging(found: Estimate, solution: Solution) -> tuple[Array, Hope]:
    """The states whose advice would be another if those that were never left were the best, and not the worst."""
    model, mdp = found.model, found.model.model
    if not found.stand_ins.any():
        return np.zeros(mdp.n_states, bool), Hope(0.0, 0)
    hopeful = replace(mdp, rewards=np.where(found.stand_ins, max(0, found.reward_range()[1]), mdp.rewards))
    other = _solve(replace(model, model=hopeful))
    q = hopeful.q_values(other.values, model.objective.discount)
    hanging = q[solution.pairs] < q[other.pairs] - 4 * other.error_bound
    entered = mdp.transitions[other.pairs[hanging]].sum(axis=0)[mdp.states[found.stand_ins]]
    gain = float(model.start_chances @ (other.values - solution.values))
    return hanging, Hope(gain, int(mdp.states[found.stand_ins][entered.argmax()]))


def _unknown_pairs(found: Estimate) -> pd.DataFrame:
    model = found.model
    real = [action for action, name in enumerate(model.actions.names) if name not in (UNKNOWN, ENDED)]
    table = with_states(model, {"action": np.array(model.actions.names, object)[real].repeat(model.mdp.n_states)})
    running = np.bincount(model.model.states, found.certain) == 0
    return table[(~model.allowed[real] & running).ravel()]
