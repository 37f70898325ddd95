"""Running means of sparse batches. See `kernels.sparse_sums`."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.blocks.sparse import CELLS_AT_ONCE, SparseBlock, dots_part
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.sparse_sums import Sums, add_rows, clear_sums, find_means

_CANCELLED = 1e-8  # Distances this far below the squared lengths have lost half their digits.


def new_sums(groups: int, columns: int, lanes: int, dtype: type) -> Sums:
    width = rounded_up(groups, lanes)
    by_column = room(columns * width, dtype).reshape(columns, width)
    by_column.fill(0)
    norms, weights = np.zeros((2, width))
    return Sums(groups=groups, width=width, by_column=by_column, norms=norms, weights=weights)


def add_to_sums(sums: Sums, block: SparseBlock, labels: Array, weights: Array) -> None:
    step = 1 + CELLS_AT_ONCE * block.count // (block.stored + block.count)
    for start in range(0, block.count, step):
        add_rows(block.rows, sums, labels, weights, start, min(start + step, block.count))


class RunningSums:
    """Centres for batches without weights. A step costs nothing for the columns that it lacks."""

    def __init__(self, centers: Array) -> None:
        """A centre stands for one row until it wins any."""
        groups, columns = centers.shape
        self._sums = sums = new_sums(groups, columns, LANES, np.float64)
        sums.by_column[:, :groups], sums.weights[:] = centers.T, 1
        sums.norms[:groups] = np.einsum("ij,ij->i", centers, centers)

    def means(self) -> Array:
        sums = self._sums
        return np.divide(
            sums.by_column.T[: sums.groups], sums.weights[: sums.groups, None], order="C"
        )

    def absorb(self, batch: SparseBlock, weights: Array) -> float | None:
        """Adds to the sums and to `weights`, and gives the batch's inertia beforehand.

        None, with nothing changed, for rows so far from the origin that dot products cancel.
        """
        sums, count = self._sums, batch.count
        labels, squares = np.empty(count, np.int32), np.empty((2, count))
        cost = batch.dot_cost(sums.groups)
        size = dots_part(cost)
        call = find_means.bind(batch.rows, sums, 1 / sums.weights, labels, squares, size)
        batch.team.run(call, parts_of(count, size), count * cost)
        inertia, lengths = squares.sum(1).tolist()
        if not inertia > _CANCELLED * lengths:
            return None
        won = np.bincount(labels, minlength=sums.groups)
        if not weights.all():
            self._clear(np.flatnonzero((weights == 0) & (won > 0)), batch)
        add_to_sums(sums, batch, labels, np.ones(count))
        weights += won
        return float(inertia)

    def restart(self, groups: Array, batch: SparseBlock, rows: Array, weight: float) -> None:
        """Puts some centres on rows."""
        self._clear(groups, batch)
        weights = np.full(len(rows), weight or 1.0)
        add_to_sums(self._sums, batch.subset(rows), groups.astype(np.int32), weights)

    def _clear(self, groups: Array, batch: SparseBlock) -> None:
        sums, cleared = self._sums, np.zeros(self._sums.width, np.int32)
        cleared[groups], sums.norms[groups], sums.weights[groups] = 1, 0, 0
        cost = 1 + min(len(groups), sums.width / 8)
        size = part_size(4 * cost)
        call = clear_sums.bind(sums, cleared, batch.columns, size)
        batch.team.run(call, parts_of(batch.columns, size), batch.columns * cost)
