"""What the solver is asked, and the state of one attempt at it."""

import enum
import math
from typing import NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.core.centers import frozen
from swiftcluster.core.stopping import Limits, StopReason
from swiftcluster.numeric import Array

MOST_TRIALS = 16  # Candidates in a round of k-means++.


class InitializationRule(enum.StrEnum):
    """How the first centres are chosen."""

    AV = "av"
    """Greedy k-means++ (Arthur and Vassilvitskii)."""
    FORGY = "forgy"
    """Rows of distinct value, drawn at random."""
    RANDOM_PARTITIONS = "random_partitions"
    """The means of random groups of equal size."""


class Problem(NamedTuple):
    """Settings, already checked. Arrays are C-ordered float64, in the space that is clustered."""

    groups: int
    start: InitializationRule | Array = InitializationRule.AV
    limits: Limits = Limits()
    refinement: str = "off"
    fixed_centers: Array | None = None
    spherical: bool = False  # Rows have unit length, and so do centres.
    group_size: tuple[int, int] | None = None
    trials: int | None = None  # Candidates in a round of k-means++.
    relocates: bool = False  # Empty groups are filled as scikit-learn does; see `solver.repair`.
    group_weight: tuple[float, float] | None = None  # For rows with weights, and no `group_size`.

    @property
    def is_limited(self) -> bool:
        return self.group_size is not None or self.group_weight is not None

    @property
    def fixed(self) -> int:
        return 0 if self.fixed_centers is None else len(self.fixed_centers)

    def admissible(self, points: Array, fallback: Array) -> Array:
        """The nearest thing to `points` that may serve as centres. A zero has no direction."""
        if self.spherical:
            lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
            if not lengths.all():
                points, lengths = np.where(lengths, points, fallback), np.where(lengths, lengths, 1)
            points = points / lengths
        if self.fixed_centers is not None:
            points = np.concatenate([self.fixed_centers, points[self.fixed :]])
        return frozen(points)


class Iteration(NamedTuple):
    """One step of a descent."""

    distance: float
    """The weighted mean squared distance from the rows to the centres they were assigned to."""
    seconds: float
    """The time from the start of the run to the end of this iteration."""


class Observer:
    """Hears how a run goes. This one ignores it; a subclass overrides what it wants to hear."""

    def started(self, rows: int, groups: int) -> None:
        """The run begins."""

    def noted(self, note: str) -> None:
        """A line about the step that follows."""

    def searched(self, share: float, distance: float) -> None:
        """This share of a stochastic search is done. The distance is rough, and NaN at first."""

    def iterated(self, number: int, iteration: Iteration, change: float | None) -> None:
        """An exact iteration has ended, and took `change` off the distance, as a fraction."""

    def finished(self, reason: StopReason, seconds: float) -> None:
        """The run has ended."""


SILENT = Observer()


class Run(NamedTuple):
    """A problem with the randomness and the clock of one attempt. `_replace` makes a sub-run."""

    problem: Problem
    random: "np.random.Generator"
    observer: Observer
    started: float
    deadline: float = math.inf

    def is_late(self) -> bool:
        return clock.now() > self.deadline

    def within(self, share: float) -> "Run":
        """The run with only a share of its remaining time."""
        now = clock.now()
        return self._replace(deadline=now + share * (self.deadline - now))

    def limited(self, limits: Limits) -> "Run":
        """The run with these limits on each descent, as well as the caller's."""
        own = self.problem.limits
        change = max(own.change or 0, limits.change or 0)
        limits = own._replace(iterations=min(own.iterations, limits.iterations), change=change)
        return self._replace(problem=self.problem._replace(limits=limits))

    def seed(self) -> int:
        return int(self.random.integers(1 << 62))
