"""All distances at once, for when they are the result. See `kernels.distance_table`."""

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.kernels.distance_table import HEIGHT, Table, fill_table
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES

_CEILING = 1e18  # Its square fits float32.
_FLOOR = 1e-9  # Centres this small could lose their squares to underflow.
_FEWEST_ROWS = 16 * HEIGHT  # That repay laying out the centres, and share a panel in cache.


def distance_table(block: Block, centers: Array, dtype: np.dtype) -> Array:
    """`Block.distances` in this type. Float32 is for rows and centres that both have it."""
    (groups, columns), count = centers.shape, block.count
    tiled = isinstance(block.values, np.ndarray) and block.gaps is None and count >= _FEWEST_ROWS
    if tiled and count * groups >= _FEWEST_ROWS**2 and np.abs(centers).max() > _FLOOR:
        vectors = 2 if dtype == np.float32 and groups > LANES else 1
        padded = centers.take(np.arange(rounded_up(groups, vectors * LANES)), 0, mode="clip")
        panels = room(padded.size, dtype.type).reshape(-1, columns, vectors * LANES)
        panels[...] = padded.reshape(len(panels), -1, columns).transpose(0, 2, 1)
        table = Table(
            panels=panels,
            vectors=Constant(vectors),
            groups=groups,
            ceiling=_CEILING,
            doubtful=np.zeros(1, np.int32),
            out=np.empty((count, groups), dtype),
        )
        cost = len(padded) * (8 + columns) / 32
        size = part_size(cost, _FEWEST_ROWS)
        block.team.run(
            fill_table.bind(block.rows, table, size), parts_of(count, size), count * cost
        )
        if not table.doubtful[0]:
            return table.out
    return block.distances(centers).astype(dtype, copy=False)
