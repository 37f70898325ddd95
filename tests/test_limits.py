import pickle
import re
import tracemalloc

import dask.array as da
import numpy as np
import pytest
import scipy.sparse

import swiftcluster
from swiftcluster import ClusterModel, StopRule, residual_quantizer

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal(size=(600, 12)) + 3 * RANDOM.integers(3, size=(600, 1)) ** 2
WEIGHTS = RANDOM.lognormal(0, 1, 600)


@pytest.mark.parametrize("options", [{}, {"scale": "standard"}, {"metric": "cosine"}])
@pytest.mark.parametrize("limits", [(30, 30), (25, 34), (None, 31), (0, None)])
def test_balanced_prediction_repeats_the_fit(tmp_path, options, limits):
    result = ClusterModel(DATA, 20, group_size=limits, **options).run(0)
    result.save(tmp_path / "fit.model")
    for each in result, swiftcluster.load(tmp_path / "fit.model"):
        np.testing.assert_array_equal(each.predict(DATA, balanced=True), result.group_ids)
    costs = result.distances(DATA + 0.5) ** 2 + result.prices
    np.testing.assert_array_equal(result.predict(DATA + 0.5, balanced=True), costs.argmin(1))


def test_the_search_heeds_the_limits_in_one_cloud_of_rows():
    random = np.random.default_rng(0)
    data = random.normal(size=(6400, 40)) * random.lognormal(0, 0.4, (6400, 1))
    limits = {"group_size": (200, 200)}
    start = ClusterModel(data, 32).run(0).centers
    result, plain = (
        ClusterModel(data, 32, initialization_rule=rule, **limits).run(0) for rule in ("av", start)
    )
    assert set(result.sizes) == {200}
    assert result.history[0].distance < plain.history[0].distance


def test_balanced_prediction_needs_limits():
    with pytest.raises(ValueError, match="fit with size or weight limits"):
        ClusterModel(DATA, 3).run(0).predict(DATA, balanced=True)


def test_residual_codes_stay_balanced(tmp_path):
    residual_quantizer(DATA, 3, 10, generator=0, group_size=(60, 60)).save(tmp_path / "q.model")
    codes = swiftcluster.load(tmp_path / "q.model").encode(DATA)
    assert [set(np.bincount(level)) for level in codes.T] == [{60}] * 3


def test_nearest_and_balance_for_every_kind_of_data(tmp_path):
    result = ClusterModel(DATA, 20, group_size=(30, 30)).run(0)
    np.save(tmp_path / "rows.npy", DATA)
    np.savetxt(tmp_path / "rows.csv", DATA, delimiter=",")
    table = result.distances(DATA)
    files = tmp_path / "rows.npy", tmp_path / "rows.csv"
    for data in DATA, scipy.sparse.csr_array(DATA), da.from_array(DATA, (250, 12)), *files:
        ids, distances = map(np.asarray, result.nearest(data, 4))
        np.testing.assert_array_equal(ids, table.argsort(1)[:, :4])
        np.testing.assert_allclose(distances, np.sort(table, 1)[:, :4])
        np.testing.assert_array_equal(result.predict(data, balanced=True), result.group_ids)
    assert [part.shape for part in result.nearest(DATA[:0], 2)] == [(0, 2)] * 2
    for count in 0, 21:
        with pytest.raises(ValueError, match=f"count is {count}"):
            result.nearest(DATA, count)


def test_nearest_has_the_ties_and_gaps_of_predict():
    result = ClusterModel([0, 2, 2, 4, 4, 4, np.nan], 3, missing="ignore").run(0)
    rows = [[1], [3], [np.nan]]
    ids, distances = result.nearest(rows, 2)
    np.testing.assert_array_equal(ids[:, 0], result.predict(rows))
    np.testing.assert_array_equal(distances, [[1, 1], [1, 1], [np.nan, np.nan]])


def test_memory_does_not_grow_with_the_square_of_the_groups():
    data = np.random.default_rng(0).normal(size=(15_000, 12))
    options = {"initialization_rule": data[:3000], "stopping_rules": StopRule.iterations(2)}
    model = ClusterModel(data, 3000, group_size=(5, 5), **options)
    model.run(0)  # So that no compiler is traced.
    tracemalloc.start()
    result = model.run(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(result.sizes) == {5}
    assert peak < 50e6  # One table of float64 for every pair of groups is 72 MB.


@pytest.mark.parametrize("kind", ["dense", "narrow", "sparse", "cosine", "gaps", "fixed", "zeros"])
@pytest.mark.parametrize("factors", [(0.99, 1.01), (None, 1.02), (0.9, None)])
def test_weight_limits_hold(kind, factors):
    data, weights, options = DATA.copy(), WEIGHTS.copy(), {}
    if kind == "gaps":
        data[::5, 2], data[7], options = np.nan, np.nan, {"missing": "ignore"}
        weights[7] = 0
    elif kind == "zeros":
        weights[::2] = 0
    options |= {"cosine": {"metric": "cosine"}, "fixed": {"fixed_centers": DATA[:2]}}.get(kind, {})
    data = {"sparse": scipy.sparse.csr_array, "narrow": lambda d: d[:, :2]}.get(kind, np.array)(
        data
    )
    low, high = limits = [factor and factor * weights.sum() / 7 for factor in factors]
    result = ClusterModel(data, 7, weights=weights, group_weight=limits, **options).run(0)
    totals = np.bincount(result.group_ids + 1, weights)[1:]
    assert (low or 0) <= totals.min() <= totals.max() <= (high or np.inf)
    distances = [step.distance for step in result.history]
    assert (np.diff(distances) <= 1e-12 * distances[0]).all()


@pytest.mark.parametrize("unit", [1, 0.1, 1e-9, 1e12])
def test_exactly_equal_weights(unit):
    weights = np.tile([1, 2, 3, 4], 30) * unit
    result = ClusterModel(DATA[:120], 6, weights=weights, balance=0).run(0)
    np.testing.assert_allclose(result.weights, 50 * unit, rtol=1e-10)


def test_fractions_that_only_just_fit():
    result = ClusterModel(DATA[:31], 3, weights=[0.1] * 31, group_weight=(1, 1.1)).run(0)
    assert result.sizes.tolist() == [11, 10, 10]


def test_without_weights_each_row_weighs_one():
    assert set(ClusterModel(DATA, 6, group_weight=(99.5, 100.5)).run(0).sizes) == {100}
    assert set(ClusterModel(DATA, 7, balance=0).run(0).sizes) == {85, 86}


@pytest.mark.parametrize(
    ("weights", "limits", "cause"),
    [
        ([1, 1, 9, 1, 1], (None, 8), "cannot be met: one row alone weighs more than 8"),
        ([2, 2, 3, 2, 2], (None, 5), "cannot be met: 2 x 5 is less than the total weight, 11"),
        ([2, 2, 3, 2, 2], (6, None), "cannot be met: 2 x 6 is more than the total weight, 11"),
        ([1, 1, 9, 1, 1], (5, None), "cannot be met: beside the heaviest rows' own groups"),
        ([4, 4, 4.4, 4, 4], (None, 10.5), "no way was found"),
    ],
)
def test_limits_that_are_not_met_name_some_that_work(weights, limits, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        ClusterModel(DATA[:5], 2, weights=weights, group_weight=limits).run(0)
    message = str(pickle.loads(pickle.dumps(raised.value)))
    assert f"heaviest is row 2, at {weights[2]}" in message
    low, high = map(float, re.search(r"group_weight=\((.*), (.*)\)", message).groups())
    totals = ClusterModel(DATA[:5], 2, weights=weights, group_weight=(low, high)).run(0).weights
    assert low <= totals.min() <= totals.max() <= high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"group_weight": 5}, r"must be \(smallest, largest\)"),
        ({"group_weight": (5, 4)}, "at least 5 but at most 4"),
        ({"group_weight": (np.nan, None)}, "give 0 or more"),
        ({"group_weight": ("a", None)}, "takes numbers"),
        ({"balance": 5}, "such as 0.05"),
        ({"balance": 0.1, "group_size": (1, None)}, "group_size cannot be combined with balance"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ClusterModel(DATA, 3, weights=WEIGHTS, **options).run(0)
