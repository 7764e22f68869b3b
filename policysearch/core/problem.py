"""The contract between a model and everything that works on it. See docs/contract.md.

A `Problem` can be simulated. A `FiniteProblem` can also list its states, and a `KnownProblem` has exact dynamics.
`sites.SiteProblem` adds a network of sites to any of them.

Everything works on batches, with the episodes along the last axis of every array.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from policysearch.core.actions import ActionSpace, AllowedActions
from policysearch.core.levers import Levers
from policysearch.core.mdp import KnownMDP, Pairs
from policysearch.core.objective import AverageReward, Objective
from policysearch.core.random import Draws, Stream
from policysearch.core.text import as_labels, counted
from policysearch.core.variables import Variable, check_range, describe_state
from policysearch.digest import captured_digest, digest, product_digest
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from policysearch.core.events import Event
    from policysearch.core.policy import Policy

Rule = Callable[[Array], Array]  # from a batch of states to their actions
SAMPLED_STARTS = 100_000
MOST_MEASURED_CATEGORIES = 5


class Step(NamedTuple):
    """What one step of a batch leads to.

    Attributes:
        states: the next states.
        rewards: (episodes,).
        terminated: which episodes have ended, so that nothing follows. None where none can.
        truncated: which others were cut off by a time limit, so that their states still have a future.
        measures: arrays (episodes,) for the problem's `step_measures`, such as a catch that depends on luck.
        at_horizon: which were terminated by the horizon alone. The framework sets it.

    >>> Step(np.zeros((1, 2)), np.ones(2), terminated=np.array([True, False])).done.tolist()
    [True, False]
    """

    states: Array
    rewards: Array
    terminated: Array | None = None
    truncated: Array | None = None
    measures: Mapping[str, Array] | None = None
    at_horizon: Array | None = None

    @property
    def all_measures(self) -> dict[str, Array]:
        """With the reward."""
        measures = dict(self.measures or {})
        measures.setdefault("reward", self.rewards)
        return measures

    @property
    def done(self) -> Array | None:
        """Which episodes cannot go on, for either reason."""
        if self.terminated is None:
            return self.truncated
        return self.terminated if self.truncated is None else self.terminated | self.truncated


class Problem(ABC):
    """A model that can be simulated.

    A subclass sets the first four attributes, and gives `start`, `step`, `menu` and `definition`. All else has a
    default. A batch of states is any array with the episodes last, and only the problem looks inside it: policies read
    `observe(states)`. Methods may be called from several threads at once, and must leave their arguments unchanged.

    Attributes:
        name: what runs and their folders are called.
        variables: what a manager observes.
        actions: what a manager can do.
        objective: what is maximised.
        reward_range: the least and the most that a step can pay, where that is known.
        step_measures: the names of the `measures` in each `Step`.
        risk_event: that of a limit on risk, which a command sets on a copy of the problem.
        posed_from: of such a copy, or of one for the average reward, the problem as the user gave it.
        rule_words: what each of the fixed `rules` does.
        named_variables: whether the variables mean something to a reader, so that rules about them are worth printing.
        estimated: whether the model itself is an estimate, so that no value in it is exact.
        repeatable: whether a seed always gives one result.
        hidden_state: whether there is more to a state than is observed, so that a survey cannot show what will follow.
        luck_by_episode: whether an episode goes the same way in any batch, as it does if all chance comes from
            `draws.uniform`. Several policies can then share a batch, and a batch can be shared among the cores.
        in_processes: whether its step holds Python's lock, so that only worker processes can use more cores.
        effort: the time of one step, against that of a small built-in model. Default budgets are divided by it.
        least_batch: the fewest episodes worth stepping together, however slow they are.
        usual_length: the steps to expect of an episode that runs until it ends.
        endless_remedy: what to tell a user whose episodes never end.

    A herd that is worth its size each year, and doubles up to 8 unless it is culled:

    >>> class Herd(ps.Problem):
    ...     name = "herd"
    ...     variables = (ps.Variable("deer", 0, 8, whole=True),)
    ...     actions = ps.NamedActions(("leave", "cull"), idle=0)
    ...     objective = ps.FiniteHorizon(3)
    ...
    ...     def start(self, draws):
    ...         return np.ones((1, len(draws)))
    ...
    ...     def step(self, states, actions, draws):
    ...         return ps.Step(np.where(actions == 0, np.minimum(2 * states, 8), 1.0), rewards=states[0])
    ...
    ...     def menu(self, states):
    ...         return ps.ActionMask(np.ones((2, states.shape[-1]), bool))
    ...
    ...     def definition(self):
    ...         return ()
    >>> ps.evaluate(Herd(), episodes=10).value  # under do_nothing: 1 + 2 + 4
    7.0
    """

    name: str
    variables: tuple[Variable, ...]
    actions: ActionSpace
    objective: Objective
    reward_range: tuple[float, float] | None = None
    step_measures: tuple[str, ...] = ()
    risk_event: "Event | None" = None
    posed_from: "Problem | None" = None
    rule_words: Mapping[str, str] = MappingProxyType({})
    named_variables = True
    estimated = False
    repeatable = True
    hidden_state = False
    luck_by_episode = False
    in_processes = False
    effort: float = 1.0
    least_batch = 128
    usual_length = 100
    endless_remedy = "set problem.discount below 1, or set problem.horizon"

    # Dynamics

    @abstractmethod
    def start(self, draws: Draws) -> Array:
        """A first state for each of the `len(draws)` episodes."""

    @abstractmethod
    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        """Take each episode's action, which is known to be allowed. All chance comes from `draws`."""

    def terminal_rewards(self, states: Array) -> Array:
        """What each state is worth after the last decision of a finite horizon."""
        return np.zeros(states.shape[-1])

    def return_range(self, step: int = 0) -> tuple[float, float] | None:
        """The least and the most that an episode can return from this step on, where that is known."""
        if self.reward_range is None or self.objective.until_absorption:
            return None
        low, high = self.reward_range
        weight = self.objective.total_weight(step)
        return low * weight, high * weight

    def typical_states(self, draws: Draws) -> Array:
        """A state for each episode, spread as widely as the problem can manage. Checks and probes use them."""
        return self.start(draws)

    def tabulated_states(self) -> Array | None:
        """Every state as one batch, if a state is just its number 0, 1, ... in a table. Policies are then looked up."""
        return None

    def under(self, rule: Rule) -> "Problem":
        """The problem to simulate a rule on. It may end episodes in which the rule has nothing left to gain or lose."""
        return self

    def tabular(self) -> "Problem":
        """The problem to list or solve. A simulator that carries its own transition table gives that model."""
        return self

    def aim_at_long_run(self) -> None:
        """Make the average reward the objective. It is called on a copy, and may refuse."""
        self.objective = AverageReward()

    # Observations

    def observe(self, states: Array) -> Array:
        """The values of `variables`, of shape (variables, episodes). By default these are the state."""
        return states

    def conceal(self, states: Array) -> Array:
        """The states as a policy is given them: `observe` and `menu` work on them, and all that is hidden is gone."""
        return states

    def states_from(self, values: Array) -> Array:
        """The states in which these values (variables, episodes) are observed, as in a survey. They may be concealed.

        Raises:
            NoSuchStateError: if the model has no such state.
        """
        if type(self).observe is not Problem.observe:
            raise PolicySearchError(
                f"A survey does not settle the state of {self.name}, which is more than what is observed; give the "
                "problem a method states_from."
            )
        for variable, row in zip(self.variables, values, strict=True):
            check_range(variable, row)
        example = self.start(Draws.for_episodes(0, Stream.MODEL, range(1)))
        return values.astype(example.dtype, order="C")

    # Measures

    def all_variables(self) -> Sequence[Variable]:
        """The `variables`, and any hidden ones that a risk or an outlook may be about."""
        return self.variables

    def reveal(self, states: Array) -> Array:
        """The values of `all_variables()`, of shape (variables, episodes). No policy reads them."""
        return self.observe(states)

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        """What a manager follows of a state, such as the plants in all: arrays (episodes,), the most telling first.

        By default these are all variables, with a 0 or 1 for each of a categorical one's first categories.
        """
        return variable_measures(self.all_variables(), self.reveal(states))

    def action_measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """The same of an action in a state, such as the spending. By default, its levers or its declared amount."""
        if isinstance(self.actions, Levers):
            return variable_measures(self.actions.levers, actions)
        if self.actions.amounts is not None:
            return {"amount": np.take(self.actions.amounts, actions)}
        return {}

    # Actions

    @abstractmethod
    def menu(self, states: Array) -> AllowedActions:
        """What may be done in these states. It must reveal no more than `observe` does."""

    def permits(self, states: Array, actions: Array) -> Array:
        """Which episodes may take their actions, which may hold any numbers. A problem may have a faster way."""
        return self.menu(states).permits(actions)

    def always_allows(self, option: int) -> bool:
        """Whether an option is known to be allowed in every state."""
        return False

    def idle_rule(self) -> Rule:
        """Doing nothing. Where one option must be taken and none is known to be idle, the first that is allowed."""
        if isinstance(self.actions, Levers):
            return self.actions.holding(self.actions.resting)
        scores = np.full((len(self.actions.options), 1), -1, np.float32)
        if self.actions.idle is not None:
            scores[self.actions.idle] = 0
        return lambda states: self.menu(states).best(scores.repeat(states.shape[-1], axis=1))

    def rules(self) -> Mapping[str, Rule]:
        """The fixed rules that a policy is compared with, the rule of thumb first. By default, doing nothing."""
        if self.actions.exclusive and self.actions.idle is None:
            return {}
        if isinstance(self.actions, Levers) and self.actions.idle_settings is None:
            return {"lowest": self.idle_rule()}
        return {"do_nothing": self.idle_rule()}

    def describe_rule(self, name: str) -> str:
        """A fixed rule in words."""
        if isinstance(self.actions, Levers) and name in ("lowest", "do_nothing"):
            return f"always {self.actions.describe(self.actions.resting[:, 0])}"
        return self.rule_words.get(name, f"the fixed rule {name}")

    # Identity and presentation

    @abstractmethod
    def definition(self) -> Sequence[object]:
        """All that defines the problem: its settings and data, and nothing that was computed from them in floats."""

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for equal problems under the same code, whatever they are called."""
        return self._identify()

    def _identify(self) -> str:
        question = self.objective, self.risk_event
        return digest(product_digest(), captured_digest(type(self)), self.definition(), self.estimated, question)

    def input_files(self) -> list[Path]:
        """The files of the user's own code and of its data, which a run keeps copies of."""
        return []

    def summary(self) -> str:
        """What was understood of the user's input, in a line."""
        return counted(len(self.variables), "state variable")

    def figure(self, policy: "Policy", title: str) -> "Figure | None":
        """The problem's own drawing of a policy, or None for the general one that suits it."""
        return None


class FiniteProblem(Problem):
    """A fully observed problem that can step from any of its states, though they may be too many to list.

    That is enough for a table as its policy, and for `estimate`.

    Attributes:
        labels: the user's own name for each state, if there are any.

    >>> herd = ps.from_simulator(lambda state, action, rng: (state, 0), {"deer": [2, 4]}, ["leave"], discount=0.9)
    >>> herd.list_states().tolist(), herd.index(np.array([[4.0]])).tolist()
    ([[2.0, 3.0, 4.0]], [2])
    """

    labels: Sequence[str] | None = None

    @abstractmethod
    def too_large(self) -> str | None:
        """Why its states cannot be listed and solved for, if they cannot."""

    @abstractmethod
    def list_states(self) -> Array:
        """Every state, in the model's order, as one batch."""

    @abstractmethod
    def index(self, states: Array) -> Array:
        """The position of each state in `list_states()`."""

    @property
    @abstractmethod
    def pairs(self) -> Pairs:
        """The allowed state-action pairs."""

    def start_distribution(self) -> Array:
        """The chance of starting in each state. By default, the shares of many sampled starts."""
        starts = self.start(Draws.for_episodes(0, Stream.MODEL, range(SAMPLED_STARTS)))
        return np.bincount(self.index(starts), minlength=self.pairs.n_states) / SAMPLED_STARTS

    def name_state(self, index: int) -> str:
        """A state by its label or number, for a message."""
        return name_state(index, self.labels)

    def describe_state(self, index: int) -> str:
        """A state by its variables, for a message."""
        state = self.list_states()[..., [index]]
        return describe_state(self.variables, self.observe(state)[:, 0])

    def state_columns(self) -> dict[str, Array]:
        """Each state's label and variables, as the user writes them."""
        values = self.observe(self.list_states())
        columns = {v.name: v.display(np.asarray(row)) for v, row in zip(self.variables, values, strict=True)}
        if self.labels is None:
            return columns
        if len(columns) == 1 and as_labels(*columns.values()) == tuple(self.labels):
            return columns
        heading = "label" if "state" in columns else "state"
        return {heading: np.array(self.labels, dtype=object)} | columns


class KnownProblem(FiniteProblem):
    """A problem whose exact dynamics are known, so that it can be solved and reduced.

    Attributes:
        certain_rewards: whether a state and an action settle the reward, so that a risk of it can be computed.

    >>> river = ps.Tamarisk(reaches=2)
    >>> river.mdp.n_states, round(float(river.start_distribution().sum()), 9)
    (9, 1.0)
    """

    certain_rewards = False

    @abstractmethod
    def start_distribution(self) -> Array: ...

    @abstractmethod
    def build_mdp(self) -> KnownMDP:
        """The transitions and expected rewards of the allowed pairs. It is called once, and only where needed."""

    def is_cheap(self) -> bool:
        """Whether an exact evaluation takes so little time that it can be done unasked."""
        return True

    @cached_property
    def mdp(self) -> KnownMDP:
        return self.build_mdp()

    @property
    def pairs(self) -> Pairs:
        return self.mdp

    def one_step(self) -> KnownMDP:
        """Each pair's own reward and next state, where `mdp` has folded the horizon into them."""
        return self.mdp


class ProblemSpec(ABC):
    """A model's constants, which can stand wherever a problem is asked for."""

    @abstractmethod
    def build(self) -> Problem: ...


def variable_measures(variables: Sequence[Variable], values: Array) -> dict[str, Array]:
    """Each numeric variable's values, and for a categorical one whether it is each of its first categories."""
    measures = {}
    for variable, row in zip(variables, values, strict=True):
        if not variable.categories:
            measures[variable.name] = row
        for code, category in enumerate(variable.categories[:MOST_MEASURED_CATEGORIES]):
            measures[f"{variable.name} is {category}"] = np.where(np.isnan(row), np.nan, row == code)
    return measures


def as_problem(problem: Problem | ProblemSpec) -> Problem:
    """The problem itself, built if need be, or an error that says what it lacks."""
    built = problem.build() if isinstance(problem, ProblemSpec) else problem
    if not isinstance(built, Problem):
        raise PolicySearchError(f"{problem!r} is not a problem; give one, such as ps.Wolves() or ps.from_files(...).")
    for member in ("site_variables", "shared_variables", "variables"):
        if isinstance(getattr(built, member, None), Variable):
            raise PolicySearchError(f"The {member} of {type(built).__name__} must be a tuple; add a comma after it.")
    for member in ("name", "variables", "actions", "objective"):
        if not hasattr(built, member):
            raise PolicySearchError(f"The problem {type(built).__name__} has no {member}; set it in that class.")
    for member, kind, example in (("actions", ActionSpace, "NamedActions"), ("objective", Objective, "Discounted")):
        if not isinstance(getattr(built, member), kind):
            raise PolicySearchError(f"The {member} of {built.name} is no ps.{kind.__name__}; give ps.{example}(...).")
    return built


def name_state(index: int, labels: Sequence[str] | None) -> str:
    """A state, for a message."""
    return f"state {index} (counting from 0)" if labels is None else f"state {labels[index]!r}"


def risk_limit(problem: Problem) -> float | None:
    """The most risk that its policies may take, if that is limited."""
    return problem.risk_event.risk.limit if problem.risk_event else None


def is_listable(problem: Problem) -> bool:
    return isinstance(problem, FiniteProblem) and not problem.too_large()


def is_cheaply_known(problem: Problem) -> bool:
    """Whether its exact values can be computed without being asked for."""
    return isinstance(problem, KnownProblem) and not problem.too_large() and problem.is_cheap()


def require_listable(problem: Problem | ProblemSpec) -> FiniteProblem:
    problem = as_problem(problem).tabular()
    if not isinstance(problem, FiniteProblem):
        raise PolicySearchError(f"{problem.name} is a simulator whose states cannot be listed; use search or evaluate.")
    if reason := problem.too_large():
        raise PolicySearchError(reason)
    return problem


def require_known(problem: Problem | ProblemSpec) -> KnownProblem:
    listable = require_listable(problem)
    if not isinstance(listable, KnownProblem):
        raise PolicySearchError(
            f"{listable.name} is a simulator, whose chances are not known; `policysearch estimate` makes a model of it."
        )
    return listable
