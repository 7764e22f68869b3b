"""The figures of a result.json in plain words. `run` is its content."""

from collections.abc import Iterator

import pandas as pd

from policysearch.core.risk import RiskLimit
from policysearch.core.text import counted, plain_number, round_number
from policysearch.runs.best_known import Run
from policysearch.runs.outlooks import THIS_POLICY
from policysearch.runs.remarks import LONG_RUN_IS_FAR
from policysearch.runs.scores import counts
from policysearch.simulation.outlook import IN_EVENT

USUAL = "the usual practice"
NEGLIGIBLE_PERCENT = 0.005
MOST_PERCENT = 500  # beyond which a gain is not given as a share


def risk_of(run: Run) -> RiskLimit | None:
    return RiskLimit(**run["risk_limit"]) if "risk_limit" in run else None


def percent(share: float) -> str:
    return f"{100 * share:.3g}\N{NO-BREAK SPACE}%"


def meaning_of_score(run: Run) -> str:
    objective = run["objective"]
    discount, horizon = objective["discount"], objective["horizon"]
    if objective.get("average"):
        return "The score is the reward that the model gives in an average year, in the long run. Higher is better."
    if is_whole_run(run):
        return "The score is what a run of the model returns, on average. Higher is better."
    if horizon:
        years = f"over {counted(horizon, 'year')}"
    elif discount < 1:
        years = "over all years to come"
    else:
        years = "until the end"
    weights = f", with each year counting {percent(discount)} as much as the one before" if discount < 1 else ""
    costs = " It is negative where costs and damage outweigh any gains." if run["value"] < 0 else ""
    return (
        f"The score is the model's reward added up {years}{weights}, and averaged over luck. Higher is better.{costs}"
    )


def is_whole_run(run: Run) -> bool:
    """Whether the model is a program, which gives one number and has no years."""
    return bool(run.get("whole_runs"))


def in_short(run: Run) -> Iterator[str]:
    """What the policy scores, gains, loses and risks."""
    yield f"This policy scores {_with_interval(run['value'], run.get('value_low'), run.get('value_high'))}."
    yield from _gains(run)
    yield _loss(run)
    if risk := risk_of(run):
        yield risk_in_words(run, risk)
    yield from (remark for remark in run["remarks"] if remark.startswith(LONG_RUN_IS_FAR))


def _with_interval(value: float, low: float | None, high: float | None) -> str:
    if low is None or high is None or low == high:
        return plain_number(value)
    return f"{plain_number(value)} (very likely {plain_number(low)} to {plain_number(high)})"


def _gains(run: Run) -> Iterator[str]:
    """On the first fixed rule, and on the best one if that is another."""
    rules = {name: rule for name, rule in run["rules"].items() if name != run["policy"]}
    if run["policy"] in run["rules"]:
        yield f"It is one of the model's own fixed rules, {run['policy']}."
    elif not rules:
        yield "The model names no usual practice to compare it with."
    allowed = [name for name in rules if counts(rules[name])]
    for name in dict.fromkeys([*list(rules)[:1], *sorted(allowed, key=lambda name: -rules[name]["value"])[:1]]):
        yield _gain_on(run, name, rules[name])


def _gain_on(run: Run, name: str, rule: Run) -> str:
    rival = USUAL if name == USUAL else f"the fixed rule {name}"
    if rule.get("description") and not rule["description"].startswith("the fixed rule"):
        rival += f" ({rule['description']})"
    gain = run["value"] - rule["value"]
    low, high = rule.get("gain_low"), rule.get("gain_high")
    risk = risk_of(run)
    breach = f", which {_verdict(rule, risk)} the limit on risk" if risk and not counts(rule) else ""
    is_unclear = low is not None and high is not None and low <= 0 <= high
    if is_unclear or abs(gain) <= 1e-6 * abs(rule["value"]):
        return f"It cannot be told apart from {rival}{breach}."
    if gain < 0 and low is not None and high is not None:
        low, high = -high, -low
    share = ""
    if abs(gain) < MOST_PERCENT / 100 * abs(rule["value"]):
        share = f", or {percent(abs(gain / rule['value']))},"
    side = "better" if gain > 0 else "worse"
    return f"That is {_with_interval(abs(gain), low, high)}{share} {side} than {rival}{breach}."


def _loss(run: Run) -> str:
    risk = risk_of(run)
    best = "the best possible policy" + (" within the limit on risk" if risk and risk.limit is not None else "")
    if run["optimum"] is None:
        return f"The score of {best} is not known, and may be higher."
    if run.get("optimum_sampled") or run.get("estimated_model"):
        best += ", as far as that can be estimated"
    if not counts(run):
        return f"The score of {best} is {plain_number(run['optimum'])}."
    loss = run["optimum"] - run["value"]
    if loss <= max(NEGLIGIBLE_PERCENT / 100 * abs(run["optimum"]), run.get("error_bound", 0)):
        return f"It scores as well as {best}."
    share = f", or {percent(loss / abs(run['optimum']))}," if run["optimum"] else ""
    return f"It falls {plain_number(loss)}{share} short of {best}."


def risk_in_words(run: Run, risk: RiskLimit) -> str:
    amount = percent(run["risk"])
    if run["risk_high"] is not None:
        amount += f" (very likely {percent(run['risk_low'])} to {percent(run['risk_high'])})"
    words = f"{amount} of years are expected to have {risk.event}."
    if risk.measure == "ever":
        words = f"The chance that any year has {risk.event} is {amount}."
    if risk.limit is None:
        return words
    return f"{words} That {_verdict(run, risk)} the limit of {percent(risk.limit)}."


def _verdict(score: Run, risk: RiskLimit) -> str:
    if counts(score):
        return "is within"
    return "may be over" if risk.allows(score["risk"]) else "is over"


def worst_year(outlook: pd.DataFrame, risk: RiskLimit) -> str | None:
    """A sentence on the year that is likeliest to be in the event, where a share of the years hides it."""
    rows = outlook[(outlook["policy"] == THIS_POLICY) & (outlook["measure"] == IN_EVENT.format(risk.event))]
    if risk.measure == "ever" or not rows["mean"].any():
        return None
    worst = rows.iloc[rows["mean"].argmax()]
    chance = percent(round_number(worst["mean"], worst["mean"], 2))
    return f"Single years differ: the chance is highest in year {worst['year']}, at about {chance}."


def comparison(run: Run) -> pd.DataFrame:
    """A row for the policy, each fixed rule and the best possible."""
    risk = risk_of(run)
    scores = {"This policy": run}
    if run.get("randomizes"):
        plain = {"value": run["plain_value"], "risk": run["plain_risk"]}
        scores["The plain policy"] = plain | {"description": "the best that was found with nothing left to chance"}
    scores |= {name: rule for name, rule in run["rules"].items() if name != run["policy"]}
    if run["optimum"] is not None:
        best = {"value": run["optimum"], "risk": run.get("optimum_risk"), "description": "the optimum of the model"}
        scores["The best possible"] = best
    rows = []
    for name, score in scores.items():
        row = {"Policy": name, "Score": plain_number(score["value"])}
        if risk and score.get("risk") is not None:
            row["Risk"] = percent(score["risk"]) + (
                "" if counts(score) else f", which {_verdict(score, risk)} the limit"
            )
        rows.append(row | {"What it does": "see above" if score is run else score.get("description", "")})
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def spread_of_scores(run: Run) -> str | None:
    if "return_p10" not in run:
        return None
    return (
        f"Luck moves the score: in 8 of 10 simulated futures it lies from {plain_number(run['return_p10'])} to "
        f"{plain_number(run['return_p90'])}, and the worst tenth of them average {plain_number(run['worst_tenth'])}."
    )


def how_sure(run: Run) -> Iterator[str]:
    if run["basis"] == "sampled":
        futures = f"{run['episodes']:,} simulated futures" if "episodes" in run else "simulated futures"
        yield f'The scores are averages over {futures}. "Very likely" marks a 95 % confidence interval.'
    else:
        yield "The scores are computed from the model, with no sampling error."
    if run.get("estimated_model") or run["basis"] == "estimated":
        yield "The model is itself an estimate from limited data, so the true scores may be lower."
    yield "Every figure holds only as far as the model is right. None allows for errors in the model itself."
    if not is_whole_run(run):
        yield "A year is one step of the model. The policy is followed in every year, on what is observed in that year."
