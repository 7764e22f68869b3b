"""What must be said about advice that rests on an estimated model, or on sampled episodes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from textwrap import shorten

import numpy as np
import pandas as pd

from policysearch.core.policy import Policy
from policysearch.core.problem import Problem, require_listable, risk_limit
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.runs.best_known import Run
from policysearch.runs.outlooks import THIS_POLICY
from policysearch.simulation.rollouts import Start


def refuse_withheld(problem: Problem, states: Array, lines: list[int], run: Run, survey: Path) -> None:
    """Refuse a survey with a state for which an `estimate` gave no advice."""
    withheld = run.get("withheld_states")
    if not withheld:
        return
    is_withheld = np.isin(require_listable(problem).index(states), withheld)
    if is_withheld.any():
        line = lines[is_withheld.argmax()]
        raise PolicySearchError(f"{survey}, line {line}: there is no advice here. {run['withheld_why']}")


def noisy_advice(problem: Problem, states: Array, lines: list[int], run: Run, folder: Path | None) -> Iterator[str]:
    """Which of the surveyed states an `estimate` marked, unless the true model has since checked the advice."""
    if run["command"] != "estimate" or run["optimum"] is not None or not run["noise_states"]:
        return
    noisy = np.ones(len(lines), bool)
    if folder:
        with suppress(OSError, ValueError, IndexError):  # without the table, any of them may be
            marked = pd.read_csv(folder / "policy.csv", usecols=["noise"])["noise"].to_numpy(bool)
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


def on_risk(policy: Policy, surveyed: Start, outcome: pd.DataFrame) -> Iterator[str]:
    """Where the policy would draw lots, and where its risk from a surveyed state is over the limit."""
    problem = policy.problem
    if policy.randomized:
        others, chances = policy.alternative(surveyed.states, surveyed.step)
        for row in np.flatnonzero(chances)[:1]:
            other = problem.actions.describe(others[..., row])
            yield (
                f"In one surveyed state the optimum draws lots, and takes {other} with a chance of {chances[row]:.3g}. "
                "To take the action that is given every time is within the limit too."
            )
    limit = risk_limit(problem)
    if limit is not None and "risk" in outcome:
        highest = outcome["risk"][outcome["under"] == THIS_POLICY].max()
        if highest > limit:
            yield (
                f"The limit of {limit:g} holds from the model's start. From the survey, the policy's risk over the "
                f"years that are left is up to {highest:.2g}; to limit that, set problem.start and run again."
            )
