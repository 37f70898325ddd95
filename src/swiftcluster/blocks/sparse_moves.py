"""Running Hartigan's moves on a sparse block. See `kernels.sparse_moves`."""

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.blocks.sparse import SparseBlock, dots_part
from swiftcluster.blocks.sparse_sums import add_to_sums, new_sums
from swiftcluster.kernels import sparse_moves as kernels
from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES

_MOST_SWEEPS = 60
_SETTLED = 5000  # Rows for each that still moves. Any more would leave work to the dearer descent.
_FEWEST_RUNS, _LONGEST_RUN = 16, 2e7  # In a sweep; nanoseconds.


def improved_means(
    block: Block, centers: Array, spherical: bool, random: "np.random.Generator", deadline: float
) -> Array:
    """The means after moving single rows, starting from the groups of `centers`."""
    assert isinstance(block, SparseBlock)
    labels, cost = block.assign(centers).copy(), block.dot_cost(len(centers))
    order = random.permutation(block.count if block.weights is None else block.weights.nonzero()[0])
    run = 1 + min(len(order) // _FEWEST_RUNS, int(_LONGEST_RUN / cost))
    rows = block.narrowed(order)[0].in_float32()
    moves = _new_moves(rows, labels[order], len(centers), spherical)
    size = dots_part(cost)
    find = kernels.find_wishes.bind(rows.rows, moves, 0, 0, size)
    move = kernels.move_rows.bind(rows.rows, moves, 0, 0)
    for _ in range(_MOST_SWEEPS):
        moved = 0
        for start in range(0, rows.count, run):
            stop = min(start + run, rows.count)
            find[2], find[3] = move[2], move[3] = start, stop
            block.team.run(find, parts_of(stop - start, size), (stop - start) * cost)
            moved += move()
        if moved <= rows.count // _SETTLED or clock.now() > deadline:
            break
    labels[order] = moves.labels
    return block.tally_of(labels, len(centers)).means(centers, block.team)


def _new_moves(block: SparseBlock, labels: Array, groups: int, spherical: bool) -> kernels.Moves:
    count, weights, lanes = block.count, block.weights, LANES * (1 + (groups > LANES))
    sums = new_sums(groups, block.columns, lanes, np.float32)
    moves = kernels.Moves(
        sums=sums,
        lanes=Constant(lanes),
        spherical=Constant(spherical),
        worths=np.zeros(sums.width, np.float32),
        group_weights=np.zeros(sums.width, np.float32),
        labels=labels,
        wishes=np.empty_like(labels),
        weights=np.ones(count) if weights is None else weights / weights.max(),
        norms=np.empty(count, np.float32),
    )
    cost = block.dot_cost(1)
    size = part_size(cost)
    measure = kernels.measure_rows.bind(block.rows, moves, size)
    block.team.run(measure, parts_of(count, size), count * cost)
    add_to_sums(sums, block, labels, moves.weights)
    kernels.appraise_groups(moves)
    return moves
