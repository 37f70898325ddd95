"""The distance from every row to every centre, in register tiles of the centres' own type.

In float64 this is the definition. In float32 differences are still taken first, so nothing cancels.
"""

from swiftcluster.kernels.machine.language import Array, Kernel, Literal, Record, inline
from swiftcluster.kernels.machine.simd import (
    load,
    load_some,
    local,
    mask_bits,
    multiply_add,
    root,
    store_some,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import Rows

HEIGHT = 4
_MOST_SUMS = 2 * HEIGHT
_RUN = 64  # Columns that are added up by themselves in float32, so that rounding does not pile up.


class Table(Record):
    panels: Array  # For each `vectors * LANES` centres, column by column, padded with the last.
    vectors: int
    fused: int
    groups: int
    ceiling: float  # A distance that is not below this sets `doubtful`.
    doubtful: Array
    out: Array


@inline
def _add_column(
    rows: Rows, table: Table, top: int, first: int, column: int, sums: Array, vectors: Literal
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
def _tile(rows: Rows, table: Table, top: int, first: int, vectors: Literal) -> None:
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


@Kernel
def fill_table(rows: Rows, table: Table, size: int, part: int) -> None:
    for first in range(0, table.groups, table.vectors * LANES):
        for top in range(part * size, min(rows.count, (part + 1) * size), HEIGHT):
            _tile(rows, table, top, first, table.vectors)
