"""Assignment by bounds and codes: Yinyang k-means (Ding et al., 2015) with whole panels as groups.

Centres that lie together form a *league* of one or more panels. Each row keeps an upper bound on
the distance to its centre, and for each league a lower bound on the distance to its other centres.
A chunk of rows goes through four steps: loosen the bounds by how far centres moved; for each
league, list the rows that it might win and score them in full tiles; take the best score; and send
the rows whose runner-up is within the margin to the exact recheck.
"""

from typing import NamedTuple

from swiftcluster.kernels.codes import ROUNDOFF, TREE, Codes, encode
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline, outline
from swiftcluster.kernels.machine.simd import (
    Vector,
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
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    odds,
    prefetch,
    root,
    select,
    smallest,
    store,
    store_chosen,
    store_some,
)
from swiftcluster.kernels.machine.target import LANES, TILE_ROWS
from swiftcluster.kernels.panels import (
    FLOOR,
    ROW_LIMIT,
    TILE,
    Panels,
    at_least,
    at_most,
    fill_slots,
    margins,
    rounding_norms,
    score_tile,
)
from swiftcluster.kernels.rows import INFINITY, Rows, distance, fetch, is_nearer

LARGEST_CHUNK = 1024
_LIST = LARGEST_CHUNK + 2 * LANES
_NO_KEY = 0x7F000000
_LAST_KEY = 0x7FFFFFFF  # Comparisons with this one are compiled away.
_GROW, _SHRINK = 1 + 4 * ROUNDOFF, 1 - 4 * ROUNDOFF
# Caps that keep float32 bounds finite: any capped drift undoes any capped lower bound.
_FARTHEST, _LONGEST_DRIFT = 1e18, 1e30

# The columns of `Bounds.effort`.
SCORED, RECHECKED, EFFORT_WIDTH = 0, 1, 16
# What earlier passes left.
NOTHING, CODES, BOUNDS = range(3)
# Where the later rows of `Chunk.keys` start.
_SECOND, _BEST, _BEST_SECOND, _BEST_SLOT, _KEYS = (LARGEST_CHUNK * row for row in range(1, 6))


class Leagues(Record):
    panels: Panels
    order: Array  # The centre in each slot; the last is repeated to fill the panels.
    groups: int
    slots: int
    count: int
    shift: int  # A league has 2**shift slots.
    single: int  # Whether a league is one panel.
    drifts: Array  # How far the centre in each slot last moved, in the frame.
    vector_drifts: Array  # The most in each vector of slots.


class Bounds(Record):
    """What rows remember between passes. Unless `kept`, there is room for one chunk a worker."""

    codes: Codes
    kept: int
    chunk: int
    labels: Array
    slots: Array  # The slot of each row's centre.
    upper: Array
    lower: Array  # Chunk by chunk, league by league.
    effort: Array  # For each worker.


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


@Kernel
def move_centers(
    leagues: Leagues, centers: Rows, before: Array, fresh: int, part: int, worker: int
) -> None:
    """Measures the drift of a vector of centres, and encodes them if any has moved."""
    first, unit = part * LANES, leagues.panels.staging.frame.unit
    farthest = 0.0
    for slot in range(first, first + LANES):
        center = leagues.order[slot]
        drift = min(
            root(distance(centers, center, before, center)) * unit * 1.00001, _LONGEST_DRIFT
        )
        leagues.drifts[slot] = drift
        farthest = max(farthest, drift)
    leagues.vector_drifts[part] = farthest
    if fresh or farthest > 0:
        picks = load(leagues.order, first, LANES)
        fill_slots(leagues.panels, centers, picks, leagues.groups - first, first, worker)


@inline
def _league_end(leagues: Leagues, league: int) -> int:
    return min(leagues.slots, (league + 1) << leagues.shift)


@inline
def _lowers(bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int) -> int:
    """Where a chunk's lower bounds for a league start."""
    return chunk.place * leagues.count + league * bounds.chunk


@inline
def _start(rows: Rows, bounds: Bounds, leagues: Leagues, chunk: Chunk, known: int) -> None:
    for at in range(0, chunk.size, LANES):
        if known == NOTHING:
            offsets = minimum(lane_numbers(LANES) + at, chunk.size - 1)
            encode(rows, bounds.codes, chunk.first, offsets, chunk.place + at, ROW_LIMIT)
        store(bounds.upper, chunk.place + at, floats(INFINITY, LANES))
        store(bounds.slots, chunk.place + at, ints(-1, LANES))
    for at in range(0, leagues.count * bounds.chunk, LANES):
        store(bounds.lower, chunk.place * leagues.count + at, floats(0, LANES))


@inline
def _loosen(bounds: Bounds, leagues: Leagues, chunk: Chunk) -> None:
    for at in range(chunk.place, chunk.place + chunk.size, LANES):
        drifts = gather(leagues.drifts, load(bounds.slots, at, LANES), leagues.slots)
        store(bounds.upper, at, (load(bounds.upper, at, LANES) + drifts) * _GROW)
    for league in range(leagues.count):
        drift, lowers = 0.0, _lowers(bounds, leagues, chunk, league)
        for slot in range(league << leagues.shift, _league_end(leagues, league), LANES):
            drift = max(drift, leagues.vector_drifts[slot // LANES])
        for at in range(lowers, lowers + (chunk.size if drift > 0 else 0), LANES):
            store(bounds.lower, at, (load(bounds.lower, at, LANES) - drift) * _SHRINK)


@outline
def _find_open(bounds: Bounds, leagues: Leagues, chunk: Chunk) -> int:
    """Sets `reach` to the upper bound of each row that its bounds do not settle, else to -1."""
    any_open = 0
    for at in range(0, chunk.size, LANES):
        lower = floats(INFINITY, LANES)
        for league in range(leagues.count):
            lowers = _lowers(bounds, leagues, chunk, league)
            lower = minimum(lower, load(bounds.lower, lowers + at, LANES))
        upper = load(bounds.upper, chunk.place + at, LANES)
        is_open = (lower <= upper) & (lane_numbers(LANES) < chunk.size - at)
        store(chunk.reach, at, select(is_open, upper, -1))
        any_open |= mask_bits(is_open)
    return any_open


@outline
def _list_rows(bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int) -> int:
    """Lists the open rows that the league holds now or might win."""
    length, lowers = 0, _lowers(bounds, leagues, chunk, league)
    for at in range(0, chunk.size, LANES):
        reach = load(chunk.reach, at, LANES)
        holds = load(chunk.held, at, LANES) == league
        reaches = load(bounds.lower, lowers + at, LANES) <= reach
        places = lane_numbers(LANES) + (chunk.place + at)
        length += store_chosen(chunk.listed, length, places, (reach >= 0) & (holds | reaches))
    store(chunk.listed, length, ints(chunk.place, LANES))
    return length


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
            prefetch(codes.words, listed[batch + LANES + lane] * codes.width)
        stop = start + 1 if leagues.single else _league_end(leagues, league)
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
            keys[at], keys[_SECOND + at] = found[lane], found[LANES + lane]


@inline
def _take_scores(
    bounds: Bounds, leagues: Leagues, chunk: Chunk, league: int, margin: Vector
) -> None:
    """Turns a league's keys into its lower bounds, and keeps each row's best league so far."""
    keys, lowers = chunk.keys, _lowers(bounds, leagues, chunk, league)
    for at in range(0, chunk.size, LANES):
        key = load(keys, at, LANES)
        scored = key != _NO_KEY
        if mask_bits(scored):
            norms = rounding_norms(bounds.codes, chunk.place + at, margin, LANES)
            errors = load(bounds.codes.errors, chunk.place + at, LANES)
            lower = at_least(from_bits(key), norms, errors, margin)
            store(
                bounds.lower,
                lowers + at,
                select(scored, lower, load(bounds.lower, lowers + at, LANES)),
            )
            wins = key < load(keys, _BEST + at, LANES)
            if mask_bits(wins):
                slots = key & ~(-1 << leagues.shift) | league << leagues.shift
                _replace(keys, _BEST + at, wins, key)
                _replace(keys, _BEST_SECOND + at, wins, load(keys, _SECOND + at, LANES))
                _replace(keys, _BEST_SLOT + at, wins, slots)
                upper = at_most(from_bits(key), norms, errors, margin)
                store(chunk.reach, at, minimum(upper, load(chunk.reach, at, LANES)))
            store(keys, at, ints(_NO_KEY, LANES))


@inline
def _replace(array: Array, at: int, mask: Vector, values: Vector) -> None:
    store(array, at, select(mask, values, load(array, at, LANES)))


@inline
def _crown(bounds: Bounds, leagues: Leagues, chunk: Chunk, margin: Vector) -> None:
    """Gives each scored row to its best slot. That league's bound is then its runner-up's."""
    for at in range(0, chunk.size, LANES):
        reach, slots = load(chunk.reach, at, LANES), load(chunk.keys, _BEST_SLOT + at, LANES)
        scored = reach >= 0
        if mask_bits(scored):
            _replace(bounds.upper, chunk.place + at, scored, reach)
            _replace(chunk.winners, at, scored, slots)
            store(chunk.held, at, slots >> leagues.shift)
            lower = at_least(
                from_bits(load(chunk.keys, _BEST_SECOND + at, LANES)),
                rounding_norms(bounds.codes, chunk.place + at, margin, LANES),
                load(bounds.codes.errors, chunk.place + at, LANES),
                margin,
            )
            for league in range(leagues.count):
                holds = scored & (slots >> leagues.shift == league)
                _replace(bounds.lower, _lowers(bounds, leagues, chunk, league) + at, holds, lower)


@inline
def _challenge(
    rows: Rows, bounds: Bounds, leagues: Leagues, chunk: Chunk, centers: Array, at: int, slot: int
) -> None:
    """Measures one centre against a row's nearest so far. The loser lowers its league's bound."""
    row, unit = chunk.first + at, bounds.codes.frame.unit
    holder, nearest = chunk.winners[at], chunk.nearest[at]
    squared = distance(rows, row, centers, leagues.order[slot])
    wins = squared < nearest
    if abs(squared - nearest) <= squared * (rows.columns + 4) * 5e-16 + 1e-300:
        wins = is_nearer(rows, row, centers, leagues.order[slot], leagues.order[holder])
    if wins:
        chunk.winners[at], chunk.nearest[at] = slot, squared
        bounds.upper[chunk.place + at] = root(squared) * unit * 1.000001 + FLOOR
    lower = _lowers(bounds, leagues, chunk, (holder if wins else slot) >> leagues.shift) + at
    loser = root(nearest if wins else squared) * unit * 0.999999 - FLOOR
    bounds.lower[lower] = min(bounds.lower[lower], loser)


@inline
def _recheck_listed(
    rows: Rows,
    bounds: Bounds,
    leagues: Leagues,
    chunk: Chunk,
    centers: Array,
    league: int,
    length: int,
    margin: Vector,
) -> int:
    """Scores the listed rows again, and measures exactly each centre that could be nearest."""
    panels, codes, vectors = leagues.panels, bounds.codes, leagues.panels.vectors
    lowers, rechecks = _lowers(bounds, leagues, chunk, league), 0
    scores = local(floats(0, LANES), TILE)
    for entry in range(length):
        at = chunk.listed[entry] - chunk.place
        bounds.lower[lowers + at] = _FARTHEST
        fetch(rows, chunk.first + at)
    for tile in range(0, length, TILE_ROWS):
        for slot in range(league << leagues.shift, _league_end(leagues, league), vectors * LANES):
            score_tile(codes, chunk.listed, tile, panels, slot, scores)
            for cell in range(min(TILE_ROWS, length - tile) * vectors):
                place, first = chunk.listed[tile + cell // vectors], slot + cell % vectors * LANES
                at = place - chunk.place
                norm = floats(rounding_norms(codes, place, margin, 1)[0], LANES)
                error = floats(codes.errors[place], LANES)
                lower = at_least(scores[cell], norm, error, margin)
                used = lane_numbers(LANES) < leagues.groups - first
                near = used & (lower <= chunk.reach[at])
                others = smallest(select(used & ~near, lower, _FARTHEST))
                bounds.lower[lowers + at] = min(bounds.lower[lowers + at], others)
                candidates = mask_bits(near)
                while candidates:
                    _challenge(
                        rows, bounds, leagues, chunk, centers, at, first + lowest_bit(candidates)
                    )
                    candidates &= candidates - 1
                    rechecks += 1
    return rechecks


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
        local_ints(_LIST),
        local_ints(_KEYS),
        local(0.0, LARGEST_CHUNK),
    )
    if known == BOUNDS:
        _loosen(bounds, leagues, chunk)
    else:
        _start(rows, bounds, leagues, chunk, known)
    if rows.unusable[0] or not _find_open(bounds, leagues, chunk):
        return
    for at in range(0, chunk.size, LANES):
        store(chunk.winners, at, load(bounds.slots, chunk.place + at, LANES))
        store(chunk.held, at, load(chunk.winners, at, LANES) >> leagues.shift)
        store(chunk.keys, at, ints(_NO_KEY, LANES))
        store(chunk.keys, _BEST + at, ints(_NO_KEY, LANES))
    margin, effort = (
        margins(leagues.panels, leagues.slots, 23 - leagues.shift),
        worker * EFFORT_WIDTH,
    )
    for league in range(leagues.count):
        length = _list_rows(bounds, leagues, chunk, league)
        if length:
            _score_listed(bounds.codes, leagues, chunk, league, length)
            _take_scores(bounds, leagues, chunk, league, margin)
            bounds.effort[effort + SCORED] += length
    _crown(bounds, leagues, chunk, margin)
    if _find_open(bounds, leagues, chunk):
        for at in range(chunk.size):
            chunk.nearest[at] = INFINITY
        for league in range(leagues.count):
            length = _list_rows(bounds, leagues, chunk, league)
            bounds.effort[effort + RECHECKED] += _recheck_listed(
                rows, bounds, leagues, chunk, centers, league, length, margin
            )
    for at in range(0, chunk.size, LANES):
        slots = maximum(load(chunk.winners, at, LANES), 0)
        if mask_bits(slots != load(bounds.slots, chunk.place + at, LANES)):
            store(bounds.slots, chunk.place + at, slots)
            labels = gather(leagues.order, slots, leagues.slots)
            store_some(bounds.labels, first + at, labels, chunk.size - at)
