"""A Gymnasium environment with discrete actions, as a simulator that can only be reset and stepped."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.actions import ActionMask, NamedActions
from policysearch.core.objective import MAX_HORIZON, Objective
from policysearch.core.problem import Rule, Step
from policysearch.core.random import Draws
from policysearch.core.text import as_labels
from policysearch.core.variables import Variable, describe_state
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array
from policysearch.problems.own_code import OwnCode
from policysearch.usercode.loading import explain_exception, importing, resolve, seeded
from policysearch.usercode.sources import Sources

MOST_OBSERVED = 2000
LONG_EPISODE = 5000  # steps to expect where there is no time limit


class Loan:
    """An environment that goes back to the idle ones when its episode is forgotten."""

    def __init__(self, env: Any, idle: list[Any]) -> None:
        self.env, self.idle = env, idle

    def __del__(self) -> None:
        self.idle.append(self.env)


class Sight(NamedTuple):
    """One episode's state. A batch is an array of these."""

    values: Array
    mask: Array | None
    loan: Loan | None


class Gymnasium(OwnCode):
    """The value is that of an episode, until it ends or meets its time limit. `info["action_mask"]` forbids actions."""

    named_variables = False
    least_batch = 16
    trial_episodes, trial_steps = 1, 30
    endless_remedy = "set problem.time_limit, or problem.discount below 1"

    def __init__(
        self,
        id: str,
        settings: Mapping[str, Any] | None = None,
        discount: float = 1.0,
        time_limit: int | None = None,
        name: str | None = None,
    ) -> None:
        from gymnasium import spaces

        self.id, self.name, self.objective = str(id), name or str(id), Objective.of(discount)
        self.settings, self.effort = dict(settings or {}), 100.0
        self.rule_words = {"random": "act at random"}
        if self.id.startswith("ALE/"):
            if not find_spec("ale_py"):
                raise PolicySearchError("Atari needs ale-py; install policysearch with its extra [atari].")
            self.id, self.settings, self.effort = f"ale_py:{id}", {"obs_type": "ram"} | self.settings, 200.0
        if time_limit is not None:
            self.settings["max_episode_steps"] = check_count("problem.time_limit", time_limit, 1, MAX_HORIZON - 1)
        with importing():
            env = self._make()
        self.usual_length = max(self.usual_length, env.spec.max_episode_steps or LONG_EPISODE)
        module, _, _ = self.id.rpartition(":")
        code = [type(env.unwrapped), *([resolve(module, "problem.id")] if module else [])]
        self.sources = Sources(*code, settings=self.settings)
        self._spec = digest(self.id, sorted(env.spec.kwargs.items()), env.spec.max_episode_steps)
        self._idle: list[Any] = []
        self._space, actions = env.observation_space, env.action_space
        if not isinstance(actions, spaces.Discrete):
            raise PolicySearchError(f"The actions of {id} are {actions}; choose an environment with Discrete ones.")
        if not self._space.is_np_flattenable or spaces.flatdim(self._space) > MOST_OBSERVED:
            raise PolicySearchError(f"{id} is observed as {self._space}; at most {MOST_OBSERVED:,} numbers are read.")
        self._first_action = int(actions.start)
        self.actions = NamedActions(tuple(f"action {self._first_action + i}" for i in range(actions.n)))
        if isinstance(self._space, spaces.Discrete):
            self._read: Callable[[Any], Any] = lambda observation: np.array([observation - self._space.start])
            self.variables = (Variable.categorical("state", as_labels(self._space.start + np.arange(self._space.n))),)
        else:
            flat: Any = spaces.flatten_space(self._space)
            self._read = lambda observation: spaces.flatten(self._space, observation)
            ranges = [
                (a, b) if b - a < 1e9 else (-1, 1) for a, b in zip(flat.low.tolist(), flat.high.tolist(), strict=True)
            ]
            self.variables = tuple(Variable(f"x{i}", *limits) for i, limits in enumerate(ranges))

    def _make(self) -> Any:
        import gymnasium

        with self._blamed("it was made"), seeded(0), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return gymnasium.make(self.id, disable_env_checker=True, **self.settings)

    @contextmanager
    def _blamed(self, moment: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise PolicySearchError(
                f"{self.name} failed when {moment} ({explain_exception(error)}); check problem.id and problem.settings."
            ) from error

    def start(self, draws: Draws) -> Array:
        states = np.empty(len(draws), object)
        for e, seed in enumerate((draws.uniform()[0] * 2**31).astype(int).tolist()):
            try:
                env = self._idle.pop()
            except IndexError:
                env = self._make()
            with self._blamed("it was reset"), seeded(seed):
                observation, info = env.reset(seed=seed)
            states[e] = Sight(self._read(observation), info.get("action_mask"), Loan(env, self._idle))
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        after, rewards = np.empty(len(states), object), np.empty(len(states))
        terminated, truncated = np.empty((2, len(states)), bool)
        with seeded(draws.seed()):
            for e, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
                try:
                    seen, rewards[e], terminated[e], truncated[e], info = state.loan.env.step(
                        self._first_action + action
                    )
                    after[e] = Sight(self._read(seen), info.get("action_mask"), state.loan)
                except Exception as error:
                    raise self._fault(f"raised {explain_exception(error)}", state, action) from error
        if not (finite := np.isfinite(rewards) & np.isfinite(self.observe(after)).all(axis=0)).all():
            raise self._fault("returned NaN or infinity", states[finite.argmin()], actions[finite.argmin()])
        return Step(after, rewards, terminated, truncated & ~terminated)

    def _fault(self, what: str, state: Sight, action: int) -> PolicySearchError:
        where = describe_state(self.variables[:12], state.values[:12])
        return PolicySearchError(f"{self.name} {what} for {self.actions.label(action)!r} where {where}; mend its step.")

    def observe(self, states: Array) -> Array:
        return np.array([state.values for state in states], float).T

    def states_from(self, values: Array) -> Array:
        raise PolicySearchError(f"{self.name} cannot be put into a given state; use a model or your own simulator.")

    def menu(self, states: Array) -> ActionMask:
        every = np.ones(len(self.actions.options), bool)
        return ActionMask(np.array([every if s.mask is None else s.mask for s in states], bool).T.copy())

    def permits(self, states: Array, actions: Array) -> Array:
        exists = actions.view(np.uint32) < len(self.actions.options)
        return exists & [
            s.mask is None or not known or bool(s.mask[a])
            for s, a, known in zip(states, actions.tolist(), exists.tolist(), strict=True)
        ]

    def rules(self) -> Mapping[str, Rule]:
        return {"random": self._play_at_random}

    def _play_at_random(self, states: Array) -> Array:
        """By each environment's own generator, which its reset has seeded."""
        return self.menu(states).best(
            np.array([s.loan.env.np_random.random(len(self.actions.options)) for s in states]).T
        )

    def definition(self) -> Sequence[object]:
        return self._spec, self.objective

    def summary(self) -> str:
        return f"{len(self.variables):,} observed numbers, {len(self.actions.options):,} actions"
