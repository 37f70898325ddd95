"""Assigning rows to one of just two centres, where a vector of centres would be mostly empty.

A row cannot change side until the centres have travelled, between them, as far as the gap between
its two distances. So each row notes the mileage at which it is due to be measured again.
"""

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
    multiply_add,
    odds,
    root,
    select,
    store_chosen,
    total,
)
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.rows import LARGEST_VALUE, Rows, fetch, inspect_row, is_nearer, read

# In any order of summing, a distance is within `columns` roundings of the true one, and underflow
# costs it less than _TINY. A row is skipped only while its distances have at most doubled.
_ROUNDING, _TINY = 1e-14, 1e-150
_RUN, _AHEAD = 2048, 16
_ROOM = _RUN + 2 * LANES
_SUMS = 2 * DOUBLE_LANES
_FOLDS = DOUBLE_LANES.bit_length() - 1


class Pair(Record):
    centers: Array
    before: Array  # The centres of the last pass.
    mileage: Array
    due: Array  # For each row, padded to whole vectors.
    labels: Array


@Kernel
def add_mileage(pair: Pair, columns: int) -> None:
    for center in range(2):
        squares = doubles(0, DOUBLE_LANES)
        for column in range(0, columns, DOUBLE_LANES):
            at, left = center * columns + column, columns - column
            step = load_some(pair.centers, at, 1, left, DOUBLE_LANES)
            step -= load_some(pair.before, at, 1, left, DOUBLE_LANES)
            squares = multiply_add(step, step, squares)
        travelled = pair.mileage[0] + root(total(squares)) + _TINY
        pair.mileage[0] = travelled * (1 + columns * _ROUNDING)
    for at in range(2 * columns):
        pair.before[at] = pair.centers[at]


@inline
def _measure(rows: Rows, pair: Pair, first: int, listed: Array, start: int) -> None:
    """A vector's worth of the listed rows."""
    sums = local(doubles(0, DOUBLE_LANES), _SUMS)
    for cell in range(_SUMS):
        sums[cell] = doubles(0, DOUBLE_LANES)
    for column in range(0, rows.columns, DOUBLE_LANES):
        left = rows.columns - column
        one = load_some(pair.centers, column, 1, left, DOUBLE_LANES)
        two = load_some(pair.centers, rows.columns + column, 1, left, DOUBLE_LANES)
        for lane in range(DOUBLE_LANES):
            values, other = read(rows, first + listed[start + lane], column, DOUBLE_LANES), lane
            other += DOUBLE_LANES
            sums[lane] = multiply_add(values - one, values - one, sums[lane])
            sums[other] = multiply_add(values - two, values - two, sums[other])
    for fold in range(_FOLDS):
        for cell in range(DOUBLE_LANES >> fold):
            low, high = sums[2 * cell], sums[2 * cell + 1]
            sums[cell] = evens(low, high) + odds(low, high)
    to_one, to_two = root(sums[0]), root(sums[1])
    doubt = (to_one + to_two + pair.mileage[0]) * (rows.columns * _ROUNDING) + _TINY
    gaps = select(to_one < LARGEST_VALUE / 2, abs(to_one - to_two) - doubt, 0)
    sides = select(to_two < to_one, ints(1, DOUBLE_LANES), 0)
    for lane in range(DOUBLE_LANES):
        row = first + listed[start + lane]
        pair.labels[row], pair.due[row] = sides[lane], pair.mileage[0] + gaps[lane]
        if not gaps[lane] > 0:
            inspect_row(rows, row)
            pair.labels[row] = is_nearer(rows, row, pair.centers, 1, 0)


@Kernel
def assign_to_pair(rows: Rows, pair: Pair, size: int, part: int) -> None:
    listed, stop = local_ints(_ROOM), min(rows.count, (part + 1) * size)
    for first in range(part * size, stop, _RUN):
        count = 0
        for at in range(first, min(first + _RUN, stop), LANES):
            due = ~(load(pair.due, at, LANES) > pair.mileage[0]) & (lane_numbers(LANES) < stop - at)
            count += store_chosen(listed, count, lane_numbers(LANES) + (at - first), due)
        if count:
            for spare in range(count, count + DOUBLE_LANES):
                listed[spare] = listed[count - 1]
        for start in range(0, count, DOUBLE_LANES):
            for ahead in range(start + _AHEAD, min(start + _AHEAD + DOUBLE_LANES, count)):
                fetch(rows, first + listed[ahead])
            _measure(rows, pair, first, listed, start)
