"""A Gymnasium environment, as a simulator that can only be reset and stepped."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from policysearch.core.actions import ActionMask, AllowedActions
from policysearch.core.levers import Levers
from policysearch.core.objective import MAX_HORIZON, Objective
from policysearch.core.problem import Problem, Rule, Step
from policysearch.core.random import Draws, Stream
from policysearch.core.text import counted
from policysearch.core.variables import describe_state
from policysearch.digest import digest
from policysearch.errors import PolicySearchError, check_count
from policysearch.numerics.compute import Array
from policysearch.problems.declared import describe_kinds
from policysearch.problems.gym.spaces import read_actions, read_observations
from policysearch.problems.gym.table import read_table
from policysearch.problems.own_code import OwnCode
from policysearch.usercode.generators import GlobalGenerators, as_bytes, reseed_generators_of
from policysearch.usercode.loading import explain_exception, importing, refuse_old_gym, resolve, seeded
from policysearch.usercode.sources import Sources

MOST_SHOWN = 12  # variables or levers, in a message
LONG_EPISODE = 5000  # steps to expect where there is no time limit
OWN_GENERATOR_ONLY = ("gymnasium.", "ale_py.", "policysearch.")  # their environments use no global generator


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
    """A Gymnasium environment. Each episode of a batch runs in a copy of its own.

    The value is the return of an episode, until it ends or meets its time limit. `info["action_mask"]` forbids actions.
    A `Discrete` observation is one categorical variable, "state". Any other is flattened into x0, x1, ...
    `Box` and `MultiDiscrete` actions are levers, called a0, a1, ... With those, the parts of a `Dict` observation keep
    their names.

    Args:
        id, settings: the name and the keyword arguments for `gymnasium.make`.
        time_limit: in steps. By default the environment's own, if it has one.
        name: what runs are called. By default, the id.

    >>> ps.Gymnasium("CartPole-v1", time_limit=20).summary()
    '4 observed numbers, 2 actions'
    """

    named_variables = False
    hidden_state = True
    luck_by_episode = True
    in_processes = True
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
        self.time_limit = time_limit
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
            env = self._make(self.id)
        self._spec = sys.modules["gymnasium"].registry[env.spec.id]  # a worker process may have nothing registered
        self.usual_length = max(self.usual_length, env.spec.max_episode_steps or LONG_EPISODE)
        self.sources = self._find_sources(env)
        self._spec_digest = digest(self.id, sorted(env.spec.kwargs.items()), env.spec.max_episode_steps)
        self._idle_envs: list[Any] = []
        self._is_careful = type(env.unwrapped).__module__.startswith(OWN_GENERATOR_ONLY)
        self._globals = GlobalGenerators(numpy=not self._is_careful, python=not self._is_careful)

        self.actions, self._as_its_actions = read_actions(env.action_space, self.name)
        has_levers = isinstance(self.actions, Levers)
        self.variables, self._flatten = read_observations(env.observation_space, self.name, by_part=has_levers)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle_envs": []}

    def _find_sources(self, env: Any) -> Sources:
        """The environment's class, and the module that registers it, where the id is "module:name"."""
        code = [type(env.unwrapped)]
        module, _, _ = self.id.rpartition(":")
        if module:
            code.append(resolve(module, "problem.id"))
        return Sources(*code, settings=self.settings)

    def _make(self, id_or_spec: Any) -> Any:
        import gymnasium

        with self._explaining_errors("it was made"), seeded(0), warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", module="gymnasium")  # advice on style, which each copy would repeat
            return gymnasium.make(id_or_spec, disable_env_checker=True, **self.settings)

    @contextmanager
    def _explaining_errors(self, moment: str) -> Iterator[None]:
        """Report the environment's exceptions as faults in the input."""
        try:
            yield
        except Exception as error:
            refuse_old_gym(self.id, error)
            raise PolicySearchError(
                f"{self.name} failed when {moment} ({explain_exception(error)}); check problem.settings, and "
                "problem.id, which for your own is MODULE:NAME-v0."
            ) from error

    def start(self, draws: Draws) -> Array:
        states = np.empty(len(draws), object)
        seeds = (draws.uniform()[0] * 2**31).astype(int).tolist()
        global_seeds = as_bytes(self._globals.seeds(draws))
        for e, seed in enumerate(seeds):
            try:  # asking first whether there is one would race with other threads
                env = self._idle_envs.pop()
            except IndexError:
                env = self._make(self._spec)
            with self._explaining_errors("it was reset"), self._globals.borrowed():
                self._globals.restart(global_seeds[e])
                if not self._is_careful:  # many a reset forgets to
                    reseed_generators_of(env.unwrapped, seed)
                observation, info = env.reset(seed=seed)
            values = self._flatten(observation)
            states[e] = EpisodeState(values, info.get("action_mask"), PooledEnv(env, self._idle_envs))
        return states

    def aim_at_long_run(self) -> None:
        raise PolicySearchError(f"The episodes of {self.name} end, so it has no long run; leave out objective.")

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        after = np.empty(len(states), object)
        rewards = np.empty(len(states))
        terminated = np.empty(len(states), bool)
        truncated = np.empty(len(states), bool)
        seeds = as_bytes(self._globals.seeds(draws))
        with self._globals.borrowed():
            for e, (state, action, seed) in enumerate(zip(states, self._as_its_actions(actions), seeds, strict=True)):
                self._globals.restart(seed)
                try:
                    observation, reward, terminated[e], truncated[e], info = state.pooled.env.step(action)
                    rewards[e : e + 1] = reward  # which may be an array of one, where the action is
                    after[e] = EpisodeState(self._flatten(observation), info.get("action_mask"), state.pooled)
                except Exception as error:
                    raise self._step_error(f"raised {explain_exception(error)}", state, actions[..., e]) from error
        finite = np.isfinite(rewards) & np.isfinite(self.observe(after)).all(axis=0)
        if not finite.all():
            first = finite.argmin()
            raise self._step_error("returned NaN or infinity", states[first], actions[..., first])
        return Step(after, rewards, terminated, truncated & ~terminated)

    def tabular(self) -> Problem:
        return self._table or self

    @cached_property
    def _table(self) -> Problem | None:
        """The environment's own time limit is no part of its table. The user's is its horizon."""
        env = self._make(self._spec)
        if not (hasattr(env.unwrapped, "P") and self.actions.exclusive and self.variables[0].categories):
            return None
        return read_table(self, env, self.time_limit)

    def _step_error(self, what: str, state: EpisodeState, action: Array) -> PolicySearchError:
        where = describe_state(self.variables[:MOST_SHOWN], state.observation[:MOST_SHOWN])
        taken = self.actions.describe(action)
        return PolicySearchError(f"{self.name} {what} for {taken!r} where {where}; mend its step.")

    def observe(self, states: Array) -> Array:
        return np.array([state.observation for state in states], float).T

    def states_from(self, values: Array) -> Array:
        """States that can be acted in, but not stepped."""
        (example,) = self.start(Draws.for_episodes(0, Stream.MODEL, range(1)))
        if example.action_mask is not None:
            raise PolicySearchError(
                f"{self.name} says which actions it allows only as it runs, so a survey is not enough; use a model or "
                "your own simulator."
            )
        return np.fromiter((EpisodeState(column, None, None) for column in values.T), object)

    def menu(self, states: Array) -> AllowedActions:
        if isinstance(self.actions, Levers):
            if states[0].action_mask is not None:
                raise PolicySearchError(f"{self.name} masks actions that are not Discrete; let its step handle them.")
            return self.actions
        unrestricted = np.ones(len(self.actions.options), bool)
        masks = [unrestricted if state.action_mask is None else state.action_mask for state in states]
        return ActionMask(np.array(masks, bool).T.copy())

    def permits(self, states: Array, actions: Array) -> Array:
        if isinstance(self.actions, Levers):
            return self.menu(states).permits(actions)
        permitted = actions.view(np.uint32) < len(self.actions.options)  # a negative number wraps round to a large one
        for e, (state, action) in enumerate(zip(states, actions.tolist(), strict=True)):
            if state.action_mask is not None and permitted[e]:
                permitted[e] = state.action_mask[action]
        return permitted

    def rules(self) -> Mapping[str, Rule]:
        return {"random": self._play_at_random}

    def _play_at_random(self, states: Array) -> Array:
        """By each environment's own generator, which its reset has seeded."""
        if states[0].pooled is None:
            raise PolicySearchError("The run's policy is to act at random, which is no advice; search for longer.")
        count = len(self.actions.options)
        scores = np.array([state.pooled.env.np_random.random(count) for state in states]).T
        return self.menu(states).best(2 * scores - 1)

    def definition(self) -> Sequence[object]:
        return self._spec_digest, self.objective

    def summary(self) -> str:
        observed = counted(len(self.variables), "observed number")
        if not isinstance(self.actions, Levers):
            return f"{observed}, {len(self.actions.options):,} actions"
        levers = self.actions.levers
        kinds = f" ({describe_kinds(levers)})" if len(levers) <= MOST_SHOWN else ""
        return f"{observed}, {counted(len(levers), 'lever')}{kinds}"
