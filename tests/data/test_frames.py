import datetime
import decimal
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from swiftcluster import ClusterModel
from swiftcluster.cpu.columns import interleaved

TABLES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
}
PEOPLE = {
    "age": [20, 22, 24, 60, 62],
    "height": [1.5, 1.75, 1.25, 2.0, 1.5],
    "member": [True, False, True, False, False],
}
MATRIX = np.array(list(PEOPLE.values())).T


@pytest.fixture(params=TABLES)
def table(request):
    return TABLES[request.param]


@pytest.mark.parametrize("width", [1, 3, 7, 40])
def test_a_table_gives_the_bits_of_its_array(table, width):
    values = np.random.default_rng(width).normal(size=(300, width))
    names = [f"c{place}" for place in range(width)]
    data = table(dict(zip(names, values.T, strict=True)))
    result, expected = (ClusterModel(rows, 4, scale="standard").run(1) for rows in (data, values))
    assert result.columns == tuple(names)
    assert expected.columns is None
    np.testing.assert_array_equal(result.means, expected.means)
    np.testing.assert_array_equal(result.predict(data), expected.group_ids)


def test_predict_matches_columns_by_name(table):
    result = ClusterModel(table(PEOPLE), 2).run(1)
    np.testing.assert_allclose(result.means, [[22, 1.5, 2 / 3], [61, 1.75, 0]])
    shuffled = table({"note": list("abcde"), **dict(reversed(PEOPLE.items()))})
    assert result.predict(shuffled).tolist() == result.predict(MATRIX).tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_array_equal(result.distances(shuffled), result.distances(MATRIX))
    with pytest.raises(ValueError, match="lacks the columns 'height', 'member'"):
        result.predict(table({"age": [1], "Height": [2]}))


def test_nulls_are_missing_values(table):
    data = table({"a": [1, None, 3, 50, None], "b": [True, False, None, True, None]})
    with pytest.raises(ValueError, match=r"missing value .* row 1, column 'a'"):
        ClusterModel(data, 2).run(1)
    result = ClusterModel(data, 1, missing="ignore").run(1)
    assert result.group_ids.tolist() == [0, 0, 0, 0, -1]
    np.testing.assert_allclose(result.means, [[18, 2 / 3]])


@pytest.mark.parametrize(
    "cells", [["x", "y"], ["1", "2"], [datetime.date(2020, 1, 1)] * 2, [b"1", b"2"], [["x"], ["y"]]]
)
def test_a_column_of_anything_but_numbers_is_named(table, cells):
    with pytest.raises(TypeError, match="column 'odd'"):
        ClusterModel(table({"a": [1, 2], "odd": cells}), 1)


def test_a_vector_column_is_used_alone_and_found_again(table):
    data = table({"id": range(6), "v": [*MATRIX.tolist(), None]})
    result = ClusterModel(data, 2, missing="ignore").run(1)
    assert result.columns == ("v[0]", "v[1]", "v[2]")
    np.testing.assert_allclose(result.means, [[22, 1.5, 2 / 3], [61, 1.75, 0]])
    assert result.predict(data).tolist() == result.group_ids.tolist() == [0, 0, 0, 1, 1, -1]
    for name in "v", "other":
        with pytest.raises(ValueError, match=r"has 4 .* the fit had 3"):
            result.predict(table({name: [[1, 2, 3, 4]]}))
    with pytest.raises(ValueError, match="column 'v' differ in length"):
        result.predict(table({"v": [[1, 2, 3], [1]]}))
    with pytest.raises(ValueError, match="'v', 'w' all hold vectors"):
        ClusterModel(table({"v": [[1]], "w": [[2]]}), 1)


def test_vectors_are_matched_beside_other_columns(table):
    result = ClusterModel(MATRIX, 2, column_names=["age", "v[0]", "v[1]"]).run(1)
    data = table({"v": MATRIX[:, 1:].tolist(), "age": PEOPLE["age"]})
    np.testing.assert_array_equal(result.distances(data), result.distances(MATRIX))


@pytest.mark.parametrize(
    "names", [None, ["column1", "column2", "column3"], ["e[0]", "e[1]", "e[2]"]]
)
def test_bare_numbers_stand_in_for_one_another(names):
    result = ClusterModel(MATRIX, 2, column_names=names).run(1)
    fixed = pl.DataFrame({"v": MATRIX})
    for data in fixed, fixed.to_arrow(), fixed.to_pandas(), {"v": MATRIX}, pd.DataFrame(MATRIX):
        np.testing.assert_array_equal(result.distances(data), result.distances(MATRIX))
    with pytest.raises(ValueError, match="lacks the columns 'age'"):
        ClusterModel(PEOPLE, 2).run(1).predict(fixed)


def test_decimals_are_numbers(table):
    data = table({"price": [decimal.Decimal("1.25"), decimal.Decimal("2.75")]})
    assert ClusterModel(data, 1).run(1).means.tolist() == [[2]]


def test_categories_are_one_hot_and_not_scaled(table):
    data = table({"pet": ["dog", "cat", "dog", "eel"], "age": [0, 0, 100, 100]})
    result = ClusterModel(data, 2, categorical=["pet"], scale="standard").run(1)
    assert result.columns == ("pet=cat", "pet=dog", "pet=eel", "age")
    assert result.input_columns == ("pet", "age")
    young = result.group_ids[0]
    assert result.means[young].tolist() == [0.5, 0.5, 0, 0]
    assert result.inertia == pytest.approx(2)
    unseen = table({"age": [0], "pet": ["yak"]})
    assert result.predict(unseen).tolist() == [young]
    assert result.distances(unseen)[0, young] == pytest.approx(0.5**0.5)


def test_a_null_category_is_a_missing_value(table):
    data = table({"pet": ["dog", None, "cat", "dog"], "age": [1, 2, 3, 4]})
    with pytest.raises(ValueError, match="row 1, column 'pet'"):
        ClusterModel(data, 1, categorical="pet").run(1)
    result = ClusterModel(data, 1, categorical="pet", missing="ignore").run(1)
    np.testing.assert_allclose(result.means, [[1 / 3, 2 / 3, 2.5]])


def test_categories_match_across_types_and_libraries():
    data = pd.DataFrame({"code": [1, 2, 1], "pet": pd.Categorical(list("aba"), list("zab"))})
    result = ClusterModel(data, 2, categorical=["code", "pet"]).run(1)
    assert result.columns == ("code=1", "code=2", "pet=a", "pet=b")
    other = pl.DataFrame({"code": [2.0], "pet": pl.Series(["b"], dtype=pl.Categorical)})
    assert result.own_distances(other) == ([1], [0])
    assert result.own_distances([[2, "b"]]) == ([1], [0])


def test_centres_may_be_tables(table):
    fixed = table({"member": [0], "height": [2], "age": [70]})
    result = ClusterModel(table(PEOPLE), 2, fixed_centers=fixed).run(1)
    assert result.centers[0].tolist() == [70, 2, 0]


def test_other_ways_to_name_columns():
    assert ClusterModel(MATRIX, 2, column_names=PEOPLE).run(1).columns == tuple(PEOPLE)
    assert ClusterModel(pd.DataFrame(MATRIX), 2).run(1).columns == ("0", "1", "2")
    assert ClusterModel(pd.Series([1, 2], name="a", dtype="Int8"), 2).run(1).columns == ("a",)
    assert ClusterModel(pl.Series("a", [1, 2], pl.Int128), 2).run(1).columns == ("a",)
    records = np.array([(1, 2.5), (3, 4.5)], [("a", "i1"), ("b", "f8")])
    assert ClusterModel(records, 1).run(1).means.tolist() == [[2, 3.5]]


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "'a' more than once"),
        (pa.table([[1], [2]], ["a", "a"]), {}, "'a' more than once"),
        (pd.DataFrame(index=[1]), {}, "no columns"),
        (pd.DataFrame({"a": []}), {}, "0 rows"),
        (pl.DataFrame({"s": [{"a": 1, "b": 2}]}), {}, "'s' holds several values"),
        (pl.LazyFrame(PEOPLE), {}, "collect it"),
        ({"a": [1], "b": [1, 2]}, {}, "'b' has 2 rows"),
        (PEOPLE, {"categorical": ["sex"]}, "'sex', but the columns are 'age'"),
        (PEOPLE, {"column_names": list("abc")}, "already have names"),
        (MATRIX, {"column_names": ["a"]}, "3 columns, but there are 1 names"),
        (MATRIX, {"categorical": ["a"]}, "needs column names"),
        ({"a": ["x"], "a=x": [1]}, {"categorical": "a"}, "'a=x' more than once"),
        ({"id": range(1001)}, {"categorical": "id"}, "1001 categories"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ClusterModel(data, 1, **options)


def test_arrays_import_no_other_library(tmp_path):
    script = f"""
import os, sys, numpy, swiftcluster
os.chdir({str(tmp_path)!r})
numpy.save("rows.npy", [1.0, 2.0])
result = swiftcluster.ClusterModel([1, 2], 2, column_names=["a"], scale="standard").run(1)
str(result.summary()), result.save("m"), swiftcluster.load("m").predict([[3]])
swiftcluster.ClusterModel("rows.npy", 2).run(1).predict("rows.npy")
others = "chardet click msgspec narwhals pandas polars psutil pyarrow scipy"
print(set(others.split()) & set(sys.modules))
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    for _ in range(2):  # The first may compile, and Numba imports SciPy.
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == "set()"


@pytest.mark.parametrize("kinds", [("f4",), ("f8",), ("f4", "i2"), ("i8", "f4"), ("i1", "u1")])
@pytest.mark.parametrize("shape", [(150_001, 2), (30_011, 9), (9, 30_000), (3, 90_000)])
def test_large_tables_are_laid_out_row_by_row(shape, kinds):
    values = np.random.default_rng(0).integers(100, size=shape)
    columns = [column.astype(kinds[at % len(kinds)]) for at, column in enumerate(values.T)]
    columns[0] = np.repeat(columns[0], 2)[::2]
    matrix = interleaved(columns, 2)
    assert matrix.flags.c_contiguous
    np.testing.assert_array_equal(matrix, values)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_batch_in_which_no_row_has_a_vector(library):
    fitted = library({"v": [[1.0, 2.0], [1.0, 3.0], [9.0, 9.0]]})
    result = ClusterModel(fitted, 2, missing="ignore").run(0)
    assert result.predict(fitted[:0]).shape == (0,)
    assert result.predict(library({"v": [[9.0, 9.0], None]})[1:]).tolist() == [-1]
    with pytest.raises(ValueError, match="0 rows"):
        ClusterModel(fitted[:0], 2)
