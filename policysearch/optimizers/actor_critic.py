"""Policy gradients with a learned baseline: ∇J ≈ ∇ log π(a | s) (R - V(s)), with R an n-step return that ends on V."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Policy
from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import Array, parallel_map, split, thread_count
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.critic import Critic
from policysearch.optimizers.learner import Gradients, Learner
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.vector_env import Experience, VectorEnv

CRITIC_BATCH = 2048  # states, whose hidden units stay in the cache
ROUNDS = 100  # between which the threads of a3c pause, for the policy to be recommended


@dataclass
class ActorCritic(Optimizer):
    """Synchronous advantage actor-critic (A2C).

    Each update averages the gradients of two vector environments, however many threads there are, so the result does
    not depend on them. What is recommended is the policy that always takes the best-scoring action.

    Args:
        updates: about how many. The environments hold as many episodes as the budget then allows.
        steps: n, the steps of each episode between updates.
        learning_rate, critic_rate: for θ and for V, at the start. Both fall linearly to 0.
        temperature, final_temperature: of the softmax, which falls geometrically from one to the other.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.ActorCritic(updates=50), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "actor_critic"
    needs_gradients = True
    updates: int = 4000
    steps: int = 5
    learning_rate: float = 0.03
    critic_rate: float = 0.01
    temperature: float = 0.2
    final_temperature: float = 0.03

    def __post_init__(self) -> None:
        self.updates = check_count("optimizer.updates", self.updates)
        self.steps = check_count("optimizer.steps", self.steps, 1, 1000)
        for key in ("learning_rate", "critic_rate", "temperature", "final_temperature"):
            check_number(f"optimizer.{key}", getattr(self, key), 0, above=True)

    def optimize(self, policy: DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        learner = Learner(policy, self.name, evaluator)
        size = self._env_size(evaluator, envs_per_update=2)
        envs = [evaluator.vector_env(size) for _ in range(2)]
        while evaluator.claim(2 * size * self.steps):
            first, second = parallel_map(partial(self._gradients, learner, evaluator), envs)
            self._update(learner, evaluator, _average(first, second))
            yield learner.policy

    def _env_size(self, evaluator: Evaluator, envs_per_update: int) -> int:
        """The episodes in each vector environment, for the budget to last about `updates` updates."""
        size = evaluator.max_steps // (self.updates * self.steps * envs_per_update)
        return int(np.clip(size, 1, batch_size(evaluator.problem)))

    def _gradients(self, learner: Learner, evaluator: Evaluator, env: VectorEnv) -> Gradients:
        cooling = (self.final_temperature / self.temperature) ** evaluator.share_spent
        return n_step_gradients(learner.policy, learner.critic, env, self.steps, self.temperature * cooling)

    def _update(self, learner: Learner, evaluator: Evaluator, gradients: Gradients) -> None:
        decay = evaluator.share_left
        learner.update(gradients, actor_rate=self.learning_rate * decay, critic_rate=self.critic_rate * decay)


@dataclass
class A3C(ActorCritic):
    """Asynchronous advantage actor-critic (Mnih et al. 2016), with the settings of `ActorCritic`.

    Each thread steps a vector environment of its own, and updates the shared parameters without waiting for the others.
    So a search repeats exactly only on one thread.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.A3C(updates=50), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "a3c"
    asynchronous = True

    def optimize(self, policy: DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        learner = Learner(policy, self.name, evaluator)
        size = self._env_size(evaluator, envs_per_update=1)
        envs = [evaluator.vector_env(size) for _ in range(thread_count())]

        def train(env: VectorEnv, until: float) -> None:
            while evaluator.steps < until and evaluator.claim(size * self.steps):
                gradients = self._gradients(learner, evaluator, env)
                self._update(learner, evaluator, gradients)

        pauses = np.linspace(0, evaluator.max_steps, ROUNDS + 1)[1:]
        for pause in pauses.tolist():
            parallel_map(partial(train, until=pause), envs)
            yield learner.policy


def n_step_gradients(
    policy: DifferentiablePolicy, critic: Critic, env: VectorEnv, steps: int, temperature: float
) -> Gradients:
    """Step `env` so many times with sampled actions, and average over the transitions.

    With the advantage A = R - V(s), the actor's gradient is A ∇ log π(a | s), and the critic's is A ∇V(s).
    """
    experiences = []
    pullbacks = []
    for _ in range(steps):
        actions, pullback = policy.sample(env.problem.conceal(env.states), env.choices(), temperature)
        experiences.append(env.step(actions))
        pullbacks.append(pullback)
    batch = _concatenate(experiences)

    returns = _n_step_returns(batch, critic, steps)
    weights, critic_gradient = _advantages_and_critic_gradient(batch, critic, returns)
    weights_by_step = weights.reshape(steps, -1)
    actor_gradients = [pullback(row) for pullback, row in zip(pullbacks, weights_by_step, strict=True)]
    return Gradients(
        actor=np.sum(actor_gradients, axis=0),
        critic=critic_gradient,
        returns=returns,
        largest_reward=float(np.abs(batch.rewards).max()),
    )


def _concatenate(experiences: list[Experience]) -> Experience:
    """One batch of all the transitions: those of the first step, then those of the second, and so on."""
    fields = zip(*experiences, strict=True)
    return Experience(*(np.concatenate(field, axis=-1) for field in fields))


def _n_step_returns(batch: Experience, critic: Critic, steps: int) -> Array:
    """R = r + γ R' for each transition, where R' is the return of the episode's next one.

    Where the batch has no next one, R' is 0 if the episode terminated. Otherwise it is V of the next state: at a
    restart, a time limit or step n.
    """
    is_last = batch.restarted.reshape(steps, -1).copy()
    is_last[-1] = True
    next_values = np.zeros(len(batch.rewards))
    bootstrapped = np.flatnonzero(is_last.ravel() & ~batch.terminated)
    if len(bootstrapped):
        next_states = batch.after.take(bootstrapped, axis=-1)
        next_values[bootstrapped] = critic.values(next_states, batch.ages[bootstrapped] + 1)[0]

    returns = (batch.rewards + critic.discount * next_values).reshape(steps, -1)
    discounts = critic.discount * ~is_last
    for step in reversed(range(steps - 1)):
        returns[step] += discounts[step] * returns[step + 1]
    return returns.ravel()


def _advantages_and_critic_gradient(batch: Experience, critic: Critic, returns: Array) -> tuple[Array, Array]:
    """The advantages are divided by their number, so that sums weighted by them are means."""
    count = len(returns)
    advantages = np.empty_like(returns)
    gradient = np.zeros(1)
    for piece in split(count, CRITIC_BATCH):
        part = slice(piece.start, piece.stop)
        values, pullback = critic.values(batch.states[..., part].copy(), batch.ages[part])
        advantages[part] = (returns[part] - values) / count
        gradient = gradient + pullback(advantages[part])
    return advantages, gradient


def _average(first: Gradients, second: Gradients) -> Gradients:
    return Gradients(
        actor=(first.actor + second.actor) / 2,
        critic=(first.critic + second.critic) / 2,
        returns=np.append(first.returns, second.returns),
        largest_reward=max(first.largest_reward, second.largest_reward),
    )
