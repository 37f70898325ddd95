"""Hartigan's moves on sparse rows, in float32.

All threads look for the rows of a run that want to move. One then moves them in order, asking each
again, so every move gains and threads change no bit.
"""

from typing import Annotated

import numpy as np

from swiftcluster import clock
from swiftcluster.compiler.kinds import Choices
from swiftcluster.compiler.language import Constant, Kernel, Literal, Record, inline
from swiftcluster.compiler.simd import (
    floats,
    ints,
    lane_numbers,
    load,
    local_ints,
    maximum,
    root,
    select,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import part_size
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.cpu.sparse.block import SparseBlock, dots_part
from swiftcluster.cpu.sparse.rows import PART, SparseRows, by_length, dots_with, first_of, norm
from swiftcluster.cpu.sparse.sums import Sums, add_row, add_to_sums, new_sums
from swiftcluster.numeric import Array, parts_of

_TINY = 1e-30
_MOST_SWEEPS = 60
_SETTLED = 5000  # Rows for each that still moves. Any more would leave work to the dearer descent.
_FEWEST_RUNS, _LONGEST_RUN = 16, 2e7  # In a sweep; nanoseconds.


class Moves(Record):
    """The state of Hartigan's method.

    Inertia falls as a group's objective rises: |S|^2 / W for sums S, or |S| if `spherical`.
    """

    sums: Sums
    lanes: Annotated[int, Choices((LANES, 2 * LANES))]
    spherical: Annotated[int, Choices((0, 1))]
    objectives: Array
    group_weights: Array  # The sums' own, as float32.
    # For each row:
    labels: Array
    targets: Array
    weights: Array
    norms: Array


@inline
def _update_objective(moves: Moves, group: int) -> None:
    squared, weight = max(moves.sums.norms[group], 0.0), moves.sums.weights[group]
    moves.objectives[group] = root(squared) if moves.spherical else squared / max(weight, _TINY)
    moves.group_weights[group] = weight


@Kernel
def update_objectives(moves: Moves) -> None:
    for group in range(moves.sums.groups):
        _update_objective(moves, group)


@inline
def _best_target(rows: SparseRows, moves: Moves, row: int, lanes: Literal) -> int:
    """The group to which the row adds most objective; to its own, what leaving would take."""
    sums, own, weight = moves.sums, moves.labels[row], moves.weights[row]
    if sums.weights[own] < weight * 1.00001:
        return own
    least, choices = floats(INFINITY, lanes), ints(own, lanes)
    for first in range(0, sums.groups, lanes):
        dots = dots_with(rows, row, sums.by_column, sums.width, first, lanes)
        groups, objectives = lane_numbers(lanes) + first, load(moves.objectives, first, lanes)
        signed = select(groups == own, -weight, floats(weight, lanes))
        growth = 2 * dots + signed * moves.norms[row]  # Of |S|^2; like costs, for unit weight.
        if moves.spherical:
            after = root(maximum(objectives * objectives + signed * growth, _TINY))
            costs = (0 - growth) / (objectives + after)
        else:
            costs = (objectives - growth) / (load(moves.group_weights, first, lanes) + signed)
        costs = select(groups == own, costs - 1e-6 * moves.norms[row], costs)  # Against rounding.
        better = (costs < least) & (groups < sums.groups)
        least, choices = select(better, costs, least), select(better, groups, choices)
    return first_of(choices, least)


@Kernel
def find_targets(
    rows: SparseRows, moves: Moves, start: int, stop: int, size: int, part: int
) -> None:
    listed, first = local_ints(PART), start + part * size
    by_length(rows, first, min(stop, first + size), listed)
    for place in range(min(stop - first, size)):
        row = first + listed[place]
        moves.targets[row] = _best_target(rows, moves, row, moves.lanes)


@Kernel
def move_rows(rows: SparseRows, moves: Moves, start: int, stop: int) -> int:
    """Gives the number of moves."""
    count = 0
    for row in range(start, stop):
        own, weight = moves.labels[row], moves.weights[row]
        choice = own if moves.targets[row] == own else _best_target(rows, moves, row, moves.lanes)
        if choice != own:
            add_row(rows, moves.sums, row, own, -weight)
            add_row(rows, moves.sums, row, choice, weight)
            _update_objective(moves, own)
            _update_objective(moves, choice)
            moves.labels[row] = choice
            count += 1
    return count


@Kernel
def measure_rows(rows: SparseRows, moves: Moves, size: int, part: int) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        moves.norms[row] = norm(rows, row)


def improved_means(
    block: SparseBlock,
    centers: Array,
    spherical: bool,
    random: "np.random.Generator",
    deadline: float,
) -> Array:
    """The means after moving single rows, starting from the groups of `centers`."""
    labels, cost = block.assign(centers).copy(), block.dot_cost(len(centers))
    order = random.permutation(block.count if block.weights is None else block.weights.nonzero()[0])
    run = 1 + min(len(order) // _FEWEST_RUNS, int(_LONGEST_RUN / cost))
    rows = block.narrowed(order)[0].in_float32()
    moves = _new_moves(rows, labels[order], len(centers), spherical)
    size = dots_part(cost)
    find = find_targets.bind(rows.rows, moves, 0, 0, size)
    move = move_rows.bind(rows.rows, moves, 0, 0)
    for _ in range(_MOST_SWEEPS):
        moved = 0
        for start in range(0, rows.count, run):
            stop = min(start + run, rows.count)
            find.update(start=start, stop=stop)
            move.update(start=start, stop=stop)
            block.team.run(find, parts_of(stop - start, size), (stop - start) * cost)
            moved += move()
        if moved <= rows.count // _SETTLED or clock.now() > deadline:
            break
    labels[order] = moves.labels
    return block.tally_of(labels, len(centers)).means(centers)


def _new_moves(block: SparseBlock, labels: Array, groups: int, spherical: bool) -> Moves:
    count, weights, lanes = block.count, block.weights, LANES * (1 + (groups > LANES))
    sums = new_sums(groups, block.columns, lanes, np.float32)
    moves = Moves(
        sums=sums,
        lanes=Constant(lanes),
        spherical=Constant(spherical),
        objectives=np.zeros(sums.width, np.float32),
        group_weights=np.zeros(sums.width, np.float32),
        labels=labels,
        targets=np.empty_like(labels),
        weights=np.ones(count) if weights is None else weights / weights.max(),
        norms=np.empty(count, np.float32),
    )
    cost = block.dot_cost(1)
    size = part_size(cost)
    measure = measure_rows.bind(block.rows, moves, size)
    block.team.run(measure, parts_of(count, size), count * cost)
    add_to_sums(sums, block, labels, moves.weights)
    update_objectives(moves)
    return moves
