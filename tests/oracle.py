"""K-means in plain NumPy, by the definitions, with no thought for speed."""

import numpy as np


def matrix(data):
    values = np.asarray(data, np.float64)
    return values[:, None] if values.ndim == 1 else values


def squared_distances(data, centers):
    """In float64, added in column order. A missing value adds nothing."""
    values, squares = matrix(data), np.zeros((len(data), len(centers)))
    for column in range(values.shape[1]):
        differences = values[:, column, None] - centers[:, column]
        differences[np.isnan(values[:, column])] = 0
        squares += differences * differences
    return squares


def nearest(data, centers):
    return squared_distances(data, centers).argmin(1)


def means(data, labels, groups, weights=None):
    values = matrix(data)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    return np.array(
        [np.average(values[labels == g], 0, weights[labels == g]) for g in range(groups)]
    )


def lloyd(data, centers, iterations, weights=None):
    """The last labels, the centres that they were assigned to, and each iteration's distance."""
    distances, following = [], matrix(centers)
    for _ in range(iterations):
        centers = following
        squares = squared_distances(data, centers)
        labels = squares.argmin(1)
        distances.append(np.average(squares.min(1), weights=weights))
        following = means(data, labels, len(centers), weights)
    return labels, centers, distances


def check_guarantees(result, data, groups, weights=None):
    """Exact, honest, and k groups."""
    values, labels = matrix(data), np.asarray(result.group_ids)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, np.float64)
    squares = squared_distances(values, result.centers)
    own = squares[np.arange(len(values)), labels]
    np.testing.assert_array_equal(own, squares.min(1))
    np.testing.assert_array_equal(result.predict(data), labels)
    np.testing.assert_array_equal(result.sizes, np.bincount(labels, minlength=groups))
    assert np.bincount(labels, weights, groups).all()
    assert result.means.shape == (groups, values.shape[1])
    expected = means(values, labels, groups, weights)
    sizes = means(np.abs(values), labels, groups, weights)
    assert (np.abs(result.means - expected) <= 1e-12 * sizes).all()
    np.testing.assert_allclose(result.inertia, own @ weights, rtol=1e-11)
    assert result.iterations == len(result.history)
