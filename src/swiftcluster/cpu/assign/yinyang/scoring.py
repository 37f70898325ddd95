"""One pass of Yinyang k-means over a chunk of rows.

Each row keeps an upper bound on the distance to its centre, and for each centre set a lower bound
on the distance to that set's other centres. A chunk goes through four steps: loosen the bounds by
how far centres moved; for each set, list the rows that it might win and score them in full tiles;
take the best score; and send the rows whose runner-up is within the margin to the exact recheck.
"""

from swiftcluster.compiler.language import Kernel, inline
from swiftcluster.compiler.simd import (
    Vector,
    atomic_add,
    atomic_load,
    from_bits,
    gather,
    ints,
    load,
    local,
    local_floats,
    local_ints,
    mask_bits,
    maximum,
    minimum,
    select,
    store,
    store_some,
    store_where,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.cpu.assign.yinyang.bounds import (
    BEST,
    BEST_SECOND,
    BEST_SLOT,
    BOUNDS,
    KEYS,
    LARGEST_CHUNK,
    LIST_ROOM,
    SECOND,
    RowChunk,
    YinyangBounds,
    find_open,
    list_rows,
    loosen,
    lowers_at,
    start_chunk,
)
from swiftcluster.cpu.assign.yinyang.center_sets import CenterSets, set_end
from swiftcluster.cpu.assign.yinyang.recheck import recheck_listed
from swiftcluster.cpu.codes import TREE, Codes
from swiftcluster.cpu.layouts import COMPACT, PLAIN, WITH_GAPS
from swiftcluster.cpu.panels import at_least, at_most, margins, rounding_norms
from swiftcluster.cpu.ranking import NO_KEY, lowest_keys
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array

_ABANDONED = -1 << 62  # No credit from a chunk still under way can hide that one was skipped.
_SHAPES = [{"vectors": 1, "single": 1}, {"vectors": 2, "single": 1}, {"vectors": 2}]
_CASES = [
    *crossed(PLAIN, _SHAPES),
    *crossed(COMPACT, [{"vectors": 2}]),
    *crossed(WITH_GAPS, [{"bits": 16}]),
    *GENERAL,
]


@inline
def _score_listed(
    codes: Codes, sets: CenterSets, chunk: RowChunk, set_id: int, length: int
) -> None:
    """Writes each listed row's two lowest keys."""
    listed, found = chunk.listed, local_ints(TREE)
    start, stop = set_id << sets.shift, set_end(sets, set_id)
    for batch in range(0, length, LANES):
        left = length - batch
        lowest_keys(
            codes,
            listed,
            batch,
            left,
            sets.panels,
            start,
            stop,
            sets.shift,
            sets.single,
            sets.drifts,
            0,
            found,
        )
        for lane in range(min(LANES, left)):
            at = listed[batch + lane] - chunk.place
            chunk.keys[at], chunk.keys[SECOND + at] = found[lane], found[LANES + lane]


@inline
def _take_scores(
    bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, set_id: int, margin: Vector
) -> None:
    """Turns a set's keys into its lower bounds, and keeps each row's best set so far."""
    keys, lowers = chunk.keys, lowers_at(bounds, sets, chunk, set_id)
    for at in range(0, chunk.size, LANES):
        key = load(keys, at, LANES)
        scored = key != NO_KEY
        if mask_bits(scored):
            norms = rounding_norms(bounds.codes, chunk.place + at, margin, LANES)
            errors = load(bounds.codes.errors, chunk.place + at, LANES)
            lower = at_least(from_bits(key), norms, errors, margin)
            store_where(bounds.lower, lowers + at, lower, scored)
            wins = key < load(keys, BEST + at, LANES)
            slots = key & ~(-1 << sets.shift) | set_id << sets.shift
            store_where(keys, BEST + at, key, wins)
            store_where(keys, BEST_SECOND + at, load(keys, SECOND + at, LANES), wins)
            store_where(keys, BEST_SLOT + at, slots, wins)
            upper = select(wins, at_most(from_bits(key), norms, errors, margin), INFINITY)
            store(chunk.reach, at, minimum(upper, load(chunk.reach, at, LANES)))
            store(keys, at, ints(NO_KEY, LANES))


@inline
def _take_winners(bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, margin: Vector) -> None:
    """Gives each scored row to its best slot. That set's bound is then its runner-up's."""
    for at in range(0, chunk.size, LANES):
        reach, slots = load(chunk.reach, at, LANES), load(chunk.keys, BEST_SLOT + at, LANES)
        scored = reach >= 0
        if mask_bits(scored):
            store_where(bounds.upper, chunk.place + at, reach, scored)
            store_where(chunk.winners, at, slots, scored)
            store(chunk.held, at, slots >> sets.shift)
            lower = at_least(
                from_bits(load(chunk.keys, BEST_SECOND + at, LANES)),
                rounding_norms(bounds.codes, chunk.place + at, margin, LANES),
                load(bounds.codes.errors, chunk.place + at, LANES),
                margin,
            )
            for set_id in range(sets.count):
                holds = scored & (slots >> sets.shift == set_id)
                store_where(bounds.lower, lowers_at(bounds, sets, chunk, set_id) + at, lower, holds)


@Kernel.for_cases(_CASES)
def assign_by_yinyang(
    rows: Rows,
    bounds: YinyangBounds,
    sets: CenterSets,
    centers: Array,
    known: int,
    part: int,
    worker: int,
) -> None:
    first = part * bounds.chunk
    chunk = RowChunk(
        first,
        min(bounds.chunk, rows.count - first),
        first if bounds.kept else worker * bounds.chunk,
        local_floats(LARGEST_CHUNK),
        local_ints(LARGEST_CHUNK),
        local_ints(LARGEST_CHUNK),
        local_ints(LIST_ROOM),
        local_ints(KEYS),
        local(0.0, LARGEST_CHUNK),
    )
    if atomic_load(bounds.allowance, 0) < 0:
        bounds.allowance[0] = _ABANDONED
        return
    if known == BOUNDS:
        loosen(bounds, sets, chunk)
    else:
        start_chunk(rows, bounds, sets, chunk, known)
    if rows.unusable[0] or not find_open(bounds, sets, chunk):
        return
    for at in range(0, chunk.size, LANES):
        store(chunk.winners, at, load(bounds.slots, chunk.place + at, LANES))
        store(chunk.held, at, load(chunk.winners, at, LANES) >> sets.shift)
        store(chunk.keys, at, ints(NO_KEY, LANES))
        store(chunk.keys, BEST + at, ints(NO_KEY, LANES))
    margin, earned = margins(sets.panels, sets.slots, 23 - sets.shift), 0
    for set_id in range(sets.count):
        length = list_rows(bounds, sets, chunk, set_id)
        if length:
            _score_listed(bounds.codes, sets, chunk, set_id, length)
            _take_scores(bounds, sets, chunk, set_id, margin)
            earned += length * bounds.credit
    _take_winners(bounds, sets, chunk, margin)
    if find_open(bounds, sets, chunk):
        for at in range(chunk.size):
            chunk.nearest[at] = INFINITY
        for set_id in range(sets.count):
            length = list_rows(bounds, sets, chunk, set_id)
            earned -= recheck_listed(rows, bounds, sets, chunk, centers, set_id, length, margin)
    if earned:
        atomic_add(bounds.allowance, 0, earned)
    for at in range(0, chunk.size, LANES):
        slots = maximum(load(chunk.winners, at, LANES), 0)
        if mask_bits(slots != load(bounds.slots, chunk.place + at, LANES)):
            store(bounds.slots, chunk.place + at, slots)
            labels = gather(sets.order, slots, sets.slots)
            store_some(bounds.labels, first + at, labels, chunk.size - at)
