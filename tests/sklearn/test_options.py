import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swiftcluster.sklearn import KMeans

ROWS = np.random.default_rng(0).normal(size=(120, 3)) + np.repeat(np.eye(3) * 8, [70, 30, 20], 0)


def test_cosine_measures_rows_of_length_one():
    stretched = ROWS * np.geomspace(1, 1e4, 120)[::-1, None]
    model = KMeans(3, metric="cosine", random_state=0).fit(stretched)
    units = ROWS / np.linalg.norm(ROWS, axis=1, keepdims=True)
    distances = np.linalg.norm(units[:, None] - model.cluster_centers_, axis=2)
    assert sorted(np.bincount(model.labels_)) == [20, 30, 70]
    assert model.transform(stretched) == pytest.approx(distances)
    assert model.score(ROWS) == pytest.approx(-model.inertia_)
    assert (pickle.loads(pickle.dumps(model)).predict(ROWS) == distances.argmin(1)).all()
    model.set_params(metric="euclidean").fit(ROWS)
    assert model.transform(ROWS) == pytest.approx(
        np.linalg.norm(ROWS[:, None] - model.cluster_centers_, axis=2)
    )


def test_gaps_pass_through_a_pipeline():
    rows = ROWS.copy()
    rows[::7, 1], rows[5] = np.nan, np.nan
    pipeline = clone(make_pipeline(StandardScaler(), KMeans(3, missing="ignore", n_init=2)))
    labels = pipeline.fit_predict(rows)
    squares = np.square(pipeline[0].transform(rows)[:, None] - pipeline[1].cluster_centers_)
    assert labels[5] == -1
    assert (np.delete(labels == np.nansum(squares, 2).argmin(1), 5)).all()
    assert (pipeline.predict(rows) == labels).all()
    with pytest.raises(ValueError, match="NaN"):
        KMeans(3).fit(rows)


def test_size_limits_hold_for_the_fit():
    pipeline = make_pipeline(StandardScaler(), KMeans(3, group_size=(40, 40), random_state=0))
    assert np.bincount(pipeline.fit_predict(ROWS)).tolist() == [40, 40, 40]
    with pytest.raises(ValueError, match="cannot hold"):
        KMeans(3, group_size=(None, 10)).fit(ROWS)
