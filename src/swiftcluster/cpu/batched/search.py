"""Good centres for each problem in a batch: greedy k-means++, then Hartigan's moves and swaps.

Those kernels are bound once to working arrays of a fixed size. Each problem is copied in, padded
with rows of weight 0, and the kernels are run by address.
"""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import root, run_entry
from swiftcluster.compiler.target import LANES
from swiftcluster.core.problem import MOST_TRIALS
from swiftcluster.cpu.assign.brute_float32 import TAME
from swiftcluster.cpu.batched.batch import SmallTables, heaviest_weight, weight_of
from swiftcluster.cpu.frame import locate
from swiftcluster.cpu.rows import FEW_COLUMNS, rows_of
from swiftcluster.cpu.search.cuts import RESOLVED
from swiftcluster.cpu.search.hartigan import COUNTERS, Points
from swiftcluster.cpu.search.swaps import INERTIA, STATE, Chain, extend_chain, new_chain
from swiftcluster.cpu.seeding import kmeans_plusplus
from swiftcluster.cpu.seeding.kmeans_plusplus import CELLS, LISTED, SLICE, Seeds
from swiftcluster.numeric import Array, rounded_up

# The entries of `SearchRoom.calls`.
_LOCATE, _ENCODE, _ADVANCE, _SCORE, _SWAP = range(5)
# Float32 cannot rank groups whose mean squared distance, in the frame, is below this.
_FAINTEST = 1e-9


class SwapBudget(NamedTuple):
    """When a problem's swaps end: after this much work, or this many failures in a row."""

    cycles: int
    patience: int


class SearchRoom(Record):
    rows: Array  # The current problem's rows that have weight, and then repeats of them.
    step: int  # From one of those to the next.
    origin: Array
    spread: Array
    first: Array  # The first seed,
    lot: float  # and the uniform number that chooses it.
    calls: Array  # The entry and the arguments of each kernel.


@inline
def _run(room: SearchRoom, call: int, rows: int) -> None:
    """Runs a kernel on each slice of this many rows."""
    for part in range((rows + SLICE - 1) // SLICE):
        run_entry(room.calls[2 * call], room.calls[2 * call + 1], part, 0)


@inline
def _copy_in(
    batch: SmallTables, room: SearchRoom, seeds: Seeds, problem: int, size: int, scale: float
) -> float:
    """Gives the weight of the rows."""
    kept, whole = 0, 0.0
    for row in range(batch.counts[problem]):
        weight = weight_of(batch, problem, row) * scale
        if weight:
            at = (problem * batch.capacity + row) * batch.columns
            for column in range(batch.columns):
                room.rows[kept * room.step + column] = batch.values[at + column]
            seeds.weights[kept], whole, kept = weight, whole + weight, kept + 1
    for row in range(kept, size):
        seeds.weights[row] = 0.0
        for column in range(batch.columns):
            room.rows[row * room.step + column] = room.rows[(row - kept) * room.step + column]
    return whole


@inline
def _frame(batch: SmallTables, room: SearchRoom, size: int) -> float:
    """Brings typical rows near 0 and 1, and gives the unit."""
    for column in range(room.step):
        room.origin[column] = 0.0
    _run(room, _LOCATE, 1)
    unit = 1 / root(room.spread[0]) if room.spread[0] else 1.0
    for row in range(size):
        for column in range(batch.columns):
            offset = (room.rows[row * room.step + column] - room.origin[column]) * unit
            room.rows[row * room.step + column] = min(max(offset, -TAME), TAME)
    return unit


@inline
def _seed(room: SearchRoom, seeds: Seeds, size: int, weight: float) -> int:
    """Runs k-means++, and gives the number of seeds that it found."""
    first, left = 0, room.lot * weight
    for row in range(size):
        first = row if left >= 0 and seeds.weights[row] else first
        left -= seeds.weights[row]
        seeds.owners[row] = 0
    for column in range(room.step):
        room.first[column] = room.rows[first * room.step + column]
    seeds.state[CELLS] = 0
    _run(room, _ENCODE, size)
    _run(room, _ADVANCE, 1)
    while seeds.state[LISTED]:
        _run(room, _SCORE, seeds.state[LISTED])
        _run(room, _ADVANCE, 1)
    return seeds.state[CELLS]


@inline
def _start_chain(room: SearchRoom, seeds: Seeds, points: Points, chain: Chain) -> None:
    """Lays the rows out cell by cell, so that a swap leaves most vectors undisturbed."""
    trial, point = chain.trial, 0
    for cell in range(points.groups):
        for at in range(seeds.starts[cell], seeds.starts[cell] + seeds.lengths[cell]):
            row, lane = seeds.arena[at], point % LANES
            for column in range(points.columns):
                value = room.rows[row * room.step + column]
                points.by_row[point * points.width + column] = value
                points.by_vector[(point - lane) * points.columns + column * LANES + lane] = value
            points.weights[point], trial.labels[point] = seeds.weights[row], cell
            point += 1
    for padding in range(point, points.count):
        points.weights[padding], trial.labels[padding] = 0.0, 0
    for vector in range(points.count // LANES):
        trial.visited[vector] = 0
    for counter in range(COUNTERS):
        trial.counters[counter] = 0
    for entry in range(STATE):
        chain.state[entry] = 0.0


@Kernel
def search_each(
    batch: SmallTables, room: SearchRoom, seeds: Seeds, points: Points, chain: Chain
) -> None:
    groups, columns = batch.groups, batch.columns
    for problem in range(batch.problems):
        heaviest = heaviest_weight(batch, problem, RESOLVED)
        if not heaviest:
            continue
        weight = _copy_in(batch, room, seeds, problem, points.count, 1 / heaviest)
        unit = _frame(batch, room, points.count)
        if _seed(room, seeds, points.count, weight) < groups:
            continue
        _start_chain(room, seeds, points, chain)
        _run(room, _SWAP, 1)
        for group in range(groups):
            for column in range(columns):
                center = chain.best.means[group * points.width + column] / unit
                batch.centers[(problem * groups + group) * columns + column] = (
                    center + room.origin[column]
                )
        batch.solved[problem] = chain.state[INERTIA] > _FAINTEST * weight


def search_centers(batch: SmallTables, size: int, budget: SwapBudget, seed: int) -> None:
    """`size` is the rows of the working arrays: whole vectors, and at least the capacity."""
    groups, columns, random = batch.groups, batch.columns, np.random.default_rng(seed)
    # Few columns would be compiled in, and each width would need kernels of its own.
    step, width = max(columns, FEW_COLUMNS + 1), rounded_up(columns, LANES)
    rows, origin, spread, first = np.zeros((size, step)), np.zeros(step), np.ones(1), np.zeros(step)
    seeded = rows_of(rows)
    screen = kmeans_plusplus.coded_screen(seeded)  # Of zeros, so its frame changes nothing.
    trials = min(2 + int(2 * math.log(groups)), MOST_TRIALS)
    seeds = kmeans_plusplus.new_seeds(seeded, None, random.random((groups - 1, trials)))
    points = Points(
        count=size,
        columns=columns,
        width=width,
        by_row=np.zeros(size * width, np.float32),
        by_vector=np.zeros(size * columns, np.float32),
        weights=np.zeros(size, np.float32),
        groups=groups,
        fixed=0,
    )
    chain = new_chain(points, seed)
    calls = [
        locate.bind(seeded, origin, spread),
        kmeans_plusplus.encode_rows.bind(seeded, screen, seeds, np.zeros(size, np.int32), first),
        kmeans_plusplus.advance.bind(seeded, screen, seeds, groups),
        kmeans_plusplus.score_candidates.bind(screen, seeds),
        extend_chain.bind(points, chain, budget.cycles, budget.patience if groups > 1 else 1),
    ]
    room = SearchRoom(
        rows=rows,
        step=step,
        origin=origin,
        spread=spread,
        first=first,
        lot=random.random(),
        calls=np.array([(call.entry.address, call.address) for call in calls], np.int64),
    )
    search_each(batch, room, seeds, points, chain)
