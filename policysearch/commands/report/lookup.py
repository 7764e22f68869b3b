"""A policy that is too long for a few rules, as a table to look an action up in."""

from itertools import groupby

import pandas as pd

MOST_ROWS = 130
MOST_RANGES = 40  # in one row


def lookup_table(policy: pd.DataFrame) -> pd.DataFrame | None:
    """From policy.csv or policy_by_year.csv as text. None if it would be too long to read.

    With one variable, a row gives the ranges of that for each action, and years that are alike share one.
    """
    variables = list(policy.columns[: policy.columns.get_loc("action")])
    is_yearly = len(variables) > 1 and variables[0] == "year"
    if len(variables) - is_yearly != 1:
        return policy[[*variables, "action"]] if len(policy) <= MOST_ROWS else None
    variable = variables[-1]
    if not is_yearly:
        ranges = _ranges(policy, variable)
        return pd.DataFrame(ranges, columns=[variable, "action"]) if len(ranges) <= MOST_ROWS else None

    by_year = {year: _ranges(rows, variable) for year, rows in policy.groupby("year", sort=False)}
    if max(map(len, by_year.values())) > MOST_RANGES:
        return None
    rows = []
    for ranges, years in groupby(by_year, key=by_year.__getitem__):
        rows.append((_span(list(years)), " | ".join(f"{values}: {action}" for values, action in ranges)))
    return pd.DataFrame(rows, columns=["year", f"{variable}: action"]) if len(rows) <= MOST_ROWS else None


def _ranges(rows: pd.DataFrame, variable: str) -> list[tuple[str, str]]:
    """Neighbouring numbers with one action are joined. Labels have no order, and are listed."""
    numbers = pd.to_numeric(rows[variable], errors="coerce")
    if numbers.isna().any():
        return [(", ".join(own[variable]), action) for action, own in rows.groupby("action", sort=False)]
    ordered = rows.loc[numbers.sort_values().index]
    pairs = zip(ordered[variable], ordered["action"], strict=True)
    return [(_span([value for value, _ in run]), action) for action, run in groupby(pairs, key=lambda pair: pair[1])]


def _span(values: list[str]) -> str:
    return values[0] if len(values) == 1 else f"{values[0]} to {values[-1]}"
