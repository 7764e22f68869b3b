"""The optimizers' only way to the simulator. It owns the seeds and counts the steps."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from threading import Lock
from typing import Any

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.objective import MAX_HORIZON
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy, Pullback
from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.core.visits import Visits
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.simulation.checkpoint import Checkpoint
from policysearch.simulation.long_run import until_settled
from policysearch.simulation.penalty import Penalty
from policysearch.simulation.pilot import run_pilot
from policysearch.simulation.returns import Returns, sample_each, sample_returns
from policysearch.simulation.rollouts import Places, Running, Schedule, Start, Transition, batches, unroll
from policysearch.simulation.states_met import states_met
from policysearch.simulation.vector_env import VectorEnv
from policysearch.simulation.workers import map_on

Trajectories = list[tuple[Transition, Pullback]]  # each step of a batch, with the pullback of its `policy.sample`

USUAL_STEPS = 50_000_000  # at most about a minute
TRUNCATION = 1e-3  # ranking policies needs less of the tail than reporting a value does
PILOT_SHARE = 0.03  # of the budget, for learning how long episodes last
SCALING_SHARE = 0.04  # of the budget, for learning where episodes go
PILOT_POLICIES = 8
PILOT_EPISODES = 64  # at most, for each of those policies
LONGEST_SETTLING = 1920  # steps of an episode, for an average reward
FEWEST_LONG_EPISODES = 2000  # that the budget must still buy
LEAST_PATIENCE = 1000  # steps, after which an episode that has not ended may be cut off


def step_budget(problem: Problem, max_steps: int | None, usual: float = USUAL_STEPS) -> int:
    """`max_steps`, checked. By default it is `usual`, or fewer where a step is slow, to one significant digit."""
    if max_steps is not None:
        return check_count("max_steps", max_steps)
    if isinstance(problem, CostlyProblem):
        return problem.usual_runs
    rounded = float(f"{usual / problem.effort:.1g}")
    return check_count("max_steps", rounded)


class Evaluator:
    """A budget of simulator steps, and three ways to spend it.

    `mean_returns` runs whole episodes under policies, and `explore` runs them with sampled actions. Both count their
    own steps. `vector_env` is for learning step by step, and its user counts the steps with `claim`.

    Attributes:
        steps: those spent so far, of `max_steps`.
        schedule: how long whole episodes run.
        notes: what the optimizer has to show, besides its policies.
        visits: where episodes go, once `fit` has found that out.
        penalty: under a limit on risk, what is taken from the mean return of a policy that exceeds it.
    """

    def __init__(self, problem: Problem, seed: int, max_steps: int, checkpoint: Checkpoint | None = None) -> None:
        self.problem = problem
        self.seed = seed
        self.max_steps = max_steps
        self.checkpoint = checkpoint or Checkpoint()
        self.schedule = Schedule.of(problem, TRUNCATION, thinned=True)
        self.steps = 0
        self.notes: list[Any] = []
        self.visits: Visits | None = None
        self.penalty: Penalty | None = None
        self._visited_states: Array | None = None
        self._episodes_issued = 0
        self._mean_length = 1.0  # the steps to expect of an episode that runs until it ends
        self._lock = Lock()

    @contextmanager
    def reserving(self, share: float) -> Iterator[None]:
        """Keep this share of the budget out of sight meanwhile."""
        reserve = int(share * self.max_steps)
        self.max_steps -= reserve
        try:
            yield
        finally:
            self.max_steps += reserve

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps

    @property
    def share_spent(self) -> float:
        return self.steps / self.max_steps

    @property
    def share_left(self) -> float:
        return self.steps_left / self.max_steps

    def fit(self, policy: Policy) -> Policy:
        """The policy with its class scaled by the states that are visited, if it wants that and the budget allows."""
        if not policy.wants_visits:
            return policy
        pilot = run_pilot(self.problem, self.seed, int(SCALING_SHARE * self.max_steps))
        if pilot is None:
            return policy
        self.steps += pilot.steps
        self.visits = pilot.visits
        self._visited_states = pilot.states
        return policy.fitted_to(pilot.visits)

    def calibrate(self, policy: Policy) -> None:
        """Where episodes run until they end, learn their length from this policy and some random ones of its class.

        For an average reward, learn how long they take to settle. Call it first, before `cost` or `affordable` is
        used to share out the budget.
        """
        objective = self.problem.objective
        if not objective.until_absorption and not objective.long_run:
            return
        generator = self.generator()
        random_policies = [_random_member(policy, generator) for _ in range(PILOT_POLICIES - 1)]
        if objective.long_run:
            self._lengthen_episodes([policy, *random_policies])
            return
        steps_each = PILOT_SHARE * self.max_steps / PILOT_POLICIES
        episodes_each = int(np.clip(steps_each // LEAST_PATIENCE, 1, PILOT_EPISODES))
        pilot_horizon = int(min(steps_each // episodes_each, MAX_HORIZON))
        self.schedule = Schedule(max(1, pilot_horizon))
        steps_before = self.steps
        for pilot in [policy, *random_policies]:
            self.mean_return(pilot, self.new_episodes(episodes_each))

        self._mean_length = (self.steps - steps_before) / (episodes_each * PILOT_POLICIES)
        self.schedule = Schedule(int(np.clip(30 * self._mean_length, LEAST_PATIENCE, MAX_HORIZON)))

    def _lengthen_episodes(self, policies: list[Policy]) -> None:
        """Until these policies have settled, as far as the budget allows."""
        longest = min(LONGEST_SETTLING, self.max_steps // FEWEST_LONG_EPISODES)
        count = int(min(PILOT_SHARE * self.max_steps / len(policies) / max(longest, 1), PILOT_EPISODES))

        def run(policy: Policy, schedule: Schedule) -> Returns:
            found = sample_returns(policy, range(count), schedule, self.seed, Stream.PILOT)
            self.steps += found.steps
            return found

        for policy in dict.fromkeys(policies):
            if count > 1 and 2 * self.schedule.horizon <= longest:
                _, self.schedule = until_settled(partial(run, policy), self.schedule, longest)

    def cost(self, episodes: int, copies: int = 1) -> int:
        """The steps for so many episodes, each played `copies` times.

        It is an upper bound, or where episodes run until they end, an estimate with a margin.
        """
        if self.problem.objective.until_absorption:
            return math.ceil(1.1 * self._mean_length * episodes * copies)
        batch_sizes = Counter(len(batch) for batch in batches(self.problem, range(episodes), copies))
        steps = sum(count * self.schedule.kept(size).sum() for size, count in batch_sizes.items())
        return copies * int(steps)

    def affordable(self, steps: float, copies: int = 1) -> int:
        """The most episodes whose `cost` fits in this many steps, and in what is left of the budget."""
        steps = min(steps, self.steps_left)
        # Thinning rounds up, so the cost is only nearly proportional to the episodes. This overshoots, to bisect.
        most = math.floor(steps / self.cost(128) * 128 * 1.1 / copies) + 1
        return bisect.bisect_right(range(1, most + 1), steps, key=lambda episodes: self.cost(episodes, copies))

    def generator(self) -> np.random.Generator:
        """Random numbers for an optimizer's own choices. Each call starts the same sequence again."""
        return np.random.default_rng([self.seed, Stream.OPTIMIZER])

    def probe_states(self) -> Array:
        """States on which to tell policies apart, without stepping the simulator."""
        states = self._visited_states
        if states is None:
            episodes = range(int(np.clip(2048 / self.problem.effort, 16, 2048)))
            states = self.problem.typical_states(Draws.for_episodes(self.seed, Stream.OPTIMIZER, episodes))
        return self.problem.conceal(states)

    def new_episodes(self, count: int) -> range:
        """The numbers of episodes that have not been used. Policies run on the same ones get common random numbers."""
        first = self._episodes_issued
        self._episodes_issued += count
        return range(first, first + count)

    def vector_env(self, size: int) -> VectorEnv:
        """So many new episodes side by side, kept in the checkpoint. `claim` its steps before taking them."""
        env = VectorEnv(self.problem, self.seed, self.new_episodes(size))
        self.checkpoint.keep(self, "steps")
        self.checkpoint.keep(env, "states", "ages", "tick")
        return env

    def claim(self, steps: int) -> bool:
        """Take these steps from the budget if it has them, and say whether it did. Any thread may ask."""
        with self._lock:
            if steps > self.steps_left:
                return False
            self.steps += steps
            return True

    def mean_return(self, policy: Policy, episodes: range) -> float:
        """An estimate of J, from these episodes."""
        return self.mean_returns([policy], episodes)[0]

    def mean_returns(self, policies: Sequence[Policy], episodes: range) -> list[float]:
        """An estimate of each policy's J, all from these episodes. That is faster than asking for one at a time.

        Raises:
            BudgetSpentError: if episodes that run until they end would overrun the budget. `search` then stops.
        """
        means, _ = self.compare(policies, episodes)
        return means.tolist()

    def compare(self, policies: Sequence[Policy], episodes: range) -> tuple[Array, Array]:
        """The `mean_returns`, and the standard error of each one's difference from the first."""
        penalty = self.penalty

        def simulate() -> Array:
            found = sample_each(policies, episodes, self.schedule, self.seed, Stream.TRAINING, limit=self._limit())
            steps = sum(one.steps for one in found)
            returns = np.array([one.returns for one in found])
            if penalty:
                return np.append(steps, penalty.statistics(returns, np.array([one.risks for one in found])))
            errors = (returns - returns[0]).std(axis=1) / np.sqrt(max(1, len(episodes) - 1))
            return np.array([steps, *returns.mean(axis=1), *errors])

        answer = self._run_and_count(simulate, len(episodes) * len(policies))
        if penalty:
            return penalty.merits(policies, len(episodes), answer)
        means, errors = answer.reshape(2, -1)
        return means, errors

    def states_met(self, policy: Policy, episodes: range) -> Array:
        """The states of these episodes as one batch, as a policy sees them. A resumed search runs them again."""
        met = states_met(policy, episodes, self.schedule, self.seed, Stream.TRAINING, limit=self._limit())
        self.steps += met.steps
        return met.states

    def explore(
        self,
        policy: DifferentiablePolicy,
        temperature: float,
        episodes: range,
        copies: int,
        summarise: Callable[[Trajectories], Array],
    ) -> Array:
        """Play each episode `copies` times with sampled actions, and sum a vector over the batches.

        The copies of an episode lie side by side. They share the simulator's random numbers, but not the policy's.

        Args:
            summarise: gives one batch's vector, such as its gradient. It may be called on any thread or process.
        """
        played = len(episodes) * copies
        steps_each = self._limit() / len(episodes)
        sample = partial(_sample_trajectories, policy, temperature, self.seed, self.schedule, copies)

        def run(batch: range) -> Array:
            trajectories = sample(batch, limit=steps_each * len(batch))
            steps = sum(len(transition.gains) for transition, _ in trajectories)
            return np.append(steps, summarise(trajectories))

        def simulate() -> Array:
            return np.sum(map_on(self.problem, run, batches(self.problem, episodes, copies)), axis=0)

        return self._run_and_count(simulate, played)

    def _limit(self) -> float:
        """The most steps that episodes may take. Those of a known length have been afforded beforehand."""
        return self.steps_left if self.problem.objective.until_absorption else math.inf

    def _run_and_count(self, simulate: Callable[[], Array], episodes: int) -> Array:
        """Run or replay `simulate`. Its vector holds the steps that it took, and then the answer, which is returned."""
        answer = self.checkpoint.answer(simulate)
        steps = int(answer[0])
        self.steps += steps
        weight = min(0.3, episodes / 100)
        self._mean_length += (steps / episodes - self._mean_length) * weight
        return answer[1:]


def _sample_trajectories(
    policy: DifferentiablePolicy,
    temperature: float,
    seed: int,
    schedule: Schedule,
    copies: int,
    batch: range,
    limit: float,
) -> Trajectories:
    problem = policy.problem
    numbers = np.arange(batch.start * copies, batch.stop * copies)
    simulator_draws = Draws.for_episodes(seed, Stream.TRAINING, numbers // copies)
    policy_draws = Draws.for_episodes(seed, Stream.EXPLORATION, numbers)
    pullbacks = []

    def act(states: Array, step: int, running: Running, _: Draws) -> Array:
        actions, pullback = policy.sample(states, policy_draws.select(running).at(step), temperature)
        pullbacks.append(pullback)
        return actions

    start = Start(problem.start(simulator_draws))
    steps = unroll(problem, act, start, simulator_draws, schedule, places=Places.of(len(batch), copies), limit=limit)
    transitions = list(steps)  # this fills `pullbacks`
    return list(zip(transitions, pullbacks, strict=True))


def _random_member(policy: Policy, generator: np.random.Generator) -> Policy:
    """A policy of the same class, at a random point. A parameter that lacks a bound keeps its value."""
    if not isinstance(policy, ParametricPolicy):
        return policy
    low, high = policy.bounds
    bounded = np.isfinite(low) & np.isfinite(high)
    with np.errstate(invalid="ignore"):
        theta = policy.theta_at(generator.random(len(low)))
    return policy.with_theta(np.where(bounded, theta, policy.theta))
