"""Each column's weighted mean and variance, in a form that adds across blocks."""

import functools
import operator
from dataclasses import dataclass

import numpy as np

from swiftcluster.blocks.matrix import UnusableValueError
from swiftcluster.inputs import arrays
from swiftcluster.inputs.arrays import Matrix
from swiftcluster.kernels.machine.language import Array


@dataclass(frozen=True)
class Moments:
    """Over the values that are present. A constant column has exactly its value as mean."""

    weights: Array
    means: Array  # 0 where the weight is.
    squares: Array  # Of deviations from the mean.

    def __add__(self, other: "Moments") -> "Moments":
        weights, step = self.weights + other.weights, other.means - self.means
        share = other.weights / np.where(weights, weights, 1)
        squares = self.squares + other.squares + step * step * self.weights * share
        return Moments(weights, self.means + step * share, squares)

    @property
    def deviations(self) -> Array:
        return np.sqrt(self.squares / np.where(self.weights, self.weights, np.nan))


def moments_of(values: Matrix, weights: Array | None) -> Moments:
    weights = np.ones(values.shape[0]) if weights is None else weights
    with np.errstate(all="ignore"):
        if arrays.is_sparse(values):
            moments = _of_sparse(values, weights)
        else:
            parts = (
                _of_slab(values[rows], weights[rows]) for rows in arrays.slabs(values, 1 << 17)
            )
            moments = functools.reduce(operator.add, parts)
    if not np.isfinite(moments.squares).all():
        raise UnusableValueError
    return moments


def _of_slab(values: Array, weights: Array) -> Moments:
    by_column = np.array(values.T, np.float64, order="C")
    present = (by_column == by_column) & (weights > 0)
    counted = present * weights
    totals = counted.sum(1)
    first = np.where(totals, by_column[np.arange(len(totals)), present.argmax(1)], 0)
    by_column = np.where(present, by_column - first[:, None], 0)
    shifts = (by_column * counted).sum(1) / np.where(totals, totals, 1)
    by_column -= shifts[:, None]
    return Moments(totals, first + shifts, (by_column * by_column * counted).sum(1))


def _of_sparse(values: Matrix, weights: Array) -> Moments:
    """The moments of the stored values, plus those of the zeros."""
    width, counted = values.shape[1], np.repeat(weights, np.diff(values.indptr))
    columns, cells = values.indices[counted > 0], values.data[counted > 0].astype(np.float64)
    counted, first, nothing = counted[counted > 0], np.zeros(width), np.zeros(width)
    totals = np.bincount(columns, counted, width)
    first[columns] = cells
    cells -= first[columns]
    shifts = np.bincount(columns, cells * counted, width) / np.where(totals, totals, 1)
    squares = np.bincount(columns, (cells - shifts[columns]) ** 2 * counted, width)
    full = np.bincount(columns, minlength=width) == np.count_nonzero(weights)
    zeros = Moments(np.where(full, 0, np.maximum(weights.sum() - totals, 0)), nothing, nothing)
    return Moments(totals, first + shifts, squares) + zeros
