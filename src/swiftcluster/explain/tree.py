"""A small classification tree (CART with Gini's index), grown best split first."""

import dataclasses
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from swiftcluster.numeric import Array

_ENOUGH = 0.95  # The agreement at which more leaves are not worth reading.
_USUAL_LEAVES, _MOST_LEAVES = 3, 5  # For each group. The second, while a group has none.


class Split(NamedTuple):
    column: int
    threshold: float  # A row goes left if it is at most this.
    gaps_left: bool
    has_gaps: bool  # Whether any row that led to the split had one.

    def goes_left(self, values: Array) -> Array:
        return ~(values > self.threshold) if self.gaps_left else values <= self.threshold


@dataclasses.dataclass
class Node:
    counts: Array  # Its rows in each group.
    split: Split | None = None
    children: tuple["Node", ...] = ()

    @property
    def group(self) -> int:
        return int(self.counts.argmax())

    def leaves(self) -> Iterator[tuple["Node", list[tuple[Split, bool]]]]:
        """Each with the splits above it, and whether it lies to the left of them."""
        waiting: list[tuple[Node, list[tuple[Split, bool]]]] = [(self, [])]
        while waiting:
            node, path = waiting.pop()
            if node.split is None:
                yield node, path
            else:
                left, right = node.children
                waiting += (
                    (right, [*path, (node.split, False)]),
                    (left, [*path, (node.split, True)]),
                )


def grown(values: Array, labels: Array, groups: int, leaves: int | None) -> Node:
    """A tree of at most so many leaves. By default, as few as describe the groups well."""
    columns = np.array(values.T, np.float64, order="C")
    root, parents = Node(np.bincount(labels, minlength=groups)), []
    order = columns.argsort(1).astype(np.int32)  # Each column's rows by value, with gaps last.
    growing = [(root, order, *_best_split(columns, labels, order, root.counts))]
    present = np.count_nonzero(root.counts)
    while len(growing) < (leaves or _MOST_LEAVES * present):
        nodes = [each[0] for each in growing]
        if leaves is None and len({node.group for node in nodes}) == present:
            right = sum(node.counts.max() for node in nodes)
            if right >= _ENOUGH * len(labels) or len(nodes) >= _USUAL_LEAVES * present:
                break
        best = max(range(len(growing)), key=lambda place: growing[place][2])
        node, order, _, split = growing.pop(best)
        if split is None:
            break
        left = split.goes_left(columns[split.column])[order]
        for side in left, ~left:
            own = order[side].reshape(len(order), -1)
            child = Node(np.bincount(labels[own[0]], minlength=groups))
            node.children += (child,)
            growing.append((child, own, *_best_split(columns, labels, own, child.counts)))
        node.split = split
        parents.append(node)
    for node in reversed(parents):  # Two leaves of one group say no more than their parent.
        if all(child.split is None and child.group == node.group for child in node.children):
            node.split, node.children = None, ()
    return root


def _best_split(
    columns: Array, labels: Array, order: Array, counts: Array
) -> tuple[float, Split | None]:
    """With how much it lowers the impurity."""
    rows, best, split = order.shape[1], 1e-9, None
    whole = float(np.square(counts).sum()) / rows
    for column, own in enumerate(order if counts.max() < rows else ()):
        values, own_labels = columns[column][own], labels[own]
        gaps = int(np.isnan(values).sum())
        for gaps_left in (False, True)[: 1 + bool(gaps)]:
            lined, ranked = (np.roll(each, gaps * gaps_left) for each in (values, own_labels))
            cuts = np.flatnonzero(lined[:-1] < lined[1:])
            if 0 < gaps < rows and not gaps_left:
                cuts = np.append(cuts, rows - gaps - 1)  # Between all values and the gaps.
            if not len(cuts):
                continue
            gains = _purity(ranked, counts, cuts) - whole
            if gains.max() > best:
                best, cut = float(gains.max()), int(cuts[gains.argmax()])
                threshold = _roundest(float(lined[cut]), float(lined[cut + 1]))
                to_left = gaps_left if gaps else 2 * (cut + 1) > rows
                split = Split(column, threshold, to_left, bool(gaps))
    return best if split else 0.0, split


def _purity(labels: Array, counts: Array, cuts: Array) -> Array:
    """For each cut, both sides' sums of squared counts over their rows, in linear time."""
    by_group = labels.astype(np.min_scalar_type(len(counts))).argsort(kind="stable")
    earlier = np.empty(len(labels), np.int64)  # How many rows of its group precede each row.
    earlier[by_group] = np.arange(len(labels)) - np.repeat(counts.cumsum() - counts, counts)
    left = (2 * earlier + 1).cumsum()[cuts]
    right = np.square(counts).sum() - 2 * counts[labels].cumsum()[cuts] + left
    return left / (cuts + 1) + right / (len(labels) - cuts - 1)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not including, `high`.

    >>> _roundest(1187.3, 1204.9), _roundest(2.0, 3.0), _roundest(-0.4, 0.3), _roundest(2, math.nan)
    (1200.0, 2.0, 0.0, inf)
    """
    if math.isnan(high):
        return math.inf
    if low <= 0 < high:
        return 0.0
    middle = low + (high - low) / 2
    for digits in range(17):
        for near in middle, low:
            if low <= (number := float(f"{near:.{digits}e}")) < high:
                return number
    return low
