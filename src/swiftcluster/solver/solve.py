"""One whole run: seeding, descent, and numbering the groups."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.descent import Descent, descend, is_rehearsed, recounted
from swiftcluster.solver.problem import Iteration, Observer, Problem, Run
from swiftcluster.solver.repair import assign_to_all
from swiftcluster.solver.seeding import starting_centers
from swiftcluster.solver.stopping import StopReason
from swiftcluster.sources.source import Source

if TYPE_CHECKING:
    from swiftcluster.solver.checkpoint import Checkpoint


class Solution(NamedTuple):
    """Groups under their final numbers, in the space that was clustered."""

    labels: Any
    centers: Array
    means: Array
    sizes: Array
    weights: Array  # Of each group's rows.
    squares: Array  # Each group's share of the inertia.
    inertia: float
    tie_order: Array  # Of centres equally near a row, the one that comes first here wins.
    history: tuple[Iteration, ...]
    reason: StopReason


def solve(
    source: Source,
    problem: Problem,
    random: "np.random.Generator",
    observer: Observer,
    started: float,
    checkpoint: "Checkpoint | None" = None,
) -> Solution:
    """`started` is the reading of `clock.now` from which the run's time counts."""
    run = Run(problem, random, observer, started, started + problem.limits.seconds)
    observer.started(source.count, problem.groups)
    descent = search(source, run, checkpoint)
    solution = numbered(source, recounted(source, descent, run), problem)
    observer.finished(solution.reason, clock.now() - started)
    return solution


def search(source: Source, run: Run, checkpoint: "Checkpoint | None" = None) -> Descent:
    """Seeds, refines, and makes the last descent."""
    problem, counted, earlier = run.problem, None, list[Iteration]()
    if checkpoint and checkpoint.saved:
        centers, history = checkpoint.saved
        run.observer.noted(f"Continuing from the checkpoint, at iteration {len(history)}.")
        run = run._replace(started=run.started - history[-1].seconds)
    elif problem.refinement == "off":
        centers = starting_centers(source, run)
    elif is_rehearsed(source, problem):
        from swiftcluster.solver.rehearsal import rehearsed_start

        run.observer.noted(f"Searching a sample for centres ({problem.refinement} refinement).")
        centers, counted = rehearsed_start(source, run.within(0.7), search)
    else:
        from swiftcluster.solver.refinement import refined_start

        centers, earlier = refined_start(source, run)
    if problem.group_size is not None:
        centers = _limit_sizes(source, centers, problem, *problem.group_size)
    last = descend(source, centers, run, checkpoint=checkpoint, counted=counted)
    return last._replace(history=earlier + last.history) if earlier else last


def _limit_sizes(source: Source, centers: Array, problem: Problem, fewest: int, most: int) -> Array:
    if source.whole is None:
        raise ValueError("size limits weigh all rows against each other, so they must be in memory")
    centers, _ = assign_to_all(source, centers, problem)
    floors = np.full(problem.groups, max(fewest, 1))
    floors[: problem.fixed] = fewest
    source.whole.limit_sizes(floors, np.full(problem.groups, min(most, source.count)))
    return centers


def numbered(source: Source, descent: Descent, problem: Problem) -> Solution:
    """Numbers groups by descending size, unless the caller's centres set the order."""
    tally, means = descent.tally, descent.means
    if tally.has_gaps:
        means = np.where(tally.column_weights > 0, means, np.nan)
    rank = -tally.sizes
    rank[: problem.groups if isinstance(problem.start, np.ndarray) else problem.fixed] = -np.inf
    order = rank.argsort(kind="stable")
    numbers = order.argsort().astype(np.int32)
    return Solution(
        source.labels(descent.centers, numbers),
        descent.centers.take(order, 0),
        means.take(order, 0),
        tally.sizes[order].astype(np.int64),
        tally.weights[order],
        tally.squares[order],
        tally.inertia,
        numbers,
        tuple(descent.history),
        descent.reason,
    )
