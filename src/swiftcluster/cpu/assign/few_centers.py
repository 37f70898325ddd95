"""The nearest of a few centres, or for a few rows, where no preparation would be repaid."""

from functools import singledispatch

import numpy as np

from swiftcluster.compiler.language import Kernel, inline, outline
from swiftcluster.compiler.simd import local_ints
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.cpu.layouts import (
    FEW,
    NO_GAPS,
    PLAIN,
    adjacent,
)
from swiftcluster.cpu.rows import (
    INFINITY,
    ROW_START,
    SUSPECT_SQUARE,
    Rows,
    distance,
    fetch,
    inspect_row,
    is_nearer,
)
from swiftcluster.numeric import Array

RUN = 64  # Rows that go down a tree together, so that no step waits for the one before.
# `distance` is within `columns` roundings of the definition, and underflow costs it under _TINY.
_ROUNDING, _TINY = 1e-15, 1e-300


@outline
def _by_definition(rows: Rows, row: int, centers: Array, first: int, count: int) -> int:
    inspect_row(rows, row)
    nearest = first
    for center in range(first + 1, first + count):
        if is_nearer(rows, row, centers, center, nearest):
            nearest = center
    return nearest


@inline
@singledispatch
def decided(rows: Rows, row: int, centers: Array, first: int, count: int, guess: int) -> int:
    """Settles a close call, which `distance` gives to `guess`."""
    return _by_definition(rows, row, centers, first, count)


@inline
def _nearest(rows: Rows, row: int, centers: Array, first: int, count: int) -> int:
    least, second, nearest = INFINITY, INFINITY, first
    for center in range(first, first + count):
        squared = distance(rows, row, centers, center)
        nearest = center if squared < least else nearest
        least, second = min(least, squared), min(second, max(least, squared))
    if least < SUSPECT_SQUARE and second > least * (1 + rows.columns * _ROUNDING) + _TINY:
        return nearest
    return decided(rows, row, centers, first, count, nearest)


@Kernel.for_cases(crossed([adjacent(np.float64)], NO_GAPS))
def label_rows(rows: Rows, centers: Array, groups: int, labels: Array) -> None:
    """The rows are float64, so the centres may have any type."""
    for row in range(rows.count):
        labels[row] = _nearest(rows, row, centers, 0, groups)


@Kernel.for_cases(FEW, PLAIN, GENERAL)
def descend_tree(
    rows: Rows, centers: Array, children: Array, labels: Array, size: int, part: int
) -> None:
    """See `solver.bisecting.Tree`. On the way down, a label is ~ the first child to be tried."""
    listed, stop = local_ints(RUN), min(rows.count, (part + 1) * size)
    for first in range(part * size, stop, RUN):
        count = min(RUN, stop - first)
        for place in range(count):
            listed[place], labels[first + place] = place, ~children[0]
            fetch(rows, first + place, ROW_START)
        while count:
            left = 0
            for place in range(count):
                row = first + listed[place]
                labels[row] = ~children[_nearest(rows, row, centers, ~labels[row], 2)]
                listed[left] = listed[place]
                left += labels[row] < 0
            count = left
