"""Bisecting k-means: one group at a time is split in two, which makes a tree."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swiftcluster.core.problem import SILENT, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import descend
from swiftcluster.solver.repair import TooFewRowsError, assign_to_all

Starter = Callable[[Source, int], Array]
"""Gives so many starting centres for some rows."""

_CLEARLY_LOWER = 1 - 1e-6  # A later attempt must win by more than rounding.


class Tree(NamedTuple):
    """Node 0 is the root. A row goes to the nearer child, until it reaches a leaf."""

    centers: Array  # Of every node.
    children: Array  # A node's first child, which its second follows; for a leaf, ~ its group.

    def labels(self, source: Source) -> Array:
        """The group of each row."""
        whole = only_block(source)
        centers, children = map(np.asarray, self)  # A loaded model may hold memory maps.
        if len(children) == 1:
            return whole.assign(centers)  # All 0, but the values get checked.
        return source.backend.leaves(whole, centers, children)


class Bisection(NamedTuple):
    """The leaves from left to right. They are fewer than asked only if distinct rows run out."""

    tree: Tree
    centers: Array
    labels: Array
    inertia: float


class _Leaf(NamedTuple):
    rank: float  # The lowest is split first; of equals, the leftmost.
    path: tuple[int, ...]
    node: int
    rows: Array
    squares: float


class _Halves(NamedTuple):
    centers: Array
    sides: Array
    squares: list[float]


def bisect(
    source: Source, run: Run, start: Starter, tries: int, by_size: bool, narrow: bool
) -> Bisection:
    """Splits the group of most inertia, or of most rows, by the best of `tries` descents.

    With `narrow`, `start` can do without the columns in which a group has no stored values.
    """
    whole, groups = only_block(source), run.problem.groups
    run = run._replace(problem=run.problem._replace(groups=2))
    opened = source.backend.subsets(whole, narrow)
    centers, children = np.zeros((2 * groups - 1, source.columns)), [-1]
    leaves, unsplittable = [_Leaf(0, (), 0, np.arange(source.count), 0)], list[_Leaf]()
    while 0 < len(leaves) < groups - len(unsplittable):
        leaf = heapq.heappop(leaves)
        block, columns = opened(leaf.rows)
        halves = _halve(source.holding(block), run, start, tries)
        if halves is None:
            unsplittable.append(leaf)
            continue
        children[leaf.node] = first = len(children)
        centers[first : first + 2, columns] = halves.centers
        if run.observer is not SILENT:
            run.observer.noted(f"New centroids from bisection: {centers[first : first + 2]}")
        for side, squares in enumerate(halves.squares):
            rows = leaf.rows.compress(halves.sides == side)
            rank = -(len(rows) if by_size else squares)
            heapq.heappush(leaves, _Leaf(rank, (*leaf.path, side), first + side, rows, squares))
            children.append(-1)
    leaves = sorted(leaves + unsplittable, key=lambda leaf: leaf.path)
    if len(leaves) == 1:
        origin = np.zeros((1, source.columns))
        mean = whole.tally(origin).means(origin)
        centers, leaves = mean, [leaves[0]._replace(squares=whole.tally(mean, True).inertia)]
    labels = np.empty(source.count, np.int32)
    for group, leaf in enumerate(leaves):
        labels[leaf.rows], children[leaf.node] = group, ~group
    tree = Tree(centers[: len(children)], np.array(children, np.int32))
    inertia = sum(leaf.squares for leaf in leaves)
    return Bisection(tree, tree.centers[[leaf.node for leaf in leaves]], labels, inertia)


def _halve(source: Source, run: Run, start: Starter, tries: int) -> _Halves | None:
    """None if the rows that have weight are all alike."""
    block, best = only_block(source), None
    if (block.count if block.weights is None else np.count_nonzero(block.weights)) < 2:
        return None
    for _ in range(tries):
        try:
            means = descend(source, start(source, 2), run).means
            centers, tally, _ = assign_to_all(source, means, run.problem)
        except TooFewRowsError:
            return None
        if best is None or tally.inertia < sum(best.squares) * _CLEARLY_LOWER:
            best = _Halves(centers, block.assign(centers).astype(np.int8), tally.squares.tolist())
    return best
