"""Each column's weighted mean and variance, in a form that adds across blocks."""

import functools
import itertools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.columns import partial_moments
from swiftcluster.data import arrays
from swiftcluster.data.arrays import Matrix
from swiftcluster.formats.cleaning import ROUNDING
from swiftcluster.numeric import Array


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

    def constant(self, dtype: np.dtype[Any]) -> Array:
        """The columns that vary by no more than rounding in this type would explain."""
        return self.deviations <= ROUNDING.get(dtype.itemsize * (dtype.kind == "f"), 0) * abs(
            self.means
        )

    @property
    def faint(self) -> Array:
        """The columns whose values are so small that they might pass as constant."""
        return (self.deviations < 1e-150) & (np.abs(self.means) < 1e-130)


def moments_of(values: Matrix, weights: Array | None, team: Team) -> Moments:
    """Of one or more rows."""
    if not arrays.is_sparse(values):
        parts = itertools.starmap(Moments, partial_moments(values, weights, team))
        return functools.reduce(operator.add, parts)
    if not (np.abs(values.data, dtype=np.float64) <= LARGEST_VALUE).all():
        raise UnusableValueError
    return _of_sparse(values, np.ones(values.shape[0]) if weights is None else weights)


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
