"""Lloyd's algorithm: the one loop that every exact descent runs."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.problem import SILENT, Iteration, Run
from swiftcluster.core.source import Source
from swiftcluster.core.stopping import StopReason
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array
from swiftcluster.solver.repair import assign_to_all, tally_all

if TYPE_CHECKING:
    from swiftcluster.solver.checkpoint import Checkpoint

_NO_GAIN = 1e-12


class Descent(NamedTuple):
    """Where Lloyd's algorithm ended."""

    source: Source  # What it ran on, with any size limits.
    centers: Array  # The points that the last iteration assigned to.
    means: Array
    following: Array  # The centres that another iteration would use.
    tally: Tally
    history: list[Iteration]
    reason: StopReason

    @property
    def inertia(self) -> float:
        return self.tally.inertia


def descend(
    source: Source,
    centers: Array,
    run: Run,
    momentum: float = 0,
    checkpoint: "Checkpoint | None" = None,
    counted: Tally | None = None,
) -> Descent:
    """Assigns rows and moves centres to their means until a rule is met.

    With `momentum` below 1, centres overshoot their means by that share of the step. The inertia
    still never rises, and long slow drifts take about half the iterations. `counted` is the
    tally of `centers`, if the caller has it and no group in it is empty.
    """
    problem, limits = run.problem, run.problem.limits
    history = checkpoint.saved.history[:-1] if checkpoint and checkpoint.saved else []
    while True:
        if checkpoint:  # A resumed run has no running sums, and is to give the same bits.
            source.forget_sums()
        proposed, began = centers, clock.now()
        centers, tally, repaired = (
            (centers, counted, False) if counted else assign_to_all(source, proposed, problem)
        )
        counted = None
        means = tally.means(centers)
        following = problem.admissible(means, centers)
        distance, now = tally.inertia / tally.weight, clock.now()
        change = _change(history[-1].distance, distance) if history else None
        history.append(Iteration(distance, now - run.started))
        if checkpoint:
            checkpoint.record(proposed, history)
        if run.observer is not SILENT:
            if len(history) <= 2:  # The planner has seen enough by the second pass.
                run.observer.noted(f"Strategy: {source.strategy}.")
            run.observer.iterated(len(history), history[-1], change)
        # In a fresh count every row has moved, but the same groups give the same means.
        afresh = checkpoint or source.whole is None
        still = not tally.moves or bool(afresh and np.array_equal(following, centers))
        stalled = change is not None and change <= 0
        if repaired:  # Repair can undo a rounded mean for ever.
            still = stalled
        elif stalled and problem.is_limited:  # Tied rows can trade places for ever.
            still = still or _no_group_gains(tally, centers, following)
        reason = StopReason.CONVERGED if still and change is not None else None
        shift = math.inf if limits.shift is None else float(np.square(following - centers).sum())
        gain = math.inf
        if limits.least_gain and tally.inertia:
            gain = _gains(tally, centers, following).sum() / tally.inertia
        reason = reason or limits.reason(len(history), change, shift, gain, source.count)
        # With refinement, a budget is to cover the next iteration and the closing count too.
        reserve = 0 if problem.refinement == "off" else 2 * (now - began)
        if reason or now + reserve > run.deadline:
            reason = reason or StopReason.RUN_TIME
            return Descent(source, centers, means, following, tally.copy(), history, reason)
        if momentum and len(history) > 1:
            following = problem.admissible(following + momentum * (following - centers), following)
        centers = following


def _gains(tally: Tally, centers: Array, means: Array) -> Array:
    """What moving each centre takes off the inertia."""
    steps = means - centers
    return np.einsum("ij,ij,ij->i", steps, steps, tally.column_weights)


def _no_group_gains(tally: Tally, centers: Array, means: Array) -> bool:
    """Group by group, since a far row can hide the others' gains in the total."""
    return bool((_gains(tally, centers, means) <= _NO_GAIN * tally.squares).all())


def _change(previous: float, current: float) -> float:
    return (previous - current) / current if current > 0 else math.inf if previous > 0 else 0.0


def recounted(descent: Descent, run: Run) -> Descent:
    """The descent with its sums taken afresh from the rows, free of the running sums' rounding."""
    source = descent.source
    if source.afresh:
        return descent
    centers = descent.centers
    tally = tally_all(source, centers, afresh=True)
    means = tally.means(centers)
    if descent.reason is StopReason.CONVERGED:
        settled = run.problem.admissible(means, centers)
        if (settled != centers).any():  # In the last bits, but centres are to equal means.
            step = np.abs(settled - centers).max()
            centers, tally, _ = assign_to_all(source, settled, run.problem)
            if tally.moves or step * step * tally.weight > 1e-14 * tally.inertia:
                tally = tally_all(source, centers, afresh=True)
            means = tally.means(centers)
    last = Iteration(tally.inertia / tally.weight, descent.history[-1].seconds)
    history = [*descent.history[:-1], last]
    return descent._replace(centers=centers, means=means, tally=tally, history=history)
