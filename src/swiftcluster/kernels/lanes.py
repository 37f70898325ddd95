"""Every row against every centre in 16-bit codes, a row to a lane.

Nothing is listed, gathered or merged across lanes. With few columns and centres, that costs less
than keeping bounds does.
"""

from swiftcluster.kernels.codes import LONGEST_CODE, Codes, record_errors, rounded
from swiftcluster.kernels.direct import nearest_center
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline, outline
from swiftcluster.kernels.machine.simd import (
    atomic_add,
    bits_of,
    dot_step,
    floats,
    from_bits,
    ints,
    lane_numbers,
    load,
    local,
    local_floats,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    root,
    store,
    store_some,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.panels import ROW_LIMIT, Panels, at_least, at_most, fill_slots, margins
from swiftcluster.kernels.rows import INFINITY, Rows
from swiftcluster.kernels.tiles import MOST_COLUMNS, VECTORS, rank, transpose

BAND = VECTORS * LANES  # Rows in a register tile, which is two centres wide.
_ROOM, _CELLS = (MOST_COLUMNS + 1) * LANES, 2 * VECTORS


class Lanes(Record):
    codes: Codes  # Vector of rows by vector of rows, word by word.
    kept: int  # If not, there is room for one band a worker.
    panels: Panels  # One vector wide.
    groups: int
    by_column: Array  # The centres, for close calls.
    close_cost: int
    allowance: Array  # Nanoseconds left for close calls. Below 0, the pass is abandoned.
    labels: Array


@Kernel
def code_centers(lanes: Lanes, centers: Rows, part: int, worker: int) -> None:
    first = part * LANES
    picks = minimum(lane_numbers(LANES) + first, centers.count - 1)
    fill_slots(lanes.panels, centers, picks, centers.count - first, first, worker)


@outline
def _encode(rows: Rows, codes: Codes, first: int, place: int) -> None:
    values = local_floats(_ROOM)
    store(values, rows.columns * LANES, floats(0, LANES))
    magnitudes = root(transpose(rows, codes.frame, first, rows.count - first, values, 0, LANES))
    scales = maximum(magnitudes * (1 / LONGEST_CODE), 1e-18)
    factors, lengths, residues = 1 / scales, ints(0, LANES), floats(0, LANES)
    for word in range(codes.width):
        packed = ints(0, LANES)
        for half in range(2):
            code, rest = rounded(load(values, (2 * word + half) * LANES, LANES) * factors)
            lengths, residues = lengths + code * code, multiply_add(rest, rest, residues)
            packed |= (code & 0xFFFF) << 16 * half
        store(codes.words, place * codes.width + word * LANES, packed)
    record_errors(codes, place, magnitudes < ROW_LIMIT, scales, lengths, residues)


@inline
def _rank_band(lanes: Lanes, place: int, bests: Array, seconds: Array, winners: Array) -> None:
    """The scores are those of `panels.score_tile`, so its margins hold."""
    codes, panels, dots = lanes.codes, lanes.panels, local(ints(0, LANES), _CELLS)
    scales, norms = local(floats(0, LANES), VECTORS), local(floats(0, LANES), VECTORS)
    for vector in range(VECTORS):
        scales[vector] = load(codes.scales, place + vector * LANES, LANES)
        norms[vector] = load(codes.norms, place + vector * LANES, LANES)
        bests[vector] = seconds[vector] = bits_of(floats(INFINITY, LANES))
        winners[vector] = ints(0, LANES)
    for slot in range(0, lanes.groups, 2):
        for cell in range(_CELLS):
            dots[cell] = ints(0, LANES)
        line = (slot & -LANES) * codes.width + (slot & LANES - 1)
        for word in range(codes.width):
            for cell in range(_CELLS):
                at = (place + cell // 2 * LANES) * codes.width + word * LANES
                center = panels.words[line + word * LANES + cell % 2]
                dots[cell] = dot_step(dots[cell], center, load(codes.words, at, LANES), 16)
        for side in range(2):
            name = slot + side
            factor, norm = panels.factors[name], panels.norms[name]
            for vector in range(VECTORS):
                cross = floats(dots[2 * vector + side], LANES) * factor
                scores = multiply_add(cross, scales[vector], norms[vector] + norm)
                rank(bests, seconds, winners, vector, bits_of(scores), name)


@Kernel
def assign_by_lanes(
    rows: Rows, lanes: Lanes, coded: int, size: int, part: int, worker: int
) -> None:
    codes, margin = lanes.codes, margins(lanes.panels, lanes.groups + LANES - 1, 23)
    bests, seconds = local(ints(0, LANES), VECTORS), local(ints(0, LANES), VECTORS)
    winners = local(ints(0, LANES), VECTORS)
    for first in range(part * size, min(rows.count, (part + 1) * size), BAND):
        place, close = first if lanes.kept else worker * BAND, 0
        for lane in range(0, 0 if coded else BAND, LANES):
            _encode(rows, codes, min(first + lane, rows.count - 1), place + lane)
        _rank_band(lanes, place, bests, seconds, winners)
        for vector in range(VECTORS):
            at, left = place + vector * LANES, rows.count - first - vector * LANES
            norms, errors = load(codes.norms, at, LANES), load(codes.errors, at, LANES)
            lower = at_least(from_bits(seconds[vector]), norms, errors, margin)
            clear = at_most(from_bits(bests[vector]), norms, errors, margin) < lower
            close |= mask_bits(~clear & (lane_numbers(LANES) < left)) << vector * LANES
            store_some(lanes.labels, first + vector * LANES, winners[vector], left)
        while close:
            if atomic_add(lanes.allowance, 0, -lanes.close_cost) < lanes.close_cost:
                return
            row, close = first + lowest_bit(close), close & close - 1
            lanes.labels[row] = nearest_center(rows, row, lanes.by_column, lanes.groups)
