"""Searching for better centres than one descent finds. The last descent then starts from them."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.problem import SILENT, Iteration, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.stopping import Limits
from swiftcluster.numeric import Array
from swiftcluster.solver.breathing import breathe
from swiftcluster.solver.lloyd import Descent, descend
from swiftcluster.solver.rehearsal import rehearsed_start
from swiftcluster.solver.repair import TooFewRowsError, tally_all
from swiftcluster.solver.sampling import importance_sample, summary
from swiftcluster.solver.seeding import seeds_from_all_rows, sketch, starting_centers


class Effort(NamedTuple):
    """How hard to search. Everything counts work, not seconds, so that a seed repeats."""

    breaths: int
    summary_rows: int  # The fewest in a summary for 4 groups or more. It sizes samples too.
    chains: int
    cycles: float  # For each chain of swaps.
    patience: int  # Failed swaps in a row, for each group, that end a chain.
    finalists: int  # Outcomes that are compared by a descent on the rows.


EFFORTS = {
    "standard": Effort(breaths=6, summary_rows=1024, chains=2, cycles=3e7, patience=5, finalists=2),
    "thorough": Effort(
        breaths=40, summary_rows=3072, chains=6, cycles=1e8, patience=60, finalists=6
    ),
}

_STEP = 10_000_000  # Cycles between looks at the clock.
_FEWEST_SWEEPS = 40  # Swaps are not worth starting unless the budget covers this many.
_ROUGH = Limits(iterations=8, change=2e-3)
_FINE = Limits(iterations=100, change=2e-5)
_MOMENTUM = 0.8
# A time budget below this much, plus this many passes, leaves no room for a search.
_SEARCH_SECONDS, _SEARCH_PASSES = 0.008, 12


def refined_start(source: Source, run: Run) -> tuple[Array, list[Iteration]]:
    """Starting centres, improved by the search; and the iterations before it that are on record."""
    problem, effort = run.problem, EFFORTS[run.problem.refinement]
    observer, run = run.observer, run._replace(observer=SILENT)
    if problem.groups in (1, problem.fixed):
        return starting_centers(source, run), []
    if has_exact_solution(source, run):
        return exact_centers(source, starting_centers(source, run.within(0.3)), run), []
    size, given = 64 * (effort.summary_rows + problem.groups), isinstance(problem.start, np.ndarray)
    one_pass = source.backend.pass_seconds(source.count, source.columns, problem.groups)
    spare, searched = run.deadline - clock.now() - one_pass, source
    if not given and not source.sparse and spare < _SEARCH_SECONDS + _SEARCH_PASSES * one_pass:
        with contextlib.suppress(TooFewRowsError):
            return _hurried_start(source, one_pass, max(spare, 0), run), []
    run = run.within(0.7)
    if not given and source.count > 4 * size:
        searched = sketch(source, size, run.within(0.3))
    centers, history = starting_centers(searched, run.within(0.4)), []
    # A sample may have too few distinct rows. If all the rows have, the last descent says so.
    with contextlib.suppress(TooFewRowsError):
        plain = None
        if (given or seeds_from_all_rows(source, problem.groups)) and not source.sparse:
            # What no refinement gives, so as never to do worse. The record leaves it out where
            # that would seem to break the caller's limits.
            on_record = not problem.limits.spell_out_descent and problem.group_size is None
            plain = descend(source, centers, run._replace(observer=observer) if on_record else run)
            centers, history = plain.following, plain.history if on_record else []
        observer.noted(f"Searching for better centres ({problem.refinement} refinement).")
        centers = _best_of_search(searched, centers, plain, effort, run)
    return centers, history


def _hurried_start(source: Source, one_pass: float, spare: float, run: Run) -> Array:
    """A descent on a plain sample, for a budget that covers only a few passes over the rows."""
    size = max(int(source.count * spare / one_pass / 50), 512 + 8 * run.problem.groups)
    rough = _limited(run._replace(deadline=math.inf), _ROUGH)
    # Seeding the first sample is cut short if need be; a second one is there to be seeded well.
    seedings = [rough, run._replace(deadline=run.deadline + one_pass).within(0.3)]

    def search(sample: Source, _: Run) -> Descent:
        return descend(sample, starting_centers(sample, seedings.pop()), rough, _MOMENTUM)

    return rehearsed_start(source, run._replace(deadline=-math.inf), search, size)[0]


def has_exact_solution(source: Source, run: Run) -> bool:
    block = source.whole
    if source.columns != 1 or block is None or run.problem.fixed or run.problem.spherical:
        return False
    # The running totals must still resolve the lightest row.
    return block.weights is None or source.weight < 1e26 * block.weights[block.weights > 0].min()


def exact_centers(source: Source, centers: Array, run: Run) -> Array:
    ceiling = tally_all(source, centers).inertia
    optimum = (
        source.backend.optimal_1d(only_block(source), run.problem.groups, ceiling, run.deadline)
        if ceiling > 0
        else None
    )
    return centers if optimum is None else optimum


def _best_of_search(
    source: Source, centers: Array, best: Descent | None, effort: Effort, run: Run
) -> Array:
    if best is not None and not best.inertia:
        return best.centers
    if run.is_late():
        return descend(source, centers, run).following
    small = stand_in(source, centers, effort, run)
    if source.sparse:  # Its moves end where a descent would, so one pass is test enough.
        before = tally_all(source, centers).inertia
        moved = improved(small, centers, effort, run.within(0.6))[0]
        return moved if tally_all(source, moved).inertia < before else centers
    candidates = improved(small, centers, effort, run.within(0.6))
    for candidate in candidates:
        found = descend(source, candidate, _limited(run, _FINE), _MOMENTUM)
        best = found if best is None or found.inertia < best.inertia else best
        if run.is_late():
            break
    return centers if best is None else best.following


def _limited(run: Run, limits: Limits) -> Run:
    """The run with these limits on each descent, as well as the caller's."""
    own = run.problem.limits
    change = max(own.change or 0, limits.change or 0)
    limits = own._replace(iterations=min(own.iterations, limits.iterations), change=change)
    return run._replace(problem=run.problem._replace(limits=limits))


def stand_in(source: Source, centers: Array, effort: Effort, run: Run) -> Source:
    """A source in memory that is small enough to search."""
    size = max(effort.summary_rows * min(len(centers), 4) // 4, 20 * len(centers))
    if source.sparse or (source.whole is not None and source.count <= 2 * size):
        return source
    if source.columns <= 4 or size * source.columns <= 32 * effort.summary_rows:
        return summary(source, centers, size, run)
    size = 16 * effort.summary_rows + 64 * len(centers)
    if source.whole is not None and source.count <= 2 * size:
        return source
    return importance_sample(source, centers, size, run)


def improved(small: Source, centers: Array, effort: Effort, run: Run) -> list[Array]:
    """One or more sets of centres for a stand-in, best first."""
    problem, block, rough = run.problem, only_block(small), _limited(run, _ROUGH)
    if small.sparse and not problem.fixed:
        means = small.backend.sparse_hartigan(
            block, centers, problem.spherical, run.random, run.deadline
        )
        return [problem.admissible(means, centers)]
    best = descend(small, centers, rough)
    sweep = small.count * problem.groups * (small.columns + 5) / 16
    swapping = effort.cycles > _FEWEST_SWEEPS * sweep and not small.sparse
    if not swapping or problem.groups >= 16:
        best = breathe(small, best, effort.breaths, rough)
    found = _swapped(small, best.following, effort, run) if swapping and not run.is_late() else []
    return [problem.admissible(means, best.following) for means in found] or [best.following]


def _swapped(small: Source, centers: Array, effort: Effort, run: Run) -> list[Array]:
    seeds = [run.seed() for _ in range(effort.chains)]
    search = small.backend.swaps(only_block(small), centers, run.problem.fixed, seeds)
    patience, work = effort.patience * (run.problem.groups + 2), 0
    while work < effort.cycles:
        work = min(work + _STEP, int(effort.cycles))
        if not search.extend(work, patience, _STEP) or run.is_late():
            break
    return search.results()[: effort.finalists]
