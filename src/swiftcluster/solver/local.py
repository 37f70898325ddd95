"""The local search for few groups: breathing and random swaps, on a summary of the rows."""

from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.numeric import Array
from swiftcluster.solver import plan
from swiftcluster.solver.breathing import breathe
from swiftcluster.solver.coreset import importance_sample, summary
from swiftcluster.solver.lloyd import Descent, descend

_STEP = 10_000_000  # Cycles between looks at the clock.


def searched(
    source: Source, centers: Array, best: Descent | None, effort: plan.Effort, run: Run
) -> Array:
    """The best outcome of the search by a descent on `source`, or of `best` if that is better."""
    if best is not None and not best.inertia:
        return best.centers
    if run.is_late():
        return descend(source, centers, run).following
    small = reduced(source, centers, effort, run)
    for candidate in candidates(small, centers, effort, run.within(0.6)):
        found = descend(source, candidate, run.limited(plan.FINE), plan.MOMENTUM)
        best = found if best is None or found.inertia < best.inertia else best
        if run.is_late():
            break
    return centers if best is None else best.following


def reduced(source: Source, centers: Array, effort: plan.Effort, run: Run) -> Source:
    """A source in memory that is small enough to search."""
    size, summarized = plan.local_rows(source.columns, len(centers), effort)
    if source.sparse or (source.whole is not None and source.count <= 2 * size):
        return source
    return (summary if summarized else importance_sample)(source, centers, size, run)


def candidates(small: Source, centers: Array, effort: plan.Effort, run: Run) -> list[Array]:
    """One or more sets of centres for a reduced source, best first."""
    problem, rough = run.problem, run.limited(plan.ROUGH)
    best = descend(small, centers, rough)
    swapping = not small.sparse and plan.affords_swaps(
        small.count, small.columns, problem.groups, effort
    )
    if not swapping or problem.groups >= plan.FEWEST_TO_BREATHE:
        best = breathe(small, best, effort.breaths, rough)
    found = _swapped(small, best.following, effort, run) if swapping and not run.is_late() else []
    return [problem.admissible(means, best.following) for means in found] or [best.following]


def _swapped(small: Source, centers: Array, effort: plan.Effort, run: Run) -> list[Array]:
    seeds = [run.seed() for _ in range(effort.chains)]
    search = small.backend.swaps(only_block(small), centers, run.problem.fixed, seeds)
    patience, work = effort.patience * (run.problem.groups + 2), 0
    while work < effort.cycles:
        work = min(work + _STEP, int(effort.cycles))
        if not search.extend(work, patience, _STEP) or run.is_late():
            break
    return search.results()[: effort.finalists]
