"""Describing NumPy arrays to kernels."""

import math

import numpy as np

from swiftcluster.kernels.frame import Frame, locate
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.rows import FEW_COLUMNS, Rows

UNLIMITED = 1 << 62  # An allowance that never runs out.
_ADJACENT = Constant(1)
_FLAGS = Constant(0), Constant(1)
_CACHE_LINE = 64
_LINES = {size: Constant(_CACHE_LINE // size) for size in (1, 2, 4, 8)}
_HUGE_PAGE = 1 << 21
_SMALL_COUNT = 2048


class UnusableValueError(ValueError):
    """A kernel met a value that is not finite, or too large. The caller knows how to name it."""


def rows_of(values: Array, gaps: bool = False) -> Rows:
    count, columns = values.shape
    row_step, column_step = values.strides
    size, few = values.itemsize, columns <= FEW_COLUMNS
    return Rows(
        values=values,
        count=count,
        columns=Constant(columns) if few else columns,
        few=_FLAGS[few],
        row_step=Constant(columns) if few and row_step == columns * size else row_step // size,
        column_step=_ADJACENT if column_step == size or columns == 1 else column_step // size,
        line=_LINES[size],
        gaps=_FLAGS[gaps],
        unusable=np.zeros(1, np.int32),
    )


def frame_of(rows: Rows) -> Frame:
    origin, spread = np.zeros(rows.columns), np.empty(1)
    locate(rows, origin, spread)
    if not 0 <= spread[0] < math.inf:
        origin[:], spread[0] = 0, 1
    narrow = rows.values.itemsize <= 2 or rows.values.dtype == np.float32
    # The limits keep the unit itself, and underflow in the definition, within range.
    limit = 100 if narrow else 450
    exponent = max(-limit, min(limit, -(math.frexp(spread[0])[1] // 2)))
    return Frame(origin=origin.astype(np.float32) if narrow else origin, unit=2.0**exponent)


def distinct_rows(values: Array) -> Array:
    """The places, in order, of the rows that are not copies of earlier ones."""
    whole = np.add(values, 0.0, order="C")  # Adding 0 gives -0.0 the bytes of 0.0.
    as_bytes = whole.view(f"V{whole.shape[1] * whole.itemsize}")
    return np.sort(np.unique(as_bytes, return_index=True)[1])


def room(count: int, dtype: type) -> Array:
    """Uninitialised memory. Unless small it starts on a cache line, so no vector straddles two."""
    if count < _SMALL_COUNT:
        return np.empty(count, dtype)
    size = count * np.dtype(dtype).itemsize
    # Touching fresh memory 4 kB at a time can take longer than a first pass. NumPy asks for huge
    # pages from two of them on, and they are only given on their own boundaries.
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE else _CACHE_LINE
    whole = rounded_up(size, boundary)  # Worth having if the last page is mostly used.
    spare = np.empty((whole if whole - size < boundary // 4 else size) + boundary, np.uint8)
    start = -spare.__array_interface__["data"][0] % boundary
    return spare[start : start + size].view(dtype)


def parts_of(count: int, size: int) -> int:
    return -(-count // size)


def rounded_up(count: int, size: int) -> int:
    return -(-count // size) * size


def part_size(cost: float, step: int = 1) -> int:
    """How many items of this cost, in nanoseconds, make a part that is worth handing out."""
    return rounded_up(int(20_000 / cost) + 1, step)
