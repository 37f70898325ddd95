"""Scoring the candidates of k-means++ against sparse rows."""

# Kernels take either kind of record, but the two share no base class.
# mypy: disable-error-code="misc, arg-type"

from swiftcluster.compiler.language import Record
from swiftcluster.compiler.simd import doubles, floats, load, minimum, multiply_add
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.cpu.seeding.kmeans_plusplus import (
    MOST_CANDIDATES,
    VECTORS,
    bar,
    prepare_slice,
    score_rows,
    take_candidates,
)
from swiftcluster.cpu.sparse.rows import SparseRows, norm
from swiftcluster.numeric import Array


class SparseScreen(Record):
    """The candidates of a round of k-means++, column by column."""

    rows: SparseRows
    unit: float
    worst: Array
    norms: Array  # Of the rows.
    table: Array
    candidate_norms: Array
    candidates: Array  # Those now in the table.


@prepare_slice.register
def _prepare_slice(screen: SparseScreen, rows: SparseRows, start: int, stop: int) -> float:
    for row in range(start, stop):
        screen.norms[row] = norm(rows, row)
    return 0.0


@bar.register
def _bar(screen: SparseScreen, row: int, squared: float) -> float:
    return (squared * 1.00001 + screen.norms[row] * 1e-9) * screen.unit * screen.unit + 1e-30


@take_candidates.register
def _take_candidates(screen: SparseScreen, rows: SparseRows, candidates: Array, count: int) -> None:
    for lane in range(MOST_CANDIDATES):
        old, new = screen.candidates[lane], candidates[min(lane, count - 1)]
        for at in range(rows.starts[old], rows.starts[old + 1]):
            screen.table[rows.indices[at] * MOST_CANDIDATES + lane] = 0
        for at in range(rows.starts[new], rows.starts[new + 1]):
            screen.table[rows.indices[at] * MOST_CANDIDATES + lane] = rows.values[at]
        screen.candidates[lane], screen.candidate_norms[lane] = new, screen.norms[new]


@score_rows.register
def _score_rows(screen: SparseScreen, listed: Array, first: int, scores: Array) -> None:
    rows = screen.rows
    for cell in range(TILE_ROWS * VECTORS):
        row, lane = listed[first + cell // VECTORS], cell % VECTORS * LANES
        dots = doubles(0, LANES)
        for at in range(rows.starts[row], rows.starts[row + 1]):
            values = load(screen.table, rows.indices[at] * MOST_CANDIDATES + lane, LANES)
            dots = multiply_add(values, rows.values[at], dots)
        squares = load(screen.candidate_norms, lane, LANES) + screen.norms[row] - 2 * dots
        scores[cell] = floats(minimum(squares * screen.unit * screen.unit, 1e37), LANES)
