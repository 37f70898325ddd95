"""Blocks of sparse rows. The rows are never made dense; the centres are."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from swiftcluster.blocks import direct, planner
from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import UnusableValueError, parts_of
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import DOUBLE_LANES
from swiftcluster.kernels.rows import LARGEST_VALUE
from swiftcluster.kernels.seeding import MOST_CANDIDATES, SLICE
from swiftcluster.kernels.sparse import SparseRows, SparseScreen, transpose_centers

# Room for the centres' lengths. Only what is used is ever touched.
_MOST_GROUPS = 1 << 20


class _SparseAssigner(direct.DirectAssigner):
    name = "sparse rows against dense centres"

    def row_cost(self, groups: int) -> float:
        return direct.row_cost(4 * len(self.rows.values) / max(self.rows.count, 1), groups)

    def lay_out(self, centers: Array) -> None:
        groups = len(centers)
        if groups > _MOST_GROUPS:
            raise ValueError(f"sparse data can have at most {_MOST_GROUPS} groups, not {groups}")
        call = transpose_centers.bind(self.rows, centers, groups, self.by_column(groups))
        self.team.run(call, parts_of(groups, DOUBLE_LANES), centers.size)


class SparseBlock(Block):
    """`values` is a SciPy CSR array in canonical form."""

    def _describe(self) -> Any:
        matrix: Any = self.values
        values = np.ascontiguousarray(matrix.data, np.float64)
        self._largest = max(values.max(initial=0), -values.min(initial=0))
        if not self._largest <= LARGEST_VALUE:
            raise UnusableValueError
        self.cells = len(values)
        return SparseRows(
            values=values,
            indices=np.ascontiguousarray(matrix.indices),
            starts=np.ascontiguousarray(matrix.indptr),
            count=self.count,
            columns=self.columns,
            gaps=Constant(0),
            unusable=np.zeros(1, np.int32),
            center_norms=np.empty(_MOST_GROUPS),
            center_lows=np.empty(_MOST_GROUPS),
        )

    def like(self, pieces: list[Any], weights: Array | None) -> Block:
        return SparseBlock(scipy.sparse.vstack(pieces, format="csr"), weights, self.team)

    def take(self, rows: Array | slice) -> Array:
        matrix: Any = self.values
        return matrix[rows].astype(np.float64).toarray()

    def _direct(self) -> direct.DirectAssigner:
        return _SparseAssigner(self.rows, self._labels, self.team)

    def _plan(self, centers: Array) -> planner.Assigner:
        return self._direct()

    def _measure_from(self, centers: Array) -> None:
        rows: Any = self.rows
        self._centers = None
        if centers.any():
            self._direct().lay_out(centers)
        else:
            rows.center_norms[: len(centers)] = rows.center_lows[: len(centers)] = 0

    def _screen(self) -> Any:
        return SparseScreen(
            rows=self.rows,  # type: ignore[arg-type]
            unit=2.0 ** max(-450, min(450, -math.frexp(self._largest)[1])),
            worst=np.empty(parts_of(self.count, SLICE), np.float32),
            norms=np.empty(self.count),
            table=np.zeros((self.columns, MOST_CANDIDATES)),
            candidate_norms=np.empty(MOST_CANDIDATES),
            candidates=np.zeros(MOST_CANDIDATES, np.int32),
        )

    def column_squares(self, labels: Array, means: Array) -> Array:
        stored = scipy.sparse.coo_array(self.values)
        weights = np.ones(self.count) if self.weights is None else self.weights
        cells, stored_weights = (
            labels[stored.row] * np.int64(self.columns) + stored.col,
            weights[stored.row],
        )
        deviations = stored_weights * (stored.data - means.ravel()[cells]) ** 2
        covered = np.bincount(cells, stored_weights, means.size).reshape(means.shape)
        zeros = np.maximum(np.bincount(labels, weights, len(means))[:, None] - covered, 0)
        return np.bincount(cells, deviations, means.size).reshape(means.shape) + zeros * means**2
