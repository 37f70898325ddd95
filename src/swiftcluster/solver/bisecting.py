"""Bisecting k-means: one group at a time is split in two, which makes a tree."""

import functools
import heapq
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.opening import open_block
from swiftcluster.blocks.subset import Picker
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.descent import descend
from swiftcluster.solver.problem import SILENT, Run
from swiftcluster.solver.repair import TooFewRowsError, assign_to_all
from swiftcluster.solver.sampling import is_sparse
from swiftcluster.sources.memory import MemorySource

Starter = Callable[[MemorySource, int], Array]
"""Gives so many starting centres for some rows."""

_CLEARLY_LOWER = 1 - 1e-6  # A later attempt must win by more than rounding.


class Tree(NamedTuple):
    """Node 0 is the root. A row goes to the nearer child, until it reaches a leaf."""

    centers: Array  # Of every node.
    children: Array  # A node's first child, which its second follows; for a leaf, ~ its group.

    def labels(self, whole: Block) -> Array:
        centers, children = map(np.asarray, self)  # A loaded model may hold memory maps.
        if len(children) == 1:
            return whole.assign(centers)  # All 0, but the values get checked.
        return whole.leaves(centers, children)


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
    source: MemorySource, run: Run, start: Starter, tries: int, by_size: bool, narrow: bool
) -> Bisection:
    """Splits the group of most inertia, or of most rows, by the best of `tries` descents.

    With `narrow`, `start` can do without the columns in which a group has no stored values.
    """
    whole, groups = source.whole, run.problem.groups
    run = run._replace(problem=run.problem._replace(groups=2))
    opened = _opener(source, narrow)
    centers, children = np.zeros((2 * groups - 1, source.columns)), [-1]
    leaves, unsplittable = [_Leaf(0, (), 0, np.arange(source.count), 0)], list[_Leaf]()
    while 0 < len(leaves) < groups - len(unsplittable):
        leaf = heapq.heappop(leaves)
        block, columns = opened(leaf.rows)
        halves = _halve(block, run, start, tries)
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
        mean = whole.tally(origin).means(origin, source.team)
        centers, leaves = mean, [leaves[0]._replace(squares=whole.tally(mean, True).inertia)]
    labels = np.empty(source.count, np.int32)
    for group, leaf in enumerate(leaves):
        labels[leaf.rows], children[leaf.node] = group, ~group
    tree = Tree(centers[: len(children)], np.array(children, np.int32))
    inertia = sum(leaf.squares for leaf in leaves)
    return Bisection(tree, tree.centers[[leaf.node for leaf in leaves]], labels, inertia)


def _opener(source: MemorySource, narrow: bool) -> Callable[[Array], tuple[Block, Array | slice]]:
    """What makes a block of some rows, and tells which columns it has."""
    whole: Any = source.whole
    if narrow and is_sparse(source):
        return functools.partial(whole.narrowed, spare=whole.room_for_copies())
    picker = Picker(whole, whole.count)

    def opened(rows: Array) -> tuple[Block, slice]:
        values = picker.pick(rows) if len(rows) < whole.count else whole.values
        weights = None if whole.weights is None else whole.weights[rows]
        return open_block(values, weights, whole.team), slice(None)

    return opened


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
