"""Mini-batch k-means (Sculley 2010): each centre is the running mean of the rows it has won."""

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.core.backend import Backend
from swiftcluster.core.block import Block
from swiftcluster.core.problem import SILENT, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.stopping import Limits
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import descend
from swiftcluster.solver.repair import TooFewRowsError

_ROWS_PER_GROUP_BETWEEN_REVIEWS = 10
_SETTLING = Limits(iterations=12, change=1e-3)


class RunningCenters:
    """Centres, and the weight that each has won so far."""

    def __init__(self, centers: Array, random: "np.random.Generator") -> None:
        self._centers, self.weights = np.array(centers, order="C"), np.zeros(len(centers))
        self.reassigned = 0  # Centres that the last step moved onto rows.
        self.random, self._rows_since_review = random, 0
        self._sums: Any = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copies the arrays, which a loader may have left as read-only memory maps."""
        self.__dict__ = state | {name: np.array(state[name]) for name in ("_centers", "weights")}

    @property
    def centers(self) -> Array:
        return self._centers if self._sums is None else self._sums.means()

    @centers.setter
    def centers(self, centers: Array) -> None:
        self._centers, self._sums = centers, None

    @contextlib.contextmanager
    def sampling(self, source: Source) -> Iterator[None]:
        """For the first steps, if they are many and all on samples of `source`."""
        if source.sparse:
            self._sums = source.backend.sparse_running_means(self._centers)
        try:
            yield
        finally:
            self.centers = self.centers

    def step(self, batch: Block, starving: float, backend: Backend) -> float:
        """Takes in a batch, and gives its inertia beforehand.

        Now and then, centres with less than `starving` times the greatest weight start again.
        """
        self._rows_since_review += batch.count
        due = self._rows_since_review >= _ROWS_PER_GROUP_BETWEEN_REVIEWS * len(self.weights)
        due = due or not self.weights.all()
        inertia = self._sums and self._sums.absorb(batch, self.weights)
        if inertia is None:
            before = self.centers
            tally = batch.tally(before)
            self.weights = self.weights + tally.weights
            self.centers, inertia = backend.blended(before, tally, self.weights), tally.inertia
        self.reassigned = 0
        if due:
            self._rows_since_review = 0
            self._reassign(batch, starving)
        return inertia

    def _reassign(self, batch: Block, starving: float) -> None:
        weights = self.weights
        count = int(np.count_nonzero(weights < starving * weights.max()))
        if not count:
            return
        rows = np.arange(batch.count) if batch.weights is None else np.flatnonzero(batch.weights)
        count = min(count, len(rows) // 2, len(weights) - 1)
        order, rows = weights.argsort(), self.random.choice(rows, count, replace=False)
        # With no weight at all they would be the next to go.
        weights[order[:count]] = weight = weights[order[count]]
        if self._sums is None:
            self._centers[order[:count]] = batch.take(rows)
        else:
            self._sums.restart(order[:count], batch, rows, weight)
        self.reassigned = count


class _SmoothedDistance:
    """The batches' mean distance, smoothed over about one pass, and how long it has not fallen."""

    def __init__(self, batch_rows: int, rows: int) -> None:
        self.distance, self.stalled = math.nan, 0
        self._rate, self._lowest, self._steps = min(1, 2 * batch_rows / (rows + 1)), math.inf, 0

    def add(self, distance: float) -> None:
        self._steps += 1
        if self._steps <= 2:  # The first speaks only of the starting centres.
            self.distance = distance
        else:
            self.distance += self._rate * (distance - self.distance)
        if self._steps > 1:
            self.stalled = 0 if self.distance < self._lowest else self.stalled + 1
            self._lowest = min(self._lowest, self.distance)


def _settled(sample: Source, centers: Array, run: Run) -> Array:
    """Seeds after a short descent on the rows that they came from.

    A running mean never forgets the rows that it won early on, so it pays to begin near an optimum.
    """
    if sample.count < sample.columns:  # Means of so few rows are mostly noise.
        return centers
    problem = run.problem._replace(limits=_SETTLING)
    try:
        return descend(sample, centers, run._replace(problem=problem, observer=SILENT)).means
    except TooFewRowsError:
        return centers


def best_start(
    source: Source, run: Run, start: Callable[[Source], Array], size: int, tries: int
) -> Array:
    """The best of several seedings, each by `start` on its own sample of `size` rows."""
    block, backend, found = only_block(source), source.backend, []
    samples = backend.batches(block, size, run.random)
    whole = backend.subsets(block, narrow=False) if size == source.count else None
    for _ in range(tries):
        # A block of its own, since the source's may be made for a single pass.
        sample = source.holding(
            whole(np.arange(size))[0] if whole else backend.open(samples.values())
        )
        found.append(_settled(sample, start(sample), run))
    if tries == 1:
        return found[0]
    judge = samples.block()
    return min(found, key=lambda centers: judge.own_distances(centers).sum())


class BatchSettings(NamedTuple):
    """How mini-batch k-means steps and stops. The problem's limits count passes."""

    size: int  # Rows in a batch.
    starving: float  # See `RunningCenters.step`.
    patience: float  # Steps without improvement after which it stops.


def take_step(
    running: RunningCenters, batch: Block, starving: float, source: Source, run: Run
) -> float:
    """One step, of which the observer hears. Gives the batch's inertia beforehand."""
    inertia = running.step(batch, starving, source.backend)
    if running.reassigned:
        run.observer.noted(f"[MiniBatchKMeans] Reassigning {running.reassigned} cluster centers.")
    return inertia


def take_steps(
    running: RunningCenters, settings: BatchSettings, source: Source, run: Run
) -> tuple[int, float]:
    """Steps on random batches until a rule is met. Gives their number and the smoothed distance."""
    size, limits = settings.size, run.problem.limits
    progress, most = (
        _SmoothedDistance(size, source.count),
        int(limits.iterations) * source.count // size,
    )
    supply = source.backend.batches(only_block(source), size, running.random)
    with running.sampling(source):
        for step in range(1, most + 1):
            before = running.centers if limits.shift else 0
            distance = take_step(running, supply.block(), settings.starving, source, run) / size
            progress.add(distance)
            if run.observer is not SILENT:
                run.observer.noted(
                    f"Minibatch step {step}/{most}: mean batch inertia: {distance}, "
                    f"ewa inertia: {progress.distance}"
                )
            still = limits.shift and np.square(running.centers - before).sum() <= limits.shift
            if step > 1 and (still or progress.stalled >= settings.patience):
                reason = "small centers change" if still else "lack of improvement in inertia"
                run.observer.noted(f"Converged ({reason}) at step {step}/{most}")
                break
    return step, progress.distance
