"""What every optimizer must do."""

import numpy as np
import pytest

import policysearch as ps
from tests.models import forest

OPTIMIZERS = {
    "gp_ei": ps.GPEI(evaluations=24, initial_points=10),
    "cma_es": ps.CMAES(evaluations=96, population=8),
    "smac": ps.SMAC(evaluations=24, initial_points=10),
    "random_search": ps.RandomSearch(evaluations=30),
    "reinforce": ps.Reinforce(updates=30),
    "actor_critic": ps.ActorCritic(updates=200),
    "a3c": ps.A3C(updates=200),
    "q_learning": ps.QLearning(updates=1000),
}
each_optimizer = pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)


@each_optimizer
def test_improves_within_budget_and_repeats_on_any_threads(optimizer):
    problem = ps.Tamarisk(reaches=3)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    start = ps.Priority(problem, {"clear_base": 0, "clear_exposure": -1})
    one, two = (ps.search(problem, start, optimizer, max_steps=1_000_000, seed=1, threads=n) for n in (1, 2))
    assert 900_000 < one.simulator_steps <= 1_000_000
    assert one.regret_percent < 10 < 100 * (one.optimum - one.curve[0].value) / -one.optimum
    assert one.policy.theta.tolist() == two.policy.theta.tolist() or not two.details["repeatable"]
    assert one.value == one.curve[-1].value == ps.evaluate(problem, one.policy, exact=True).value
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@each_optimizer
def test_the_smallest_budget_and_a_flat_objective(optimizer):
    problem = ps.from_arrays(np.full((2, 3, 3), 1 / 3), np.zeros(3), 0.5)
    with pytest.raises(ps.PolicySearchError, match="too few") as refusal:
        ps.search(problem, None, optimizer, max_steps=5)
    least = int(str(refusal.value).rstrip(".").split()[-1])
    for budget in (least, 3 * least + 7):
        result = ps.search(problem, None, optimizer, max_steps=budget)
        assert result.simulator_steps <= budget
        assert result.value == result.regret_percent == 0


@each_optimizer
def test_finds_the_forest_optimum(optimizer):
    assert ps.search(forest(), None, optimizer, max_steps=200_000).regret_percent == pytest.approx(0, abs=1e-5)


def test_a_sampled_score_is_not_the_searchs_own():
    problem = ps.Tamarisk(reaches=3)
    result = ps.search(problem, None, OPTIMIZERS["random_search"], max_steps=20_000, exact=False)
    assert result.optimum is None
    assert result.value == pytest.approx(ps.evaluate(problem, result.policy).value, abs=4 * result.value_se)
