"""Bisecting k-means: one group at a time is split in two, which makes a tree."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.opening import open_block
from swiftcluster.blocks.subset import Picker
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.descent import descend
from swiftcluster.solver.problem import SILENT, Run
from swiftcluster.solver.repair import TooFewRowsError, assign_to_all
from swiftcluster.sources.memory import MemorySource

Starter = Callable[[MemorySource, int], Array]
"""Gives so many starting centres for some rows."""

_CLEARLY_LOWER = 1 - 1e-6  # A later attempt must win by more than rounding.


class Tree(NamedTuple):
    """Node 0 is the root. A row goes to the nearer child, until it reaches a leaf."""

    centers: Array  # Of every node.
    children: Array  # A node's first child, which its second follows; for a leaf, ~ its group.

    def labels(self, whole: Block) -> Array:
        labels, picker = np.zeros(whole.count, np.int32), Picker(whole, whole.count)
        if len(self.children) == 1:
            return whole.assign(np.array(self.centers))  # All 0, but the values get checked.
        waiting = [(0, np.arange(whole.count))]
        while waiting:
            node, rows = waiting.pop()
            if (child := int(self.children[node])) < 0:
                labels[rows] = ~child
            elif len(rows):
                block = open_block(picker.pick(rows) if node else whole.values, None, whole.team)
                sides = block.assign(np.array(self.centers[child : child + 2]))
                waiting += [(child + side, rows.compress(sides == side)) for side in (0, 1)]
        return labels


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


def bisect(source: MemorySource, run: Run, start: Starter, tries: int, by_size: bool) -> Bisection:
    """Splits the group of most inertia, or of most rows, by the best of `tries` descents."""
    whole, groups = source.whole, run.problem.groups
    run = run._replace(problem=run.problem._replace(groups=2))
    picker = Picker(whole, whole.count)
    centers, children = [np.zeros(source.columns)], [-1]
    leaves, unsplittable = [_Leaf(0, (), 0, np.arange(source.count), 0)], list[_Leaf]()
    while 0 < len(leaves) < groups - len(unsplittable):
        leaf = heapq.heappop(leaves)
        values = picker.pick(leaf.rows) if leaf.node else whole.values
        weights = None if whole.weights is None else whole.weights[leaf.rows]
        halves = _halve(open_block(values, weights, whole.team), run, start, tries)
        if halves is None:
            unsplittable.append(leaf)
            continue
        if run.observer is not SILENT:
            run.observer.noted(f"New centroids from bisection: {halves.centers}")
        children[leaf.node] = len(centers)
        for side, squares in enumerate(halves.squares):
            rows = leaf.rows.compress(halves.sides == side)
            rank = -(len(rows) if by_size else squares)
            heapq.heappush(leaves, _Leaf(rank, (*leaf.path, side), len(centers), rows, squares))
            centers.append(halves.centers[side])
            children.append(-1)
    leaves = sorted(leaves + unsplittable, key=lambda leaf: leaf.path)
    if len(leaves) == 1:
        origin = np.zeros((1, source.columns))
        mean = whole.tally(origin).means(origin, source.team)
        centers, leaves = [mean[0]], [leaves[0]._replace(squares=whole.tally(mean, True).inertia)]
    labels = np.empty(source.count, np.int32)
    for group, leaf in enumerate(leaves):
        labels[leaf.rows], children[leaf.node] = group, ~group
    tree = Tree(np.array(centers), np.array(children, np.int32))
    inertia = sum(leaf.squares for leaf in leaves)
    return Bisection(tree, tree.centers[[leaf.node for leaf in leaves]], labels, inertia)


def _halve(block: Block, run: Run, start: Starter, tries: int) -> _Halves | None:
    """None if the rows that have weight are all alike."""
    if (block.count if block.weights is None else np.count_nonzero(block.weights)) < 2:
        return None
    source, best = MemorySource(block), None
    for _ in range(tries):
        try:
            means = descend(source, start(source, 2), run).means
            centers, tally = assign_to_all(source, means, run.problem)
        except TooFewRowsError:
            return None
        if best is None or tally.inertia < sum(best.squares) * _CLEARLY_LOWER:
            best = _Halves(centers, block.assign(centers).astype(np.int8), tally.squares.tolist())
    return best
