"""The built-in problems as Gymnasium environments. Importing this registers `policysearch/NAME-v0` for each."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

import policysearch.api as ps
from policysearch.core.levers import Levers
from policysearch.core.problem import Problem, as_problem
from policysearch.core.random import Draws, Stream
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array
from policysearch.simulation.transition import advance

MOST_PLANS = 2000
TRUNCATION = 1e-3  # the discount at which an endless episode is cut off
PROBLEMS: dict[str, Callable[..., Any]] = {
    "tamarisk": ps.Tamarisk,
    "tamarisk_no_upstream": partial(ps.Tamarisk, upstream_rate=0),
    "tamarisk_exogenous": partial(ps.Tamarisk, exogenous_tamarisk=10, exogenous_native=10),
    "tamarisk_large": partial(ps.Tamarisk, slots=4),
    "island_network": ps.IslandNetwork,
    "walleye": ps.Walleye,
    **{case.name: case for case in (ps.SeaOtter, ps.Wolves, ps.Reserve, ps.Fishery, ps.Fire)},
}


class ProblemEnv(gymnasium.Env):
    """An observation has the state variables, each from 0 to 1, and with a horizon the share of it that has passed.

    An action is one of `plans`; with too many of those or `by_site`, it is a treatment for each site.
    `action_masks()` and `info["action_mask"]` say which are allowed. Any other is cut down to what is, and
    `info["changed"]` says so. Levers are a `Box` of their settings instead, with no mask.

    >>> env = ProblemEnv(ps.Tamarisk(reaches=3, max_treated=1))
    >>> env.observation_space.shape, int(env.action_space.n)
    ((6,), 10)
    """

    def __init__(self, problem: Problem, by_site: bool = False) -> None:
        self.problem = problem
        self.horizon = problem.objective.horizon
        self.time_limit = problem.objective.episode_length(TRUNCATION)
        self._low, high = np.array([(variable.low, variable.high) for variable in problem.variables], float).T
        self._range = np.where(high > self._low, high - self._low, 1)
        self.observation_space = spaces.Box(0, 1, (len(self._low) + bool(self.horizon),))

        self.plans: Array | None = np.arange(len(problem.actions.options), dtype=np.int32)
        if isinstance(problem, SiteProblem):
            self.plans = None if by_site else _list_plans(problem)
            self.action_space = spaces.MultiDiscrete([len(problem.treatments)] * len(problem.sites))
        if isinstance(problem.actions, Levers):
            self.plans = None
            self.action_space = spaces.Box(problem.actions.low[:, 0], problem.actions.high[:, 0], dtype=np.float64)
        if self.plans is not None:
            self.action_space = spaces.Discrete(self.plans.shape[-1])

    def observations(self, states: Array, age: int = 0) -> Array:
        """(episodes, numbers)"""
        scaled = ((self.problem.observe(states).T - self._low) / self._range).clip(0, 1)
        passed = [np.full((len(scaled), 1), age / self.horizon)] if self.horizon else []
        return np.hstack([scaled, *passed], dtype=np.float32)

    def action_masks(self) -> Array:
        """For treatments site by site, a row of flags for each site, end to end."""
        if self.plans is not None:
            return self.problem.permits(self._state.repeat(self.plans.shape[-1], axis=-1), self.plans)
        assert isinstance(self._menu, ps.AllowedTreatments)
        affordable = (self._menu.costs <= self._menu.budget)[..., 0].T
        return np.column_stack([np.ones(len(affordable), bool), affordable]).ravel()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._draws = Draws.for_episodes(int(self.np_random.integers(2**62)), Stream.TRAINING, range(1))
        self._age = 0
        return self._enter(self.problem.start(self._draws))

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if isinstance(self._menu, Levers):
            wanted = np.asarray(action, float)[:, None]
            taken = self._menu.nearest(wanted)
        else:
            wanted = np.asarray(action, np.int32)[:, None] if self.plans is None else self.plans[..., [int(action)]]
            taken = self._menu.best(2 * self._menu.marks(wanted).astype(np.float32) - 1)
        outcome = advance(self.problem, self._state, taken, self._draws.at(self._age), self._age)
        self._age += 1
        observation, info = self._enter(outcome.states)
        info["changed"] = bool((taken != wanted).any())
        terminated = outcome.terminated is not None and bool(outcome.terminated[0])
        truncated = not terminated and self._age >= self.time_limit
        return observation, float(outcome.rewards[0]), terminated, truncated, info

    def _enter(self, state: Array) -> tuple[Array, dict[str, Any]]:
        self._state = state
        self._menu = self.problem.menu(state)
        info = {} if isinstance(self._menu, Levers) else {"action_mask": self.action_masks().astype(np.int8)}
        return self.observations(state, self._age)[0], info


def _list_plans(problem: SiteProblem) -> Array | None:
    """Every plan that treats no more sites than a step may, as a batch, unless there are over `MOST_PLANS`."""
    menu = problem.menu(problem.start(Draws.for_episodes(0, Stream.TRAINING, range(1))))
    sites = range(len(problem.sites))
    active = range(1, len(problem.treatments))
    sizes = range(menu.max_treated + 1)
    if sum(math.comb(len(sites), size) * len(active) ** size for size in sizes) > MOST_PLANS:
        return None
    plans = [
        dict(zip(treated, treatments, strict=True))
        for size in sizes
        for treated in itertools.combinations(sites, size)
        for treatments in itertools.product(active, repeat=size)
    ]
    return np.array([[plan.get(site, 0) for plan in plans] for site in sites], np.int32)


def make(problem: str, by_site: bool = False, render_mode: str | None = None, **settings: Any) -> ProblemEnv:
    if render_mode is not None:
        raise ps.PolicySearchError(f"These environments draw nothing; set render_mode to None, not {render_mode!r}.")
    return ProblemEnv(as_problem(PROBLEMS[problem](**settings)), by_site)


for name in PROBLEMS:
    gymnasium.register(f"policysearch/{name}-v0", f"{__name__}:make", kwargs={"problem": name})
