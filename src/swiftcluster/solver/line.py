"""The global optimum for one variable.

With a penalty on each group, dynamic programming finds the best partition in one sweep. The best
inertia is convex in the number of groups, so some penalty gives exactly k, or ties with it.
"""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.kernels.line import Line, sweep_line, trace_cuts
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.problem import Run

_STRETCH = 1 << 20  # Values in one call, so that Ctrl-C is soon noticed.


class _Partition(NamedTuple):
    cuts: Array  # From 0 to the number of values.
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
    cuts = _best_cuts((points - np.average(points, weights=weights)) * unit, weights, run)
    if cuts is None:
        return None
    return (np.add.reduceat(values * weights, cuts[:-1]) / np.add.reduceat(weights, cuts[:-1]))[
        :, None
    ]


def _distinct(block: Block) -> tuple[Array, Array]:
    column = block.take(slice(None)).ravel()
    if block.weights is None:
        values, counts = np.unique(column, return_counts=True)
        return values, counts.astype(np.float64)
    values, places = np.unique(column, return_inverse=True)
    weights = np.bincount(places, block.weights)
    return values[weights > 0], weights[weights > 0]


def _best_cuts(points: Array, weights: Array, run: Run) -> Array | None:
    count, groups = len(points), run.problem.groups
    line = Line(
        count=count,
        weights=np.append(0, np.cumsum(weights)),
        sums=np.append(0, np.cumsum(weights * points)),
        totals=np.empty(count + 1),
        cuts=np.empty(count + 1, np.int64),
        queue=np.empty(count + 2, np.int64),
        takeovers=np.empty(count + 2, np.int64),
        ends=np.empty(2, np.int64),
    )
    squares = float(np.einsum("i,i,i->", weights, points, points))
    few, many = _Partition(np.array([0, count]), squares), _Partition(np.arange(count + 1), 0.0)
    # Inertia falls about as 1/k^2, and in this unit is near the weight: hence the first guesses.
    penalty, guesses = 1.7 * line.weights[-1] / groups, 4
    while True:
        for start in range(1, count + 1, _STRETCH):
            if run.is_late():
                return None
            sweep_line(line, float(penalty), start, min(start + _STRETCH, count + 1))
        cuts = line.queue[trace_cuts(line) :: -1].copy()
        found = _Partition(cuts, squares + line.totals[count] - penalty * (len(cuts) - 1))
        if found.groups == groups:
            return cuts
        if few.groups < found.groups < many.groups:
            few, many = (found, many) if found.groups < groups else (few, found)
        elif guesses < 0:
            return _spliced(few.cuts, many.cuts, groups)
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
