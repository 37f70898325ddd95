"""Greedy k-means++, pruned by the triangle inequality (Raff, 2021).

A round draws candidates, one to a lane, and scores them all at once against the cells that they can
reach; a cell is the rows nearest to one seed. Codes only rank the candidates and rule rows out.
The distances that later draws depend on are exact.
"""

from functools import singledispatch

import numpy as np

from swiftcluster import clock
from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
    floats,
    lane_numbers,
    load,
    local,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    root,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.core.problem import MOST_TRIALS
from swiftcluster.cpu.assign.planner import screen_bits
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import ROUNDOFF, Codes, encode, new_codes
from swiftcluster.cpu.frame import frame_of
from swiftcluster.cpu.layouts import (
    FEW,
    PLAIN,
)
from swiftcluster.cpu.panels import (
    FLOOR,
    ROW_LIMIT,
    TILE,
    Panels,
    fill_slots,
    new_panels,
    score_tile,
)
from swiftcluster.cpu.rows import INFINITY, Rows, copy_row, distance
from swiftcluster.numeric import Array, parts_of, rounded_up

MOST_CANDIDATES = MOST_TRIALS
VECTORS = MOST_CANDIDATES // LANES
_SHAPE = [{"vectors": VECTORS, "gaps": 0}]
_CASES = crossed([*crossed(FEW, [{"bits": 16}]), *PLAIN, *GENERAL], _SHAPE)
SLICE = 256
_HUGE = 1e30
# A full round takes its two best candidates, once cells are so many that seeds rarely interact.
_FEW_CELLS = 24

# The entries of `Seeds.state`.
LISTED, CELLS, ARENA_END, STATE = range(4)


class CandidateScreen(Record):
    """The rows and the current candidates as codes."""

    codes: Codes
    panels: Panels
    unit: float
    worst: Array  # For each slice, the largest error of a code for its length.


class Seeds(Record):
    """The state of k-means++.

    Cell 0 holds the rows nearest to the centres given; cell j those nearest to `picks[j]`.
    """

    weights: Array  # At most 1.
    trials: int
    draws: Array  # A uniform number for each candidate of each round.
    picks: Array
    candidates: Array
    winner: Array  # The values of the newest seed.
    state: Array
    # For each row:
    owners: Array
    nearest: Array  # Its squared distance to its seed.
    scores: Array  # The same in the frame, as float32.
    bars: Array  # A candidate that scores above this cannot take the row.
    # For each cell:
    starts: Array  # Of its rows in `arena`.
    lengths: Array
    potentials: Array
    cell_bars: Array  # A candidate that scores above this against the seed takes no row.
    losers: Array  # Those that the newest seed has taken rows from.
    arena: Array  # Three times the rows.
    # For each row that is scored this round:
    listed: Array
    hits: Array  # A bit for each candidate that may take it.
    gains: Array  # For each slice and candidate.


@inline
@singledispatch
def prepare_slice(screen: CandidateScreen, rows: Rows, start: int, stop: int) -> float:
    """Readies some rows for scoring, and gives their entry of `worst`."""
    codes, worst = screen.codes, floats(0, LANES)
    for at in range(start, stop, LANES):
        encode(rows, codes, at, minimum(lane_numbers(LANES), stop - at - 1), at, ROW_LIMIT)
        errors = load(codes.errors, at, LANES) / (root(load(codes.norms, at, LANES)) + FLOOR / 10)
        worst = select(errors < INFINITY, maximum(errors, worst), worst)
    return -smallest(0 - worst)


@inline
@singledispatch
def take_candidates(screen: CandidateScreen, rows: Rows, candidates: Array, count: int) -> None:
    for slot in range(0, MOST_CANDIDATES, LANES):
        fill_slots(screen.panels, rows, load(candidates, slot, LANES), count - slot, slot, 0)


@inline
@singledispatch
def score_rows(screen: CandidateScreen, listed: Array, first: int, scores: Array) -> None:
    score_tile(screen.codes, listed, first, screen.panels, 0, scores)


@inline
@singledispatch
def bar(screen: CandidateScreen, row: int, squared: float) -> float:
    """Inverts `panels.at_least`: a candidate within d of x is no longer than |x| + d."""
    codes = screen.codes
    length, norm = root(squared) * screen.unit, root(codes.norms[row])
    length += codes.errors[row] + FLOOR + 1.1 * screen.worst[0] * (norm + length)
    return length * length * (1 + 40 * ROUNDOFF) + 21 * ROUNDOFF * norm * norm


@inline
def _settle(screen: CandidateScreen, seeds: Seeds, row: int, squared: float) -> None:
    unit = screen.unit
    seeds.nearest[row], seeds.scores[row] = squared, min(squared * unit * unit, _HUGE)
    seeds.bars[row] = bar(screen, row, squared)


@Kernel.for_cases(_CASES)
def encode_rows(
    rows: Rows, screen: CandidateScreen, seeds: Seeds, labels: Array, centers: Array, part: int
) -> None:
    stop = min(rows.count, (part + 1) * SLICE)
    screen.worst[part] = prepare_slice(screen, rows, part * SLICE, stop)
    for row in range(part * SLICE, stop):
        seeds.nearest[row] = distance(rows, row, centers, labels[row])


@Kernel.for_cases(_SHAPE)
def score_candidates(screen: CandidateScreen, seeds: Seeds, part: int) -> None:
    stop = min(seeds.state[LISTED], (part + 1) * SLICE)
    gains, scores = local(floats(0, LANES), 2), local(floats(0, LANES), TILE)
    gains[0] = gains[1] = floats(0, LANES)
    for tile in range(part * SLICE, stop, TILE_ROWS):
        score_rows(screen, seeds.listed, tile, scores)
        for entry in range(TILE_ROWS):
            row, hits = seeds.listed[tile + entry], 0
            weight = seeds.weights[row] * (tile + entry < stop)
            for vector in range(VECTORS):
                score = scores[entry * VECTORS + vector]
                gain = maximum(seeds.scores[row] - score, 0)
                gains[vector] = multiply_add(gain, weight, gains[vector])
                hits |= mask_bits(score <= seeds.bars[row]) << vector * LANES
            seeds.hits[tile + entry] = hits
    for vector in range(VECTORS):
        store(seeds.gains, part * MOST_CANDIDATES + vector * LANES, gains[vector])


@outline
def _weigh_cell(screen: CandidateScreen, seeds: Seeds, cell: int) -> None:
    """Drops the rows that a cell has lost, and measures the rest."""
    potential, farthest, end = 0.0, 0.0, seeds.starts[cell]
    for at in range(seeds.starts[cell], seeds.starts[cell] + seeds.lengths[cell]):
        row = seeds.arena[at]
        stays = seeds.owners[row] == cell
        potential += seeds.nearest[row] * seeds.weights[row] * stays
        farthest = max(farthest, seeds.nearest[row] * stays)
        seeds.arena[end] = row
        end += stays
    seeds.potentials[cell], seeds.lengths[cell] = potential, end - seeds.starts[cell]
    # A candidate more than twice as far from the seed as a row is cannot be nearer to that row.
    seeds.cell_bars[cell] = bar(screen, seeds.picks[cell], 4 * farthest) if cell else INFINITY


@inline
def _first_cell(rows: Rows, screen: CandidateScreen, seeds: Seeds) -> None:
    for part in range((rows.count + SLICE - 1) // SLICE):
        screen.worst[0] = max(screen.worst[0], screen.worst[part])
    end = 0
    for row in range(rows.count):
        _settle(screen, seeds, row, seeds.nearest[row])
        seeds.arena[end] = row
        end += seeds.weights[row] > 0
    seeds.starts[0], seeds.lengths[0], seeds.state[ARENA_END] = 0, end, end
    _weigh_cell(screen, seeds, 0)


@inline
def _best_candidate(seeds: Seeds) -> int:
    """The one that gains most, of those not yet taken."""
    best = 0
    for trial in range(seeds.trials):
        if seeds.gains[trial] > seeds.gains[best]:
            best = trial
    seeds.gains[best] = -INFINITY
    return best


@inline
def _compact(seeds: Seeds, cells: int) -> int:
    end = 0
    for cell in range(cells):
        for member in range(seeds.lengths[cell]):
            seeds.arena[end + member] = seeds.arena[seeds.starts[cell] + member]
        seeds.starts[cell] = end
        end += seeds.lengths[cell]
    return end


@inline
def _new_cell(rows: Rows, screen: CandidateScreen, seeds: Seeds, trial: int, new: int) -> None:
    """Makes a candidate a seed, and moves the rows that it takes into its cell."""
    end = (
        seeds.state[ARENA_END] if seeds.state[ARENA_END] <= 2 * rows.count else _compact(seeds, new)
    )
    seeds.picks[new], seeds.starts[new], losers = seeds.candidates[trial], end, 0
    copy_row(rows, seeds.picks[new], seeds.winner, 0)
    for entry in range(0, seeds.state[LISTED], LANES):
        hit = load(seeds.hits, entry, LANES) & 1 << trial != 0
        hits = mask_bits(hit & (lane_numbers(LANES) < seeds.state[LISTED] - entry))
        while hits:
            row = seeds.listed[entry + lowest_bit(hits)]
            hits &= hits - 1
            squared = distance(rows, row, seeds.winner, 0)
            if squared < seeds.nearest[row]:
                if seeds.potentials[seeds.owners[row]] >= 0:
                    seeds.potentials[seeds.owners[row]], seeds.losers[losers] = (
                        -1,
                        seeds.owners[row],
                    )
                    losers += 1
                _settle(screen, seeds, row, squared)
                seeds.owners[row], seeds.arena[end] = new, row
                end += 1
    seeds.lengths[new], seeds.state[ARENA_END] = end - seeds.starts[new], end
    seeds.losers[losers] = new
    for loser in range(losers + 1):
        _weigh_cell(screen, seeds, seeds.losers[loser])


@inline
def _new_cells(rows: Rows, screen: CandidateScreen, seeds: Seeds, cells: int, most: int) -> int:
    """Makes seeds of up to `most` of the best candidates, passing over any near an earlier one."""
    for part in range(1, (seeds.state[LISTED] + SLICE - 1) // SLICE):
        gains = load(seeds.gains, part * MOST_CANDIDATES, MOST_CANDIDATES)
        store(seeds.gains, 0, load(seeds.gains, 0, MOST_CANDIDATES) + gains)
    new = cells
    for _ in range(most):
        trial = _best_candidate(seeds)
        if seeds.owners[seeds.candidates[trial]] < cells:
            _new_cell(rows, screen, seeds, trial, new)
            new += 1
    return new


@inline
def _draw(seeds: Seeds, cells: int) -> bool:
    """Draws rows in proportion to weight x squared distance. A round's `draws` ascend."""
    whole = 0.0
    for cell in range(cells):
        whole += seeds.potentials[cell]
    if not 0 < whole < INFINITY:
        return False
    cell, before = 0, 0.0
    for trial in range(seeds.trials):
        target = seeds.draws[(cells - 1) * seeds.trials + trial] * whole * (1 - 1e-15)
        while cell < cells - 1 and before + seeds.potentials[cell] <= target:
            before += seeds.potentials[cell]
            cell += 1
        left = target - before
        for at in range(seeds.starts[cell], seeds.starts[cell] + seeds.lengths[cell]):
            share = seeds.nearest[seeds.arena[at]] * seeds.weights[seeds.arena[at]]
            if share > 0:
                seeds.candidates[trial] = seeds.arena[at]
                left -= share
                if left < 0:
                    break
    return True


@inline
def _list_reachable(rows: Rows, screen: CandidateScreen, seeds: Seeds, cells: int) -> int:
    listed = 0
    scores = local(floats(0, LANES), TILE)
    take_candidates(screen, rows, seeds.candidates, seeds.trials)
    for tile in range(0, cells, TILE_ROWS):
        score_rows(screen, seeds.picks, tile, scores)
        for cell in range(tile, min(cells, tile + TILE_ROWS)):
            lowest = scores[(cell - tile) * VECTORS]
            lowest = minimum(lowest, scores[(cell - tile + 1) * VECTORS - 1])
            if mask_bits(lowest <= seeds.cell_bars[cell]):
                for member in range(0, seeds.lengths[cell], LANES):
                    members = load(seeds.arena, seeds.starts[cell] + member, LANES)
                    store(seeds.listed, listed + member, members)
                listed += seeds.lengths[cell]
    store(seeds.listed, listed, lane_numbers(LANES) * 0)
    seeds.state[LISTED] = listed
    return listed


@Kernel.for_cases(_CASES)
def advance(rows: Rows, screen: CandidateScreen, seeds: Seeds, wanted: int) -> int:
    """Forms cells and starts the next round. Gives the rows to score: 0 once none are left."""
    cells = seeds.state[CELLS]
    if cells:
        most = min(
            2 if cells >= _FEW_CELLS and seeds.trials == MOST_CANDIDATES else 1, wanted - cells
        )
        cells = _new_cells(rows, screen, seeds, cells, most)
    else:
        _first_cell(rows, screen, seeds)
        cells = 1
    seeds.state[CELLS] = cells
    if cells == wanted or not _draw(seeds, cells):
        seeds.state[LISTED] = 0
        return 0
    return _list_reachable(rows, screen, seeds, cells)


def coded_screen(rows: Rows) -> CandidateScreen:
    codes = new_codes(frame_of(rows), rounded_up(rows.count, LANES), screen_bits(rows.columns))
    return CandidateScreen(
        codes=codes,
        panels=new_panels(codes, MOST_CANDIDATES, VECTORS, 1),
        unit=codes.frame.unit,
        worst=np.empty(parts_of(rows.count, SLICE), np.float32),
    )


def new_seeds(rows: Rows, weights: Array | None, draws: Array) -> Seeds:
    """The state before the first round. `draws` has a row of uniform numbers for each round."""
    count, (rounds, trials) = rows.count, draws.shape
    slices, places, cells = parts_of(count, SLICE), rounded_up(count, LANES) + LANES, rounds + 1
    return Seeds(
        weights=np.ones(count) if weights is None else weights / weights.max(),
        trials=trials,
        draws=np.sort(draws),
        picks=np.zeros(cells + LANES, np.int32),
        candidates=np.zeros(MOST_CANDIDATES, np.int32),
        winner=np.empty(rows.columns),
        state=np.zeros(STATE, np.int64),
        owners=np.zeros(count, np.int32),
        nearest=np.empty(count),
        scores=np.empty(count, np.float32),
        bars=np.empty(count, np.float32),
        starts=np.empty(cells, np.int64),
        lengths=np.empty(cells, np.int64),
        potentials=np.empty(cells),
        cell_bars=np.empty(cells, np.float32),
        losers=np.empty(cells, np.int32),
        arena=np.empty(3 * places, np.int32),
        listed=allocate(places, np.int32),
        hits=allocate(places, np.int32),
        gains=np.empty(slices * MOST_CANDIDATES, np.float32),
    )


def greedy_picks(
    block: CpuBlock,
    centers: Array,
    draws: Array,
    deadline: float,
) -> Array:
    """One more seed for each row of `draws`, as row numbers; fewer if rows or time run out."""
    labels = block.assign(centers) if len(centers) > 1 else np.zeros(block.count, np.int32)
    block.measure_from(centers)
    rows, weights, team, screen = block.rows, block.weights, block.team, block.candidate_screen()
    seeds = new_seeds(rows, weights, draws)
    count, slices, cells = rows.count, parts_of(rows.count, SLICE), len(draws) + 1
    call = encode_rows.bind(rows, screen, seeds, labels, centers)
    team.run(call, slices, 10 * count + block.cells / 2)
    score, cost = score_candidates.bind(screen, seeds), 2 + block.cells / count / 16
    next_round = advance.bind(rows, screen, seeds, cells)
    while not rows.unusable[0] and (listed := next_round()) and clock.now() <= deadline:
        team.run(score, parts_of(listed, SLICE), listed * cost)
    block.check()
    return seeds.picks[1 : max(1, seeds.state[CELLS])]
