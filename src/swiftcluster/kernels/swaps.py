"""Random swaps (Fränti, 2018): dissolve a group, start another elsewhere, keep what pays."""

from swiftcluster.kernels.hartigan import (
    CLOCK,
    WORK,
    Partition,
    Points,
    between,
    move,
    squared_distance,
    sweep,
)
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline, outline
from swiftcluster.kernels.machine.simd import doubles, ints, load, multiply_add, store
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY
from swiftcluster.kernels.sampling import uniform

# The entries of `Chain.state`.
INERTIA, TRIALS, FAILURES, STATE = range(4)
_MOST_SWEEPS = 60
# A trial is dropped once it would need this many more sweeps like its last to catch up.
_HOPE = 6


class Chain(Record):
    trial: Partition
    best: Partition
    seed: int
    state: Array
    sums: Array
    # For proposing swaps from the best partition:
    errors: Array  # The running total over points of weight x squared distance.
    squares: Array  # Each group's share of the inertia.
    losses: Array  # What merging each group into another would cost.


@outline
def _recount(points: Points, chain: Chain, part: Partition) -> float:
    """Takes the means afresh from the points, and gives the inertia."""
    for group in range(points.groups):
        part.weights[group] = 1e-30
        for column in range(0, points.width, LANES):
            store(chain.sums, group * points.width + column, doubles(0, LANES))
    for point in range(points.count):
        part.weights[part.labels[point]] += points.weights[point]
        for column in range(0, points.width, LANES):
            at = part.labels[point] * points.width + column
            values = load(points.by_row, point * points.width + column, LANES)
            store(
                chain.sums,
                at,
                multiply_add(values, points.weights[point], load(chain.sums, at, LANES)),
            )
    for group in range(points.fixed, points.groups):
        part.inverses[group] = 1 / part.weights[group]
        for at in range(group * points.width, (group + 1) * points.width, LANES):
            store(part.means, at, load(chain.sums, at, LANES) / part.weights[group])
    inertia = 0.0
    for point in range(points.count):
        inertia += points.weights[point] * squared_distance(
            points, point, part.means, part.labels[point]
        )
    part.counters[WORK] += points.count * (20 + points.width // 2)
    return inertia


@outline
def _copy(points: Points, source: Partition, target: Partition) -> None:
    """Copies a partition in which no move pays."""
    for first in range(0, points.count, LANES):
        store(target.labels, first, load(source.labels, first, LANES))
        store(target.savings, first, load(source.savings, first, LANES))
        target.visited[first // LANES] = 0
    for at in range(0, points.groups * points.width, LANES):
        store(target.means, at, load(source.means, at, LANES))
    for group in range(points.groups):
        target.weights[group], target.inverses[group] = (
            source.weights[group],
            source.inverses[group],
        )
        target.changed[group] = 0
    target.counters[CLOCK] = 0


@inline
def _accept(points: Points, chain: Chain, inertia: float) -> None:
    best, error = chain.best, 0.0
    _copy(points, chain.trial, best)
    chain.state[INERTIA] = inertia
    for group in range(points.groups):
        loss, weight = INFINITY, best.weights[group]
        for other in range(points.groups):
            cost = weight * between(points, best.means, group, best.means, other)
            if other != group:
                loss = min(cost / (1 + weight * best.inverses[other]), loss)
        chain.losses[group], chain.squares[group] = loss, 0.0
    for point in range(points.count):
        share = points.weights[point] * squared_distance(
            points, point, best.means, best.labels[point]
        )
        chain.squares[best.labels[point]] += share
        error += share
        chain.errors[point] = error
    chain.trial.counters[WORK] += (points.groups * points.groups + points.count) * (
        10 + points.width // 4
    )


@inline
def _propose_point(points: Points, chain: Chain, counter: int) -> int:
    """Of a few points drawn by error, the one whose group has the most."""
    chosen, most = 0, -1.0
    for draw in range(1 + int(uniform(counter) * 3)):
        target = uniform(counter + 1 + draw) * chain.errors[points.count - 1]
        low, high = 0, points.count - 1
        while low < high:
            middle = low + high >> 1
            low, high = (middle + 1, high) if chain.errors[middle] <= target else (low, middle)
        if chain.squares[chain.best.labels[low]] > most:
            chosen, most = low, chain.squares[chain.best.labels[low]]
    return chosen


@inline
def _propose_group(points: Points, chain: Chain, counter: int) -> int:
    """Of a few groups drawn evenly, the one that is least missed."""
    chosen, least = points.fixed, INFINITY
    for draw in range(1 + int(uniform(counter) * 4)):
        group = points.fixed + int(uniform(counter + 1 + draw) * (points.groups - points.fixed))
        if chain.losses[group] < least:
            chosen, least = group, chain.losses[group]
    return chosen


@inline
def _swap(points: Points, chain: Chain) -> float:
    trial, counter = chain.trial, chain.seed + 16 * int(chain.state[TRIALS])
    _copy(points, chain.best, trial)
    point, group = (
        _propose_point(points, chain, counter),
        _propose_group(points, chain, counter + 8),
    )
    change = sweep(points, trial, group)
    trial.weights[group], trial.inverses[group] = 1e-30, 1e30
    for column in range(0, points.width, LANES):
        values = load(points.by_row, point * points.width + column, LANES)
        store(trial.means, group * points.width + column, values)
    return change + move(points, trial, point, group, 1)


@Kernel
def extend_chain(points: Points, chain: Chain, work: int, patience: int) -> None:
    """Tries swaps until the work counter reaches `work`, or `patience` in a row have failed.

    The first trial is the partition that the caller put in `chain.trial`.
    """
    trial, state = chain.trial, chain.state
    while trial.counters[WORK] < work and state[FAILURES] < patience:
        if state[TRIALS]:
            excess = _swap(points, chain)
        else:
            _recount(points, chain, trial)
            excess = -INFINITY
            for first in range(0, points.groups, LANES):
                store(trial.changed, first, ints(1, LANES))
            trial.counters[CLOCK] = 1
        for sweeps in range(_MOST_SWEEPS):
            change = sweep(points, trial, -1)
            excess += change
            if (
                change == 0
                or (sweeps and excess > -_HOPE * change)
                or trial.counters[WORK] > 2 * work
            ):
                break
        state[TRIALS] += 1
        state[FAILURES] += 1
        if not state[TRIALS] > 1 or excess < -1e-6 * state[INERTIA]:
            inertia = _recount(points, chain, trial)
            if inertia < state[INERTIA] * (1 - 1e-4):
                state[FAILURES] = 0
            if inertia < state[INERTIA] or state[TRIALS] == 1:
                _accept(points, chain, inertia)
