"""Running Hartigan's moves on a sparse block. See `kernels.sparse_moves`."""

import math

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import rounded_up
from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.sparse_moves import Sums, fill_sums, move_rows

_MOST_SWEEPS = 60


def improved_means(
    block: Block, centers: Array, spherical: bool, random: "np.random.Generator", deadline: float
) -> Array:
    """The means after moving single rows, starting from the groups of `centers`."""
    groups, columns = centers.shape
    width, weights = rounded_up(groups, LANES), block.weights
    heaviest = 1.0 if weights is None else weights.max()
    unit = 2.0 ** -math.frexp(np.abs(block.rows.values).max(initial=0))[1]
    sums = Sums(
        groups=groups,
        width=width,
        spherical=spherical,
        unit=unit,
        labels=block.assign(centers).copy(),
        row_weights=np.ones(block.count) if weights is None else weights / heaviest,
        by_column=np.zeros((columns, width), np.float32),
        norms=np.zeros(width),
        weights=np.zeros(width),
    )
    rows = np.flatnonzero(sums.row_weights)
    fill_sums(block.rows, sums)
    step = 1 + int(2e7 * block.count / (block.cells + 4 * block.count) / (width // LANES + 4))
    for _ in range(_MOST_SWEEPS):
        order = random.permutation(rows)
        stops = range(0, len(order), step)
        moves = sum(
            move_rows(block.rows, sums, order, at, min(at + step, len(order))) for at in stops
        )
        if moves <= len(order) // 1000 or clock.now() > deadline:
            break
    return block.tally_of(sums.labels, groups).means(centers, block.team)
