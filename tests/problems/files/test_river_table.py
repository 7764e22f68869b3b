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
