"""Blocks of sparse rows. The rows are never made dense; the centres are."""

import math
from typing import Any

import numpy as np

from swiftcluster.compiler.language import Call, Constant
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.compiler.team import part_size
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.assign import exact, planner
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.rows import renumber
from swiftcluster.cpu.seeding.kmeans_plusplus import MOST_CANDIDATES, SLICE
from swiftcluster.cpu.sparse.rows import (
    PART,
    SparseRows,
    assign_by_dots,
    copy_entries,
    mark_columns,
    sum_columns,
    transpose_centers,
)
from swiftcluster.cpu.sparse.seeding import SparseScreen
from swiftcluster.cpu.subset import copy_rows
from swiftcluster.numeric import Array, parts_of

CELLS_AT_ONCE = 1 << 20  # For one thread, between looks at Ctrl-C.
_DEARER = 4  # Work is planned in cells of a dense row, and a stored value costs so many.
_CROWDED = 12  # Stored values for each column, from which on few columns go unused.
_LARGEST_INT32 = (1 << 31) - 1
_NO_GAPS, _PAIR = Constant(0), Constant(2)


def _rows_of(values: Array, indices: Array, starts: Array, columns: int, largest: float) -> Any:
    return SparseRows(
        values=values,
        indices=indices,
        starts=starts,
        count=len(starts) - 1,
        columns=columns,
        largest=largest,
        gaps=_NO_GAPS,
        unusable=np.zeros(1, np.int32),
        center_norms=np.empty(1),
        center_lows=np.empty(1),
    )


def _reserve_norms(rows: Any, groups: int) -> None:
    if len(rows.center_norms) < groups:
        rows.exchange("center_norms", np.empty(groups))
        rows.exchange("center_lows", np.empty(groups))


def _dot_cost(rows: Any, groups: int) -> float:
    return 6 + parts_of(groups, LANES) * (2 + len(rows.values) / max(rows.count, 1))


def dots_part(cost: float) -> int:
    """The number of rows in one part of a kernel that sorts its rows by length."""
    return min(PART, part_size(2 * cost))


class _SparseAssigner(exact.ExactAssigner):
    name = "sparse rows against dense centres"
    _transposing: Call | None = None

    def row_cost(self, groups: int) -> float:
        return exact.row_cost(4 * len(self.rows.values) / max(self.rows.count, 1), groups)

    def lay_out(self, centers: Array) -> None:
        groups = len(centers)
        lanes = _PAIR if groups == 2 else Constant(DOUBLE_LANES)
        if self._transposing is None or self._by_column.shape[1] != groups:
            _reserve_norms(self.rows, groups)
            self._transposing = transpose_centers.bind(
                self.rows, centers, _PAIR if groups == 2 else groups, self.by_column(groups), lanes
            )
        self._transposing.update(centers=centers)
        self.team.run(self._transposing, parts_of(groups, lanes), centers.size)

    def assign(self, centers: Array) -> None:
        self.lay_out(centers)
        if self._job is None:
            rows, groups = self.rows, len(centers)
            cost = _dot_cost(rows, groups)
            size = dots_part(cost)
            groups, lanes = (_PAIR, _PAIR) if groups == 2 else (groups, Constant(LANES))
            call = assign_by_dots.bind(rows, self._by_column, groups, self.labels, lanes, size)
            self._job = call, parts_of(rows.count, size), rows.count * cost
        self.team.run(*self._job)


class SparseBlock(CpuBlock):
    """A block whose `values` is a SciPy CSR array in canonical form."""

    sparse = True

    def _describe(self) -> tuple[Any, int]:
        matrix: Any = self.values
        values = np.ascontiguousarray(matrix.data, np.float64)
        largest = float(max(values.max(initial=0), -values.min(initial=0)))
        if not largest <= LARGEST_VALUE:
            raise UnusableValueError
        self.stored = len(values)
        if self.columns > _LARGEST_INT32:
            raise ValueError(f"the data has {self.columns:,} columns; the most is 2**31 - 1")
        indices = np.ascontiguousarray(matrix.indices, np.int32)
        starts = np.ascontiguousarray(matrix.indptr, np.int64)
        return _rows_of(values, indices, starts, self.columns, largest), _DEARER * len(values)

    def dot_cost(self, groups: int) -> float:
        """Roughly the nanoseconds that one row's dot products with so many points take."""
        return _dot_cost(self.rows, groups)

    def take(self, rows: Array | slice) -> Array:
        chosen = np.arange(*rows.indices(self.count)) if isinstance(rows, slice) else rows
        chosen, own = np.ascontiguousarray(chosen, np.intp), self.rows
        count, size = len(chosen), part_size(4 + self.columns / 4)
        out = np.empty((count, self.columns))
        # Copying notes the rows' lengths, which must not replace the centres'.
        spare = _rows_of(own.values, own.indices, own.starts, self.columns, own.largest)
        _reserve_norms(spare, count)
        call = copy_rows.bind(spare, chosen, count, out, size)
        self.team.run(call, parts_of(count, size), out.size / 4)
        return out

    def column_sums(self) -> tuple[Array, Array]:
        """Each column's sum and sum of squares, weights aside."""
        out = np.zeros((self.columns, 2))
        for start in range(0, self.stored, CELLS_AT_ONCE):
            sum_columns(self.rows, out, start, min(start + CELLS_AT_ONCE, self.stored))
        return out[:, 0], out[:, 1]

    def subset(self, rows: Array) -> "SparseBlock":
        return self._of(self._copied(rows), rows, self.columns)

    def narrowed(self, rows: Array, spare: Any = None) -> tuple["SparseBlock", Array | slice]:
        """Some rows, less unused columns if that is worth while, and the columns that are left.

        New memory is slow, so they go to `spare`, from `copy_buffers`, if there is one.
        """
        copy = self._copied(rows, spare)
        if len(copy.values) > _CROWDED * self.columns:
            return self._of(copy, rows, self.columns), slice(None)
        used = np.zeros(self.columns, np.uint8)
        cells, size = len(copy.indices), CELLS_AT_ONCE  # Threads would fight over the cache lines.
        self.team.run(
            mark_columns.bind(copy.indices, used, cells, size), parts_of(cells, size), cells
        )
        used[0] = 1  # A block needs a column.
        columns, numbers = (
            used.view(np.bool_).nonzero()[0],
            np.empty(self.columns, copy.indices.dtype),
        )
        numbers[columns], size = np.arange(len(columns)), part_size(0.5)
        call = renumber.bind(copy.indices, numbers, cells, size)
        self.team.run(call, parts_of(cells, size), cells / 2)
        return self._of(copy, rows, len(columns)), columns

    def copy_buffers(self) -> tuple[Array, Array]:
        return allocate(self.stored, np.float64), allocate(self.stored, self.rows.indices.dtype)

    def in_float32(self) -> "SparseBlock":
        """Rounds the values that kernels see, in a unit that keeps them below 1."""
        own = self.rows
        values = np.multiply(own.values, self._unit, out=np.empty(self.stored, np.float32))
        self.rows = _rows_of(values, own.indices, own.starts, self.columns, 1.0)
        return self

    @property
    def _unit(self) -> float:
        return 2.0 ** max(-450, min(450, -math.frexp(self.rows.largest)[1]))

    def _copied(self, rows: Array, spare: Any = None) -> Any:
        own, count = self.rows, len(rows)
        starts = np.zeros(count + 1, np.int64)
        np.cumsum(own.starts[1:].take(rows) - own.starts.take(rows), out=starts[1:])
        cells = int(starts[-1])
        values, indices = spare or (np.empty(cells), np.empty(cells, np.int32))
        copy = _rows_of(values[:cells], indices[:cells], starts, self.columns, own.largest)
        cost = self.dot_cost(1)
        size = part_size(2 * cost)
        call = copy_entries.bind(own, rows, copy, size)
        self.team.run(call, parts_of(count, size), count * cost)
        return copy

    def _of(self, copy: Any, rows: Array, columns: int) -> "SparseBlock":
        values = type(self.values)((len(rows), columns))  # Given the arrays, it may copy them.
        kind = np.int64 if len(copy.values) > _LARGEST_INT32 else np.int32  # SciPy wants one type.
        values.data, values.indptr = copy.values, copy.starts.astype(kind)
        values.indices = copy.indices.astype(kind, copy=False)
        return SparseBlock(values, None if self.weights is None else self.weights[rows], self.team)

    def exact_assigner(self) -> exact.ExactAssigner:
        return _SparseAssigner(self.rows, self._labels, self.team)

    def _plan(self, centers: Array) -> planner.Assigner:
        return self.exact_assigner()

    def measure_from(self, centers: Array) -> None:
        rows, self.assigned = self.rows, None
        _reserve_norms(rows, len(centers))
        if centers.any():
            self.exact_assigner().lay_out(centers)
        else:
            rows.center_norms[: len(centers)] = rows.center_lows[: len(centers)] = 0

    def candidate_screen(self) -> Any:
        table = allocate(self.columns * MOST_CANDIDATES, np.float64)
        table.fill(0)
        return SparseScreen(
            rows=self.rows,
            unit=self._unit,
            worst=np.empty(parts_of(self.count, SLICE), np.float32),
            norms=np.empty(self.count),
            table=table,
            candidate_norms=np.empty(MOST_CANDIDATES),
            candidates=np.zeros(MOST_CANDIDATES, np.int32),
        )

    def column_squares(self, labels: Array, means: Array) -> Array:
        stored = self.values.tocoo()
        weights = np.ones(self.count) if self.weights is None else self.weights
        cells, stored_weights = (
            labels[stored.row] * np.int64(self.columns) + stored.col,
            weights[stored.row],
        )
        deviations = stored_weights * (stored.data - means.ravel()[cells]) ** 2
        covered = np.bincount(cells, stored_weights, means.size).reshape(means.shape)
        zeros = np.maximum(np.bincount(labels, weights, len(means))[:, None] - covered, 0)
        return np.bincount(cells, deviations, means.size).reshape(means.shape) + zeros * means**2
