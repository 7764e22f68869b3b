"""What the terminal shows. Users' text is never read as markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from textwrap import shorten
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

MOST_LINES = 24  # of a policy's description


def say(text: str = "") -> None:
    Console().print(Text(text), soft_wrap=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], words: Sequence[bool] = (True,)) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for i, name in enumerate(header):
        table.add_column(Text(name), justify="left" if any(words[i : i + 1]) else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)


def cell_text(cell: Any) -> str:
    if pd.isna(cell) or isinstance(cell, str | bool):
        return "" if pd.isna(cell) else str(cell)
    return f"{cell:z,.5g}" if abs(cell) < 1e5 else f"{cell:,.0f}"


def print_frame(title: str, frame: pd.DataFrame) -> None:
    """Nothing, if it is empty."""
    if len(frame):
        say(title)
        words = [not pd.api.types.is_numeric_dtype(kind) for kind in frame.dtypes]
        print_table(
            list(frame.columns), [[cell_text(cell) for cell in row] for row in frame.itertuples(index=False)], words
        )


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int, str], None]]:
    """A bar on a terminal, and a line for each tenth of the work in a log."""
    console, tenths = Console(stderr=True), 0
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    remark_column = TextColumn("{task.fields[remark]}", markup=False)
    with Progress(*columns, remark_column, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None, remark="")

        def update(done: int, total: int, remark: str) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total, remark=remark)
            if not console.is_terminal and 10 * done // total > tenths:
                tenths = 10 * done // total
                console.print(Text(f"{label} [{'#' * tenths:<10}] {done / total:4.0%} {remark}"), soft_wrap=True)

        yield update


def print_result(summary: Mapping[str, Any]) -> None:
    """The closing table: the recommended policy, any that a search found instead, the fixed rules and the optimum."""
    if description := summary["description"]:
        say(f"\nPolicy, the fixed rule {summary['policy']}:" if summary.get("recommends_rule") else "\nPolicy:")
        for line in description[:MOST_LINES]:
            say(f"  {line}")
        if len(description) > MOST_LINES:
            say("  ... and more, in policy.txt")
    _print_scores(summary)
    for line in (*_verdicts(summary), *_sampling(summary), *summary["remarks"]):
        say(line)


def _print_scores(summary: Mapping[str, Any]) -> None:
    own = {key: value for key, value in summary.items() if not key.startswith("gain")}
    scores = [(summary["name"], own), *summary["rules"].items()]
    if summary.get("recommends_rule"):
        searched = {key.removeprefix("searched_"): x for key, x in summary.items() if key.startswith("searched_")}
        searched |= {
            "gain": -summary["gain"],
            "gain_low": _minus(summary["gain_high"]),
            "gain_high": _minus(summary["gain_low"]),
        }
        others = [(name, score) for name, score in scores[1:] if name != summary["policy"]]
        scores = [(f"{summary['policy']} (recommended)", own), (summary["name"], searched), *others]
    columns = {"policy": [name for name, _ in scores]}
    if summary["optimum"] is not None:
        basis = "estimated" if summary["estimated_model"] else "exact"
        best = {"value": summary["optimum"], "basis": basis, "value_low": None, "regret_percent": 0, "worst_loss": 0}
        scores.append(("optimum", best))
        columns["policy"].append("optimum")
    columns["value"] = [f"{score['value']:z#.7g}" for _, score in scores]
    columns["95 % interval"] = [_certainty(score) for _, score in scores]
    if summary["optimum"] is not None:
        columns["regret"] = [_or_blank("{:z.2f} %", score["regret_percent"]) for _, score in scores]
        columns["worst loss"] = [_or_blank("{:z,.4g}", score["worst_loss"]) for _, score in scores]
    elif len(scores) > 1:
        columns["the first's gain (95 %)"] = [_gain(score) if "gain" in score else "" for _, score in scores]
    print_table(list(columns), list(zip(*columns.values(), strict=True)))


def _minus(value: float | None) -> float | None:
    return None if value is None else -value


def _or_blank(form: str, value: float | None) -> str:
    return "" if value is None else form.format(value)


def _certainty(score: Mapping[str, Any]) -> str:
    if score["value_low"] is not None:
        return f"{score['value_low']:z.5g} to {score['value_high']:z.5g}"
    if score["basis"] == "sampled":
        return f"none; standard error {score['value_se']:.2g}" if score["value_se"] else "none; sampled"
    return "exact" if score["basis"] == "exact" else "in the estimate"


def _gain(score: Mapping[str, Any]) -> str:
    sign = "+" if score["gain"] >= 0 else ""
    gain = sign + cell_text(score["gain"])
    if score["gain_low"] is None:
        return gain
    return f"{gain} ({cell_text(score['gain_low'])} to {cell_text(score['gain_high'])})"


def _verdicts(summary: Mapping[str, Any]) -> Iterator[str]:
    if rule := summary.get("best_rule"):
        value = summary["rules"][rule]["value"]
        share = f", or {100 * summary['gain'] / abs(value):+z.2f} %" if value else ""
        yield f"On the best fixed rule, {rule}, the search gains {_gain(summary)}{share}."
    if summary.get("recommends_rule"):
        yield "So that rule is recommended. What the search found is searched_policy.json in the run folder."
    if summary["worst_state"] and summary["command"] != "reduce":
        yield f"The regret is from the start. The worst loss is from the state {shorten(summary['worst_state'], 200)}."
    if "error_bound" in summary:
        truth = "its value in the estimated model" if summary["estimated_model"] else "the true one"
        yield f"Every state's value is within {summary['error_bound']:.2g} of {truth}."


def _sampling(summary: Mapping[str, Any]) -> Iterator[str]:
    if "episodes" not in summary:
        return
    yield (
        f"Over {summary['episodes']:,} episodes, the median return is {summary['return_median']:.5g}, the middle "
        f"80 % run from {summary['return_p10']:.5g} to {summary['return_p90']:.5g}, and the worst tenth average "
        f"{summary['worst_tenth']:.5g}."
    )
    if summary["basis"] != "sampled":
        return
    allowed_for = summary["bounded"] and summary["value_low"] is not None
    allowance = "the interval allows for one" if allowed_for else "the figures above cannot allow for one"
    yield f"They could have missed an event with a chance under {summary['missed_chance']:.2g} an episode; {allowance}."
    if summary["bias_bound"] is None:
        yield f"Episodes stop after {summary['horizon']:,} steps, by which the discounted rewards had died away."
    elif summary["bias_bound"]:
        bound = summary["bias_bound"]
        yield f"Episodes stop after {summary['horizon']:,} steps, which moves the mean by at most {bound:.2g}."
