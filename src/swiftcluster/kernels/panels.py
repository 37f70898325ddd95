"""Centres as codes, one to a lane; the distances from coded rows to them; and their margins."""

from swiftcluster.kernels.codes import BYTE_OFFSETS, ROUNDOFF, Codes, encode
from swiftcluster.kernels.machine.language import Array, Record, inline
from swiftcluster.kernels.machine.simd import (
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
from swiftcluster.kernels.machine.target import LANES, TILE_ROWS
from swiftcluster.kernels.rows import INFINITY, Rows

# A row is encoded up to ROW_LIMIT, so its length is below 256 times that. A centre beyond
# _CENTER_LIMIT is scored as if at half that distance, which is still a true lower bound;
# an upper bound from such a score means nothing, and becomes infinite.
ROW_LIMIT, _CENTER_LIMIT = 1e9, 1e13
_WILD_NORM, _TRUSTED = (_CENTER_LIMIT / 2) ** 2, 0.4 * _CENTER_LIMIT
VACANT = 1e37
FLOOR = 1e-14  # Covers underflow, in float32 here and in the definition's float64.
TILE = 2 * TILE_ROWS


class Panels(Record):
    """Slots for centres. A panel is `vectors` x `LANES` slots, stored word by word."""

    vectors: int
    words: Array
    starts: Array  # What a dot product starts from, to undo the rows' byte offset.
    factors: Array  # -2 x scale.
    norms: Array
    errors: Array  # For each vector of slots: the largest error, and the largest for its length.
    staging: Codes  # Room for `LANES` codes a worker.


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
    excess = ints(0, LANES)
    for word in range(staging.width if staging.bits == 8 else 0):
        words = load(panels.words, at + word * panel_slots, LANES)
        excess = dot_step(excess, offsets, words, staging.bits)
    store(panels.starts, slot, 0 - excess)
    store(panels.factors, slot, -2 * load(staging.scales, place, LANES))
    norms, errors = load(staging.norms, place, LANES), load(staging.errors, place, LANES)
    tame = errors < INFINITY
    used = lane_numbers(LANES) < count
    store(panels.norms, slot, select(used, select(tame, norms, _WILD_NORM), VACANT))
    errors = select(tame & used, errors, 0)
    panels.errors[2 * slot // LANES] = -smallest(0 - errors)
    panels.errors[2 * slot // LANES + 1] = -smallest(0 - errors / (root(norms) + FLOOR / 10))


@inline
def score_tile(
    codes: Codes, places: Array, first: int, panels: Panels, slot: int, scores: Array
) -> None:
    """Squared distances from the `TILE_ROWS` codes `places[first:]` to the panel at `slot`.

    `scores` has room for `TILE` vectors; row r's are those from `r * panels.vectors` on.
    """
    vectors = panels.vectors
    dots, starts = local(ints(0, LANES), TILE), local(0, TILE_ROWS)
    for row in range(TILE_ROWS):
        starts[row] = places[first + row] * codes.width
        for vector in range(vectors):
            start = load(panels.starts, slot + vector * LANES, LANES)
            dots[row * vectors + vector] = start if codes.bits == 8 else ints(0, LANES)
    for word in range(codes.width):
        at = slot * codes.width + word * vectors * LANES
        for row in range(TILE_ROWS):
            code = codes.words[starts[row] + word]
            for vector in range(vectors):
                words, cell = load(panels.words, at + vector * LANES, LANES), row * vectors + vector
                dots[cell] = dot_step(dots[cell], code, words, codes.bits)
    for row in range(TILE_ROWS):
        scale, norm = codes.scales[places[first + row]], codes.norms[places[first + row]]
        for vector in range(vectors):
            at, cell = slot + vector * LANES, row * vectors + vector
            cross = floats(dots[cell], LANES) * load(panels.factors, at, LANES)
            scores[cell] = multiply_add(cross, scale, load(panels.norms, at, LANES) + norm)


@inline
def margins(panels: Panels, slots: int, kept_bits: int) -> Vector:
    """What `at_least` and `at_most` need: the centres' errors, and that of cutting scores short."""
    error, relative = 0.0, 0.0
    for vector in range(slots // LANES):
        error = max(error, panels.errors[2 * vector])
        relative = max(relative, panels.errors[2 * vector + 1])
    lane, blur = lane_numbers(4), 1 / (1 << kept_bits) + 32 * ROUNDOFF
    return select(lane == 0, error, select(lane == 1, relative, floats(blur, 4)))


# A score is the squared distance d^2 between the coded points x and c, but for float32 rounding:
# at most 6 roundoffs of |x|^2 + |c|^2, which is under 20 of |x|^2 and 13 of d^2 as |c| <= |x| + d.
# By the triangle inequality the true distance differs from d by at most the two codes' errors.


@inline
def _slop(length: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    return errors + FLOOR + minimum((root(norms) + length) * margin[1], margin[0])


@inline
def at_least(scores: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    """No centre with this score, or a higher one, is nearer to the row than this."""
    length = root(maximum(scores - scores * margin[2] - 20 * ROUNDOFF * norms, 0))
    return length - _slop(length, norms, errors, margin)


@inline
def at_most(scores: Vector, norms: Vector, errors: Vector, margin: Vector) -> Vector:
    """The centre with this score is no farther from the row than this."""
    scores = maximum(scores, 0)
    length = root(scores + scores * margin[2] + 20 * ROUNDOFF * norms)
    return select(length < _TRUSTED, length + _slop(length, norms, errors, margin), INFINITY)
