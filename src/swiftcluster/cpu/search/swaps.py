"""Random swaps (Fränti, 2018): dissolve a group, start another elsewhere, keep what pays."""

import numpy as np

from swiftcluster.compiler.language import Constant, Kernel, Record, inline, outline
from swiftcluster.compiler.simd import doubles, ints, load, multiply_add, store
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.core.block import Block
from swiftcluster.cpu.assign.brute_float32 import TAME
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.frame import frame_of
from swiftcluster.cpu.rows import FEW_COLUMNS, INFINITY, rows_of
from swiftcluster.cpu.search import hartigan
from swiftcluster.cpu.search.hartigan import (
    CLOCK,
    WORK,
    Partition,
    Points,
    between,
    move,
    squared_distance,
    sweep,
)
from swiftcluster.cpu.seeding.sampling import uniform
from swiftcluster.numeric import Array, rounded_up

# The entries of `Chain.state`.
INERTIA, TRIALS, FAILURES, STATE = range(4)
_MOST_SWEEPS = 60
# A trial is dropped once it would need this many more sweeps like its last to catch up.
_HOPE = 6


class Chain(Record):
    """A series of swaps: the best partition so far, and the one on trial."""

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


@Kernel.for_cases([{"columns": columns, "width": LANES} for columns in (2, 3, 4)], GENERAL)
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


class SwapSearch:
    """Independent chains of swaps from one start. Each gives the same result on any thread."""

    def __init__(
        self, block: Block, centers: Array, fixed: int, seeds: list[int], team: Team
    ) -> None:
        (groups, columns), labels = centers.shape, block.assign(centers)
        # Neighbours share a vector, so that a swap leaves most vectors undisturbed.
        order = labels.argsort(kind="stable")
        weights = np.ones(block.count) if block.weights is None else block.weights
        order = order[weights[order] > 0]
        values = block.take(order)
        count, width = rounded_up(len(order), LANES), rounded_up(columns, LANES)
        self._frame, self._team, self._start = frame_of(rows_of(values)), team, centers
        by_row = self._framed(values, count, width)
        self._points = points = hartigan.Points(
            count=count,
            columns=Constant(columns) if columns <= FEW_COLUMNS else columns,
            width=Constant(width) if columns <= FEW_COLUMNS else width,
            by_row=by_row,
            by_vector=_aligned(by_row.reshape(-1, LANES, width)[..., :columns].transpose(0, 2, 1)),
            weights=np.zeros(count, np.float32),
            groups=groups,
            fixed=fixed,
        )
        points.weights[: len(order)] = weights[order] / weights.max()
        means, self._chains = self._framed(centers, groups, width), []
        for seed in seeds:
            chain = new_chain(points, seed)
            chain.trial.labels[: len(order)] = labels[order]
            chain.trial.means[:] = means.ravel()
            self._chains.append(chain)

    def _framed(self, values: Array, count: int, width: int) -> Array:
        framed = np.zeros((count, width), np.float32)
        offsets = (values - self._frame.origin) * self._frame.unit
        framed[: len(values), : values.shape[1]] = offsets.clip(-TAME, TAME)
        return _aligned(framed).reshape(count, width)

    def extend(self, work: int, patience: int, step: int) -> bool:
        """Runs every chain up to `work` cycles in all. Says whether any is still finding gains."""
        calls = [extend_chain.bind(self._points, chain, work, patience) for chain in self._chains]
        self._team.run_each(calls, len(calls) * step / 3)
        return any(chain.state[FAILURES] < patience for chain in self._chains)

    def results(self) -> list[Array]:
        """The centres of each different outcome, best first."""
        outcomes = {np.float32(chain.state[INERTIA]): chain for chain in self._chains}
        groups, columns = self._start.shape
        found = []
        for inertia in sorted(filter(np.isfinite, outcomes)):
            means = outcomes[inertia].best.means.reshape(groups, -1)[:, :columns].astype(np.float64)
            found.append(means / self._frame.unit + self._frame.origin)
        return found


def _aligned(values: Array) -> Array:
    flat = allocate(values.size, np.float32)
    flat.reshape(values.shape)[...] = values
    return flat


def new_chain(points: Points, seed: int) -> Chain:
    return Chain(
        trial=_partition(points),
        best=_partition(points),
        seed=seed,
        state=np.zeros(STATE + 8),
        sums=allocate(points.groups * points.width, np.float64),
        errors=np.empty(points.count),
        squares=np.empty(points.groups),
        losses=np.empty(points.groups),
    )


def _partition(points: hartigan.Points) -> hartigan.Partition:
    groups = rounded_up(points.groups, LANES) + LANES
    return hartigan.Partition(
        labels=np.zeros(points.count, np.int32),
        savings=np.zeros(points.count, np.float32),
        means=allocate(points.groups * points.width, np.float32),
        weights=np.empty(groups),
        inverses=np.zeros(groups, np.float32),
        changed=np.zeros(groups, np.int32),
        visited=np.zeros(points.count // LANES, np.int32),
        listed=np.empty(groups, np.int32),
        counters=np.zeros(hartigan.COUNTERS, np.int64),
    )
