import csv
import datetime
import gzip
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swiftcluster.formats import writing
from swiftcluster.formats.arrow_columns import as_text

TYPED = "code,cost,note,n\n007,1.50,NA,3\n012,2.5,=1+1,40\n"


def written(reading, name, groups=None):
    table, stream, form = reading.table, io.BytesIO(), writing.output_format(name)
    groups = np.zeros(reading.count, np.int32) if groups is None else np.array(groups)
    own = np.split(groups, np.cumsum([clean.count for clean in table])[:-1])
    grouped = [
        (clean, some, np.full(len(some), 0.5)) for clean, some in zip(table, own, strict=True)
    ]
    writing.check_writable(table.held, form)
    list(writing.write_table(grouped, stream, form, table.batches))
    return stream.getvalue()


def excel_cells(data):
    return list(openpyxl.load_workbook(io.BytesIO(data)).active.iter_rows())


def test_text_keeps_each_cell_as_typed(read):
    expected = b"code,cost,note,n,group,distance\n007,1.50,NA,3,1,0.5\n012,2.5,=1+1,40,,\n"
    assert written(read(TYPED), "out.csv", [1, -1]) == expected
    assert gzip.decompress(written(read(TYPED), "o.tsv.gz", [1, -1])) == expected.replace(
        b",", b"\t"
    )


def test_a_european_file_stays_one(read):
    reading = read("größe ;x;x\n1,5;2;3\n2,5;1;7\n".encode("cp1252"))
    lines = written(reading, "out.csv").decode("cp1252").splitlines()
    assert lines[:2] == ["größe ;x;x;group;distance", "1,5;2;3;0;0,5"]


def test_taken_names_are_avoided(read):
    header = written(read("Group,distance,distance_2\n1,2,3\n4,6,9\n"), "out.csv").split()[0]
    assert header == b"Group,distance,distance_2,group_2,distance_3"


@given(st.lists(st.text(',;"\r\n\t aé=', max_size=6), min_size=2, max_size=8))
def test_any_text_survives(read, cells):
    rows = [["x", "y", "note"]] + [[f"{row}.5", "1", cell] for row, cell in enumerate(cells)]
    csv.writer(text := io.StringIO()).writerows(rows)
    result = written(read(text.getvalue()), "out.csv").decode()
    assert [row[:3] for row in csv.reader(io.StringIO(result, newline=""))] == rows


def test_many_rows_from_several_files_stay_in_order(read, monkeypatch):
    monkeypatch.setattr(writing, "_BYTES_AT_ONCE", 8000)
    files = [
        "x\n" + "".join(f"{2 * row}\n" for row in range(at, at + 15_000)) for at in (0, 15_000)
    ]
    result = written(read(*files), "out.csv", range(30_000))
    assert result.split()[1:] == [f"{2 * row},{row},0.5".encode() for row in range(30_000)]


def test_typed_formats_make_numbers_only_where_nothing_is_lost(read):
    first = {"code": "007", "cost": "1.50", "note": "NA", "n": 3, "group": 0, "distance": 0.5}
    assert json.loads(written(read(TYPED), "out.jsonl").splitlines()[0]) == first
    assert pq.read_table(io.BytesIO(written(read(TYPED), "out.parquet"))).to_pylist()[0] == first
    assert [cell.value for cell in excel_cells(written(read(TYPED), "out.xlsx"))[1]] == [
        *(first | {"cost": 1.5}).values()
    ]


def test_excel_text_stays_text(read):
    texts = ["=1+1", "{=A1}", "http://example.com", "<r><t>x</t></r>", "12345678901234567890"]
    content = "=x,y\n" + "".join(f"{text},{row}.5\n" for row, text in enumerate(texts))
    cells = [row[0] for row in excel_cells(written(read(content), "out.xlsx"))]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [
        (text, "s", None) for text in ["=x", *texts]
    ]


def test_excel_refuses_what_it_would_cut_short(read):
    with pytest.raises(ValueError, match="32,767"):
        written(read(f"x,y\n1,{'a' * 40_000}\n5,b\n"), "out.xlsx")


def test_a_workbook_keeps_its_types(read, tmp_path):
    rows = [
        ["x", "mixed", "when"],
        [1.5, "12", datetime.datetime(2024, 1, 2, 3, 4)],
        [2, True, None],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    cells = excel_cells(written(read(tmp_path / "in.xlsx"), "out.xlsx"))
    assert [[cell.value for cell in row[:3]] for row in cells] == rows


def test_percentages_and_padded_codes_are_what_excel_shows(read, tmp_path):
    book, forms = openpyxl.Workbook(), ["00000", "0.0%", '0.0"%"']
    for row in [["Export"], [], ["area", "cut", "rate"], [2100, 0.115, 2.5], [90210, 1, 4]]:
        book.active.append(row)
    for row in book.active["A4:C5"]:
        for cell, form in zip(row, forms, strict=True):
            cell.number_format = form
    book.save(tmp_path / "in.xlsx")
    reading = read(tmp_path / "in.xlsx")
    assert reading.values.tolist() == [[11.5, 2.5], [100, 4]]
    assert written(reading, "out.csv").split()[1] == b"02100,11.5%,2.5,0,0.5"
    cells = excel_cells(written(reading, "out.xlsx"))[1][:2]
    assert [(cell.value, cell.number_format) for cell in cells] == [
        (2100, "00000"),
        (0.115, "0.0%"),
    ]


def test_json_keeps_its_values(read):
    records = [{"x": 1, "more": {"a": [1]}, "id": 2**70}, {"x": 2.5, "more": "2024-01-02", "id": 1}]
    reading = read("\n".join(map(json.dumps, records)), name="in.jsonl")
    expected = [json.dumps(record | {"group": 0, "distance": 0.5}) for record in records]
    assert written(reading, "out.jsonl").decode().splitlines() == expected


def test_parquet_keeps_its_types_and_goes_to_any_format(read, tmp_path):
    table = pa.table(
        {
            "vector": pa.array([[1, 2], [3, 4.5]], pa.list_(pa.float32(), 2)),
            "kind": pa.array(["a", None]).dictionary_encode(),
            "when": pa.array([0, 1], pa.timestamp("ms", "UTC")),
            "raw": [b"\xff", b""],
            "nested": [{"a": 1.0}, {"a": float("inf")}],
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    reading = read(tmp_path / "in.parquet")
    assert pq.read_table(io.BytesIO(written(reading, "o.parquet"))).select(range(5)).equals(table)
    assert b'\n"[1.0, 2.0]",a,1970-01-01' in written(reading, "out.csv")
    assert json.loads(written(reading, "out.jsonl").splitlines()[1])["vector"] == [3, 4.5]
    assert excel_cells(written(reading, "out.xlsx"))[1][1].value == "a"


def test_an_array_gains_two_columns(read, tmp_path):
    np.save(tmp_path / "in.npy", np.array([[1, 2], [3, 4]], ">f2"))
    reading = read(tmp_path / "in.npy")
    result = np.load(io.BytesIO(written(reading, "out.npy", [1, -1])))
    np.testing.assert_array_equal(result, [[1, 2, 1, 0.5], [3, 4, np.nan, np.nan]])
    assert written(reading, "out.csv").split()[1] == b"1,2,0,0.5"


def test_excel_errors_are_missing_values_that_are_written_back(read, tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y"], [1.5, "#N/A"], ["#DIV/0!", 2], [1 / 3, 7], [4, 1]]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    reading = read(tmp_path / "in.xlsx")
    np.testing.assert_array_equal(reading.values, [[1.5, np.nan], [np.nan, 2], [1 / 3, 7], [4, 1]])
    assert written(reading, "out.csv").split()[1:3] == [b"1.5,#N/A,0,0.5", b"#DIV/0!,2,0,0.5"]
    assert json.loads(written(reading, "out.jsonl").splitlines()[1])["x"] == "#DIV/0!"
    assert pq.read_table(io.BytesIO(written(reading, "out.parquet")))["y"][0].as_py() == "#N/A"
    saved = openpyxl.load_workbook(io.BytesIO(written(reading, "out.xlsx")), data_only=True).active
    assert [(cell.value, cell.data_type) for cell in saved[3][:2]] == [("#DIV/0!", "e"), (2, "n")]


@pytest.mark.parametrize("name", ["in.jsonl", "in.parquet", "in.xlsx"])
def test_typed_text_does_not_become_a_formula(read, tmp_path, name):
    live = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-1+cmd|' /C calc'!A0"]
    harmless = ["-5", "+1.5", "-1,5 €", "-$3", "-1e-3", "-", "a=b", "-inf"]
    wishes = {"columns": ["x"]}
    records = [{"=note": text, "x": -at * at} for at, text in enumerate(live + harmless)]
    Path(tmp_path, "in.jsonl").write_text("\n".join(map(json.dumps, records)))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in.parquet")
    Path(tmp_path, "in.xlsx").write_bytes(
        written(read(tmp_path / "in.parquet", wishes=wishes), "out.xlsx")
    )
    result = written(read(tmp_path / name, wishes=wishes), "out.csv").decode()
    notes, numbers, *_ = zip(*csv.reader(io.StringIO(result)), strict=True)
    assert list(notes) == [f"'{text}" for text in ["=note", *live]] + harmless
    assert list(numbers[1:]) == [str(record["x"]) for record in records]


def test_json_objects_stay_as_typed(read):
    lines = ['{"x":1.50,"on":"2024-01-02"}', '{ "x": 7e0, "late": true }', "{ }"]
    for odd in "", ', "more": {"a": 1}':
        content = "\r\n\r\n".join(lines).replace("true", f"true{odd}") + "\n\n"
        reading = read(content, name="in.jsonl")
        assert written(reading, "out.jsonl").decode().splitlines() == [
            '{"x":1.50,"on":"2024-01-02", "group": 0, "distance": 0.5}',
            f'{{ "x": 7e0, "late": true{odd}, "group": 0, "distance": 0.5}}',
            '{"group": 0, "distance": 0.5}',
        ]
        assert written(reading, "out.csv").split()[1].startswith(b"1.5,2024-01-02,,")


CELLS = {
    "text": st.text(st.characters(codec="utf-8"), max_size=4) | st.just("2024-01-02"),
    "whole": st.integers(-(2**63), 2**63 - 1),
    "real": st.floats(allow_nan=False, allow_infinity=False),
    "object": st.fixed_dictionaries({"a": st.integers(0, 9) | st.none()}),
    "truth": st.booleans(),
    "list": st.lists(st.none() | st.floats(-1e22, 1e22), max_size=3),
}
RECORDS = st.fixed_dictionaries({key: st.none() | cells for key, cells in CELLS.items()})


@given(st.lists(RECORDS, min_size=1, max_size=5))
def test_json_and_parquet_hold_the_same_values(read, records):
    records = [dict(sorted(record.items())) | {"x": row} for row, record in enumerate(records)]
    expected = [record | {"group": 0, "distance": 0.5} for record in records]
    wishes = {"columns": ["x"]}
    reading = read("\n".join(map(json.dumps, records)), name="in.jsonl", wishes=wishes)
    for key, column in reading.first.batch.columns.items():
        values = [record[key] for record in records]
        assert column.to_pylist() in (values, list(map(as_text, values)))
    pq.write_table(pa.Table.from_pylist(records), stream := io.BytesIO())
    lines = written(read(stream.getvalue(), name="in.parquet", wishes=wishes), "out.jsonl")
    assert repr(list(map(json.loads, lines.splitlines()))) == repr(expected)
