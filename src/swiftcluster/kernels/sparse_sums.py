"""Groups of sparse rows as their sums, so that adding a row touches only the row's columns."""

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.rows import INFINITY
from swiftcluster.kernels.sparse import PART, SparseRows, by_length, dots_with, first_of, norm


class Sums(Record):
    groups: int
    width: int  # `groups`, rounded up to whole vectors.
    by_column: Array
    norms: Array  # The squared length of each sum.
    weights: Array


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
