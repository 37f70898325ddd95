"""Quantiles of columns, and the samples of rows that stand for a large table in finding them."""

import numpy as np

from swiftcluster.numeric import Array

LEVELS = np.arange(1, 20) / 20  # Those that a model keeps of each column.
_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 20_000, 1000, 1 << 20
_ENOUGH_ROWS = 100
_GOLDEN = (5**0.5 - 1) / 2


def sample_size(width: int) -> int:
    return max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_CELLS // width))


def sampled_rows(count: int, width: int) -> Array:
    """The numbers of rows from all over a table, the same however the table is stored."""
    size = sample_size(width)
    if count <= size:
        return np.arange(count)
    runs = np.arange(size)  # One from each, at uneven places, since a table may repeat in cycles.
    return np.unique(((runs + runs * _GOLDEN % 1) * (count / size)).astype(np.int64))


def quantiles(column: Array, weights: Array | None, levels: Array | float) -> Array:
    """Values that occur in the column, gaps aside. NaN if there are none."""
    counted = ~np.isnan(column) if weights is None else ~np.isnan(column) & (weights > 0)
    if not counted.any():
        return np.full(np.shape(levels), np.nan)
    if weights is None:  # Sorting is vectorised, and selecting many ranks is not.
        values = np.sort(column[counted])
        return values[np.maximum(np.ceil(levels * len(values) - 1e-9).astype(int) - 1, 0)]
    return np.quantile(column[counted], levels, method="inverted_cdf", weights=weights[counted])


def column_quantiles(values: Array) -> Array | None:
    """`LEVELS` x columns. Of a few rows they would say little, and give the rows away."""
    if len(values) < _ENOUGH_ROWS:
        return None
    columns = np.array(values[sampled_rows(*values.shape)].T, np.float64, order="C")
    columns.sort()  # Gaps go last.
    ranks = np.ceil(LEVELS[:, None] * (columns == columns).sum(1) - 1e-9).astype(int) - 1
    return np.take_along_axis(columns.T, np.maximum(ranks, 0), 0)


def median(column: Array, weights: Array | None = None) -> float:
    """Midway between the two middle values, where the count is even.

    >>> median(np.array([1.0, 2, np.nan, 4, 9])), median(np.array([1.0, 2]), np.array([3.0, 1]))
    (3.0, 1.0)
    """
    margin = 1e-12 if weights is not None else 0.25 / max(len(column), 1)
    return float(quantiles(column, weights, np.array([0.5 - margin, 0.5 + margin])).mean())


def members(groups: Array, count: int) -> list[Array]:
    """The rows of each of the first `count` groups."""
    keys = np.minimum(groups + 1, count + 1).astype(np.min_scalar_type(count + 1))
    ends = np.bincount(keys, minlength=count + 2).cumsum()
    return np.split(keys.argsort(kind="stable"), ends[:-1])[1:-1]


def medians_by_group(column: Array, weights: Array | None, by_group: list[Array]) -> Array:
    column = np.ascontiguousarray(column, np.float64)
    return np.array(
        [median(column[rows], None if weights is None else weights[rows]) for rows in by_group]
    )
