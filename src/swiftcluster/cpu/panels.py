"""Panels: centres as codes, one to a lane. Also their scores against coded rows, with margins."""

from typing import Annotated

import numpy as np

from swiftcluster.compiler.kinds import Choices, Hint
from swiftcluster.compiler.language import Constant, Literal, Record, inline
from swiftcluster.compiler.simd import (
    Vector,
    dot_step,
    floats,
    ints,
    lane_numbers,
    load,
    local,
    maximum,
    minimum,
    multiply_add,
    root,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import (
    BYTE_OFFSETS,
    LONGEST_CODE,
    ROUNDOFF,
    SHORT_SUMS,
    SPAN_WORDS,
    Codes,
    encode,
    new_codes,
    rough_root,
)
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array, parts_of

# A row is encoded up to ROW_LIMIT, so its length is below 256 times that. A centre beyond
# _CENTER_LIMIT is scored as if at half that distance, which is still a true lower bound;
# an upper bound from such a score means nothing, and becomes infinite.
ROW_LIMIT, _CENTER_LIMIT = 1e9, 1e13
_WILD_NORM, _TRUSTED = (_CENTER_LIMIT / 2) ** 2, 0.4 * _CENTER_LIMIT
VACANT = 1e37
FLOOR = 1e-14  # Covers underflow, in float32 here and in the definition's float64.
TILE = 2 * TILE_ROWS
_ONES = 0x10001  # A 1 in each half of a word.
_ABSOLUTE, _RELATIVE, _PER_GAP, _BLUR, ERROR_KINDS = range(5)


class Panels(Record):
    """Slots for centres. A panel is `vectors` x `LANES` slots, stored word by word."""

    vectors: Annotated[int, Choices((1, 2))]
    words: Array
    starts: Array  # What each span's sum starts from, to undo the rows' byte offset.
    factors: Array  # -2 x scale.
    norms: Array
    errors: Array  # For each vector of slots, the worst of each kind that `margins` gives.
    gaps: Hint  # If rows have missing values:
    square_words: Array  # The squares of the codes, rounded to as many bits.
    square_factors: Array
    staging: Codes  # Room for `LANES` codes a worker.


@inline
def _fill_squares(panels: Panels, at: int, slot: int, scales: Vector) -> Vector:
    """Codes the squares of a vector of centres. Gives the error that each gap may add."""
    bits, step = panels.staging.bits, panels.vectors * LANES
    largest = 127 if bits == 8 else LONGEST_CODE
    for word in range(at, at + panels.staging.width * step, step):
        words, squares = load(panels.words, word, LANES), ints(0, LANES)
        for shift in range(0, 32, bits):
            code = floats(words << 32 - bits - shift >> 32 - bits, LANES)
            squares |= ints(multiply_add(code * code, 1 / largest, 0.5), LANES) << shift
        store(panels.square_words, word, squares)
    factors = scales * scales * largest
    store(panels.square_factors, slot, 0 - factors)
    return 0.52 * factors + 20 * ROUNDOFF * load(panels.norms, slot, LANES) * (scales > 0)


@inline
def span_of(width: int) -> int:
    """The words of an 8-bit code whose products are summed at a time."""
    return SPAN_WORDS if SHORT_SUMS else width


@inline
def _starts_at(panels: Panels, slot: int) -> int:
    spans = (panels.staging.width + SPAN_WORDS - 1) // SPAN_WORDS if SHORT_SUMS else 1
    return (slot - slot % (panels.vectors * LANES)) * spans + slot % (panels.vectors * LANES)


@inline
def _fill_starts(panels: Panels, at: int, slot: int) -> None:
    width, step, place = panels.staging.width, panels.vectors * LANES, _starts_at(panels, slot)
    for first in range(0, width, span_of(width)):
        excess = ints(0, LANES)
        for word in range(first, min(first + span_of(width), width)):
            excess = dot_step(
                excess,
                BYTE_OFFSETS,
                load(panels.words, at + word * step, LANES),
                panels.staging.bits,
            )
        halves = (0 - excess) & 0xFFFF | 0 - (excess & -0x10000)
        store(panels.starts, place, halves if SHORT_SUMS else 0 - excess)
        place += step


@inline
def fill_slots(
    panels: Panels, rows: Rows, picks: Vector, count: int, slot: int, worker: int
) -> None:
    """Encodes the rows `picks` into a vector of slots, of which `count` are in use."""
    staging, place = panels.staging, worker * LANES
    encode(rows, staging, 0, picks, place, _CENTER_LIMIT)
    panel_slots = panels.vectors * LANES
    at = (slot - slot % panel_slots) * staging.width + slot % panel_slots
    offsets = BYTE_OFFSETS if staging.bits == 8 else 0
    for lane in range(LANES):
        for word in range(staging.width):
            code = staging.words[(place + lane) * staging.width + word]
            panels.words[at + word * panel_slots + lane] = code ^ offsets
    if staging.bits == 8:
        _fill_starts(panels, at, slot)
    store(panels.factors, slot, -2 * load(staging.scales, place, LANES))
    norms, errors = load(staging.norms, place, LANES), load(staging.errors, place, LANES)
    tame = errors < INFINITY
    used = lane_numbers(LANES) < count
    store(panels.norms, slot, select(used, select(tame, norms, _WILD_NORM), VACANT))
    errors, worst = select(used, errors, 0), slot // LANES * ERROR_KINDS
    if panels.gaps:
        # A centre may be far out in just the columns that a row lacks, so its length tells nothing.
        scales = select(used, load(staging.scales, place, LANES), 0)
        panels.errors[worst + _PER_GAP] = -smallest(0 - _fill_squares(panels, at, slot, scales))
        panels.errors[worst + _RELATIVE] = INFINITY
    else:
        errors = select(tame, errors, 0)
        panels.errors[worst + _PER_GAP] = 0
        panels.errors[worst + _RELATIVE] = -smallest(0 - errors / (root(norms) + FLOOR / 10))
    panels.errors[worst + _ABSOLUTE] = -smallest(0 - errors)
    panels.errors[worst + _BLUR] = 0


@inline
def _dots(
    codes: Codes,
    words: Array,
    places: Array,
    first: int,
    panels: Panels,
    panel: Array,
    slot: int,
    offset: Literal,
    dots: Array,
) -> None:
    """The register tile: `TILE_ROWS` codes in `words` against the vectors of one panel.

    `offset` says that bytes in `words` have `BYTE_OFFSET` added.
    """
    vectors, starts, sums = panels.vectors, local(0, TILE_ROWS), local(ints(0, LANES), TILE)
    short, place = SHORT_SUMS and codes.bits == 8, _starts_at(panels, slot)
    for row in range(TILE_ROWS):
        starts[row] = places[first + row] * codes.width
    for cell in range(TILE_ROWS * vectors):
        dots[cell] = ints(0, LANES)
    for span in range(0, codes.width if short else 1, SPAN_WORDS):
        for cell in range(TILE_ROWS * vectors):
            sums[cell] = ints(0, LANES)
            if offset and codes.bits == 8:
                sums[cell] = load(panels.starts, place + cell % vectors * LANES, LANES)
        for word in range(span, min(span + SPAN_WORDS, codes.width) if short else codes.width):
            at = slot * codes.width + word * vectors * LANES
            for row in range(TILE_ROWS):
                code = words[starts[row] + word]
                for vector in range(vectors):
                    centers, cell = load(panel, at + vector * LANES, LANES), row * vectors + vector
                    sums[cell] = dot_step(sums[cell], code, centers, codes.bits)
        for cell in range(TILE_ROWS * vectors):
            dots[cell] = dot_step(dots[cell], _ONES, sums[cell], 16) if short else sums[cell]
        place += vectors * LANES


@inline
def score_tile(
    codes: Codes, places: Array, first: int, panels: Panels, slot: int, scores: Array
) -> None:
    """Squared distances from the `TILE_ROWS` codes `places[first:]` to the panel at `slot`.

    `scores` has room for `TILE` vectors; row r's are those from `r * panels.vectors` on.
    """
    vectors, dots = panels.vectors, local(ints(0, LANES), TILE)
    _dots(codes, codes.words, places, first, panels, panels.words, slot, 1, dots)
    for row in range(TILE_ROWS):
        scale, norm = codes.scales[places[first + row]], codes.norms[places[first + row]]
        for vector in range(vectors):
            at, cell = slot + vector * LANES, row * vectors + vector
            cross = floats(dots[cell], LANES) * load(panels.factors, at, LANES)
            scores[cell] = multiply_add(cross, scale, load(panels.norms, at, LANES) + norm)
    if codes.gaps:  # Take out the centres' squares in the columns that a row lacks.
        _dots(codes, codes.gap_words, places, first, panels, panels.square_words, slot, 0, dots)
        for cell in range(TILE_ROWS * vectors):
            factors = load(panels.square_factors, slot + cell % vectors * LANES, LANES)
            scores[cell] = multiply_add(floats(dots[cell], LANES), factors, scores[cell])


@inline
def margins(panels: Panels, slots: int, kept_bits: int) -> Vector:
    """The centres' worst errors (absolute, for their length, for each gap) and the scores' blur."""
    blur = 1 / (1 << kept_bits) + 32 * ROUNDOFF
    margin = select(lane_numbers(ERROR_KINDS) == _BLUR, floats(blur, ERROR_KINDS), 0)
    for vector in range(slots // LANES):
        margin = maximum(load(panels.errors, vector * ERROR_KINDS, ERROR_KINDS), margin)
    return margin


@inline
def rounding_norms(codes: Codes, place: int, margin: Vector, lanes: Literal) -> Vector:
    """The `norms` for `at_least` and `at_most`: the rows' own, raised to cover their gaps."""
    norms = load(codes.norms, place, lanes)
    if codes.gaps:
        norms += load(codes.gap_counts, place, lanes) * (margin[_PER_GAP] / (20 * ROUNDOFF))
    return norms


# A score is the squared distance d^2 between the coded points x and c, but for float32 rounding:
# at most 6 roundoffs of |x|^2 + |c|^2, which is under 20 of |x|^2 and 13 of d^2 as |c| <= |x| + d.
# By the triangle inequality the true distance differs from d by at most the two codes' errors.


@inline
def _slop(length: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    lengths = rough_root(norms)
    return errors + FLOOR + minimum((lengths + length) * margin[_RELATIVE], margin[_ABSOLUTE])


@inline
def at_least(scores: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    """No centre with this score, or a higher one, is nearer to the row than this."""
    length = root(maximum(scores - scores * margin[_BLUR] - 20 * ROUNDOFF * norms, 0))
    return length - _slop(length, norms, errors, margin)


@inline
def at_most(scores: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    """The centre with this score is no farther from the row than this."""
    scores = maximum(scores, 0)
    length = root(scores + scores * margin[_BLUR] + 20 * ROUNDOFF * norms)
    return select(length < _TRUSTED, length + _slop(length, norms, errors, margin), INFINITY)


@inline
def highest_score(reach: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    """Inverts `at_least`: a centre with a higher score is farther from the row than `reach`."""
    near, relative = reach + errors + FLOOR, margin[_RELATIVE]
    length = near + margin[_ABSOLUTE]
    if relative < 0.5:
        length = minimum(
            (near + rough_root(norms) * relative) / floats(1 - relative, LANES), length
        )
    return (length * length + 20 * ROUNDOFF * norms) * floats(1.0001 + 2 * margin[_BLUR], LANES)


def new_panels(codes: Codes, slots: int, vectors: int, workers: int) -> Panels:
    return Panels(
        vectors=Constant(vectors),
        words=allocate(slots * codes.width, np.int32),
        starts=allocate(slots * parts_of(codes.width, span_of(codes.width)), np.int32),
        factors=allocate(slots, np.float32),
        norms=allocate(slots, np.float32),
        errors=allocate(slots // LANES * ERROR_KINDS, np.float32),
        gaps=codes.gaps,
        square_words=allocate(codes.gaps * slots * codes.width, np.int32),
        square_factors=allocate(codes.gaps * slots, np.float32),
        staging=new_codes(codes.frame, workers * LANES, codes.bits, centers=True),
    )
