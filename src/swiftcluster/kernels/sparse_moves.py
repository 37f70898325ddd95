"""Hartigan's moves on sparse rows. A move touches only the row's columns, never a whole centre."""

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
    Vector,
    doubles,
    floats,
    lane_numbers,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    multiply_add,
    root,
    select,
    smallest,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY
from swiftcluster.kernels.sparse import SparseRows


class Sums(Record):
    """Inertia falls as the groups' worth rises: |S|^2 / W for sums S, or |S| if `spherical`."""

    groups: int
    width: int  # `groups`, rounded up to whole vectors.
    spherical: int
    unit: float
    labels: Array
    row_weights: Array
    by_column: Array  # Float32 sums, in the unit.
    norms: Array  # |S|^2
    weights: Array


@inline
def _worth(sums: Sums, norms: Vector, weights: Vector) -> Vector:
    return root(maximum(norms, 0)) if sums.spherical else norms / maximum(weights, 1e-300)


@inline
def _add(rows: SparseRows, sums: Sums, row: int, group: int, weight: float) -> None:
    sums.weights[group] += weight
    for at in range(rows.starts[row], rows.starts[row + 1]):
        cell, added = rows.indices[at] * sums.width + group, weight * rows.values[at] * sums.unit
        sums.norms[group] += added * (2 * sums.by_column[cell] + added)
        sums.by_column[cell] += added


@Kernel
def fill_sums(rows: SparseRows, sums: Sums) -> None:
    for row in range(rows.count):
        _add(rows, sums, row, sums.labels[row], sums.row_weights[row])


@Kernel
def move_rows(rows: SparseRows, sums: Sums, order: Array, start: int, stop: int) -> int:
    """Puts each of the rows `order[start:stop]` where it adds most worth. Counts the moves."""
    moves = 0
    for place in range(start, stop):
        row = order[place]
        own, weight, norm = sums.labels[row], sums.row_weights[row], 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            norm += rows.values[at] * sums.unit * rows.values[at] * sums.unit
        if sums.weights[own] < weight * 1.00001:
            continue
        least, choice = INFINITY, own
        for first in range(0, sums.groups, LANES):
            dots, groups = floats(0, LANES), lane_numbers(LANES) + first
            for at in range(rows.starts[row], rows.starts[row + 1]):
                column = load(sums.by_column, rows.indices[at] * sums.width + first, LANES)
                dots = multiply_add(column, rows.values[at] * sums.unit, dots)
            norms, weights = load(sums.norms, first, LANES), load(sums.weights, first, LANES)
            signed = select(groups == own, -weight, doubles(weight, LANES))
            after = _worth(
                sums, norms + signed * (2 * doubles(dots, LANES) + signed * norm), weights + signed
            )
            gains = after - _worth(sums, norms, weights)
            # Staying gains what leaving would lose, and a little more, against rounding.
            costs = select(groups == own, gains - 1e-6 * weight * norm, 0 - gains)
            costs = select(groups < sums.groups, costs, INFINITY)
            if smallest(costs) < least:
                least = smallest(costs)
                choice = first + lowest_bit(mask_bits(costs == least))
        if choice != own:
            _add(rows, sums, row, own, -weight)
            _add(rows, sums, row, choice, weight)
            sums.labels[row] = choice
            moves += 1
    return moves
