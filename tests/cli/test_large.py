"""A table above the memory limit gives what it gives in memory."""

import gzip
import json
import socket
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.data.places import blobs

STREAMED = "--memory-limit", "200kB"
DATA = blobs(4000).round(3)
START = "--init", "start.csv", "--refinement", "off", "-k", 3


def lines(note="plain", delimiter=",", mark="."):
    cells = (
        [f"{at:05}", note, *(str(x).replace(".", mark) for x in row)] for at, row in enumerate(DATA)
    )
    return [delimiter.join(row) for row in [["code", "note", "a", "b"], *cells]]


def text(rows, end="\n", encoding="utf-8"):
    return (end.join(rows) + end).encode(encoding)


SAVED = {
    "plain.csv": text(lines()),
    "no last line end.csv": text(lines())[:-1],
    "windows.csv": text(lines("café", ";", ","), "\r\n", "cp1252"),
    "mac.csv": text(lines(), "\r"),
    "wide.tsv": text(lines("上", "\t"), "\r\n", "utf-16"),
    "line ends in cells.csv": text(lines('"one,\n""two""\nthree"')),
    "inches.csv": text(lines('a 5" nail')),
    "titled.csv": text(["Exported today", "", *lines()]),
    "header again.csv": text([*lines()[:3000], lines()[0], *lines()[3000:]]),
    "totals.csv": text([*lines(), f",Total,{DATA[:, 0].sum():.3f},{DATA[:, 1].sum():.3f}"]),
    "gaps.csv": text([*lines(), "04000,x,,", "04001,x,1.5,unknown", "04002,x,NA,2"]),
    "packed.csv.gz": gzip.compress(text(lines())),
    "records.jsonl": text([json.dumps({"a": a, "b": b, "note": "x"}) for a, b in DATA.tolist()]),
}
SAVED["wide.jsonl"] = SAVED["records.jsonl"].decode().encode("utf-16")
SAVED["marked.csv"] = text(lines("é"), encoding="utf-8-sig")


@pytest.fixture(autouse=True)
def start(shell):
    Path("start.csv").write_text("a,b\n0,0\n3,3\n-3,1\n")


def assert_same_findings(found, expected):
    for key in "rows", "ungrouped_rows", "columns", "left_out", "sizes", "iterations":
        assert found[key] == expected[key]
    for key in "means", "inertia", "column_variance_explained":
        np.testing.assert_allclose(found[key], expected[key], 1e-10)


@pytest.mark.parametrize("name", SAVED)
def test_fit_and_predict(shell, name):
    Path(name).write_bytes(SAVED[name])
    expected = shell.fit(name, *START)
    found = shell.fit(name, *START, *STREAMED, "--model", "m", "-o", "out.csv")
    assert_same_findings(found, expected)
    assert found["notes"] == expected["notes"]
    assert Path("out.csv").read_bytes() == shell.ok("predict", "m", name).stdout_bytes
    assert (
        json.loads(shell.ok("predict", "m", name, "--json", *STREAMED).stdout)["sizes"]
        == found["sizes"]
    )


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv.gz", "npy"])
@pytest.mark.parametrize("source", ["in.csv", "in.parquet", "in.npy"])
def test_each_format_is_written_as_in_memory(shell, source, ending):
    late = np.append(np.arange(3999) % 7, 0.5)  # Whole numbers, until the last part.
    table = np.column_stack([DATA, late])
    np.save("in.npy", table)
    pyarrow.parquet.write_table(pa.table(list(table.T), ["a", "b", "late"]), "in.parquet")
    Path("in.csv").write_bytes(text(["a,b,late", *(f"{a:g},{b:g},{c:g}" for a, b, c in table)]))
    shell.fit(
        source, "-k", 3, "--columns", "1,2", *STREAMED, "--model", "m", "-o", f"large.{ending}"
    )
    shell.ok("predict", "m", source, "-o", f"small.{ending}")
    read = {
        "parquet": pyarrow.parquet.read_table,
        "csv.gz": lambda path: gzip.decompress(path.read_bytes()),
    }
    large, small = (
        read.get(ending, Path.read_bytes)(Path(f"{each}.{ending}")) for each in ("large", "small")
    )
    assert large == small


def test_a_column_that_only_begins_constant_is_used(shell):
    rows = [f"{a},{b},{int(at > 3900)},7," for at, (a, b) in enumerate(DATA)]
    Path("in.csv").write_bytes(text(["a,b,late,same,blank", *rows]))
    found = shell.fit("in.csv", "-k", 2, *STREAMED)
    assert found["columns"] == ["a", "b", "late"]
    assert found["left_out"] == {"same": "constant", "blank": "empty"}


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("1,x,2,3,4", "line 4002 has 5 fields"),
        ('1,"x,2,3', "line 4002 opens a quote"),
        ("1,x,inf,3", "row 4001"),
    ],
)
def test_a_fault_far_down_is_named_and_nothing_is_written(shell, last, cause):
    Path("in.csv").write_bytes(text([*lines(), last]))
    assert cause in shell.error("fit", "in.csv", "-k", 2, *STREAMED, "-o", "out.csv")
    assert sorted(map(str, Path().iterdir())) == ["in.csv", "start.csv"]


def test_what_needs_memory_is_refused_with_the_reason(shell):
    Path("in.csv").write_bytes(SAVED["plain.csv"])
    for words in (
        ("--report", "r.html"),
        ("-o", "o.xlsx"),
        ("--max-size", 3000),
    ):
        assert "above the memory limit" in shell.error("fit", "in.csv", "-k", 2, *STREAMED, *words)


def test_a_local_cluster(shell):
    Path("in.csv").write_bytes(SAVED["gaps.csv"])
    found = shell.fit("in.csv", *START, *STREAMED, "--workers", 2, "--checkpoint", "run")
    assert_same_findings(found, shell.fit("in.csv", *START))


def test_an_unreachable_scheduler(shell):
    Path("in.csv").write_bytes(SAVED["plain.csv"])
    with socket.socket() as closed:  # Bound, so that nobody else can listen there.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        message = shell.error("fit", "in.csv", "-k", 2, "--scheduler", address, "-o", "out.csv")
    assert f"cannot reach a Dask scheduler at {address}" in message
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("limit", [(), STREAMED])
def test_just_the_groups_can_be_written(shell, limit):
    Path("in.csv").write_bytes(SAVED["gaps.csv"])
    shell.fit("in.csv", *START, *limit, "--model", "m", "-o", "codes.npy", "--groups-only")
    full = [line.split(",")[-2:] for line in shell.ok("predict", "m", "in.csv").stdout.splitlines()]
    codes = np.load("codes.npy")
    assert (codes.dtype, codes.tolist()) == (np.int32, [int(row[0] or -1) for row in full[1:]])
    words = "predict", "m", "in.csv", "--groups-only", *limit
    assert shell.ok(*words).stdout.split() == list(map(",".join, full))
    shell.ok(*words, "-o", "out.parquet")
    shell.ok(*words, "-o", "out.jsonl")
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert records == pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert records[4000] == {"group": None, "distance": None}
