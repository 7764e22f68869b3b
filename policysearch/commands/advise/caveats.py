"""What must be said about advice that rests on an estimated model, or on sampled episodes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from policysearch.core.problem import Problem, require_listable
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.runs.stored import StoredRun


def refuse_withheld(problem: Problem, states: Array, lines: list[int], run: StoredRun, survey: Path) -> None:
    """Refuse a survey with a state for which an `estimate` gave no advice."""
    withheld = run.result.get("withheld_states")
    if not withheld:
        return
    is_withheld = np.isin(require_listable(problem).index(states), withheld)
    if is_withheld.any():
        line = lines[is_withheld.argmax()]
        raise PolicySearchError(f"{survey}, line {line}: there is no advice here. {run.result['withheld_why']}")


def noisy_advice(problem: Problem, states: Array, lines: list[int], run: StoredRun) -> Iterator[str]:
    """Which of the surveyed states an `estimate` marked, unless the true model has since checked the advice."""
    result = run.result
    if result["command"] != "estimate" or result["optimum"] is not None or not result["noise_states"]:
        return
    noisy = np.ones(len(lines), bool)
    with suppress(OSError, ValueError, IndexError):  # without the table, any of them may be
        marked = pd.read_csv(run.folder / "policy.csv", usecols=["noise"])["noise"].to_numpy(bool)
        noisy = marked[require_listable(problem).index(states)]
    if not noisy.any():
        return
    where = "here"
    if len(lines) > 1:
        named = shorten(", ".join(map(str, np.array(lines)[noisy])), 80, placeholder=" ...")
        where = f"on {'lines' if noisy.sum() > 1 else 'line'} {named}"
    yield f"The advice {where} may be only sampling noise in the estimate; policy.csv has its support."


def limits_of_values(problem: Problem, episodes: int) -> Iterator[str]:
    if problem.estimated:
        yield "The values hold in the estimated model. Its own error may be far larger than theirs, so they have no ±."
    elif problem.return_range() is None:
        yield (
            f"Each value is the mean of {episodes:,} episodes. They could have missed an event with a chance under "
            f"{3 / episodes:.2g} an episode, which the value and its ± cannot allow for."
        )
