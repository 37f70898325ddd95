"""The numbers: against scikit-learn, against the oracle, and on awkward inputs."""

import joblib
import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.minibatch import Batches
from swiftcluster.cpu.variance import mean_variance
from swiftcluster.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans, k_means, kmeans_plusplus
from tests import oracle

each_class = pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans, BisectingKMeans])
each_form = pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_matrix])
ROWS = make_blobs(3000, 5, centers=12, cluster_std=3, random_state=0)[0]
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(ROWS))


def column(*values, dtype=np.float64):
    return np.array(values, dtype)[:, None]


def assert_same_fit(mine, theirs):
    np.testing.assert_array_equal(mine.labels_, theirs.labels_)
    np.testing.assert_allclose(mine.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert mine.inertia_ == pytest.approx(theirs.inertia_, rel=1e-9)
    assert getattr(mine, "n_iter_", 0) == getattr(theirs, "n_iter_", 0)


@each_form
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "limits", [{}, {"tol": 0}, {"tol": 0.02}, {"max_iter": 1}, {"max_iter": 4}]
)
@pytest.mark.parametrize(
    "start",
    [ROWS[:9], ROWS[[0, 1, 2, 3, 0, 0, 4, 5, 1]], ROWS[:9] + 1000, np.zeros((9, 5))],
    ids=["rows", "repeated", "far", "equal"],
)
def test_an_explicit_start_gives_scikit_learns_result(form, weights, limits, start):
    mine, theirs = (
        kind(9, init=start, **limits).fit(form(ROWS), sample_weight=weights)
        for kind in (KMeans, cluster.KMeans)
    )
    assert_same_fit(mine, theirs)
    np.testing.assert_allclose(mine.transform(form(ROWS)), theirs.transform(ROWS), atol=1e-5)
    assert mine.score(form(ROWS), None, WEIGHTS) == pytest.approx(theirs.score(ROWS, None, WEIGHTS))


@pytest.mark.parametrize(("rows", "groups"), [(3000, 7), (40, 20)])
@pytest.mark.parametrize("seed", range(3))
def test_random_rows_are_scikit_learns(rows, groups, seed):
    options = {"init": "random", "n_init": 3, "random_state": seed}
    mine = KMeans(groups, refinement="off", **options).fit(ROWS[:rows])
    assert_same_fit(mine, cluster.KMeans(groups, **options).fit(ROWS[:rows]))


@each_form
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "options", [{}, {"bisecting_strategy": "largest_cluster"}, {"n_init": 3}, {"max_iter": 2}]
)
def test_bisecting_gives_scikit_learns_tree(form, weights, options):
    mine, theirs = (
        kind(13, random_state=3, **options).fit(form(ROWS), sample_weight=weights)
        for kind in (BisectingKMeans, cluster.BisectingKMeans)
    )
    assert_same_fit(mine, theirs)
    np.testing.assert_array_equal(mine.predict(form(ROWS * 1.1)), theirs.predict(ROWS * 1.1))


@each_form
def test_partial_fit_gives_scikit_learns_result(form):
    mine, theirs = (
        kind(6, init=ROWS[:6], reassignment_ratio=0)
        for kind in (MiniBatchKMeans, cluster.MiniBatchKMeans)
    )
    for rows in slice(500), slice(500, 501), slice(501, None):
        for model in mine, theirs:
            model.partial_fit(form(ROWS[rows]), sample_weight=WEIGHTS[rows])
        assert_same_fit(mine, theirs)
    assert mine.n_steps_ == 3


def test_mini_batches_reach_a_lower_mean_inertia_than_scikit_learns():
    mine, theirs = (
        np.mean([kind(20, random_state=seed).fit(ROWS).inertia_ for seed in range(8)])
        for kind in (MiniBatchKMeans, cluster.MiniBatchKMeans)
    )
    assert mine < theirs


@each_class
@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.integers(12, 3000),
    st.sampled_from([2, 7, 33]),
    st.sampled_from([np.float32, np.float64]),
    st.booleans(),
)
def test_labels_and_inertia_are_honest(kind, seed, count, columns, dtype, weighted):
    random = np.random.default_rng(seed)
    rows = (random.standard_normal((count, columns)) + seed).astype(dtype)
    weights = random.integers(3, size=count) + (np.arange(count) < 6) if weighted else None
    rows.flags.writeable = False
    model = kind(1 + seed % 6, random_state=seed).fit(rows, sample_weight=weights)
    squares = oracle.squared_distances(rows, model.cluster_centers_.astype(np.float64))
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    if kind is not BisectingKMeans:
        np.testing.assert_array_equal(model.labels_, squares.argmin(1))
    own = squares[np.arange(count), model.labels_] * (1 if weights is None else weights)
    assert model.inertia_ == pytest.approx(own.sum(), rel=1e-4 if kind is BisectingKMeans else 1e-9)


@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(1, 5000),
    st.sampled_from([2, 7, 33]),
    st.sampled_from([1e-160, 1e-30, 0.1, 1, 1e100]),
)
def test_two_centres_assign_by_the_definition_as_they_move(seed, count, columns, scale):
    random = np.random.default_rng(seed)
    rows, centers = (random.integers(5, size=(n, columns)) * 1.0 for n in (count, 2))
    with Team(2) as team:
        block = DenseBlock(rows * scale, None, team)
        for _ in range(6):
            centers = centers + random.integers(-1, 2, centers.shape) / random.choice([1, 8, 1e15])
            expected = oracle.nearest(rows * scale, centers * scale)
            np.testing.assert_array_equal(block.assign(centers * scale), expected)


@pytest.mark.parametrize("columns", [2, 7, 130])
def test_a_refilled_batch_forgets_the_last(columns):
    random = np.random.default_rng(0)
    rows = random.standard_cauchy((9000, columns))
    with Team(2) as team:
        batches, centers = Batches(DenseBlock(rows, None, team), 3000, random), rows[:70].copy()
        for _ in range(3):
            batch = batches.block()
            squares = oracle.squared_distances(batch.values, centers)
            assert batch.tally(centers).inertia == pytest.approx(squares.min(1).sum())
            np.testing.assert_array_equal(batch.assign(centers), squares.argmin(1))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_the_variance_behind_tol(offset):
    with Team(2) as team:
        assert mean_variance(DenseBlock(ROWS + offset, None, team)) == pytest.approx(
            ROWS.var(0).mean()
        )


@each_class
def test_threads_change_no_bit(kind):
    grid, fits = np.indices((201, 201)).reshape(2, -1).T * 1.0, []
    for threads in 1, 2:
        with threadpool_limits(threads):
            fits.append(kind(11, random_state=0).fit(grid))
    np.testing.assert_array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)
    np.testing.assert_array_equal(fits[0].labels_, fits[1].labels_)


@each_class
def test_float32_far_from_zero(kind):
    points = column(-65538, -65536, 65536, 65538, dtype=np.float32)
    model = kind(4, random_state=0).fit(points.repeat(50, 0))
    np.testing.assert_array_equal(np.sort(model.cluster_centers_, 0), points)
    assert model.inertia_ == 0


@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans])
def test_small_exact_answers(kind):
    assert kind(2).fit(column(-4096.5, -4095.5, 4095.5, 4096.5, dtype=np.float32)).inertia_ == 1
    assert kind(1).fit(np.full((1000, 1), 200, np.float16)).cluster_centers_.item() == 200
    assert kind(1).fit(column(0, 4), sample_weight=[3, 3]).inertia_ == 24
    model = kind(2).fit(column(0, 1, 10, 11, 1e6), sample_weight=[1, 1, 1, 1, 0])
    assert sorted(model.cluster_centers_.ravel()) == [0.5, 10.5]
    assert kind(5).fit(ROWS[:5]).inertia_ == 0
    np.testing.assert_array_equal(kind(1).fit(ROWS[:1]).cluster_centers_, ROWS[:1])


@pytest.mark.parametrize("kind", [KMeans, MiniBatchKMeans])
@pytest.mark.parametrize("scale", [2.0**100, 2.0**-100])
def test_scale_changes_no_label(kind, scale):
    plain, scaled = (kind(5, random_state=0).fit(rows).labels_ for rows in (ROWS, ROWS * scale))
    np.testing.assert_array_equal(scaled, plain)


@each_class
@each_form
@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize(
    ("count", "value", "word"),
    [(3, np.nan, "NaN"), (3000, np.nan, "NaN"), (3, np.inf, "inf"), (3000, 1e200, "range")],
)
def test_an_unusable_value_is_located(kind, form, init, count, value, word):
    rows = ROWS[:count].copy()
    rows[-1, 2] = value
    fitted, message = kind(3).fit(ROWS), f"(?s){word}.*row {count - 1}, column 2|row .*{word}"
    calls = [kind(k, init=init, tol=tol).fit for k in (1, 3) for tol in (0, 0.1)]
    calls += [fitted.predict, fitted.transform, fitted.score, lambda rows: kmeans_plusplus(rows, 1)]
    if kind is MiniBatchKMeans:
        calls += [fitted.partial_fit, kind(3, init=init, compute_labels=False, max_iter=1).fit]
    for call in calls:
        with pytest.raises(ValueError, match=message):
            call(form(rows))
    assert np.isfinite(fitted.cluster_centers_).all()


@each_class
def test_fit_and_predict_may_differ_in_type(kind):
    rows, types = ROWS.round(), (np.float32, np.float64, np.int64)
    for fitted in types:
        model = kind(4, random_state=0).fit(rows.astype(fitted))
        for given_type in types:
            np.testing.assert_array_equal(model.predict(rows.astype(given_type)), model.labels_)


@pytest.mark.parametrize("kind", [KMeans, BisectingKMeans])
@pytest.mark.parametrize("init", ["k-means++", "random"])
@each_form
def test_duplicates(kind, init, form):
    lone = kind(2, init=init, random_state=0).fit(form(column(*[1] * 299, 5)))
    assert sorted(lone.cluster_centers_.ravel()) == [1, 5]
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\).*n_clusters \(5\)"):
        model = kind(5, init=init, random_state=0).fit(form(column(1, 2, 7).repeat(20, 0)))
    assert (model.inertia_, model.cluster_centers_.shape) == (0, (5, 1))


@pytest.mark.parametrize("strategy", ["biggest_inertia", "largest_cluster"])
def test_bisecting_passes_over_a_group_of_identical_rows(strategy):
    rows = np.concatenate([np.full((900, 5), 100.1), ROWS[:100]])
    model = BisectingKMeans(6, bisecting_strategy=strategy, random_state=0).fit(rows)
    assert len(set(model.labels_)) == 6


def test_float32_sums_do_not_saturate():
    rows = np.tile(column(1, -1, dtype=np.float32), (20_000_000, 1))
    assert KMeans(1).fit(rows).inertia_ == 40_000_000


def test_a_few_far_rows_get_their_own_cluster():
    rows = np.random.default_rng(0).standard_normal((1_000_050, 2))
    rows[-50:] += 10_000
    assert np.bincount(KMeans(2, random_state=0).fit_predict(rows)).min() == 50
    assert kmeans_plusplus(rows, 2, random_state=0)[1].max() >= 1_000_000


@pytest.mark.parametrize("seed", range(5))
def test_the_default_finds_every_blob_of_a_grid(seed):
    spots = np.indices((7, 7)).reshape(2, -1).T
    rows = spots.repeat(40, 0) + 0.05 * np.random.default_rng(seed).standard_normal((1960, 2))
    assert len(np.unique(k_means(rows, 49, random_state=seed)[0].round(), axis=0)) == 49


@each_form
@pytest.mark.parametrize("count", [60, 30_000])
def test_plusplus_gives_distinct_rows_that_have_weight(form, count):
    rows, weights = np.resize(ROWS[: count // 10 * 5 + 1], (count, 5)), np.arange(count) % 3
    centers, indices = kmeans_plusplus(form(rows), 12, sample_weight=weights, random_state=0)
    np.testing.assert_array_equal(centers, rows[indices])
    assert weights[indices].all()
    assert len(np.unique(centers, axis=0)) == 12


def test_plusplus_gives_floats_for_whole_numbers():
    assert kmeans_plusplus(np.arange(12).reshape(6, 2), 2)[0].dtype == np.float64


def test_plusplus_repeats_rows_when_they_run_out():
    centers, indices = kmeans_plusplus(rows := column(1, 1, 1, 2, 2), 4, random_state=0)
    np.testing.assert_array_equal(centers, rows[indices])
    assert set(centers.ravel()) == {1, 2}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("columns", "groups"), [(2, 5), (7, 17), (33, 70)])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e-8, 1e30])
def test_transform_keeps_its_digits_far_from_zero(dtype, columns, groups, scale):
    rows = ((1000 + np.random.default_rng(0).random((1001, columns))) * scale).astype(dtype)
    model = KMeans(groups, init=rows[:groups], max_iter=1).fit(rows)
    expected = oracle.squared_distances(rows, model.cluster_centers_.astype(np.float64)) ** 0.5
    np.testing.assert_allclose(model.transform(rows), expected, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transform_of_wide_rows_and_of_rows_on_centres(dtype):
    rows = (1000 + 0.1 * np.random.default_rng(0).integers(2, size=(300, 5000))).astype(dtype)
    model = KMeans(20, init=rows[:20]).fit(rows[:20])
    model.cluster_centers_ = rows[:20]
    expected = oracle.squared_distances(rows, rows[:20].astype(np.float64)) ** 0.5
    np.testing.assert_allclose(model.transform(rows), expected, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("columns", [2, 7, 33, 130])
def test_a_few_rows_are_labelled_by_the_definition(dtype, columns):
    rows = (np.random.default_rng(0).integers(3, size=(240, columns)) / 10).astype(dtype)
    model = KMeans(3).fit(rows)
    model.cluster_centers_ = rows[:40]
    labels = np.concatenate([model.predict(few) for few in np.array_split(rows, 70)])
    np.testing.assert_array_equal(labels, oracle.nearest(rows, rows[:40].astype(np.float64)))


@pytest.mark.parametrize("columns", [2, 7, 33])
def test_ties_go_down_the_tree_as_they_did_in_the_fit(columns):
    rows = np.random.default_rng(0).integers(3, size=(1500, columns)) / 10
    for form in np.asarray, np.asfortranarray, scipy.sparse.csr_array:
        model = BisectingKMeans(9, max_iter=1, random_state=0).fit(form(rows))
        np.testing.assert_array_equal(model.predict(form(rows)), model.labels_)


def test_centres_of_another_width_are_refused():
    model = KMeans(3).fit(ROWS)
    model.cluster_centers_ = model.cluster_centers_[:, :4]
    for call in model.predict, model.transform, model.score:
        with pytest.raises(ValueError, match=r"shape \(3, 4\), but X has 5"):
            call(ROWS)


def test_after_a_search_a_descent_on_many_rows_ends_when_it_gains_nothing():
    rows = np.random.default_rng(0).standard_normal((60_000, 8))
    usual, strict = (KMeans(40, tol=tol, random_state=0).fit(rows) for tol in (1e-4, 9e-5))
    assert usual.n_iter_ < 50 < strict.n_iter_
    assert usual.inertia_ < 1.005 * strict.inertia_
    mine, theirs = (kind(40, init=rows[:40]).fit(rows) for kind in (KMeans, cluster.KMeans))
    assert_same_fit(mine, theirs)


def test_edited_centres_take_effect():
    model = MiniBatchKMeans(2, init=column(0, 10)).partial_fit(column(0, 10))
    assert model.predict([[1]]) == 0
    model.cluster_centers_[:] = column(10, 0)
    assert model.predict([[1]]) == 1
    assert model.partial_fit(column(2)).cluster_centers_.tolist() == [[10], [1]]


@pytest.mark.parametrize("mode", ["c", "r"])
def test_partial_fit_goes_on_after_loading_as_memory_maps(tmp_path, mode):
    rows = np.random.default_rng(0).standard_normal((300, 3))
    model = MiniBatchKMeans(4, random_state=0).partial_fit(rows)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode=mode).partial_fit(rows)
    np.testing.assert_array_equal(loaded.cluster_centers_, model.partial_fit(rows).cluster_centers_)
