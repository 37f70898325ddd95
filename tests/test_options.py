"""The options of ClusterModel, alone and together, against their definitions."""

import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import swiftcluster
from swiftcluster import ClusterModel, StopRule
from tests import oracle

NAN = np.nan
COMBINATIONS = [
    pytest.param(sparse, {"metric": metric, "scale": scale, "missing": missing}, id=name)
    for sparse, metric, scale, missing in itertools.product(
        (False, True), ("euclidean", "cosine"), ("none", "standard"), ("error", "ignore")
    )
    if (name := f"{'sparse' if sparse else 'dense'}-{metric}-{scale}-{missing}")
    if not name.startswith("sparse-cosine-standard")
]


def sample(seed, sparse, options, rows=400):
    """The data to pass, and the same as a dense array."""
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 6)) + 2 * random.normal(size=(5, 6))[np.arange(rows) % 5]
    values = values * [1, 10, 100, 0.1, 1, 1] + 1
    if sparse:
        values[:, 1:][random.random((rows, 5)) < 0.5] = 0
    elif options["missing"] == "ignore":
        values[10:][random.random((rows - 10, 6)) < 0.15] = NAN
        values[[11, -1]] = NAN
    values.flags.writeable = False
    return scipy.sparse.csr_array(values) if sparse else values, values


def average(values, weights):
    counted = np.where(np.isnan(values), 0, weights[:, None])
    with np.errstate(invalid="ignore"):
        return (np.nan_to_num(values) * counted).sum(0) / counted.sum(0)


def prepared(points, values, weights, options):
    if options["scale"] == "standard":
        means = average(values, weights)
        points = (points - means) / average((values - means) ** 2, weights) ** 0.5
    if options["metric"] == "cosine":
        points = np.nan_to_num(points)
        points = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
    return points


def check(result, data, values, options, weights=None, fixed=0, nearest=True):
    """Exact, honest and k groups, from the public members alone."""
    weights = np.ones(len(values)) if weights is None else weights
    labels, kept = result.group_ids, ~np.isnan(values).all(1)
    np.testing.assert_array_equal(labels >= 0, kept)
    rows, centers = (prepared(x, values, weights, options) for x in (values, result.centers))
    squares = oracle.squared_distances(rows, centers)[kept]
    own = squares[np.arange(len(squares)), labels[kept]]
    if nearest:
        np.testing.assert_allclose(own, squares.min(1), rtol=1e-10, atol=1e-10)
        np.testing.assert_array_equal(result.predict(data), labels)
    groups, distances = result.own_distances(data)
    np.testing.assert_array_equal(groups, result.predict(data))
    np.testing.assert_allclose(distances[kept] ** 2, squares.min(1), atol=1e-9)
    np.testing.assert_allclose(result.distances(data)[kept] ** 2, squares, atol=1e-9)
    assert np.isnan(distances[~kept]).all()
    np.testing.assert_array_equal(result.sizes, np.bincount(labels[kept], minlength=len(centers)))
    assert result.sizes[fixed:].all()
    assert result.inertia == pytest.approx(own @ weights[kept], rel=1e-10)
    for group in np.unique(labels[kept & (weights > 0)]):
        expected = average(values[labels == group], weights[labels == group])
        np.testing.assert_allclose(result.means[group], expected, rtol=1e-11, atol=1e-13)
    if options["metric"] == "cosine":
        np.testing.assert_allclose(np.linalg.norm(result.prepared_centers, axis=1), 1)


@pytest.mark.parametrize(("sparse", "options"), COMBINATIONS)
class TestEveryCombination:
    @settings(max_examples=8)
    @given(
        seed=st.integers(0, 10_000),
        groups=st.integers(2, 20),
        rule=st.sampled_from(["av", "forgy", "random_partitions"]),
        weighted=st.booleans(),
        fixed=st.integers(0, 2),
    )
    def test_guarantees(self, sparse, options, seed, groups, rule, weighted, fixed):
        data, values = sample(seed, sparse, options)
        weights = np.random.default_rng(seed).integers(4, size=400) * 0.5 if weighted else None
        more = {"initialization_rule": rule, "weights": weights, "fixed_centers": values[:fixed]}
        result = ClusterModel(data, groups, **options, **more).run(seed)
        check(result, data, values, options, weights, fixed)
        if options["metric"] == "euclidean":
            np.testing.assert_array_equal(result.centers[:fixed], values[:fixed])

    @pytest.mark.parametrize("limits", [(50, 60), (None, 58), (56, None)])
    def test_size_limits(self, sparse, options, limits):
        data, values = sample(1, sparse, options)
        result = ClusterModel(data, 7, group_size=limits, fixed_centers=values[:1], **options).run(
            1
        )
        check(result, data, values, options, nearest=False)
        assert (limits[0] or 1) <= result.sizes.min() <= result.sizes.max() <= (limits[1] or 400)

    def test_any_number_of_threads_gives_the_same_bits(self, sparse, options):
        data, _ = sample(2, sparse, options, 100_000)
        rules = [StopRule.iterations(3)]
        models = [ClusterModel(data, 9, threads=n, stopping_rules=rules, **options) for n in (1, 3)]
        with ThreadPoolExecutor(2) as pool:
            one, many = pool.map(lambda model: model.run(2), models)
        for name in ("group_ids", "means", "centers", "inertia"):
            np.testing.assert_array_equal(getattr(one, name), getattr(many, name))

    def test_weights_are_counts(self, sparse, options):
        data, values = sample(3, sparse, options)
        counts = np.random.default_rng(3).integers(4, size=400)
        copies = np.repeat(np.arange(400), counts)
        start = dict(initialization_rule=values[:5], **options)
        weighted = ClusterModel(data, 5, weights=counts, **start).run()
        repeated = ClusterModel(data[copies], 5, **start).run()
        np.testing.assert_array_equal(weighted.group_ids[copies], repeated.group_ids)
        np.testing.assert_allclose(weighted.means, repeated.means, rtol=1e-10)
        for name in ("inertia", "shares", "spreads", "deviations", "column_variance_explained"):
            np.testing.assert_allclose(*(getattr(r.summary(), name) for r in (weighted, repeated)))

    def test_saving_and_pickling_change_nothing(self, sparse, options, tmp_path):
        data, _values = sample(4, sparse, options)
        result = ClusterModel(data, 5, **options).run(4)
        result.save(tmp_path / "model")
        for copy in (swiftcluster.load(tmp_path / "model"), pickle.loads(pickle.dumps(result))):
            np.testing.assert_array_equal(copy.predict(data), result.group_ids)
            np.testing.assert_array_equal(copy.distances(data), result.distances(data))
            assert str(copy.summary()) == str(result.summary())

    def test_predict_takes_any_kind_and_number_of_rows(self, sparse, options):
        data, values = sample(5, sparse, options)
        result = ClusterModel(data, 5, **options).run(5)
        for count in (0, 1, 10):
            for rows in (values[:count], scipy.sparse.coo_matrix(values[:count])):
                np.testing.assert_array_equal(result.predict(rows), result.group_ids[:count])
                assert result.distances(rows).shape == (count, 5)
                assert len(result.own_distances(rows)[1]) == count

    @pytest.mark.parametrize(
        ("fault", "word"), [(np.inf, "infinity"), (1e200, "outside the range")]
    )
    def test_a_bad_value_is_named(self, sparse, options, fault, word):
        data, values = sample(6, sparse, options)
        result, values = ClusterModel(data, 3, **options).run(1), values.copy()
        values[398, 4] = fault
        data = scipy.sparse.csc_array(values) if sparse else values
        for action in (ClusterModel(data, 3, **options).run, lambda: result.predict(data)):
            with pytest.raises(ValueError, match=word) as error:
                action()
            assert "row 398, column 4" in str(error.value)


def test_scaled_centres_are_in_the_units_of_the_data():
    rows = [[0, 1000, 0.1], [1, 1000, 0.1], [10, 3000, 0.1], [11, 3000, 0.1], [12, 3000, 0.1]]
    result = ClusterModel(rows, 2, scale="standard").run(1)
    np.testing.assert_allclose(result.means, [[11, 3000, 0.1], [0.5, 1000, 0.1]])
    np.testing.assert_array_equal(result.centers, result.means)
    assert result.distances([[11, 3000, 1.1]])[0, 0] == pytest.approx(1)  # A constant column.


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array])
def test_cosine_ignores_length(kind):
    rows = np.array([[3e-300, 4e-300], [3e100, 4e100], [3, 4], [-1, 0]])
    result = ClusterModel(kind(rows), 2, metric="cosine").run(1)
    np.testing.assert_allclose(result.centers, [[0.6, 0.8], [-1, 0]])
    assert result.group_ids.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array])
def test_a_row_of_zeros_has_no_direction(kind):
    rows = kind(np.array([[1, 0], [0, 0], [0, 2]]))
    with pytest.raises(ValueError, match="row 1 is all zeros"):
        ClusterModel(rows, 2, metric="cosine").run(1)
    result = ClusterModel(rows, 2, metric="cosine", missing="ignore").run(1)
    assert result.group_ids[1] == result.predict(rows[[1]])[0] == -1


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_a_group_with_no_value_in_a_column_has_no_mean_there(scale):
    rows = [[0, NAN], [1, NAN], [2, NAN], [100, 5], [102, 5]]
    result = ClusterModel(rows, 2, missing="ignore", scale=scale).run(1)
    np.testing.assert_array_equal(result.means, [[1, NAN], [101, 5]])
    assert np.isfinite(result.centers).all()
    assert result.predict([[NAN, NAN]]).tolist() == [-1]


def test_a_model_of_complete_rows_takes_gaps_later():
    result = ClusterModel([[0, 0], [0, 1], [9, 9]], 2, missing="ignore").run(1)
    assert result.predict([[NAN, 8], [1, NAN], [NAN, NAN]]).tolist() == [1, 0, -1]


def test_fixed_centres_may_stay_empty_and_leave_the_rest_to_be_started():
    rows, fixed = [0, 1, 10, 11], [[1000]]
    for start in ([[10], [0]], [[1000], [10], [0]]):
        result = ClusterModel(rows, 3, fixed_centers=fixed, initialization_rule=start).run()
        assert result.centers.ravel().tolist() == [1000, 10.5, 0.5]
        assert result.sizes.tolist() == [0, 2, 2]
    assert ClusterModel([1], 2, fixed_centers=[5]).run(1).centers.ravel().tolist() == [5, 1]


def test_equal_sizes_and_predict_without_limits():
    result = ClusterModel([0, 1, 2, 3, 4, 100], 2, group_size=(3, 3)).run(1)
    assert sorted(result.means.ravel()) == [1, 107 / 3]
    assert result.predict([[4]])[0] == result.group_ids[0] != result.group_ids[4]


def test_sparse_rows_stay_sparse_and_untouched():
    random = np.random.default_rng(0)
    indices = random.integers(50_000, size=200_000)  # Unsorted, with some twice in a row.
    data = scipy.sparse.csr_matrix((np.ones(200_000), indices, np.arange(0, 200_001, 10)))
    before = data.indices.copy()
    for options in ({"scale": "standard"}, {"metric": "cosine"}):
        model = ClusterModel(data, 3, stopping_rules=StopRule.iterations(2), **options)
        model.run(1).summary()  # So that no compiler is traced.
        tracemalloc.start()
        result = model.run(1)
        np.testing.assert_array_equal(result.predict(data), result.group_ids)
        result.summary()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 200e6  # Dense, it is 8 GB.
    np.testing.assert_array_equal(data.indices, before)


HUNDRED, EYE = np.arange(100), scipy.sparse.eye_array(4)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (HUNDRED, {"group_size": (None, 30)}, "3 x 30 < 100"),
        (HUNDRED, {"group_size": (34, None)}, "3 x 34 > 100"),
        (HUNDRED, {"group_size": (101, None)}, "3 x 101 > 100"),
        (HUNDRED, {"group_size": (40, 35)}, "smallest size first"),
        (HUNDRED, {"group_size": 40}, r"must be \(smallest, largest\)"),
        (HUNDRED, {"group_size": (0.1, 0.5)}, "whole number"),
        (HUNDRED, {"group_size": (1, 50), "weights": HUNDRED}, "cannot be combined with weights"),
        ([1, 2, 3, 4, 5, NAN], {"group_size": (2, 2), "missing": "ignore"}, "3 x 2 > 5"),
        (HUNDRED, {"metric": "manhattan"}, '"euclidean", "cosine"'),
        (HUNDRED, {"scale": True}, '"none", "standard"'),
        (HUNDRED, {"missing": "drop"}, '"error", "ignore"'),
        (HUNDRED, {"fixed_centers": [1, 2, 3, 4]}, "more than the 3 groups"),
        (HUNDRED, {"fixed_centers": [[1, 2]]}, "has 1 columns"),
        (HUNDRED, {"fixed_centers": [NAN], "missing": "ignore"}, "fixed_centers has NaN"),
        (HUNDRED, {"fixed_centers": [1], "initialization_rule": [2, 3, 4]}, "does not begin"),
        (EYE, {"fixed_centers": [[0] * 4], "metric": "cosine"}, "centre 0 .* no direction"),
        (EYE, {"metric": "cosine", "scale": "standard"}, "would fill a sparse matrix"),
        (EYE, {"categorical": ["a"]}, "sparse matrix has no text"),
        (EYE * NAN, {"missing": "ignore"}, "row 0, column 0; a sparse matrix cannot"),
        (EYE * 1j, {}, "real numbers"),
        ([[1, NAN]] * 3, {"missing": "ignore"}, "column 1 has no values"),
        ([1, 2, NAN], {"missing": "ignore"}, "2 rows, too few for 3"),
        ([1, 2, 3, NAN], {"scale": "standard"}, "row 3, column 0"),
        ([[1, 0], [2, 0], [0, 1]], {"metric": "cosine"}, "2 distinct rows"),
        ([[1, 1e-200], [2, 0], [3, 0]], {"scale": "standard"}, "range of only 1e-200"),
    ],
)
def test_refusals(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ClusterModel(data, 3, **options).run(1)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
@pytest.mark.parametrize("form", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_sparse_format(form, dtype):
    data = scipy.sparse.csr_matrix(np.array([[1, 0], [1, 0], [0, 1]], dtype)).asformat(form)
    assert ClusterModel(data, 2).run(1).means.tolist() == [[1, 0], [0, 1]]
    assert data.dtype == dtype


@pytest.mark.parametrize("far", [1e8, 999_999_999, 1e12])
def test_a_far_row_does_not_end_a_limited_descent_early(far):
    data = np.random.default_rng(0).normal(size=(300, 8))
    data[0, 0] = far
    result = ClusterModel(data, 10, group_size=(30, 30)).run(0)
    assert result.stop_reason == "converged"
    assert np.allclose(result.centers, result.means)


def test_too_few_rows_of_any_weight():
    with pytest.raises(ValueError, match="1 distinct row of weight above 0"):
        ClusterModel([1, 2, 3], 2, weights=[0, 1, 0]).run(0)
