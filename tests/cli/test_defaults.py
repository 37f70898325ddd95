"""Tables as people have them get the right groups, and come back whole."""

import csv
import datetime
import io
import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swiftcluster import ClusterModel, model_file
from tests.cli.test_process import posix, start


def groups_of(shell, content, *options):
    Path("in.csv").write_text(content)
    found = shell.fit("in.csv", "-k", 2, "-o", "out.csv", *options)
    groups = [row["group"] for row in csv.DictReader(io.StringIO(Path("out.csv").read_text()))]
    return found, "".join("ab"[group != groups[0]] for group in groups)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("", [0, 1, 2, 0, 1, 2], "identifier"),
        ("index", [0, 1, 2, 0, 1, 2], "identifier"),
        ("kommun", [1200013, 4300034, 1200054, 4300059, 1200104, 4300109], "identifier"),
        ("cluster", [0, 1, 0, 1, 0, 1], "an earlier grouping"),
        ("Customer Segment", [3, 1, 3, 1, 3, 1], "an earlier grouping"),
        ("band", [f'"[{10 * (at % 2)}, 50]"' for at in range(6)], "text"),
        ("items", ['"[1, 2, 3]"', '"[4, 5]"'] * 3, "text"),
        ("shares", [1.0, 1 - 2**-53] * 3, "constant"),
    ],
)
def test_a_column_that_measures_nothing_decides_nothing(shell, name, cells, reason):
    rows = [f"{cell},{spend}" for cell, spend in zip(cells, [7, 9, 8, 50, 52, 51], strict=True)]
    found, groups = groups_of(shell, "\n".join([f"{name},spend", *rows]))
    assert (list(found["left_out"].values()), groups) == ([reason], "aaabbb")


@pytest.mark.parametrize("spell", [lambda row: json.dumps(row.tolist()), str])
def test_vectors_in_text_are_a_vector_column(shell, spell):
    vectors = np.repeat(np.eye(2, 40), 3, 0) + np.random.default_rng(0).normal(0, 0.01, (6, 40))
    rows = [f'{n},"{spell(row)}"' for n, row in zip([5, 80] * 3, vectors, strict=True)]
    for options in [], ["--columns", "embedding"]:
        found, groups = groups_of(shell, "\n".join(["tokens,embedding", *rows]), *options)
        assert (len(found["columns"]), groups) == (40, "aaabbb")
    Path("in.csv").write_text('v\n"[1. 2. 3.]"\n"[1. 2. ... 3.]"\n')
    assert "cut short by ... in row 2" in shell.error("fit", "in.csv", "-k", 2)


@pytest.mark.parametrize(
    ("encoding", "header", "name"),
    [
        ("gbk", "城市,收入,支出", "北京"),
        ("cp1251", "город,доход,расход", "Москва"),
        ("cp932", "名前,年齢,身長", "たなか"),
        ("cp1252", "Stadt,größe,£", "Köln €€€€ été\xa0»"),
        ("utf-16", "city,größe,年齢", "Łódź"),
        ("cp1250", "miasto,a,b", "Łódź"),  # Taken for another, which changes no cell.
    ],
)
def test_text_goes_back_in_its_encoding(shell, encoding, header, name):
    lines = [header, *(f"{name},{row % 7},{row % 5}" for row in range(3000))]
    Path("in.csv").write_bytes("\n".join(lines).encode(encoding))
    for limit in "1GB", "100kB":
        found = shell.fit("in.csv", "-k", 2, "-o", "out.csv", "--memory-limit", limit)
        assert found["columns"] == header.split(",")[1:]
        back = Path("out.csv").read_bytes().decode(encoding).splitlines()
        assert [line.rsplit(",", 2)[0] for line in back] == lines


def test_numbers_reach_excel_as_numbers_that_look_the_same(shell):
    Path("in.csv").write_text(
        'code,spend,cost,cut,n\n007,10.50,"$1,200.50",15%,1\n120,900.00,($35.00),2.5%,n/a\n'
    )
    shell.fit("in.csv", "-k", 2, "-o", "out.xlsx")
    rows = openpyxl.load_workbook("out.xlsx").active["A2:E3"]
    assert [[cell.value for cell in row] for row in rows] == [
        ["007", 10.5, 1200.5, 0.15, 1],
        ["120", 900, -35, 0.025, "n/a"],
    ]
    assert [cell.number_format for cell in rows[0][1:4]] == ["0.00", '"$"#,##0.00', "0%"]


def test_notes_name_the_option_that_helps(shell):
    found, _ = groups_of(shell, "opened,spend\n43843,1\n43901,2\n44177,9\n")
    assert "'opened' looks like dates" in found["notes"][0]
    assert "--exclude" in found["notes"][0]
    assert not groups_of(shell, "salary,spend\n43843,1\n43901,2\n44177,9\n")[0]["notes"]
    units = "a,30000,1\nb,40000,1\nc,31000,9\nd,41000,9\n"
    assert "column2 has nearly all the variance" in groups_of(shell, units)[0]["notes"][0]
    assert not groups_of(shell, units, "--scale", "none")[0]["notes"]


def test_a_trait_does_not_rest_on_one_value(shell):
    rows = [f"{row % 2},{1 + row % 2}" for row in range(7)] + ["9,", "8,"] * 3 + ["9,9"]
    assert "err" not in " ".join(groups_of(shell, "\n".join(["x,err", *rows]))[0]["traits"][1:])
    assert "high err" in " ".join(groups_of(shell, "x,err\n0,1\n1,2\n9,9\n8,9\n")[0]["traits"])


def test_formulas_without_saved_values_are_named(shell):
    book = openpyxl.Workbook()
    for row in [["x", "twice"], [1, "=A2*2"], [5, "=A3*2"]]:
        book.active.append(row)
    book.save("in.xlsx")
    assert "no saved values" in shell.fit("in.xlsx", "-k", 2)["left_out"]["twice"]
    assert "no saved values" in shell.error("fit", "in.xlsx", "-k", 2, "--columns", "twice")


def test_nanoseconds_are_written_without_pandas(shell):
    times = pa.array([10**18, 10**18 + 1], pa.timestamp("ns"))
    whole, lists = pa.array([10**18] * 2, times.type), pa.ListArray.from_arrays([0, 1, 2], times)
    pq.write_table(pa.table({"x": [1, 5], "at": times, "on": whole, "all": lists}), "in.parquet")
    Path("pandas.py").write_text("raise ImportError")
    for name in "out.xlsx", "out.jsonl":
        process = start("fit", "in.parquet", "-k", "2", "-o", name)
        assert process.communicate()[1].startswith(b"Wrote")
    assert json.loads(Path("out.jsonl").read_text().split("\n")[1])["at"].endswith(".000000001")
    moment = datetime.datetime(2001, 9, 9, 1, 46, 40)
    assert openpyxl.load_workbook("out.xlsx").active["C2"].value == moment


@posix
def test_cells_cannot_drive_the_terminal(shell):
    Path("in.csv").write_text("x,note\n1,a\x1b[2Jb\n9,\x9bc\n", "utf-8")
    shell.fit("in.csv", "-k", 2, "--model", "m")
    ours, theirs = os.openpty()
    assert start("predict", "m", "in.csv", stdout=theirs).communicate()
    shown = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert rb"a\x1b[2Jb" in shown
    assert shown.decode().replace("\r\n", "").isprintable()


def test_a_locked_output_is_refused_before_the_fit(shell, customers, monkeypatch):
    def locked(path, mode="r", *rest, **more):
        if path.name == "out.xlsx" and mode != "r":
            raise PermissionError(13, "Permission denied")
        return opened(path, mode, *rest, **more)

    opened = Path.open
    Path("out.xlsx").touch()
    monkeypatch.setattr(Path, "open", locked)
    message = shell.error("fit", "customers.csv", "-k", 3, "-o", "out.xlsx", "--model", "m")
    assert "out.xlsx: it is open in another program" in message
    assert not Path("m").exists()


def test_a_failed_model_write_names_the_file(shell, customers, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(model_file, "write", full)
    message = shell.error("fit", "customers.csv", "-k", 3, "-o", "out.csv", "--model", "my.model")
    assert "cannot write my.model: No space left" in message
    with pytest.raises(OSError, match=r"cannot write my\.model"):
        ClusterModel([1, 2], 1).run(0).save("my.model")
    assert list(Path().iterdir()) == [Path("customers.csv")]


def test_errors_name_flags_and_leave_the_users_words_alone(shell):
    Path("in.csv").write_text("group_size,b\n1,2\n,3\n5,9\n")
    message = shell.error("fit", "in.csv", "-k", 2, "--missing", "error")
    assert "'group_size' in row 2 has no value; fill it in, or fit with --missing ignore" in message
    Path("start.csv").write_text("group_size,b\n1,2\n")
    assert "--init has 1 centres" in shell.error("fit", "in.csv", "-k", 2, "--init", "start.csv")


def test_standard_input_is_streamed_too(shell):
    text = "x,kind\n" + "".join(f"{row % 9},{'ab'[row % 2]}\n" for row in range(20_000))
    words = "fit", "-", "-k", 2, "--categorical", "kind", "--memory-limit", "200kB", "-o", "-"
    assert len(shell.ok(*words, stdin=text).stdout.splitlines()) == 20_001


def test_a_checkpoint_of_the_first_release_continues_under_its_own_scale(shell):
    rows = "".join(f"{row % 7},{1.2 ** (row % 41):.2f}\n" for row in range(200))
    Path("in.csv").write_text(f"visits,spend\n{rows}")
    saved = Path(__file__).parent.parent / "fixtures" / "version-1-command-line.checkpoint"
    Path("run").write_bytes(saved.read_bytes())
    assert "other options" in shell.error("fit", "in.csv", "-k", 4, "--checkpoint", "run")
    found = shell.fit("in.csv", "-k", 3, "--checkpoint", "run")
    assert (found["scale"], found["sizes"]) == ("standard", [101, 79, 20])
