"""Problems whose every episode is a run of a slow program, so that none is spent unasked or lost."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from policysearch.core.problem import Problem


class CostlyProblem(Problem):
    """It gets no learning curve and no trial runs, and it keeps a record of the runs that are done.

    Attributes:
        usual_runs: the default budget of a search.
        scoring_runs: on which a recommendation is scored.
        replicates: the fewest runs on which a search judges a candidate. With None, the search decides.
    """

    usual_runs: int
    scoring_runs: int
    replicates: int | None

    @abstractmethod
    def use_cache(self, folder: Path) -> None:
        """Keep what is learned about the program in this folder, and read what an earlier command learned."""

    @abstractmethod
    def keep_runs_in(self, file: Path) -> None:
        """Add each run to this file as it ends, and do none again that is there already."""

    @abstractmethod
    def forget_runs(self) -> None:
        """Once a command has finished, so that the next does its own."""

    @abstractmethod
    def take_runs(self) -> list[dict[str, Any]]:
        """The runs that were asked for since the last call, in order: their parameters, seed and return."""
