"""Column statistics of dense rows, and converting the rows for clustering."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    doubles,
    evens,
    load,
    load_some,
    local,
    odds,
    root,
    select,
    store,
    store_some,
    total,
)
from swiftcluster.compiler.team import Team
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.layouts import (
    FEW,
    PLAIN,
)
from swiftcluster.cpu.rows import Rows, read, rows_of
from swiftcluster.numeric import Array, parts_of, rounded_up

# The same on every CPU, and nothing here is fused: a saved model prepares rows to the same bits.
WIDTH = 8
ORIGINS, WEIGHTS, MEANS, SQUARES, LINES = 0, 1, 2, 3, 4
TILE_ROWS = 256
_TINY, _MAGNIFIER = 1e-200, 2.0**600
_UNUSED = np.zeros(1)
_CELLS_IN_PART = 1 << 18  # Enough that threads seldom fault in the same huge page.


@Kernel.for_cases(FEW, PLAIN, GENERAL)
def add_moments(
    rows: Rows, weights: Array, weighted: int, out: Array, padded: int, size: int, part: int
) -> None:
    """West's update of each column's weight, mean and squares, skipping NaN.

    Means are kept from the column's first value, so that a large offset costs no digits.
    """
    peak = doubles(0, WIDTH)
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        weight = weights[row] if weighted else 1.0
        for column in range(0, rows.columns, WIDTH):
            at = part * LINES * padded + column
            values = doubles(read(rows, row, column, WIDTH), WIDTH)
            peak = select(abs(values) > peak, abs(values), peak)
            added = select(values == values, doubles(weight, WIDTH), 0)
            before = load(out, at + WEIGHTS * padded, WIDTH)
            origins = select(before > 0, load(out, at + ORIGINS * padded, WIDTH), values)
            means, after = load(out, at + MEANS * padded, WIDTH), before + added
            share = added / select(after > 0, after, 1)
            step = select(added > 0, values - origins - means, 0)
            squares = load(out, at + SQUARES * padded, WIDTH) + step * step * (share * before)
            store(out, at + ORIGINS * padded, origins)
            store(out, at + WEIGHTS * padded, after)
            store(out, at + MEANS * padded, means + step * share)
            store(out, at + SQUARES * padded, squares)
    if total(select(peak > LARGEST_VALUE, peak, 0)) > 0:
        rows.unusable[0] = 1


class Conversion(Record):
    """What to do to each row. `offsets` and `divisors` are padded to whole vectors."""

    scaled: int
    offsets: Array
    divisors: Array
    normalized: int
    gaps_are_zero: int
    out: Array  # C-ordered.
    lengths: Array  # If normalized: each row's, before that.


@Kernel.for_cases(FEW, PLAIN, GENERAL)
def convert_rows(rows: Rows, how: Conversion, size: int, part: int) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        squares, magnified = doubles(0, WIDTH), doubles(0, WIDTH)
        for column in range(0, rows.columns, WIDTH):
            values = doubles(read(rows, row, column, WIDTH), WIDTH)
            if how.scaled:
                values = values - load(how.offsets, column, WIDTH)
                values = values / load(how.divisors, column, WIDTH)
            if how.gaps_are_zero:
                values = select(values == values, values, 0)
            store_some(how.out, row * rows.columns + column, values, rows.columns - column)
            if how.normalized:
                squares += values * values
                magnified += (values * _MAGNIFIER) * (values * _MAGNIFIER)
        if how.normalized:
            square, factor = total(squares), 1.0
            if not square <= LARGEST_VALUE * LARGEST_VALUE * rows.columns:
                rows.unusable[0] = 1
            if square < _TINY:  # The plain squares have lost digits, or vanished.
                square, factor = total(magnified), _MAGNIFIER
            how.lengths[row] = root(square) / factor
            if square > 0:
                length = root(square)
                for column in range(0, rows.columns, WIDTH):
                    at, left = row * rows.columns + column, rows.columns - column
                    values = load_some(how.out, at, 1, left, WIDTH)
                    store_some(how.out, at, values * factor / length, left)


@inline
def _unshuffle(source: Any, target: Any) -> None:
    for pair in range(WIDTH // 2):
        target[pair] = evens(source[2 * pair], source[2 * pair + 1])
        target[WIDTH // 2 + pair] = odds(source[2 * pair], source[2 * pair + 1])


@Kernel
def interleave(
    span: Array, starts: Array, columns: int, count: int, out: Array, size: int, part: int
) -> None:
    """Lays out row by row the columns that begin at `starts` in `span`. `count` is at least 8."""
    example = load(span, starts[0], WIDTH)
    one, two = local(example, WIDTH), local(example, WIDTH)
    stop = min(count, (part + 1) * size)
    for first in range(part * size, stop, TILE_ROWS):
        for left in range(0, columns, WIDTH):
            for wanted in range(first, min(stop, first + TILE_ROWS), WIDTH):
                row = min(wanted, count - WIDTH)
                for lane in range(WIDTH):
                    one[lane] = load(span, starts[min(left + lane, columns - 1)] + row, WIDTH)
                _unshuffle(one, two)  # Three times transposes 8 x 8.
                _unshuffle(two, one)
                _unshuffle(one, two)
                for lane in range(WIDTH):
                    store_some(out, (row + lane) * columns + left, two[lane], columns - left)


def partial_moments(values: Array, weights: Array | None, team: Team) -> list[tuple[Array, ...]]:
    """For each run of rows: every column's weight, mean, and squared deviations from that."""
    rows, (count, columns) = rows_of(values), values.shape
    size, padded = max(256, 2 * _CELLS_IN_PART // columns), rounded_up(columns, WIDTH)
    # A spare line keeps two threads' sums out of one cache line.
    out = np.zeros((parts_of(count, size), LINES, padded + WIDTH))
    weighted = weights is not None
    call = add_moments.bind(
        rows, _UNUSED if weights is None else weights, weighted, out, out.shape[2], size
    )
    team.run(call, len(out), count * padded)
    if rows.unusable[0]:
        raise UnusableValueError
    return [
        (totals, np.where(totals, origins + means, 0), squares)
        for origins, totals, means, squares in out[:, :, :columns]
    ]


def converted(
    values: Array,
    team: Team,
    *,
    offsets: Array | None = None,
    divisors: Array | None = None,
    normalized: bool = False,
    gaps_are_zero: bool = False,
) -> tuple[Array, Array]:
    """A C-ordered copy of `(values - offsets) / divisors`, with rows of length 1 if `normalized`.

    With it comes, if `normalized`, the length that each row had.
    """
    rows, (count, columns) = rows_of(values), values.shape
    shifts, scales = np.zeros(columns + WIDTH), np.ones(columns + WIDTH)
    shifts[:columns] = 0 if offsets is None else offsets
    scales[:columns] = 1 if divisors is None else divisors
    how = Conversion(
        scaled=divisors is not None,
        offsets=shifts,
        divisors=scales,
        normalized=bool(normalized),
        gaps_are_zero=bool(gaps_are_zero),
        out=np.empty(values.shape),
        lengths=np.empty(count * normalized),
    )
    size = parts_of(_CELLS_IN_PART, columns)
    team.run(convert_rows.bind(rows, how, size), parts_of(count, size), values.size)
    if rows.unusable[0]:
        raise UnusableValueError
    return how.out, how.lengths


def interleaved(columns: Sequence[Array], threads: int | None) -> Array:
    """Columns of equal length as a matrix in row order, in a type that holds them all."""
    if len(columns) == 1:
        return columns[0][:, None]
    dtype, count = np.result_type(*{column.dtype for column in columns}), len(columns[0])
    small = count < WIDTH or count * len(columns) < _CELLS_IN_PART
    if small or dtype not in (np.float32, np.float64):
        return np.ascontiguousarray(np.array(columns, dtype).T)
    columns = [np.require(column, dtype, ["C", "A"]) for column in columns]
    # A kernel takes no list, so it gets one view across all, of which it reads just the columns.
    addresses = np.array([column.ctypes.data for column in columns])
    starts = (addresses - addresses.min()) // dtype.itemsize
    span = as_strided(columns[starts.argmin()], (starts.max() + count,), writeable=False)
    out = np.empty((count, len(columns)), dtype)
    size = rounded_up(parts_of(_CELLS_IN_PART, len(columns)), TILE_ROWS)
    with Team(threads) as team:
        call = interleave.bind(span, starts, len(columns), count, out, size)
        team.run(call, parts_of(count, size), out.size)
    return out
