"""Policy gradients against finite differences of the exact value of the softmax policy."""

import numpy as np
import pytest

import policysearch as ps
from policysearch.optimizers.reinforce import policy_gradient
from policysearch.simulation.evaluator import Evaluator
from tests.models import forest, random_arrays

TEMPERATURE = 0.5


def plan_chances(weights, costs, budget, picks, plan=()):
    """Every sequence of picks in one state, as (plan, probability)."""
    options = [o for o in np.ndindex(costs.shape) if picks and costs[o] <= budget and o[1] not in [s for _, s in plan]]
    total = 1 + sum(weights[option] for option in options)
    yield plan, 1 / total
    for option in options:
        for longer, chance in plan_chances(weights, costs, budget - costs[option], picks - 1, (*plan, option)):
            yield longer, chance * weights[option] / total


def pair_chances(policy):
    problem, mdp = policy.problem, policy.problem.mdp
    weights = np.exp(policy.scores(problem.list_states())[0].astype(float) / TEMPERATURE)
    if not isinstance(problem, ps.Tamarisk):
        chances = weights[mdp.actions, mdp.states]
        return chances / np.bincount(mdp.states, chances)[mdp.states]
    costs, chances = problem.menu(problem.list_states()).costs, np.zeros(len(mdp.actions))
    for s in range(mdp.n_states):
        for plan, chance in plan_chances(
            weights[:, s].reshape(3, -1), costs[..., s], problem.budget, problem.max_treated
        ):
            code = sum((treatment + 1) * 4**site for treatment, site in plan)
            chances[(mdp.states == s) & (mdp.actions == code)] += chance
    return chances


def softmax_value(policy):
    mdp = policy.problem.mdp
    choosing = (mdp.states == np.arange(mdp.n_states)[:, None]) * pair_chances(policy)
    transitions = choosing @ np.column_stack([mdp.expect(unit) for unit in np.eye(mdp.n_states)])
    system = np.eye(mdp.n_states) - policy.problem.objective.discount * transitions
    return policy.problem.start_distribution() @ np.linalg.solve(system, choosing @ mdp.rewards)


def finite_differences(policy):
    steps = 0.01 * np.eye(len(policy.theta))
    ahead, behind = ([softmax_value(policy.with_theta(policy.theta + s * step)) for step in steps] for s in (1, -1))
    return (np.array(ahead) - behind) / 0.02


@pytest.mark.parametrize(
    "make",
    [
        lambda: ps.Priority(ps.Tamarisk(reaches=3, budget=2, discount=0.7)),
        lambda: ps.MLP(ps.Tamarisk(reaches=2, discount=0.7), hidden=[2]),
        lambda: ps.Linear(ps.from_arrays(*random_arrays(1), 0.7)),
    ],
)
def test_reinforce_gradient(make):
    policy = make()
    policy = policy.with_theta(policy.theta + np.random.default_rng(0).uniform(-0.3, 0.3, len(policy.theta)))
    evaluator = Evaluator(policy.problem, 0, 10**9)
    estimates = [policy_gradient(policy, evaluator, evaluator.new_episodes(5000), TEMPERATURE) for _ in range(20)]
    exact, error = finite_differences(policy), np.std(estimates, axis=0, ddof=1) / np.sqrt(20)
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)
    assert (np.abs(np.mean(estimates, axis=0) - exact) <= 4 * error + 2e-3 * np.abs(exact).max()).all()


def test_one_step_reinforce_sees_only_the_immediate_reward():
    policy = ps.Linear(forest(start=1))
    gradients = []
    for steps in (1, None):
        evaluator = Evaluator(policy.problem, 0, 10**9)
        gradients.append(policy_gradient(policy, evaluator, evaluator.new_episodes(2000), 1, steps))
    shift = np.array([{"wait: base": 1, "cut: base": -1}.get(name, 0) for name in policy.named_theta])
    assert gradients[0] @ shift < gradients[1] @ shift > 0


def test_reinforce_trains_unbounded_parameters_until_absorption():
    class Unbounded(ps.DifferentiablePolicy):
        def __init__(self, problem, theta=None):
            parameters = [ps.Parameter(name, 0, -np.inf, np.inf) for name in problem.actions.options]
            super().__init__(problem, parameters, theta)

        def scores(self, states):
            return np.tile(self.theta[:, None], states.shape[-1]), lambda gradient: gradient.sum(axis=1)

    transitions = {"leave": [[0, 1], [0, 1]], "stay": [[0.5, 0.5], [0, 1]]}
    problem = ps.from_arrays(transitions, [1, 0], 1.0, start=0)
    result = ps.search(problem, Unbounded(problem), ps.Reinforce(updates=10), max_steps=20_000)
    assert result.curve[0].value == pytest.approx(1)
    assert result.searched.score.value == pytest.approx(2)
