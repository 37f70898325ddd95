"""The assigner for work so small that preparing for anything faster would cost more."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.kernels.direct import all_distances, assign_directly
from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows


def row_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that one row takes."""
    return parts_of(groups, LANES) * (4 + 0.7 * columns)


def _run(kernel: Kernel, rows: Rows, by_column: Array, out: Array, team: Team) -> None:
    columns, groups = by_column.shape
    cost = row_cost(columns, groups)
    size = part_size(cost)
    call = kernel.bind(rows, by_column, groups, out, size)
    team.run(call, parts_of(rows.count, size), rows.count * cost)


class DirectAssigner:
    name = "direct float64"

    def __init__(self, rows: Rows, labels: Array, team: Team) -> None:
        self._rows, self._labels, self._team = rows, labels, team

    def assign(self, centers: Array) -> None:
        _run(assign_directly, self._rows, np.ascontiguousarray(centers.T), self._labels, self._team)


def distances(rows: Rows, centers: Array, team: Team) -> Array:
    """The distance from every row to every centre."""
    out = np.empty((rows.count, len(centers)))
    _run(all_distances, rows, np.ascontiguousarray(centers.T), out, team)
    return out
