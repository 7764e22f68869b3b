import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import policysearch as ps
from policysearch.formats.r import read_r
from tests.models import FOREST_P, FOREST_R, FOREST_VALUES, random_arrays

SAMPLES = Path(__file__).parent / "samples"
LONG = """from,action,to,probability,reward
young,wait,young,0.1,0
young,wait,mid,0.9,0
young,cut,young,1,0
mid,wait,young,0.1,0
mid,wait,old,0.9,0
mid,cut,young,1,1
old,wait,young,0.1,4
old,wait,old,0.9,4
old,cut,young,1,2
"""
WIDE = """State,Action,young,mid,old,Reward
young,wait,0.1,0.9,,0
young,cut,1,,,0
mid,wait,0.1,,0.9,0
mid,cut,1,,,1
old,wait,0.1,,0.9,4
old,cut,1,,,2
"""
BLOCKS = "0.1,0.9,0,1,0,0\n0.1,0,0.9,1,0,0\n0.1,0,0.9,1,0,0\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text, "utf-8")
    return name


def check_forest(*files, labelled=False, **settings):
    table = ps.solve(ps.from_files(*files, discount=0.96, **settings)).policy_table()
    assert table["value"].tolist() == pytest.approx(FOREST_VALUES, abs=1e-6)
    if labelled:
        assert table[["state", "action"]].to_numpy().tolist() == [[s, "wait"] for s in ("young", "mid", "old")]


@pytest.mark.parametrize(
    ("transitions", "rewards", "mean"),
    [
        ("sea_otter/SONA_P_500_sim.mat", "sea_otter/SONA_R_500_sim.mat", 5.919370),
        ("sea_otter/SONA_P_500_sim.mat", "sea_otter/SONA_R.csv", 5.919370),
        ("reserve/P.mat", "reserve/R.mat", 0.294147),
        ("fishery/fisheries_P_21_21.mat", "fishery/fisheries_R_21_21.mat", 7.745981),
        ("tables/riverswim_mdp.csv", None, 13717.977376),
        ("tables/ruin.csv", None, 17.004860),
        *[(f"forest/forest{n}", None, 78.286933) for n in (".RData", "_dense.rds", "_sparse.rds", "_dense_v73.mat")],
        *[(f"forest/forest_cell_sparse_{version}.mat", None, 78.286933) for version in ("v5", "v73")],
        *[
            (f"forest/forest_{name}", "forest/forest_R_writecsv.csv", 78.286933)
            for name in ("P_named.csv", "P_writecsv.csv", "P_writecsv2.csv", "long.csv", "P_*.txt")
        ],
    ],
)
def test_published_files(data, transitions, rewards, mean):
    problem = ps.from_files(data / transitions, rewards and data / rewards, discount=0.96)
    assert ps.solve(problem).value == pytest.approx(mean, abs=2e-6)


@pytest.mark.parametrize("name", ["shuffled.rds", "named_list.rds", "long.rds", "workspace.RData", "struct.mat"])
def test_files_from_r_and_octave_keep_their_labels(name):
    check_forest(SAMPLES / name, labelled=True)


def test_a_file_per_action():
    check_forest(SAMPLES / "P_*.txt", f"{SAMPLES}/workspace.RData:R", labelled=True)
    np.save("R.npy", FOREST_R)
    check_forest([SAMPLES / "P_wait.txt", SAMPLES / "P_cut.txt"], "R.npy", labelled=True)
    check_forest(SAMPLES / "P_*.txt", "R.npy", actions=["wait", "cut"], labelled=True)
    with pytest.raises(ps.PolicySearchError, match="give their order"):
        check_forest(SAMPLES / "P_*.txt", "R.npy")


def test_every_class_of_r_matrix():
    general = np.array([[1, 2, 3], [4, 5, 0], [0, 8, 9]])
    expected = {"general": general, "symmetric": general + general.T, "lower": np.tril(general)}
    expected |= {"identity": np.eye(3), "cycle": np.eye(3)[[1, 2, 0]]}
    for kind, matrices in read_r(SAMPLES / "classes.rds")["classes"].items():
        assert all((matrix.dense() == expected[kind]).all() for matrix in matrices), kind


def test_numpy_files():
    np.savez("both.npz", P=FOREST_P, R=FOREST_R, states=["young", "mid", "old"], actions=["wait", "cut"])
    check_forest("both.npz", labelled=True)
    np.savez("costs.npz", model=FOREST_P, cost=-FOREST_R)
    check_forest("costs.npz")
    np.save("R.npy", FOREST_R)
    sparse.save_npz("P.npz", sparse.coo_array(np.vstack(FOREST_P)))
    check_forest("P.npz", "R.npy", layout="action_from_to")


def test_a_pickle_is_never_loaded():
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    np.savez("model.npz", P=np.array([Trap()]))
    with pytest.raises(ps.PolicySearchError, match="could run code"):
        ps.from_files("model.npz", discount=0.9)
    assert not Path("ran").exists()


def test_variables_are_asked_for_and_not_guessed():
    io.savemat("model.mat", {"A1": FOREST_P[0], "A2": FOREST_P[1], "money": FOREST_R})
    with pytest.raises(ps.PolicySearchError, match="holds A1, A2, money.*model.mat:NAME"):
        check_forest("model.mat")
    check_forest(["model.mat:A1", "model.mat:A2"], "model.mat:money")


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        WIDE,
        "Forest model\n\n" + LONG.replace(",", ";").replace(".", ",") + ";;;;\n",
        LONG.replace("from,action,to,probability,reward", "State,Decision,Next state,Prob.,Utility"),
        LONG.replace("mid,wait,old", "Mid ,WAIT,old").replace("0.1", "10%").replace("0.9", "9/10"),
        LONG.replace("old,0.9,4", "old,0.6,5\nold,wait,old,0.3,2"),
        LONG + "old,thin,old,NA,NA\n",
        re.sub(r",(\d)\n", r",-\1\n", LONG.replace("reward", "cost")),
    ],
)
def test_a_row_per_transition(text):
    check_forest(write("model.csv", text), labelled=True)


def test_states_that_differ_by_case_alone():
    table = LONG.replace("young", "AA").replace("mid", "Aa").replace("old", "aa")
    assert ps.from_files(write("model.csv", table), discount=0.9).labels == ("AA", "Aa", "aa")
    check_forest("model.csv")


@pytest.mark.parametrize(
    "rewards",
    [
        "0 0\n0 1\n4 2\n",
        "0,1\n0,0\n0,1\n4,2\n",
        "state,cut,wait\nold,2,4\nyoung,0,0\nmid,1,0\n",
        "action,state,reward\ncut,old,2\nwait,old,4\ncut,mid,1\nwait,mid,0\ncut,young,0\nwait,young,0\n",
        "from,action,to,reward\nmid,cut,young,1\nold,cut,young,2\nold,wait,young,40\n",
    ],
)
def test_rewards_of_their_own(rewards):
    check_forest(write("model.csv", LONG), write("rewards.csv", rewards), labelled=True)


def test_a_lone_typographic_minus_is_read_as_utf_8():
    model = write("model.csv", "from,action,to,probability,reward\na,wait,a,1,\u22122.5\n")
    assert ps.solve(ps.from_files(model, discount=0.5)).value == pytest.approx(-5)


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 8", "Inf", "8 m", "n/a"])
def test_one_bad_number_does_not_make_a_variable_categorical(cell):
    states = write("states.csv", f"name,height\nyoung,1\nmid,{cell}\nold,20\n")
    with pytest.raises(ps.PolicySearchError, match="line 3: 'height'"):
        ps.from_files(write("model.csv", LONG), discount=0.96, states=states)


def test_a_table_of_states_is_matched_by_label():
    states = write("states.csv", "height,name,start_probability\n20,old,1\n1,young,0\n8,mid,0\n")
    result = ps.solve(ps.from_files(write("model.csv", LONG), discount=0.96, states=states))
    assert result.policy_table()[["state", "height"]].to_numpy().tolist() == [["young", 1], ["mid", 8], ["old", 20]]
    assert result.value == pytest.approx(FOREST_VALUES[2], abs=1e-6)


def test_workbooks():
    states = ["young", "mid", "old"]
    with pd.ExcelWriter("sheets.xlsx") as book:
        for action, matrix in zip(["wait", "cut"], FOREST_P, strict=True):
            pd.DataFrame(matrix, states, states).to_excel(book, sheet_name=action)
        pd.DataFrame(FOREST_R, states, ["wait", "cut"]).to_excel(book, sheet_name="Rewards")
    check_forest("sheets.xlsx", labelled=True)
    with pd.ExcelWriter("long.xlsx") as book:
        pd.DataFrame(["About this model"]).to_excel(book, sheet_name="Notes")
        pd.read_csv(write("long.csv", LONG)).to_excel(book, sheet_name="Forest", startrow=2)
    check_forest("long.xlsx", labelled=True)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", LONG.replace("probability", "chance"), "no column 'probability'"),
        ("a.csv", LONG.replace("0.9,4", "high,4"), "line 9: 'probability' is 'high'"),
        ("a.csv", LONG.replace("0.9,4", ",4"), "line 9: state 'old', action 'wait' has a missing"),
        ("a.csv", LONG.replace("old,0.9,4", "olde,0.9,4"), "No action is allowed in state 'olde'"),
        ("a.csv", BLOCKS, "problem.rewards=FILE"),
        ("a.csv", BLOCKS.replace("0.1,0,", "0.1,x,", 1), "line 2: 'x' is not a number"),
        ("a.csv", "", "is empty"),
        *[(f"a.{suffix}", "not that", "a." + suffix) for suffix in ("mat", "rds", "npz", "xlsx")],
        ("a.pkl", "", "not read"),
    ],
)
def test_bad_files(name, text, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.from_files(write(name, text), discount=0.9)


def odd_model():
    transitions, _ = random_arrays(1, states=3)
    rewards = np.random.default_rng(0).normal(size=transitions.shape)
    names = {"states": ["=1+1", "río, alto", "NA"], "actions": ["-x", "b c", "007"], "start": "NA"}
    return ps.from_arrays(transitions, rewards, 0.9, layout="action_from_to", **names)


@pytest.mark.parametrize("suffix", [".mat", ".npz", ".csv"])
@pytest.mark.parametrize(
    "make",
    [
        odd_model,
        ps.Fire(terminal_reward=3).build,
        ps.Fishery(grid_points=9).build,
        ps.Reserve(presence=["011", "110"]).build,
        lambda: ps.Tamarisk(reaches=3),
        lambda: ps.IslandNetwork(islands=1),
    ],
)
def test_an_export_reads_back_the_same(make, suffix):
    problem = make()
    copy = ps.from_files(**ps.export(problem, "model" + suffix))
    one, other = ps.solve(problem), ps.solve(copy)
    assert other.value == pytest.approx(one.value)
    pd.testing.assert_frame_equal(other.policy_table(), one.policy_table(), atol=1e-6)
    assert abs(copy.mdp.transitions - problem.mdp.tabular().transitions).max() < 1e-15
    assert ps.evaluate(copy, ps.Table(copy, **one.policy.settings())).value == pytest.approx(one.value)
    with pytest.raises(ps.PolicySearchError, match="exists"):
        ps.export(problem, "model" + suffix)
