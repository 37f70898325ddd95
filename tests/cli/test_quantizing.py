import io
import json

import numpy as np
import pandas as pd
import pytest

import swiftcluster


@pytest.fixture
def rows(shell):
    values = np.random.default_rng(0).normal(size=(400, 6)).astype(np.float32)
    np.save("rows.npy", values)
    return values


@pytest.mark.parametrize("flag", ["--parts", "--levels"])
def test_fit_and_predict_write_the_codes_that_the_library_gives(shell, rows, flag):
    figures = shell.fit("rows.npy", flag, 3, "--model", "q.model", "-o", "fitted.npy")
    quantizer = swiftcluster.load("q.model")
    assert (figures["rows"], figures[flag[2:]], figures["groups"]) == (400, 3, 256)
    assert (figures["bytes_per_row"], figures["error"]) == (3, quantizer.error)
    shell.ok("predict", "q.model", "rows.npy", "-o", "codes.npy", "--memory-limit", "100kB")
    for name in "fitted.npy", "codes.npy":
        np.testing.assert_array_equal(np.load(name), quantizer.encode(rows), strict=True)
    assert json.loads(shell.ok("predict", "q.model", "rows.npy", "--json").stdout)["rows"] == 400


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_a_table_keeps_its_columns_and_gains_the_codes(shell, rows, suffix):
    table = pd.DataFrame({"title": [f"item {row}" for row in range(400)], "vector": list(rows)})
    table.to_parquet("items.parquet")
    assert (
        "2 levels of 8 groups"
        in shell.ok("fit", "items.parquet", "-k", 8, "--levels", 2, "--model", "q.model").stdout
    )
    shell.ok("predict", "q.model", "items.parquet", "-o", f"out.{suffix}")
    readers = {
        "jsonl": lambda path: pd.read_json(path, lines=True),
        "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
    }
    written = (readers.get(suffix) or getattr(pd, f"read_{suffix}"))(f"out.{suffix}")
    assert list(written) == ["title", "vector", "code_0", "code_1"]
    codes = swiftcluster.load("q.model").encode(rows)
    np.testing.assert_array_equal(written[["code_0", "code_1"]], codes)
    printed = shell.ok("predict", "q.model", "items.parquet", "--groups-only").stdout
    np.testing.assert_array_equal(pd.read_csv(io.StringIO(printed)), codes)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--parts 4", "--parts is 4, which does not divide the data's 6 columns"),
        ("--parts 2 --levels 2", "either --parts or --levels"),
        ("--parts 2 -k auto", "needs a number for -k"),
        ("--levels 2 -k 500", "ask for 400 groups or fewer"),
        ("--levels 2 --report page.html", "--report does not go with"),
        ("--levels 2 --missing ignore", "--missing does not go with"),
        ("", "Missing option '-k'"),
    ],
)
def test_a_bad_request_says_what_to_change(shell, rows, words, message, tmp_path):
    assert message in shell.error("fit", "rows.npy", "--model", "q.model", *words.split())
    assert not (tmp_path / "q.model").exists()
