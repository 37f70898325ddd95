import gc
import pickle
import weakref

import narwhals as nw
import numpy as np
import pytest

import swiftcluster
from swiftcluster import ClusterModel, StopRule

ROWS = {"x": [0, 2, 4, 20, 22], "y": [1, 1, 1, 5, 5], "same": [7] * 5}


def test_text():
    assert str(ClusterModel(ROWS, 2).run(1).summary()).splitlines() == [
        "5 rows in 2 groups, explaining 97.8% of the variance.",
        "",
        "group  size  share  spread  nearest  distance",
        "    0     3  60.0%    1.63        1      19.4",
        "    1     2  40.0%    1.00        0      19.4",
        "",
        "Means, and the variance that the groups explain in each column.",
        "",
        "    group      x       y  same",
        "        0   2.00    1.00  7.00",
        "        1  21.00    5.00  7.00",
        "  overall   9.60    2.60  7.00",
        "deviation   9.41    1.96  0.00",
        "explained  97.7%  100.0%     -",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": "standard"},
        {"metric": "cosine"},
        {"missing": "ignore"},
        {"stopping_rules": StopRule.iterations(1)},
    ],
)
def test_figures_equal_their_definitions(options):
    values = np.random.default_rng(0).normal(size=(500, 5)) * [1, 2, 3, 4, 5] + 3
    if "missing" in options:
        values[::3, 1] = np.nan
    result = ClusterModel(values, 4, **options).run(0)
    summary, labels, rows = result.summary(), result.group_ids, values
    if "scale" in options:
        rows = (values - values.mean(0)) / values.std(0)
    if "metric" in options:
        rows = values / np.linalg.norm(values, axis=1, keepdims=True)

    def squares(points):
        within = sum(np.nansum((p - np.nanmean(p, 0)) ** 2, 0) for p in groups_of(points))
        return within, np.nansum((points - np.nanmean(points, 0)) ** 2, 0)

    def groups_of(points):
        return [points[labels == group] for group in range(4)]

    np.testing.assert_allclose(summary.overall_means, np.nanmean(values, 0))
    np.testing.assert_allclose(summary.deviations, np.nanstd(values, 0))
    np.testing.assert_allclose(summary.column_variance_explained, 1 - np.divide(*squares(values)))
    within, total = squares(rows)
    assert summary.variance_explained == pytest.approx(1 - within.sum() / total.sum())
    own = np.nansum((rows - result.prepared_centers[labels]) ** 2, 1)
    np.testing.assert_allclose(summary.spreads, [part.mean() ** 0.5 for part in groups_of(own)])
    apart = np.linalg.norm(result.prepared_centers[:, None] - result.prepared_centers, axis=2)
    np.testing.assert_array_equal(summary.nearest, apart.argsort(1)[:, 1])
    np.testing.assert_allclose(summary.nearest_distances, np.sort(apart, 1)[:, 1])


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_frames(library):
    summary = ClusterModel(ROWS, 2).run(1).summary()
    frame = summary.to_frame(library)
    assert type(frame).__module__.startswith(library)
    assert nw.from_native(frame).select("size", "mean_x").rows() == [(3, 2), (2, 21)]
    by_column = nw.from_native(summary.to_frame(library, by="column"))
    assert by_column.select("column", "variance_explained").row(1) == ("y", 1)


def test_names_stay_text():
    summary = ClusterModel({"<script>&\x1b[2J\n": [1, 2]}, 2).run(1).summary()
    assert r"&lt;script&gt;&amp;\x1b[2J\n" in summary._repr_html_()
    assert r"<script>&\x1b[2J\n" in str(summary)


def test_a_large_result_shows_the_columns_that_matter():
    values = np.random.default_rng(0).normal(size=(3000, 60))
    values[:, 57] *= 100
    summary = ClusterModel(values, 50, refinement="off").run(0).summary()
    assert 57 in summary.leading_columns(1)
    assert "The first 40 groups" in str(summary)
    assert "20 columns, of 60" in str(summary)
    assert max(map(len, str(summary).splitlines())) <= 100
    assert summary.to_html(None, None).count("<td>") == 50 * 5 + 53 * 60


def test_undefined_figures_show_as_dashes():
    assert "0     1  100.0%    0.00        -         -" in str(
        ClusterModel([5], 1).run(1).summary()
    )
    summary = ClusterModel([0, 1], 2, fixed_centers=[99]).run(1).summary()
    assert np.isnan(summary.spreads[0])
    assert summary.variance_explained == 0


@pytest.mark.parametrize("change", [np.negative, lambda x, out: out.fill(np.nan)])
def test_data_changed_after_the_run_gives_no_wrong_figures(change, tmp_path):
    values = np.array(ROWS["x"], float)
    early, late = (ClusterModel(values, 2).run(1) for _ in range(2))
    expected = early.summary()
    change(values, out=values)
    assert str(early.summary()) == str(expected)
    late.save(tmp_path / "model")
    for result in (late, swiftcluster.load(tmp_path / "model")):
        with pytest.warns(UserWarning, match="has changed"):
            summary = result.summary()
        assert np.isnan(summary.deviations).all()
        assert summary.variance_explained == pytest.approx(expected.variance_explained)


def test_a_pickle_does_not_hold_the_data():
    values = np.random.default_rng(0).normal(size=(5000, 30))
    result, data = ClusterModel(values, 3, refinement="off").run(0), weakref.ref(values)
    assert len(pickle.dumps(result)) < result.group_ids.nbytes + 15_000
    del values
    gc.collect()
    assert data() is None
