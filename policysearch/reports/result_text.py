"""A run's result in the terminal or a notebook. `summary` is the content of its result.json."""

from collections.abc import Iterator, Mapping
from textwrap import shorten
from typing import Any

import pandas as pd

from policysearch.core.risk import RiskLimit
from policysearch.core.text import counted
from policysearch.reports.console import cell_text, print_table, say
from policysearch.reports.page import Page

Entries = Mapping[str, Any]  # a summary, or the part of one that scores a policy

FRAME_COLUMNS = (
    "policy",
    "value",
    "value_low",
    "value_high",
    "basis",
    "regret_percent",
    "risk",
    "risk_low",
    "risk_high",
    "within_limit",
)
MOST_LINES = 44  # of a policy's description


def print_result(summary: Entries, best_known: Entries | None = None) -> None:
    """Print the recommended policy, a table of values, and the sentences that qualify them.

    Args:
        best_known: the score of the best run on the same episodes, with this one's gain on it, its `name`, whether it
            `is_this` one, the number of runs that were `compared`, and the values of those `left_out`.
    """
    description = summary["description"]
    if description:
        say(f"\n{_policy_heading(summary)}")
    for line in description[:MOST_LINES]:
        say(f"  {line}")
    if len(description) > MOST_LINES:
        say("  ... and more, in policy.txt")
    columns = _score_columns(summary, best_known)
    print_table(list(columns), list(zip(*columns.values(), strict=True)))
    for line in _notes(summary, best_known):
        say(line)


def result_page(summary: Entries) -> Page:
    """The same for a notebook."""
    page = Page(summary["title"])
    page.heading(f"{summary['title']}: {summary['name']}", level=4)
    if summary["description"]:
        page.lines(summary["description"][:MOST_LINES])
    page.table(pd.DataFrame(_score_columns(summary, best_known=None)))
    page.items(_notes(summary, best_known=None))
    return page


def score_frame(summary: Entries) -> pd.DataFrame:
    """The table's numbers, with a row for each policy and the headings of result.json."""
    frame = pd.DataFrame([{**score, "policy": name} for name, score in _score_rows(summary)])
    frame = frame[[column for column in FRAME_COLUMNS if column in frame]].set_index("policy")
    return frame.astype(dict.fromkeys(frame.columns.difference(["basis", "within_limit"]), float))


def _policy_heading(summary: Entries) -> str:
    return f"Policy, the fixed rule {summary['policy']}:" if summary.get("recommends_rule") else "Policy:"


def _notes(summary: Entries, best_known: Entries | None) -> list[str]:
    return [*_verdicts(summary), *_best_known_notes(best_known), *_sampling_notes(summary), *summary["remarks"]]


def _score_columns(summary: Entries, best_known: Entries | None) -> dict[str, list[str]]:
    named_scores = _score_rows(summary)
    if best_known:
        named_scores.append(("best known", best_known))
    names, scores = zip(*named_scores, strict=True)
    columns = {
        "policy": list(names),
        "value": [f"{score['value']:z#.7g}" for score in scores],
        "95 % interval": [_interval_text(score) for score in scores],
    }
    limit = summary.get("risk_limit", {}).get("limit")
    if "risk" in summary:
        columns["risk"] = [risk_text(score, limit) for score in scores]
    if summary["optimum"] is not None:
        columns["regret"] = [_format_or_blank("{:z.2f} %", score["regret_percent"]) for score in scores]
    if summary["optimum"] is not None and not summary.get("optimum_sampled"):
        if limit is None:
            columns["worst loss"] = [_format_or_blank("{:z,.4g}", score["worst_loss"]) for score in scores]
    elif len(scores) > 1:
        columns["the first's gain (95 %)"] = [_gain_text(score) if "gain" in score else "" for score in scores]
    return columns


def risk_text(score: Entries, limit: float | None) -> str:
    """A score's risk, with any interval, and how it stands to the limit unless it is within that."""
    if score.get("risk") is None:
        return ""
    text = f"{score['risk']:.3g}"
    if score.get("risk_high") is not None:
        text += f" ({score['risk_low']:.3g} to {score['risk_high']:.3g})"
    if limit is not None and score.get("within_limit") is False:
        text += ", over the limit" if score["risk"] > limit else ", perhaps over the limit"
    return text


def _score_rows(summary: Entries) -> list[tuple[str, Entries]]:
    """The recommended policy, any that a search found instead, the fixed rules and the optimum, with their names."""
    recommended = {key: value for key, value in summary.items() if not key.startswith("gain")}
    rows: list[tuple[str, Entries]]
    if summary.get("recommends_rule"):
        rows = [(f"{summary['policy']} (recommended)", recommended), (summary["name"], _searched_score(summary))]
        rows += [(name, score) for name, score in summary["rules"].items() if name != summary["policy"]]
    else:
        rows = [(summary["name"], recommended), *summary["rules"].items()]
    if summary.get("randomizes"):
        regret = 100 * (summary["value"] - summary["plain_value"]) / (abs(summary["value"]) or 1)
        plain = {"value": summary["plain_value"], "risk": summary["plain_risk"], "regret_percent": regret}
        rows.insert(1, ("the plain policy", recommended | plain))
    if summary["optimum"] is not None:
        basis = "estimated" if summary["estimated_model"] else "exact"
        best = {"value": summary["optimum"], "basis": basis, "value_low": None, "regret_percent": 0, "worst_loss": 0}
        if "risk" in summary:
            best["risk"] = summary["optimum_risk"]
            best["within_limit"] = None if summary["within_limit"] is None else True
        if summary.get("optimum_sampled"):
            rows.append(("optimum (estimated)", best | {"basis": "grid", "worst_loss": None}))
        else:
            rows.append(("optimum", best))
    return rows


def _searched_score(summary: Entries) -> Entries:
    """The score of the policy that a search found. Its gain is turned round, to be the recommended rule's on it."""
    score = {key.removeprefix("searched_"): value for key, value in summary.items() if key.startswith("searched_")}
    score["gain"] = -summary["gain"]
    score["gain_low"] = _negated(summary["gain_high"])
    score["gain_high"] = _negated(summary["gain_low"])
    return score


def _negated(value: float | None) -> float | None:
    return None if value is None else -value


def _format_or_blank(form: str, value: float | None) -> str:
    return "" if value is None else form.format(value)


def _interval_text(score: Entries) -> str:
    if score["value_low"] is not None:
        return f"{score['value_low']:z.5g} to {score['value_high']:z.5g}"
    if score["basis"] == "sampled":
        return f"none; standard error {score['value_se']:.2g}" if score["value_se"] else "none; sampled"
    return {"exact": "exact", "estimated": "in the estimate", "grid": "from a grid"}[score["basis"]]


def _gain_text(score: Entries) -> str:
    sign = "+" if score["gain"] >= 0 else ""
    gain = sign + cell_text(score["gain"])
    if score["gain_low"] is None:
        return gain
    return f"{gain} ({cell_text(score['gain_low'])} to {cell_text(score['gain_high'])})"


def _verdicts(summary: Entries) -> Iterator[str]:
    """Sentences on how the policy compares with the best rule and with the optimum."""
    if "risk_limit" in summary:
        risk = RiskLimit(**summary["risk_limit"])
        yield f"The risk is {risk}{'' if risk.limit is None else f', and its limit is {risk.limit:g}'}."
    if summary.get("searched_within_limit") is False:
        yield "The search found no policy of its own that is shown to be within the limit."
    elif rule := summary.get("best_rule"):
        value = summary["rules"][rule]["value"]
        share = f", or {100 * summary['gain'] / abs(value):+z.2f} %" if value else ""
        yield f"On the best fixed rule, {rule}, the search gains {_gain_text(summary)}{share}."
    if summary.get("recommends_rule"):
        yield "So that rule is recommended. What the search found is searched_policy.json in the run folder."
    if summary["worst_state"] and summary["command"] != "reduce":
        yield f"The regret is from the start. The worst loss is from the state {shorten(summary['worst_state'], 200)}."
    if "error_bound" in summary:
        truth = "its value in the estimated model" if summary["estimated_model"] else "the true one"
        if summary.get("risk_price"):
            yield f"No policy within the limit earns over {summary['error_bound']:.2g} more."
        else:
            yield f"Every state's value is within {summary['error_bound']:.2g} of {truth}."


def _best_known_notes(best: Entries | None) -> Iterator[str]:
    if not best:
        return
    runs = f"the best of {counted(best['compared'], 'run')} on these episodes"
    if not best["is_this"]:
        whose = f"that of {best['name']}, {runs}{_lag_text(best)}"
    elif best["compared"] == 1:
        whose = "this run's, as no other was scored on these episodes"
    else:
        whose = f"this run's, {runs}"
    yield f"The optimum is unknown, and may be higher. The best known value is {whose}."
    if others := best["left_out"]:
        higher = f" One of them reached {cell_text(max(others))}." if max(others) > best["value"] else ""
        yield f"That leaves out {counted(len(others), 'run')} with other `episodes` or another `seed`.{higher}"


def _lag_text(best: Entries) -> str:
    if best["gain_high"] is not None and best["gain_high"] >= 0:
        return ", but the episodes cannot tell the two apart"
    return f", and this one is {100 * abs(best['gain'] / best['value']):.2f} % below it" if best["value"] else ""


def _sampling_notes(summary: Entries) -> Iterator[str]:
    """Sentences on the spread of the episodes, and on what they could have missed."""
    if "episodes" not in summary:
        return
    outcome = "mean reward" if "long_run_reached" in summary else "return"
    yield (
        f"Over {summary['episodes']:,} episodes, the median {outcome} is {summary['return_median']:.5g}, the middle "
        f"80 % run from {summary['return_p10']:.5g} to {summary['return_p90']:.5g}, and the worst tenth average "
        f"{summary['worst_tenth']:.5g}."
    )
    if summary["basis"] != "sampled":
        return
    allowed_for = summary["bounded"] and summary["value_low"] is not None
    allowance = "the interval allows for one" if allowed_for else "the figures above cannot allow for one"
    yield f"They could have missed an event with a chance under {summary['missed_chance']:.2g} an episode; {allowance}."
    if "long_run_reached" in summary:
        verdict = (
            "by then it had settled"
            if summary["long_run_reached"]
            else "it was still changing, so the long run may differ"
        )
        yield f"The reward is averaged over steps {summary['horizon'] // 4 + 1:,} to {summary['horizon']:,}; {verdict}."
    elif summary["bias_bound"] is None:
        yield f"Episodes stop after {summary['horizon']:,} steps, by which the discounted rewards had died away."
    elif summary["bias_bound"]:
        bound = summary["bias_bound"]
        yield f"Episodes stop after {summary['horizon']:,} steps, which moves the mean by at most {bound:.2g}."
