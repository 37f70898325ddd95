"""The frame: an origin and a unit that bring typical rows near 0 and 1, where narrow numbers work.

Any frame gives the same groups. A poor one only sends more rows to the exact recheck.
"""

import math

import numpy as np

from swiftcluster.compiler.kinds import AnyArray
from swiftcluster.compiler.language import Kernel, Record
from swiftcluster.compiler.simd import load_some, local, multiply_add, store_some
from swiftcluster.compiler.target import DOUBLE_LANES
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.layouts import (
    WITH_GAPS,
)
from swiftcluster.cpu.rows import INFINITY, Rows, distance, known, read
from swiftcluster.numeric import Array

_SAMPLE = 64
_SCATTER = 2654435761  # A prime, so that the sample does not follow a period in the rows.


class Frame(Record):
    """A value's framed form is `(value - origin) * unit`."""

    origin: AnyArray
    unit: float  # A power of two, so that scaling is exact.


@Kernel.for_cases(WITH_GAPS, GENERAL)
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


def frame_of(rows: Rows) -> Frame:
    origin, spread = np.zeros(rows.columns), np.empty(1)
    locate(rows, origin, spread)
    if not 0 <= spread[0] < math.inf:
        origin[:], spread[0] = 0, 1
    narrow = not rows.scaled and (rows.values.itemsize <= 2 or rows.values.dtype == np.float32)
    # The limits keep the unit itself, and underflow in the definition, within range.
    limit = 100 if narrow else 450
    exponent = max(-limit, min(limit, -(math.frexp(spread[0])[1] // 2)))
    return Frame(origin=origin.astype(np.float32) if narrow else origin, unit=2.0**exponent)
