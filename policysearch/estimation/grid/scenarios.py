"""A few draws of luck that stand for all of it.

Every node and action of a grid meets the same scenarios, so that no action is chosen for being lucky. They are picked
by stratified sampling from a large pool, by what each draw does to some typical states.
"""

from typing import NamedTuple

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.numerics.compute import Array

POOL = 8192
REFERENCES = 8  # states in which the pool is tried
UNSEEN_SPREAD = 0.1  # credited to every stratum, since luck may matter in states that were not tried
SELECTIONS = 300  # of one member from each stratum, of which the one with the truest means is kept


class Scenarios(NamedTuple):
    draws: Draws
    chances: Array
    steps: int  # that it took to choose them


def choose_scenarios(problem: Problem, states: Array, seed: int, count: int) -> Scenarios:
    """`count` scenarios that suit these states. Where luck goes by batch, twice as many at random."""
    if not problem.luck_by_episode:
        draws = Draws.for_episodes(seed, Stream.MODEL, range(2 * count))
        return Scenarios(draws, np.full(2 * count, 1 / (2 * count)), steps=0)
    pool = Draws.for_episodes(seed, Stream.MODEL, range(POOL))
    generator = np.random.default_rng([seed, Stream.MODEL])
    outcomes = _outcomes(problem, states, pool, generator)
    strata = _stratify(outcomes, count)
    chances = np.array([len(stratum) for stratum in strata]) / POOL
    selections = np.array([generator.choice(stratum, SELECTIONS) for stratum in strata]).T
    errors = ((outcomes[:, selections] @ chances) ** 2).sum(axis=0)  # the true means are 0
    return Scenarios(pool.select(selections[errors.argmin()]), chances, steps=POOL * REFERENCES)


def _outcomes(problem: Problem, states: Array, pool: Draws, generator: np.random.Generator) -> Array:
    """(outcomes, pool), standardised: next values, rewards and endings. Half of the states get a random action."""
    rows = []
    for i, column in enumerate(generator.integers(states.shape[-1], size=REFERENCES)):
        state = states[..., [column]]
        scores = generator.uniform(-1, 1, (len(problem.actions.options), 1))
        action = problem.menu(state).best(scores) if i % 2 else problem.idle_rule()(state)
        step = problem.step(state.repeat(POOL, axis=-1), action.repeat(POOL, axis=-1), pool.at(0))
        rows += [problem.observe(step.states), step.rewards, *([] if step.done is None else [step.done])]
    outcomes = np.vstack(rows, dtype=float)
    spreads = outcomes.std(axis=1, keepdims=True)
    varies = spreads > 1e-12 * np.abs(outcomes).max(axis=1, keepdims=True)
    return (outcomes - outcomes.mean(axis=1, keepdims=True)) / np.where(varies, spreads, np.inf)


def _stratify(outcomes: Array, count: int) -> list[Array]:
    """Split, again and again, the stratum that adds most error, at the mean of the outcome that varies most in it."""

    def error(stratum: Array) -> float:
        return (len(stratum) - 1) * (outcomes[:, stratum].std(axis=1).max() + UNSEEN_SPREAD)

    strata = [np.arange(outcomes.shape[1])]
    errors = [error(strata[0])]
    while len(strata) < count:
        worst = int(np.argmax(errors))
        stratum = strata.pop(worst)
        errors.pop(worst)
        values = outcomes[outcomes[:, stratum].std(axis=1).argmax(), stratum]
        is_above = values > values.mean()
        if is_above.all() or not is_above.any():
            is_above = np.arange(len(stratum)) % 2 == 1
        strata += [stratum[is_above], stratum[~is_above]]
        errors += [error(part) for part in strata[-2:]]
    return strata
