"""How widely a block's rows are spread."""

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import UnusableValueError, part_size, parts_of
from swiftcluster.kernels.rows import LARGEST_VALUE
from swiftcluster.kernels.spread import sum_deviations

_MOST_PARTS = 256


def mean_variance(block: Block) -> float:
    """The mean of the columns' variances, weights aside. It reads, and so checks, every value."""
    count, columns, cost = block.count, block.columns, 1 + block.columns / 8
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(block.values, np.ndarray):
            size = max(part_size(cost), parts_of(count, _MOST_PARTS), 256)
            out = np.zeros((parts_of(count, size), 2, columns))
            # Measuring from one of the rows keeps a large offset from cancelling the digits.
            call = sum_deviations.bind(block.rows, block.take(slice(1)), out, size)
            block.team.run(call, len(out), count * cost)
            sums, squares = out.sum(0)
        else:
            sums, squares = block.column_sums()
        variance = (float(squares.sum()) / count - float(np.square(sums / count).sum())) / columns
    if not variance <= 4 * LARGEST_VALUE**2:
        raise UnusableValueError
    return max(variance, 0.0)
