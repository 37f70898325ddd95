"""Hartigan's moves on sparse rows, in float32.

All threads look for the rows of a run that want to move. One then moves them in order, asking each
again, so every move gains and threads change no bit.
"""

from swiftcluster.kernels.machine.language import Array, Kernel, Literal, Record, inline
from swiftcluster.kernels.machine.simd import (
    floats,
    ints,
    lane_numbers,
    load,
    local_ints,
    maximum,
    root,
    select,
)
from swiftcluster.kernels.rows import INFINITY
from swiftcluster.kernels.sparse import PART, SparseRows, by_length, dots_with, first_of, norm
from swiftcluster.kernels.sparse_sums import Sums, add_row

_TINY = 1e-30


class Moves(Record):
    """Inertia falls as the groups' worth rises: |S|^2 / W for sums S, or |S| if `spherical`."""

    sums: Sums
    lanes: int
    spherical: int
    worths: Array
    group_weights: Array  # The sums' own, as float32.
    # For each row:
    labels: Array
    wishes: Array
    weights: Array
    norms: Array


@inline
def _appraise(moves: Moves, group: int) -> None:
    squared, weight = max(moves.sums.norms[group], 0.0), moves.sums.weights[group]
    moves.worths[group] = root(squared) if moves.spherical else squared / max(weight, _TINY)
    moves.group_weights[group] = weight


@Kernel
def appraise_groups(moves: Moves) -> None:
    for group in range(moves.sums.groups):
        _appraise(moves, group)


@inline
def _wish(rows: SparseRows, moves: Moves, row: int, lanes: Literal) -> int:
    """The group to which the row adds most worth; to its own, what leaving would take."""
    sums, own, weight = moves.sums, moves.labels[row], moves.weights[row]
    if sums.weights[own] < weight * 1.00001:
        return own
    least, choices = floats(INFINITY, lanes), ints(own, lanes)
    for first in range(0, sums.groups, lanes):
        dots = dots_with(rows, row, sums.by_column, sums.width, first, lanes)
        groups, worths = lane_numbers(lanes) + first, load(moves.worths, first, lanes)
        signed = select(groups == own, -weight, floats(weight, lanes))
        growth = 2 * dots + signed * moves.norms[row]  # Of |S|^2; like costs, for unit weight.
        if moves.spherical:
            after = root(maximum(worths * worths + signed * growth, _TINY))
            costs = (0 - growth) / (worths + after)
        else:
            costs = (worths - growth) / (load(moves.group_weights, first, lanes) + signed)
        costs = select(groups == own, costs - 1e-6 * moves.norms[row], costs)  # Against rounding.
        better = (costs < least) & (groups < sums.groups)
        least, choices = select(better, costs, least), select(better, groups, choices)
    return first_of(choices, least)


@Kernel
def find_wishes(
    rows: SparseRows, moves: Moves, start: int, stop: int, size: int, part: int
) -> None:
    listed, first = local_ints(PART), start + part * size
    by_length(rows, first, min(stop, first + size), listed)
    for place in range(min(stop - first, size)):
        row = first + listed[place]
        moves.wishes[row] = _wish(rows, moves, row, moves.lanes)


@Kernel
def move_rows(rows: SparseRows, moves: Moves, start: int, stop: int) -> int:
    """Gives the number of moves."""
    count = 0
    for row in range(start, stop):
        own, weight = moves.labels[row], moves.weights[row]
        choice = own if moves.wishes[row] == own else _wish(rows, moves, row, moves.lanes)
        if choice != own:
            add_row(rows, moves.sums, row, own, -weight)
            add_row(rows, moves.sums, row, choice, weight)
            _appraise(moves, own)
            _appraise(moves, choice)
            moves.labels[row] = choice
            count += 1
    return count


@Kernel
def measure_rows(rows: SparseRows, moves: Moves, size: int, part: int) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        moves.norms[row] = norm(rows, row)
