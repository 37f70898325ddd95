"""Incremental sums: a block's tally, corrected for just the rows whose label has changed."""

from functools import singledispatch

import numpy as np

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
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
    total,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.core.centers import same_centers
from swiftcluster.core.tally import MEMBERS, MOVES, SIZES, SQUARES, TOTALS, WEIGHTS, Tally
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.layouts import (
    COMPACT,
    FEW,
    NO_GAPS,
    ONE_COLUMN,
    PIXELS,
    PLAIN,
    WITH_GAPS,
)
from swiftcluster.cpu.rows import WHOLE_ROW, Rows, fetch, known, read
from swiftcluster.numeric import Array, parts_of, rounded_up

# A delta holds one segment's corrections to a group: four counts, four lanes of squares, sums.
_WEIGHT, _SIZE, _MEMBERS, _MOVES, _SQUARES, DELTA_HEAD = 0, 1, 2, 3, 4, 8
_RUN = 8192
_ROOM = _RUN + LANES
_AHEAD = 16
# A sum that has shrunk this far below its peak has lost that many digits, and is counted afresh.
_CANCELLED = 1e-4
_GROSS_SHARE = 1e-2  # Far from the origin, this keeps running squares to about nine digits.

# The rows of `SumState.totals` after those of a tally.
PEAK_WEIGHTS, PEAK_SQUARES, STALE = range(TOTALS, TOTALS + 3)
_MOST_SEGMENTS = 64
_NO_WEIGHTS = np.zeros(1)


class SumState(Record):
    """The tally of a block. Segments have their own deltas, so threads never change a bit."""

    labels: Array  # Padded to whole vectors.
    counted: Array  # The group under which each row stands in the sums, or -1.
    weights: Array
    weighted: int
    groups: int
    gaps: Hint
    sums: Array  # A padded line for each group; with gaps, then the weight that each column has.
    totals: Array
    deltas: Array
    delta_width: int
    segments: int
    segment_rows: int


@inline
def padded(columns: int) -> int:
    return columns + DELTA_HEAD - 1 & -DELTA_HEAD


@inline
@singledispatch
def add_to_delta(
    rows: Rows, row: int, weight: float, centers: Array, group: int, deltas: Array, at: int
) -> Vector:
    """Adds a row's weighted values to the delta at `at`. Gives its squared distance, in lanes."""
    squares = doubles(0, DELTA_HEAD)
    for column in range(0, rows.columns, DELTA_HEAD):
        values = doubles(read(rows, row, column, DELTA_HEAD), DELTA_HEAD)
        left, sums = rows.columns - column, at + DELTA_HEAD + column
        if rows.gaps:
            weights = sums + padded(rows.columns)
            present = select(values == values, doubles(weight, DELTA_HEAD), 0)
            store(deltas, weights, load(deltas, weights, DELTA_HEAD) + present)
        difference = values - load_some(centers, group * rows.columns + column, 1, left, DELTA_HEAD)
        values, difference = known(rows, values), known(rows, difference)
        squares = multiply_add(difference, difference, squares)
        store(deltas, sums, multiply_add(values, weight, load(deltas, sums, DELTA_HEAD)))
    return squares


@inline
def _count_row(
    rows: Rows, state: SumState, centers: Array, segment: int, row: int, group: int, sign: float
) -> None:
    weight = state.weights[row] if state.weighted else 1.0
    at = (segment * state.groups + group) * state.delta_width
    squares = add_to_delta(rows, row, sign * weight, centers, group, state.deltas, at)
    lane, matters = lane_numbers(DELTA_HEAD), 1.0 if weight > 0 else 0.0
    counts = select(lane == _WEIGHT, sign * weight, doubles(sign, DELTA_HEAD))
    counts = select(lane == _MEMBERS, sign * matters, select(lane == _MOVES, matters, counts))
    squares = (evens(squares, squares) + odds(squares, squares)) * (sign * weight)
    head = select(lane < _SQUARES, counts, squares)
    store(state.deltas, at, load(state.deltas, at, DELTA_HEAD) + head)


@Kernel.for_cases(ONE_COLUMN, FEW, PIXELS, PLAIN, COMPACT, WITH_GAPS, GENERAL)
def collect_deltas(rows: Rows, state: SumState, centers: Array, segment: int) -> None:
    moved = local_ints(_ROOM)
    stop = min(rows.count, (segment + 1) * state.segment_rows)
    for first in range(segment * state.segment_rows, stop, _RUN):
        count = 0
        for at in range(first, min(first + _RUN, stop), LANES):
            differs = load(state.labels, at, LANES) != load(state.counted, at, LANES)
            count += store_chosen(moved, count, lane_numbers(LANES) + (at - first), differs)
        for move in range(min(count, _AHEAD)):
            fetch(rows, first + moved[move], WHOLE_ROW)
        for move in range(count):
            fetch(rows, first + moved[min(move + _AHEAD, count - 1)], WHOLE_ROW)
            row = first + moved[move]
            if state.counted[row] >= 0:
                _count_row(rows, state, centers, segment, row, state.counted[row], -1.0)
            _count_row(rows, state, centers, segment, row, state.labels[row], 1.0)
            state.counted[row] = state.labels[row]


@inline
def _shift_of_squares(
    state: SumState, columns: int, before: Array, after: Array, group: int
) -> tuple[float, float]:
    """What moving a centre adds to its rows' squared distances, and the size of what cancels."""
    weights = doubles(state.totals[WEIGHTS * state.groups + group], DOUBLE_LANES)
    shift, line = doubles(0, DOUBLE_LANES), group * (state.delta_width - DELTA_HEAD)
    gross = shift
    for column in range(0, columns, DOUBLE_LANES):
        at, left = group * columns + column, columns - column
        old = load_some(before, at, 1, left, DOUBLE_LANES)
        new = load_some(after, at, 1, left, DOUBLE_LANES)
        if state.gaps:
            weights = load(state.sums, line + padded(columns) + column, DOUBLE_LANES)
        sums = load(state.sums, line + column, DOUBLE_LANES)
        shift = multiply_add(new - old, multiply_add(new + old, weights, -2 * sums), shift)
        gross += abs((new - old) * sums)
    return total(shift), total(gross)


@Kernel.for_cases(NO_GAPS, GENERAL)
def apply_deltas(
    state: SumState, columns: int, before: Array, after: Array, size: int, part: int
) -> None:
    """Adds the deltas to the totals in segment order, and clears them."""
    totals, groups, deltas = state.totals, state.groups, state.deltas
    width = state.delta_width - DELTA_HEAD
    for group in range(part * size, min(groups, (part + 1) * size)):
        squares = totals[SQUARES * groups + group]
        peak = max(squares, totals[PEAK_SQUARES * groups + group])
        running = totals[MEMBERS * groups + group] != 0
        if running:
            shift, gross = _shift_of_squares(state, columns, before, after, group)
            squares, peak = squares + shift, max(peak, _GROSS_SHARE * gross)
        peak = max(peak, squares)
        counts = doubles(0, DELTA_HEAD)
        for segment in range(state.segments):
            at = (segment * groups + group) * state.delta_width
            counts += load(deltas, at, DELTA_HEAD)
            if deltas[at + _MOVES] != 0:
                for column in range(0, width, DOUBLE_LANES):
                    added = load(deltas, at + DELTA_HEAD + column, DOUBLE_LANES)
                    added += load(state.sums, group * width + column, DOUBLE_LANES)
                    store(state.sums, group * width + column, added)
                    store(deltas, at + DELTA_HEAD + column, doubles(0, DOUBLE_LANES))
            store(deltas, at, doubles(0, DELTA_HEAD))
        squares += total(select(lane_numbers(DELTA_HEAD) < _SQUARES, 0, counts))
        weight = totals[WEIGHTS * groups + group] + counts[_WEIGHT]
        heaviest = max(weight, totals[PEAK_WEIGHTS * groups + group])
        totals[WEIGHTS * groups + group], totals[PEAK_WEIGHTS * groups + group] = weight, heaviest
        totals[SQUARES * groups + group], totals[PEAK_SQUARES * groups + group] = squares, peak
        totals[SIZES * groups + group] += counts[_SIZE]
        totals[MEMBERS * groups + group] += counts[_MEMBERS]
        totals[MOVES * groups + group] = counts[_MOVES]
        cancelled = squares < _CANCELLED * peak or weight < _CANCELLED * heaviest
        if state.gaps and running and counts[_MOVES]:  # A column may have lost all its values.
            for at in range(group * width + width // 2, (group + 1) * width, DOUBLE_LANES):
                weights = load(state.sums, at, DOUBLE_LANES)
                cancelled |= mask_bits((weights != 0) & (weights < _CANCELLED * heaviest)) != 0
        totals[STALE * groups + group] = 1.0 if cancelled else 0.0


@Kernel
def forget_stale(state: SumState, count: int, size: int, part: int) -> None:
    """Marks the rows of stale groups as not counted."""
    for row in range(part * size, min(count, (part + 1) * size)):
        if state.totals[STALE * state.groups + state.labels[row]]:
            state.counted[row] = -1


class IncrementalSums:
    """Keeps the tally of an array of labels up to date as an assigner overwrites them."""

    def __init__(
        self,
        rows: Rows,
        cells: int,
        weights: Array | None,
        labels: Array,
        centers: Array,
        team: Team,
    ) -> None:
        groups, columns = centers.shape
        # Long enough that deltas stay small beside the rows; a power of two, to share out evenly.
        affordable = cells // (groups * (16 * columns + 512))
        wanted = max(1, min(_MOST_SEGMENTS, rows.count // 1024, affordable))
        segment_rows = rounded_up(parts_of(rows.count, 1 << (wanted - 1).bit_length()), LANES)
        segments = parts_of(rows.count, segment_rows)
        width = padded(columns) * (1 + rows.gaps)
        delta_width = DELTA_HEAD + width
        deltas = allocate(segments * groups * delta_width, np.float64)
        counted = allocate(len(labels), np.int32)
        deltas.fill(0)
        counted[rows.count :] = labels[rows.count :]
        self._state = SumState(
            labels=labels,
            counted=counted,
            weights=_NO_WEIGHTS if weights is None else weights,
            weighted=weights is not None,
            groups=groups,
            gaps=rows.gaps,
            sums=allocate(groups * width, np.float64).reshape(groups, width),
            totals=np.empty((STALE + 1, groups)),
            deltas=deltas,
            delta_width=delta_width,
            segments=segments,
            segment_rows=segment_rows,
        )
        self._rows, self._team, self._centers = rows, team, centers
        self._collect = collect_deltas.bind(rows, self._state, centers), rows.count + cells / 8
        cost = 10 + segments * (2 + columns / 4)
        size = part_size(cost, 8)
        apply = apply_deltas.bind(self._state, columns, centers, centers, size)
        self._applying = apply, parts_of(groups, size), groups * cost
        self.clear()

    def forget(self, centers: Array) -> None:
        """Makes the next update count every row afresh, unless that is what the last one did."""
        if self._passes != 1 or not same_centers(centers, self._centers):
            self.clear()

    def clear(self) -> None:
        self._passes = 0
        self._state.counted[: self._rows.count] = -1
        self._state.sums.fill(0)
        self._state.totals.fill(0)

    def update(self, centers: Array) -> Tally:
        state, columns = self._state, centers.shape[1]
        self._correct(centers)
        if np.count_nonzero(state.totals[STALE]):
            moves, stale = state.totals[MOVES].copy(), state.totals[STALE] > 0
            count, size = self._rows.count, part_size(1)
            self._team.run(forget_stale.bind(state, count, size), parts_of(count, size), count)
            state.sums[stale], state.totals[:, stale] = 0, 0
            self._correct(centers)
            state.totals[MOVES] = moves
        present = state.sums[:, padded(columns) :][:, :columns] if state.gaps else None
        return Tally(state.sums[:, :columns], state.totals[:TOTALS], present)

    def _correct(self, centers: Array) -> None:
        state, (collect, collect_work), (apply, apply_parts, apply_work) = (
            self._state,
            self._collect,
            self._applying,
        )
        collect.update(centers=centers)
        apply.update(before=self._centers, after=centers)
        self._team.run(collect, state.segments, collect_work)
        self._team.run(apply, apply_parts, apply_work)
        self._passes += not self._passes or not same_centers(centers, self._centers)
        self._centers = centers
