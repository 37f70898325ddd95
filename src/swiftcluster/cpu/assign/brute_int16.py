"""Brute force in 16-bit codes: every row against every centre, a row to a SIMD lane.

Nothing is listed, gathered or merged across lanes. With few columns and centres, that costs less
than keeping bounds does.
"""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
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
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL, crossed
from swiftcluster.cpu.assign import exact
from swiftcluster.cpu.assign.brute_float32 import MOST_COLUMNS, VECTORS, rank, transpose
from swiftcluster.cpu.assign.exact import nearest_center
from swiftcluster.cpu.codes import (
    LONGEST_CODE,
    Codes,
    code_width,
    new_codes,
    record_errors,
    rounded,
)
from swiftcluster.cpu.frame import frame_of
from swiftcluster.cpu.layouts import (
    FEW,
    FRAMED_CENTERS,
    PLAIN,
)
from swiftcluster.cpu.panels import (
    ROW_LIMIT,
    Panels,
    at_least,
    at_most,
    fill_slots,
    margins,
    new_panels,
)
from swiftcluster.cpu.rows import INFINITY, UNLIMITED, Rows, rows_of
from swiftcluster.numeric import Array, parts_of, rounded_up

BAND = VECTORS * LANES  # Rows in a register tile, which is two centres wide.
_SHAPE = [{"bits": 16, "vectors": 1, "gaps": 0}]
_ROOM, _CELLS = (MOST_COLUMNS + 1) * LANES, 2 * VECTORS


class Int16Scan(Record):
    codes: Codes  # Vector of rows by vector of rows, word by word.
    kept: int  # If not, there is room for one band a worker.
    panels: Panels  # One vector wide.
    groups: int
    by_column: Array  # The centres, for close calls.
    close_cost: int
    allowance: Array  # Nanoseconds left for close calls. Below 0, the pass is abandoned.
    labels: Array


@Kernel.for_cases(crossed(FRAMED_CENTERS, _SHAPE))
def encode_centers(scan: Int16Scan, centers: Rows, part: int, worker: int) -> None:
    first = part * LANES
    picks = minimum(lane_numbers(LANES) + first, centers.count - 1)
    fill_slots(scan.panels, centers, picks, centers.count - first, first, worker)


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
def _rank_band(scan: Int16Scan, place: int, bests: Array, seconds: Array, winners: Array) -> None:
    """The scores are those of `panels.score_tile`, so its margins hold."""
    codes, panels, dots = scan.codes, scan.panels, local(ints(0, LANES), _CELLS)
    scales, norms = local(floats(0, LANES), VECTORS), local(floats(0, LANES), VECTORS)
    for vector in range(VECTORS):
        scales[vector] = load(codes.scales, place + vector * LANES, LANES)
        norms[vector] = load(codes.norms, place + vector * LANES, LANES)
        bests[vector] = seconds[vector] = bits_of(floats(INFINITY, LANES))
        winners[vector] = ints(0, LANES)
    for slot in range(0, scan.groups, 2):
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


@Kernel.for_cases(crossed([*FEW, *PLAIN, *GENERAL], _SHAPE))
def assign_in_int16(
    rows: Rows, scan: Int16Scan, coded: int, size: int, part: int, worker: int
) -> None:
    codes, margin = scan.codes, margins(scan.panels, scan.groups + LANES - 1, 23)
    bests, seconds = local(ints(0, LANES), VECTORS), local(ints(0, LANES), VECTORS)
    winners = local(ints(0, LANES), VECTORS)
    for first in range(part * size, min(rows.count, (part + 1) * size), BAND):
        place, close = first if scan.kept else worker * BAND, 0
        for lane in range(0, 0 if coded else BAND, LANES):
            _encode(rows, codes, min(first + lane, rows.count - 1), place + lane)
        _rank_band(scan, place, bests, seconds, winners)
        for vector in range(VECTORS):
            at, left = place + vector * LANES, rows.count - first - vector * LANES
            norms, errors = load(codes.norms, at, LANES), load(codes.errors, at, LANES)
            lower = at_least(from_bits(seconds[vector]), norms, errors, margin)
            clear = at_most(from_bits(bests[vector]), norms, errors, margin) < lower
            close |= mask_bits(~clear & (lane_numbers(LANES) < left)) << vector * LANES
            store_some(scan.labels, first + vector * LANES, winners[vector], left)
        while close:
            if atomic_add(scan.allowance, 0, -scan.close_cost) < scan.close_cost:
                return
            row, close = first + lowest_bit(close), close & close - 1
            scan.labels[row] = nearest_center(rows, row, scan.by_column, scan.groups)


def int16_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that one coded row takes."""
    return (0.5 + groups * (code_width(columns, 16) + 4) / 96) * 16 / LANES


class Int16Assigner:
    name = "16-bit scan"

    def __init__(
        self,
        rows: Rows,
        labels: Array,
        centers: Array,
        team: Team,
        *,
        keep: bool,
        earlier: object = None,
    ) -> None:
        """`earlier` is the assigner that this replaces, whose codes may still serve."""
        groups, columns = centers.shape
        self._coded: bool = isinstance(earlier, Int16Assigner) and earlier._coded
        if isinstance(earlier, Int16Assigner) and self._coded:
            codes = earlier._scan.codes
        else:
            places = rounded_up(rows.count, BAND) if keep else team.threads * BAND
            codes = new_codes(frame_of(rows), places, 16)
        self.allowance = np.full(1, UNLIMITED)
        self._scan: Int16Scan = Int16Scan(
            codes=codes,
            kept=keep,
            panels=new_panels(codes, rounded_up(groups, LANES), 1, team.threads),
            groups=groups,
            by_column=np.empty((columns, groups)),
            close_cost=10 + int(exact.row_cost(columns, groups)),
            allowance=self.allowance,
            labels=labels,
        )
        self._team, self._centers, cost = team, rows_of(centers), int16_cost(columns, groups)
        size = part_size(4 * cost, BAND)  # A whole pass may be brief, and is still to be shared.
        self._code = encode_centers.bind(self._scan, self._centers), parts_of(groups, LANES)
        self._call = assign_in_int16.bind(rows, self._scan, 0, size)
        self._parts, self._work = parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        self._centers.exchange("values", centers)
        self._scan.by_column[...] = centers.T
        self._team.run(*self._code, centers.size)
        self._call.update(coded=self._coded)
        self._team.run(self._call, self._parts, self._work * (1 if self._coded else 2))
        self._coded = bool(self._scan.kept and (self._coded or self.allowance[0] >= 0))
