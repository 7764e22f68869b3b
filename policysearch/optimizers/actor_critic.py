"""Policy gradients with a learned baseline: ∇J ≈ ∇ log π(a | s) (R - V(s)), with R an n-step return that ends on V."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from policysearch.core.policy import DifferentiablePolicy, Policy
from policysearch.errors import check_count, check_number
from policysearch.numerics.compute import parallel_map, split, thread_count
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.critic import Critic, Gradients, Learner
from policysearch.simulation.evaluator import Evaluator
from policysearch.simulation.rollouts import batch_size
from policysearch.simulation.vector_env import VectorEnv

CRITIC_BATCH = 2048  # states, whose hidden units stay in the cache
ROUNDS = 100  # between which the threads of a3c pause, for the policy to be recommended


@dataclass
class ActorCritic(Optimizer):
    """Each update waits for two teams of walkers, so the result does not depend on the threads. The softmax cools, and
    the rates fall to 0. What is recommended is the policy that always takes the best-scoring action."""

    name = "actor_critic"
    needs_gradients = True
    updates: int = 4000  # about; the walkers are as many as the budget then allows
    steps: int = 5  # n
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
        learner, size = Learner(policy, self.name, evaluator.checkpoint), self._team_size(evaluator, 2)
        teams = [evaluator.walkers(size) for _ in range(2)]
        while evaluator.claim(2 * size * self.steps):
            one, other = parallel_map(lambda team: self._walk(learner, team, evaluator), teams)
            gradients = (one.actor + other.actor) / 2, (one.critic + other.critic) / 2
            largest = max(one.largest_reward, other.largest_reward)
            self._learn(learner, Gradients(*gradients, np.append(one.returns, other.returns), largest), evaluator)
            yield learner.policy

    def _team_size(self, evaluator: Evaluator, teams: int) -> int:
        walkers = evaluator.max_steps // (self.updates * self.steps * teams)
        return int(np.clip(walkers, 1, batch_size(evaluator.problem)))

    def _walk(self, learner: Learner, team: VectorEnv, evaluator: Evaluator) -> Gradients:
        cooling = (self.final_temperature / self.temperature) ** (evaluator.steps / evaluator.max_steps)
        return n_step_lesson(learner.policy, learner.critic, team, self.steps, self.temperature * cooling)

    def _learn(self, learner: Learner, lesson: Gradients, evaluator: Evaluator) -> None:
        left = evaluator.steps_left / evaluator.max_steps
        learner.learn(lesson, self.learning_rate * left, self.critic_rate * left)


@dataclass
class A3C(ActorCritic):
    """Mnih et al. (2016). Each thread copies the shared parameters, walks with its own team, and updates them without
    waiting for the others."""

    name = "a3c"
    asynchronous = True

    def optimize(self, policy: DifferentiablePolicy, evaluator: Evaluator) -> Iterator[Policy]:
        learner, size = Learner(policy, self.name, evaluator.checkpoint), self._team_size(evaluator, 1)
        teams = [evaluator.walkers(size) for _ in range(thread_count())]
        for pause in np.linspace(0, evaluator.max_steps, ROUNDS + 1)[1:].tolist():

            def work(team: VectorEnv, pause: float = pause) -> None:
                while evaluator.steps < pause and evaluator.claim(size * self.steps):
                    self._learn(learner, self._walk(learner, team, evaluator), evaluator)

            parallel_map(work, teams)
            yield learner.policy


def n_step_lesson(
    policy: DifferentiablePolicy, critic: Critic, team: VectorEnv, steps: int, temperature: float
) -> Gradients:
    """A return ends on V wherever a walker leaves a state that has a future: at a restart, a time limit or step n."""
    moves, pullbacks = [], []
    for _ in range(steps):
        actions, pullback = policy.sample(team.states, team.choices(), temperature)
        moves.append(team.step(actions))
        pullbacks.append(pullback)
    states, ages, rewards, after, ended, left = (np.concatenate(part, axis=-1) for part in zip(*moves, strict=True))
    left[-len(team) :] = True
    futures = np.zeros(len(rewards))
    if len(open_ended := np.flatnonzero(left & ~ended)):
        futures[open_ended] = critic.values(after.take(open_ended, axis=-1), ages[open_ended] + 1)[0]
    returns = (rewards + critic.discount * futures).reshape(steps, -1)
    carried = critic.discount * ~left.reshape(steps, -1)
    for step in reversed(range(steps - 1)):
        returns[step] += carried[step] * returns[step + 1]
    advantages, critic_gradient = returns.ravel().copy(), np.zeros(1)
    for piece in split(len(ages), CRITIC_BATCH):
        part = slice(piece.start, piece.stop)
        values, pullback = critic.values(states[..., part].copy(), ages[part])
        advantages[part] = (advantages[part] - values) / returns.size
        critic_gradient = critic_gradient + pullback(advantages[part])
    advantages = advantages.reshape(steps, -1)
    actor = np.sum([pullback(weights) for pullback, weights in zip(pullbacks, advantages, strict=True)], axis=0)
    return Gradients(actor, critic_gradient, returns.ravel(), float(np.abs(rewards).max()))
