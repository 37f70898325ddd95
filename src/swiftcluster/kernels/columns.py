"""Column statistics of dense rows, and converting the rows for clustering."""

from swiftcluster.kernels.machine.language import Array, Kernel, Record
from swiftcluster.kernels.machine.simd import (
    doubles,
    load,
    load_some,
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
