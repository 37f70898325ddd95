import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from swiftcluster.formats.text import TextReader

CLEAN = "name,größe,cost\nZoë,1.5,1200\nAl,20.25,30\nBo,-3,45000\n"
VALUES = [[1.5, 1200], [20.25, 30], [-3, 45000]]
HEADER, BODY = CLEAN.split("\n", 1)
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    **{name: CLEAN.encode(name) for name in ("cp1252", "utf-8-sig", "utf-16", "utf-32")},
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Sales, by person\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "details": "Exported,2024-01-01\nRows,3\n\n" + CLEAN,
    "long title": "A line\n" * 9 + CLEAN,
    "groups above names": ",Figures,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "padded": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace("Zoë,1.5", '"Zoë, Jr", "1.5"'),
    "line break in a cell": CLEAN.replace("Al", '"A\nl"'),
    "inch mark": CLEAN.replace("Al", '5" Al'),
    "header again": CLEAN.replace("Bo", f"{HEADER}\nBo"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "index": pd.read_csv(io.StringIO(CLEAN)).to_csv(),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, form):
    reading = read(SAVED[form])
    assert reading.names == ["größe", "cost"]
    assert_array_equal(reading.values, VALUES)


@pytest.mark.parametrize("name", ["in.parquet", "in.xlsx", "in.jsonl", "in.jsonl.gz"])
def test_other_formats_read_alike_whatever_they_are_called(read, tmp_path, name):
    frame, path = pd.read_csv(io.StringIO(CLEAN)), tmp_path / name
    if "jsonl" in name:
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_parquet(path) if "parquet" in name else frame.to_excel(
            path, startrow=2, startcol=1, index=False
        )
    assert_array_equal(read(path).values, VALUES)
    assert_array_equal(read(path.read_bytes(), name="unknown").values, VALUES)
    with pytest.raises(ValueError, match=name):
        read(path.read_bytes()[:-20], name=name)


def test_a_workbook_says_which_sheet_was_read(read, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "in.xlsx") as book:
        pd.DataFrame({"About": ["Sales"]}).to_excel(book, sheet_name="Cover", index=False)
        pd.DataFrame({"x": [1 / 3, "n/a", 7]}).to_excel(book, sheet_name="May", index=False)
        pd.DataFrame({"x": [5, 9]}).to_excel(book, sheet_name="June", index=False)
    assert_array_equal(read(path).values.ravel(), [1 / 3, np.nan, 7])
    assert "'May', not Cover, June" in read(path).notes
    assert_array_equal(read(path, sheet="June").values.ravel(), [5, 9])


def test_what_is_skipped_is_reported(read):
    assert "Skipped 2 lines above the table, from 'Exported 2024" in read(SAVED["details"]).notes
    assert "--no-header" in read("2019,2020\n5,6\n9,1\n").notes
    assert "Skipped 1 repeat of the header" in read(SAVED["header again"]).notes


def test_rows_that_only_annotate_keep_their_place_but_have_no_values(read):
    reading = read(f"{HEADER}\n,cm,EUR\n{BODY}Total,18.75,46230\n,,\n")
    assert_array_equal(reading.values, [[np.nan] * 2, *VALUES, [np.nan] * 2, [np.nan] * 2])
    assert "totals in row 5" in reading.notes
    assert_array_equal(read(CLEAN + "Total,7,8\n").values[-1], [7, 8])


@pytest.mark.parametrize(
    ("content", "named", "rows"),
    [
        ("1,2\n3,5\n", False, 2),
        ("\n86, 97\n81, 98\n", False, 2),
        ("#N/A,2\n3,5\n4,1\n", False, 3),
        ("5,,\n3,5,2\n4,1,7\n", False, 3),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", False, 2),
        ("# x y\n1.5 2\n3  5.5\n", False, 2),
        ("0,1,2\n3,0,7\n2,2,1\n", False, 3),
        ("0,1,2\n0.5,0.1,7.2\n2.5,2.1,1.9\n", True, 2),
        ("country,2019,2020\nA,5,6\nB,9,1\n", True, 2),
        ("x\n1\n\n7\n", True, 3),
        ("1990,1995\n2001,1970\n1985,2020\n", False, 3),
        ("Readings,,\n,,\n1,5,2\n4,1,7\n", False, 2),
        ("\uff11\uff0e\uff15,2\n4,1\n7,3\n", False, 3),
        ("NA,NA\n1,2\n5,3\n", False, 3),
        (",a,b\nAl,NA,n/a\nBo,1,2\nCy,5,3\n", True, 3),
    ],
)
def test_a_header_is_told_from_a_first_row(read, content, named, rows):
    reading = read(content)
    assert (reading.first.batch.named, reading.count) == (named, rows)


def test_options_settle_the_layout(read):
    assert read("400,500\n1,2\n5,3\n", header=True).names == ["400", "500"]
    assert read("1,2\na,b\n1,2\n5,3\n", skip_rows=1).names == ["a", "b"]
    assert_array_equal(read("x\n1,5\n2,5\n", delimiter=";").values, [[1.5], [2.5]])
    assert read("доход\n1\n5\n".encode("cp1251"), encoding="cp1251").names == ["доход"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n" + "1,2\n" * 100 + "1,2,3\n", "line 102 has 3 fields"),
        ("a,b\n" + "1,2\n" * 1000 + "1\n" + "1,2\n", "line 1002 has 1 field"),
        ("a,b\n1,2,3\n" + "1,2\n" * 5, "line 2 has 3 fields"),
        ("a,b\n1,2\n3,4\n5,6,7\n", "line 4 has 3 fields"),
        ("a,b\n1,2\n5,6,7\n", "line 3 has 3 fields"),
        ("a,b,c\n1,2,3\n5,6\n7,8\n9,1\n", "line 3 has 2 fields"),
        ("1,2\n" * 20 + "1,2,3\n" * 300, "line 21 has 3 fields"),
        ("1,2\n" * 100 + "1,2,3\n" * 300, "line 101 has 3 fields"),
        ("1,2\n" + "1,2,3\n" * 5, "line 2 has 3 fields"),
        ('a,b\n"x\ny",1\nz,2\nw,3,4\n', "line 5 has 3 fields"),
        ("a,b\n" + "1,x\n" * 300 + '2,"open\n3,y\n4,z\n', "line 302 opens a quote"),
        ("1,2,x\n" * 50 + "1,2,x,4\n" * 300, "line 51 has 4 fields"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("x\n1,5\n2,5\n", "line 2 has 2 fields"),
    ],
)
def test_a_broken_row_is_an_error_and_never_a_shorter_table(read, content, cause):
    with pytest.raises(ValueError, match=cause):
        read(content)


def test_a_late_fraction_and_a_late_accent_are_kept(read):
    reading = read(("a,b,c\n" + "1,2,x\n7,5,y\n" * 25_000 + "0.4,2.6,é\n").encode("cp1252"))
    assert_array_equal(reading.values[-1], [0.4, 2.6])
    assert reading.first.cell("c", 50_000) == "é"


def test_several_files_may_each_be_saved_their_own_way(read):
    reading = read(CLEAN, "Cost;GRÖSSE;name\n1.000;2,5;Cy\n", HEADER)
    assert_array_equal(reading.values, [*VALUES, [2.5, 1000]])


def decoded(data):
    return TextReader(io.BytesIO(data), "", None, 1 << 20).read().decode()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_utf8_is_never_taken_for_something_else(text):
    assert decoded(f"{text},a".encode()) == f"{text},a"


@given(st.lists(st.text(st.characters(codec="cp1252", exclude_characters="\0"), max_size=2)))
def test_nor_is_windows_1252_with_few_accents_in_a_row(pieces):
    text = "e".join(pieces)
    assert decoded(f"é,{text}".encode("cp1252")) == f"é,{text}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
@pytest.mark.parametrize("text", ["5 €", "€5;x\n1;2\n", "a,b\n1,5 €\n", "½\n1\n", "\x1b[2J,°\n"])
def test_a_few_signs_are_enough(text, encoding):
    assert decoded(text.encode(encoding)) == text


def test_a_pickle_is_never_loaded(read, tmp_path):
    np.save(tmp_path / "in.npy", np.array([{}, {}]))
    with pytest.raises(ValueError, match="not a readable"):
        read(tmp_path / "in.npy")


@pytest.mark.parametrize(
    "line", ['{"x": 1} {"x": 2}', "null", '{"x":\n2}', "[1]", '{"x": 1},', "7"]
)
def test_a_line_that_is_not_one_object_is_named(read, line):
    with pytest.raises(ValueError, match="line 3 is not"):
        read(f'{{"x": 1}}\n{{"x": 5}}\n{line}\n{{"x": 9}}\n', name="in.jsonl")


def test_long_whole_numbers_in_json_keep_their_digits(read):
    reading = read(f'{{"x": 1, "id": 5}}\n{{"x": 3, "id": {2**64 + 1}}}', name="in.jsonl")
    assert reading.first.cell("id", 1) == str(2**64 + 1)
