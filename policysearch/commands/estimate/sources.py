"""What `estimate` is given: a simulator, field records, or both."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from policysearch.core.problem import FiniteProblem
from policysearch.errors import PolicySearchError, check_number
from policysearch.formats.account import Account
from policysearch.numerics.compute import Array
from policysearch.problems.files.records import Records
from policysearch.problems.tabular.yearly import YearlyProblem


class Sources(NamedTuple):
    simulator: FiniteProblem | None
    records: Records | None
    located: tuple[Array, Array] | None  # with both: each record's pair and next state in the simulator

    @property
    def method(self) -> str:
        """Its name in result.json."""
        if self.records is None:
            return "samples"
        return "records" if self.simulator is None else "update"


def check_sources(problem: object, records: object, prior_weight: float | None, discount: float | None) -> None:
    """Refuse arguments that do not go together."""
    if problem is None and (records is None or discount is None):
        raise PolicySearchError("Name a simulator with problem=NAME, or field records with records=FILE discount=0.96.")
    if problem is not None and discount is not None:
        raise PolicySearchError("discount is for records alone; with a problem, set problem.discount.")
    has_both = problem is not None and records is not None
    if has_both != (prior_weight is not None):
        raise PolicySearchError(
            "To update a problem's model, give all of problem=, records= and prior_weight=, the number of records of "
            "each state and action that the model is worth."
        )
    if prior_weight is not None:
        check_number("prior_weight", prior_weight, 0, 1e12, above=True)


def read_sources(
    simulator: FiniteProblem | None,
    path: str | Path | None,
    end_states: Any,
    ignore: Sequence[str] | None,
    announce: Callable[[str], None],
) -> Sources:
    """Read the records, if there are any, and announce what they hold."""
    if isinstance(simulator, YearlyProblem):
        raise PolicySearchError(f"{simulator.name} changes by year, and estimate makes one model for all; use solve.")
    if path is None:
        if end_states is not None or ignore is not None:
            raise PolicySearchError("end_states and ignore are for field records; add records=FILE, or leave them out.")
        return Sources(simulator, records=None, located=None)

    if end_states is None:
        end_states = []
    elif not isinstance(end_states, list | tuple):
        end_states = [end_states]
    account = Account(ignore, "ignore")
    records = Records.read(path, account, end_states)
    if simulator is None:
        records.on_their_own()  # which notes in the account how the variables are read
        located = None
    else:
        located = records.in_problem(simulator)
    announce("; ".join([f"{len(records.actions):,} records", *account.close()]))
    return Sources(simulator, records, located)
