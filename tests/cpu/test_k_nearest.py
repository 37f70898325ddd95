import numpy as np
import pytest
import scipy.sparse

from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.nearest import Nearest


def by_definition(data, centers):
    squares = np.zeros((len(data), len(centers)))
    for column in range(data.shape[1]):
        squares += np.nan_to_num(data[:, column, None] - centers[:, column]) ** 2
    return squares


def check(data, centers, count, prices=None, gaps=None, given=None):
    order = np.random.default_rng(0).permutation(len(centers)).astype(np.int32)
    given = data if given is None else given
    ids, squares = Nearest(centers, order).ranked(given, count, 2, gaps, prices)
    expected = by_definition(data, centers)
    costs = expected if prices is None else expected + prices
    np.testing.assert_array_equal(ids, order[costs[:, order].argsort(kind="stable")[:, :count]])
    np.testing.assert_allclose(squares, np.take_along_axis(expected, ids, 1), rtol=1e-12)


def awkward(kind, random, rows, columns):
    data = random.normal(size=(rows, columns))
    if kind == "ties":
        return np.round(data * 0.4)
    if kind == "tight":
        return data * 1e-5 + random.normal(size=(4, columns))[random.integers(4, size=rows)]
    if kind == "far":
        data[::37] *= 10.0 ** random.integers(3, 30, size=(len(data[::37]), 1))
    return data * 1e-20 + 1e-15 if kind == "tiny" else data


@pytest.mark.parametrize("kind", ["plain", "ties", "tight", "far", "tiny"])
@pytest.mark.parametrize("columns", [3, 20, 100])
def test_any_shape_agrees_with_the_definition(kind, columns):
    random = np.random.default_rng(columns)
    for rows, groups, count in (1, 1, 1), (5, 7, 7), (603, 45, 3), (131, 700, 20), (20, 300, 200):
        both = awkward(kind, random, rows + groups, columns)
        data, centers = both[:rows], both[rows:]
        check(data, centers, count)
        scale = np.median(by_definition(data, centers))
        check(data, centers, count, np.round(random.normal(size=groups) * 4) * scale / 8)


@pytest.mark.parametrize("columns", [5, 100])
def test_gaps(columns):
    random = np.random.default_rng(0)
    data = random.normal(size=(600, columns))
    data[random.random(data.shape) < random.random((600, 1))] = np.nan
    check(data, random.normal(size=(90, columns)), 4, gaps=np.zeros(columns))


def test_sparse_rows():
    random = np.random.default_rng(0)
    data = random.integers(3, size=(200, 40)) * (random.random((200, 40)) < 0.1) * 1.0
    check(data, data[:50].copy(), 6, given=scipy.sparse.csr_array(data))
    check(data, data[:160].copy(), 150, given=scipy.sparse.csr_array(data))


@pytest.mark.parametrize("columns", [3, 100])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_unusable_values_are_noticed(columns, value):
    data = np.random.default_rng(0).normal(size=(600, columns))
    nearest = Nearest(data[:90].copy(), np.arange(90, dtype=np.int32))
    data[300, 1] = value
    with pytest.raises(UnusableValueError):
        nearest.ranked(data, 4, 2)
