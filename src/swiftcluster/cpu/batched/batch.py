"""A batch of small problems, and the exact descent that ends each.

Whatever is out of the ordinary (a bad value, an empty group, a wide range of scales) leaves its
problem unsolved. The engine, which has the remedies and the messages, then takes that problem.
"""

from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    doubles,
    ints,
    load,
    load_some,
    mask_bits,
    minimum,
    multiply_add,
    select,
    store,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.core.tally import SIZES, SQUARES, WEIGHTS
from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array, rounded_up

_MOST_ITERATIONS = 100
_TOTALS = SIZES + 1


class Answers(NamedTuple):
    """For each problem, the parts of a `Solution` in which the centres equal the means."""

    solved: Array
    centers: Array
    totals: Array  # The first rows of a `Tally`'s.
    tie_order: Array

    @classmethod
    def blank(cls, problems: int, groups: int, columns: int) -> "Answers":
        return cls(
            np.zeros(problems, np.uint8),
            np.zeros((problems, groups, columns)),
            np.zeros((problems, _TOTALS, groups)),
            np.zeros((problems, groups), np.int32),
        )


class SmallTables(Record):
    """Problems of one width, each padded to `capacity` rows. Arrays are C-ordered float64."""

    problems: int
    capacity: int
    columns: int
    groups: int
    counts: Array  # Of each problem's rows, as int64.
    values: Array
    weighted: int
    weights: Array
    labels: Array
    solved: Array  # This and the rest are the `Answers`. A search leaves its centres in them.
    centers: Array
    totals: Array
    tie_order: Array


class DescentRoom(Record):
    width: int  # The columns, rounded up to whole vectors.
    tile: Array  # A vector of rows, column by column.
    labels: Array
    squares: Array  # Each row's squared distance to its centre.
    centers: Array
    sums: Array  # Lines of `width`.
    totals: Array


@inline
def weight_of(batch: SmallTables, problem: int, row: int) -> float:
    return batch.weights[problem * batch.capacity + row] if batch.weighted else 1.0


@inline
def heaviest_weight(batch: SmallTables, problem: int, span: float) -> float:
    """The problem's largest weight, or 0 unless all its values and weights are ordinary.

    `span` is the most that the weights may add up to, in units of the lightest.
    """
    count, first = batch.counts[problem], problem * batch.capacity * batch.columns
    wild = 0
    for at in range(0, count * batch.columns, DOUBLE_LANES):
        values = load_some(batch.values, first + at, 1, count * batch.columns - at, DOUBLE_LANES)
        wild |= mask_bits(~(abs(values) <= LARGEST_VALUE))
    if wild or count < batch.groups:
        return 0.0
    if not batch.weighted:
        return 1.0
    whole, heaviest, lightest = 0.0, 0.0, INFINITY
    for row in range(count):
        weight = weight_of(batch, problem, row)
        whole, heaviest = whole + weight, max(weight, heaviest)
        lightest = min(weight if weight else INFINITY, lightest)
    return heaviest if whole < span * lightest and 1e-50 < heaviest < 1e17 else 0.0


@inline
def _assign(batch: SmallTables, room: DescentRoom, problem: int) -> None:
    """The definition of nearest (see `rows.exact_distance`), with a row in each lane."""
    count, columns = batch.counts[problem], batch.columns
    for first in range(0, count, LANES):
        at = (problem * batch.capacity + first) * columns
        if columns == 1:
            store(room.tile, 0, load_some(batch.values, at, 1, count - first, LANES))
        else:
            for column in range(columns):
                values = load_some(batch.values, at + column, columns, count - first, LANES)
                store(room.tile, column * LANES, values)
        least, labels = doubles(INFINITY, LANES), ints(0, LANES)
        leading = load(room.tile, 0, LANES)
        for group in range(batch.groups):
            difference = leading - room.centers[group * columns]
            squares = difference * difference
            for column in range(1, columns):
                values = load(room.tile, column * LANES, LANES)
                difference = values - room.centers[group * columns + column]
                squares += difference * difference
            labels, least = select(squares < least, group, labels), minimum(squares, least)
        store(room.labels, first, labels)
        store(room.squares, first, least)


@inline
def _tally(batch: SmallTables, room: DescentRoom, problem: int) -> None:
    groups, columns = batch.groups, batch.columns
    for at in range(groups * room.width):
        room.sums[at] = 0.0
    for at in range(_TOTALS * groups):
        room.totals[at] = 0.0
    for row in range(batch.counts[problem]):
        group, weight = room.labels[row], weight_of(batch, problem, row)
        room.totals[WEIGHTS * groups + group] += weight
        room.totals[SQUARES * groups + group] += weight * room.squares[row]
        room.totals[SIZES * groups + group] += 1
        first = (problem * batch.capacity + row) * columns
        if columns == 1:
            room.sums[group * room.width] += weight * batch.values[first]
            continue
        for column in range(0, columns, DOUBLE_LANES):
            at = group * room.width + column
            values = load_some(batch.values, first + column, 1, columns - column, DOUBLE_LANES)
            store(room.sums, at, multiply_add(values, weight, load(room.sums, at, DOUBLE_LANES)))


@inline
def _converges(batch: SmallTables, room: DescentRoom, problem: int) -> bool:
    """Runs Lloyd's algorithm until the centres equal the means, with no group empty."""
    groups, columns = batch.groups, batch.columns
    for at in range(groups * columns):
        room.centers[at] = batch.centers[problem * groups * columns + at]
    for _ in range(_MOST_ITERATIONS):
        _assign(batch, room, problem)
        _tally(batch, room, problem)
        moved = False
        for group in range(groups):
            weight = room.totals[WEIGHTS * groups + group]
            if not weight:
                return False
            for column in range(columns):
                mean = room.sums[group * room.width + column] / weight
                moved |= mean != room.centers[group * columns + column]
                room.centers[group * columns + column] = mean
        if not moved:
            return True
    return False


@inline
def _record(batch: SmallTables, room: DescentRoom, problem: int) -> None:
    """Writes the answers, with the groups numbered by descending size."""
    groups, columns, sizes = batch.groups, batch.columns, SIZES * batch.groups
    for group in range(groups):
        number, size = 0, room.totals[sizes + group]
        for other in range(groups):
            number += room.totals[sizes + other] + 0.5 * (other < group) > size
        batch.tie_order[problem * groups + group] = number
        for column in range(columns):
            center = room.centers[group * columns + column]
            batch.centers[(problem * groups + number) * columns + column] = center
        for kind in range(_TOTALS):
            total = room.totals[kind * groups + group]
            batch.totals[(problem * _TOTALS + kind) * groups + number] = total
    for row in range(batch.counts[problem]):
        number = batch.tie_order[problem * groups + room.labels[row]]
        batch.labels[problem * batch.capacity + row] = number


@Kernel
def descend_each(batch: SmallTables, room: DescentRoom) -> None:
    for problem in range(batch.problems):
        if batch.solved[problem] and _converges(batch, room, problem):
            _record(batch, room, problem)
        else:
            batch.solved[problem] = 0


def new_batch(values: Array, weights: Array | None, counts: Array, answers: Answers) -> SmallTables:
    """`values` is problems x rows x columns, of any real type."""
    problems, capacity, columns = values.shape
    return SmallTables(
        problems=problems,
        capacity=capacity,
        columns=columns,
        groups=answers.centers.shape[1],
        counts=np.ascontiguousarray(counts, np.int64),
        values=np.ascontiguousarray(values, np.float64),
        weighted=weights is not None,
        weights=np.empty(1) if weights is None else np.ascontiguousarray(weights, np.float64),
        labels=np.empty((problems, capacity), np.int32),
        **answers._asdict(),
    )


def finish(batch: SmallTables) -> None:
    """Turns the centres that a search left in the batch into exact answers."""
    width, rows = rounded_up(batch.columns, DOUBLE_LANES), rounded_up(batch.capacity, LANES)
    room = DescentRoom(
        width=width,
        tile=np.empty(batch.columns * LANES),
        labels=np.empty(rows, np.int32),
        squares=np.empty(rows),
        centers=np.empty(batch.groups * batch.columns),
        sums=np.empty(batch.groups * width),
        totals=np.empty(_TOTALS * batch.groups),
    )
    descend_each(batch, room)
