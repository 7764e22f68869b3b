"""How a budget of samples is spent: first on every pair, then where an unseen outcome could change the advice."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from policysearch.errors import PolicySearchError
from policysearch.estimation.confidence_set import ConfidenceSet, decision_stages
from policysearch.estimation.model import EmpiricalModel, from_samples, solve_problem
from policysearch.estimation.sampling import PairSampler
from policysearch.numerics.compute import Array, Progress
from policysearch.simulation.evaluator import step_budget

FURTHER_SHARE = 0.1  # of the first samples, or a search's usual budget if that is more, goes to close decisions
MOST_ROUNDS = 8
MOST_SAMPLES = 10**6  # of one pair
GROWTH = 8  # the most by which a round multiplies a pair's samples


def sample_adaptively(
    sampler: PairSampler, budget: int, progress: Progress | None, announce: Callable[[str], None]
) -> tuple[EmpiricalModel, int]:
    """The model, and the simulator's steps that it took. A budget that is clearly too small is refused at once."""
    problem = sampler.problem
    expected, pilot_steps = sampler.expected_samples()
    to_two_digits = float(f"{expected:.2g}")
    plan = f"{len(problem.pairs.actions):,} state-action pairs need about {to_two_digits:,.0f} samples"
    if expected > budget:
        raise PolicySearchError(f"{plan}, over max_steps={budget}; raise that, or width (twice needs a quarter).")
    announce(f"{plan}.")

    counts = sampler.sample(progress)
    first_samples = counts.observations.sum()
    further_samples = max(FURTHER_SHARE * first_samples, step_budget(problem, None))
    limit = min(budget - pilot_steps, first_samples + further_samples)
    for round_number in range(1, MOST_ROUNDS + 2):  # the last pass only builds the model
        empirical = from_samples(problem, counts)
        confidence_set = ConfidenceSet.of(empirical, solve_problem(empirical.problem), sampler.confidence)
        wanted = allocate(confidence_set, budget=limit - counts.observations.sum())
        if round_number > MOST_ROUNDS or not wanted.any():
            break
        pairs = confidence_set.original_pairs[wanted > 0]
        more = sampler.sample_more(pairs, wanted[wanted > 0], round_number)
        counts = counts.with_more(pairs, more)
    return empirical, pilot_steps + int(counts.observations.sum())


def allocate(confidence_set: ConfidenceSet, budget: float) -> Array:
    """How many more samples each of the set's pairs should get.

    Those that bear on a close decision get more, for as long as unseen outcomes are a large part of their uncertainty.
    From there on it is ordinary noise, which `width` bounds.
    """
    counts = confidence_set.counts
    future = confidence_set.objective.discount * confidence_set.solution.values
    noise = -ndtri(confidence_set.tail) * counts.standard_errors(future)
    stakes = _stakes(confidence_set, noise)
    if stakes is None:
        return np.zeros(len(noise), int)
    risk = confidence_set.unseen_chance * stakes
    taken = counts.observations
    room = np.minimum((GROWTH - 1) * taken, MOST_SAMPLES - taken).clip(0)
    most = np.where(risk > noise / 2, room, 0)
    return _water_fill(risk, taken, most, budget)


def _stakes(confidence_set: ConfidenceSet, noise: Array) -> Array | None:
    """How far an unseen outcome could move each pair's Q in a way that matters; None if no decision is close.

    A decision is close if a rival's optimistic Q is above the advised pair's pessimistic Q. Then the rival's upside
    matters, and either side of every advised pair, since any of those may lie on the way from that decision.
    """
    mdp = confidence_set.mdp
    discount = confidence_set.objective.discount
    all_pairs = np.ones(len(noise), bool)
    pessimistic = confidence_set.with_unseen(all_pairs, confidence_set.worst)
    optimistic = confidence_set.with_unseen(all_pairs, confidence_set.best)
    stages = zip(
        decision_stages(confidence_set.solution),
        decision_stages(confidence_set.solve(pessimistic)),
        decision_stages(confidence_set.solve(optimistic)),
        strict=True,
    )
    any_close = False
    stakes = np.zeros(len(noise))
    for (advised, values), (_, lowest_values), (_, highest_values) in stages:
        lowest_q = pessimistic.q_values(lowest_values, discount) - noise
        highest_q = optimistic.q_values(highest_values, discount) + noise
        is_rival = highest_q > lowest_q[advised][mdp.states]
        is_rival[advised] = False
        any_close |= bool(is_rival.any())
        downside, upside = confidence_set.q_ranges(mdp.q_values(values, discount), values)
        stakes = np.maximum(stakes, np.where(is_rival, upside, 0))
        stakes[advised] = np.maximum.reduce([stakes[advised], downside[advised], upside[advised]])
    return stakes if any_close else None


def _water_fill(risk: Array, taken: Array, most: Array, budget: float) -> Array:
    """Samples that bring the largest risks down to one level, as low as the budget allows.

    A pair's risk falls as 1 / n from the samples that it has `taken`, and it gets no more than `most`.
    """
    level = risk.max()
    samples = np.zeros(len(most))
    while (samples < most).any() and level > 1e-9 * risk.max():
        level /= 1.5
        needed = np.minimum(taken * (risk / level - 1), most).clip(0)
        if needed.sum() > budget:
            break
        samples = needed
    is_worthwhile = samples >= taken / 4
    return np.where(is_worthwhile, samples, 0).astype(int)
