"""The distance from every row to every centre, in register tiles of the centres' own type.

In float64 this is the definition. In float32 differences are still taken first, so nothing cancels.
"""

from typing import Annotated

import numpy as np

from swiftcluster.compiler.kinds import Choices
from swiftcluster.compiler.language import Constant, Kernel, Literal, Record, inline
from swiftcluster.compiler.simd import (
    load,
    load_some,
    local,
    mask_bits,
    multiply_add,
    root,
    store_some,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.layouts import (
    PLAIN,
)
from swiftcluster.cpu.rows import Rows
from swiftcluster.numeric import Array, parts_of, rounded_up

HEIGHT = 4
_MOST_SUMS = 2 * HEIGHT
_RUN = 64  # Columns that are added up by themselves in float32, so that rounding does not pile up.
_CEILING = 1e18  # Its square fits float32.
_FLOOR = 1e-9  # Centres this small could lose their squares to underflow.
_FEWEST_ROWS = 16 * HEIGHT  # That repay laying out the centres, and share a panel in cache.
_CASES = [
    *crossed([PLAIN[0], *GENERAL], [{"panels": np.float32, "fused": 1}]),
    *crossed([*PLAIN, *GENERAL], [{"panels": np.float64, "fused": 0, "vectors": 1}]),
]


class DistanceTiles(Record):
    panels: Array  # For each `vectors * LANES` centres, column by column, padded with the last.
    vectors: Annotated[int, Choices((1, 2))]
    fused: Annotated[int, Choices((0, 1))]
    groups: int
    ceiling: float  # A distance that is not below this sets `doubtful`.
    doubtful: Array
    out: Array


@inline
def _add_column(
    rows: Rows,
    table: DistanceTiles,
    top: int,
    first: int,
    column: int,
    sums: Array,
    vectors: Literal,
) -> None:
    panel = first * rows.columns + column * vectors * LANES
    for line in range(HEIGHT):
        at = min(top + line, rows.count - 1) * rows.row_step + column * rows.column_step
        value = load_some(rows.values, at, 1, 1, 1)[0]
        for vector in range(vectors):
            difference = load(table.panels, panel + vector * LANES, LANES) - value
            cell = line * vectors + vector
            if table.fused:
                sums[cell] = multiply_add(difference, difference, sums[cell])
            else:
                sums[cell] += difference * difference


@inline
def _tile(rows: Rows, table: DistanceTiles, top: int, first: int, vectors: Literal) -> None:
    zero = load_some(table.panels, 0, 1, 0, LANES)
    sums, recent = local(zero, _MOST_SUMS), local(zero, _MOST_SUMS)
    for cell in range(vectors * HEIGHT):
        sums[cell] = zero
    run = _RUN if table.fused else rows.columns
    for start in range(0, rows.columns, run):
        for cell in range(vectors * HEIGHT):
            recent[cell] = zero
        for column in range(start, min(start + run, rows.columns)):
            _add_column(rows, table, top, first, column, recent, vectors)
        for cell in range(vectors * HEIGHT):
            sums[cell] += recent[cell]
    for cell in range(vectors * HEIGHT):
        row, group = min(top + cell // vectors, rows.count - 1), first + cell % vectors * LANES
        distances = root(sums[cell])
        store_some(table.out, row * table.groups + group, distances, table.groups - group)
        if mask_bits(~(distances < table.ceiling)):
            table.doubtful[0] = 1


@Kernel.for_cases(_CASES)
def fill_table(rows: Rows, table: DistanceTiles, size: int, part: int) -> None:
    for first in range(0, table.groups, table.vectors * LANES):
        for top in range(part * size, min(rows.count, (part + 1) * size), HEIGHT):
            _tile(rows, table, top, first, table.vectors)


def distance_table(rows: Rows, centers: Array, dtype: np.dtype, team: Team) -> Array | None:
    """None for work that tiles do not suit. Float32 is for rows and centres that both have it."""
    (groups, columns), count = centers.shape, rows.count
    tiled = not rows.gaps and not rows.scaled and count >= _FEWEST_ROWS
    if tiled and count * groups >= _FEWEST_ROWS**2 and np.abs(centers).max() > _FLOOR:
        vectors = 2 if dtype == np.float32 and groups > LANES else 1
        padded = centers.take(np.arange(rounded_up(groups, vectors * LANES)), 0, mode="clip")
        panels = allocate(padded.size, dtype.type).reshape(-1, columns, vectors * LANES)
        panels[...] = padded.reshape(len(panels), -1, columns).transpose(0, 2, 1)
        table = DistanceTiles(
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
