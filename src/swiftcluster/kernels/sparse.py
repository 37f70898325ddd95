"""Rows in compressed sparse row form: their versions of the helpers that touch a row's values."""

# Kernels take either kind of record, but the two share no base class.
# mypy: disable-error-code="misc, arg-type"

from typing import Any

from swiftcluster.kernels.direct import distances_from
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
    Vector,
    doubles,
    floats,
    lane_numbers,
    load,
    load_some,
    maximum,
    minimum,
    multiply_add,
    select,
    store_some,
)
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES, TILE_ROWS
from swiftcluster.kernels.rows import INFINITY, LARGEST_VALUE, copy_row, distance, fetch
from swiftcluster.kernels.seeding import (
    MOST_CANDIDATES,
    VECTORS,
    bar,
    prepare_slice,
    score_rows,
    take_candidates,
)
from swiftcluster.kernels.tally import DRAFT_HEAD, enter_row


class SparseRows(Record):
    values: Array  # Float64.
    indices: Array  # Ascending within a row.
    starts: Array
    count: int
    columns: int
    gaps: int  # Always 0.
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


@distances_from.register
def _distances_from(
    rows: SparseRows, row: int, by_column: Array, groups: int, first: int
) -> Vector:
    squares = high = low = doubles(0, LANES)
    for at in range(rows.starts[row], rows.starts[row + 1]):
        values = load_some(by_column, rows.indices[at] * groups + first, 1, groups - first, LANES)
        squares += (rows.values[at] - values) * (rows.values[at] - values)
        high, low = _with_square(high, low, values)
    high = load_some(rows.center_norms, first, 1, groups - first, LANES) - high
    squares += maximum(
        high + (load_some(rows.center_lows, first, 1, groups - first, LANES) - low), 0
    )
    return select(lane_numbers(LANES) < groups - first, squares, INFINITY)


@fetch.register
def _fetch(rows: SparseRows, row: int) -> None:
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


@enter_row.register
def _enter_row(
    rows: SparseRows, row: int, weight: float, centers: Array, group: int, drafts: Array, at: int
) -> Vector:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        drafts[at + DRAFT_HEAD + rows.indices[entry]] += weight * rows.values[entry]
    squared = distance(rows, row, centers, group)
    return select(lane_numbers(DRAFT_HEAD) == 0, squared, doubles(0, DRAFT_HEAD))


@inline
def norm(rows: SparseRows, row: int) -> float:
    squares = 0.0
    for at in range(rows.starts[row], rows.starts[row + 1]):
        squares += rows.values[at] * rows.values[at]
        if not abs(rows.values[at]) <= LARGEST_VALUE:
            rows.unusable[0] = 1
    return squares


@Kernel
def transpose_centers(
    rows: SparseRows, centers: Array, groups: int, by_column: Array, part: int
) -> None:
    """Lays a vector of centres out column by column, and measures their squared lengths."""
    first, columns = part * DOUBLE_LANES, rows.columns
    high = low = doubles(0, DOUBLE_LANES)
    for column in range(columns):
        values = load_some(centers, first * columns + column, columns, groups - first, DOUBLE_LANES)
        store_some(by_column, column * groups + first, values, groups - first)
        high, low = _with_square(high, low, values)
    store_some(rows.center_norms, first, high, groups - first)
    store_some(rows.center_lows, first, low, groups - first)


class SparseScreen(Record):
    """The candidates of a round of k-means++, column by column."""

    rows: SparseRows
    unit: float
    worst: Array
    norms: Array  # Of the rows.
    table: Array
    candidate_norms: Array
    candidates: Array  # Those now in the table.


@prepare_slice.register
def _prepare_slice(screen: SparseScreen, rows: SparseRows, start: int, stop: int) -> float:
    for row in range(start, stop):
        screen.norms[row] = norm(rows, row)
    return 0.0


@bar.register
def _bar(screen: SparseScreen, row: int, squared: float) -> float:
    return (squared * 1.00001 + screen.norms[row] * 1e-9) * screen.unit * screen.unit + 1e-30


@take_candidates.register
def _take_candidates(screen: SparseScreen, rows: SparseRows, candidates: Array, count: int) -> None:
    for lane in range(MOST_CANDIDATES):
        old, new = screen.candidates[lane], candidates[min(lane, count - 1)]
        for at in range(rows.starts[old], rows.starts[old + 1]):
            screen.table[rows.indices[at] * MOST_CANDIDATES + lane] = 0
        for at in range(rows.starts[new], rows.starts[new + 1]):
            screen.table[rows.indices[at] * MOST_CANDIDATES + lane] = rows.values[at]
        screen.candidates[lane], screen.candidate_norms[lane] = new, screen.norms[new]


@score_rows.register
def _score_rows(screen: SparseScreen, listed: Array, first: int, scores: Array) -> None:
    rows = screen.rows
    for cell in range(TILE_ROWS * VECTORS):
        row, lane = listed[first + cell // VECTORS], cell % VECTORS * LANES
        dots = doubles(0, LANES)
        for at in range(rows.starts[row], rows.starts[row + 1]):
            values = load(screen.table, rows.indices[at] * MOST_CANDIDATES + lane, LANES)
            dots = multiply_add(values, rows.values[at], dots)
        squares = load(screen.candidate_norms, lane, LANES) + screen.norms[row] - 2 * dots
        scores[cell] = floats(minimum(squares * screen.unit * screen.unit, 1e37), LANES)
