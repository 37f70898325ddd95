"""Blocks of dense rows, of any real type, order and stride."""

from typing import Any

import numpy as np

from swiftcluster.cpu.assign import planner
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.distance_table import distance_table
from swiftcluster.cpu.rows import Rows, add_column_squares, rows_of
from swiftcluster.cpu.scaled import ScaledMatrix
from swiftcluster.cpu.seeding.kmeans_plusplus import CandidateScreen, coded_screen
from swiftcluster.numeric import Array


class DenseBlock(CpuBlock):
    """A block whose `values`, a NumPy matrix or a `ScaledMatrix`, kernels read where they lie."""

    sparse = False
    rows: Rows

    def take(self, rows: Array | slice) -> Array:
        taken = np.array(self.values[rows], np.float64, order="C")
        return taken if self.gaps is None else np.where(np.isnan(taken), self.gaps, taken)

    def refilled(self) -> None:
        """The values have changed in place. Only a block made for one pass allows that."""
        assert self._once
        self.assigned = None
        if self._sums:
            self._sums.clear()

    def distances(self, centers: Array, dtype: Any = np.float64) -> Array:
        table = distance_table(self.rows, centers, np.dtype(dtype), self.team)
        return super().distances(centers, dtype) if table is None else table

    def column_squares(self, labels: Array, means: Array) -> Array:
        weights = np.ones(self.count) if self.weights is None else self.weights
        labels, means = np.ascontiguousarray(labels, np.int32), np.ascontiguousarray(means, float)
        out, step = np.zeros(means.shape), 1 + (1 << 24) // self.columns
        for start in range(0, self.count, step):
            stop = min(self.count, start + step)
            add_column_squares(self.rows, labels, weights, means, out, start, stop)
        return out

    def exact_assigner(self) -> ExactAssigner:
        return ExactAssigner(self.rows, self._labels, self.team)

    def candidate_screen(self) -> CandidateScreen:
        return coded_screen(self.rows)

    def measure_from(self, centers: Array) -> None:
        """Dense distances need nothing of the centres beforehand."""

    def _describe(self) -> tuple[Rows, int]:
        if isinstance(self.values, ScaledMatrix):
            return self.values.rows(), self.values.size
        return rows_of(self.values, self.gaps is not None), self.values.size

    def _plan(self, centers: Array) -> planner.Assigner:
        return planner.plan(self.rows, self._labels, centers, self.team, self._once, self._assigner)
