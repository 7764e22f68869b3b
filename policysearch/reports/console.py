"""What the terminal shows. Users' text is never read as markup."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
    """The closing table: this policy, the fixed rules and the optimum."""
    if description := summary["description"]:
        say("\nPolicy:")
        for line in description[:MOST_LINES]:
            say(f"  {line}")
        if len(description) > MOST_LINES:
            say("  ... and more, in policy.json")
    scores = {summary["name"]: summary, **summary["rules"]}
    if summary["optimum"] is not None:
        scores["optimum"] = {"value": summary["optimum"], "value_se": 0, "regret_percent": 0}
    header = "policy", "value", "standard error", "the first's gain (95 %)" if summary["optimum"] is None else "regret"
    print_table(header, [_row(name, score, summary["optimum"]) for name, score in scores.items()])
    if summary["optimum"] is None and summary["command"] != "estimate":
        say("The optimum was not computed; for a known model that is small enough, exact=true does that.")
    if "error_bound" in summary:
        say(f"Every state's value is within {summary['error_bound']:.2g} of the true one.")
    if "episodes" in summary:
        say(
            f"Over {summary['episodes']:,} episodes, the median return is {summary['return_median']:.5g}, the middle "
            f"80 % run from {summary['return_p10']:.5g} to {summary['return_p90']:.5g}, and the worst tenth average "
            f"{summary['worst_tenth']:.5g}."
        )
        if summary["bias_bound"]:
            say(
                f"Episodes stop after {summary['horizon']:,} steps, which moves the mean by at most "
                f"{summary['bias_bound']:.2g}."
            )
    for remark in summary["remarks"]:
        say(remark)


def _row(name: str, score: Mapping[str, Any], optimum: float | None) -> tuple[str, ...]:
    regret = "" if score["regret_percent"] is None else f"{score['regret_percent']:z.2f} %"
    if optimum is None and "gain" in score:
        regret = f"{score['gain']:+z.4g} ± {1.96 * score['gain_se']:.2g}"
    return name, f"{score['value']:z#.7g}", f"{score['value_se']:.2g}" if score["value_se"] else "exact", regret
