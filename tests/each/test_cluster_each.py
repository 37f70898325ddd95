import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import swiftcluster
from swiftcluster import ClusterModel, StopRule, cluster_each
from tests import oracle


def least_inertia(values, groups, weights=None):
    """The textbook dynamic programme, with each run's cost taken from its own values."""
    weights = np.ones(len(values)) if weights is None else weights
    order = np.argsort(values)[weights[np.argsort(values)] > 0]
    values, weights, count = values[order].astype(float), weights[order], len(order)
    costs = np.full((count + 1, count + 1), np.inf)
    for start in range(count):
        offsets, w = values[start:] - values[start], weights[start:]
        costs[start, start + 1 :] = np.cumsum(w * offsets**2) - np.cumsum(
            w * offsets
        ) ** 2 / np.cumsum(w)
    best = costs[0]
    for _ in range(groups - 1):
        best = (best[:, None] + costs).min(0)
    return best[-1]


def check(each, problems, groups, weights=None):
    assert len(each) == len(problems)
    for place, (result, rows) in enumerate(zip(each, problems, strict=True)):
        oracle.check_guarantees(result, rows, groups, None if weights is None else weights[place])
        assert (np.diff(result.sizes) <= 0).all()
        np.testing.assert_array_equal(each.centers[place], result.centers)
        np.testing.assert_array_equal(each.means[place], result.means)
        np.testing.assert_array_equal(each.sizes[place], result.sizes)
        assert each.inertia[place] == result.inertia


@pytest.fixture
def batches_only(monkeypatch):
    """Fails a test in which some problem is left to the engine."""
    monkeypatch.delattr(ClusterModel, "run")


@pytest.mark.conformance
@pytest.mark.parametrize(
    ("rows", "columns", "groups"), [(200, 5, 4), (33, 2, 9), (70, 19, 1), (301, 1, 8), (90, 40, 21)]
)
@pytest.mark.parametrize("weighted", [False, True])
def test_each_result_keeps_the_guarantees(rows, columns, groups, weighted, batches_only):
    random = np.random.default_rng(rows)
    data = 1000 + random.normal(size=(12, rows, columns)) * random.uniform(0.1, 9, (12, 1, 1))
    weights = random.integers(4, size=(12, rows)) if weighted else None
    each = cluster_each(data, groups, weights=weights, generator=0)
    check(each, data, groups, weights)
    np.testing.assert_array_equal(each.group_ids, [result.group_ids for result in each])
    assert each.centers.shape == (12, groups, columns)


@pytest.mark.conformance
@settings(max_examples=60)
@given(st.integers(0, 1 << 30), st.integers(1, 300), st.integers(1, 40), st.booleans())
def test_one_variable_is_optimal(seed, count, groups, weighted):
    random = np.random.default_rng(seed)
    problems = [
        random.normal(size=count).astype(np.float32),
        random.standard_cauchy(count + 3),
        random.integers(50, size=count + 1),
        np.arange(count),  # Many numbers of groups tie at one penalty.
        np.append(random.normal(size=count), 1e9),
    ]
    weights = [random.uniform(0.01, 5, len(each)) for each in problems] if weighted else [None] * 5
    groups = min(groups, *(len(np.unique(each)) for each in problems))
    each = cluster_each(problems, groups, weights=weights, generator=seed)
    check(each, problems, groups, weights)
    for values, own, found in zip(problems, weights, each.inertia, strict=True):
        best = least_inertia(values, groups, own)
        assert found == pytest.approx(best, rel=1e-8, abs=1e-9)
        alone = ClusterModel(values, groups, weights=own).run(0)
        assert alone.inertia == pytest.approx(best, rel=1e-8, abs=1e-9)


def test_weights_that_differ_by_twenty_powers_of_ten(batches_only):
    random = np.random.default_rng(11)
    data, weights = random.normal(size=(20, 200)), 10 ** random.uniform(-20, 0, (20, 200))
    data[:, 0], weights[:, 0] = 1e9, 1e-19  # Too light for plain totals, yet it needs a group.
    each = cluster_each(data, 4, weights=weights)
    check(each, data, 4, weights)
    for values, own, found in zip(data, weights, each.inertia, strict=True):
        assert found == pytest.approx(least_inertia(values, 4, own), rel=1e-8)


@pytest.mark.parametrize("dtype", ["float16", "float32", "uint8", "int64", ">f8"])
def test_the_rows_or_columns_of_a_matrix_in_any_type(dtype, batches_only):
    matrix = np.random.default_rng(0).uniform(0, 200, (40, 60)).astype(dtype)
    for view in matrix, matrix.T, matrix[::-2]:
        each = cluster_each(view, 5)
        check(each, view, 5)
        assert each.group_ids.shape == view.shape
        assert each.inertia[3] == pytest.approx(least_inertia(view[3], 5))


def test_separated_groups_are_all_found(batches_only):
    random = np.random.default_rng(1)
    corners = 12 * np.array(list(itertools.product(range(3), repeat=2)))
    truth = random.permuted(np.tile(np.arange(150) % 9, (50, 1)), axis=1)
    each = cluster_each(corners[truth] + random.normal(size=(50, 150, 2)), 9, generator=0)
    for found, true in zip(each.group_ids, truth, strict=True):
        assert len(set(zip(found, true, strict=True))) == 9


@pytest.mark.parametrize("columns", [1, 3])
def test_a_result_depends_on_neither_threads_nor_the_other_problems(columns):
    random = np.random.default_rng(2)
    problems = [random.normal(size=(rows, columns)) for rows in random.integers(8, 300, 150)]
    each = cluster_each(problems, 6, generator=5, threads=1)
    others = cluster_each(problems[::-2], 6, generator=5, threads=4)
    np.testing.assert_array_equal(each.centers[::-2], others.centers)
    np.testing.assert_array_equal(
        each.centers[7], cluster_each(problems[7:8], 6, generator=5)[0].centers
    )


@pytest.mark.parametrize("columns", [1, 3])
def test_rows_of_weight_0_have_no_influence(columns, batches_only):
    random = np.random.default_rng(3)
    data, weights = random.normal(size=(9, 80, columns)), random.integers(3, size=80)
    moved = np.where(weights[:, None] == 0, 1e6 * data, data)
    one, two = (cluster_each(rows, 4, weights=weights, generator=0) for rows in (data, moved))
    np.testing.assert_array_equal(np.sort(one.centers, 1), np.sort(two.centers, 1))


def test_problems_of_any_size_width_and_kind(tmp_path):
    random = np.random.default_rng(4)
    shapes = (3, 2), (40, 7), (41, 1), (9000, 2), (40, 7), (30, 4), (50, 2)
    problems = [random.normal(size=shape) for shape in shapes]
    each = cluster_each(problems[:5], 3, generator=0)
    check(each, problems[:5], 3)
    assert [len(ids) for ids in each.group_ids] == [3, 40, 41, 9000, 40]
    np.testing.assert_array_equal(each.group_ids[3], each[3].group_ids)
    np.save(tmp_path / "rows.npy", problems[6])
    mixed = {"a": problems[1], "b": scipy.sparse.csr_array(problems[5]), "c": tmp_path / "rows.npy"}
    each = cluster_each(mixed, 3, generator=0)
    assert each.keys() == ["a", "b", "c"]
    np.testing.assert_array_equal(each.group_ids[2], each["c"].predict(problems[6]))


@pytest.mark.parametrize("scale", [1e-120, 1e-20, 1e25, 1e130])
def test_extreme_scales_and_far_rows(scale):
    data = np.random.default_rng(5).normal(size=(4, 60, 3))
    data[1, 7] = 1e9
    data[2, :30] += 1e9
    each, plain = cluster_each(data * scale, 4, generator=0), cluster_each(data, 4, generator=0)
    check(each, data * scale, 4)
    np.testing.assert_allclose(each.inertia / scale / scale, plain.inertia, rtol=0.1)
    assert plain.inertia.max() < 200


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "standard"},
        {"metric": "cosine"},
        {"group_size": (10, 10)},
        {"refinement": "off"},
        {"stopping_rules": StopRule.iterations(1)},
        {"fixed_centers": [[0, 0]]},
    ],
)
def test_other_options_give_what_a_model_gives(options):
    data = np.random.default_rng(6).normal(size=(3, 40, 2)) * [1, 50]
    each = cluster_each(data, 4, generator=0, **options)
    seed = int(np.random.default_rng(0).integers(1 << 62))
    for place, rows in enumerate(data):
        alone = ClusterModel(rows, 4, **options).run(seed)
        np.testing.assert_array_equal(each.centers[place], alone.centers)
        np.testing.assert_array_equal(each.group_ids[place], alone.group_ids)


def shops(rows=120):
    random = np.random.default_rng(7)
    return {
        "spend": random.gamma(2, 50, rows),
        "shop": random.choice(["York", "Bath", "Ely"], rows).tolist(),
        "visits": random.integers(30, size=rows),
        "count": random.integers(1, 4, rows),
    }


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_a_table_by_a_column(kind, batches_only):
    columns = shops()
    each = cluster_each(kind(columns), 3, by="shop", weights="count", generator=0)
    assert each.keys() == ["Bath", "Ely", "York"]
    assert each[0] is each["Bath"] is dict(each)["Bath"]
    assert each["Ely"].columns == ("spend", "visits")
    values = np.column_stack([columns["spend"], columns["visits"]])
    for shop, result in each.items():
        rows = np.array(columns["shop"]) == shop
        oracle.check_guarantees(result, values[rows], 3, columns["count"][rows])
        np.testing.assert_array_equal(each.group_ids[rows], result.group_ids)
        np.testing.assert_array_equal(result.predict(kind(columns))[rows], result.group_ids)


def test_a_file_by_a_column_as_people_type_it(tmp_path):
    table = pd.DataFrame(shops())
    clean = cluster_each(table, 2, by="shop", generator=0)
    table.loc[::7, "shop"] = table["shop"][::7].str.upper() + " "
    table.to_csv(tmp_path / "shops.csv", sep=";", index=False)
    each = cluster_each(tmp_path / "shops.csv", 2, by="Shop", generator=0)
    assert each.keys() == ["Bath", "Ely", "York"]
    np.testing.assert_array_equal(each.group_ids, clean.group_ids)
    numbered = cluster_each(
        tmp_path / "shops.csv", 2, by="visits", columns=["spend"], fixed_centers=[0]
    )
    assert numbered.keys() == sorted(set(table["visits"]))


def test_numbers_as_values_of_by_are_never_positions():
    data = np.random.default_rng(8).normal(size=(60, 2))
    each = cluster_each(data, 2, by=np.repeat([10, 1, 5], [10, 20, 30]))
    assert [each[key].sizes.sum() for key in (1, 5, 10)] == [20, 30, 10]
    with pytest.raises(KeyError, match="no problem 0; the problems are 1, 5, 10"):
        each[0]


def test_rows_without_a_value_of_by():
    table = pd.DataFrame(shops())
    table.loc[[4, 9], "shop"] = None
    with pytest.raises(ValueError, match="by has no value in row 4"):
        cluster_each(table, 2, by="shop")
    group_ids = cluster_each(table, 2, by="shop", missing="ignore").group_ids
    assert np.flatnonzero(group_ids < 0).tolist() == [4, 9]


def test_tables_share_their_categories_and_column_order():
    table = pd.DataFrame(shops())
    each = cluster_each(table, 2, by="count", categorical=["shop"], scale="standard")
    assert each.centers.shape == (3, 2, 5)
    each = cluster_each([table[["spend", "visits"]], table[["visits", "spend"]]], 2, generator=0)
    np.testing.assert_array_equal(each.centers[0], each.centers[1])


def test_a_result_is_a_whole_clustering(tmp_path):
    data = np.random.default_rng(9).integers(4, size=(5, 90, 3))
    each = pickle.loads(pickle.dumps(cluster_each(data, 5, column_names=["xyz", "b", "c"])))
    each[-1].save(tmp_path / "last.model")
    loaded = swiftcluster.load(tmp_path / "last.model")
    np.testing.assert_array_equal(loaded.predict(data[4]), each.group_ids[4])
    assert "xyz" in str(each[2].summary())
    assert repr(each).startswith("<Clusterings: 5 problems in 5 groups each")


def spoiled(place, value, shape=(6, 20, 2)):
    data = np.random.default_rng(10).uniform(1, 2, size=shape)
    data[place] = value
    return data


def with_gap():
    table = pd.DataFrame(shops())
    table.loc[77, ["spend", "shop"]] = np.nan, "Ely"
    return table


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (spoiled((4, 7, 1), np.nan), {}, r"problem 4: .*NaN\) in row 7, column 1"),
        (spoiled((2, 5), np.inf, (6, 20)), {}, "problem 2: the data has infinity in row 5"),
        (spoiled(3, 0), {}, "problem 3: the data has 1 distinct row, too few for 3 groups"),
        (spoiled(1, 0, (6, 20)), {}, "problem 1: the data has 1 distinct row"),
        ([[1, 2, 3], [1, 2]], {}, "problem 1: the data has 2 rows, too few for 3 groups"),
        ([[1, 2, 3], []], {}, "problem 1: the data has 0 rows"),
        ([[1, 2, 3], ["a"]], {}, "problem 1: the data must hold numbers"),
        ([1, 2, 3], {}, "problem 0: it is 1, not rows"),
        (spoiled((0, 0), 1), {"weights": spoiled((5, 2), -1, (6, 20))}, "problem 5: the weight"),
        (
            spoiled((0, 0), 1),
            {"weights": spoiled((2, 2), np.nan, (6, 20))},
            "problem 2: the weight",
        ),
        (spoiled((0, 0), 1), {"weights": spoiled(4, 0, (6, 20))}, "problem 4: all weights are 0"),
        (spoiled((0, 0), 1), {"weights": np.ones(6)}, r"give \(6, 20\)"),
        ([[1, 2, 3]], {"weights": [1, 1, 1]}, "an entry for each of the 1 problems"),
        (with_gap(), {"by": "shop"}, r"problem 'Ely': .* in row 77, column 'spend'"),
        (with_gap(), {"by": "town"}, "by names 'town'"),
        (with_gap(), {}, "say which problem each row is in with by="),
        (np.ones((5, 2)), {"by": [1, 2]}, "by has 2 entries"),
        (np.ones(5), {}, "give problems x rows x columns"),
        ([], {}, "no problems"),
        ([[1, 2, 3]], {"weight": 1}, "no option 'weight'"),
        ([[1, 2, 3]], {"checkpoint": "file"}, "a checkpoint tracks one fit"),
    ],
)
def test_an_error_names_the_problem_and_the_cause(data, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        cluster_each(data, 3, **options)
