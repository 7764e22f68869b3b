import pandas as pd
import pytest

import policysearch as ps

RIVER = ps.River(("Río Bajo", "North Fork", "South"), (-1, 0, 0))
CLEAN = "reach,flows_into\nRío Bajo,\nNorth Fork,Río Bajo\nSouth,Río Bajo\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode(),
        CLEAN.replace(",", " , ").replace("\n", "\n\n,\n").encode(),
        f"Survey of 2024\n\n{CLEAN}".encode(),
        f"Survey, 2024;\n{CLEAN.replace(',', ';')}".encode(),
        CLEAN.replace("reach,flows_into", "REACH,Flows Into").replace("h,Río Bajo", "h,río  bajo").encode(),
        CLEAN.replace("Bajo,\n", "Bajo\n").encode(),
        '"","flows_into","reach"\n"1",NA,"Río Bajo"\n"2","Río Bajo","North Fork"\n"3","Río Bajo","South"\n'.encode(),
    ],
)
def test_a_table_as_people_save_it(tmp_path, content):
    (tmp_path / "river.csv").write_bytes(content)
    assert ps.River.read(tmp_path / "river.csv") == RIVER


def test_a_workbook(tmp_path):
    table = pd.DataFrame({"Reach": RIVER.names, "flows into": [None, "Río Bajo", "Río Bajo"]})
    table.to_excel(tmp_path / "river.xlsx", index=False, startrow=2, startcol=1)
    assert ps.River.read(tmp_path / "river.xlsx") == RIVER


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reach,flows_into\na,\nb,c\nc,b\n", r"cycle \(b -> c -> b\)"),
        ("reach,flows_into\na,a\n", "cycle"),
        ("reach,flows_into\na,\nb,\n", "2 outlets"),
        ("reach,flows_into\nmouth,\nb,mouht\n", "line 3.*'mouht'.*Did you mean 'mouth'"),
        ("reach,flows_into\na,\nb,a\nB,a\n", "line 4.*twice"),
        ("reach,flows_into\na,\n,a\n", "line 3.*empty"),
        ("reach,goes\na,\n", "no column 'flows_into'"),
        ("reach,flows_into\n", "no rows"),
        ("", "empty"),
        ("\0\1\2", "not a text table"),
    ],
)
def test_a_faulty_table_is_explained(tmp_path, text, message):
    (tmp_path / "river.csv").write_text(text)
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.River.read(tmp_path / "river.csv")


BASINS = "COMID,gnis_name,ToCOMID,Slots\n11,a,0,1\n12,a,11,2\n13,b,12,3\n21,c,99,4\n22,c,21,5\n"


@pytest.mark.parametrize(
    ("outlet", "names", "slots"), [(11, "11 12 13", (1, 2, 3)), ("21", "21 22", (4, 5)), (12.0, "12 13", (2, 3))]
)
def test_one_basin_of_several(tmp_path, outlet, names, slots):
    (tmp_path / "river.csv").write_text(BASINS)
    river = ps.River.read(tmp_path / "river.csv", outlet)
    assert river == ps.River(tuple(names.split()), tuple(range(-1, len(slots) - 1)), {"slots": slots})
    assert f"{5 - len(slots)} reaches outside this basin" in river.notes[-1]


def test_a_clipped_basin_ends_where_it_leaves_the_table(tmp_path):
    (tmp_path / "river.csv").write_text("HYRIV_ID,NEXT_DOWN\n7,5\n5,3\n8,5\n")
    river = ps.River.read(tmp_path / "river.csv")
    assert river.flows_into == (1, -1, 1)
    assert river.notes == ("the outlet is '5', as '3' is not a reach",)


def test_a_reach_called_0_is_no_outlet_code(tmp_path):
    (tmp_path / "river.csv").write_text("reach,flows_into\n0,-1\n1,0\n2,0.0\n")
    assert ps.River.read(tmp_path / "river.csv").flows_into == (-1, 0, 0)


@pytest.mark.parametrize(
    ("text", "outlet", "message"),
    [
        (BASINS, None, r"2 outlets \('11', '21'\).*problem.outlet=11"),
        (BASINS, 99, "problem.outlet is '99', which is not a reach"),
        (BASINS.replace("12,3", "12,0"), 11, "line 4: for the reach '13', slots is 0"),
        (BASINS.replace("12,3", "12,"), 11, "line 4: for the reach '13', 'slots' is ''"),
        (BASINS.replace("11,a,0", "11,a,13"), 11, "cycle"),
        ("reach,flows_into,upstream_rate\na,,0.1\nb,a,0.5\n", None, "reach 'b', upstream_rate is 0.5.*below 0.5"),
    ],
)
def test_a_faulty_basin_is_explained(tmp_path, text, outlet, message):
    (tmp_path / "river.csv").write_text(text)
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.River.read(tmp_path / "river.csv", outlet)


def test_a_constant_whose_heading_a_shapefile_has_cut_is_refused(tmp_path):
    (tmp_path / "river.csv").write_text("reach,flows_into,restore_co\na,,2\nb,a,3\n")
    with pytest.raises(ps.PolicySearchError, match="'restore_co'.*a constant of the model"):
        ps.River.read(tmp_path / "river.csv")
