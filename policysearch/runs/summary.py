"""A result as the entries of result.json, which docs/runs.md explains."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.problem import FiniteProblem, risk_limit
from policysearch.policies import RuleList
from policysearch.runs.scores import Score, best_rule, regret_percent

if TYPE_CHECKING:
    from policysearch.runs.results import Result

FORMAT_VERSION = 2
MOST_LINES = 100  # of a policy's words


class WorstLoss(NamedTuple):
    """The largest V*(s) - V(s), and the state s in words."""

    loss: float | None = None
    state: str | None = None


def summarize(result: "Result") -> dict[str, Any]:
    problem = result.policy.problem
    identity = result.identity
    sample = result.score.sample
    fingerprint = identity.problem if identity.problem and not problem.estimated else problem.fingerprint
    rules = {}
    for name, rule in result.rules.items():
        rules[name] = _score_entries(result, rule) | result.score.gain_on(rule)
        rules[name]["description"] = problem.describe_rule(name)
    return {
        "format_version": FORMAT_VERSION,
        "name": result.name,
        "command": result.command,
        "problem": problem.name,
        "problem_fingerprint": fingerprint,
        "run_id": identity.run_id,
        "variant": identity.variant,
        "estimated_model": problem.estimated,
        "method": result.method,
        "policy": result.policy.name,
        "policy_id": identity.policy if result.command == "evaluate" else None,
        "source": result.policy.source,
        "seed": result.seed,
        **_score_entries(result, result.score),
        "optimum": result.optimum,
        "optimum_sampled": bool(result.best and result.best.sample),
        "worst_state": _worst_loss(result, result.score).state,
        "simulator_steps": result.simulator_steps,
        "seconds": result.seconds,
        "objective": problem.objective.settings() | ({"average": True} if problem.objective.long_run else {}),
        **_risk_entries(result),
        **(sample.summary() if sample else {}),
        **(sample.for_pairing() if sample and sample.mean == result.value else {}),
        **_search_entries(result),
        **({"rule_worths": [worth._asdict() for worth in result.rule_worths]} if result.rule_worths else {}),
        **result.details,
        "repeatable": identity.repeatable and result.details.get("repeatable", True),
        "rules": rules,
        "settings": identity.settings,
    }


def labels_of(result: "Result", title: str, description: list[str]) -> dict[str, Any]:
    """The rest of result.json: the words for readers, and what `compare` and `report` need of the policy."""
    return {
        "title": title,
        "model": result.policy.problem.summary(),
        "whole_runs": isinstance(result.policy.problem, CostlyProblem),
        "description": description[:MOST_LINES],
        "plain_words": result.policy.in_plain_words(),
        "remarks": result.remarks(),
        "policy_limits": result.policy.switch_points(),
    }


def _score_entries(result: "Result", score: Score) -> dict[str, Any]:
    low, high = score.interval or (None, None)
    return {
        "value": score.value,
        "value_se": score.value_se,
        "basis": score.basis,
        "value_low": low,
        "value_high": high,
        "regret_percent": regret_percent(score.value, result.optimum) if score.counts else None,
        "worst_loss": _worst_loss(result, score).loss,
        **(score.risk.entries() if score.risk else {}),
    }


def _risk_entries(result: "Result") -> dict[str, Any]:
    event = result.policy.problem.risk_event
    if event is None:
        return {}
    of_optimum = result.best.risk.value if result.best and result.best.risk else None
    return {"risk_limit": event.risk.settings(), "optimum_risk": of_optimum}


def _worst_loss(result: "Result", score: Score) -> WorstLoss:
    """It is unknown unless the score's values and the optimal ones are both computed and finite."""
    problem = result.policy.problem
    optimal = result.best.solution if result.best else None
    own = score.solution
    if optimal is None or own is None or not isinstance(problem, FiniteProblem):
        return WorstLoss()
    if risk_limit(problem) is not None:  # that holds from the start, so the optimum is not the best in every state
        return WorstLoss()
    if not np.isfinite([own.error_bound, own.values.sum()]).all():
        return WorstLoss()
    losses = optimal.values - own.values
    if losses.max() <= optimal.error_bound + own.error_bound:
        return WorstLoss(loss=0.0)
    return WorstLoss(loss=float(losses.max()), state=problem.describe_state(int(losses.argmax())))


def _search_entries(result: "Result") -> dict[str, Any]:
    """The score of the policy that a search found, and its gain on the best fixed rule."""
    if not result.searched:
        return {}
    policy, score = result.searched
    entries: dict[str, Any] = {"searched_policy": policy.name}
    if isinstance(policy, RuleList):
        entries["rules_used"] = policy.count
    for key, value in _score_entries(result, score).items():
        entries[f"searched_{key}"] = value
    if name := best_rule(result.rules):
        entries["best_rule"] = name
        entries |= score.gain_on(result.rules[name])
    entries["recommends_rule"] = policy is not result.policy
    return entries
