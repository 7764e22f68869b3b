"""Every part of a file is used, named as unused, or refused."""

import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io

import policysearch as ps
from tests.models import FOREST_P, FOREST_R, FOREST_VALUES
from tests.runs import write

HEADER = "from,action,to,probability,reward"
CYCLE = ["a,go,b,1,1", "b,go,a,1,4"]  # worth 4 and 6 at discount 0.5
RECORDS = "deer;action;reward;next_deer\n500;leave;1;1000\n1000;cull;5;500\n1000;leave;2;1500\n1500;cull;9;1000\n"


def value(*files, discount=0.9, **settings):
    return ps.solve(ps.from_files(*files, discount=discount, **settings)).value


def refused(match):
    return pytest.raises(ps.PolicySearchError, match=match)


def cycle_with(heading, *cells):
    return write("model.csv", "\n".join([f"{HEADER},{heading}", *map(",".join, zip(CYCLE, cells, strict=True))]))


def workbook(name, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title.startswith("old") else "visible"
        for row in rows:
            sheet.append(list(row))
    book.save(name)
    return name


@pytest.mark.parametrize(
    ("heading", "yes", "no"), [("done", "True", "False"), ("Terminated", "1", "0"), ("is_terminal", "yes", "")]
)
def test_a_flagged_row_ends_the_episode(given_files, heading, yes, no):
    given_files("done-column")
    steps = pd.read_csv("steps.csv")
    steps.assign(done=np.where(steps["done"], yes, no)).rename(columns={"done": heading}).to_csv(
        "steps.csv", index=False
    )
    assert value("steps.csv") == pytest.approx(7.772727)
    problem = ps.from_files("steps.csv", discount=0.9)
    assert ps.evaluate(problem, ps.solve(problem).policy, episodes=4000).value == pytest.approx(7.77, abs=0.1)


def test_a_state_that_only_ends_episodes_needs_no_rows_and_is_no_start():
    write("model.csv", "from,action,to,probability,done\n3,go,0,0.5,1\n3,go,3,0.5,0\n")
    assert value("model.csv", write("r.csv", "state,reward\n3,1\n0,100\n"), discount=1) == pytest.approx(2)


def test_a_negative_probability_in_a_row_that_ends_the_episode_is_refused():
    write("model.csv", f"{HEADER},done\na,go,b,-1,1,true\nb,go,a,1,4,false\n")
    with refused("state 'a', action 'go'.*cannot be negative"):
        value("model.csv")


def test_a_time_limit_ends_nothing():
    assert value(cycle_with("done,truncated", "0,0", "1,1"), discount=0.5) == pytest.approx(5)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("penalty", "12"), ("utility", "12"), ("allowed", "10"), ("discount", "10"), ("extinct", ["true", "false"])],
)
def test_a_column_that_could_change_the_answer_is_refused_until_it_is_ignored(heading, cells):
    with refused(f"'{heading}'.*problem.ignore"):
        value(cycle_with(heading, *cells))
    assert value("model.csv", discount=0.5, ignore=[heading]) == pytest.approx(5)
    with refused("in none of the files"):
        value("model.csv", ignore=[heading, "typo"])


@pytest.mark.parametrize(("heading", "remedy"), [("penalty", "make one column"), ("absorbing", "flag the rows")])
def test_a_refused_column_comes_with_its_remedy(heading, remedy):
    with refused(f"would not be used; {remedy}"):
        value(cycle_with(heading, "1", "0"))


def test_other_columns_and_lines_are_named(cli):
    write("model.csv", f"Draft of May\n{HEADER},reward_se,cited\n{CYCLE[0]},0.1,Smith\n{CYCLE[1]},0.2,\n")
    output = cli("solve", "problem=file", "problem.transitions=model.csv", "problem.discount=0.5")[1]
    assert "not used in model.csv: line 1 ('Draft of May'), column 'reward_se', column 'cited'" in output


@pytest.mark.parametrize("rows", [1, 300])
def test_a_number_split_at_its_comma_is_refused(rows):
    lines = [f"s{i},go,s{i},1,1" for i in range(rows)]
    with refused(f"line {rows + 2}"):
        value(write("model.csv", "\n".join([HEADER, *lines, "b,go,b,1,2,5"])))


def test_a_column_that_tells_models_apart_is_named(given_files):
    given_files("outcome-column")
    with refused("separate model for each value of 'idoutcome'"):
        value("draws.csv")


@pytest.mark.parametrize("by_reference", [False, True])
def test_a_struct_keeps_the_order_of_its_fields(given_files, by_reference):
    given_files("struct-order")
    if by_reference:
        with h5py.File("model.mat", "r+") as file:
            names = file["P"].attrs["MATLAB_fields"]
            stored = file.require_group("#refs#").create_dataset("a", (2,), h5py.vlen_dtype(np.dtype("S1")))
            stored[0], stored[1] = names
            file["P"].attrs["MATLAB_fields"] = stored.ref
    assert value("model.mat", discount=0.96) == pytest.approx(78.286933)


@pytest.mark.parametrize(("name", "fault"), [("error_cells", "#REF!"), ("formulas_without_values", "no stored value")])
def test_a_cell_that_was_not_calculated_is_refused(given_files, name, fault):
    given_files("excel")
    with refused(f"sheet 'wait', line 4, cell B4: .*{fault}"):
        value(f"{name}.xlsx", discount=0.96)


@pytest.mark.parametrize(("stored", "flag", "expected"), [(3, "0", 6), (0, "0", 0), (0, "1", None)])
def test_a_formula_counts_by_its_stored_value_unless_that_is_a_placeholder(stored, flag, expected):
    workbook("draft.xlsx", model=[HEADER.split(","), ["a", "go", "a", 1, "=1+2"]])
    with zipfile.ZipFile("draft.xlsx") as draft, zipfile.ZipFile("model.xlsx", "w") as saved:
        for name in draft.namelist():
            text = draft.read(name).decode().replace('fullCalcOnLoad="1"', f'fullCalcOnLoad="{flag}"')
            saved.writestr(
                name, text.replace("<v></v>", "<v />").replace("<v/>", "<v />").replace("<v />", f"<v>{stored}</v>")
            )
    if expected is None:
        with refused("cell E2"):
            value("model.xlsx")
    else:
        assert value("model.xlsx", discount=0.5) == pytest.approx(expected)


def test_a_failed_lookup_does_not_forbid_an_action():
    with refused("line 3.*#N/A"):
        value(write("model.csv", f"{HEADER}\na,go,a,1,1\na,stay,a,#N/A,5\n"))


def test_a_hidden_sheet_is_no_river_and_no_action(given_files):
    given_files("excel")
    river = ps.Tamarisk(network="hidden_sheet.xlsx")
    assert ps.solve(river).value == pytest.approx(-14.4973, abs=1e-4)
    assert "hidden sheet 'old river'" in river.summary()
    workbook("model.xlsx", wait=FOREST_P[0], old=np.eye(3), cut=FOREST_P[1], R=FOREST_R, Notes=[["By"], ["us"]])
    assert value("model.xlsx", discount=0.96) == pytest.approx(np.mean(FOREST_VALUES))


def test_of_two_sheets_that_fit_one_must_be_named():
    header = ["reach", "flows_into"]
    workbook("rivers.xlsx", east=[header, ["a"], ["b", "a"]], west=[header, ["a"], ["b", "a"], ["c", "a"]])
    with refused("both 'east' and 'west'"):
        ps.Tamarisk(network="rivers.xlsx")
    assert ps.Tamarisk(network="rivers.xlsx:west").reaches == 3


@pytest.mark.parametrize("separator", ",;\t")
def test_labels_say_nothing_of_the_decimal_mark(given_files, separator):
    given_files("comma-labels")
    rows = pd.read_csv("model.csv", dtype=str)
    rows.to_csv("model.csv", sep=separator, index=False)
    assert value("model.csv") == pytest.approx(18.75)
    labels = ["0,1", "1,1"]
    pd.DataFrame([[0, 1], [1, 0]], labels, labels).to_csv("P.csv", sep=separator)
    pd.DataFrame({"go": ["1.500", "2.250"]}, labels).to_csv("R.csv", sep=separator)
    assert value("P.csv", "R.csv") == pytest.approx(18.75)
    rows.drop(columns="probability").to_csv("plots.csv", sep=separator, index=False)
    assert ps.estimate(records="plots.csv", discount=0.9).value == pytest.approx(18.75)


@pytest.mark.parametrize("top", ["", "Sizes,\n", ",Sizes\nstate"])
def test_one_column_beside_unheaded_row_names_keeps_its_heading(top):
    states = write("states.csv", f"{top},size\na,1\nb,8\n")
    problem = ps.from_files(cycle_with("note", "", ""), discount=0.5, states=states)
    assert ([variable.name for variable in problem.variables], problem.values.tolist()) == (["size"], [[1, 8]])


def test_other_columns_of_numbers_do_and_unused_ones_only_cast_doubt():
    header = HEADER.replace(",", ";")
    assert value(write("a.csv", f"{header}\na;go;a;1,0;1.500\n"), discount=0) == 1500
    with refused("'1.500' may mark decimals or thousands"):
        value(write("a.csv", f"{header};cell\na;go;a;1;1.500;0,1\n"))


def test_a_stored_start_is_used_unless_one_is_given(given_files):
    given_files("file-start-ignored")
    assert value("heath.rds") == pytest.approx(43.452257)
    assert value("heath.rds", start="uniform") == pytest.approx(45.217354)


def test_what_else_a_file_stores():
    forest = {"P": FOREST_P.transpose(1, 2, 0), "R": FOREST_R}
    io.savemat(
        "a.mat", {"mdp": forest | {"start": [0, 0, 1.0], "horizon": 1, "terminal_rewards": [0, 0, 10.0]}, "cost": 5}
    )
    assert value("a.mat", discount=1) == pytest.approx(4 + 9)
    assert "not used in a.mat: variable 'cost'" in ps.from_files("a.mat", discount=1).summary()
    io.savemat("b.mat", forest | {"horizon": 1})
    assert value("b.mat", discount=0.96, horizon=None) == pytest.approx(np.mean(FOREST_VALUES))
    for name, content in {
        "start": 1,
        "p0": [1.0, 0, 0],
        "allowed": np.ones((3, 2)),
        "observation_prob": np.eye(3),
    }.items():
        io.savemat("c.mat", forest | {name: content})
        with refused(name):
            value("c.mat")


@pytest.mark.parametrize("cell", ["#DIV/0!", "many", "?", "1O00"])
def test_a_slip_in_records_is_refused_by_line(given_files, cell):
    given_files("records")
    write("plots.csv", Path("error_cell.csv").read_text().replace("#DIV/0!", cell))
    with refused("line 6"):
        ps.estimate(records="plots.csv", discount=0.9)


def test_a_dash_is_not_recorded_and_a_space_groups_thousands():
    clean, typed = (
        ps.estimate(records=write("plots.csv", text), discount=0.9, resamples=20)
        for text in (RECORDS, RECORDS.replace(";1000\n", ";1 000\n") + "500;leave;1;-\n")
    )
    assert typed.policy_table()["deer"].tolist() == [500, 1000, 1500]
    assert typed.value == clean.value


def test_records_lose_no_variable_no_ending_and_no_count():
    rows = "state,action,reward,next_state,season,next_season,done\na,go,1,a,wet,dry,0\na,go,4,,dry,,1\n"
    table = ps.estimate(records=write("plots.csv", rows), discount=0.5).policy_table()
    assert table["value"].tolist() == pytest.approx([3, 4, 0])
    with refused("'count'"):
        ps.estimate(records=write("plots.csv", "state,action,reward,next_state,count\na,go,1,a,7\n"), discount=0.5)


@pytest.mark.parametrize("cells", [("1 m", "8,5 m"), ("$1", "$8.5"), ("1 year", "8.5 years"), ("1kg/ha", "8.5kg/ha")])
def test_a_unit_in_every_cell_leaves_a_variable_numeric(cells):
    states = write("states.csv", "state;size\na;{}\nb;{}\n".format(*cells))
    problem = ps.from_files(cycle_with("note", "", ""), discount=0.5, states=states)
    assert problem.values.tolist() == [[1, 8.5]]
    with refused("one unit"):
        value("model.csv", states=write("states.csv", "state;size\na;1 m\nb;30 cm\n"))


def test_row_names_notes_and_rewards_are_no_state_variables():
    model = cycle_with("cited", "", "")
    problem = ps.from_files(model, discount=0.5, states=write("s.csv", ",state,size,Notes\n1,b,8,\n0,a,1,dry\n"))
    assert problem.values.tolist() == [[1, 8]]
    assert "with the variables size;" in problem.summary()
    assert "not used in s.csv: column 'Notes'" in problem.summary()
    assert "not used in the table of states: the column with no heading" in problem.summary()
    with refused("'reward'.*problem.rewards"):
        value(model, states=write("s.csv", "state,reward\na,1\nb,2\n"))


def test_the_remedy_for_an_odd_heading_can_be_typed(cli):
    settings = "problem=file", f"problem.transitions={cycle_with('Cost (k€)', '1', '2')}", "problem.discount=0.5"
    errors = cli("solve", *settings)[2]
    assert "called reward or cost" in errors
    assert cli("solve", *settings, errors.split('"')[1])[0] == 0


@pytest.mark.parametrize(("budget", "cost"), [(100, 41.1878), (4, 44.2588)])
def test_each_reach_has_its_own_constants(given_files, budget, cost):
    given_files("reach-columns")
    river = ps.Tamarisk(network="river.csv", budget=budget)
    assert "column 'length_km'" in river.summary()
    solved = ps.solve(river)
    assert solved.value == pytest.approx(-cost, abs=1e-4)
    sampled = ps.evaluate(river, solved.policy, episodes=40_000)
    assert sampled.value == pytest.approx(-cost, abs=3 * sampled.value_se)


def test_a_column_that_only_resembles_a_constant_is_refused(given_files):
    given_files("reach-columns")
    pd.read_csv("river.csv").rename(columns={"restore_cost": "cost"}).to_csv("river.csv", index=False)
    with refused("'cost'.*a constant of the model.*shape_only=true"):
        ps.Tamarisk(network="river.csv")
    assert ps.solve(ps.Tamarisk(network="river.csv", shape_only=True)).value == pytest.approx(-20.584166, abs=1e-6)


@pytest.mark.parametrize("name", ["river-gis-export", "river-outlet-code", "river-float-ids"])
def test_a_river_as_a_gis_exports_it(given_files, name):
    given_files(name)
    assert ps.solve(ps.Tamarisk(network="river.csv")).value == pytest.approx(-20.584166, abs=1e-6)
