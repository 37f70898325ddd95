"""Sums of deviations from one point, column by column."""

from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.machine.simd import doubles, load_some, multiply_add, store_some
from swiftcluster.kernels.machine.target import DOUBLE_LANES
from swiftcluster.kernels.rows import Rows, read

_RUN = 16  # Rows for which a column's sums stay in registers.


@Kernel
def sum_deviations(rows: Rows, origin: Array, out: Array, size: int, part: int) -> None:
    """Adds to the part's two rows of `out` the deviations from `origin`, and their squares."""
    stop = min(rows.count, (part + 1) * size)
    for first in range(part * size, stop, _RUN):
        for column in range(0, rows.columns, DOUBLE_LANES):
            at, left = 2 * part * rows.columns + column, rows.columns - column
            point = load_some(origin, column, 1, left, DOUBLE_LANES)
            sums, squares = doubles(0, DOUBLE_LANES), doubles(0, DOUBLE_LANES)
            for row in range(first, min(first + _RUN, stop)):
                deviation = read(rows, row, column, DOUBLE_LANES) - point
                sums += deviation
                squares = multiply_add(deviation, deviation, squares)
            store_some(out, at, sums + load_some(out, at, 1, left, DOUBLE_LANES), left)
            at += rows.columns
            store_some(out, at, squares + load_some(out, at, 1, left, DOUBLE_LANES), left)
