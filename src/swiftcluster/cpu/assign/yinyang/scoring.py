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
    bits_of,
    evens,
    floats,
    from_bits,
    gather,
    ints,
    lane_numbers,
    load,
    local,
    local_floats,
    local_ints,
    mask_bits,
    maximum,
    minimum,
    odds,
    prefetch,
    select,
    store,
    store_some,
    store_where,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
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
from swiftcluster.cpu.layouts import COMPACT, PLAIN
from swiftcluster.cpu.panels import TILE, at_least, at_most, margins, rounding_norms, score_tile
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array

_ABANDONED = -1 << 62  # No credit from a chunk still under way can hide that one was skipped.
_NO_KEY = 0x7F000000
_LAST_KEY = 0x7FFFFFFF  # Comparisons with this one are compiled away.
_SHAPES = [{"vectors": 1, "single": 1}, {"vectors": 2, "single": 1}, {"vectors": 2}]
_CASES = [*crossed(PLAIN, _SHAPES), *crossed(COMPACT, [{"vectors": 2}]), *GENERAL]


@inline
def _best_two(bests: Array, seconds: Array) -> None:
    """Merges pairwise until the last vectors hold each row's two lowest keys, a row to a lane."""
    for node in range(LANES - 1):
        left, right = bests[2 * node], bests[2 * node + 1]
        one, other = evens(left, right), odds(left, right)
        left, right = seconds[2 * node], seconds[2 * node + 1]
        bests[LANES + node] = minimum(one, other)
        runner_up = minimum(evens(left, right), odds(left, right))
        seconds[LANES + node] = minimum(maximum(one, other), runner_up)


@inline
def _score_listed(
    codes: Codes, sets: CenterSets, chunk: RowChunk, set_id: int, length: int
) -> None:
    """Writes each listed row's two lowest keys. A key is a score whose low bits name a slot."""
    panels, vectors, listed, keys = sets.panels, sets.panels.vectors, chunk.listed, chunk.keys
    bests, seconds = local(ints(0, LANES), TREE), local(ints(0, LANES), TREE)
    found, scores = local_ints(TREE), local(floats(0, LANES), TILE)
    start, score_bits = set_id << sets.shift, -1 << sets.shift
    for batch in range(0, length, LANES):
        for lane in range(LANES):
            if not sets.single:
                bests[lane] = seconds[lane] = ints(_NO_KEY, LANES)
            ahead = listed[batch + LANES + lane]
            prefetch(codes.words, ahead * codes.width)
            prefetch(codes.words, ahead * codes.width + min(codes.width - 1, 16))
            prefetch(codes.scales, ahead)
            prefetch(codes.norms, ahead)
        stop = start + 1 if sets.single else set_end(sets, set_id)
        for slot in range(start, stop, vectors * LANES):
            for tile in range(0, min(LANES, length - batch), TILE_ROWS):
                score_tile(codes, listed, batch + tile, panels, slot, scores)
                for row in range(TILE_ROWS):
                    best = second = ints(_LAST_KEY, LANES)
                    if not sets.single:
                        best, second = bests[tile + row], seconds[tile + row]
                    for vector in range(vectors):
                        names = lane_numbers(LANES) + (slot - start + vector * LANES)
                        key = bits_of(scores[row * vectors + vector]) & score_bits | names
                        second = minimum(second, maximum(best, key))
                        best = minimum(best, key)
                    bests[tile + row], seconds[tile + row] = best, second
        _best_two(bests, seconds)
        store(found, 0, bests[TREE - 2])
        store(found, LANES, minimum(seconds[TREE - 2], _NO_KEY))
        for lane in range(min(LANES, length - batch)):
            at = listed[batch + lane] - chunk.place
            keys[at], keys[SECOND + at] = found[lane], found[LANES + lane]


@inline
def _take_scores(
    bounds: YinyangBounds, sets: CenterSets, chunk: RowChunk, set_id: int, margin: Vector
) -> None:
    """Turns a set's keys into its lower bounds, and keeps each row's best set so far."""
    keys, lowers = chunk.keys, lowers_at(bounds, sets, chunk, set_id)
    for at in range(0, chunk.size, LANES):
        key = load(keys, at, LANES)
        scored = key != _NO_KEY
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
            store(keys, at, ints(_NO_KEY, LANES))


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
        store(chunk.keys, at, ints(_NO_KEY, LANES))
        store(chunk.keys, BEST + at, ints(_NO_KEY, LANES))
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
