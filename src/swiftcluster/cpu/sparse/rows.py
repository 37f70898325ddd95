"""Rows in compressed sparse row form: their versions of the helpers that touch a row's values."""

# Kernels take either kind of record, but the two share no base class.
# mypy: disable-error-code="misc, arg-type"

from typing import Annotated, Any

from swiftcluster.compiler.kinds import Choices, Hint
from swiftcluster.compiler.language import Kernel, Literal, Record, inline
from swiftcluster.compiler.simd import (
    Vector,
    doubles,
    ints,
    lane_numbers,
    load_some,
    local_ints,
    maximum,
    minimum,
    select,
    smallest,
    store_some,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.cpu.assign.exact import distances_from
from swiftcluster.cpu.assign.few_centers import decided
from swiftcluster.cpu.rows import INFINITY, copy_row, distance, fetch
from swiftcluster.cpu.sums import DELTA_HEAD, add_to_delta
from swiftcluster.numeric import Array

PART = 512
_LONG, _LENGTHS = 30, 32  # Longer rows are not told apart.


class SparseRows(Record):
    values: Array  # Float64, but float32 for Hartigan's moves.
    indices: Array  # Int32, ascending within a row.
    starts: Array  # Int64.
    count: int
    columns: int
    largest: float  # No value is further from 0.
    gaps: Annotated[int, Choices((0,))]
    unusable: Array
    center_norms: Array  # The squared length of each centre that was last measured from,
    center_lows: Array  # and what rounding took from it.


# A squared distance is the sum over a row's stored columns, plus the centre's squared length less
# its part in those columns. Those two may nearly cancel, so each is kept to twice float64's digits.
# Both are added in column order with nothing fused: a row that equals the centre is at exactly 0.


@inline
def _with_square(high: Any, low: Any, value: Any) -> tuple[Any, Any]:
    """Adds a square to a sum, and what that rounds away to `low` (Knuth's two-sum)."""
    square = value * value
    summed = high + square
    part = summed - high
    return summed, low + ((high - (summed - part)) + (square - part))


@distance.register
def _distance(rows: SparseRows, row: int, centers: Array, center: int) -> float:
    squares, high, low = 0.0, 0.0, 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        value = centers[center * rows.columns + rows.indices[at]]
        squares += (rows.values[at] - value) * (rows.values[at] - value)
        high, low = _with_square(high, low, value)
    rest = (rows.center_norms[center] - high) + (rows.center_lows[center] - low)
    return squares + max(rest, 0.0)


@decided.register
def _decided(rows: SparseRows, row: int, centers: Array, first: int, count: int, guess: int) -> int:
    return guess


@inline
def exact_squares(
    rows: SparseRows, row: int, by_column: Array, groups: int, first: int, lanes: Literal
) -> Vector:
    """`distance`, lane by lane."""
    squares = high = low = doubles(0, lanes)
    for at in range(rows.starts[row], rows.starts[row + 1]):
        values = load_some(by_column, rows.indices[at] * groups + first, 1, groups - first, lanes)
        squares += (rows.values[at] - values) * (rows.values[at] - values)
        high, low = _with_square(high, low, values)
    high = load_some(rows.center_norms, first, 1, groups - first, lanes) - high
    squares += maximum(
        high + (load_some(rows.center_lows, first, 1, groups - first, lanes) - low), 0
    )
    return select(lane_numbers(lanes) < groups - first, squares, INFINITY)


@distances_from.register
def _distances_from(
    rows: SparseRows, row: int, by_column: Array, groups: int, first: int
) -> Vector:
    return exact_squares(rows, row, by_column, groups, first, LANES)


@inline
def dots_with(
    rows: SparseRows, row: int, by_column: Array, width: int, first: int, lanes: Literal
) -> Vector:
    """The row's dot products with the points from `first` on; `by_column` is m x `width`."""
    dots = load_some(by_column, 0, 1, 0, lanes)
    for at in range(rows.starts[row], rows.starts[row + 1]):
        values = load_some(by_column, rows.indices[at] * width + first, 1, width - first, lanes)
        dots += values * rows.values[at]  # The next can start sooner than after a fused step.
    return dots


@inline
def by_length(rows: SparseRows, start: int, stop: int, listed: Array) -> None:
    """Lists up to `PART` rows, less `start`, so that the CPU can foresee where each one ends."""
    places = local_ints(_LENGTHS)
    for length in range(_LENGTHS):
        places[length] = 0
    for row in range(start, stop):
        places[min(rows.starts[row + 1] - rows.starts[row], _LONG) + 1] += 1
    for length in range(_LONG):
        places[length + 1] += places[length]
    for row in range(start, stop):
        length = min(rows.starts[row + 1] - rows.starts[row], _LONG)
        listed[places[length]] = row - start
        places[length] += 1


@inline
def first_of(groups: Vector, scores: Vector) -> int:
    """The lowest of the groups that have the least score."""
    return smallest(select(scores == smallest(scores), groups, 1 << 30))


@fetch.register
def _fetch(rows: SparseRows, row: int, most: int) -> None:
    pass


@copy_row.register
def _copy_row(rows: SparseRows, row: int, out: Array, place: int) -> None:
    for column in range(0, rows.columns, DOUBLE_LANES):
        at = place * rows.columns + column
        store_some(out, at, doubles(0, DOUBLE_LANES), rows.columns - column)
    high, low = 0.0, 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        out[place * rows.columns + rows.indices[at]] = rows.values[at]
        high, low = _with_square(high, low, rows.values[at])
    rows.center_norms[place], rows.center_lows[place] = high, low


@add_to_delta.register
def _add_to_delta(
    rows: SparseRows, row: int, weight: float, centers: Array, group: int, deltas: Array, at: int
) -> Vector:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        deltas[at + DELTA_HEAD + rows.indices[entry]] += weight * rows.values[entry]
    squared = distance(rows, row, centers, group)
    return select(lane_numbers(DELTA_HEAD) == 0, squared, doubles(0, DELTA_HEAD))


@inline
def norm(rows: SparseRows, row: int) -> float:
    squares = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        squares += rows.values[at] * rows.values[at]
    return squares


@Kernel.for_cases([{"groups": 2, "lanes": 2}, {"lanes": DOUBLE_LANES}])
def transpose_centers(
    rows: SparseRows,
    centers: Array,
    groups: Hint,
    by_column: Array,
    lanes: Annotated[int, Choices((2, DOUBLE_LANES))],
    part: int,
) -> None:
    """Lays a vector of centres out column by column, and measures their squared lengths."""
    first, columns = part * lanes, rows.columns
    high = low = doubles(0, lanes)
    for column in range(columns):
        values = load_some(centers, first * columns + column, columns, groups - first, lanes)
        store_some(by_column, column * groups + first, values, groups - first)
        high, low = _with_square(high, low, values)
    store_some(rows.center_norms, first, high, groups - first)
    store_some(rows.center_lows, first, low, groups - first)


@inline
def _screened(rows: SparseRows, row: int, by_column: Array, groups: int, lanes: Literal) -> int:
    """The nearest centre by |c|^2 - 2 x.c, or -1 for a close call.

    With j stored values, that and `distance` each err by at most 2j + 8 roundings of |c|^2 + |x|^2.
    A centre near enough to matter has |c|^2 below a few times |x|^2 and the winner's together.
    """
    least = second = doubles(INFINITY, lanes)
    nearest = ints(0, lanes)
    for first in range(0, groups, lanes):
        scores = load_some(rows.center_norms, first, 1, groups - first, lanes)
        scores += load_some(rows.center_lows, first, 1, groups - first, lanes)
        scores -= 2 * dots_with(rows, row, by_column, groups, first, lanes)
        scores = select(lane_numbers(lanes) < groups - first, scores, INFINITY)
        nearest = select(scores < least, lane_numbers(lanes) + first, nearest)
        least, second = minimum(least, scores), minimum(second, maximum(least, scores))
    winner, stored = first_of(nearest, least), rows.starts[row + 1] - rows.starts[row]
    norms = rows.center_norms[winner] + stored * rows.largest * rows.largest
    doubt = (stored + 4) * 1e-14 * norms + 1e-300
    clear = smallest(select(nearest == winner, second, least)) > smallest(least) + doubt
    return winner if clear else -1


@Kernel.for_cases([{"groups": 2, "lanes": 2}, {"lanes": LANES}])
def assign_by_dots(
    rows: SparseRows,
    by_column: Array,
    groups: Hint,
    labels: Array,
    lanes: Annotated[int, Choices((2, LANES))],
    size: int,
    part: int,
) -> None:
    listed, start, stop = local_ints(PART), part * size, min(rows.count, (part + 1) * size)
    by_length(rows, start, stop, listed)
    for place in range(stop - start):
        row = start + listed[place]
        label = _screened(rows, row, by_column, groups, lanes)
        if label < 0:
            label, best = 0, INFINITY
            for first in range(0, groups, lanes):
                squares = exact_squares(rows, row, by_column, groups, first, lanes)
                if smallest(squares) < best:
                    label, best = first_of(lane_numbers(lanes) + first, squares), smallest(squares)
        labels[row] = label


@Kernel
def copy_entries(rows: SparseRows, chosen: Array, out: SparseRows, size: int, part: int) -> None:
    """Fills `out`, which has its `starts`, with the chosen rows."""
    for place in range(part * size, min(out.count, (part + 1) * size)):
        shift, stop = rows.starts[chosen[place]] - out.starts[place], out.starts[place + 1]
        for at in range(out.starts[place], stop, LANES):
            left = stop - at
            store_some(out.values, at, load_some(rows.values, at + shift, 1, left, LANES), left)
            store_some(out.indices, at, load_some(rows.indices, at + shift, 1, left, LANES), left)


@Kernel
def mark_columns(indices: Array, used: Array, count: int, size: int, part: int) -> None:
    for at in range(part * size, min(count, (part + 1) * size)):
        used[indices[at]] = 1


@Kernel
def sum_columns(rows: SparseRows, out: Array, start: int, stop: int) -> None:
    """Adds some stored values, and their squares, to `out`, which is m x 2."""
    for at in range(start, stop):
        out[2 * rows.indices[at]] += rows.values[at]
        out[2 * rows.indices[at] + 1] += rows.values[at] * rows.values[at]
