"""Codes: rows rounded to 8 or 16 bits, each with its own scale and measured rounding error."""

from typing import Annotated

import numpy as np

from swiftcluster.compiler.kinds import Choices, Hint
from swiftcluster.compiler.language import Constant, Record, inline
from swiftcluster.compiler.simd import (
    Vector,
    bits_of,
    evens,
    floats,
    from_bits,
    ints,
    lane_numbers,
    load,
    load_some,
    local,
    local_floats,
    local_ints,
    lowest_bit,
    mask_bits,
    maximum,
    multiply_add,
    narrowed,
    odds,
    root,
    select,
    store,
    store_some,
    total,
)
from swiftcluster.compiler.target import HAS_AVX2, HAS_DOTPROD, HAS_VNNI, LANES
from swiftcluster.compiler.variants import Case
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.frame import Frame
from swiftcluster.cpu.layouts import (
    NO_GAPS,
)
from swiftcluster.cpu.rows import INFINITY, Rows, inspect_row, known, read
from swiftcluster.numeric import Array, parts_of

ROUNDOFF = 2.0**-24
# x86 wants one operand unsigned, so there bytes are stored with 128 added.
BYTE_OFFSET, BYTE_OFFSETS = (128, -0x7F7F7F80) if HAS_AVX2 else (0, 0)
# The square of a code's length must fit int32.
MOST_COLUMNS_IN_BYTES = 65_536
LONGEST_CODE = 32000  # In 16 bits, so that dot products fit int32.
# Adding this rounds a float32 to a whole number, and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**23
_ROUNDER_BITS = 0x4B400000
TREE = 2 * LANES
CODE_BITS = (8, 16) if HAS_AVX2 or HAS_DOTPROD else (16,)
# AVX2 sums bytes' products in 16 bits: those of alternate pairs of columns, over a span of words.
# A centre's bytes stay within 63, so that a pair cannot saturate. Each half of a span is so short
# that, by Cauchy-Schwarz, its dot product fits: (255 + 3) x (124 + 3), with 3 for rounding.
SHORT_SUMS = HAS_AVX2 and not HAS_VNNI
SPAN_WORDS = 16
_ROW_BYTES = 127.0, 255.0
_CENTER_BYTES = (63.0, 124.0) if SHORT_SUMS else _ROW_BYTES


class Codes(Record):
    """A row stands for the point `scale * code` of the frame, which is within `error` of it."""

    frame: Frame
    bits: Annotated[int, Choices(CODE_BITS)]
    width: int  # Words of 32 bits in a code.
    largest: float  # That a byte may be.
    longest: float  # That half a span of bytes may be, with `SHORT_SUMS`.
    words: Array
    scales: Array
    norms: Array  # The squared length of that point.
    errors: Array  # Infinite for a row too far out to encode.
    gaps: Hint  # If rows have missing values, which are coded as 0:
    gap_words: Array  # Codes with a 1 for each.
    gap_counts: Array

    @staticmethod
    def usual_cases(name: str) -> list[Case]:
        return NO_GAPS


@inline
def rough_root(squares: Vector) -> Vector:
    """Halving a float's bits gives a little more than its square root, far more cheaply."""
    return from_bits((bits_of(squares) >> 1) + 0x1FC00001)


@inline
def lane_totals(tree: Array) -> Vector:
    """The sum of each of the first `LANES` vectors, by pairwise merges into the room after them."""
    for node in range(LANES - 1):
        left, right = tree[2 * node], tree[2 * node + 1]
        tree[LANES + node] = evens(left, right) + odds(left, right)
    return tree[TREE - 2]


@inline
def _lane_maxima(tree: Array) -> Vector:
    for node in range(LANES - 1):
        left, right = tree[2 * node], tree[2 * node + 1]
        tree[LANES + node] = maximum(evens(left, right), odds(left, right))
    return tree[TREE - 2]


@inline
def framed_row(rows: Rows, frame: Frame, row: int, column: int) -> Vector:
    origin = load_some(frame.origin, column, 1, rows.columns - column, LANES)
    return floats(known(rows, read(rows, row, column, LANES) - origin) * frame.unit, LANES)


@inline
def _longest_half(squares: Vector) -> float:
    first = total(select(lane_numbers(LANES) & 2 == 0, squares, 0))
    return max(first, total(squares) - first)


@inline
def _magnitudes(rows: Rows, codes: Codes, first: int, picks: Array) -> Vector:
    """Each row's largest value for 8 bits. For 16 its length, so that dot products fit int32."""
    largest, squares = local(ints(0, LANES), TREE), local(floats(0, LANES), TREE)
    halves, short = local_floats(LANES), SHORT_SUMS and codes.bits == 8
    span = 4 * SPAN_WORDS if short else rows.columns
    for lane in range(LANES):
        peak, square, half = ints(0, LANES), floats(0, LANES), 0.0
        for start in range(0, rows.columns, span):
            square = floats(0, LANES)
            for column in range(start, min(start + span, rows.columns), LANES):
                values = framed_row(rows, codes.frame, first + picks[lane], column)
                peak = maximum(peak, bits_of(abs(values)))  # As integers, so that NaN is kept.
                square = multiply_add(values, values, square)
            half = max(half, _longest_half(square)) if short else half
        largest[lane], squares[lane], halves[lane] = peak, square, half
    if codes.bits != 8:
        return root(lane_totals(squares))
    lengths = root(load(halves, 0, LANES)) * floats(codes.largest / codes.longest, LANES)
    return maximum(lengths, from_bits(_lane_maxima(largest)))


@inline
def _mark_gaps(rows: Rows, codes: Codes, row: int, place: int) -> None:
    count = ints(0, LANES)
    for column in range(0, rows.columns, LANES):
        values, word = read(rows, row, column, LANES), column * codes.bits >> 5
        missing = ints(values != values, LANES)
        count += missing
        at = place * codes.width + word
        store_some(codes.gap_words, at, narrowed(missing, codes.bits), codes.width - word)
    codes.gap_counts[place] = total(count)


@inline
def rounded(values: Vector) -> tuple[Vector, Vector]:
    """The nearest whole numbers, and what is left."""
    shifted = values + _ROUNDER
    return bits_of(shifted) - _ROUNDER_BITS, values - (shifted - _ROUNDER)


@inline
def record_errors(
    codes: Codes, place: int, tame: Vector, scales: Vector, lengths: Vector, residues: Vector
) -> None:
    """For a vector of rows, from the sums of squares of their codes and of what was left."""
    scales = select(tame, scales, 0)
    norms = abs(floats(lengths, LANES) * scales * scales)
    # Framing, narrowing, the reciprocal and the product each round a value once: 4 roundoffs.
    errors = 1.01 * scales * root(residues) + 5 * ROUNDOFF * root(norms)
    store(codes.scales, place, scales)
    store(codes.norms, place, norms)
    store(codes.errors, place, select(tame, errors, INFINITY))


@inline
def encode(rows: Rows, codes: Codes, first: int, offsets: Vector, place: int, limit: float) -> None:
    """Encodes the rows `first + offsets` from `place` on; those beyond `limit` get scale 0."""
    picks, factors = local_ints(LANES), local_floats(LANES)
    store(picks, 0, offsets)
    magnitudes = _magnitudes(rows, codes, first, picks)
    tame = magnitudes < limit
    scales = maximum(
        magnitudes * floats(1 / (codes.largest if codes.bits == 8 else LONGEST_CODE), LANES), 1e-18
    )
    store(factors, 0, 1 / scales)
    lengths, residues = local(ints(0, LANES), TREE), local(floats(0, LANES), TREE)
    for lane in range(LANES):
        length, residue = ints(0, LANES), floats(0, LANES)
        for column in range(0, rows.columns, LANES):
            values = framed_row(rows, codes.frame, first + picks[lane], column) * factors[lane]
            code, rest = rounded(values)
            length += code * code
            residue = multiply_add(rest, rest, residue)
            word = column * codes.bits >> 5
            packed = narrowed(code, codes.bits) ^ (BYTE_OFFSETS if codes.bits == 8 else 0)
            store_some(codes.words, (place + lane) * codes.width + word, packed, codes.width - word)
        lengths[lane], residues[lane] = length, residue
        if codes.gaps:
            _mark_gaps(rows, codes, first + picks[lane], place + lane)
    record_errors(codes, place, tame, scales, lane_totals(lengths), lane_totals(residues))
    wild = mask_bits(~tame)
    while wild:
        inspect_row(rows, first + picks[lowest_bit(wild)])
        wild &= wild - 1


def code_width(columns: int, bits: int) -> int:
    return parts_of(columns * bits, 32)


def new_codes(
    frame: Frame, places: int, bits: int, gaps: int = 0, *, centers: bool = False
) -> Codes:
    largest, longest = _CENTER_BYTES if centers else _ROW_BYTES
    width = code_width(len(frame.origin), bits)
    return Codes(
        frame=frame,
        bits=Constant(bits),
        width=width,
        largest=largest,
        longest=longest,
        words=allocate(places * width, np.int32),
        scales=allocate(places, np.float32),
        norms=allocate(places, np.float32),
        errors=allocate(places, np.float32),
        gaps=Constant(gaps),
        gap_words=allocate(gaps * places * width, np.int32),
        gap_counts=allocate(gaps * places, np.float32),
    )
