"""Yinyang's bounds for a chunk of rows: loosening them, and finding the rows they leave open."""

from typing import NamedTuple

from swiftcluster.compiler.language import Record, inline, outline
from swiftcluster.compiler.simd import (
    floats,
    gather,
    ints,
    lane_numbers,
    load,
    mask_bits,
    minimum,
    select,
    store,
    store_chosen,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.assign.yinyang.center_sets import CenterSets, set_end
from swiftcluster.cpu.codes import ROUNDOFF, Codes, encode
from swiftcluster.cpu.panels import ROW_LIMIT
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array

LARGEST_CHUNK = 1024
LIST_ROOM = LARGEST_CHUNK + 2 * LANES
_GROW, _SHRINK = 1 + 4 * ROUNDOFF, 1 - 4 * ROUNDOFF
# What earlier passes left.
NOTHING, CODES, BOUNDS = range(3)
# Where the later rows of `RowChunk.keys` start.
SECOND, BEST, BEST_SECOND, BEST_SLOT, KEYS = (LARGEST_CHUNK * row for row in range(1, 6))


class YinyangBounds(Record):
    """What rows remember between passes. Unless `kept`, there is room for one chunk a worker."""

    codes: Codes
    kept: int
    chunk: int
    labels: Array
    slots: Array  # The slot of each row's centre.
    upper: Array
    lower: Array  # Chunk by chunk, set by set.
    allowance: Array  # Nanoseconds left for close calls. Below 0, the pass is abandoned.
    credit: int  # What scoring one row against a set adds to that.


class RowChunk(NamedTuple):
    """The rows that a thread is working on, and its notes on them."""

    first: int
    size: int
    place: int  # Where its first row stands in `YinyangBounds`.
    reach: Array  # An open row's nearest centre is within this; -1 for a settled row.
    winners: Array  # Each row's slot.
    held: Array  # Its set, as it stood before the current round of lists.
    listed: Array
    keys: Array  # A set's two lowest keys; then those of the best set, and its slot.
    nearest: Array  # The winner's exact squared distance, during the recheck.


@inline
def lowers_at(bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, set_id: int) -> int:
    """Where a chunk's lower bounds for a set start."""
    return chunk.place * sets.count + set_id * bounds.chunk


@inline
def start_chunk(
    rows: Rows, bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, known: int
) -> None:
    for at in range(0, chunk.size, LANES):
        if known == NOTHING:
            offsets = minimum(lane_numbers(LANES) + at, chunk.size - 1)
            encode(rows, bounds.codes, chunk.first, offsets, chunk.place + at, ROW_LIMIT)
        store(bounds.upper, chunk.place + at, floats(INFINITY, LANES))
        store(bounds.slots, chunk.place + at, ints(-1, LANES))
    for at in range(0, sets.count * bounds.chunk, LANES):
        store(bounds.lower, chunk.place * sets.count + at, floats(0, LANES))


@inline
def loosen(bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk) -> None:
    for at in range(chunk.place, chunk.place + chunk.size, LANES):
        drifts = gather(sets.drifts, load(bounds.slots, at, LANES), sets.slots)
        store(bounds.upper, at, (load(bounds.upper, at, LANES) + drifts) * _GROW)
    for set_id in range(sets.count):
        drift, lowers = 0.0, lowers_at(bounds, sets, chunk, set_id)
        for slot in range(set_id << sets.shift, set_end(sets, set_id), LANES):
            drift = max(drift, sets.vector_drifts[slot // LANES])
        for at in range(lowers, lowers + (chunk.size if drift > 0 else 0), LANES):
            store(bounds.lower, at, (load(bounds.lower, at, LANES) - drift) * _SHRINK)


@outline
def find_open(bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk) -> int:
    """Sets `reach` to the upper bound of each row that its bounds do not settle, else to -1."""
    any_open = 0
    for at in range(0, chunk.size, LANES):
        lower = floats(INFINITY, LANES)
        for set_id in range(sets.count):
            lowers = lowers_at(bounds, sets, chunk, set_id)
            lower = minimum(lower, load(bounds.lower, lowers + at, LANES))
        upper = load(bounds.upper, chunk.place + at, LANES)
        is_open = (lower <= upper) & (lane_numbers(LANES) < chunk.size - at)
        store(chunk.reach, at, select(is_open, upper, -1))
        any_open |= mask_bits(is_open)
    return any_open


@outline
def list_rows(bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, set_id: int) -> int:
    """Lists the open rows that the set holds now or might win."""
    length, lowers = 0, lowers_at(bounds, sets, chunk, set_id)
    for at in range(0, chunk.size, LANES):
        reach = load(chunk.reach, at, LANES)
        holds = load(chunk.held, at, LANES) == set_id
        reaches = load(bounds.lower, lowers + at, LANES) <= reach
        places = lane_numbers(LANES) + (chunk.place + at)
        length += store_chosen(chunk.listed, length, places, (reach >= 0) & (holds | reaches))
    store(chunk.listed, length, ints(chunk.place, LANES))
    return length
