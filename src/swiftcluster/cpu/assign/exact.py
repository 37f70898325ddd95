"""Brute force by the definition, a centre to a SIMD lane. It needs no preparation."""

from functools import singledispatch

import numpy as np

from swiftcluster.compiler.language import Call, Kernel, inline
from swiftcluster.compiler.simd import (
    Vector,
    doubles,
    lane_numbers,
    load_some,
    lowest_bit,
    mask_bits,
    root,
    select,
    smallest,
    store_some,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.layouts import (
    PLAIN,
    WITH_GAPS,
)
from swiftcluster.cpu.rows import INFINITY, SUSPECT_SQUARE, Rows, inspect_row, known, value_at
from swiftcluster.numeric import Array, parts_of


@inline
@singledispatch
def distances_from(rows: Rows, row: int, by_column: Array, groups: int, first: int) -> Vector:
    """`exact_distance`, lane by lane, to the centres from `first` on; `by_column` is m x k."""
    squares = doubles(0, LANES)
    for column in range(rows.columns):
        centers = load_some(by_column, column * groups + first, 1, groups - first, LANES)
        difference = known(rows, value_at(rows, row, column) - centers)
        squares += difference * difference
    if not squares[0] < SUSPECT_SQUARE:
        inspect_row(rows, row)
    return select(lane_numbers(LANES) < groups - first, squares, INFINITY)


@inline
def nearest_center(rows: Rows, row: int, by_column: Array, groups: int) -> int:
    best, label = INFINITY, 0
    for first in range(0, groups, LANES):
        squares = distances_from(rows, row, by_column, groups, first)
        least = smallest(squares)
        if least < best:
            best, label = least, first + lowest_bit(mask_bits(squares == least))
    return label


@Kernel.for_cases(PLAIN, WITH_GAPS, GENERAL)
def assign_exactly(
    rows: Rows, by_column: Array, groups: int, labels: Array, size: int, part: int
) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        labels[row] = nearest_center(rows, row, by_column, groups)


@Kernel
def all_distances(
    rows: Rows, by_column: Array, groups: int, out: Array, size: int, part: int
) -> None:
    for first in range(0, groups, LANES):
        for row in range(part * size, min(rows.count, (part + 1) * size)):
            squares = distances_from(rows, row, by_column, groups, first)
            store_some(out, row * groups + first, root(squares), groups - first)


def row_cost(columns: float, groups: int) -> float:
    """Roughly the nanoseconds that one row takes."""
    return parts_of(groups, LANES) * (4 + 0.7 * columns)


class ExactAssigner:
    name = "direct float64"

    def __init__(self, rows: Rows, labels: Array, team: Team) -> None:
        self.rows, self.labels, self.team = rows, labels, team
        self._by_column = np.empty((0, 0))
        self._job: tuple[Call, int, float] | None = None

    def row_cost(self, groups: int) -> float:
        return row_cost(self.rows.columns, groups)

    def by_column(self, groups: int) -> Array:
        """The m x k array that `lay_out` fills."""
        if self._by_column.shape[1] != groups:
            self._by_column = np.empty((self.rows.columns, groups))
        return self._by_column

    def lay_out(self, centers: Array) -> None:
        self.by_column(len(centers))[...] = centers.T

    def assign(self, centers: Array) -> None:
        self.lay_out(centers)
        self._job = self._job or self._plan(assign_exactly, len(centers), self.labels)
        self.team.run(*self._job)

    def distances(self, centers: Array) -> Array:
        """The distance from every row to every centre."""
        out = np.empty((self.rows.count, len(centers)))
        self.lay_out(centers)
        self.team.run(*self._plan(all_distances, len(centers), out))
        return out

    def _plan(self, kernel: Kernel, groups: int, out: Array) -> tuple[Call, int, float]:
        count, cost = self.rows.count, self.row_cost(groups)
        size = part_size(cost)
        call = kernel.bind(self.rows, self._by_column, groups, out, size)
        return call, parts_of(count, size), count * cost
