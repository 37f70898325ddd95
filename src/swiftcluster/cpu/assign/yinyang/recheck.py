"""Deciding the rows whose runner-up is within the screen's margin, by the definition."""

from swiftcluster.compiler.language import inline
from swiftcluster.compiler.simd import (
    Vector,
    floats,
    lane_numbers,
    load,
    local,
    local_floats,
    lowest_bit,
    mask_bits,
    minimum,
    root,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.cpu.assign.yinyang.bounds import RowChunk, YinyangBounds, lowers_at
from swiftcluster.cpu.assign.yinyang.center_sets import CenterSets, set_end
from swiftcluster.cpu.panels import (
    FLOOR,
    TILE,
    VACANT,
    at_least,
    highest_score,
    rounding_norms,
    score_tile,
)
from swiftcluster.cpu.rows import WHOLE_ROW, Rows, distance, fetch, is_nearer
from swiftcluster.numeric import Array

_FARTHEST = 1e18  # Keeps a lower bound finite, so that a long drift can undo it.


@inline
def _measure_rival(
    rows: Rows,
    bounds: YinyangBounds,
    sets: CenterSets,
    chunk: RowChunk,
    centers: Array,
    at: int,
    slot: int,
) -> int:
    """Measures one centre against a row's nearest so far. The loser lowers its set's bound.

    Gives the nanoseconds that this took, roughly.
    """
    row, unit = chunk.first + at, bounds.codes.frame.unit
    holder, nearest = chunk.winners[at], chunk.nearest[at]
    squared = distance(rows, row, centers, sets.order[slot])
    wins, cost = squared < nearest, 20 + rows.columns // 12
    if abs(squared - nearest) <= squared * (rows.columns + 4) * 5e-16 + 1e-300:
        wins = is_nearer(rows, row, centers, sets.order[slot], sets.order[holder])
        cost += rows.columns
    if wins:
        chunk.winners[at], chunk.nearest[at] = slot, squared
        bounds.upper[chunk.place + at] = root(squared) * unit * 1.000001 + FLOOR
    lower = lowers_at(bounds, sets, chunk, (holder if wins else slot) >> sets.shift) + at
    loser = root(nearest if wins else squared) * unit * 0.999999 - FLOOR
    bounds.lower[lower] = min(bounds.lower[lower], loser)
    return cost


@inline
def recheck_listed(
    rows: Rows,
    bounds: YinyangBounds,
    sets: CenterSets,
    chunk: RowChunk,
    centers: Array,
    set_id: int,
    length: int,
    margin: Vector,
) -> int:
    """Scores the listed rows again, and measures exactly each centre that could be nearest.

    Gives the cost of that.
    """
    panels, codes, vectors = sets.panels, bounds.codes, sets.panels.vectors
    lowers, cost = lowers_at(bounds, sets, chunk, set_id), 0
    scores, others = local(floats(0, LANES), TILE), local(floats(0, LANES), TILE_ROWS)
    norms, errors, bars = local_floats(LANES), local_floats(LANES), local_floats(LANES)
    for entry in range(length):
        at = chunk.listed[entry] - chunk.place
        bounds.lower[lowers + at] = _FARTHEST
    for tile in range(0, length, TILE_ROWS):
        count = min(TILE_ROWS, length - tile)
        for row in range(LANES):
            place = chunk.listed[tile + min(row, count - 1)]
            norms[row], errors[row] = (
                rounding_norms(codes, place, margin, 1)[0],
                codes.errors[place],
            )
            bars[row] = chunk.reach[place - chunk.place]
        row_norms, row_errors = load(norms, 0, LANES), load(errors, 0, LANES)
        store(bars, 0, highest_score(load(bars, 0, LANES), row_norms, row_errors, margin))
        for row in range(TILE_ROWS):
            others[row] = floats(VACANT, LANES)
            fetch(rows, chunk.first + chunk.listed[tile + row] - chunk.place, WHOLE_ROW)
        for slot in range(set_id << sets.shift, set_end(sets, set_id), vectors * LANES):
            score_tile(codes, chunk.listed, tile, panels, slot, scores)
            for cell in range(count * vectors):
                row, first = cell // vectors, slot + cell % vectors * LANES
                near = ~(scores[cell] > bars[row]) & (lane_numbers(LANES) < sets.groups - first)
                others[row] = minimum(select(near, VACANT, scores[cell]), others[row])
                candidates, at = mask_bits(near), chunk.listed[tile + row] - chunk.place
                while candidates:
                    cost += _measure_rival(
                        rows, bounds, sets, chunk, centers, at, first + lowest_bit(candidates)
                    )
                    candidates &= candidates - 1
        for row in range(count):
            bars[row] = smallest(others[row])
        store(bars, 0, at_least(load(bars, 0, LANES), row_norms, row_errors, margin))
        for row in range(count):
            at = lowers + chunk.listed[tile + row] - chunk.place
            bounds.lower[at] = min(bars[row], bounds.lower[at])
    return cost
