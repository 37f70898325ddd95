"""Every distance by the definition, with a centre in each lane. It needs no preparation."""

from functools import singledispatch

from swiftcluster.kernels.machine.language import Array, Kernel, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY, SUSPECT_SQUARE, Rows, inspect_row, known, value_at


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


@Kernel
def assign_directly(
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
