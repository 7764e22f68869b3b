"""Other tools' models are read as they are, and models may change by year."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io, sparse

import policysearch as ps
from tests.runs import results, write

FROM_R = Path(__file__).parents[1] / "problems/files/samples/other_tools.RData"
YEARS = ("problem.transitions=years.rds:P", "problem.rewards=years.rds:R", "problem.discount=1", "problem.horizon=3")


def refused(match):
    return pytest.raises(ps.PolicySearchError, match=match)


def values(problem):
    return ps.solve(problem).policy_table()["value"].to_numpy()


def induction(P, R, discount=0.9, terminal=0.0):
    """The values (years, states) of P (years, actions, states, states) and R (years, states, actions), by loops."""
    n_states, n_actions = R[0].shape
    ahead = np.zeros(n_states) + terminal
    by_year = []
    for chances, rewards in zip(P[::-1], R[::-1], strict=True):
        q = [[rewards[s, a] + discount * chances[a, s] @ ahead for a in range(n_actions)] for s in range(n_states)]
        ahead = np.max(q, axis=1)
        by_year.insert(0, ahead)
    return np.array(by_year)


def for_ever(P, R):
    return induction([P] * 250, [R] * 250)[0]


def random_years(seed=0, states=4, actions=2, years=3):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.ones(states), (years, actions, states)), rng.normal(size=(years, states, actions))


def cells(*arrays):
    row = np.empty((1, len(arrays)), object)
    for place, array in enumerate(arrays):
        row[0, place] = array
    return row


def mdpsolve(fields, **options):
    io.savemat("model.mat", {"model": {"d": 0.9} | fields}, oned_as="column")
    return ps.from_files("model.mat", discount=0.9, **options)


def by_column(P):
    return np.vstack(P).T


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """One output folder for several runs, since making its MLflow store takes longer than they do."""
    return tmp_path_factory.mktemp("outputs")


@pytest.mark.parametrize(
    ("folder", "arguments", "expected", "said"),
    [
        ("mat-with-object", ["problem.transitions=work.mat"], 45.217354, "not used in work.mat: variable 'site'"),
        ("r-workspace-with-fit", ["problem.transitions=work.RData"], 45.217354, "variable 'fit'"),
        ("mdpsolve-struct", ["problem.transitions=model.mat", "problem.layout=to_action_from"], 45.217354, "MDPSolve"),
        ("r-reward-table", ["problem.transitions=heath.rds"], 11.127558, "later rows win"),
        ("state-action-pairs", ["problem.transitions=pairs.npz:Q", "problem.rewards=pairs.npz:R"], 31.722657, "1 forb"),
        ("time-varying", YEARS, 9.5925, "transitions and rewards change by year"),
    ],
)
def test_each_tools_file_is_solved(cli, given_files, outputs, folder, arguments, expected, said):
    given_files(folder)
    for earlier in results(outputs):  # several of the files hold the same model, which would not be solved again
        shutil.rmtree(earlier)
    status, output, errors = cli("solve", "problem=file", "problem.discount=0.9", *arguments, f"output_dir={outputs}")
    assert status == 0, errors
    assert said in " ".join(output.split())
    (result,) = results(outputs).values()
    assert result["value"] == pytest.approx(expected, abs=1e-6)


def test_every_matlab_object_is_named(given_files):
    given_files("mat-with-object")
    with Path("work.mat").open("rb") as file:
        (stream,) = (stream for name, stream in io.matlab.varmats_from_mat(file) if name == "None")
    another = stream.getvalue()[128:].replace(b"site", b"plot")
    Path("work.mat").write_bytes(Path("work.mat").read_bytes() + another)
    assert "variable 'site', variable 'plot'" in ps.from_files("work.mat", discount=0.9).summary()


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.integers(2, 4), st.integers(2, 4))
def test_each_form_of_a_model_has_the_same_values(seed, n_states, n_actions):
    (P,), (R,) = random_years(seed, n_states, n_actions, years=1)
    rng = np.random.default_rng(seed)
    R[:, 1:][rng.random((n_states, n_actions - 1)) < 0.3] = -np.inf
    s, a = rng.permutation(np.argwhere(np.isfinite(R))).T
    Q = P[a, s]
    order = rng.permutation(len(Q))

    np.savez("pairs.npz", Q=Q, R=R[s, a], s_indices=s, a_indices=a, beta=0.9)
    sparse.save_npz("Q.npz", sparse.csr_array(Q))
    np.savez("rest.npz", R=R[s, a], s_indices=s + 1, a_indices=a + 1)
    rows = pd.DataFrame({"action": a + 1, "start.state": s + 1, "end.state": "*", "value": R[s, a]})
    write("R.csv", "action,start.state,end.state,value\nNA,NA,NA,-Inf\n" + rows.to_csv(index=False, header=False))
    io.savemat("P.mat", {"P": P.transpose(1, 2, 0)})
    forms = [
        ps.from_arrays(sparse.csr_array(Q), R[s, a], 0.9, s_indices=s, a_indices=a),
        ps.from_arrays(by_column(P), R.ravel(order="F"), 0.9, layout="to_action_from"),
        ps.from_files("pairs.npz", discount=0.9),
        ps.from_files("Q.npz", "rest.npz", discount=0.9),
        ps.from_files("P.mat", "R.csv", discount=0.9),
        mdpsolve({"P": by_column(P), "R": R}),
        mdpsolve({"P": sparse.csc_array(Q.T), "R": R[s, a], "Ix": s + 1}),
        mdpsolve({"transprob": Q, "reward": R[s, a], "X": np.column_stack([a, 10 * s]), "svars": 2}),
        mdpsolve({"P": Q[order], "R": R[s, a], "Ix": s + 1, "Iexpand": np.argsort(order) + 1, "colstoch": 0}),
    ]
    expected = for_ever(P, R)
    for problem in forms:
        assert values(problem) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("s", "a", "rewards", "message"),
    [
        ([0, 0, 1], [0, 0, 1], [1, 2, 3], "same state and action"),
        ([0, 0, 2], [0, 1, 0], [1, 2, 3], "number the states from 0"),
        ([0, 0.5, 1], [0, 1, 0], [1, 2, 3], "whole numbers"),
        ([0, 1], [0, 1], [1, 2, 3], "a row for each pair"),
        ([0, 0, 1], None, [1, 2, 3], "give both"),
        ([0, 0, 1], [0, 1, 0], [1, 2, 3, 4], "one reward for each row"),
    ],
)
def test_faulty_lists_of_pairs(s, a, rewards, message):
    with refused(message):
        ps.from_arrays(np.full((3, 2), 0.5), rewards, 0.9, s_indices=s, a_indices=a)


def test_mdpsolves_horizon_terminal_values_and_labels():
    (P,), (R,) = random_years(years=1)
    X = np.column_stack([np.tile([0, 5, 10, 15], 2), np.repeat([0, 0.5], 4)])
    problem = mdpsolve({"P": by_column(P), "R": R.ravel("F"), "X": X, "svars": 1, "T": 3, "vterm": [0, 1, 2, 9.0]})
    assert values(problem) == pytest.approx(induction([P] * 3, [R] * 3, terminal=[0, 1, 2, 9])[0])
    assert problem.actions.names == ("0", "0.5")
    assert problem.state_columns()["x1"].tolist() == [0, 5, 10, 15]


def test_mdpsolves_stages_repeat():
    P, R = random_years(years=2)
    fields = {"P": cells(*map(by_column, P)), "R": cells(*R), "nrep": [2, 1]}
    cycle = [0, 0, 1]
    assert values(mdpsolve(fields | {"T": 2})) == pytest.approx(induction(P[cycle * 2], R[cycle * 2])[0])
    assert values(mdpsolve(fields)) == pytest.approx(induction(P[cycle * 90], R[cycle * 90])[:3].ravel(), abs=1e-5)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"d": [0.9, 0.8]}, r"d differs.*problem.ignore=\[d\]"),
        ({"Ix": [0, 0, 1, 1]}, "Ix must hold whole numbers from 1"),
        ({"Ix": [1, 2, 2]}, "4 rewards and 3 numbers in Ix"),
        ({"colstoch": 0}, "does not fit"),
        ({"R": cells(np.ones(4), np.ones(4)), "nstage": 3}, "stages differ"),
        ({"P": "@(v) v", "EV": 1}, "no MATLAB code is run"),
        ({"P": np.eye(3)[[1, 2, 0]], "R": [1.0, 2, 3], "Ix": [1, 2, 3]}, "problem.layout"),
    ],
)
def test_what_mdpsolve_models_are_refused(fields, message):
    with refused(message):
        mdpsolve({"P": np.full((2, 4), 0.5), "R": np.ones(4), "Ix": [1, 1, 2, 2]} | fields)


def test_a_workspace_with_mdpsolves_names_is_not_its_model():
    (P,), (R,) = random_years(years=1)
    io.savemat("work.mat", {"P": P.transpose(1, 2, 0), "R": R, "nrep": 100, "EV": 3, "d": 2})
    assert values(ps.from_files("work.mat", discount=0.9)) == pytest.approx(for_ever(P, R), abs=1e-5)


@pytest.mark.parametrize("model", ["keywords", "factors", "numbers"])
def test_models_of_the_r_packages(model):
    P = np.array([[[0.5, 0.5, 0], [0, 0.4, 0.6], [0.1, 0, 0.9]], np.eye(3), np.full((3, 3), 1 / 3)])
    R = 5 * P[:, :, 2].T
    R[:, 1] = [2, 2, -np.inf]
    problem = ps.from_files(f"{FROM_R}:{model}", discount=0.9)
    assert values(problem) == pytest.approx(for_ever(P, R), abs=1e-5)
    assert problem.mdp.rewards == pytest.approx(R[np.isfinite(R)])
    assert problem.start_chances == pytest.approx([0, 1, 0] if model == "numbers" else [1 / 3] * 3)
    assert "variable 'fit', variable 'bytes', variable 'series', variable 'wide', variable 'home'" in problem.summary()


@pytest.mark.parametrize(("model", "message"), [("computed", "normalize_MDP"), ("observed", "line 3.*an observation")])
def test_what_r_models_are_refused(model, message):
    with refused(message):
        ps.from_files(f"{FROM_R}:{model}", discount=0.9)


def test_wildcards_in_text_tables():
    write("P.csv", "action,start.state,end.state,probability\n*,*,b,1\nback,b,*,0\nback,b,a,1\nstay,a,a,0\n")
    write("R.csv", "action,start.state,end.state,value\nNA,NA,NA,1\nback,b,NA,4\n")
    assert sorted(values(ps.from_files("P.csv", "R.csv", discount=0.5))) == pytest.approx([4, 6])
    with refused("line 2: the model has no state 'c'"):
        ps.from_files("P.csv", write("R.csv", "action,start.state,end.state,value\nNA,c,NA,1\n"), discount=0.5)


def test_numbers_that_may_be_labels_or_positions_are_refused():
    write("P.csv", "from,action,to,probability\n0,go,1,1\n1,go,0,1\n")
    with refused("may be labels or count from 1"):
        ps.from_files("P.csv", write("R.csv", "action,start.state,end.state,value\nNA,1,NA,1\n"), discount=0.5)


@settings(max_examples=6, derandomize=True, deadline=None)
@given(st.integers(0, 1000), st.permutations([2, 3, 4]))
def test_each_form_of_a_yearly_model_has_the_same_values(seed, sizes):
    n_states, n_actions, n_years = sizes
    P, R = random_years(seed, n_states, n_actions, n_years)
    R[0, 0, 1] = -np.inf
    terminal = np.arange(n_states)
    options = {"discount": 0.9, "horizon": n_years, "terminal_rewards": terminal}

    def check(problem, transitions=P, rewards=R):
        expected = induction(transitions, rewards, terminal=terminal)
        solved = ps.solve(problem)
        assert solved.yearly_table()["value"].to_numpy() == pytest.approx(expected.ravel())
        assert solved.value == pytest.approx(expected[0].mean())

    P_last = P.transpose(2, 3, 1, 0)
    R_last = R.transpose(1, 2, 0)
    check(ps.from_arrays(P, R, **options))
    check(ps.from_arrays(P_last, R_last, **options))
    check(ps.from_arrays([[sparse.csr_array(matrix) for matrix in year] for year in P], list(R), **options))
    check(ps.from_arrays(P_last, R[1], **options), rewards=R[[1] * n_years])
    check(ps.from_arrays(P[0], R_last, **options), transitions=P[[0] * n_years])
    outcomes = np.broadcast_to(R.transpose(0, 2, 1)[..., None], P.shape)
    check(ps.from_arrays(P, outcomes, **options))
    grid = np.empty((n_years, n_actions), object)
    for year, action in np.ndindex(grid.shape):
        grid[year, action] = sparse.csc_array(P[year, action])
    io.savemat("cells.mat", {"P": grid, "R": cells(*R)})
    check(ps.from_files("cells.mat", **options))
    check(ps.from_files(**ps.export(ps.from_arrays(P, R, **options), "years.csv", overwrite=True)))


def test_years_in_lists_of_r():
    layouts = {"layout": "year_action_from_to", "reward_layout": "year_from_action"}
    problem = ps.from_files(f"{FROM_R}:by_year.P", discount=1, horizon=2, **layouts)
    assert ps.solve(problem).value == pytest.approx(1 + 2)


def test_axes_of_equal_length_are_not_guessed():
    P, R = random_years(states=3, actions=3, years=3)
    with refused("layout=year_action_from_to or .*layout=action_year_from_to"):
        ps.from_arrays(P, R, 0.9, horizon=3)
    with refused("problem.reward_layout"):
        ps.from_arrays(P, R, 0.9, horizon=3, layout="year_action_from_to")
    told = ps.from_arrays(P, R, 0.9, horizon=3, layout="year_action_from_to", reward_layout="year_from_action")
    assert values(told) == pytest.approx(induction(P, R)[0])
    P, R = random_years(states=4, actions=3, years=3)
    with refused("years and actions in either order"):
        ps.from_arrays(P.transpose(2, 3, 0, 1), R.transpose(1, 0, 2), 0.9, horizon=3, layout="from_to_year_action")
    P, R = random_years(states=3, actions=2, years=3)
    with refused("the next state or the year"):
        ps.from_arrays(P[0], R, 0.9, horizon=3)


@pytest.mark.parametrize("horizon", [None, 2, 5])
def test_the_horizon_must_be_the_number_of_years(horizon):
    P, R = random_years()
    for transitions, rewards in ((P, R), (P, R[0]), (P[0], R.transpose(1, 2, 0))):
        with refused("problem.horizon=3"):
            ps.from_arrays(transitions, rewards, 0.9, horizon=horizon)


def test_a_fault_is_named_with_its_year():
    P, R = random_years()
    P[1, 0, 2] *= 2
    with refused("Year 2: The probabilities of state 2"):
        ps.from_arrays(P, R, 0.9, horizon=3)


def test_a_column_of_years():
    write("P.csv", "year,from,action,to,probability\n2031,a,go,a,1\n2031,b,go,b,1\n2030,a,go,b,1\n2030,b,go,a,1\n")
    write("R.csv", "state,year,reward\na,2030,1\nb,2030,2\na,2031,10\nb,2031,20\n")
    problem = ps.from_files("P.csv", "R.csv", discount=1, horizon=2)
    assert values(problem).tolist() == [21, 12]
    assert "2030 is year 1" in problem.summary()
    rewards = Path("R.csv").read_text()
    for year, message in (("2029", "same years"), ("2040", "every year")):
        with refused(message):
            ps.from_files("P.csv", write("R.csv", rewards.replace("2031", year)), discount=1, horizon=2)
    write("dated.csv", "year,from,action,to,probability,reward\n1999,a,go,b,1,1\n2004,b,go,a,1,4\n")
    assert "not used in dated.csv: column 'year'" in ps.from_files("dated.csv", discount=0.5).summary()


def test_a_yearly_model_is_sampled_learned_and_saved():
    P, R = random_years()
    problem = ps.from_arrays(P, R, 0.9, horizon=3, terminal_rewards=[0, 5, 0, -5])
    solved = ps.solve(problem)
    ps.save_policy(solved.policy, "policy.json")
    policy = ps.load_policy(problem, "policy.json")
    assert ps.evaluate(problem, policy, method="iteration").value == pytest.approx(solved.value)
    sampled = ps.evaluate(problem, policy, episodes=20_000)
    assert sampled.value == pytest.approx(solved.value, abs=4 * sampled.value_se)
    learned = ps.search(problem, optimizer=ps.QLearning(), max_steps=30_000)
    assert learned.value == pytest.approx(solved.value, abs=0.05)
    assert learned.policy.choices.shape == (3 * 4,)
    with refused("export it to .csv"):
        ps.export(problem, "years.mat")
    with refused("changes by year"):
        ps.estimate(problem)


def test_a_policy_that_reads_the_step_acts_in_each_states_own_year():
    P, R = random_years()
    problem = ps.from_arrays(P, R, 0.9, horizon=3)
    plan = [0, 1, 0]
    policy = ps.Table(problem, actions=["0", "1"], choices=np.repeat(plan, 12).reshape(3, 12))
    table = ps.evaluate(problem, policy, method="iteration").yearly_table()
    years = np.arange(3)
    assert table["action"].astype(int).tolist() == np.repeat(plan, 4).tolist()
    assert table["value"].to_numpy() == pytest.approx(induction(P[years, plan, None], R[years, :, plan, None]).ravel())


def test_a_long_horizon_takes_one_value_for_each_state_and_year():
    P, R = random_years(years=150)
    solution = ps.solve(ps.from_arrays(P, R, 0.9, horizon=150)).score.solution
    assert solution.yearly_values is None
    assert solution.values == pytest.approx(induction(P, R).ravel())


def test_a_yearly_run_from_start_to_end(cli, given_files):
    given_files("time-varying")
    assert cli("solve", "problem=file", *YEARS)[0] == 0
    (folder,) = results()
    by_year = pd.read_csv(folder / "policy_by_year.csv").set_index(["year", "state"])
    assert pd.read_csv(folder / "policy.csv")["value"].tolist() == by_year.loc[1, "value"].tolist()
    write("survey.csv", "state\n0\n1\n2\n3\n")
    for year in (2, 3):
        advice = ps.advise(folder, "survey.csv", year=year)
        assert advice.plan["action"].astype(int).tolist() == by_year.loc[year, "action"].tolist()
        outcome = advice.outcome[advice.outcome["under"] == "this policy"]
        assert outcome["value"].tolist() == pytest.approx(by_year.loc[year, "value"].tolist(), abs=0.2)
    with refused("line 2: the year is 3, but the advice is for year 1"):
        ps.advise(folder, write("dated.csv", "year,state\n3,0\n"))
    with refused("--year"):
        ps.advise(folder, "survey.csv", year=4)
    Path("years.rds").unlink()
    status, _, errors = cli("rerun", folder)
    assert status == 0, errors
