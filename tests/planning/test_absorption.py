"""The total reward until absorption."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import policysearch as ps
from tests.models import FOREST_P, FOREST_R, SOLVERS, all_policies, random_arrays

each_solver = pytest.mark.parametrize("solver", SOLVERS)


def total_rewards(transitions, rewards, policy):
    """The sum of the first 2^40 steps, by doubling."""
    states = np.arange(len(rewards))
    step, total = transitions[policy, states], rewards[states, policy]
    for _ in range(40):
        total, step = total + step @ total, step @ step
    return total


@each_solver
@settings(max_examples=60)
@given(st.integers(0, 10_000), st.booleans())
def test_against_brute_force_with_free_and_costly_cycles(solver, seed, costs_only):
    transitions, rewards = random_arrays(seed, states=5, actions=2)
    rng = np.random.default_rng(seed)
    for action, state in np.argwhere(rng.random((2, 5)) < 0.5):
        transitions[action, state] = np.eye(5)[rng.integers(5)]
    transitions[:, 0], rewards[0] = np.eye(5)[0], 0
    may_pay = (transitions[:, :, 0].T > 0) & (not costs_only)  # so that no cycle earns
    rewards = np.where(may_pay, rewards, -np.abs(rewards) * (rng.random((5, 2)) < 0.5))
    truth = np.max([total_rewards(transitions, rewards, p) for p in all_policies(transitions)], axis=0)
    if truth.min() < -1e6:
        with pytest.raises(ps.PolicySearchError, match="for ever"):
            ps.from_arrays(transitions, rewards, 1)
        return
    solution = solver().solve((problem := ps.from_arrays(transitions, rewards, 1)).mdp, problem.objective)
    assert np.abs(solution.values - truth).max() <= solution.error_bound + 1e-10
    assert solution.error_bound <= 1e-6
    assert total_rewards(transitions, rewards, problem.mdp.actions[solution.pairs]) == pytest.approx(truth, abs=1e-6)


def gamble(goal, chance):
    def outcomes(money, stake):
        if stake == 0:
            yield 1, money, 0
        elif 0 < money < goal:
            yield from [(chance, money + 1, money + 1 == goal), (1 - chance, money - 1, 0)]

    return ps.from_function(outcomes, [0, 1], 1, states=range(goal + 1), start=goal // 2, rules={"hold": lambda _: 0})


@each_solver
def test_gamblers_ruin_where_standing_still_ties_but_never_wins(solver):
    problem = gamble(10, 0.4)
    result, odds = ps.solve(problem, solver()), (1.5**5 - 1) / (1.5**10 - 1)
    assert result.value == pytest.approx(odds, abs=1e-6)
    sampled = ps.evaluate(problem, result.policy, episodes=20_000)
    assert sampled.value == pytest.approx(odds, abs=4 * sampled.value_se)
    assert sampled.summary()["bias_bound"] == ps.evaluate(problem, episodes=100).value == 0


def test_a_long_chain():
    assert ps.solve(gamble(2000, 0.5)).value == pytest.approx(0.5, abs=1e-6)


def test_with_no_absorbing_state_and_no_horizon_it_is_refused():
    with pytest.raises(ps.PolicySearchError, match="absorbing state.*'mid'.*problem.horizon"):
        ps.from_arrays(FOREST_P, FOREST_R, 1, states=["young", "mid", "old"])


@pytest.mark.parametrize("solver", SOLVERS[1:])
def test_a_cycle_that_gains_more_than_it_loses_is_refused(solver):
    moves = {"a": [(1, "b", 2)], "b": [(1, "a", -1)], "end": []}
    problem = ps.from_function(lambda s, go: moves[s] if go else [(1, "end", 0)], [0, 1], 1, states=moves)
    with pytest.raises(ps.PolicySearchError, match="for ever|did not converge"):
        ps.solve(problem, solver(max_iterations=50))


def eradication():
    """Weeds cost 1 a year each. Spraying costs 2 more, and kills one half of the time."""

    def outcomes(weeds, action):
        if action == "spray" and weeds:
            return [(0.5, weeds - 1, -weeds - 2), (0.5, weeds, -weeds - 2)]
        return [(1, weeds, -weeds)]

    return ps.from_function(outcomes, ["wait", "spray"], 1, start=4, rules={"idle": lambda _: "wait"})


def test_a_policy_that_never_ends_has_no_value():
    assert ps.solve(eradication()).rules == {}
    for episodes in (None, 10):
        with pytest.raises(ps.PolicySearchError, match="under idle"):
            ps.evaluate(eradication(), episodes=episodes, exact=episodes is None)


@pytest.mark.parametrize("optimizer", [ps.GPEI(20, 8), ps.CMAES(64, 8), ps.Reinforce(20)], ids=lambda o: o.name)
def test_search_keeps_to_its_budget_among_policies_that_never_end(optimizer):
    result = ps.search(eradication(), None, optimizer, max_steps=300_000)
    assert result.simulator_steps <= 300_000
    assert result.value == pytest.approx(-2 * (3 + 4 + 5 + 6))
