"""An origin and a unit that bring typical rows near 0 and 1, where narrow numbers work best.

Any frame gives the same groups. A poor one only sends more rows to the exact recheck.
"""

from swiftcluster.kernels.machine.language import Array, Kernel, Record
from swiftcluster.kernels.machine.simd import load_some, local, multiply_add, store_some
from swiftcluster.kernels.machine.target import DOUBLE_LANES
from swiftcluster.kernels.rows import INFINITY, Rows, distance, known, read

_SAMPLE = 64
_SCATTER = 2654435761  # A prime, so that the sample does not follow a period in the rows.


class Frame(Record):
    """A value's framed form is `(value - origin) * unit`."""

    origin: Array
    unit: float  # A power of two, so that scaling is exact.


@Kernel
def locate(rows: Rows, origin: Array, spread: Array) -> None:
    """The mean and mean squared distance of a small sample, with its outliers peeled off."""
    count = min(rows.count, _SAMPLE)
    squares = local(0.0, _SAMPLE)
    for pick in range(count):
        squares[pick] = 0.0
    limit = INFINITY
    for _ in range(8):
        kept, sum_of_squares, largest = 0, 0.0, 0.0
        for pick in range(count):
            if squares[pick] <= limit:
                kept += 1
                for column in range(0, rows.columns, DOUBLE_LANES):
                    left = rows.columns - column
                    mean = load_some(origin, column, 1, left, DOUBLE_LANES) * (kept > 1)
                    values = read(rows, pick * _SCATTER % rows.count, column, DOUBLE_LANES)
                    store_some(
                        origin,
                        column,
                        multiply_add(known(rows, values - mean), 1 / kept, mean),
                        left,
                    )
            else:
                squares[pick] = INFINITY
        for pick in range(count):
            if squares[pick] <= limit:
                squares[pick] = distance(rows, pick * _SCATTER % rows.count, origin, 0)
                sum_of_squares += squares[pick]
                largest = max(largest, squares[pick])
        spread[0] = sum_of_squares / kept
        limit = 12 * spread[0]
        if not largest > limit:
            break
