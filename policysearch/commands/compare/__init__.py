"""`compare`: every run in an output folder, problem by problem.

tables         reads the run folders, and pools their seeds
labels         names the methods, so that they can be told apart
pooling        one value for runs that differ by their seed alone
further_rules  what each further rule buys
swept          which settings were swept
sensitivity    the value and the policy against each of those
problem_page   the best policy, and whether the methods can be told apart
report         the `Comparison`: what is derived from the tables, and its page
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from policysearch.commands.compare.report import FURTHER_RULES, Comparison, for_display, series_for_display
from policysearch.commands.compare.tables import Missing, read_runs, tabulate
from policysearch.errors import PolicySearchError
from policysearch.reports.page import Page
from policysearch.runs.stored import run_folders
from policysearch.runs.sweeps import unfinished_jobs

__all__ = ["FURTHER_RULES", "Comparison", "compare", "comparison", "for_display", "series_for_display"]


def compare(output_dir: str | Path = "outputs") -> Comparison:
    """Put the runs in a folder beside each problem's fixed rules and optimum. Runs that differ by seed are pooled.

    >>> problem = ps.from_arrays([[[0, 1], [1, 0]]], [1, 4], discount=0.5)
    >>> for seed in (0, 1):
    ...     _ = ps.save_run(ps.solve(problem, seed=seed), "outputs")
    >>> table = ps.compare("outputs").table
    >>> table.loc[table["kind"] == "solve", "runs"].tolist()
    [2]
    """
    output_dir = Path(output_dir).expanduser().absolute()
    return _compare(run_folders(output_dir), unfinished_jobs(output_dir), where=output_dir)


def comparison(folders: Sequence[Path]) -> Page:
    """The page on one sweep's runs, for a config's `report`."""
    return _compare(folders, unfinished={}, where=folders[0]).page()


def _compare(folders: Iterable[Path], unfinished: Missing, where: Path) -> Comparison:
    problems, missing = read_runs(folders, unfinished)
    if not problems and not missing:
        raise PolicySearchError(f"There are no runs in {where}; run `policysearch search` first, or name their folder.")
    return tabulate(problems, missing)
