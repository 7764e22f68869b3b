"""How far an estimate can be trusted, as columns for policy.csv, entries for result.json, and unknown.csv."""

from typing import Any

import numpy as np
import pandas as pd

from policysearch.commands.scoring import exact_score
from policysearch.core.variables import ENDED
from policysearch.estimation.bootstrap import bootstrap
from policysearch.estimation.confidence_set import ConfidenceSet
from policysearch.estimation.model import UNKNOWN, EmpiricalModel, never_left_error
from policysearch.estimation.never_left import best_case
from policysearch.planning.solution import Solution
from policysearch.runs.results import with_states

FEW_OBSERVATIONS = 5  # fewer say too little about their own spread to be resampled


def assess(
    empirical: EmpiricalModel, solution: Solution, *, confidence: float, resamples: int, seed: int, unbiased: bool
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The columns for policy.csv, and the entries for result.json.

    Advice is withheld where it depends on the worth of a state that no record leaves. If that is so in every state
    with a choice, it is an error.

    Args:
        unbiased: whether `estimated_optimum` is corrected for the bias of choosing the best-looking actions.
    """
    problem = empirical.problem
    mdp = empirical.mdp
    observations = empirical.counts.observations
    observed = empirical.observed
    model_optimum = exact_score(problem, solution).value
    confidence_set = ConfidenceSet.of(empirical, solution, confidence)
    resampled = bootstrap(confidence_set, problem.start_chances, resamples, seed, unbiased=unbiased)

    has_choice = np.diff(mdp.first_pair) > 1
    at_best = best_case(empirical, solution)
    withheld = at_best.advice_changes
    withheld_why = None
    if withheld.any():
        error = never_left_error(problem, at_best.state)
        if withheld[has_choice].all():
            raise error
        withheld_why = str(error)

    is_thin = (observations < FEW_OBSERVATIONS) & observed
    has_thin_pair = np.bincount(mdp.states, weights=is_thin) > 0
    may_be_noise = (resampled.support < confidence) | resampled.fragile | (has_thin_pair & has_choice) | withheld
    columns = {
        "observations": (observations * observed)[solution.pairs],
        "support": resampled.support,
        "noise": may_be_noise,
    }

    low = resampled.low
    high = resampled.high + at_best.gain
    optimum = model_optimum if resampled.unbiased is None else float(np.clip(resampled.unbiased, low, high))
    details = {
        "estimated_optimum": optimum,
        "model_optimum": model_optimum,
        "optimum_se": resampled.standard_error,
        "optimum_low": low,
        "optimum_high": high,
        "confidence": confidence,
        "bounded_rewards": empirical.known_rewards is not None,
        "missed_outcome_chance": float(min(1, 3 / observations[observed].min())),  # the rule of three
        "noise_states": int(may_be_noise.sum()),
        "thin_pairs": int(is_thin.sum()),
        "unknown_states": int(empirical.placeholders.sum()),
        "withheld_states": np.flatnonzero(withheld).tolist(),
        "withheld_why": withheld_why,
    }
    return pd.DataFrame(columns), details


def unknown_pairs(empirical: EmpiricalModel) -> pd.DataFrame:
    """A row for each state and action that no record shows."""
    problem = empirical.problem
    names = problem.actions.names
    real_actions = [action for action, name in enumerate(names) if name not in (UNKNOWN, ENDED)]
    action_column = np.array(names, object)[real_actions].repeat(problem.mdp.n_states)
    every_pair = with_states(problem, {"action": action_column})
    is_end_state = np.bincount(empirical.mdp.states, weights=empirical.absorbing) > 0
    is_unknown = ~problem.allowed[real_actions] & ~is_end_state  # (actions, states)
    return every_pair[is_unknown.ravel()]
