"""Refits on resampled rows, and how their groups overlap those of the original fit.

Each refit searches afresh. One that began at the original centres would stay there in any large
table, and arbitrary slices of one cloud would pass as stable.
"""

import contextlib
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from swiftcluster import engine
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.core.limits import WeightLimitError
from swiftcluster.core.problem import InitializationRule, Problem, Run
from swiftcluster.core.source import Source
from swiftcluster.core.stopping import Limits
from swiftcluster.cpu.batched.batch import Answers, new_batch
from swiftcluster.cpu.batched.bootstrap import TiledRows, resampled_overlaps
from swiftcluster.cpu.batched.search import SwapBudget, search_centers
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import joined
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.quantiles import members
from swiftcluster.explain.stability import Stability
from swiftcluster.numeric import Array, parts_of, rounded_up
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import solve
from swiftcluster.threads import side_by_side

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

MOST_ROWS = 50_000  # That are resampled. A larger table is thinned first.
_MOST_CELLS, _ROWS_A_GROUP = 1 << 23, 64
_SEARCH_ROWS, _SEARCH_ROWS_A_GROUP = 512, 8  # Altogether, and of even the smallest group.
_MOST_GROUPS_OF_CANDIDATES, _ROWS_FOR_CANDIDATES, _CELLS_FOR_CANDIDATES = 10, 5000, 1 << 18
_SEARCH_SWEEPS, _SEARCH_CYCLES = 60, 30_000_000  # The search's budget: for each group, and at most.
_MOST_BATCHED_GROUPS, _MOST_BATCHED_CELLS = 64, 2048  # Of the centres.
_REPEATS_A_BATCH, _WORK_A_BATCH = 13, 5e7


class Pool(NamedTuple):
    """The prepared rows that resamples are drawn from, with their original groups."""

    values: Any
    weights: Array
    group_ids: Array
    gaps: Array | None


def stability_of(
    result: "Clustering",
    source: Source,
    preparation: Preparation,
    run: Run,
    repeats: int,
    threads: int | None,
) -> Stability:
    """The rows, their preparation and the problem are those of the model that gave the result."""
    problem, schema, own = run.problem, preparation.schema, getattr(result, "predictor", None)
    if own is None:
        raise TypeError(f"stability takes the Clustering that run() gave, not {result!r:.40}")
    if result.centers.shape != (problem.groups, schema.width) or result.columns != schema.columns:
        raise ValueError("the result has other groups or columns than this model; pass its own")
    centers = preparation.prepare_centers(result.centers, "result")
    if not problem.is_limited:
        pool = pool_of(source, centers, result.sizes, run.seed(), MOST_ROWS)
    else:  # Its groups are not those of the nearest centres, and its limits are for all the rows.
        block, group_ids = (
            cast(CpuBlock, source.whole),
            result.group_ids[result.group_ids >= 0],
        )
        if len(group_ids) != block.count:
            raise ValueError("the result has other rows than this model; pass its own")
        weights = np.ones(block.count) if block.weights is None else block.weights
        pool = Pool(block.values, weights, group_ids, block.gaps)
    jaccard = mean_jaccard(pool, problem, repeats, run.random, Team(threads).threads)
    return Stability(jaccard, repeats, len(pool.weights), result.names)


def stability_by_count(
    source: Source, descents: list[Descent], run: Run, repeats: int, threads: int | None
) -> dict[int, Stability]:
    """Of each candidate with a few groups, on few rows, since there are many to refit."""
    found, rows = {}, min(_ROWS_FOR_CANDIDATES, _CELLS_FOR_CANDIDATES // source.columns)
    for descent in descents:
        if 1 < (groups := len(descent.centers)) <= _MOST_GROUPS_OF_CANDIDATES and not run.is_late():
            sizes, problem = descent.tally.sizes, run.problem._replace(groups=groups)
            pool = pool_of(source, descent.centers, sizes, run.seed(), rows)
            jaccard = mean_jaccard(pool, problem, repeats, run.random, Team(threads).threads)
            found[groups] = Stability(
                jaccard[np.argsort(-sizes, kind="stable")], repeats, len(pool.weights)
            )
    return found


def _drawn(block: CpuBlock, centers: Array, rates: Array, seed: int) -> Pool:
    labels = block.assign(centers)
    weights = np.ones(block.count) if block.weights is None else block.weights
    if rates.min() >= 1 and weights.all():
        return Pool(block.values, weights, labels.copy(), block.gaps)
    lots = np.random.default_rng([seed, block.start]).random(block.count, np.float32)
    rows = np.flatnonzero((lots < rates[labels]) & (weights > 0))
    return Pool(block.values[rows], weights[rows] / rates[labels[rows]], labels[rows], block.gaps)


def pool_of(source: Source, centers: Array, sizes: Array, seed: int, most_rows: int) -> Pool:
    """All the rows, or a weighted sample in which small groups keep enough of theirs."""
    rows = most_rows if source.sparse else min(most_rows, _MOST_CELLS // source.columns)
    rates = np.clip(_ROWS_A_GROUP / np.maximum(sizes, 1), min(rows / source.count, 1), 1)
    values, weights, group_ids, gaps = zip(*source.map(_drawn, centers, rates, seed), strict=True)
    return Pool(joined(list(values)), np.concatenate(weights), np.concatenate(group_ids), gaps[0])


def mean_jaccard(
    pool: Pool, problem: Problem, repeats: int, random: np.random.Generator, threads: int
) -> Array:
    """Each group's overlap with its best match, over the refits whose resample has some of it."""
    problem = problem._replace(start=InitializationRule.AV, limits=Limits(), refinement="standard")
    seeds = random.integers(1 << 62, size=repeats).tolist()
    scores = np.full((repeats, problem.groups), np.nan)
    waiting = _batched(pool, problem, seeds, scores, threads) if _suits(pool, problem) else None
    for repeat in range(repeats) if waiting is None else waiting:
        with contextlib.suppress(TooFewRowsError, WeightLimitError):  # Such rows were drawn.
            scores[repeat] = _best_jaccard(_refit(pool, problem, seeds[repeat], threads))
    counted = np.count_nonzero(scores == scores, 0)
    return np.nansum(scores, 0) / np.where(counted, counted, np.nan)


def _best_jaccard(overlaps: Array) -> Array:
    """From tables of original groups x new groups."""
    own, other = overlaps.sum(-1, keepdims=True), overlaps.sum(-2, keepdims=True)
    return (overlaps / np.where(own > 0, own + other - overlaps, np.nan)).max(-1)


def _refit(pool: Pool, problem: Problem, seed: int, threads: int) -> Array:
    """One refit by the engine, which takes every kind of rows and every option."""
    random, count, groups = np.random.default_rng(seed), len(pool.weights), problem.groups
    rows = random.integers(count, size=count)
    weights = None
    if problem.group_weight is not None:  # Under limits, a row's copies may go separate ways.
        weights = pool.weights[rows] * (pool.weights.sum() / (pool.weights[rows].sum() or 1))
    elif problem.group_size is None:
        rows, draws = np.unique(rows, return_counts=True)
        weights = draws * pool.weights[rows]
    if len(rows) < groups - problem.fixed:
        raise TooFewRowsError(len(rows), np.empty(0))
    opening = engine.in_memory(pool.values[rows], weights, gaps=pool.gaps)
    labels = engine.run(opening, solve, problem, random, threads=threads).labels
    pairs = pool.group_ids[rows].astype(np.int64) * groups + labels
    return np.bincount(pairs, weights, groups * groups).reshape(groups, groups)


def _suits(pool: Pool, problem: Problem) -> bool:
    plain = (
        problem == Problem(problem.groups, refinement="standard") if not problem.fixed else False
    )
    return (
        plain
        and isinstance(pool.values, np.ndarray)
        and problem.groups <= min(_MOST_BATCHED_GROUPS, _MOST_BATCHED_CELLS / pool.values.shape[1])
    )


def _batched(
    pool: Pool, problem: Problem, seeds: list[int], scores: Array, threads: int
) -> list[int]:
    """Fills in the scores, and lists the repeats that it has to leave to the engine.

    As in a fit of many rows, the search is on a sample, and the descent on the whole resample.
    """
    groups, (count, columns) = problem.groups, pool.values.shape
    tiled = TiledRows.of(pool.values, pool.weights, pool.group_ids, pool.gaps is not None)
    # The search takes no gaps, so it sees the columns' means there. The descent skips them.
    filled = (
        pool.values
        if pool.gaps is None
        else np.where(np.isnan(pool.values), pool.gaps, pool.values)
    )
    by_group = members(pool.group_ids, groups)
    sizes, order = np.array([len(rows) for rows in by_group]), np.concatenate(by_group)
    share = min(1, max(_SEARCH_ROWS, _ROWS_A_GROUP * groups) / count)
    draws = np.maximum(sizes * share, np.minimum(sizes, _SEARCH_ROWS_A_GROUP)).astype(int)
    firsts, spans = np.repeat(sizes.cumsum() - sizes, draws), np.repeat(sizes, draws)
    factors, solved = spans / np.repeat(draws, draws), np.zeros(len(seeds), bool)

    sweep = len(spans) * groups * (columns + 5) // 16
    budget = SwapBudget(min(_SEARCH_SWEEPS * groups * sweep, _SEARCH_CYCLES), groups + 2)

    def solve_batch(repeats: slice) -> None:
        seed, number = seeds[repeats.start], len(seeds[repeats])
        lots = np.random.default_rng(seed).random((number, len(spans)))
        rows = order[firsts + (lots * spans).astype(np.intp)]
        answers, counts = Answers.blank(number, groups, columns), np.full(number, len(spans))
        batch = new_batch(filled.take(rows, 0), tiled.weights[rows] * factors, counts, answers)
        search_centers(batch, rounded_up(len(spans), LANES), budget, seed)
        solved[repeats] = found = answers.solved.astype(bool)
        overlaps = resampled_overlaps(tiled, answers.centers[found], seed)
        scores[repeats][found] = _best_jaccard(overlaps)

    step = min(_REPEATS_A_BATCH, parts_of(int(_WORK_A_BATCH), count * groups * columns))
    side_by_side(solve_batch, [slice(at, at + step) for at in range(0, len(seeds), step)], threads)
    return np.flatnonzero(~solved).tolist()
