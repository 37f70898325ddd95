"""All distances at once, for when they are the result. See `kernels.distance_table`."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.kernels.distance_table import HEIGHT, Table, fill_table
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows

_CEILING = 1e18  # Its square fits float32.
_FLOOR = 1e-9  # Centres this small could lose their squares to underflow.
_FEWEST_ROWS = 16 * HEIGHT  # That repay laying out the centres, and share a panel in cache.


def distance_table(rows: Rows, centers: Array, dtype: np.dtype, team: Team) -> Array | None:
    """None for work that tiles do not suit. Float32 is for rows and centres that both have it."""
    (groups, columns), count = centers.shape, rows.count
    tiled = isinstance(rows, Rows) and not rows.gaps and count >= _FEWEST_ROWS
    if tiled and count * groups >= _FEWEST_ROWS**2 and np.abs(centers).max() > _FLOOR:
        vectors = 2 if dtype == np.float32 and groups > LANES else 1
        padded = centers.take(np.arange(rounded_up(groups, vectors * LANES)), 0, mode="clip")
        panels = room(padded.size, dtype.type).reshape(-1, columns, vectors * LANES)
        panels[...] = padded.reshape(len(panels), -1, columns).transpose(0, 2, 1)
        table = Table(
            panels=panels,
            vectors=Constant(vectors),
            fused=Constant(dtype == np.float32),
            groups=groups,
            ceiling=_CEILING,
            doubtful=np.zeros(1, np.int32),
            out=np.empty((count, groups), dtype),
        )
        cost = len(padded) * (8 + columns) / 32
        size = part_size(cost, _FEWEST_ROWS)
        team.run(fill_table.bind(rows, table, size), parts_of(count, size), count * cost)
        if not table.doubtful[0]:
            return table.out
    return None
