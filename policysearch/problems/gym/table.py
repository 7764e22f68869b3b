"""The transition table `env.P` that Gymnasium's toy-text environments carry, as a known model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from policysearch.core.actions import NamedActions
from policysearch.core.mdp import TabularMDP
from policysearch.core.objective import Objective
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.problems.tabular.model import TabularProblem

REMEDY = "use search, or export the model and use problem=file"
TRIAL_EPISODES = 80
TRIAL_STEPS = 50
SAMPLED_STARTS = 250  # batches of `TRIAL_EPISODES`, where the environment does not say how it starts


def read_table(simulator: Problem, env: Any, horizon: int | None) -> TabularProblem:
    """The model in `P[state][action]`, a list of (chance, next state, reward, terminated).

    A state in which episodes end stays as it is, and pays nothing.

    Args:
        simulator: the environment as a problem, which the table is checked against.
        horizon: the user's own time limit.
    """
    (variable,) = simulator.variables
    n_states = len(variable.categories)
    n_actions = len(simulator.actions.options)
    outcomes = _read_outcomes(simulator.name, env)
    _check_against(simulator, outcomes)
    start, is_sampled = _start_chances(simulator, env.unwrapped, n_states)
    outcomes = _with_absorbing_ends(simulator.name, outcomes, start, n_actions)

    pairs = (outcomes["state"] * n_actions + outcomes["action"]).to_numpy()
    chances = outcomes["chance"].to_numpy()
    transitions = csr_array(
        (chances, outcomes["next"].to_numpy(np.int32), np.append(0, np.bincount(pairs).cumsum())),
        shape=(n_states * n_actions, n_states),
    )
    if not np.allclose(np.bincount(pairs, chances), 1, atol=1e-6):
        raise PolicySearchError(f"The chances in the P of {simulator.name} do not sum to 1; mend them.")
    model = TabularMDP(
        first_pair=np.arange(n_states + 1) * n_actions,
        actions=np.tile(np.arange(n_actions, dtype=np.int32), n_states),
        rewards=np.bincount(pairs, chances * outcomes["reward"]),
        transitions=transitions,
    )
    return TabularProblem(
        name=f"{simulator.name} table" if horizon else f"{simulator.name} table, no time limit",
        model=model,
        objective=Objective.of(simulator.objective.discount, horizon),
        actions=NamedActions(simulator.actions.options),
        variables=simulator.variables,
        values=np.arange(n_states, dtype=float)[None],
        start_chances=start,
        outcome_rewards=outcomes["reward"].to_numpy(),
        estimated=is_sampled,
    )


def _read_outcomes(name: str, env: Any) -> pd.DataFrame:
    """A row for each outcome, with states and actions counted from 0."""
    states, actions = env.observation_space, env.action_space

    def rows() -> Iterator[tuple[Any, ...]]:
        for state, action in np.ndindex(states.n, actions.n):
            listed = env.unwrapped.P[states.start + state][actions.start + action]
            if not listed:
                raise ValueError
            for chance, after, reward, ends in listed:
                if not states.contains(int(after)):
                    raise ValueError
                yield state, action, float(chance), int(after - states.start), float(reward), bool(ends)

    try:
        outcomes = pd.DataFrame(rows(), columns=["state", "action", "chance", "next", "reward", "ends"])
    except (LookupError, TypeError, ValueError):
        raise PolicySearchError(
            f"The P of {name} does not list (chance, next state, reward, terminated) for each state and action; "
            f"{REMEDY}."
        ) from None
    return outcomes[outcomes["chance"] != 0]


def _check_against(simulator: Problem, outcomes: pd.DataFrame) -> None:
    """A wrapper or a setting can make an environment act otherwise than its table says."""
    listed = set(outcomes.drop(columns="chance").round(6).itertuples(index=False, name=None))
    draws = Draws.for_episodes(0, Stream.MODEL, range(TRIAL_EPISODES))
    states = simulator.start(draws)
    for tick in range(TRIAL_STEPS):
        actions = simulator.menu(states).best(draws.at(tick).uniform(len(simulator.actions.options)))
        step = simulator.step(states, actions, draws.at(tick))
        before, after = simulator.observe(states)[0], simulator.observe(step.states)[0]
        assert step.terminated is not None and step.done is not None
        if not listed.issuperset(zip(before, actions, after, step.rewards.round(6), step.terminated, strict=True)):
            raise PolicySearchError(f"{simulator.name} takes steps that its table P does not list; {REMEDY}.")
        if step.done.all():
            return
        states = step.states[~step.done]
        draws = draws.select(~step.done)


def _start_chances(simulator: Problem, env: Any, n_states: int) -> tuple[Array, bool]:
    """The chance of starting in each state, and whether that had to be sampled."""
    stated = getattr(env, "initial_state_distrib", None)
    counts = np.zeros(n_states)
    for batch in range(1 if stated is not None else SAMPLED_STARTS):
        starts = simulator.start(Draws.for_episodes(batch, Stream.MODEL, range(TRIAL_EPISODES)))
        counts += np.bincount(simulator.observe(starts)[0].astype(int), minlength=n_states)
    if stated is None:
        return counts / counts.sum(), bool(np.count_nonzero(counts) > 1)
    chances = np.asarray(stated, float)
    if chances.shape != counts.shape or counts[chances == 0].any():
        raise PolicySearchError(f"{simulator.name} starts where its initial_state_distrib says it cannot; {REMEDY}.")
    return chances, False


def _with_absorbing_ends(name: str, outcomes: pd.DataFrame, start: Array, n_actions: int) -> pd.DataFrame:
    going_on = outcomes[~outcomes["ends"]]
    links = csr_array((going_on["chance"], (going_on["state"], going_on["next"])), shape=(len(start), len(start)))
    is_reached = np.isfinite(dijkstra(links, indices=np.flatnonzero(start), min_only=True))
    ends = outcomes.loc[outcomes["ends"] & is_reached[outcomes["state"]], "next"].unique()
    if is_reached[ends].any():
        raise PolicySearchError(f"In {name}, one state is both an end and a place to go on from; {REMEDY}.")
    ends = np.union1d(ends, np.setdiff1d(outcomes.loc[outcomes["ends"], "next"], np.flatnonzero(is_reached)))
    state = ends.repeat(n_actions).astype(int)
    stays = {"state": state, "action": np.tile(np.arange(n_actions), len(ends)), "next": state}
    absorbing = pd.DataFrame(stays | {"chance": 1.0, "reward": 0.0, "ends": True})
    kept = outcomes[~outcomes["state"].isin(ends)]
    return pd.concat([kept, absorbing]).sort_values(["state", "action", "next"], kind="stable")
