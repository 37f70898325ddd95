"""An inverted file over the centres: cells of neighbours, of which a row probes only a few."""

from swiftcluster.compiler.language import Kernel, Record, outline
from swiftcluster.compiler.simd import (
    bits_of,
    floats,
    ints,
    lane_numbers,
    load,
    local,
    local_ints,
    maximum,
    minimum,
    select,
    store,
    store_some,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.cpu.codes import Codes, encode
from swiftcluster.cpu.panels import ROW_LIMIT, TILE, Panels, fill_slots, score_tile
from swiftcluster.cpu.ranking import NO_KEY
from swiftcluster.cpu.rows import Rows
from swiftcluster.cpu.search.stochastic.state import MEAN_CASES, PANEL_CASES
from swiftcluster.numeric import Array

MOST_PROBES = 32
CELL_BITS = 13  # Of a key, that name its cell.
CELL_MASK = (1 << CELL_BITS) - 1
_DEPTH = MOST_PROBES // LANES
_KEPT = TILE_ROWS * _DEPTH
NEAREST_ROOM = TILE_ROWS * MOST_PROBES


class Cells(Record):
    """Cell c has the slots from `c << shift` on, of which the first `sizes[c]` hold a centre."""

    count: int
    shift: int
    probes: int  # Cells that a row is scored against, or 0 for all.
    sizes: Array
    order: Array  # The centre in each slot.
    slots: Array  # The slot of each centre.
    panels: Panels  # The mean of each cell's centres.


@outline
def nearest_cells(
    codes: Codes, listed: Array, first: int, cells: Cells, favored: Array, out: Array
) -> None:
    """For a tile of rows: the keys of about the `MOST_PROBES` nearest cells, nearest first.

    Each lane keeps just its own few best, which saves a selection among all cells. The two cells
    that `favored` names for a row count as nearest.
    """
    kept, scores = local(ints(0, LANES), _KEPT), local(floats(0, LANES), TILE)
    for place in range(_KEPT):
        kept[place] = ints(NO_KEY, LANES)
    for slot in range(0, cells.count, 2 * LANES):
        score_tile(codes, listed, first, cells.panels, slot, scores)
        for row in range(TILE_ROWS):
            for vector in range(2):
                names = lane_numbers(LANES) + (slot + vector * LANES)
                sure = (names == favored[2 * row]) | (names == favored[2 * row + 1])
                key = select(sure, 0, bits_of(abs(scores[2 * row + vector]))) & ~CELL_MASK | names
                for place in range(row * _DEPTH, (row + 1) * _DEPTH):
                    kept[place], key = minimum(kept[place], key), maximum(kept[place], key)
    keys, ranks = local_ints(MOST_PROBES), local_ints(MOST_PROBES)
    for row in range(TILE_ROWS):
        for depth in range(_DEPTH):
            store(keys, depth * LANES, kept[row * _DEPTH + depth])
        for depth in range(_DEPTH):
            rank = ints(0, LANES)
            for other in range(MOST_PROBES):
                rank += ints(kept[row * _DEPTH + depth] > keys[other], LANES)
            store(ranks, depth * LANES, rank)
        for place in range(MOST_PROBES):
            out[row * MOST_PROBES + ranks[place]] = keys[place]


@Kernel.for_cases(MEAN_CASES)
def rank_cells(
    points: Rows, codes: Codes, cells: Cells, out: Array, part: int, worker: int
) -> None:
    """The nearest cells of a vector of centres. `codes` has room for a vector a worker."""
    first, listed = part * LANES, local_ints(LANES)
    favored, nearest = local_ints(LANES), local_ints(NEAREST_ROOM)
    store(favored, 0, ints(-1, LANES))
    store(listed, 0, lane_numbers(LANES) + worker * LANES)
    offsets = minimum(lane_numbers(LANES), points.count - first - 1)
    encode(points, codes, first, offsets, worker * LANES, ROW_LIMIT)
    for tile in range(0, LANES, TILE_ROWS):
        nearest_cells(codes, listed, tile, cells, favored, nearest)
        for at in range(0, NEAREST_ROOM, LANES):
            store(out, (first + tile) * MOST_PROBES + at, load(nearest, at, LANES))


@Kernel.for_cases(PANEL_CASES)
def file_centers(cells: Cells, keys: Array, turns: Array, groups: int) -> None:
    """Puts each centre, in turn, into its nearest cell that still has a free slot."""
    spare, full = 0, 1 << cells.shift
    for cell in range(cells.count):
        cells.sizes[cell] = 0
    for turn in range(groups):
        center, choice = turns[turn], 0
        cell = keys[center * MOST_PROBES] & CELL_MASK
        while cells.sizes[cell] == full:
            choice += 1
            if choice < MOST_PROBES:
                cell = keys[center * MOST_PROBES + choice] & CELL_MASK
            else:
                spare += cells.sizes[spare] == full
                cell = spare
        slot = (cell << cells.shift) + cells.sizes[cell]
        cells.order[slot], cells.slots[center] = center, slot
        cells.sizes[cell] += 1


@Kernel.for_cases(MEAN_CASES)
def average_cells(centers: Array, cells: Cells, points: Rows, part: int, worker: int) -> None:
    """Takes and encodes the means, `points`, of a vector of cells. An empty one keeps its mean."""
    first, width = part * LANES, points.row_step
    for cell in range(first, min(first + LANES, cells.count)):
        size = cells.sizes[cell]
        for column in range(0, width if size else 0, LANES):
            sums = floats(0, LANES)
            for slot in range(cell << cells.shift, (cell << cells.shift) + size):
                sums += load(centers, cells.order[slot] * width + column, LANES)
            mean = sums / floats(size, LANES)
            store_some(points.values, cell * width + column, mean, points.columns - column)
    picks = minimum(lane_numbers(LANES) + first, cells.count - 1)
    fill_slots(cells.panels, points, picks, cells.count - first, first, worker)
