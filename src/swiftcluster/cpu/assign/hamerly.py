"""Hamerly's algorithm (2010) in float64: for very few centres, and where screens are too coarse.

A row cannot change group until centres have moved as far as the gap between its two least
distances. So each row notes the cumulative drift at which it is due to be measured again.
"""

import numpy as np

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Constant, Kernel, Record, inline
from swiftcluster.compiler.simd import (
    doubles,
    evens,
    ints,
    lane_numbers,
    load,
    load_some,
    local,
    local_ints,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    odds,
    root,
    select,
    store_chosen,
    total,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.assign.exact import nearest_center
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.layouts import (
    COMPACT,
    FEW,
    PLAIN,
)
from swiftcluster.cpu.rows import INFINITY, ROW_START, Rows, fetch, known, read, value_at
from swiftcluster.numeric import Array, parts_of, rounded_up

# In any order of summing, a distance is within `columns` roundings of the true one, and underflow
# costs it less than _TINY. A row is skipped only while its distances have at most doubled.
_ROUNDING, _TINY = 1e-14, 1e-150
_RUN, _AHEAD = 2048, 16
_ROOM = _RUN + 2 * LANES
_SUMS = 2 * DOUBLE_LANES
_FOLDS = DOUBLE_LANES.bit_length() - 1
FEW_GROUPS = 4  # Too few to repay transposing the rows, or coding wide ones.
_CASES = [
    *crossed([*FEW, *PLAIN], [{"groups": 2, "step": 2}]),
    *crossed(PLAIN, [{"step": 2}, {"step": DOUBLE_LANES}]),
    *crossed(COMPACT, [{"step": 2}]),
    *GENERAL,
]


class HamerlyBounds(Record):
    """The centres, their cumulative drift, and the drift at which each row is due."""

    groups: Hint
    step: Hint  # Centres that are measured at once. For more than 2, rows are first transposed.
    tiles: Array  # Each worker's room for a vector of them.
    tile_room: int
    centers: Array
    by_column: Array  # The same, m x k, for close calls.
    drift: Array
    due: Array  # For each row, padded to whole vectors.
    labels: Array


@Kernel
def add_drift(bounds: HamerlyBounds, before: Array, columns: int) -> None:
    """Adds the two longest steps: a row's own centre may have taken one, and a rival the other."""
    longest, second = 0.0, 0.0
    for center in range(bounds.groups):
        squares = doubles(0, DOUBLE_LANES)
        for column in range(0, columns, DOUBLE_LANES):
            at, left = center * columns + column, columns - column
            step = load_some(bounds.centers, at, 1, left, DOUBLE_LANES)
            step -= load_some(before, at, 1, left, DOUBLE_LANES)
            squares = multiply_add(step, step, squares)
        length = root(total(squares))
        longest, second = max(longest, length), max(second, min(longest, length))
    drifted = bounds.drift[0] + longest + second + 2 * _TINY
    bounds.drift[0] = drifted * (1 + 2 * columns * _ROUNDING)


@inline
def _to_two(rows: Rows, bounds: HamerlyBounds, picked: Array, one: int, sums: Array) -> None:
    """Leaves in `sums[0]` and `sums[1]` the rows' squared distances to a centre and the next."""
    for cell in range(_SUMS):
        sums[cell] = doubles(0, DOUBLE_LANES)
    for column in range(0, rows.columns, DOUBLE_LANES):
        at, left = one * rows.columns + column, rows.columns - column
        first = load_some(bounds.centers, at, 1, left, DOUBLE_LANES)
        at += rows.columns if one + 1 < bounds.groups else 0
        second = load_some(bounds.centers, at, 1, left, DOUBLE_LANES)
        for lane in range(DOUBLE_LANES):
            values, other = read(rows, picked[lane], column, DOUBLE_LANES), DOUBLE_LANES + lane
            to_first, to_second = known(rows, values - first), known(rows, values - second)
            sums[lane] = multiply_add(to_first, to_first, sums[lane])
            sums[other] = multiply_add(to_second, to_second, sums[other])
    for fold in range(_FOLDS):
        for cell in range(DOUBLE_LANES >> fold):
            low, high = sums[2 * cell], sums[2 * cell + 1]
            sums[cell] = evens(low, high) + odds(low, high)


@inline
def _from_tile(rows: Rows, bounds: HamerlyBounds, tile: int, one: int, sums: Array) -> None:
    """The same for `step` centres, from the rows' transposed values."""
    for side in range(bounds.step):
        sums[side] = doubles(0, DOUBLE_LANES)
    for column in range(rows.columns):
        values = load(bounds.tiles, tile + column * DOUBLE_LANES, DOUBLE_LANES)
        for side in range(bounds.step):
            center = bounds.centers[min(one + side, bounds.groups - 1) * rows.columns + column]
            offset = known(rows, values - center)
            sums[side] = multiply_add(offset, offset, sums[side])


@inline
def _measure(rows: Rows, bounds: HamerlyBounds, picked: Array, worker: int) -> None:
    """Labels a vector's worth of rows."""
    sums, tile = local(doubles(0, DOUBLE_LANES), _SUMS), worker * bounds.tile_room
    for column in range(rows.columns if bounds.step > 2 else 0):
        for lane in range(DOUBLE_LANES):
            value = value_at(rows, picked[lane], column)
            bounds.tiles[tile + column * DOUBLE_LANES + lane] = value
    best = second = doubles(INFINITY, DOUBLE_LANES)
    winners = ints(0, DOUBLE_LANES)
    for one in range(0, bounds.groups, bounds.step):
        if bounds.step > 2:
            _from_tile(rows, bounds, tile, one, sums)
        else:
            _to_two(rows, bounds, picked, one, sums)
        for side in range(bounds.step):
            if one + side < bounds.groups:
                second = minimum(second, maximum(best, sums[side]))
                winners = select(sums[side] < best, one + side, winners)
                best = minimum(sums[side], best)
    near, far, drift = root(best), root(second), bounds.drift[0]
    doubt = (near + far + drift) * (rows.columns * _ROUNDING) + _TINY
    gaps = select(far < LARGEST_VALUE / 2, far - near - doubt, 0)
    due, close = gaps + drift, mask_bits(~(gaps > 0))
    for lane in range(DOUBLE_LANES):
        bounds.labels[picked[lane]], bounds.due[picked[lane]] = winners[lane], due[lane]
    while close:
        row, close = picked[lowest_bit(close)], close & close - 1
        bounds.labels[row] = nearest_center(rows, row, bounds.by_column, bounds.groups)


@Kernel.for_cases(_CASES)
def assign_when_due(rows: Rows, bounds: HamerlyBounds, size: int, part: int, worker: int) -> None:
    listed, stop = local_ints(_ROOM), min(rows.count, (part + 1) * size)
    picked = local(0, DOUBLE_LANES)
    for first in range(part * size, stop, _RUN):
        count = 0
        for at in range(first, min(first + _RUN, stop), LANES):
            due = ~(load(bounds.due, at, LANES) > bounds.drift[0])
            due &= lane_numbers(LANES) < stop - at
            count += store_chosen(listed, count, lane_numbers(LANES) + (at - first), due)
        for spare in range(count, count + DOUBLE_LANES if count else 0):
            listed[spare] = listed[count - 1]
        for start in range(0, count, DOUBLE_LANES):
            for ahead in range(start + _AHEAD, min(start + _AHEAD + DOUBLE_LANES, count)):
                fetch(rows, first + listed[ahead], ROW_START)
            for lane in range(DOUBLE_LANES):
                picked[lane] = first + listed[start + lane]
            _measure(rows, bounds, picked, worker)


def row_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that one row takes."""
    return (columns / 4 + groups * (0.15 + columns / 48)) * 16 / LANES


class HamerlyAssigner:
    name = "float64, with Hamerly's bound"

    def __init__(
        self, rows: Rows, labels: Array, centers: Array, team: Team, *, keep: bool
    ) -> None:
        self._team, self._keep, self._known = team, keep, False
        tile_room = (rows.columns + 16) * DOUBLE_LANES  # Workers share no cache line.
        self._bounds = bounds = HamerlyBounds(
            groups=Constant(len(centers)) if len(centers) <= FEW_GROUPS else len(centers),
            step=Constant(2 if len(centers) <= FEW_GROUPS else DOUBLE_LANES),
            tiles=allocate(team.threads * tile_room, np.float64),
            tile_room=tile_room,
            centers=centers,
            by_column=np.empty(centers.shape[::-1]),
            drift=np.zeros(1),
            due=allocate(rounded_up(rows.count, LANES), np.float64),
            labels=labels,
        )
        cost = 1 + row_cost(rows.columns, len(centers))
        size = part_size(cost / 2, LANES)
        self._add_drift = add_drift.bind(bounds, centers, int(rows.columns))
        call = assign_when_due.bind(rows, bounds, size)
        self._job = call, parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        if not self._known:
            self._bounds.due.fill(0)
        self._add_drift.update(before=self._bounds.centers)
        self._bounds.exchange("centers", centers)
        self._bounds.by_column[...] = centers.T
        self._add_drift()
        self._team.run(*self._job)
        self._known = self._keep
