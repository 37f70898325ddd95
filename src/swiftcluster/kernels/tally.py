"""Running sums for each group, corrected for the rows whose label has changed."""

from functools import singledispatch

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
    Vector,
    doubles,
    evens,
    lane_numbers,
    load,
    load_some,
    local_ints,
    mask_bits,
    multiply_add,
    odds,
    select,
    store,
    store_chosen,
    store_some,
    total,
)
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.rows import WHOLE_ROW, Rows, fetch, known, read

# A draft holds one segment's corrections to a group: four counts, four lanes of squares, sums.
_WEIGHT, _SIZE, _MEMBERS, _MOVES, _SQUARES, DRAFT_HEAD = 0, 1, 2, 3, 4, 8
_RUN = 8192
_ROOM = _RUN + LANES
_AHEAD = 16
# A sum that has shrunk this far below its peak has lost that many digits, and is counted afresh.
_CANCELLED = 1e-4
_GROSS_SHARE = 1e-2  # Far from the origin, this keeps running squares to about nine digits.

# The rows of `Books.totals`.
WEIGHTS, SQUARES, SIZES, MEMBERS, MOVES, PEAK_WEIGHTS, PEAK_SQUARES, STALE = range(8)


class Books(Record):
    """The tally of a block. Segments have their own drafts, so threads never change a bit."""

    labels: Array  # Padded to whole vectors.
    counted: Array  # The group under which each row stands in the sums, or -1.
    weights: Array
    weighted: int
    groups: int
    gaps: int
    sums: Array  # A padded line for each group; with gaps, then the weight that each column has.
    totals: Array
    drafts: Array
    draft_width: int
    segments: int
    segment_rows: int


@inline
def padded(columns: int) -> int:
    return columns + DRAFT_HEAD - 1 & -DRAFT_HEAD


@inline
@singledispatch
def enter_row(
    rows: Rows, row: int, weight: float, centers: Array, group: int, drafts: Array, at: int
) -> Vector:
    """Adds a row's weighted values to the draft at `at`. Gives its squared distance, in lanes."""
    squares = doubles(0, DRAFT_HEAD)
    for column in range(0, rows.columns, DRAFT_HEAD):
        values = doubles(read(rows, row, column, DRAFT_HEAD), DRAFT_HEAD)
        left, sums = rows.columns - column, at + DRAFT_HEAD + column
        if rows.gaps:
            weights = sums + padded(rows.columns)
            present = select(values == values, doubles(weight, DRAFT_HEAD), 0)
            store(drafts, weights, load(drafts, weights, DRAFT_HEAD) + present)
        difference = values - load_some(centers, group * rows.columns + column, 1, left, DRAFT_HEAD)
        values, difference = known(rows, values), known(rows, difference)
        squares = multiply_add(difference, difference, squares)
        store(drafts, sums, multiply_add(values, weight, load(drafts, sums, DRAFT_HEAD)))
    return squares


@inline
def _enter(
    rows: Rows, books: Books, centers: Array, segment: int, row: int, group: int, sign: float
) -> None:
    weight = books.weights[row] if books.weighted else 1.0
    at = (segment * books.groups + group) * books.draft_width
    squares = enter_row(rows, row, sign * weight, centers, group, books.drafts, at)
    lane, matters = lane_numbers(DRAFT_HEAD), 1.0 if weight > 0 else 0.0
    counts = select(lane == _WEIGHT, sign * weight, doubles(sign, DRAFT_HEAD))
    counts = select(lane == _MEMBERS, sign * matters, select(lane == _MOVES, matters, counts))
    squares = (evens(squares, squares) + odds(squares, squares)) * (sign * weight)
    head = select(lane < _SQUARES, counts, squares)
    store(books.drafts, at, load(books.drafts, at, DRAFT_HEAD) + head)


@Kernel
def draft_moves(rows: Rows, books: Books, centers: Array, segment: int) -> None:
    moved = local_ints(_ROOM)
    stop = min(rows.count, (segment + 1) * books.segment_rows)
    for first in range(segment * books.segment_rows, stop, _RUN):
        count = 0
        for at in range(first, min(first + _RUN, stop), LANES):
            differs = load(books.labels, at, LANES) != load(books.counted, at, LANES)
            count += store_chosen(moved, count, lane_numbers(LANES) + (at - first), differs)
        for move in range(min(count, _AHEAD)):
            fetch(rows, first + moved[move], WHOLE_ROW)
        for move in range(count):
            fetch(rows, first + moved[min(move + _AHEAD, count - 1)], WHOLE_ROW)
            row = first + moved[move]
            if books.counted[row] >= 0:
                _enter(rows, books, centers, segment, row, books.counted[row], -1.0)
            _enter(rows, books, centers, segment, row, books.labels[row], 1.0)
            books.counted[row] = books.labels[row]


@inline
def _shift_of_squares(
    books: Books, columns: int, before: Array, after: Array, group: int
) -> tuple[float, float]:
    """What moving a centre adds to its rows' squared distances, and the size of what cancels."""
    weights = doubles(books.totals[WEIGHTS * books.groups + group], DOUBLE_LANES)
    shift, line = doubles(0, DOUBLE_LANES), group * (books.draft_width - DRAFT_HEAD)
    gross = shift
    for column in range(0, columns, DOUBLE_LANES):
        at, left = group * columns + column, columns - column
        old = load_some(before, at, 1, left, DOUBLE_LANES)
        new = load_some(after, at, 1, left, DOUBLE_LANES)
        if books.gaps:
            weights = load(books.sums, line + padded(columns) + column, DOUBLE_LANES)
        sums = load(books.sums, line + column, DOUBLE_LANES)
        shift = multiply_add(new - old, multiply_add(new + old, weights, -2 * sums), shift)
        gross += abs((new - old) * sums)
    return total(shift), total(gross)


@Kernel
def post_drafts(
    books: Books, columns: int, before: Array, after: Array, size: int, part: int
) -> None:
    """Adds the drafts to the totals in segment order, and clears them."""
    totals, groups, drafts = books.totals, books.groups, books.drafts
    width = books.draft_width - DRAFT_HEAD
    for group in range(part * size, min(groups, (part + 1) * size)):
        squares = totals[SQUARES * groups + group]
        peak = max(squares, totals[PEAK_SQUARES * groups + group])
        running = totals[MEMBERS * groups + group] != 0
        if running:
            shift, gross = _shift_of_squares(books, columns, before, after, group)
            squares, peak = squares + shift, max(peak, _GROSS_SHARE * gross)
        peak = max(peak, squares)
        counts = doubles(0, DRAFT_HEAD)
        for segment in range(books.segments):
            at = (segment * groups + group) * books.draft_width
            counts += load(drafts, at, DRAFT_HEAD)
            if drafts[at + _MOVES] != 0:
                for column in range(0, width, DOUBLE_LANES):
                    added = load(drafts, at + DRAFT_HEAD + column, DOUBLE_LANES)
                    added += load(books.sums, group * width + column, DOUBLE_LANES)
                    store(books.sums, group * width + column, added)
                    store(drafts, at + DRAFT_HEAD + column, doubles(0, DOUBLE_LANES))
            store(drafts, at, doubles(0, DRAFT_HEAD))
        squares += total(select(lane_numbers(DRAFT_HEAD) < _SQUARES, 0, counts))
        weight = totals[WEIGHTS * groups + group] + counts[_WEIGHT]
        heaviest = max(weight, totals[PEAK_WEIGHTS * groups + group])
        totals[WEIGHTS * groups + group], totals[PEAK_WEIGHTS * groups + group] = weight, heaviest
        totals[SQUARES * groups + group], totals[PEAK_SQUARES * groups + group] = squares, peak
        totals[SIZES * groups + group] += counts[_SIZE]
        totals[MEMBERS * groups + group] += counts[_MEMBERS]
        totals[MOVES * groups + group] = counts[_MOVES]
        cancelled = squares < _CANCELLED * peak or weight < _CANCELLED * heaviest
        if books.gaps and running and counts[_MOVES]:  # A column may have lost all its values.
            for at in range(group * width + width // 2, (group + 1) * width, DOUBLE_LANES):
                weights = load(books.sums, at, DOUBLE_LANES)
                cancelled |= mask_bits((weights != 0) & (weights < _CANCELLED * heaviest)) != 0
        totals[STALE * groups + group] = 1.0 if cancelled else 0.0


@Kernel
def forget_stale(books: Books, count: int, size: int, part: int) -> None:
    """Marks the rows of stale groups as not counted."""
    for row in range(part * size, min(count, (part + 1) * size)):
        if books.totals[STALE * books.groups + books.labels[row]]:
            books.counted[row] = -1


@Kernel
def divide(
    sums: Array,
    totals: Array,
    centers: Array,
    means: Array,
    groups: int,
    columns: int,
    gaps: int,
    size: int,
    part: int,
) -> None:
    """Each group's mean, or its centre where it has no values."""
    for group in range(part * size, min(groups, (part + 1) * size)):
        weight = totals[WEIGHTS * groups + group] if totals[MEMBERS * groups + group] else 0.0
        weights, line = doubles(weight, DOUBLE_LANES), group * padded(columns) * (1 + gaps)
        for column in range(0, columns, DOUBLE_LANES):
            at, left = group * columns + column, columns - column
            if gaps and weight:
                weights = load(sums, line + padded(columns) + column, DOUBLE_LANES)
            mean = load(sums, line + column, DOUBLE_LANES) / weights
            if gaps or not weight:
                center = load_some(centers, at, 1, left, DOUBLE_LANES)
                mean = select(weights > 0, mean, center)
            store_some(means, at, mean, left)
