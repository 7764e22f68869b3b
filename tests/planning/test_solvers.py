import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from policysearch.core.objective import FiniteHorizon, Objective
from policysearch.planning import equations_for
from policysearch.planning.equations import DiscountedEquations
from tests.models import FOREST_P, FOREST_VALUES, SOLVERS, brute_force, forest, policy_values, random_arrays

each_solver = pytest.mark.parametrize("solver", SOLVERS)


@each_solver
@given(st.integers(0, 10_000), st.sampled_from([0, 0.5, 0.9, 0.99]), st.sampled_from([1e-6, 0.1]))
def test_values_are_within_the_error_bound_of_brute_force(solver, seed, discount, tolerance):
    transitions, rewards = random_arrays(seed)
    result = ps.solve(ps.from_arrays(transitions, rewards, discount), solver(tolerance))
    table, bound = result.policy_table(), result.summary()["error_bound"]
    truth = brute_force(transitions, rewards, discount)
    assert np.abs(table["value"] - truth).max() <= bound + 1e-11
    assert bound <= tolerance
    assert (truth - policy_values(transitions, rewards, discount, table["action"].astype(int))).max() <= bound + 1e-9


@each_solver
def test_forest(solver):
    assert ps.solve(forest(), solver()).policy_table()["value"].tolist() == pytest.approx(FOREST_VALUES, abs=1e-6)


@pytest.mark.parametrize("discount", [0.999, 0.999999])
def test_value_iteration_equals_policy_iteration_near_one(discount):
    one, other = (ps.solve(forest(discount), s).score.solution for s in (ps.ValueIteration(), ps.PolicyIteration()))
    assert np.abs(one.values - other.values).max() <= one.error_bound + other.error_bound
    assert one.values[0] == pytest.approx(4 * (0.9 * discount) ** 2 / (1 - discount), rel=1e-9)


def test_the_linear_program_finds_the_values_itself():
    values = ps.LinearProgram().first_values(DiscountedEquations(forest().mdp, 0.96))
    assert values.tolist() == pytest.approx(FOREST_VALUES, abs=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_new_objective_only_registers_its_equations(solver):
    class Patient(Objective):
        discount = 1.0  # which must not be what picks the equations
        horizon = None
        episode_length = total_weight = None

    equations_for.register(Patient, lambda objective, mdp: DiscountedEquations(mdp, 0.96))
    assert solver().solve(forest().mdp, Patient()).values.tolist() == pytest.approx(FOREST_VALUES, abs=1e-5)


def test_an_objective_without_equations_is_named():
    with pytest.raises(NotImplementedError, match="FiniteHorizon has no equations"):
        equations_for(FiniteHorizon(3), forest().mdp)


def test_not_converging_is_an_error():
    with pytest.raises(ps.NotConvergedError, match=r"error bound is \d"):
        ps.solve(forest(), ps.ValueIteration(max_iterations=2))


def test_rounding_that_forbids_the_tolerance_is_an_error():
    with pytest.raises(ps.NotConvergedError, match="rounding limits"):
        ps.solve(ps.from_arrays(np.eye(2)[None], [0, 1], 1 - 1e-9))


@each_solver
def test_all_rewards_zero(solver):
    assert not ps.solve(ps.from_arrays(FOREST_P, np.zeros(3), 0.96), solver()).policy_table()["value"].any()


@each_solver
@pytest.mark.parametrize("scale", [1e-6, 1, 1e9])
def test_identical_actions_are_reported_as_a_tie(solver, scale):
    rewards = scale * np.array([[0, 0, 0], [0, 1, 0], [4, 2, 4]])
    problem = ps.from_arrays(FOREST_P[[0, 1, 0]], rewards, 0.96, layout="action_from_to")
    table = ps.solve(problem, solver()).policy_table()
    assert table[["action", "tie", "tied_with", "second_best_loss"]].to_numpy().tolist() == [["0", True, "2", 0]] * 3
    assert (table["value"] / scale).tolist() == pytest.approx(FOREST_VALUES, rel=1e-6)


def test_the_loss_from_the_second_best_action():
    table = ps.solve(forest()).policy_table()
    cutting = np.array([0, 1, 2]) + 0.96 * FOREST_VALUES[0]
    assert table["second_best_loss"].tolist() == pytest.approx(FOREST_VALUES - cutting, abs=1e-5)
    assert table["second_best"].tolist() == ["cut"] * 3
    assert not table["tie"].any()


def test_a_long_cycle_on_which_krylov_methods_stall():
    size, discount = 3000, 0.9999
    from scipy.sparse import eye_array

    step = eye_array(size, k=1) + eye_array(size, k=1 - size)
    values = ps.solve(ps.from_arrays([step], np.eye(1, size)[0], discount)).score.solution.values
    assert values == pytest.approx(discount ** (-np.arange(size) % size) / (1 - discount**size), abs=1e-6)


@given(st.integers(0, 10_000), st.sampled_from([0.7, 1]))
def test_backward_induction_beats_every_sequence_of_tables(seed, discount):
    transitions, rewards = random_arrays(seed, states=2, actions=2, forbidden=0)
    terminal, best = np.array([3.0, -1]), np.full(2, -np.inf)
    for tables in itertools.product(itertools.product(range(2), repeat=2), repeat=3):
        values = terminal
        for table in tables:
            values = rewards[[0, 1], table] + discount * transitions[table, [0, 1]] @ values
        best = np.maximum(best, values)
    problem = ps.from_arrays(
        transitions, rewards, discount, horizon=3, terminal_rewards=terminal, layout="action_from_to"
    )
    result = ps.solve(problem)
    assert result.method == "backward_induction"
    assert result.policy_table()["value"].to_numpy() == pytest.approx(best)
    assert result.yearly_table()["year"].tolist() == [1, 1, 2, 2, 3, 3]
    checked = ps.evaluate(problem, result.policy)
    assert checked.value == pytest.approx(best.mean())
    assert checked.score.sample.mean == pytest.approx(best.mean(), abs=4 * checked.score.sample.standard_error + 1e-9)


@pytest.mark.parametrize("method", ["iteration", "linear_system"])
def test_policy_evaluation(method):
    transitions, rewards = random_arrays(3, forbidden=0)
    problem = ps.from_arrays(transitions, rewards, 0.99, rules={"rule": [2, 0, 1, 0]})
    values = ps.evaluate(problem, method=method).policy_table()["value"]
    assert values.to_numpy() == pytest.approx(policy_values(transitions, rewards, 0.99, [2, 0, 1, 0]), abs=1e-6)


@each_solver
def test_a_river_by_every_solver(solver):
    assert solver().solve(ps.Tamarisk(reaches=3).mdp, Objective.of(0.9)).values.mean() == pytest.approx(
        -14.4973, abs=1e-4
    )
