"""The assigner that measures every distance: for sparse rows, and for work too small to prepare."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.kernels.direct import all_distances, assign_directly
from swiftcluster.kernels.machine.language import Array, Call, Kernel
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows


def row_cost(columns: float, groups: int) -> float:
    """Roughly the nanoseconds that one row takes."""
    return parts_of(groups, LANES) * (4 + 0.7 * columns)


class DirectAssigner:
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
        self._job = self._job or self._plan(assign_directly, len(centers), self.labels)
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
