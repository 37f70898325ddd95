"""Each format, and each way to name files."""

import csv
import gzip
import json

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from swiftcluster import ClusterModel
from swiftcluster.formats import delimited, json_records

MATRIX = np.random.default_rng(0).normal(size=(3000, 2)).astype(np.float32)
TABLE = pa.table(list(MATRIX.T.astype(float)), ["a", "b"])


def save_ipc(path, new):
    with new(path, TABLE.schema) as writer:
        writer.write_table(TABLE, 700)


SAVERS = {
    "in.arrow": lambda path: save_ipc(path, pa.ipc.new_file),
    "in.arrows": lambda path: save_ipc(path, pa.ipc.new_stream),
    "in.parquet": lambda path: pq.write_table(TABLE, path),
    "in.npy": lambda path: np.save(path, np.asfortranarray(MATRIX)),
    "in.npz": lambda path: np.savez_compressed(path, rows=MATRIX, labels=MATRIX[:, 0]),
    "in.safetensors": lambda path: safetensors.numpy.save_file({"rows": MATRIX}, path),
    "in.json": lambda path: path.write_text(json.dumps(TABLE.to_pylist(), indent=1)),
    "lists.json": lambda path: path.write_text(json.dumps(MATRIX.tolist())),
    "lines.json": lambda path: path.write_text("\n".join(map(json.dumps, TABLE.to_pylist()))),
}


@pytest.mark.parametrize("limit", [None, "100kB"])
@pytest.mark.parametrize("name", SAVERS)
def test_each_format_by_name_by_content_and_gzipped(read, tmp_path, name, limit):
    SAVERS[name](path := tmp_path / name)
    content = path.read_bytes()
    for data, called in (content, name), (content, "unknown"), (gzip.compress(content, 1), "x.gz"):
        assert_array_equal(read(data, name=called, limit=limit).values, MATRIX)
    with pytest.raises(ValueError, match=name):
        read(content[:-30], name=name, limit=limit)


def test_one_of_several_arrays_is_chosen_by_name(read, tmp_path):
    np.savez(path := tmp_path / "in.npz", train=MATRIX, test=MATRIX[:5])
    with pytest.raises(ValueError, match=r"train \(3000, 2\), test \(5, 2\); choose"):
        read(path)
    assert_array_equal(read(path, sheet="test").values, MATRIX[:5])


def test_bfloat16_tensors(read):
    header = b'{"w": {"dtype": "BF16", "shape": [2, 1], "data_offsets": [0, 4]}}'
    content = len(header).to_bytes(8, "little") + header + b"\xc0\x3f\x20\xc1"
    assert read(content, name="in.safetensors").values.tolist() == [[1.5], [-10]]


def test_other_files_are_named_for_what_they_are(read, tmp_path):
    ClusterModel([1, 2], 1).run(0).save(tmp_path / "m")
    for content, what in (
        ((tmp_path / "m").read_bytes(), "a saved model"),
        (b"% About\n\n@RELATION demo\n@data\n1,2\n", "an ARFF file"),
        (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    ):
        with pytest.raises(ValueError, match=rf"is {what}.* the formats are \.csv"):
            read(content, name="in.data")


def test_runs_of_tabs_or_spaces_between_numbers(read):
    rows = [[15.5, 14, 0.5], [14, 13, 0.25], [16, 15, 0.75], [11, 12, 1]]
    for gap in "\t\t", " \t", "   ":
        lines = ["\t".join(map(str, row)) for row in rows]
        lines[2] = lines[2].replace("\t", gap, 1)
        assert read("\n".join(lines), name="in.txt").values.tolist() == rows
    assert_array_equal(read("1\t2\t3\n4\t\t6\n7\t8\t9\n").values[1], [4, np.nan, 6])


@given(st.lists(st.text(',"\r\n a', max_size=9), min_size=1, max_size=9), st.integers(64, 99))
def test_cells_survive_the_edges_of_blocks_and_batches(tmp_path_factory, read, cells, block):
    notes = [f"{cell}\r\nz" for cell in cells] * (4000 // len(cells))
    with (path := tmp_path_factory.getbasetemp() / "edges.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [["note", "x"], *([note, at % 7] for at, note in enumerate(notes))]
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK_BYTES", 16 * block)
        table = read(path, limit="100kB").table
        assert [cell for clean in table for cell in clean.batch.values("note")] == notes


def test_a_stray_quote_swallows_no_rows(read):
    with pytest.raises(ValueError, match="line 3 opens a quote"):
        read('x,note\n1,a\n2,"open\n3,b\n4,"c"\n5,d\n')


def test_a_long_cell_changes_nothing_global(read):
    before = csv.field_size_limit()
    assert len(read(f"x,note\n1,{'a' * 5_000_000}\n5,b\n").first.cell("note", 0)) == 5_000_000
    assert csv.field_size_limit() == before


@pytest.mark.parametrize("late", [2.5, "n/a", None, True, 2**70, {"a": 1}])
def test_both_json_parsers_read_alike(read, monkeypatch, late):
    records = [{"x": at % 7, "y": at % 3, "on": "2024-01-02"} for at in range(50)]
    text = "\n".join(map(json.dumps, [*records, {"x": 1, "y": late}]))
    expected = read(text, name="in.jsonl").first.batch
    monkeypatch.setattr(json_records, "_HEAD_BYTES", 100)
    assert read(text, name="in.jsonl").first.batch.columns == expected.columns


def test_a_late_key_or_type_in_a_file_that_fits(read):
    lines = [json.dumps({"x": at % 7, "note": "a" * 30}) for at in range(6000)]
    reading = read("\n".join([*lines, '{"x": "n/a", "y": 2}']), name="in.jsonl", limit="10MB")
    assert not reading.table.large
    assert reading.first.batch.names == ["x", "note", "y"]
    assert reading.first.batch.values("x")[-2:] == [0, "n/a"]


def test_folders_links_and_patterns(read, tmp_path):
    for name, value in ("all/2.csv", 1), ("all/10.csv", 5), ("other/a.csv", 9), ("all/_x.csv", 0):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"x\n{value}\n")
    (tmp_path / "all/linked").symlink_to(tmp_path / "other")
    (tmp_path / "other/back").symlink_to(tmp_path / "all")
    assert read(tmp_path / "all").values.ravel().tolist() == [1, 5, 9]
    assert read(tmp_path / "all/*.csv").values.ravel().tolist() == [1, 5]
    (tmp_path / "[a].csv").write_text("x\n3\n")
    assert read(tmp_path / "[a].csv").values.ravel().tolist() == [3]
    with pytest.raises(OSError, match=r"cannot read .*\*\.tsv"):
        read(tmp_path / "*.tsv")


@pytest.mark.parametrize("limit", [None, "100kB"])
@pytest.mark.parametrize("scheme", ["memory", "file"])
def test_urls(tmp_path, scheme, limit):
    folder = f"{scheme}://{tmp_path.as_posix()}"
    for name, part in ("1.parquet", TABLE[:1000]), ("2.parquet", TABLE[1000:]), ("_x", TABLE):
        with fsspec.open(f"{folder}/{name}", "wb") as file:
            pq.write_table(part, file)
    expected = ClusterModel(TABLE, 3, initialization_rule=MATRIX[:3]).run()
    for data in folder, f"{folder}/*.parquet", [f"{folder}/{at}.parquet" for at in (1, 2)]:
        result = ClusterModel(data, 3, initialization_rule=MATRIX[:3], memory_limit=limit).run()
        assert_array_equal(result.group_ids, expected.group_ids)
        assert_array_equal(result.predict(data), expected.group_ids)
    with pytest.raises(OSError, match=r"cannot read .*absent\.csv: No such file"):
        ClusterModel(f"{folder}/absent.csv", 3)
