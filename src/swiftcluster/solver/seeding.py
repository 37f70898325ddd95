"""The initialization rules."""

import functools
import math
import operator

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.problem import MOST_TRIALS, InitializationRule, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array, distinct_rows
from swiftcluster.solver.coreset import importance_sample, uniform_sample
from swiftcluster.solver.plan import seeding_rows


def starting_centers(source: Source, run: Run) -> Array:
    """`groups` centres. Where distinct rows run out some are copies, which repair then reports."""
    problem = run.problem
    if isinstance(problem.start, np.ndarray):
        return problem.admissible(problem.start, problem.start)
    centers = _fixed(source, run)
    if problem.fixed < problem.groups:
        centers = _RULES[problem.start](source, centers, run)
    return _filled(centers, run)


def extended(source: Source, centers: Array, run: Run) -> Array:
    """`centers`, and as many more from k-means++ as make `groups`."""
    return _filled(_plus_plus(source, centers, run), run)


def _fixed(source: Source, run: Run) -> Array:
    fixed = run.problem.fixed_centers
    return np.empty((0, source.columns)) if fixed is None else fixed


def _filled(centers: Array, run: Run) -> Array:
    missing = run.problem.groups - len(centers)
    centers = np.concatenate([centers, centers[[-1] * missing]]) if missing else centers
    return run.problem.admissible(centers, centers)


def seeds_from_all_rows(source: Source, groups: int) -> bool:
    # Sparse rows are cheap beside the dense centres that sampling has to handle.
    most = (8 if source.sparse else 1.5) * seeding_rows(groups)
    return source.whole is not None and source.count <= most


def seeded_coreset(source: Source, size: int, run: Run) -> Source:
    """An importance sample of about `size` rows, by rough centres. It takes two passes."""
    few = uniform_sample(source, 1024 + 2 * run.problem.groups, run)
    return importance_sample(
        source, _filled(_greedy(few, _fixed(source, run), run), run), size, run
    )


def _plus_plus(source: Source, centers: Array, run: Run) -> Array:
    if seeds_from_all_rows(source, run.problem.groups):
        return _greedy(source, centers, run)
    if run.is_late():
        return _forgy(source, centers, run)
    sample = seeded_coreset(source, seeding_rows(run.problem.groups), run)
    seeds = _greedy(sample, centers, run, MOST_TRIALS)
    if not run.is_late() and not sample.sparse:
        seeds = np.concatenate([centers, _central_rows(sample, seeds)[len(centers) :]])
    return seeds


def _central_rows(sample: Source, seeds: Array) -> Array:
    """For each seed, the row nearest to its group's mean. This wins back what sampling lost."""
    block = only_block(sample)
    means = block.tally(seeds).means(seeds)
    order = block.own_distances(means).argsort()
    groups, first = np.unique(block.assign(means)[order], return_index=True)
    central = seeds.copy()
    central[groups] = block.take(order[first])
    return central


def _greedy(source: Source, centers: Array, run: Run, trials: int = 0) -> Array:
    block, groups = only_block(source), run.problem.groups
    trials = min(run.problem.trials or trials or 2 + int(2 * math.log(groups)), MOST_TRIALS)
    draws = run.random.random((groups - len(centers), trials))
    if not len(centers):
        lot, draws = draws[0, 0], draws[1:]
        first = int(lot * block.count)
        if block.weights is not None:
            cumulative = np.cumsum(block.weights)
            first = int(np.searchsorted(cumulative, lot * cumulative[-1], side="right"))
        centers = block.take(slice(first, first + 1))
    if len(draws):
        centers = np.concatenate(
            [
                centers,
                block.take(source.backend.kmeans_plusplus(block, centers, draws, run.deadline)),
            ]
        )
    if len(centers) < groups and run.is_late():
        return _forgy(source, centers, run)
    return centers


def _first_distinct(keys: Array, rows: Array, count: int) -> tuple[Array, Array]:
    """The `count` distinct rows with the lowest keys, in order."""
    order = np.argsort(keys, kind="stable")
    rows = rows[order]
    chosen = distinct_rows(rows)[:count]
    return keys[order[chosen]], rows[chosen]


def _race(block: Block, count: int, seed: int) -> tuple[Array, Array]:
    """Rows in the order of exponential waits, which is drawing by weight without replacement."""
    keys = np.random.default_rng([seed, block.start]).standard_exponential(block.count)
    if block.weights is not None:
        with np.errstate(divide="ignore", over="ignore"):
            keys /= block.weights
    found = np.empty(0), np.empty((0, block.columns))
    batch = count + count // 8 + 16
    while len(found[0]) < count:
        entrants = np.argpartition(keys, min(batch, block.count - 1))[:batch]
        entrants = entrants[keys[entrants] < np.inf]
        if not len(entrants):
            break
        rows = np.concatenate([found[1], block.take(entrants)])
        found = _first_distinct(np.append(found[0], keys[entrants]), rows, count)
        keys[entrants] = np.inf
        batch = min(8 * batch, max(batch, (1 << 23) // block.columns))
    return found


def _forgy(source: Source, fixed: Array, run: Run) -> Array:
    groups = run.problem.groups
    found = np.full(len(fixed), -1.0), fixed
    for keys, rows in source.map(_race, groups, run.seed()):
        found = _first_distinct(np.append(found[0], keys), np.concatenate([found[1], rows]), groups)
    return np.concatenate(
        [fixed, found[1][np.count_nonzero(found[0] < 0) :][: groups - len(fixed)]]
    )


def _deal(block: Block, groups: int, seed: int) -> Tally:
    labels = np.zeros(block.count, np.int32)
    dealt = slice(None) if block.weights is None else block.weights > 0
    hands = (np.arange(len(labels[dealt]), dtype=np.int32) + block.start % groups) % groups
    labels[dealt] = np.random.default_rng([seed, block.start]).permutation(hands)
    return block.tally_of(labels, groups)


def _random_partitions(source: Source, fixed: Array, run: Run) -> Array:
    problem = run.problem
    groups = problem.groups - len(fixed)
    tally = functools.reduce(operator.add, source.map(_deal, groups, run.seed()))
    means = tally.means(np.zeros((groups, source.columns)))
    centers = np.concatenate([fixed, means])
    return problem.admissible(centers, np.full_like(centers, source.columns**-0.5))


_RULES = {
    InitializationRule.AV: _plus_plus,
    InitializationRule.FORGY: _forgy,
    InitializationRule.RANDOM_PARTITIONS: _random_partitions,
}
