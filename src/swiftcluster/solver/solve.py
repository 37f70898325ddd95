"""One whole run: seeding, descent, and numbering the groups."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.problem import Iteration, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.stopping import StopReason
from swiftcluster.numeric import Array
from swiftcluster.solver.limits import check_limits, limited_gain, prices_of, within_limits
from swiftcluster.solver.lloyd import Descent, descend, recounted
from swiftcluster.solver.search import Start, carry_out, plan_for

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
    prices: Array | None = None  # Under limits, what each group adds to a squared distance.


def solve(source: Source, run: Run, checkpoint: "Checkpoint | None" = None) -> Solution:
    """Finds the groups, and numbers them."""
    run.observer.started(source.count, run.problem.groups)
    solution = finished(search(source, run, checkpoint), run)
    run.observer.finished(solution.reason, clock.now() - run.started)
    return solution


def search(source: Source, run: Run, checkpoint: "Checkpoint | None" = None) -> Descent:
    """Seeds, refines, and makes the last descent."""
    check_limits(source, run.problem)
    plan = plan_for(source, run)
    if checkpoint and checkpoint.saved:
        centers, history = checkpoint.saved
        run.observer.noted(f"Continuing from the checkpoint, at iteration {len(history)}.")
        run, start = run._replace(started=run.started - history[-1].seconds), Start(centers)
    else:
        start = carry_out(plan, source, run, checkpoint)
    problem, (centers, counted, earlier) = run.problem, start
    least_gain = limited_gain(source, problem, plan.least_gain)
    run = run._replace(
        problem=problem._replace(limits=problem.limits._replace(least_gain=least_gain))
    )
    if problem.is_limited:
        may_move = problem.refinement != "off" and not (checkpoint and checkpoint.saved)
        (source, centers), counted = within_limits(source, centers, run, may_move), None
    elif plan.ends_in_one_pass and problem.limits.keep_default_test:
        source = source.holding(source.backend.for_one_pass(only_block(source)))
    last = descend(source, centers, run, checkpoint=checkpoint, counted=counted)
    return last._replace(history=[*earlier, *last.history]) if earlier else last


def finished(descent: Descent, run: Run) -> Solution:
    """Recounts the groups, and numbers them by size unless the caller's centres set the order."""
    source, problem, descent = descent.source, run.problem, recounted(descent, run)
    tally, means = descent.tally, descent.means
    if tally.has_gaps:
        means = np.where(tally.column_weights > 0, means, np.nan)
    rank = -tally.sizes
    rank[: problem.groups if isinstance(problem.start, np.ndarray) else problem.fixed] = -np.inf
    order = rank.argsort(kind="stable")
    numbers = order.argsort().astype(np.int32)
    prices = prices_of(source, descent.centers, problem)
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
        None if prices is None else prices[order],
    )
