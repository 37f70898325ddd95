"""The mean variance of a block's columns, to which scikit-learn's `tol` is relative."""

from typing import TYPE_CHECKING, cast

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.simd import doubles, load_some, multiply_add, store_some
from swiftcluster.compiler.target import DOUBLE_LANES
from swiftcluster.compiler.team import part_size
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.layouts import (
    FEW,
    PLAIN,
)
from swiftcluster.cpu.rows import Rows, read
from swiftcluster.numeric import Array, parts_of

if TYPE_CHECKING:
    from swiftcluster.cpu.sparse.block import SparseBlock

_RUN = 16  # Rows for which a column's sums stay in registers.
_MOST_PARTS = 256


@Kernel.for_cases(FEW, PLAIN, GENERAL)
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


def mean_variance(block: CpuBlock) -> float:
    """The mean of the columns' variances, weights aside. It reads, and so checks, every value."""
    count, columns, cost = block.count, block.columns, 1 + block.columns / 8
    with np.errstate(over="ignore", invalid="ignore"):
        if not block.sparse:
            size = max(part_size(cost), parts_of(count, _MOST_PARTS), 256)
            out = np.zeros((parts_of(count, size), 2, columns))
            # Measuring from one of the rows keeps a large offset from cancelling the digits.
            call = sum_deviations.bind(block.rows, block.take(slice(1)), out, size)
            block.team.run(call, len(out), count * cost)
            sums, squares = out.sum(0)
        else:
            sums, squares = cast("SparseBlock", block).column_sums()
        variance = (float(squares.sum()) / count - float(np.square(sums / count).sum())) / columns
    if not variance <= 4 * LARGEST_VALUE**2:
        raise UnusableValueError
    return max(variance, 0.0)
