"""The words of compare.html on one problem. `rows` and `runs` are its parts of the comparison's tables."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from policysearch.commands.statistics import FEWEST_SEEDS
from policysearch.core.text import plain_number
from policysearch.reports.comparison import counted_rows
from policysearch.reports.page import Link, Page
from policysearch.runs.stored import REPORT, open_run, policy_figure

MOST_LINES = 25  # of a policy's words
MEANINGS = {
    "value": "The expected reward, so higher is better. Over several seeds, the mean of their middle half.",
    "regret (%)": "How far the value is below the optimum.",
    "below the best known (%)": "Where the optimum is unknown: how far it is below the best run on the same episodes.",
    "risk": "The share of years in the event, or its chance. Only a policy proved within the limit has a regret.",
    "from, to": f"A 95 % interval: over the seeds where there are {FEWEST_SEEDS} or more, or else of a sampled value.",
    "difference": "In a sweep, the value less that of the level before, with a 95 % interval from its low to its high.",
    "kind": "The command that made the row. A rule is one of the problem's fixed rules, and reduce makes a K-MDP.",
    "basis": "Whether the value is exact, sampled from episodes, or estimated in a model that is itself an estimate.",
    "gap": "Of a K-MDP, a model of at most k states: the most that its policy loses to the optimum from any state.",
    "k": "The most states of a K-MDP, or the most rules that a search could use.",
    "steps, seconds": "What a run spent, as a median. A search counts by its own policy, also where a rule beat that.",
}


def add_best_policy(page: Page, runs: pd.DataFrame) -> None:
    """What the best run's policy does, and the best that is short enough for words if that is another."""
    allowed = runs[counted_rows(runs)]
    ranked = allowed.sort_values("recommended_value", ascending=False)
    for rank, (method, folder) in enumerate(zip(ranked["method"], map(Path, ranked["folder"]), strict=True)):
        description = open_run(folder).result["description"]
        if rank == 0:
            page.heading(f"The best policy, from {method}", level=3)
        elif description:
            page.paragraph(f"The best that is short enough to write out, from {method}:")
        if description:
            page.lines(description[:MOST_LINES] + ["..."] * (len(description) > MOST_LINES))
        if rank == 0 and (figure := policy_figure(folder)):
            page.figures(figure, description="The best policy")
        if description:
            return


def add_report_links(page: Page, runs: pd.DataFrame, here: Path | None) -> None:
    """`here` is the folder that the page will be saved in, if that is known."""
    links = []
    for method, seed, folder in zip(runs["method"], runs["seed"], map(Path, runs["folder"]), strict=True):
        if (folder / REPORT).is_file():
            relative = here and quote(Path(os.path.relpath(folder / REPORT, here)).as_posix())
            links.append(Link(f"The report on {method}, seed {seed}", relative or (folder / REPORT).as_uri()))
    page.items(links)


def whether_apart(rows: pd.DataFrame) -> str | None:
    """A sentence on whether the two best searches can be told apart."""
    searches = rows[(rows["kind"] == "search") & counted_rows(rows)]
    if len(searches) < 2:
        return None
    first, second = searches.iloc[0], searches.iloc[1]
    lead = f"{first['method']} leads {second['method']} by {plain_number(first['value'] - second['value'])}"
    if first["value"] == second["value"]:
        return f"{first['method']} and {second['method']} reach the same value."
    if min(first["runs"], second["runs"]) < FEWEST_SEEDS:
        return f"{lead}, but under {FEWEST_SEEDS} seeds of each cannot tell a better method from luck."
    low = first["value"] if pd.isna(first["low"]) else first["low"]
    high = second["value"] if pd.isna(second["high"]) else second["high"]
    if low > high:
        return f"{lead}. Their intervals do not overlap, so they can be told apart."
    return f"{lead}, but their intervals overlap, so these seeds cannot tell them apart."
