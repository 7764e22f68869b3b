"""How long an episode must be for its mean reward to stand for the long run."""

from collections.abc import Callable

import numpy as np

from policysearch.core.problem import Problem
from policysearch.simulation.returns import Returns
from policysearch.simulation.rollouts import Schedule

LONGEST = (1920, 30_720)  # steps, where a step is slow and where it is quick
USUAL_STEPS = 200_000  # of a small built-in model, that one episode may take
DOUBT = 3.5  # standard errors of a drift that luck may explain
NEGLIGIBLE_DRIFT = 5e-4  # of the rewards' mean size


def has_settled(found: Returns) -> bool:
    """Whether the later half of the counted steps paid what the earlier half did."""
    count = len(found.drifts)
    error = found.drifts.std(ddof=1) / count**0.5 if count > 1 else 0.0
    return bool(abs(found.drifts.mean()) <= DOUBT * error + NEGLIGIBLE_DRIFT * found.bulk / count)


def longest_episode(problem: Problem) -> int:
    return int(np.clip(USUAL_STEPS / problem.effort, *LONGEST))


def until_settled(run: Callable[[Schedule], Returns], schedule: Schedule, longest: int) -> tuple[Returns, Schedule]:
    """Double the episodes' length until they have settled, or until they would pass `longest`."""
    found = run(schedule)
    while not has_settled(found) and 2 * schedule.horizon <= longest:
        schedule = Schedule(2 * schedule.horizon)
        found = run(schedule)
    return found, schedule
