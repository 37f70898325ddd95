"""Finding long-tailed columns, and the logarithm that `scale="auto"` takes of them.

The logarithm is sign(x) ln(1 + |x| / knee), the bi-symmetric one. Well above the knee it is the
plain logarithm, and unlike that it takes the zeros and refunds that next month's rows may have.
The knee comes from the column, so the result does not depend on the column's unit.
"""

import numpy as np

from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.data.quantiles import quantiles
from swiftcluster.numeric import Array

_LONG_TAIL = 2  # The skewness of an exponential distribution.
_LONG_WITHOUT_TOP, _TOP = 1, 0.01  # A stray value is no tail, and is better reported than hidden.
_KNEE = 0.25  # A quantile of the sizes of the values that are not zero.


def knees_of(sample: Array, weights: Array | None) -> Array:
    """The knee of each long-tailed column, and 0 for the others."""
    weights = np.ones(len(sample)) if weights is None else weights
    sample, weights = sample[weights > 0], weights[weights > 0]
    knees = np.zeros(sample.shape[1])
    for place, column in enumerate(np.ascontiguousarray(sample.T, np.float64)):
        present = np.abs(column) <= LARGEST_VALUE  # Whoever measures the rows reports the others.
        if present.any():
            knees[place] = _knee(column[present], weights[present] / weights.max())
    return knees


def _knee(values: Array, weights: Array) -> float:
    sizes = np.abs(values)
    if (skewness := _skewness(sizes, weights)) <= _LONG_TAIL:
        return 0.0
    rest = sizes < quantiles(sizes, weights, 1 - _TOP)
    if not rest.any() or _skewness(sizes[rest], weights[rest]) <= _LONG_WITHOUT_TOP:
        return 0.0
    # Where values lie on both sides of zero, a low knee would tear them into two groups.
    negative = np.average(values[sizes > 0] < 0, weights=weights[sizes > 0])
    level = min(0.5, _KNEE + 2 * min(negative, 1 - negative))
    knee = max(float(quantiles(sizes, weights * (sizes > 0), level)), 1 / LARGEST_VALUE)
    return knee if _skewness(np.log1p(sizes / knee), weights) < skewness / 2 else 0.0


def _skewness(sizes: Array, weights: Array) -> float:
    shares = weights / weights.sum()
    deviations = sizes - (sizes * shares).sum()
    deviations /= np.abs(deviations).max() or 1
    squares = deviations * deviations * shares
    spread = squares.sum() ** 1.5
    return float((squares * deviations).sum() / spread) if spread and np.ptp(sizes) else 0.0


def logarithms(values: Array, knees: Array) -> Array:
    """A float64 copy of a matrix, with the logarithm of each column that has a knee."""
    values = np.array(values, np.float64, order="C")
    for place in np.flatnonzero(knees).tolist():
        column = values[:, place].copy()
        with np.errstate(all="ignore"):
            sizes = np.abs(column)
            wild = sizes > LARGEST_VALUE  # These stay, to be refused as in any other column.
            np.log1p(np.divide(sizes, knees[place], out=sizes), out=sizes)
        np.copysign(sizes, column, out=column, where=~wild if wild.any() else True)
        values[:, place] = column
    return values


def from_logarithms(values: Array, knees: Array) -> Array:
    """The inverse of `logarithms`."""
    values, logged = values.copy(), knees > 0
    own = values[:, logged]
    values[:, logged] = np.copysign(np.expm1(np.abs(own)) * knees[logged], own)
    return values
