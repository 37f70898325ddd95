"""Optimal k-means for one variable, on a block of any size. `cuts` has the method."""

import math

import numpy as np

from swiftcluster import clock
from swiftcluster.core.block import Block
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.search.cuts import (
    PENALTY,
    RESOLVED,
    SPARE,
    advance_cuts,
    new_cut_search,
    start_cuts,
)
from swiftcluster.numeric import Array

_STRETCH = 1 << 20  # Values in one call, so that Ctrl-C is soon noticed.
_COARSE = 32


def optimal_centers(block: Block, groups: int, ceiling: float, deadline: float) -> Array | None:
    """The best centres, given the inertia of some others. None if time or precision runs out."""
    values, weights = _distinct(block)
    span = weights.sum() / weights.min()
    if span > RESOLVED**2:
        # Weights are raised to what can be resolved, if that is too little to matter anywhere.
        floor = weights.sum() / RESOLVED**2
        if floor * len(values) * (values[-1] - values[0]) ** 2 > 1e-12 * ceiling:
            return None
        weights = np.maximum(weights, floor)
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
    if span > RESOLVED:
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
    totals = totals[:-SPARE]
    added = np.diff(totals)
    return _running((totals[:-1] - (totals[1:] - added)) + (values - added))


def _running(values: Array) -> Array:
    """With room after its end, which kernels read and ignore."""
    totals = allocate(len(values) + 1 + SPARE, np.float64)
    totals[0], totals[-SPARE:] = 0, 0
    np.cumsum(values, out=totals[1:-SPARE])
    return totals


def _best_cuts(
    totals: list[Array], squares: float, groups: int, deadline: float
) -> tuple[Array | None, float]:
    """The cuts, and the penalty that gave them, from running totals."""
    count = len(totals[0]) - 1 - SPARE
    # Inertia falls about as 1/k^2, and in this unit is near the weight: hence the first guess.
    penalty = 1.7 * float(totals[0][count]) / groups
    if count > 64 * _COARSE * groups:  # The penalty that suits fewer cuts most likely suits all.
        coarse = np.append(np.arange(0, count, _COARSE), [count] * (1 + SPARE))
        penalty = _best_cuts([each[coarse] for each in totals], squares, groups, deadline)[1]
    search = new_cut_search(totals, groups)
    start_cuts(search, count, squares, penalty)
    while clock.now() <= deadline:
        if advance_cuts(search, _STRETCH):
            return search.found[: groups + 1].copy(), float(search.costs[PENALTY])
    return None, penalty
