"""Searching for better centres than one descent finds. The last descent then starts from them."""

import os
from typing import NamedTuple

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.swaps import SwapSearch
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.breathing import breathe
from swiftcluster.solver.descent import descend
from swiftcluster.solver.line import optimal_centers
from swiftcluster.solver.problem import SILENT, Run
from swiftcluster.solver.repair import TooFewRowsError, tally_all
from swiftcluster.solver.sampling import importance_sample, summary
from swiftcluster.solver.seeding import sample_size
from swiftcluster.solver.stopping import Limits
from swiftcluster.sources.source import Source


class Effort(NamedTuple):
    """How hard to search. Everything counts work, not seconds, so that a seed repeats."""

    breaths: int
    summary_rows: int  # The least that a summary has.
    chains: int
    cycles: float  # For each chain.
    patience: int  # Failed swaps in a row, for each group, that end a chain.
    finalists: int  # Outcomes that get a descent on all rows.


EFFORTS = {
    "standard": Effort(
        breaths=8, summary_rows=1024, chains=2, cycles=3e7, patience=10, finalists=2
    ),
    "thorough": Effort(
        breaths=40, summary_rows=3072, chains=6, cycles=1e8, patience=60, finalists=6
    ),
}
for _n in EFFORTS:
    EFFORTS[_n] = EFFORTS[_n]._replace(**eval(os.environ.get("EF", "{}")))

_STEP = 10_000_000  # Cycles between looks at the clock.
_ROUGH = Limits(iterations=int(os.environ.get("RI", 8)), change=2e-3)
_FINE = Limits(iterations=100, change=float(os.environ.get("FC", 2e-5)))


def refined_centers(source: Source, centers: Array, run: Run) -> Array:
    """Centres at least as good as `centers`."""
    problem, effort = run.problem, EFFORTS[run.problem.refinement]
    if problem.groups - problem.fixed < 1 or problem.groups == 1:
        return centers
    run = run._replace(observer=SILENT)
    block = source.whole
    if source.columns == 1 and block and not (problem.fixed or problem.spherical):
        ceiling = tally_all(source, centers).inertia
        optimum = optimal_centers(block, ceiling, run) if ceiling > 0 else None
        return centers if optimum is None else optimum
    best = None
    if isinstance(problem.start, np.ndarray) or source.count <= 2 * sample_size(problem.groups):
        best = descend(source, centers, run)  # What no refinement gives, so never do worse.
        centers = best.following
        if not best.inertia or run.is_late():
            return best.centers
    candidates = _search(source, centers, effort, run)
    if best is None and len(candidates) == 1:
        return candidates[0]
    for candidate in candidates:
        found = descend(source, candidate, _limited(run, _FINE))
        best = found if best is None or found.inertia < best.inertia else best
        if run.is_late():
            break
    return centers if best is None else best.following


def _limited(run: Run, limits: Limits) -> Run:
    """The run with these limits on each descent, unless the caller has set their own."""
    if run.problem.limits.spell_out_descent:
        own = run.problem.limits
        limits = own._replace(
            iterations=min(own.iterations, limits.iterations),
            change=max(own.change or 0, limits.change or 0),
        )
    return run._replace(problem=run.problem._replace(limits=limits))


def _search(source: Source, centers: Array, effort: Effort, run: Run) -> list[Array]:
    problem = run.problem
    if source.whole is not None and not isinstance(source.whole.values, np.ndarray):
        from swiftcluster.blocks.sparse_moves import improved_means

        means = improved_means(source.whole, centers, problem.spherical, run.random, run.deadline)
        return [problem.admissible(means, centers)]
    small = _stand_in(source, centers, effort, run)
    rough = _limited(run, _ROUGH)
    try:
        best = descend(small, centers, rough)
    except TooFewRowsError:  # The stand-in is too coarse; all rows may still be enough.
        return [centers]
    sweep = small.count * problem.groups * (small.columns + 5) / 16
    swapping = effort.cycles > float(os.environ.get("SWP", 40)) * sweep
    if not swapping or problem.groups >= 16:
        best = breathe(small, best, effort.breaths, rough)
    if not swapping or run.is_late():
        return [best.following]
    assert small.whole is not None
    found = _swapped(small.whole, best.following, effort, run)
    return [problem.admissible(means, best.following) for means in found] or [best.following]


def _stand_in(source: Source, centers: Array, effort: Effort, run: Run) -> Source:
    """A source in memory that is small enough to search."""
    groups = run.problem.groups
    size = max(effort.summary_rows, int(os.environ.get("PK", 20)) * groups)
    if source.whole is not None and source.count <= 2 * size:
        return source
    if source.columns <= 4 or size * source.columns <= 32 * effort.summary_rows:
        return summary(source, centers, size, run)
    size = 16 * effort.summary_rows + 64 * groups
    if source.whole is not None and source.count <= 2 * size:
        return source
    return importance_sample(source, centers, size, run)


def _swapped(block: Block, centers: Array, effort: Effort, run: Run) -> list[Array]:
    seeds = [run.seed() for _ in range(effort.chains)]
    search = SwapSearch(block, centers, run.problem.fixed, seeds)
    patience, work = effort.patience * (run.problem.groups + 2), 0
    while work < effort.cycles:
        work += _STEP
        if not search.extend(work, patience, _STEP) or run.is_late():
            break
    return search.results()[: effort.finalists]
