"""Groups of sparse rows as their sums, so that adding a row touches only the row's columns."""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    doubles,
    ints,
    lane_numbers,
    load,
    local_ints,
    mask_bits,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.compiler.team import part_size
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.cpu.sparse.block import CELLS_AT_ONCE, SparseBlock, dots_part
from swiftcluster.cpu.sparse.rows import PART, SparseRows, by_length, dots_with, first_of, norm
from swiftcluster.numeric import Array, parts_of, rounded_up


class Sums(Record):
    groups: int
    width: int  # `groups`, rounded up to whole vectors.
    by_column: Array
    norms: Array  # The squared length of each sum.
    weights: Array


_CANCELLED = 1e-8  # Distances this far below the squared lengths have lost half their digits.


@inline
def add_row(rows: SparseRows, sums: Sums, row: int, group: int, weight: float) -> None:
    growth = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        cell, added = rows.indices[at] * sums.width + group, weight * rows.values[at]
        growth += added * (2 * sums.by_column[cell] + added)
        sums.by_column[cell] += added
    sums.norms[group] += growth
    sums.weights[group] += weight


@Kernel
def add_rows(
    rows: SparseRows, sums: Sums, labels: Array, weights: Array, start: int, stop: int
) -> None:
    for row in range(start, stop):
        add_row(rows, sums, row, labels[row], weights[row])


@Kernel
def find_means(
    rows: SparseRows, sums: Sums, shares: Array, labels: Array, out: Array, size: int, part: int
) -> None:
    """Each row's nearest mean. `out` gets its squared distance, and that mean's squared length."""
    listed, start, stop = local_ints(PART), part * size, min(rows.count, (part + 1) * size)
    by_length(rows, start, stop, listed)
    for place in range(stop - start):
        row = start + listed[place]
        least, nearest = doubles(INFINITY, LANES), ints(0, LANES)
        for first in range(0, sums.groups, LANES):
            dots = dots_with(rows, row, sums.by_column, sums.width, first, LANES)
            share, groups = load(shares, first, LANES), lane_numbers(LANES) + first
            scores = (load(sums.norms, first, LANES) * share - 2 * dots) * share
            nearer = (scores < least) & (groups < sums.groups)
            least, nearest = select(nearer, scores, least), select(nearer, groups, nearest)
        labels[row] = group = first_of(nearest, least)
        out[row] = smallest(least) + norm(rows, row)
        out[rows.count + row] = sums.norms[group] * shares[group] * shares[group]


@Kernel
def clear_sums(sums: Sums, cleared: Array, columns: int, size: int, part: int) -> None:
    for first in range(0, sums.width, DOUBLE_LANES):
        chosen = load(cleared, first, DOUBLE_LANES) != 0
        if mask_bits(chosen):
            for column in range(part * size, min(columns, (part + 1) * size)):
                at = column * sums.width + first
                store(sums.by_column, at, select(chosen, 0, load(sums.by_column, at, DOUBLE_LANES)))


def new_sums(groups: int, columns: int, lanes: int, dtype: type) -> Sums:
    width = rounded_up(groups, lanes)
    by_column = allocate(columns * width, dtype).reshape(columns, width)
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
