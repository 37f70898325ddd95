"""The bounds of a chunk of rows: keeping them true as centres move, and finding the open rows."""

from typing import NamedTuple

from swiftcluster.kernels.codes import ROUNDOFF, Codes, encode
from swiftcluster.kernels.leagues import Leagues, league_end
from swiftcluster.kernels.machine.language import Array, Record, inline, outline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.panels import (
    ROW_LIMIT,
)
from swiftcluster.kernels.rows import INFINITY, Rows

LARGEST_CHUNK = 1024
LIST_ROOM = LARGEST_CHUNK + 2 * LANES
_GROW, _SHRINK = 1 + 4 * ROUNDOFF, 1 - 4 * ROUNDOFF
# What earlier passes left.
NOTHING, CODES, BOUNDS = range(3)
# Where the later rows of `Chunk.keys` start.
SECOND, BEST, BEST_SECOND, BEST_SLOT, KEYS = (LARGEST_CHUNK * row for row in range(1, 6))


class Bounds(Record):
    """What rows remember between passes. Unless `kept`, there is room for one chunk a worker."""

    codes: Codes
    kept: int
    chunk: int
    labels: Array
    slots: Array  # The slot of each row's centre.
    upper: Array
    lower: Array  # Chunk by chunk, league by league.
    allowance: Array  # Nanoseconds left for close calls. Below 0, the pass is abandoned.
    credit: int  # What scoring one row against a league adds to that.


class Chunk(NamedTuple):
    """The rows that a thread is working on, and its notes on them."""

    first: int
    size: int
    place: int  # Where its first row stands in `Bounds`.
    reach: Array  # An open row's nearest centre is within this; -1 for a settled row.
    winners: Array  # Each row's slot.
    held: Array  # Its league, as it stood before the current round of lists.
    listed: Array
    keys: Array  # A league's two lowest keys; then those of the best league, and its slot.
    nearest: Array  # The winner's exact squared distance, during the recheck.


@inline
def lowers_at(bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int) -> int:
    """Where a chunk's lower bounds for a league start."""
    return chunk.place * leagues.count + league * bounds.chunk


@inline
def start_chunk(rows: Rows, bounds: Bounds, leagues: Leagues, chunk: Chunk, known: int) -> None:
    for at in range(0, chunk.size, LANES):
        if known == NOTHING:
            offsets = minimum(lane_numbers(LANES) + at, chunk.size - 1)
            encode(rows, bounds.codes, chunk.first, offsets, chunk.place + at, ROW_LIMIT)
        store(bounds.upper, chunk.place + at, floats(INFINITY, LANES))
        store(bounds.slots, chunk.place + at, ints(-1, LANES))
    for at in range(0, leagues.count * bounds.chunk, LANES):
        store(bounds.lower, chunk.place * leagues.count + at, floats(0, LANES))


@inline
def loosen(bounds: Bounds, leagues: Leagues, chunk: Chunk) -> None:
    for at in range(chunk.place, chunk.place + chunk.size, LANES):
        drifts = gather(leagues.drifts, load(bounds.slots, at, LANES), leagues.slots)
        store(bounds.upper, at, (load(bounds.upper, at, LANES) + drifts) * _GROW)
    for league in range(leagues.count):
        drift, lowers = 0.0, lowers_at(bounds, leagues, chunk, league)
        for slot in range(league << leagues.shift, league_end(leagues, league), LANES):
            drift = max(drift, leagues.vector_drifts[slot // LANES])
        for at in range(lowers, lowers + (chunk.size if drift > 0 else 0), LANES):
            store(bounds.lower, at, (load(bounds.lower, at, LANES) - drift) * _SHRINK)


@outline
def find_open(bounds: Bounds, leagues: Leagues, chunk: Chunk) -> int:
    """Sets `reach` to the upper bound of each row that its bounds do not settle, else to -1."""
    any_open = 0
    for at in range(0, chunk.size, LANES):
        lower = floats(INFINITY, LANES)
        for league in range(leagues.count):
            lowers = lowers_at(bounds, leagues, chunk, league)
            lower = minimum(lower, load(bounds.lower, lowers + at, LANES))
        upper = load(bounds.upper, chunk.place + at, LANES)
        is_open = (lower <= upper) & (lane_numbers(LANES) < chunk.size - at)
        store(chunk.reach, at, select(is_open, upper, -1))
        any_open |= mask_bits(is_open)
    return any_open


@outline
def list_rows(bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int) -> int:
    """Lists the open rows that the league holds now or might win."""
    length, lowers = 0, lowers_at(bounds, leagues, chunk, league)
    for at in range(0, chunk.size, LANES):
        reach = load(chunk.reach, at, LANES)
        holds = load(chunk.held, at, LANES) == league
        reaches = load(bounds.lower, lowers + at, LANES) <= reach
        places = lane_numbers(LANES) + (chunk.place + at)
        length += store_chosen(chunk.listed, length, places, (reach >= 0) & (holds | reaches))
    store(chunk.listed, length, ints(chunk.place, LANES))
    return length
