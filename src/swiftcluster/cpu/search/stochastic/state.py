"""What the stochastic search keeps for each row and group, and moving a row between groups.

Everything is in the frame of the codes. Rows are read from their codes alone.
"""

import numpy as np

from swiftcluster.compiler.language import Record, inline, outline
from swiftcluster.compiler.simd import (
    Vector,
    floats,
    lane_numbers,
    load,
    load_packed,
    multiply_add,
    select,
    store,
    total,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.variants import Case, crossed
from swiftcluster.cpu.codes import BYTE_OFFSET, Codes
from swiftcluster.cpu.layouts import adjacent
from swiftcluster.numeric import Array

NO_GROUP = -1
_AXIS_DECAY = 0.95  # What is left of an axis after one more row.
PANEL_CASES: list[Case] = [{"vectors": 2}]
# For kernels that encode means, which are float32 and in the frame already.
MEAN_CASES = crossed(
    PANEL_CASES,
    [{**adjacent(np.float32, "points"), "points.gaps": 0}],
    [{"frame.origin": np.float32}],
)
_LONGEST_PULL = 100  # A row that outweighs the rest of its group leaves mostly rounding behind.


class CodedRows(Record):
    """The rows in random order, and what each found when it was last visited."""

    count: int
    columns: int
    codes: Codes
    weights: Array  # Their mean is 1.
    labels: Array
    masses: Array  # What the row counts for in its group's mean.
    visits: Array  # The step of that visit.
    rivals: Array  # The next best group, if known.
    costs: Array  # Its squared distance, by Hartigan's criterion.
    margins: Array  # How much more the rival would cost.
    projections: Array  # Its squared offset along the group's axis.


class Groups(Record):
    """Each group's mean, in which recently visited rows count most, and its longest axis."""

    count: int
    fixed: int  # The first ones, whose means stay.
    width: int  # The columns, rounded up to whole vectors.
    means: Array
    axes: Array
    masses: Array
    weights: Array
    sizes: Array
    # To a row that would join it, a group counts as at least so many rows. A batch is assigned at
    # once, so a lone row near the middle would win most of it, lose it, and win it again.
    floors: Array
    surcharges: Array  # Under limits, what each adds to a row's cost. None is negative.


@inline
def offset_of(rows: CodedRows, row: int, column: int, point: Vector) -> Vector:
    """A vector of the row's values less `point`; 0 where it has none."""
    codes = rows.codes
    at = row * codes.width + (column * codes.bits >> 5)
    code = load_packed(codes.words, at, codes.bits, LANES) ^ (
        -BYTE_OFFSET if codes.bits == 8 else 0
    )
    present = lane_numbers(LANES) < rows.columns - column
    if codes.gaps:
        present &= load_packed(codes.gap_words, at, codes.bits, LANES) == 0
    return select(present, floats(code, LANES) * codes.scales[row] - point, 0)


@inline
def _pull(groups: Groups, group: int, mass: float) -> float:
    """Adds to a group's mass, and gives the share of the way to the row that its mean goes."""
    after = groups.masses[group] + mass
    groups.masses[group] = max(after, 0.0)
    moves = after > 0 and groups.sizes[group] > 0 and group >= groups.fixed
    return max(mass / after, -_LONGEST_PULL) if moves else 0.0


@outline
def shift_mean(rows: CodedRows, groups: Groups, row: int, group: int, mass: float) -> None:
    """Adds a row to a group's mean with this mass; a negative one takes it out."""
    pull = floats(_pull(groups, group, mass), LANES)
    for column in range(0, groups.width, LANES):
        mean = load(groups.means, group * groups.width + column, LANES)
        mean = multiply_add(offset_of(rows, row, column, mean), pull, mean)
        store(groups.means, group * groups.width + column, mean)


@outline
def shift_mean_and_axis(
    rows: CodedRows, groups: Groups, row: int, group: int, mass: float
) -> float:
    """The same, and one step of Kwak's (2008) iteration for the principal axis in the L1 norm.

    Gives the row's squared offset along that axis.
    """
    line, pull = group * groups.width, floats(_pull(groups, group, mass), LANES)
    dots, squares = floats(0, LANES), floats(0, LANES)
    for column in range(0, groups.width, LANES):
        axis = load(groups.axes, line + column, LANES)
        offset = offset_of(rows, row, column, load(groups.means, line + column, LANES))
        dots, squares = multiply_add(offset, axis, dots), multiply_add(axis, axis, squares)
    dot = total(dots)
    signed = floats(rows.weights[row] if dot >= 0 else -rows.weights[row], LANES)
    decay = floats(_AXIS_DECAY, LANES)
    for column in range(0, groups.width, LANES):
        mean = load(groups.means, line + column, LANES)
        offset, axis = offset_of(rows, row, column, mean), load(groups.axes, line + column, LANES)
        store(groups.means, line + column, multiply_add(offset, pull, mean))
        store(groups.axes, line + column, multiply_add(offset, signed, axis * decay))
    return dot / (total(squares) + 1e-30) * dot


@inline
def count_row(rows: CodedRows, groups: Groups, row: int, group: int, sign: int) -> None:
    groups.sizes[group] += sign
    groups.weights[group] += sign * rows.weights[row]


@inline
def squared_distance(rows: CodedRows, groups: Groups, row: int) -> float:
    """From a row to the mean of its group."""
    line, squares = rows.labels[row] * groups.width, floats(0, LANES)
    for column in range(0, groups.width, LANES):
        offset = offset_of(rows, row, column, load(groups.means, line + column, LANES))
        squares = multiply_add(offset, offset, squares)
    return total(squares)
