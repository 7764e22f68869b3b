"""The figures of "Solving K-MDPs", for every method."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from policysearch.formats.storage import read_json
from policysearch.reports.abstraction import draw_gap_curve
from policysearch.reports.page import Page


def kmdp_study(folders: Sequence[Path], k: int) -> Page:
    """The gap curve, and each method's groups and policy graph at this k."""
    runs = {folder: read_json(folder / "result.json") for folder in folders}
    page = Page("K-MDPs")
    page.paragraph("The gap is the most that the reduced model's policy loses in any state of the original.")
    for title in dict.fromkeys(run["title"] for run in runs.values()):
        own = {folder: run for folder, run in runs.items() if run["title"] == title}
        page.heading(title)
        page.figures(draw_gap_curve(list(own.values()), title), description="The gap against K")
        page.paragraph("The gap at each K. A cell is empty where the method has no answer.")
        table = pd.DataFrame(own.values())
        gaps = table.pivot_table(values="gap", index="max_k", columns="method", aggfunc="median", sort=False)
        gaps = gaps.sort_index()
        page.table(gaps.rename_axis(index="K", columns=None).reset_index())
        for folder, run in own.items():
            if run["max_k"] == k:
                _add_run(page, folder, heading=f"{run['method']} at K = {k}: a gap of {run['gap']:.3g}")
    return page


def _add_run(page: Page, folder: Path, heading: str) -> None:
    page.heading(heading, level=3)
    page.figures(folder / "groups.png", folder / "graph.png", description="Groups and policy graph")
    if (folder / "tree.png").exists():
        page.figures(folder / "tree.png", description="The decision tree")
