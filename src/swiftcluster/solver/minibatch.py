"""Mini-batch k-means (Sculley 2010): each centre is the running mean of the rows it has won."""

import math

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.minibatch import blend
from swiftcluster.solver.descent import descend
from swiftcluster.solver.problem import Run
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.stopping import Limits
from swiftcluster.sources.memory import MemorySource

_ROWS_PER_GROUP_BETWEEN_REVIEWS = 10
_SETTLING = Limits(iterations=12, change=1e-3)


class RunningCenters:
    """Centres, and the weight that each has won so far."""

    def __init__(self, centers: Array, random: "np.random.Generator") -> None:
        self.centers, self.weights = np.ascontiguousarray(centers), np.zeros(len(centers))
        self.reassigned = 0  # Centres that the last step moved onto rows.
        self.random, self._rows_since_review = random, 0

    def step(self, batch: Block, starving: float) -> float:
        """Takes in a batch, and gives its inertia beforehand.

        Now and then, centres with less than `starving` times the greatest weight start again.
        """
        self._rows_since_review += batch.count
        due = self._rows_since_review >= _ROWS_PER_GROUP_BETWEEN_REVIEWS * len(self.weights)
        due = due or not self.weights.all()
        tally = batch.tally(self.centers)
        self.weights += tally.weights
        (groups, columns), centers = self.centers.shape, np.empty(self.centers.shape)
        size = part_size(2 + columns / 2)
        call = blend.bind(
            tally.lines, tally.weights, self.weights, self.centers, centers, groups, columns, size
        )
        batch.team.run(call, parts_of(groups, size), centers.size / 2)
        self.centers, self.reassigned = centers, 0
        if due:
            self._rows_since_review = 0
            self._reassign(batch, starving)
        return tally.inertia

    def _reassign(self, batch: Block, starving: float) -> None:
        weights = self.weights
        count = int(np.count_nonzero(weights < starving * weights.max()))
        if not count:
            return
        rows = np.arange(batch.count) if batch.weights is None else np.flatnonzero(batch.weights)
        count = min(count, len(rows) // 2, len(weights) - 1)
        order = weights.argsort()
        self.centers[order[:count]] = batch.take(self.random.choice(rows, count, replace=False))
        # With no weight at all they would be the next to go.
        weights[order[:count]] = weights[order[count]]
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
