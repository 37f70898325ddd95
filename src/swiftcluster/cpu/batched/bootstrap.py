"""Lloyd's algorithm on many bootstrap resamples of the same rows.

A resample is a weight for each row, so all of them read one float32 copy of the rows. Only the
overlap of the refit's groups with the original ones is kept, and that need not be exact.
"""

from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    floats,
    ints,
    load,
    lowest_bit,
    mask_bits,
    minimum,
    multiply_add,
    select,
    store,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.cpu.seeding.sampling import uniform
from swiftcluster.numeric import Array, rounded_up

_MOST_ITERATIONS = 100
_SETTLED = 1000  # A descent ends once fewer than one row in this many has moved.
_MOMENTUM = 0.7  # As in `solver.lloyd.descend`: overshooting the means halves a slow drift.
_TILE = 2 * LANES  # Two vectors of rows, so that one's additions need not wait for the other's.


class TiledRows(NamedTuple):
    """Rows as the kernel reads them: (values - origin) / unit, in tiles, column by column."""

    tiles: Array
    origin: Array
    unit: float
    weights: Array
    group_ids: Array  # The original groups.
    has_gaps: bool

    @classmethod
    def of(
        cls, values: Array, weights: Array, group_ids: Array, has_gaps: bool = False
    ) -> "TiledRows":
        count, columns = values.shape
        origin = np.median(np.nan_to_num(values[:: 1 + count // 64]), 0).astype(np.float64)
        offsets = np.zeros((rounded_up(count, _TILE), columns))
        np.subtract(values, origin, out=offsets[:count])
        offsets /= (unit := max(np.nanmax(offsets), -np.nanmin(offsets)) or 1.0)
        tiles = offsets.reshape(-1, _TILE, columns).transpose(0, 2, 1)
        tiles = np.ascontiguousarray(tiles, np.float32)
        return cls(
            tiles, origin, unit, weights / weights.max(), group_ids.astype(np.int32), has_gaps
        )


class Resamples(Record):
    repeats: int
    count: int
    padded: int
    columns: int
    groups: int
    seed: int
    has_gaps: int
    tiles: Array
    row_weights: Array
    group_ids: Array
    centers: Array  # Repeats x groups x columns, as float32: where each descent starts.
    overlaps: Array  # Repeats x original groups x new groups.
    # Room for one resample:
    weights: Array
    labels: Array
    sums: Array  # For each group, its columns' sums and then their weights, or the one weight.


@inline
def _draw(job: Resamples, repeat: int) -> None:
    for row in range(job.padded):
        job.weights[row], job.labels[row] = 0.0, job.groups  # A spare line of the sums.
    for draw in range(job.count):
        row = min(int(uniform(job.seed + repeat * job.count + draw) * job.count), job.count - 1)
        job.weights[row] += job.row_weights[row]
    for at in range(2 * job.groups * job.columns):
        job.sums[at] = 0.0


@inline
def _move(job: Resamples, tile: int, lane: int, group: int) -> None:
    weight, line = job.weights[tile + lane], 2 * job.columns
    left, joined = job.labels[tile + lane] * line, group * line
    for column in range(job.columns):
        value = weight * job.tiles[tile * job.columns + column * _TILE + lane]
        if value == value:
            job.sums[left + column] -= value
            job.sums[joined + column] += value
            if job.has_gaps or not column:
                job.sums[left + job.columns + column] -= weight
                job.sums[joined + job.columns + column] += weight
    job.labels[tile + lane] = group


@inline
def _assign(job: Resamples, first: int, found: Array) -> int:
    """Brings the labels and sums up to date with the centres at `first`, and counts the moves."""
    moves = 0
    for tile in range(0, job.padded, _TILE):
        least, least_2 = floats(INFINITY, LANES), floats(INFINITY, LANES)
        labels, labels_2 = ints(0, LANES), ints(0, LANES)
        for group in range(job.groups):
            squares, squares_2 = floats(0, LANES), floats(0, LANES)
            for column in range(job.columns):
                at = tile * job.columns + column * _TILE
                center = job.centers[first + group * job.columns + column]
                offset = load(job.tiles, at, LANES) - center
                offset_2 = load(job.tiles, at + LANES, LANES) - center
                if job.has_gaps:
                    offset = select(offset == offset, offset, 0)
                    offset_2 = select(offset_2 == offset_2, offset_2, 0)
                squares = multiply_add(offset, offset, squares)
                squares_2 = multiply_add(offset_2, offset_2, squares_2)
            labels, least = select(squares < least, group, labels), minimum(squares, least)
            labels_2 = select(squares_2 < least_2, group, labels_2)
            least_2 = minimum(squares_2, least_2)
        movers = mask_bits(
            (labels != load(job.labels, tile, LANES)) & (load(job.weights, tile, LANES) > 0)
        )
        movers_2 = mask_bits(
            (labels_2 != load(job.labels, tile + LANES, LANES))
            & (load(job.weights, tile + LANES, LANES) > 0)
        )
        movers |= movers_2 << LANES
        store(found, 0, labels)
        store(found, LANES, labels_2)
        while movers:
            lane = lowest_bit(movers)
            _move(job, tile, lane, found[lane])
            movers, moves = movers & (movers - 1), moves + 1
    return moves


@Kernel
def descend_resamples(job: Resamples, found: Array) -> None:
    groups, columns = job.groups, job.columns
    for repeat in range(job.repeats):
        _draw(job, repeat)
        first = repeat * groups * columns
        for iteration in range(_MOST_ITERATIONS):
            stride = 1 + _MOMENTUM if iteration else 1.0
            if _assign(job, first, found) * _SETTLED < job.count:
                break
            for group in range(groups):
                for column in range(columns):
                    weight = job.sums[(2 * group + 1) * columns + column * job.has_gaps]
                    if weight > 1e-12:
                        mean = job.sums[2 * group * columns + column] / weight
                        at = first + group * columns + column
                        job.centers[at] += stride * (mean - job.centers[at])
        for row in range(job.count):  # One that was not drawn has no label, and adds 0.
            at = (repeat * groups + job.group_ids[row]) * groups + min(job.labels[row], groups - 1)
            job.overlaps[at] += job.weights[row]


def resampled_overlaps(rows: TiledRows, starts: Array, seed: int) -> Array:
    """For each set of starting centres, the weight in each original group and each new one."""
    (repeats, groups, columns), padded = starts.shape, len(rows.tiles) * _TILE
    job = Resamples(
        repeats=repeats,
        count=len(rows.weights),
        padded=padded,
        columns=columns,
        groups=groups,
        seed=seed,
        has_gaps=int(rows.has_gaps),
        tiles=rows.tiles,
        row_weights=rows.weights.astype(np.float32),
        group_ids=rows.group_ids,
        centers=((starts - rows.origin) / rows.unit).astype(np.float32),
        overlaps=np.zeros((repeats, groups, groups)),
        weights=np.empty(padded, np.float32),
        labels=np.empty(padded, np.int32),
        sums=np.zeros((groups + 1) * 2 * columns),
    )
    descend_resamples(job, np.empty(_TILE, np.int32))
    return job.overlaps
