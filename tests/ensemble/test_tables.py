import numpy as np
import pandas as pd
import pytest

from confevi_core import ConfeviError
from confevi_core.ensemble.tables import read_columns, read_table, write_table

CLEAN = "run,speed,angle\n1,0.5,-1200.25\n2,1.5e-5,3\n3,2.125,4.5\n"
EXPECTED = pd.DataFrame({"speed": [0.5, 1.5e-5, 2.125], "angle": [-1200.25, 3, 4.5]}, pd.Index([1, 2, 3], name="run"))
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": SEMICOLONS.replace(".", ",").replace("1200", "1.200"),
    "quoted thousands": CLEAN.replace("-1200.25", '"-1,200.25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": CLEAN.replace(",", "  ").replace(".", ","),
    "hash header": "# made by a script\n#" + CLEAN.replace(",", "   "),
    "spaced hash header": "# " + CLEAN.replace(",", " "),
    "percent header": "%" + CLEAN.replace(",", " "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n") + ",,\n",
    "title": "Sweep of 3 runs, 2024\n\n" + CLEAN,
    "padded title": "Sweep,,\nBy the lab,,\n,,\n" + CLEAN,
    "title as wide as the table": "My first sweep\n" + CLEAN.replace(",", " "),
    "units row": CLEAN.replace("angle\n", "angle\n,m/s,deg\n"),
    "footer": CLEAN + "\nEnd of report\n",
    "padding": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "Fortran exponent and Unicode minus": CLEAN.replace("e-5", "D-05").replace("-1200", "−1200"),
    "row left out by a comment": CLEAN + "#4,1,1\n",
    "header repeated": CLEAN.replace("\n3,", "\nrun,speed,angle\n3,"),
}


def table_of(tmp_path, text, name="design.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name)


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_variants_give_the_same_table(tmp_path, text):
    pd.testing.assert_frame_equal(table_of(tmp_path, text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a\tb\n1,234\t1\n2,500\t2\n", "line 2: '1,234' could be 1.234 or 1234"),
        ("a;b\n0,5;1.234\n0,7;2\n", "could be 1.234 or 1234"),
        ("a,b\n0,5,1,5\n0,7,2,5\n", "line 1: the header"),
        ("a,b\n0.5,1\n0.6,2\n0,7,3\n", "line 4: 3 cells"),
        ("a b c\n1 2 3\n4 5 6\n7 8\n", "line 4: 2 cells"),
        ("a,a\n1,2\n3,4\n", "more than one column named 'a'"),
        ("", "no column of numbers"),
        ("é,b\n1,2\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, cause):
    with pytest.raises(ConfeviError, match=cause):
        table_of(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5 1\n0.7 2\n", {"p0": [0.5, 0.7], "p1": [1, 2]}),
        ("0,1\n0.5,1.5\n0.7,2.5\n", {"p0": [0.5, 0.7], "p1": [1.5, 2.5]}),
        ("a\n0,5\n0,75\n", {"a": [0.5, 0.75]}),
        ("a,b\n1,5\n2,7\n", {"a": [1, 2], "b": [5, 7]}),
        ("a,b\n0,1\n2,7\n", {"a": [0, 2], "b": [1, 7]}),
        ("m,K\n1,5\n2,7\n", {"m": [1, 2], "K": [5, 7]}),
        ('"a","b"\n"x1",1,5\n"x2",2,7\n', {"a": [1, 2], "b": [5, 7]}),
        ("a,note\n1,\n2,\n3,see 1 2\n", {"a": [1, 2, 3], "note": [None, None, "see 1 2"]}),
    ],
)
def test_headers(tmp_path, text, expected):
    assert table_of(tmp_path, text).replace({np.nan: None}).to_dict("list") == expected


def test_excel_with_a_title_and_a_margin(tmp_path):
    with pd.ExcelWriter(tmp_path / "design.xlsx") as book:
        pd.DataFrame([["Read me"]]).to_excel(book, sheet_name="About", index=False, header=False)
        pd.DataFrame([["Sweep"]]).to_excel(book, sheet_name="Runs", index=False, header=False)
        EXPECTED.to_excel(book, sheet_name="Runs", startrow=2, startcol=2)
    pd.testing.assert_frame_equal(read_table(tmp_path / "design.xlsx"), EXPECTED)


def test_two_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "design.xlsx") as book:
        EXPECTED.to_excel(book, sheet_name="old")
        (2 * EXPECTED).to_excel(book, sheet_name="new")
    with pytest.raises(ConfeviError, match="`sheet` to one of: 'old', 'new'"):
        read_table(tmp_path / "design.xlsx")
    pd.testing.assert_frame_equal(read_table(tmp_path / "design.xlsx", sheet="new"), 2 * EXPECTED)


def test_a_pickle_is_never_loaded(tmp_path):
    np.save(tmp_path / "params.npy", np.array([{"a": 1}]), allow_pickle=True)
    with pytest.raises(ConfeviError, match="not a plain NumPy array"):
        read_columns(tmp_path / "params.npy")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_written_tables_come_back_whole_and_hold_no_formula(tmp_path, suffix):
    table = pd.DataFrame({"=a": [1 / 4, -1.5e-300], "note": ["=1+1", "é, <b>"]}, pd.Index([7, 9], name="run"))
    path = tmp_path / f"out{suffix}"
    write_table(table, path, overwrite=False)
    pd.testing.assert_frame_equal(read_table(path), table)
    raw = pd.read_excel(path) if suffix == ".xlsx" else pd.read_csv(path, sep="," if suffix == ".csv" else "\t")
    assert raw.columns[1] == "'=a"
    assert raw["note"][0] == "'=1+1"
    with pytest.raises(ConfeviError, match="exists"):
        write_table(table, path, overwrite=False)
