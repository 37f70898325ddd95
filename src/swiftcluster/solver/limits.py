"""Limits on the groups' sizes or weights: what a last descent within them starts from."""

import math

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.limits import GroupLimits, WeightLimitError, figure
from swiftcluster.core.problem import SILENT, Problem, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.stopping import Limits
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import descend
from swiftcluster.solver.repair import assign_to_all

# Centres and prices are first fitted to samples, each this many times the size of the one before.
_GROWTH = 5
_FITTED_ROWS = 4  # For each of the centres' values. With fewer, a sample would spoil the centres.
_LEAST_GAIN, _DEAR_ROWS, _LEAST_GAIN_IF_DEAR = 2e-4, 200_000, 5e-4
_FEWEST_ROWS, _FEWEST_IN_GROUP = 2000, 30
# Where this share of the weight is beyond the limits, narrow rows get new starts too.
_LOPSIDED, _NARROW = 0.1, 4
_TRIED_CELLS, _MOST_TRIES = 400_000, 8  # Rows x groups, over all those starts.
_PASSED_ROWS, _MOST_PASSES, _ROUGH_CHANGE, _MOMENTUM = 800_000, 100, 1e-4, 0.8  # On each sample.


def check_limits(source: Source, problem: Problem) -> None:
    """Refuses, before any search, limits that plainly cannot be met."""
    if not problem.is_limited:
        return
    if source.whole is None:
        raise ValueError("limits weigh all rows against each other, so they must be in memory")
    weights, groups = source.whole.weights, problem.groups
    if problem.group_weight is None or weights is None:
        return
    (smallest, largest), total = problem.group_weight, source.weight
    # Rows above the floor fill a group each, and the others are left to fill the rest.
    heavy = weights[weights > smallest]
    light, unfilled = total - heavy.sum(), groups - len(heavy)
    if weights.max() > largest:
        cause = f"one row alone weighs more than {figure(largest)}"
    elif groups * largest < total * (1 - 1e-12):
        cause = f"{groups} x {figure(largest)} is less than the total weight, {figure(total)}"
    elif groups * smallest > total * (1 + 1e-12):
        cause = f"{groups} x {figure(smallest)} is more than the total weight, {figure(total)}"
    elif unfilled * smallest > light + total * 1e-12:
        cause = (
            f"beside the heaviest rows' own groups only {figure(light)} is left, "
            f"less than {unfilled} x {figure(smallest)}"
        )
    else:
        return
    raise WeightLimitError.of(cause, weights, groups)


def limited_gain(source: Source, problem: Problem, planned: float) -> float:
    """The least share of the inertia for which another pass is worth while."""
    if not problem.is_limited or problem.refinement == "off":
        return planned
    return _LEAST_GAIN_IF_DEAR if source.count >= _DEAR_ROWS else min(planned, _LEAST_GAIN)


def limited_shares(source: Source, problem: Problem) -> tuple[float, float] | None:
    """The limits in equal shares of the weight, which a sample has as well as all the rows."""
    if not (limits := problem.group_weight or problem.group_size):
        return None
    return limits[0] * problem.groups / source.weight, limits[1] * problem.groups / source.weight


def within_limits(source: Source, centers: Array, run: Run, may_move: bool) -> tuple[Source, Array]:
    """The source that assigns within the limits, and centres to start from."""
    problem, block, backend = run.problem, only_block(source), source.backend
    centers, tally, _ = assign_to_all(source, centers, problem)
    limits, prices = _limits(source, problem), None
    totals = tally.weights if limits.weighted else tally.members
    excess = np.abs(totals - np.clip(totals, limits.floors, limits.ceilings)).sum() / totals.sum()
    free = may_move and not problem.fixed and not isinstance(problem.start, np.ndarray)
    afresh = free and excess > _LOPSIDED and source.columns <= _NARROW and not source.sparse
    sizes = _sample_sizes(source.count, problem.groups)
    if afresh and not sizes:
        sizes = [max(source.count, _FEWEST_ROWS * limits.weighted)]
    run = run._replace(observer=SILENT).within(0.5)
    sampled = afresh or (excess and source.count >= _GROWTH * _FITTED_ROWS * centers.size)
    for size in sizes if sampled else ():
        sample, share = _sample(source, size), size / totals.sum()
        # It has no weights, so its limits are on sizes.
        floors = np.maximum(np.floor(limits.floors * share), limits.floors > 0)
        ceilings = np.minimum(np.ceil(limits.ceilings * share), size)
        scaled = GroupLimits(floors.astype(np.int64), ceilings.astype(np.int64))
        passes = min(max(_PASSED_ROWS // size, 2), _MOST_PASSES)
        rough = run._replace(problem=problem._replace(limits=Limits(passes, _ROUGH_CHANGE)))
        least = math.inf
        for start in _starts(sample, centers, run) if afresh and prices is None else [centers]:
            limited = backend.limited(sample, scaled, prices if size > sizes[0] else None, False)
            moves, inertia = (
                may_move
                and (afresh or size >= _FITTED_ROWS * centers.size)
                and not rough.is_late(),
                0.0,
            )
            if moves:
                found = descend(
                    source.holding(limited), start, rough, _MOMENTUM * (size == sizes[0])
                )
                start, inertia = found.centers, found.inertia
            if inertia < least:
                least, centers, prices = inertia, start, backend.prices(limited, start)
            if rough.is_late():
                break
    return source.holding(backend.limited(block, limits, prices)), centers


def _starts(sample: Block, centers: Array, run: Run) -> list[Array]:
    """Centres of equal groups, which have less far to go than the best centres without limits."""
    tries, points = _TRIED_CELLS // (sample.count * len(centers)), sample.take(slice(None))
    halved = [
        run.problem.admissible(_halved(points, len(centers), run.random, attempt > 0), centers)
        for attempt in range(min(max(tries, 1), _MOST_TRIES))
    ]
    return [*halved, centers] if tries > 1 else halved


def _halved(points: Array, groups: int, random: "np.random.Generator", varied: bool) -> Array:
    """The means of equal groups, by cutting across the longest axis again and again."""
    mean = points.mean(0)
    if groups == 1:
        return mean[None]
    centered = points - mean
    scatter = centered.T @ centered
    axis = scatter @ random.normal(size=len(mean)) if varied else np.linalg.eigh(scatter)[1][:, -1]
    first = int(random.integers(1, groups)) if varied else groups // 2
    cut = len(points) * first // groups
    points = points[(centered @ (axis / (np.abs(axis).max() or 1))).argpartition(cut)]
    halves = (points[:cut], first), (points[cut:], groups - first)
    return np.concatenate([_halved(*half, random, varied) for half in halves])


def prices_of(source: Source, centers: Array, problem: Problem) -> Array | None:
    """What each group adds to a row's squared distance, if the source assigns within limits."""
    return source.backend.prices(only_block(source), centers) if problem.is_limited else None


def _limits(source: Source, problem: Problem) -> GroupLimits:
    """Only a group around a fixed centre may be empty."""
    weights, groups = only_block(source).weights, problem.groups
    smallest: float
    largest: float
    if problem.group_weight is None:
        assert problem.group_size is not None
        (smallest, largest), lightest = problem.group_size, 1
        ceilings = np.full(groups, min(largest, source.count))
    else:
        assert weights is not None
        (smallest, largest), lightest = problem.group_weight, weights[weights > 0].min()
        ceilings = np.full(groups, float(largest))
    floors = np.full(groups, max(smallest, lightest), ceilings.dtype)
    floors[: problem.fixed] = smallest
    return GroupLimits(floors, ceilings, problem.group_weight is not None)


def _sample_sizes(count: int, groups: int) -> list[int]:
    smallest = max(_FEWEST_ROWS, _FEWEST_IN_GROUP * groups)
    levels = int(math.log(max(count / smallest, 1), _GROWTH))
    return [count // _GROWTH**level for level in range(levels, 0, -1)]


def _sample(source: Source, size: int) -> Block:
    """One row, drawn by weight, from each of so many equal runs of the weight."""
    block = only_block(source)
    marks = (np.arange(size) + np.random.default_rng(0).random(size)) * (source.weight / size)
    rows = marks if block.weights is None else block.weights.cumsum().searchsorted(marks, "right")
    rows = np.minimum(rows.astype(np.intp), block.count - 1)
    return source.backend.unweighted(block, rows)
