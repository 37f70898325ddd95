"""Mini-batch k-means (Sculley 2010): each centre is the running mean of the rows it has won."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.minibatch import blend
from swiftcluster.solver.descent import descend
from swiftcluster.solver.problem import Run
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.sampling import is_sparse
from swiftcluster.solver.stopping import Limits
from swiftcluster.sources.memory import MemorySource

_ROWS_PER_GROUP_BETWEEN_REVIEWS = 10
_SETTLING = Limits(iterations=12, change=1e-3)


class RunningCenters:
    """Centres, and the weight that each has won so far."""

    def __init__(self, centers: Array, random: "np.random.Generator") -> None:
        self._centers, self.weights = np.ascontiguousarray(centers), np.zeros(len(centers))
        self.reassigned = 0  # Centres that the last step moved onto rows.
        self.random, self._rows_since_review = random, 0
        self._sums: Any = None

    @property
    def centers(self) -> Array:
        return self._centers if self._sums is None else self._sums.means()

    @centers.setter
    def centers(self, centers: Array) -> None:
        self._centers, self._sums = centers, None

    @contextlib.contextmanager
    def sampling(self, source: MemorySource) -> Iterator[None]:
        """For the first steps, if they are many and all on samples of `source`."""
        if is_sparse(source):
            from swiftcluster.blocks.sparse_sums import RunningSums

            self._sums = RunningSums(self._centers)
        try:
            yield
        finally:
            self.centers = self.centers

    def step(self, batch: Block, starving: float) -> float:
        """Takes in a batch, and gives its inertia beforehand.

        Now and then, centres with less than `starving` times the greatest weight start again.
        """
        self._rows_since_review += batch.count
        due = self._rows_since_review >= _ROWS_PER_GROUP_BETWEEN_REVIEWS * len(self.weights)
        due = due or not self.weights.all()
        inertia = self._sums and self._sums.absorb(batch, self.weights)
        if inertia is None:
            inertia = self._blend(batch, self.centers)
        self.reassigned = 0
        if due:
            self._rows_since_review = 0
            self._reassign(batch, starving)
        return inertia

    def _blend(self, batch: Block, before: Array) -> float:
        tally = batch.tally(before)
        self.weights += tally.weights
        (groups, columns), after = before.shape, np.empty(before.shape)
        size = part_size(2 + columns / 2)
        call = blend.bind(
            tally.lines, tally.weights, self.weights, before, after, groups, columns, size
        )
        batch.team.run(call, parts_of(groups, size), after.size / 2)
        self.centers = after
        return tally.inertia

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


class Progress:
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


def settled(sample: MemorySource, centers: Array, run: Run) -> Array:
    """Seeds after a short descent on the rows that they came from.

    A running mean never forgets the rows that it won early on, so it pays to begin near an optimum.
    """
    if sample.count < sample.columns:  # Means of so few rows are mostly noise.
        return centers
    problem = run.problem._replace(limits=_SETTLING)
    try:
        return descend(sample, centers, run._replace(problem=problem)).means
    except TooFewRowsError:
        return centers
