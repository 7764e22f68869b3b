import numpy as np
import pytest
from scipy.optimize import approx_fprime

import policysearch as ps
from policysearch.optimizers.actor_critic import n_step_gradients
from policysearch.optimizers.critic import Critic
from policysearch.simulation.vector_env import VectorEnv
from tests.models import forest, random_arrays
from tests.optimizers.test_gradients import TEMPERATURE, finite_differences, pair_chances


@pytest.mark.parametrize("exploration", ["epsilon_greedy", "boltzmann"])
def test_a_table_is_learned_on_a_small_river(exploration):
    assert ps.search(ps.Tamarisk(reaches=3), None, ps.QLearning(exploration), max_steps=2_000_000).regret_percent < 1


def test_a_finite_horizon_gets_a_table_for_each_year():
    problem = forest(horizon=3, terminal_rewards=[5, 0, 0])
    assert ps.search(problem, None, ps.QLearning(updates=2000), max_steps=200_000).regret_percent == pytest.approx(0)


@pytest.mark.parametrize("kind", [ps.Linear, ps.MLP])
@pytest.mark.parametrize("exploration", ["epsilon_greedy", "boltzmann"])
def test_function_approximation_learns_or_says_that_it_diverged(kind, exploration):
    river = ps.Tamarisk(reaches=3)
    assert ps.search(river, kind(river), ps.QLearning(exploration, updates=2000), max_steps=400_000).regret_percent < 25
    with pytest.raises(ps.DivergedError, match="diverged"):
        ps.search(river, kind(river), ps.QLearning(exploration, learning_rate=30, critic_rate=30), max_steps=100_000)


def test_td_values_converge_to_the_exact_ones():
    river = ps.Tamarisk(reaches=3)
    exact, errors = ps.evaluate(river, episodes=2).policy_table()["value"], []
    for steps in (100_000, 10_000_000):
        learned = ps.evaluate(river, method="td", max_steps=steps, episodes=2)
        errors.append((learned.policy_table()["value"] - exact).abs().max())
    assert errors[1] < min(errors[0] / 4, 0.2)
    assert learned.value == pytest.approx(-15.2547, abs=4 * learned.value_se)


@pytest.mark.parametrize("problem", [ps.Tamarisk(reaches=3), forest(horizon=5)], ids=["sites", "horizon"])
def test_network_gradients(problem):
    rng, states = np.random.default_rng(0), problem.list_states()
    policy, critic, ages = ps.MLP(problem, hidden=[6, 5]), Critic(problem), np.arange(states.shape[-1])
    theta, slopes = rng.uniform(-1, 1, len(policy.theta)), rng.normal(size=policy.scores(states)[0].shape)
    differences = approx_fprime(theta, lambda x: (policy.with_theta(x).scores(states)[0] * slopes).sum(), 1e-3)
    assert policy.with_theta(theta).scores(states)[1](slopes) == pytest.approx(differences, abs=0.05, rel=0.02)

    def total(omega):
        critic.omega = omega
        return critic.values(states, ages)[0] @ slopes[0]

    omega, critic.scale, critic.updates = rng.uniform(-0.3, 0.3, len(critic.omega)), 1.0, 5
    differences, before = approx_fprime(omega, total, 1e-3), total(omega)
    assert critic.values(states, ages)[1](slopes[0]) == pytest.approx(differences, abs=0.01)
    assert critic.rescaled(np.array([5.0, 90])).values(states, ages)[0] @ slopes[0] == pytest.approx(before, abs=1e-4)


@pytest.mark.parametrize(
    "policy",
    [ps.Priority(ps.Tamarisk(reaches=3, budget=2, discount=0.7)), ps.Linear(ps.from_arrays(*random_arrays(1), 0.7))],
    ids=["river", "table"],
)
def test_with_a_true_critic_the_n_step_gradient_is_that_of_the_objective(policy):
    policy = policy.with_theta(policy.theta + 0.05)  # off the bounds
    problem, mdp = policy.problem, policy.problem.mdp.tabular()
    choosing = (mdp.states == np.arange(mdp.n_states)[:, None]) * pair_chances(policy)
    values = np.linalg.solve(np.eye(mdp.n_states) - 0.7 * choosing @ mdp.transitions, choosing @ mdp.rewards)

    class TrueCritic:
        discount = 0.7

        def values(self, states, ages):
            return values[problem.index(states)], np.sum

    env = VectorEnv(problem, 0, range(4000))
    estimates = [n_step_gradients(policy, TrueCritic(), env, 3, TEMPERATURE).actor / 0.3 for _ in range(110)][10:]
    exact, error = finite_differences(policy), np.std(estimates, axis=0, ddof=1) / 10
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(exact)
    assert (np.abs(np.mean(estimates, axis=0) - exact) <= 4 * error + 2e-3 * np.abs(exact).max()).all()


def test_a3c_says_when_it_repeats():
    river = ps.Tamarisk(reaches=3)
    one, again, two = (ps.search(river, None, ps.A3C(updates=300), max_steps=200_000, threads=n) for n in (1, 1, 2))
    assert one.policy.named_theta == again.policy.named_theta
    assert (one.details["repeatable"], two.details["repeatable"]) == (True, False)
    assert max(one.regret_percent, two.regret_percent) < 5


@pytest.mark.parametrize("optimizer", [ps.QLearning(), ps.ActorCritic(updates=200)], ids=lambda x: x.name)
def test_training_goes_on_from_a_saved_policy_on_another_problem(tmp_path, optimizer):
    simulated, real = ps.Tamarisk(reaches=3), ps.Tamarisk(reaches=3, upstream_rate=0.2)
    ps.save_policy(ps.search(simulated, None, optimizer, max_steps=500_000).policy, tmp_path / "policy.json")
    fresh, carried = (ps.search(real, x, optimizer, max_steps=300) for x in (None, ps.load_policy(real, tmp_path)))
    assert carried.curve[0].value > fresh.curve[0].value
    assert carried.value > fresh.value


def test_a_short_td_run_owns_up_to_what_is_left_of_its_first_guess():
    learned = ps.evaluate(ps.Wolves().build(), method="td", max_steps=2_000_000, episodes=2)
    assert learned.value == pytest.approx(8166.9, abs=3 * learned.value_se)
