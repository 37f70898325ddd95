"""Limits hold by the process's real peak, which also counts what Arrow and Calamine take."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.cli.test_process import ENVIRONMENT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
LIMIT = 500_000_000
PEAK = """
import re, sys
try:
    {}
finally:
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
QUICK = "-k", "2", "--refinement", "off", "--max-iterations", "2"


def measured(*words, code="from swiftcluster.cli import main; main()"):
    """Standard error, once the peak is under the limit. A first run may have to compile."""
    for _ in range(2):
        command = [sys.executable, "-c", PEAK.format(code), *words]
        done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
        if (peak := 1024 * int(done.stdout.split()[-1])) < LIMIT:
            return done.stderr
    raise AssertionError(f"the peak was {peak:,} bytes")


def many_categories():
    rows = (f"{row % 97},c{row % 1000}\n" for row in range(150_000))
    Path("in.csv").write_text("x,kind\n" + "".join(rows))
    return "in.csv", "--categorical", "kind"


def repeated_text(*options):
    text = pa.DictionaryArray.from_arrays(np.arange(100_000) % 2, ["a" * 5000, "b" * 5000])
    table = pa.table({"x": np.arange(100_000) % 97, "text": text})
    pq.write_table(table, "in.parquet", store_schema=False)
    return "in.parquet", *options


def well_packed():
    rows = "".join(f"{row % 7}.1234567,{row % 3}.1234567\n" for row in range(50_000)).encode()
    Path("in.csv.gz").write_bytes(gzip.compress(b"a,b\n") + gzip.compress(rows) * 100)
    return ("in.csv.gz",)


@pytest.mark.parametrize(
    "make",
    [many_categories, repeated_text, lambda: repeated_text("--categorical", "text"), well_packed],
)
def test_small_files_that_grow_stay_within_the_limit(shell, make):
    words = "fit", *make(), *QUICK, "--memory-limit", "500MB", "-o", "out.parquet"
    assert measured(*words) == "Wrote out.parquet.\n"


def test_an_h5py_array_is_streamed(shell):
    with h5py.File("in.h5", "w") as file:  # What is never written takes no room on disk.
        file.create_dataset("rows", (2_000_000, 40), "f8", chunks=(10_000, 40))[:2] = 1
    fit = "swiftcluster.ClusterModel(rows, 1, memory_limit='500MB').run(0).predict(rows)"
    assert not measured(code=f"import h5py, swiftcluster; rows = h5py.File('in.h5')['rows']; {fit}")


def new_keys():
    Path("in.jsonl").write_text(
        "\n".join(json.dumps({"x": at % 7, f"key{at}": 1}) for at in range(9000))
    )
    return "in.jsonl"


def wide(columns):
    Path("in.csv").write_text("".join(f"{row}.5," * (columns - 1) + "1\n" for row in range(10)))
    return "in.csv"


def endless(name, start):
    Path(name).write_bytes(gzip.compress(start) + gzip.compress(b"1" * 10**7) * 300)
    return name


def workbook(rows):
    book = openpyxl.Workbook()
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("in.xlsx", "w", 8) as archive:
        parts = {name: plain.read(name) for name in plain.namelist()}
        parts["xl/sharedStrings.xml"] = f"<sst><si><t>{'a' * 32_000}</t></si></sst>"
        parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
        for name, content in parts.items():
            archive.writestr(name, content)
    return "in.xlsx"


def long_string():
    cell = '<row r="{0}"><c r="A{0}" t="s"><v>0</v></c></row>'
    return workbook("".join(map(cell.format, range(1, 200_000))))


def far_cell():
    return workbook('<row><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>')


@pytest.mark.parametrize(
    ("make", "limit", "cause"),
    [
        (new_keys, "500MB", "above the memory limit of 500 MB"),
        (lambda: wide(90_000), "500MB", "above the memory limit of 500 MB"),
        (lambda: wide(200_000), "64GB", "above the limit of 100,000"),
        (
            lambda: endless("in.jsonl.gz", b'{"x": '),
            "64GB",
            "line 1 is longer than the limit of 64",
        ),
        (lambda: endless("in.csv.gz", b"x\n1\n5\n"), "500MB", "line 4 is longer than the limit"),
        (long_string, "64GB", "more than the limit of 2 GB"),
        (far_cell, "64GB", "more than the limit of 2 GB"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(shell, make, limit, cause):
    assert cause in measured("fit", make(), *QUICK, "--memory-limit", limit)
