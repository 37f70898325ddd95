import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from swiftcluster import ClusterModel, load, model_file

pytestmark = pytest.mark.usefixtures("customers")


def groups_in(result):
    return [line.split(";" if ";" in line else ",")[-2] for line in result.stdout.splitlines()[1:]]


@pytest.mark.parametrize("options", [[], ["--categorical", "region"], ["--metric", "cosine"]])
def test_the_same_rows_get_the_same_output(shell, options):
    shell.fit("customers.csv", "-k", 3, "--model", "m", "-o", "fit.csv", *options)
    shell.ok("predict", "m", "customers.csv", "-o", "again.csv")
    assert Path("again.csv").read_bytes() == Path("fit.csv").read_bytes()


def test_next_months_file_may_be_saved_another_way(shell):
    shell.fit("customers.csv", "-k", 3, "--model", "m")
    Path("next.csv").write_text("INCOME;note;Age \n40.000 €;x;70\n91.000 €;y;\n;z;\n", "utf-8")
    assert groups_in(shell.ok("predict", "m", "next.csv", "--decimal", ",")) == ["2", "1", ""]
    counts = json.loads(shell.ok("predict", "m", "next.csv", "--decimal", ",", "--json").stdout)
    assert (counts["sizes"], counts["ungrouped_rows"]) == ([0, 1, 1], 1)


def test_a_new_category_is_reported(shell):
    shell.fit("customers.csv", "-k", 3, "--categorical", "region", "--model", "m")
    Path("next.csv").write_text("region,age,income\nwest,70,40000\n")
    result = shell.ok("predict", "m", "next.csv")
    assert groups_in(result) == ["2"]
    assert "'west'" in result.stderr


def test_vectors_are_found_by_name_and_checked(shell, customers):
    vectors = pa.table({"other": [[1.0]] * 60, "vector": list(customers)})
    pq.write_table(vectors, "v.parquet")
    assert "--columns" in shell.error("fit", "v.parquet", "-k", 3)
    sizes = shell.fit("v.parquet", "-k", 3, "--columns", "vector", "--model", "m")["sizes"]
    np.save("v.npy", customers)
    for name in "v.parquet", "v.npy":
        assert json.loads(shell.ok("predict", "m", name, "--json").stdout)["sizes"] == sizes
    pq.write_table(pa.table({"vector": [[1.0, 2.0, 3.0]]}), "long.parquet")
    assert "but the fit had 2" in shell.error("predict", "m", "long.parquet")


@pytest.mark.parametrize("fitted", ["a.npy", "a.csv", "a.parquet"])
def test_a_model_of_bare_numbers_takes_any_of_that_width(shell, customers, fitted):
    np.save("a.npy", customers)
    np.savetxt("a.csv", customers, delimiter=",")
    for name in "ab":
        pq.write_table(pa.table({"id": range(60), name: list(customers)}), f"{name}.parquet")
    sizes = shell.fit(fitted, "-k", 3, "--model", "m")["sizes"]
    for name in "a.npy", "a.csv", "a.parquet", "b.parquet":
        assert json.loads(shell.ok("predict", "m", name, "--json").stdout)["sizes"] == sizes
    assert "Used b in place of" in shell.ok("predict", "m", "b.parquet").stderr
    table = pq.read_table("a.parquet")
    for data in "b.parquet", table, table.to_pandas():
        assert np.bincount(load("m").predict(data)).tolist() == sizes
    assert ClusterModel(table, 3).run(0).columns == ClusterModel("a.parquet", 3).run(0).columns


def test_a_model_from_the_library_is_applied_by_position(shell, customers):
    clustering = ClusterModel(customers, 3).run(0)
    clustering.save("m")
    groups = groups_in(shell.ok("predict", "m", "customers.csv"))
    assert groups == list(map(str, clustering.group_ids))


def test_failures_name_their_cause(shell):
    shell.fit("customers.csv", "-k", 3, "--model", "m.csv")
    Path("next.csv").write_text("age,height\n1,2\n")
    assert "no column 'income'" in shell.error("predict", "m.csv", "next.csv")
    Path("next.csv").write_text("age,income\n1,high\n2,low\n")
    assert "'income' must hold numbers" in shell.error("predict", "m.csv", "next.csv")
    assert "is an input" in shell.error("predict", "m.csv", "customers.csv", "-o", "m.csv")
    assert "next.csv" in shell.error("predict", "next.csv", "customers.csv")


def test_rows_in_other_units_get_a_notice(shell, customers):
    shell.fit("customers.csv", "-k", 3, "--model", "m")
    assert "same units" not in shell.ok("predict", "m", "customers.csv").stderr
    np.savetxt("months.csv", customers * [12, 1], delimiter=",", header="age,income", comments="")
    result = shell.ok("predict", "m", "months.csv")
    assert "60 of 60 rows lie over 3 times as far" in result.stderr
    assert len(groups_in(result)) == 60


def test_categories_match_in_any_case(shell):
    words = "-k", 3, "--categorical", "region", "--model", "m"
    clean, text = shell.fit("customers.csv", *words), Path("customers.csv").read_text()
    Path("messy.csv").write_text(text.replace("north", "NORTH ", 4).replace("south", "South", 9))
    messy = shell.fit("messy.csv", *words)
    assert messy == clean | {"notes": messy["notes"]}
    assert messy["notes"] == ["In column 'region', read 'NORTH' as 'north', 'South' as 'south'."]
    Path("upper.csv").write_text(text.upper())
    expected, found = (
        [line.split(",")[-2:] for line in shell.ok("predict", "m", name).stdout.split()]
        for name in ("customers.csv", "upper.csv")
    )
    assert found == expected
    Path("start.csv").write_text("region,age,income\nNorth,25,20000\n")
    shell.fit("customers.csv", *words, "--fixed-centers", "start.csv")
    assert load("m").centers[0, :2] == pytest.approx([1, 0])


def test_a_model_that_tells_cases_apart_still_does(shell):
    """As one that 0.1.0 fitted on a frame does."""
    fit = ClusterModel({"unit": ["a", "b"] * 3, "x": [1] * 6}, 2, categorical=["unit"]).run(0)
    saved = fit.saved()
    schema = saved.preparation.schema._replace(categories={"unit": ("mW", "MW")})
    with Path("m").open("wb") as file:
        model_file.write(
            file, saved._replace(preparation=saved.preparation._replace(schema=schema))
        )
    Path("next.csv").write_text("unit,x\nmW,1\nMW,1\n")
    assert groups_in(shell.ok("predict", "m", "next.csv")) == [*map(str, fit.group_ids[:2])]


def test_gaps_in_new_rows_are_reported(shell, customers):
    shell.fit("customers.csv", "-k", 3, "--model", "m")
    assert (
        "2 rows with gaps" in shell.ok("predict", "m", "-", stdin="age,income\n25,\n70,\n").stderr
    )
