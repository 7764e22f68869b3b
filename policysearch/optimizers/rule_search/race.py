"""Which of many changes to a policy is best, from as few episodes as will tell."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from policysearch.core.policy import Policy
from policysearch.numerics.compute import Array
from policysearch.simulation.evaluator import Evaluator

REDUCTION = 3  # each round keeps one candidate in so many
HOPE = 1.0  # standard errors that are added to a gain, in choosing who goes on


class Standing(NamedTuple):
    """How a candidate has done against the incumbent."""

    position: int  # among the candidates
    gain: float  # with its bonus
    error: float


def rounds_of(candidates: int) -> list[int]:
    """How many candidates run in each round of a race."""
    sizes = [candidates]
    while sizes[-1] > 2:
        sizes.append(math.ceil(sizes[-1] / REDUCTION))
    return sizes


def race(
    incumbent: Policy, candidates: Sequence[Policy], bonuses: Array, evaluator: Evaluator, steps: float
) -> tuple[list[Standing], float]:
    """Run the candidates beside the incumbent on shared episodes, and give ever more of those to ever fewer.

    Args:
        bonuses: (candidates,), added to their gains.
        steps: the budget, which the rounds share equally.

    Returns:
        The standings of all who ran, those of the last round first, and the incumbent's mean return.
    """
    sums = np.zeros(len(candidates))  # of the gains, over all episodes so far
    variances = np.zeros(len(candidates))  # of those sums
    own_sum = 0.0
    played = 0
    running = np.arange(len(candidates))
    standings: list[Standing] = []
    sizes = rounds_of(len(candidates))
    last_step = evaluator.steps + steps
    for rounds_done, size in enumerate(sizes):
        running = running[:size]
        count = evaluator.affordable((last_step - evaluator.steps) / (len(sizes) - rounds_done) / (size + 1))
        if count == 0:
            continue
        policies = [incumbent, *(candidates[i] for i in running.tolist())]
        means, errors = evaluator.compare(policies, evaluator.new_episodes(count))
        sums[running] += count * (means[1:] - means[0])
        variances[running] += (count * errors[1:]) ** 2
        own_sum += count * means[0]
        played += count

        gains = sums / played + bonuses
        errors = np.sqrt(variances) / played
        running = running[np.argsort(-(gains + HOPE * errors)[running], kind="stable")]
        latest = [Standing(int(i), gains[i], errors[i]) for i in running]
        standings = latest + standings[size:]
    finalists = sorted(standings[: sizes[-1]], key=lambda standing: -standing.gain)
    return finalists + standings[sizes[-1] :], own_sum / max(played, 1)
