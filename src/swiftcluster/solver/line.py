"""The global optimum for one variable.

With a penalty on each group, dynamic programming finds the best partition in one sweep. The best
inertia is convex in the number of groups, so some penalty gives exactly k, or ties with it.
"""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import room
from swiftcluster.kernels.line import Line, sweep_line, trace_cuts
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.problem import Run

_STRETCH = 1 << 20  # Values in one call, so that Ctrl-C is soon noticed.
_COARSE = 32


class _Partition(NamedTuple):
    cuts: Array | range  # From 0 to the number of values.
    inertia: float

    @property
    def groups(self) -> int:
        return len(self.cuts) - 1


def optimal_centers(block: Block, ceiling: float, run: Run) -> Array | None:
    """The best centres, given the inertia of some others; None if time runs out."""
    values, weights = _distinct(block)
    groups = run.problem.groups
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
    cuts, _ = _best_cuts(_running(weights), _running(points), squares, run)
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
    values, places = np.unique(column, return_inverse=True)
    weights = np.bincount(places, block.weights)
    return values[weights > 0], weights[weights > 0]


def _running(values: Array) -> Array:
    totals = room(len(values) + 1, np.float64)
    totals[0] = 0
    np.cumsum(values, out=totals[1:])
    return totals


def _best_cuts(weights: Array, sums: Array, squares: float, run: Run) -> tuple[Array | None, float]:
    """The cuts, and the penalty that gave them, from running totals."""
    count, groups = len(sums) - 1, run.problem.groups
    # Inertia falls about as 1/k^2, and in this unit is near the weight: hence the first guesses.
    penalty, guesses = 1.7 * float(weights[-1]) / groups, 4
    if count > 64 * _COARSE * groups:  # The penalty that suits fewer cuts most likely suits all.
        coarse = np.append(np.arange(0, count, _COARSE), count)
        penalty = _best_cuts(weights[coarse], sums[coarse], squares, run)[1]
    line = Line(
        count=count,
        weights=weights,
        sums=sums,
        totals=room(count + 1, np.float64),
        cuts=room(count + 1, np.int64),
        queue=room(count + 2, np.int64),
        takeovers=room(count + 2, np.int64),
        ends=np.empty(2, np.int64),
    )
    few, many = _Partition(np.array([0, count]), squares), _Partition(range(count + 1), 0.0)
    while True:
        for start in range(1, count + 1, _STRETCH):
            if run.is_late():
                return None, penalty
            sweep_line(line, penalty, start, min(start + _STRETCH, count + 1))
        cuts = line.queue[trace_cuts(line) :: -1].copy()
        found = _Partition(cuts, squares + float(line.totals[count]) - penalty * (len(cuts) - 1))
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
