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
MOST_SHOWN = 12  # variables, in a message
UNBOUNDED = 1e9  # a range this wide gives no scale, so -1 to 1 stands in for it
LONG_EPISODE = 5000  # steps to expect where there is no time limit


class PooledEnv:
    """An environment in use by one episode. It goes back to the pool of idle ones once no state refers to it."""

    def __init__(self, env: Any, pool: list[Any]) -> None:
        self.env = env
        self.pool = pool

    def __del__(self) -> None:
        self.pool.append(self.env)


class EpisodeState(NamedTuple):
    """One episode's state. A batch is an object array (episodes,) of these."""

    observation: Array  # flattened
    action_mask: Array | None
    pooled: PooledEnv | None


class Gymnasium(OwnCode):
    """A Gymnasium environment with `Discrete` actions. Each episode of a batch runs in a copy of its own.

    The value is the return of an episode, until it ends or meets its time limit. `info["action_mask"]` forbids actions.
    A `Discrete` observation is one categorical variable, "state". Any other is flattened into x0, x1, ...

    Args:
        id, settings: the name and the keyword arguments for `gymnasium.make`.
        time_limit: in steps. By default the environment's own, if it has one.
        name: what runs are called. By default, the id.

    >>> ps.Gymnasium("CartPole-v1", time_limit=20).summary()
    '4 observed numbers, 2 actions'
    """

    named_variables = False
    least_batch = 16
    trial_episodes = 1
    trial_steps = 30
    endless_remedy = "set problem.time_limit, or problem.discount below 1"

    def __init__(
        self,
        id: str,
        settings: Mapping[str, Any] | None = None,
        discount: float = 1.0,
        time_limit: int | None = None,
        name: str | None = None,
    ) -> None:
        self.id = str(id)
        self.name = name or str(id)
        self.objective = Objective.of(discount)
        self.settings = dict(settings or {})
        self.effort = 100.0
        self.rule_words = {"random": "act at random"}
        if self.id.startswith("ALE/"):
            if not find_spec("ale_py"):
                raise PolicySearchError("Atari needs ale-py; install policysearch with its extra [atari].")
            self.id = f"ale_py:{id}"
            self.settings = {"obs_type": "ram"} | self.settings
            self.effort = 200.0
        if time_limit is not None:
            self.settings["max_episode_steps"] = check_count("problem.time_limit", time_limit, 1, MAX_HORIZON - 1)

        with importing():
            env = self._make()
        self.usual_length = max(self.usual_length, env.spec.max_episode_steps or LONG_EPISODE)
        self.sources = self._find_sources(env)
        self._spec_digest = digest(self.id, sorted(env.spec.kwargs.items()), env.spec.max_episode_steps)
        self._idle_envs: list[Any] = []

        _check_spaces(env, id)
        self._first_action = int(env.action_space.start)
        self.actions = NamedActions(tuple(f"action {self._first_action + i}" for i in range(env.action_space.n)))
        self.variables, self._flatten = _read_space(env.observation_space)

    def _find_sources(self, env: Any) -> Sources:
        """The environment's class, and the module that registers it, where the id is "module:name"."""
        code = [type(env.unwrapped)]
        module, _, _ = self.id.rpartition(":")
        if module:
            code.append(resolve(module, "problem.id"))
        return Sources(*code, settings=self.settings)

    def _make(self) -> Any:
        import gymnasium

        with self._explaining_errors("it was made"), seeded(0), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            return gymnasium.make(self.id, disable_env_checker=True, **self.settings)

    @contextmanager
    def _explaining_errors(self, moment: str) -> Iterator[None]:
        """Report the environment's exceptions as faults in the input."""
        try:
            yield
        except Exception as error:
            raise PolicySearchError(
                f"{self.name} failed when {moment} ({explain_exception(error)}); check problem.id and problem.settings."
            ) from error

    def start(self, draws: Draws) -> Array:
        states = np.empty(len(draws), object)
        seeds = (draws.uniform()[0] * 2**31).astype(int).tolist()
        for e, seed in enumerate(seeds):
            try:  # asking first whether there is one would race with other threads
                env = self._idle_envs.pop()
            except IndexError:
                env = self._make()
            with self._explaining_errors("it was reset"), seeded(seed):
                observation, info = env.reset(seed=seed)
            values = self._flatten(observation)
            states[e] = EpisodeState(values, info.get("action_mask"), PooledEnv(env, self._idle_envs))
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        after = np.empty(len(states), object)
        rewards = np.empty(len(states))
        terminated = np.empty(len(states), bool)
        truncated = np.empty(len(states), bool)
        with seeded(draws.seed()):
            for e, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
                try:
                    outcome = state.pooled.env.step(self._first_action + action)
                    observation, rewards[e], terminated[e], truncated[e], info = outcome
                    after[e] = EpisodeState(self._flatten(observation), info.get("action_mask"), state.pooled)
                except Exception as error:
                    raise self._step_error(f"raised {explain_exception(error)}", state, action) from error
        finite = np.isfinite(rewards) & np.isfinite(self.observe(after)).all(axis=0)
        if not finite.all():
            first = finite.argmin()
            raise self._step_error("returned NaN or infinity", states[first], actions[first])
        return Step(after, rewards, terminated, truncated & ~terminated)

    def _step_error(self, what: str, state: EpisodeState, action: int) -> PolicySearchError:
        where = describe_state(self.variables[:MOST_SHOWN], state.observation[:MOST_SHOWN])
        return PolicySearchError(f"{self.name} {what} for {self.actions.label(action)!r} where {where}; mend its step.")

    def observe(self, states: Array) -> Array:
        return np.array([state.observation for state in states], float).T

    def states_from(self, values: Array) -> Array:
        raise PolicySearchError(f"{self.name} cannot be put into a given state; use a model or your own simulator.")

    def menu(self, states: Array) -> ActionMask:
        unrestricted = np.ones(len(self.actions.options), bool)
        masks = [unrestricted if state.action_mask is None else state.action_mask for state in states]
        return ActionMask(np.array(masks, bool).T.copy())

    def permits(self, states: Array, actions: Array) -> Array:
        permitted = actions.view(np.uint32) < len(self.actions.options)  # a negative number wraps round to a large one
        for e, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
            if state.action_mask is not None and permitted[e]:
                permitted[e] = state.action_mask[action]
        return permitted

    def rules(self) -> Mapping[str, Rule]:
        return {"random": self._play_at_random}

    def _play_at_random(self, states: Array) -> Array:
        """By each environment's own generator, which its reset has seeded."""
        count = len(self.actions.options)
        scores = np.array([state.pooled.env.np_random.random(count) for state in states]).T
        return self.menu(states).best(scores)

    def definition(self) -> Sequence[object]:
        return self._spec_digest, self.objective

    def summary(self) -> str:
        return f"{len(self.variables):,} observed numbers, {len(self.actions.options):,} actions"


def _check_spaces(env: Any, id: str) -> None:
    from gymnasium import spaces

    if not isinstance(env.action_space, spaces.Discrete):
        raise PolicySearchError(
            f"The actions of {id} are {env.action_space}; choose an environment with Discrete ones."
        )
    space = env.observation_space
    if not space.is_np_flattenable or spaces.flatdim(space) > MOST_OBSERVED:
        raise PolicySearchError(f"{id} is observed as {space}; at most {MOST_OBSERVED:,} numbers are read.")


def _read_space(space: Any) -> tuple[tuple[Variable, ...], Callable[[Any], Any]]:
    """An observation space's variables, and the function from an observation to their values."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        state = Variable.categorical("state", as_labels(space.start + np.arange(space.n)))
        return (state,), lambda observation: np.array([observation - space.start])

    flat: Any = spaces.flatten_space(space)
    variables = []
    for i, (low, high) in enumerate(zip(flat.low.tolist(), flat.high.tolist(), strict=True)):
        limits = (low, high) if high - low < UNBOUNDED else (-1, 1)
        variables.append(Variable(f"x{i}", *limits))
    return tuple(variables), lambda observation: spaces.flatten(space, observation)
