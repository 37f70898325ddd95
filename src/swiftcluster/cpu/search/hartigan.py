"""Hartigan's method on a small weighted set, in float32: move a point whenever that pays.

Taking a point of weight w from a group of weight W saves w d^2 / (1 - w/W), and adding it to one
costs w d^2 / (1 + w/W), since the means follow it. That finds gains which Lloyd's loop cannot see.
These kernels only propose centres, so their rounding never reaches a result.
"""

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Record, inline, outline
from swiftcluster.compiler.simd import (
    floats,
    ints,
    lane_numbers,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    multiply_add,
    select,
    store,
    store_chosen,
    total,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array

# The entries of `Partition.counters`. Work is in cycles, roughly.
CLOCK, WORK, COUNTERS = 0, 1, 16
_WORTHWHILE = 1 - 1e-5


class Points(Record):
    """The weighted rows, framed, in float32 and in two layouts."""

    count: int  # A whole number of vectors; the padding has weight 0.
    columns: Hint
    width: Hint  # `columns`, rounded up to whole vectors.
    by_row: Array
    by_vector: Array  # Vector by vector, column by column.
    weights: Array
    groups: int
    fixed: int  # The first groups, whose centres stay.


class Partition(Record):
    """Groups of points with their means, and what has changed since each point was examined."""

    labels: Array
    savings: Array  # What leaving its group would save a point, per unit of weight.
    means: Array  # Lines of `width`.
    weights: Array
    inverses: Array  # 1 / W, or 0 for a fixed centre.
    changed: Array  # The clock when each group last changed.
    visited: Array  # The clock when each vector of points was last examined.
    listed: Array
    counters: Array


@inline
def squared_distance(points: Points, point: int, means: Array, group: int) -> float:
    return between(points, points.by_row, point, means, group)


@inline
def between(points: Points, lines: Array, line: int, others: Array, other: int) -> float:
    squares = floats(0, LANES)
    for column in range(0, points.width, LANES):
        offset = load(lines, line * points.width + column, LANES)
        offset -= load(others, other * points.width + column, LANES)
        squares = multiply_add(offset, offset, squares)
    return total(squares)


@inline
def _shift(points: Points, part: Partition, point: int, group: int, weight: float) -> None:
    """Adds a point to a group, or with a negative weight takes it out."""
    part.weights[group] = max(part.weights[group] + weight, 1e-30)
    if group >= points.fixed:
        part.inverses[group] = 1 / part.weights[group]
        pull = max(weight / part.weights[group], -1e6)
        for column in range(0, points.width, LANES):
            mean = load(part.means, group * points.width + column, LANES)
            offset = load(points.by_row, point * points.width + column, LANES) - mean
            store(part.means, group * points.width + column, multiply_add(offset, pull, mean))
    part.changed[group] = part.counters[CLOCK]


@outline
def move(points: Points, part: Partition, point: int, to: int, forced: int) -> float:
    """Moves a point if that pays, or anyway if `forced`. Gives the change in inertia."""
    weight, own = points.weights[point], part.labels[point]
    rest = 1 - weight * part.inverses[own]
    saving = squared_distance(points, point, part.means, own) / rest if rest > 1e-5 else 0.0
    cost = squared_distance(points, point, part.means, to) / (1 + weight * part.inverses[to])
    part.counters[WORK] += 70 + points.width
    if not (forced or cost < saving * _WORTHWHILE):
        return 0.0
    part.counters[CLOCK] += 1
    _shift(points, part, point, own, -weight)
    _shift(points, part, point, to, weight)
    part.labels[point] = to
    return weight * (cost - saving)


@inline
def _list_groups(points: Points, part: Partition, since: int, changed: int) -> int:
    length = 0
    for first in range(0, points.groups, LANES):
        groups = lane_numbers(LANES) + first
        chosen = ints(load(part.changed, first, LANES) > since, LANES) == changed
        length += store_chosen(part.listed, length, groups, chosen & (groups < points.groups))
    return length


@outline
def sweep(points: Points, part: Partition, dissolved: int) -> float:
    """Makes each move that pays; or, if `dissolved` is a group, just empties it.

    A point need only be compared with groups that changed since it was last examined, unless its
    own is among them. Gives the change in inertia.
    """
    change = 0.0
    for first in range(0, points.count, LANES):
        labels, weights = load(part.labels, first, LANES), load(points.weights, first, LANES)
        leaving = (labels == dissolved) & (weights > 0)
        if dissolved >= 0 and not mask_bits(leaving):
            continue
        since = part.visited[first // LANES] if dissolved < 0 else -1
        savings, least = load(part.savings, first, LANES), floats(INFINITY, LANES)
        rivals, disturbed = labels, labels < 0
        for changed in range(1, -1, -1):
            length = _list_groups(points, part, since, changed)
            for entry in range(length):
                group, squares = part.listed[entry], floats(0, LANES)
                for column in range(points.columns):
                    offset = load(points.by_vector, first * points.columns + column * LANES, LANES)
                    offset -= part.means[group * points.width + column]
                    squares = multiply_add(offset, offset, squares)
                own = labels == group
                shares = multiply_add(select(own, 0 - weights, weights), part.inverses[group], 1)
                costs = squares / maximum(shares, 1e-5)
                cheaper = (costs < least) & ~own
                least, rivals = select(cheaper, costs, least), select(cheaper, group, rivals)
                savings, disturbed = select(own, costs, savings), disturbed | own
            part.counters[WORK] += 20 + points.groups // 8 + length * (points.columns + 5)
            if not mask_bits(disturbed):
                break
        if dissolved < 0:
            leaving = (least < savings * _WORTHWHILE) & (weights > 0)
            store(part.savings, first, savings)
            part.visited[first // LANES] = part.counters[CLOCK]
        movers = mask_bits(leaving)
        while movers:
            lane = lowest_bit(movers)
            change += move(points, part, first + lane, rivals[lane], dissolved >= 0)
            movers &= movers - 1
    return change
