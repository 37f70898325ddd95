"""Each coded row's two best centres among a run of panels.

A key is a float32 score whose low bits are replaced by the number of its slot in the run. Keys
compare as integers, so one minimum finds both the best score and whose it is.
"""

from swiftcluster.compiler.language import Literal, inline
from swiftcluster.compiler.simd import (
    bits_of,
    evens,
    floats,
    ints,
    lane_numbers,
    load,
    local,
    maximum,
    minimum,
    odds,
    prefetch,
    store,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.cpu.codes import TREE, Codes
from swiftcluster.cpu.panels import TILE, Panels, score_tile
from swiftcluster.numeric import Array

NO_KEY = 0x7F000000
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
def lowest_keys(
    codes: Codes,
    listed: Array,
    first: int,
    count: int,
    panels: Panels,
    start: int,
    stop: int,
    shift: int,
    single: Literal,
    factors: Array,
    scaled: Literal,
    found: Array,
) -> None:
    """Scores up to `LANES` of the `count` rows `listed[first:]` against slots `start` to `stop`.

    `found` gets their lowest keys, and after `LANES` the second lowest. A slot's number takes
    `shift` bits. `single` says that the run is one panel, and `scaled` that each slot's scores are
    to be multiplied by its entry of `factors`.
    """
    vectors, score_bits = panels.vectors, -1 << shift
    bests, seconds = local(ints(0, LANES), TREE), local(ints(0, LANES), TREE)
    scores = local(floats(0, LANES), TILE)
    for lane in range(LANES):
        if not single:
            bests[lane] = seconds[lane] = ints(NO_KEY, LANES)
        ahead = listed[first + LANES + lane]
        prefetch(codes.words, ahead * codes.width)
        prefetch(codes.words, ahead * codes.width + min(codes.width - 1, 16))
        prefetch(codes.scales, ahead)
        prefetch(codes.norms, ahead)
    for slot in range(start, start + 1 if single else stop, vectors * LANES):
        for tile in range(0, min(LANES, count), TILE_ROWS):
            score_tile(codes, listed, first + tile, panels, slot, scores)
            for row in range(TILE_ROWS):
                best = second = ints(_LAST_KEY, LANES)
                if not single:
                    best, second = bests[tile + row], seconds[tile + row]
                for vector in range(vectors):
                    score, at = scores[row * vectors + vector], slot + vector * LANES
                    if scaled:
                        score = score * load(factors, at, LANES)
                    key = bits_of(score) & score_bits | lane_numbers(LANES) + (at - start)
                    second = minimum(second, maximum(best, key))
                    best = minimum(best, key)
                bests[tile + row], seconds[tile + row] = best, second
    _best_two(bests, seconds)
    store(found, 0, bests[TREE - 2])
    store(found, LANES, minimum(seconds[TREE - 2], NO_KEY))
