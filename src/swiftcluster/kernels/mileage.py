"""Assignment in float64, a row to a lane: for very few centres, and where screens are too coarse.

A row cannot change group until centres have travelled as far as the gap between its two least
distances. So each row notes the mileage at which it is due to be measured again.
"""

from swiftcluster.kernels.direct import nearest_center
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.rows import (
    INFINITY,
    LARGEST_VALUE,
    ROW_START,
    Rows,
    fetch,
    known,
    read,
    value_at,
)

# In any order of summing, a distance is within `columns` roundings of the true one, and underflow
# costs it less than _TINY. A row is skipped only while its distances have at most doubled.
_ROUNDING, _TINY = 1e-14, 1e-150
_RUN, _AHEAD = 2048, 16
_ROOM = _RUN + 2 * LANES
_SUMS = 2 * DOUBLE_LANES
_FOLDS = DOUBLE_LANES.bit_length() - 1


class Odometer(Record):
    groups: int
    step: int  # Centres that are measured at once. For more than 2, rows are first transposed.
    tiles: Array  # Each worker's room for a vector of them.
    tile_room: int
    centers: Array
    by_column: Array  # The same, m x k, for close calls.
    mileage: Array
    due: Array  # For each row, padded to whole vectors.
    labels: Array


@Kernel
def add_mileage(odometer: Odometer, before: Array, columns: int) -> None:
    """Adds the two longest steps: a row's own centre may have taken one, and a rival the other."""
    longest, second = 0.0, 0.0
    for center in range(odometer.groups):
        squares = doubles(0, DOUBLE_LANES)
        for column in range(0, columns, DOUBLE_LANES):
            at, left = center * columns + column, columns - column
            step = load_some(odometer.centers, at, 1, left, DOUBLE_LANES)
            step -= load_some(before, at, 1, left, DOUBLE_LANES)
            squares = multiply_add(step, step, squares)
        length = root(total(squares))
        longest, second = max(longest, length), max(second, min(longest, length))
    travelled = odometer.mileage[0] + longest + second + 2 * _TINY
    odometer.mileage[0] = travelled * (1 + 2 * columns * _ROUNDING)


@inline
def _to_two(rows: Rows, odometer: Odometer, picked: Array, one: int, sums: Array) -> None:
    """Leaves in `sums[0]` and `sums[1]` the rows' squared distances to a centre and the next."""
    for cell in range(_SUMS):
        sums[cell] = doubles(0, DOUBLE_LANES)
    for column in range(0, rows.columns, DOUBLE_LANES):
        at, left = one * rows.columns + column, rows.columns - column
        first = load_some(odometer.centers, at, 1, left, DOUBLE_LANES)
        at += rows.columns if one + 1 < odometer.groups else 0
        second = load_some(odometer.centers, at, 1, left, DOUBLE_LANES)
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
def _from_tile(rows: Rows, odometer: Odometer, tile: int, one: int, sums: Array) -> None:
    """The same for `step` centres, from the rows' transposed values."""
    for side in range(odometer.step):
        sums[side] = doubles(0, DOUBLE_LANES)
    for column in range(rows.columns):
        values = load(odometer.tiles, tile + column * DOUBLE_LANES, DOUBLE_LANES)
        for side in range(odometer.step):
            center = odometer.centers[min(one + side, odometer.groups - 1) * rows.columns + column]
            offset = known(rows, values - center)
            sums[side] = multiply_add(offset, offset, sums[side])


@inline
def _measure(rows: Rows, odometer: Odometer, picked: Array, worker: int) -> None:
    """Labels a vector's worth of rows."""
    sums, tile = local(doubles(0, DOUBLE_LANES), _SUMS), worker * odometer.tile_room
    for column in range(rows.columns if odometer.step > 2 else 0):
        for lane in range(DOUBLE_LANES):
            value = value_at(rows, picked[lane], column)
            odometer.tiles[tile + column * DOUBLE_LANES + lane] = value
    best = second = doubles(INFINITY, DOUBLE_LANES)
    winners = ints(0, DOUBLE_LANES)
    for one in range(0, odometer.groups, odometer.step):
        if odometer.step > 2:
            _from_tile(rows, odometer, tile, one, sums)
        else:
            _to_two(rows, odometer, picked, one, sums)
        for side in range(odometer.step):
            if one + side < odometer.groups:
                second = minimum(second, maximum(best, sums[side]))
                winners = select(sums[side] < best, one + side, winners)
                best = minimum(sums[side], best)
    near, far, mileage = root(best), root(second), odometer.mileage[0]
    doubt = (near + far + mileage) * (rows.columns * _ROUNDING) + _TINY
    gaps = select(far < LARGEST_VALUE / 2, far - near - doubt, 0)
    due, close = gaps + mileage, mask_bits(~(gaps > 0))
    for lane in range(DOUBLE_LANES):
        odometer.labels[picked[lane]], odometer.due[picked[lane]] = winners[lane], due[lane]
    while close:
        row, close = picked[lowest_bit(close)], close & close - 1
        odometer.labels[row] = nearest_center(rows, row, odometer.by_column, odometer.groups)


@Kernel
def assign_when_due(rows: Rows, odometer: Odometer, size: int, part: int, worker: int) -> None:
    listed, stop = local_ints(_ROOM), min(rows.count, (part + 1) * size)
    picked = local(0, DOUBLE_LANES)
    for first in range(part * size, stop, _RUN):
        count = 0
        for at in range(first, min(first + _RUN, stop), LANES):
            due = ~(load(odometer.due, at, LANES) > odometer.mileage[0])
            due &= lane_numbers(LANES) < stop - at
            count += store_chosen(listed, count, lane_numbers(LANES) + (at - first), due)
        for spare in range(count, count + DOUBLE_LANES if count else 0):
            listed[spare] = listed[count - 1]
        for start in range(0, count, DOUBLE_LANES):
            for ahead in range(start + _AHEAD, min(start + _AHEAD + DOUBLE_LANES, count)):
                fetch(rows, first + listed[ahead], ROW_START)
            for lane in range(DOUBLE_LANES):
                picked[lane] = first + listed[start + lane]
            _measure(rows, odometer, picked, worker)
