"""Optimal k-means for one variable, by dynamic programming with a penalty on each group.

The best inertia is convex in the number of groups, so some penalty gives exactly k, or ties with
it. The cost of a run of values meets the quadrangle inequality, so a later cut that once beats an
earlier one beats it from then on (Hirschberg and Larmore, 1987). A queue of cuts, each with the end
from which it is best, then solves one penalty in one sweep, in memory linear in the values.
"""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.compiler.language import Constant, Kernel, Record, inline
from swiftcluster.core.block import Block
from swiftcluster.cpu.buffers import allocate
from swiftcluster.numeric import Array


class CutSearch(Record):
    count: int
    weights: Array  # Running totals, from 0.
    sums: Array
    compensated: int  # Whether some weights are too small for those to resolve. If so:
    weight_errors: Array  # What rounding took from them.
    sum_errors: Array
    totals: Array  # The least cost of the values before each end, less their sum of squares.
    cuts: Array  # Where the last group before each end starts.
    queue: Array
    takeovers: Array
    ends: Array  # Of the queue: its head, and one past its tail.


_STRETCH = 1 << 20  # Values in one call, so that Ctrl-C is soon noticed.
_COARSE = 32
_RESOLVED = 1e13  # A running total in float64 still shows a weight that is this much smaller.


@inline
def _cost(search: CutSearch, cut: int, end: int) -> float:
    summed, weight = search.sums[end] - search.sums[cut], search.weights[end] - search.weights[cut]
    if search.compensated:
        summed += search.sum_errors[end] - search.sum_errors[cut]
        weight += search.weight_errors[end] - search.weight_errors[cut]
    return search.totals[cut] - summed * summed / max(weight, 1e-300)


@inline
def _takeover(search: CutSearch, new: int, old: int, loses: int, guess: int) -> int:
    """The first end after `loses`, likely near `guess`, where the new cut is as good as the old."""
    wins, probe, step = search.count + 1, min(max(guess, loses + 1), search.count), 1
    while wins - loses > 1:
        if _cost(search, new, probe) <= _cost(search, old, probe):
            wins, probe = probe, probe - step
        else:
            loses, probe = probe, probe + step
        step *= 2
        if not loses < probe < wins:
            probe, step = loses + wins >> 1, search.count
    return wins


@Kernel
def sweep_cuts(search: CutSearch, penalty: float, start: int, stop: int) -> None:
    """Solves the ends from `start`, at first 1, up to `stop`."""
    if start == 1:
        search.totals[0], search.queue[0], search.takeovers[0], search.ends[0], search.ends[1] = (
            0.0,
            0,
            1,
            0,
            1,
        )
    head, tail = search.ends[0], search.ends[1]
    for end in range(start, stop):
        while head + 1 < tail and search.takeovers[head + 1] <= end:
            head += 1
        search.cuts[end] = search.queue[head]
        search.totals[end] = _cost(search, search.queue[head], end) + penalty
        if end == search.count or _cost(search, end, search.count) > _cost(
            search, search.queue[tail - 1], search.count
        ):
            continue
        guess, loses = search.takeovers[tail - 1], end
        while tail > head:
            loses = min(max(search.takeovers[tail - 1], end + 1), search.count)
            if _cost(search, end, loses) > _cost(search, search.queue[tail - 1], loses):
                break
            tail, guess = tail - 1, loses
        if tail > head:
            search.takeovers[tail] = _takeover(search, end, search.queue[tail - 1], loses, guess)
        else:
            search.takeovers[tail] = end + 1
        search.queue[tail] = end
        tail += 1
    search.ends[0], search.ends[1] = head, tail


@Kernel
def trace_cuts(search: CutSearch) -> int:
    """Writes the ends of the groups into `queue`, last first and then 0, and counts the groups."""
    groups, search.queue[0] = 0, search.count
    while search.queue[groups]:
        search.queue[groups + 1] = search.cuts[search.queue[groups]]
        groups += 1
    return groups


class _Cutting(NamedTuple):
    cuts: Array | range  # From 0 to the number of values.
    inertia: float

    @property
    def groups(self) -> int:
        return len(self.cuts) - 1


def optimal_centers(block: Block, groups: int, ceiling: float, deadline: float) -> Array | None:
    """The best centres, given the inertia of some others. None if time or precision runs out."""
    values, weights = _distinct(block)
    span = weights.sum() / weights.min()
    if span > _RESOLVED**2:
        return None
    if len(values) <= groups:
        return values[:, None] if len(values) == groups else None
    # No group of the optimum spans a gap that alone would cost more than `ceiling`. Narrowing such
    # gaps changes nothing, and keeps outliers from swamping the running sums.
    gaps = np.diff(values)
    points = values
    if gaps.max() ** 2 * weights.max() > 4 * ceiling:
        widest = 2 * np.sqrt(ceiling / weights[1:] + ceiling / weights[:-1])
        points = np.append(0, np.cumsum(np.minimum(gaps, widest)))
    unit = math.sqrt(weights.sum() / ceiling)
    points = points - np.einsum("i,i->", points, weights) / weights.sum()
    points *= unit
    squares = float(np.einsum("i,i,i->", weights, points, points))
    points *= weights
    totals = [_running(weights), _running(points)]
    if span > _RESOLVED:
        totals += [_running_errors(totals[0], weights), _running_errors(totals[1], points)]
    cuts, _ = _best_cuts(totals, squares, groups, deadline)
    if cuts is None:
        return None
    return (np.add.reduceat(values * weights, cuts[:-1]) / np.add.reduceat(weights, cuts[:-1]))[
        :, None
    ]


def _distinct(block: Block) -> tuple[Array, Array]:
    column = block.take(slice(None)).ravel()
    if block.weights is None:
        column.sort()
        repeats = column[1:] == column[:-1]
        if not repeats.any():
            return column, np.broadcast_to(1.0, len(column))
        starts = np.flatnonzero(np.append(True, ~repeats))
        return column[starts], np.diff(starts, append=len(column)).astype(np.float64)
    # A sample sort, since one sort of all the rows could not be interrupted.
    runs = [
        _merged(column[start : start + _STRETCH], block.weights[start : start + _STRETCH])
        for start in range(0, len(column), _STRETCH)
    ]
    if len(runs) == 1:
        return runs[0]
    sample = np.sort(np.concatenate([values[::1024] for values, _ in runs]))
    pivots = sample[_STRETCH // 1024 :: _STRETCH // 1024]
    buckets = zip(
        *(np.split(np.array(run), run[0].searchsorted(pivots), 1) for run in runs), strict=True
    )
    values, weights = zip(*(_merged(*np.hstack(bucket)) for bucket in buckets), strict=True)
    return np.concatenate(values), np.concatenate(weights)


def _merged(values: Array, weights: Array) -> tuple[Array, Array]:
    """The distinct values that have weight, in order, and their weights."""
    values, places = np.unique(values, return_inverse=True)
    weights = np.bincount(places, weights)
    return values[weights > 0], weights[weights > 0]


def _running_errors(totals: Array, values: Array) -> Array:
    """The running total of what each addition rounded away (Knuth's two-sum)."""
    added = np.diff(totals)
    return _running((totals[:-1] - (totals[1:] - added)) + (values - added))


def _running(values: Array) -> Array:
    totals = allocate(len(values) + 1, np.float64)
    totals[0] = 0
    np.cumsum(values, out=totals[1:])
    return totals


def _best_cuts(
    totals: list[Array], squares: float, groups: int, deadline: float
) -> tuple[Array | None, float]:
    """The cuts, and the penalty that gave them, from running totals."""
    weights, sums, count = totals[0], totals[1], len(totals[0]) - 1
    # Inertia falls about as 1/k^2, and in this unit is near the weight: hence the first guesses.
    penalty, guesses = 1.7 * float(weights[-1]) / groups, 4
    if count > 64 * _COARSE * groups:  # The penalty that suits fewer cuts most likely suits all.
        coarse = np.append(np.arange(0, count, _COARSE), count)
        penalty = _best_cuts([each[coarse] for each in totals], squares, groups, deadline)[1]
    search = CutSearch(
        count=count,
        weights=weights,
        sums=sums,
        compensated=Constant(len(totals) > 2),
        weight_errors=totals[-2],
        sum_errors=totals[-1],
        totals=allocate(count + 1, np.float64),
        cuts=allocate(count + 1, np.int64),
        queue=allocate(count + 2, np.int64),
        takeovers=allocate(count + 2, np.int64),
        ends=np.empty(2, np.int64),
    )
    few, many = _Cutting(np.array([0, count]), squares), _Cutting(range(count + 1), 0.0)
    while True:
        for start in range(1, count + 1, _STRETCH):
            if clock.now() > deadline:
                return None, penalty
            sweep_cuts(search, penalty, start, min(start + _STRETCH, count + 1))
        cuts = search.queue[trace_cuts(search) :: -1].copy()
        found = _Cutting(cuts, squares + float(search.totals[count]) - penalty * (len(cuts) - 1))
        if found.groups == groups:
            return cuts, penalty
        if few.groups < found.groups < many.groups:
            few, many = (found, many) if found.groups < groups else (few, found)
        elif guesses < 0:
            return _spliced(np.asarray(few.cuts), np.asarray(many.cuts), groups), penalty
        guesses -= 1
        penalty *= (found.groups / groups) ** 3
        if guesses < 0:  # The penalty at which the two tie: anything better lies between them.
            penalty = (few.inertia - many.inertia) / (many.groups - few.groups)


def _spliced(few: Array, many: Array, groups: int) -> Array:
    """Joins two equally good partitions where a group of one lies within a group of the other."""
    extra = groups - (len(few) - 1)
    ahead = many[extra : extra + len(few)]
    joint = int(np.argmax((few[:-1] <= ahead[:-1]) & (ahead[1:] <= few[1:])))
    return np.concatenate([many[: joint + extra + 1], few[joint + 1 :]])
