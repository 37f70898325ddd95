"""Assignment by bounds and codes: Yinyang k-means (Ding et al., 2015) with whole panels as groups.

Centres that lie together form a *league* of one or more panels. Each row keeps an upper bound on
the distance to its centre, and for each league a lower bound on the distance to its other centres.
A chunk of rows goes through four steps: loosen the bounds by how far centres moved; for each
league, list the rows that it might win and score them in full tiles; take the best score; and send
the rows whose runner-up is within the margin to the exact recheck.
"""

from swiftcluster.kernels.chunks import (
    BEST,
    BEST_SECOND,
    BEST_SLOT,
    BOUNDS,
    KEYS,
    LARGEST_CHUNK,
    LIST_ROOM,
    SECOND,
    Bounds,
    Chunk,
    find_open,
    list_rows,
    loosen,
    lowers_at,
    start_chunk,
)
from swiftcluster.kernels.codes import TREE, Codes
from swiftcluster.kernels.leagues import Leagues, league_end
from swiftcluster.kernels.machine.language import Array, Kernel, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import LANES, TILE_ROWS
from swiftcluster.kernels.panels import (
    TILE,
    at_least,
    at_most,
    margins,
    rounding_norms,
    score_tile,
)
from swiftcluster.kernels.recheck import recheck_listed
from swiftcluster.kernels.rows import INFINITY, Rows

_ABANDONED = -1 << 62  # No credit from a chunk still under way can hide that one was skipped.
_NO_KEY = 0x7F000000
_LAST_KEY = 0x7FFFFFFF  # Comparisons with this one are compiled away.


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
def _score_listed(codes: Codes, leagues: Leagues, chunk: Chunk, league: int, length: int) -> None:
    """Writes each listed row's two lowest keys. A key is a score whose low bits name a slot."""
    panels, vectors, listed, keys = leagues.panels, leagues.panels.vectors, chunk.listed, chunk.keys
    bests, seconds = local(ints(0, LANES), TREE), local(ints(0, LANES), TREE)
    found, scores = local_ints(TREE), local(floats(0, LANES), TILE)
    start, score_bits = league << leagues.shift, -1 << leagues.shift
    for batch in range(0, length, LANES):
        for lane in range(LANES):
            if not leagues.single:
                bests[lane] = seconds[lane] = ints(_NO_KEY, LANES)
            ahead = listed[batch + LANES + lane]
            prefetch(codes.words, ahead * codes.width)
            prefetch(codes.words, ahead * codes.width + min(codes.width - 1, 16))
            prefetch(codes.scales, ahead)
            prefetch(codes.norms, ahead)
        stop = start + 1 if leagues.single else league_end(leagues, league)
        for slot in range(start, stop, vectors * LANES):
            for tile in range(0, min(LANES, length - batch), TILE_ROWS):
                score_tile(codes, listed, batch + tile, panels, slot, scores)
                for row in range(TILE_ROWS):
                    best = second = ints(_LAST_KEY, LANES)
                    if not leagues.single:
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
    bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int, margin: Vector
) -> None:
    """Turns a league's keys into its lower bounds, and keeps each row's best league so far."""
    keys, lowers = chunk.keys, lowers_at(bounds, leagues, chunk, league)
    for at in range(0, chunk.size, LANES):
        key = load(keys, at, LANES)
        scored = key != _NO_KEY
        if mask_bits(scored):
            norms = rounding_norms(bounds.codes, chunk.place + at, margin, LANES)
            errors = load(bounds.codes.errors, chunk.place + at, LANES)
            lower = at_least(from_bits(key), norms, errors, margin)
            store_where(bounds.lower, lowers + at, lower, scored)
            wins = key < load(keys, BEST + at, LANES)
            slots = key & ~(-1 << leagues.shift) | league << leagues.shift
            store_where(keys, BEST + at, key, wins)
            store_where(keys, BEST_SECOND + at, load(keys, SECOND + at, LANES), wins)
            store_where(keys, BEST_SLOT + at, slots, wins)
            upper = select(wins, at_most(from_bits(key), norms, errors, margin), INFINITY)
            store(chunk.reach, at, minimum(upper, load(chunk.reach, at, LANES)))
            store(keys, at, ints(_NO_KEY, LANES))


@inline
def _crown(bounds: Bounds, leagues: Leagues, chunk: Chunk, margin: Vector) -> None:
    """Gives each scored row to its best slot. That league's bound is then its runner-up's."""
    for at in range(0, chunk.size, LANES):
        reach, slots = load(chunk.reach, at, LANES), load(chunk.keys, BEST_SLOT + at, LANES)
        scored = reach >= 0
        if mask_bits(scored):
            store_where(bounds.upper, chunk.place + at, reach, scored)
            store_where(chunk.winners, at, slots, scored)
            store(chunk.held, at, slots >> leagues.shift)
            lower = at_least(
                from_bits(load(chunk.keys, BEST_SECOND + at, LANES)),
                rounding_norms(bounds.codes, chunk.place + at, margin, LANES),
                load(bounds.codes.errors, chunk.place + at, LANES),
                margin,
            )
            for league in range(leagues.count):
                holds = scored & (slots >> leagues.shift == league)
                store_where(
                    bounds.lower, lowers_at(bounds, leagues, chunk, league) + at, lower, holds
                )


@Kernel
def assign_by_bounds(
    rows: Rows, bounds: Bounds, leagues: Leagues, centers: Array, known: int, part: int, worker: int
) -> None:
    first = part * bounds.chunk
    chunk = Chunk(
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
        loosen(bounds, leagues, chunk)
    else:
        start_chunk(rows, bounds, leagues, chunk, known)
    if rows.unusable[0] or not find_open(bounds, leagues, chunk):
        return
    for at in range(0, chunk.size, LANES):
        store(chunk.winners, at, load(bounds.slots, chunk.place + at, LANES))
        store(chunk.held, at, load(chunk.winners, at, LANES) >> leagues.shift)
        store(chunk.keys, at, ints(_NO_KEY, LANES))
        store(chunk.keys, BEST + at, ints(_NO_KEY, LANES))
    margin, earned = margins(leagues.panels, leagues.slots, 23 - leagues.shift), 0
    for league in range(leagues.count):
        length = list_rows(bounds, leagues, chunk, league)
        if length:
            _score_listed(bounds.codes, leagues, chunk, league, length)
            _take_scores(bounds, leagues, chunk, league, margin)
            earned += length * bounds.credit
    _crown(bounds, leagues, chunk, margin)
    if find_open(bounds, leagues, chunk):
        for at in range(chunk.size):
            chunk.nearest[at] = INFINITY
        for league in range(leagues.count):
            length = list_rows(bounds, leagues, chunk, league)
            earned -= recheck_listed(rows, bounds, leagues, chunk, centers, league, length, margin)
    if earned:
        atomic_add(bounds.allowance, 0, earned)
    for at in range(0, chunk.size, LANES):
        slots = maximum(load(chunk.winners, at, LANES), 0)
        if mask_bits(slots != load(bounds.slots, chunk.place + at, LANES)):
            store(bounds.slots, chunk.place + at, slots)
            labels = gather(leagues.order, slots, leagues.slots)
            store_some(bounds.labels, first + at, labels, chunk.size - at)
