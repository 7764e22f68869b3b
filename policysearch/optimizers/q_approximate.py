"""Q-learning with function approximation, by semi-gradient steps.

Q(s, a) = V(s; ω) + A(s, a; θ), as in a dueling network. The advantage A is the sum of the policy's scores for the
options that a takes, brought to the rewards' unit. So the policy itself is greedy in Q.
"""

import numpy as np

from policysearch.core.actions import AllowedActions
from policysearch.core.random import Draws
from policysearch.numerics.compute import Array
from policysearch.optimizers.critic import Critic
from policysearch.optimizers.learner import Gradients, Learner
from policysearch.simulation.vector_env import Experience, VectorEnv

SCORE_UNIT = 0.25  # the advantage that a score of 1 stands for, as a share of the critic's scale


def approximate_q_step(
    learner: Learner, env: VectorEnv, *, boltzmann: bool, exploration: float, actor_rate: float, critic_rate: float
) -> None:
    """Step `env` once, and move Q toward the targets of its transitions.

    Args:
        exploration: the temperature if `boltzmann`, and otherwise ε.
    """
    critic = learner.critic
    menu = env.problem.menu(env.states)
    scores, score_pullback = learner.policy.scores(env.problem.conceal(env.states))
    if boltzmann:
        temperature = max(exploration * learner.td_scale, 1e-6)
        actions, _ = menu.sample(scores, env.choices(), temperature)
    else:
        actions = _epsilon_greedy(menu, scores, env.choices(), exploration)
    experience = env.step(actions)

    taken = menu.marks(actions)
    targets = _targets(learner, experience)
    values, value_pullback = critic.values(experience.states, experience.ages)
    td_errors = targets - values - _advantages(critic, scores, taken)
    gradients = Gradients(
        actor=score_pullback(taken * td_errors / len(env)),
        critic=value_pullback(td_errors / len(env)),
        returns=targets,
        largest_reward=float(np.abs(experience.rewards).max()),
    )
    learner.update(gradients, actor_rate, critic_rate)

    root_mean_square = float(np.sqrt(np.mean(td_errors**2)))
    td_scale = root_mean_square / (SCORE_UNIT * learner.critic.scale)  # by the updated critic
    learner.td_scale += 0.05 * (td_scale - learner.td_scale)


def _epsilon_greedy(menu: AllowedActions, scores: Array, draws: Draws, epsilon: float) -> Array:
    explores = draws.uniform()[0] < epsilon
    random_actions, _ = menu.sample(0 * scores, draws)
    return np.where(explores, random_actions, menu.best(scores))


def _targets(learner: Learner, experience: Experience) -> Array:
    """r + γ max Q(s', ·), or only r where the episode terminated."""
    critic = learner.critic
    menu = learner.policy.problem.menu(experience.after)
    scores, _ = learner.policy.scores(learner.policy.problem.conceal(experience.after))
    values, _ = critic.values(experience.after, experience.ages + 1)
    greedy = menu.marks(menu.best(scores))
    best_q = values + _advantages(critic, scores, greedy)
    return experience.rewards + critic.discount * best_q * ~experience.terminated


def _advantages(critic: Critic, scores: Array, taken: Array) -> Array:
    """A(s, a) for each episode. `taken` marks the options of a, and is (options, episodes) like the scores."""
    return SCORE_UNIT * critic.scale * (scores * taken).sum(axis=0, dtype=float)
