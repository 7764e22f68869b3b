"""What the terminal shows. Users' text is never read as markup."""

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

LOG_WIDTH = 200  # of a table that is not printed to a terminal


def say(text: str = "") -> None:
    Console().print(Text(text), soft_wrap=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: Container[int] = (0,)) -> None:
    """Print a table. The columns numbered in `text_columns` are aligned left, and the others right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, name in enumerate(header):
        table.add_column(Text(name), justify="left" if column in text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console = Console()
    if not console.is_terminal:
        console = Console(width=LOG_WIDTH)
    console.print(table)


def cell_text(cell: Any) -> str:
    """A table's cell as text: blank if it is missing, and a number to five digits or as a whole."""
    if pd.isna(cell):
        return ""
    if isinstance(cell, str | bool):
        return str(cell)
    return f"{cell:z,.5g}" if abs(cell) < 1e5 else f"{cell:,.0f}"


def print_frame(title: str, frame: pd.DataFrame) -> None:
    """Print a table under its title, or nothing if it has no rows."""
    if not len(frame):
        return
    say(title)
    text_columns = [column for column, dtype in enumerate(frame.dtypes) if not pd.api.types.is_numeric_dtype(dtype)]
    rows = [list(map(cell_text, row)) for row in frame.itertuples(index=False)]
    print_table(list(frame.columns), rows, text_columns)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int, str], None]]:
    """Yield `update(done, total, remark)`. It moves a bar on a terminal, and in a log prints a line for each tenth."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[remark]}", markup=False),
    )
    tenths = 0
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None, remark="")

        def update(done: int, total: int, remark: str) -> None:
            nonlocal tenths
            bar.update(task, completed=done, total=total, remark=remark)
            if not console.is_terminal and 10 * done // total > tenths:
                tenths = 10 * done // total
                console.print(Text(f"{label} [{'#' * tenths:<10}] {done / total:4.0%} {remark}"), soft_wrap=True)

        yield update
