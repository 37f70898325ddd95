"""Sorting rows along a Z-order curve, so that each tile of rows fills a small box."""

from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Constant, Record, inline, outline
from swiftcluster.compiler.simd import (
    Vector,
    floats,
    ints,
    load,
    local_ints,
    mask_bits,
    maximum,
    minimum,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.assign.brute_float32 import TILE, fill_tile
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.frame import Frame, frame_of
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array, parts_of, rounded_up

# Boxes nest: each covers 2**FAN_BITS of the level below, and the top one a trunk of rows.
LEVELS, FAN_BITS = 3, 3
TRUNK_TILES = 1 << FAN_BITS * (LEVELS - 1)
TRUNK = TILE * TRUNK_TILES
TRUNK_NODES = sum(1 << FAN_BITS * level for level in range(LEVELS))
DIGIT_BITS = 10
_DIGITS = 1 << DIGIT_BITS
_LONGEST_SECTION = 1 << 17


class Tiles(Record):
    """Sections of rows, each sorted on its own. Unless `kept`, there is room for one a worker."""

    frame: Frame
    columns: Hint
    gaps: Hint
    kept: int
    section: int  # Rows in a section: a whole number of trunks.
    digits: int  # How finely to sort.
    values: Array  # Tile by tile, column by column.
    order: Array  # The row at each place, counted from the start of its section.
    boxes: Array  # For each node, its lowest corner and then its highest.
    lacking: Array  # For each node, a bit for each column that some row lacks.
    scratch: Array  # For each worker, a section's unsorted tiles.
    keys: Array  # For each worker, two sets of sort keys.
    owners: Array  # For each node, the centre that holds all its rows, or -1.
    current: Array  # The label at each place.


class Section(NamedTuple):
    first: int
    size: int
    place: int


@inline
def node_at(place: int, level: int) -> int:
    """The node of a level that covers a place. Level 0 is the tiles."""
    tile, below = place // TILE % TRUNK_TILES, TRUNK_NODES - _nodes_from(level)
    return place // TRUNK * TRUNK_NODES + below + (tile >> FAN_BITS * level)


@inline
def _nodes_from(level: int) -> int:
    return ((1 << FAN_BITS * (LEVELS - level)) - 1) // ((1 << FAN_BITS) - 1)


@inline
def _cell(tiles: Tiles, values: Array, tile: int, lane: int) -> Vector:
    """The Z-order cell of a vector of rows, on a grid that widens outwards to hold any row."""
    columns = tiles.columns
    levels = (tiles.digits * DIGIT_BITS + columns - 1) // columns
    key, lacking = ints(0, LANES), ints(0, LANES)
    for column in range(columns):
        value = load(values, tile + column * TILE + lane, LANES)
        lacking |= ints(value != value, LANES) << column
        value = select(value == value, value, 0)
        position = (value / (abs(value) + 1.5) + 1) * (0.49999 * (1 << levels))
        cell = ints(position, LANES)
        for level in range(levels):
            key |= (cell & 1 << level) << level * (columns - 1) + column
    if tiles.gaps:  # Rows that lack the same columns go together.
        key = lacking << (levels - 1) * columns | key >> columns
    return key >> levels * columns - tiles.digits * DIGIT_BITS


@inline
def _sort(keys: Array, at: int, room: int, size: int, digits: int) -> int:
    """Radix sort of numbers by their digits above bit 32. Gives where the result starts."""
    starts, source, target = local_ints(_DIGITS), at, at + room
    for digit in range(digits):
        shift = 32 + digit * DIGIT_BITS
        for value in range(_DIGITS):
            starts[value] = 0
        for item in range(source, source + size):
            starts[keys[item] >> shift & _DIGITS - 1] += 1
        before = 0
        for value in range(_DIGITS):
            starts[value], before = before, before + starts[value]
        for item in range(source, source + size):
            value = keys[item] >> shift & _DIGITS - 1
            keys[target + starts[value]] = keys[item]
            starts[value] += 1
        source, target = target, source
    return source


@inline
def _sort_into_tiles(tiles: Tiles, section: Section, worker: int) -> None:
    columns, unsorted = tiles.columns, worker * tiles.section * tiles.columns
    keys, cells = worker * 2 * tiles.section, local_ints(LANES)
    for at in range(0, section.size, LANES):
        tile = unsorted + at // TILE * TILE * columns
        store(cells, 0, _cell(tiles, tiles.scratch, tile, at % TILE))
        for lane in range(LANES):
            tiles.keys[keys + at + lane] = cells[lane] << 32 | at + lane
    keys = _sort(tiles.keys, keys, tiles.section, section.size, tiles.digits)
    for at in range((section.size + TILE - 1) // TILE * TILE):
        row = tiles.keys[keys + min(at, section.size - 1)] & 0x7FFFFFFF
        tiles.order[section.place + at] = row
        source = unsorted + (row & -TILE) * columns + (row & TILE - 1)
        target = (section.place + (at & -TILE)) * columns + (at & TILE - 1)
        for column in range(columns):
            tiles.values[target + column * TILE] = tiles.scratch[source + column * TILE]


@inline
def _measure_boxes(tiles: Tiles, section: Section) -> None:
    columns = tiles.columns
    for place in range(section.place, section.place + section.size, TILE):
        lacking = 0
        for column in range(columns):
            low, high = floats(INFINITY, LANES), floats(-INFINITY, LANES)
            for lane in range(0, TILE, LANES):
                values = load(tiles.values, place * columns + column * TILE + lane, LANES)
                low, high = minimum(values, low), maximum(values, high)
                if tiles.gaps and mask_bits(values != values):
                    lacking |= 1 << column
            least, most = smallest(low), -smallest(0 - high)
            for level in range(LEVELS):
                at = node_at(place, level) * 2 * columns + column
                if place % (TILE << FAN_BITS * level):
                    least, most = min(least, tiles.boxes[at]), max(most, tiles.boxes[at + columns])
                tiles.boxes[at], tiles.boxes[at + columns] = least, most
        for level in range(LEVELS if tiles.gaps else 0):
            if place % (TILE << FAN_BITS * level):
                lacking |= tiles.lacking[node_at(place, level)]
            tiles.lacking[node_at(place, level)] = lacking


@outline
def arrange(rows: Rows, tiles: Tiles, section: Section, worker: int) -> None:
    for at in range(0, section.size, TILE):
        unsorted = (worker * tiles.section + at) * tiles.columns
        fill_tile(rows, tiles.frame, section.first + at, section.size - at, tiles.scratch, unsorted)
    _sort_into_tiles(tiles, section, worker)
    _measure_boxes(tiles, section)


def new_tiles(rows: Rows, groups: int, digits: int, keep: bool, threads: int) -> Tiles:
    # Longer sections sort into smaller boxes; shorter ones share out better and stay in cache.
    longest = min(_LONGEST_SECTION, 8 * TRUNK + 256 * groups)
    sections = rounded_up(parts_of(rows.count, longest), threads)
    section, columns = rounded_up(parts_of(rows.count, sections), TRUNK), rows.columns
    sections = parts_of(rows.count, section)
    workers = min(threads, sections)
    places = section * (sections if keep else workers)
    nodes = places // TRUNK * TRUNK_NODES
    return Tiles(
        frame=frame_of(rows),
        columns=Constant(columns),
        gaps=rows.gaps,
        kept=keep,
        section=section,
        digits=digits,
        values=allocate(places * columns, np.float32),
        order=allocate(places, np.int32),
        boxes=allocate(nodes * 2 * columns, np.float32),
        lacking=allocate(nodes, np.int32),
        scratch=allocate(workers * section * columns, np.float32),
        keys=allocate(workers * section * 2, np.int64),
        owners=allocate(nodes, np.int32),
        current=allocate(places, np.int32),
    )
