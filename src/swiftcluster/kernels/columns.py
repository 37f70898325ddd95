"""Column statistics of dense rows, and converting the rows for clustering."""

from typing import Any

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.rows import LARGEST_VALUE, Rows, read

# The same on every CPU, and nothing here is fused: a saved model prepares rows to the same bits.
WIDTH = 8
ORIGINS, WEIGHTS, MEANS, SQUARES, LINES = 0, 1, 2, 3, 4
TILE_ROWS = 256
_TINY, _MAGNIFIER = 1e-200, 2.0**600


@Kernel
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
    directed: Array  # If normalized: whether each row has a length.


@Kernel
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
            how.directed[row] = 1 if square > 0 else 0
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
