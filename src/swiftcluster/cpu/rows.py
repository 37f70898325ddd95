"""Reading dense rows, and the one definition of distance."""

from functools import singledispatch
from typing import Any

import numpy as np

from swiftcluster.compiler.kinds import AnyArray, Hint
from swiftcluster.compiler.language import Constant, Kernel, Literal, Record, inline, outline
from swiftcluster.compiler.simd import (
    Vector,
    doubles,
    like,
    load_some,
    multiply_add,
    prefetch,
    select,
    store_some,
    total,
)
from swiftcluster.compiler.target import DOUBLE_LANES
from swiftcluster.compiler.variants import GENERAL, Case, crossed
from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.buffers import CACHE_LINE
from swiftcluster.cpu.layouts import (
    COMPACT,
    FEW,
    FLOATS,
    NO_GAPS,
    PLAIN,
    WITH_GAPS,
    adjacent,
)
from swiftcluster.cpu.layouts import FEW_COLUMNS as FEW_COLUMNS
from swiftcluster.numeric import Array

SUSPECT_SQUARE = LARGEST_VALUE**2 / 4  # A row this far from a centre may hold a larger value.
# To fetch: a row that is read on its own; the start of one among many, which all share the cache.
WHOLE_ROW, ROW_START = 1024, 128
_WIDE = 4 * DOUBLE_LANES
INFINITY = float("inf")
UNLIMITED = 1 << 62  # An allowance for close calls that never runs out.
BY_COLUMN, BY_ROW = 1, 2
_UNSCALED = np.zeros(1)
_ADJACENT = Constant(1)
_FLAGS = Constant(0), Constant(1)
_LINES = {size: Constant(CACHE_LINE // size) for size in (1, 2, 4, 8)}


class Rows(Record):
    """A matrix of any real type, as it lies in memory. Steps count elements."""

    values: AnyArray
    count: int
    columns: Hint
    few: Hint  # Whether `columns` is at most `FEW_COLUMNS`.
    row_step: Hint
    column_step: Hint
    line: Hint  # Elements in a cache line.
    gaps: Hint  # Whether NaN is a missing value, which adds nothing to a distance.
    unusable: Array  # Set to 1 by any kernel that meets a value it cannot measure.
    scaled: Hint  # `BY_COLUMN`, `BY_ROW`, both or 0: how values are scaled as they are read.
    scales: Array  # Each column's offset, then each one's divisor, then each row's length.

    @staticmethod
    def usual_cases(name: str) -> list[Case]:
        return crossed([adjacent(dtype, name) for dtype in FLOATS], NO_GAPS)


def rows_of(values: Array, gaps: bool = False, scaled: int = 0, scales: Array = _UNSCALED) -> Rows:
    count, columns = values.shape
    row_step, column_step = values.strides
    size, few = values.itemsize, columns <= FEW_COLUMNS and not scaled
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
        scaled=scaled or _FLAGS[0],
        scales=scales,
    )


@outline
def _scaled(rows: Rows, row: int, column: int, values: Vector, lanes: Literal) -> Vector:
    """The same operations as `columns.convert_rows`, and so the same bits."""
    scales, left = rows.scales, rows.columns - column
    wide = doubles(values, lanes)
    if rows.scaled & BY_COLUMN:
        divisors = load_some(scales, rows.columns + column, 1, left, lanes)
        wide = (wide - load_some(scales, column, 1, left, lanes)) / select(
            divisors > 0, divisors, 1
        )
    return wide / scales[2 * rows.columns + row] if rows.scaled & BY_ROW else wide


@inline
def read(rows: Rows, row: int, column: int, lanes: Literal) -> Vector:
    """A row's values from `column` on, with zeros past its end."""
    at = row * rows.row_step + column * rows.column_step
    values = load_some(rows.values, at, rows.column_step, rows.columns - column, lanes)
    return like(_scaled(rows, row, column, values, lanes), values) if rows.scaled else values


@inline
def value_at(rows: Rows, row: int, column: int) -> Any:
    at = row * rows.row_step + column * rows.column_step
    value = doubles(load_some(rows.values, at, 1, 1, 1), 1)
    return (_scaled(rows, row, column, value, 1) if rows.scaled else value)[0]


@inline
def known(rows: Rows, values: Vector) -> Vector:
    """`values`, with 0 for what comes of a missing value."""
    return select(values == values, values, 0) if rows.gaps else values


@inline
@singledispatch
def fetch(rows: Rows, row: int, most: int) -> None:
    """Starts bringing up to `most` columns of a row that will soon be read into the cache."""
    last, step = min(rows.columns, most) - 1, rows.line if rows.column_step == 1 else 1
    for column in range(0, last + step, step):
        prefetch(rows.values, row * rows.row_step + min(column, last) * rows.column_step)


@outline
def inspect_row(rows: Rows, row: int) -> None:
    for column in range(rows.columns):
        value = value_at(rows, row, column)
        if abs(value) > LARGEST_VALUE or (value != value and not rows.gaps):
            rows.unusable[0] = 1


@outline
def exact_distance(rows: Rows, row: int, centers: Array, center: int) -> float:
    """The definition: squared differences in float64, added in column order, nothing fused."""
    distance = 0.0
    for column in range(rows.columns):
        difference = value_at(rows, row, column) - centers[center * rows.columns + column]
        if not rows.gaps or difference == difference:
            distance += difference * difference
    return distance


@inline
def is_nearer(rows: Rows, row: int, centers: Array, center: int, other: int) -> bool:
    """The definition of nearest: by `exact_distance`, and on a tie the lower index."""
    one, two = exact_distance(rows, row, centers, center), exact_distance(rows, row, centers, other)
    return one < two or (one == two and center < other)


@inline
def _squares(
    rows: Rows, row: int, centers: Array, center: int, column: int, lanes: Literal
) -> Vector:
    point = load_some(centers, center * rows.columns + column, 1, rows.columns - column, lanes)
    difference = known(rows, read(rows, row, column, lanes) - point)
    return difference * difference


@inline
@singledispatch
def distance(rows: Rows, row: int, centers: Array, center: int) -> Any:
    """The definition up to the order of the sum: within `columns` roundings of it."""
    squares, done = doubles(0, DOUBLE_LANES), rows.columns & -_WIDE
    if done:  # Several running sums, so that the additions do not wait for each other.
        wide = doubles(0, _WIDE)
        for column in range(0, done, _WIDE):
            wide += _squares(rows, row, centers, center, column, _WIDE)
        squares += total(wide) * (1 / DOUBLE_LANES)
    for column in range(done, rows.columns, DOUBLE_LANES):
        squares += _squares(rows, row, centers, center, column, DOUBLE_LANES)
    return total(squares)


@inline
@singledispatch
def copy_row(rows: Rows, row: int, out: Array, place: int) -> None:
    for column in range(0, rows.columns, DOUBLE_LANES):
        values = read(rows, row, column, DOUBLE_LANES)
        store_some(out, place * rows.columns + column, values, rows.columns - column)


@Kernel.for_cases(FEW, PLAIN, COMPACT, WITH_GAPS, GENERAL)
def own_distances(
    rows: Rows, labels: Array, centers: Array, out: Array, size: int, part: int
) -> None:
    """Each row's squared distance to the centre of its group."""
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        out[row] = distance(rows, row, centers, labels[row])


@Kernel.for_cases(WITH_GAPS, GENERAL)
def add_column_squares(
    rows: Rows, labels: Array, weights: Array, means: Array, out: Array, start: int, stop: int
) -> None:
    """Adds to `out`, k x m, some rows' weighted squared deviations from their group's mean."""
    for row in range(start, stop):
        for column in range(0, rows.columns, DOUBLE_LANES):
            at, left = labels[row] * rows.columns + column, rows.columns - column
            mean = load_some(means, at, 1, left, DOUBLE_LANES)
            deviation = known(rows, read(rows, row, column, DOUBLE_LANES) - mean)
            before = load_some(out, at, 1, left, DOUBLE_LANES)
            store_some(out, at, multiply_add(deviation * weights[row], deviation, before), left)


@Kernel
def renumber(labels: Array, numbers: Array, count: int, size: int, part: int) -> None:
    for row in range(part * size, min(count, (part + 1) * size)):
        labels[row] = numbers[labels[row]]
