"""What dense and sparse blocks share: labels, sums, and the kernels that take either kind."""

import abc
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.core.centers import frozen, same_centers
from swiftcluster.core.tally import Tally
from swiftcluster.core.values import LARGEST_VALUE, UnusableValueError
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.assign.few_centers import RUN, descend_tree
from swiftcluster.cpu.assign.planner import Assigner
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.rows import own_distances, renumber
from swiftcluster.cpu.seeding.sampling import Draw, draw_rows
from swiftcluster.cpu.sums import IncrementalSums
from swiftcluster.numeric import Array, rounded_up


class CpuBlock(abc.ABC):
    """A `core.block.Block` of rows in main memory."""

    sparse: bool
    rows: Any  # The matrix as kernels take it.
    cells: int  # What reading all the rows costs, in values of a dense matrix.

    def __init__(
        self,
        values: Any,
        weights: Array | None,
        team: Team,
        *,
        gaps: Array | None = None,
        start: int = 0,
        once: bool = False,
    ) -> None:
        """With `once` the block gets a single pass, so keeping anything for the next is waste."""
        self.values, self.weights, self.team, self.gaps = values, weights, team, gaps
        self.count: int = values.shape[0]
        self.columns: int = values.shape[1]
        self.start, self._once = start, once
        self.rows, self.cells = self._describe()
        self.assigned: Array | None = None  # The centres that the labels are for.
        self._labels = self._new_labels()
        self._assigner: Assigner | None = None
        self._sums: IncrementalSums | None = None
        self._groups = 0

    @property
    def assigner(self) -> Assigner | None:
        return self._assigner

    @property
    def strategy(self) -> str:
        return self._assigner.name if self._assigner else ""

    def assign(self, centers: Array) -> Array:
        self._assigned_to(centers)
        return self._labels[: self.count]

    def _assigned_to(self, centers: Array) -> Array:
        """Brings the labels up to date, and gives the centres in a form that cannot change."""
        if self.assigned is not None and same_centers(centers, self.assigned):
            return self.assigned
        centers, self.assigned = frozen(centers), None
        if len(centers) != self._groups:
            self._sums = None
        if self._assigner is None or len(centers) != self._groups:
            self._assigner, self._groups = self._plan(centers), len(centers)
        self._assigner.assign(centers)
        self.check()
        self.assigned = centers
        return centers

    def tally(self, centers: Array, afresh: bool = False) -> Tally:
        centers = self._assigned_to(centers)
        if self._sums is None:
            self._sums = self._new_sums(self._labels, centers)
        elif afresh:
            self._sums.forget(centers)
        return self._sums.update(centers)

    def forget_sums(self) -> None:
        self._sums = None

    def tally_of(self, labels: Array, groups: int) -> Tally:
        padded, origins = np.zeros_like(self._labels), np.zeros((groups, self.columns))
        padded[: self.count] = labels
        self.measure_from(origins)
        tally = self._new_sums(padded, origins).update(origins)
        if not np.abs(tally.sums).max() <= tally.weight * LARGEST_VALUE:
            raise UnusableValueError
        return tally

    def own_distances(self, centers: Array) -> Array:
        labels, out = self.assign(centers), allocate(self.count, np.float64)
        cost = 2 + self._distance_cost()
        self.team.split(own_distances, self.rows, labels, centers, out, count=self.count, cost=cost)
        return out

    def distances(self, centers: Array, dtype: Any = np.float64) -> Array:
        """The distance from every row to every centre."""
        distances = self.exact_assigner().distances(centers).astype(dtype, copy=False)
        self.measure_from(centers[:0])
        self.check()
        return distances

    def leaves(self, centers: Array, children: Array) -> Array:
        """The leaf that each row reaches, in a tree of more than a root."""
        self.measure_from(centers)
        labels = np.empty(self.count, np.int32)
        cost = 2 * math.log2(len(children)) * (2 + self._distance_cost())
        arguments = self.rows, centers, children, labels
        self.team.split(descend_tree, *arguments, count=self.count, cost=cost, step=RUN)
        self.check()
        return labels

    def sample(self, centers: Array | None, rates: Array, seed: int) -> tuple[Any, Array]:
        draw = Draw(
            labels=self._labels if centers is None else self.assign(centers),
            centers=rates if centers is None else centers,
            by_distance=centers is not None,
            rates=rates,
            weights=rates if self.weights is None else self.weights,
            weighted=self.weights is not None,
            seed=seed + self.start,
            factors=allocate(self.count, np.float32),
        )
        cost = 2 + draw.by_distance * self._distance_cost()
        self.team.split(draw_rows, self.rows, draw, count=self.count, cost=cost)
        chosen = np.flatnonzero(draw.factors != 0)
        factors = draw.factors[chosen].astype(np.float64)
        if self.weights is not None:
            factors *= self.weights[chosen]
        return self.values[chosen], factors

    def final_labels(self, centers: Array, numbers: Array) -> Array:
        labels = self.assign(centers)
        self._assigner = self._sums = self.assigned = None
        self._labels = self._new_labels()
        self.team.split(renumber, labels, numbers, self.count, count=self.count, cost=0.5)
        return labels

    def reassigned_by(self, assigner: Callable[[ExactAssigner], Assigner], groups: int) -> Self:
        """Another block of the same rows, whose labels come from an assigner of the caller's."""
        other = type(self)(self.values, self.weights, self.team, gaps=self.gaps, start=self.start)
        other._assigner, other._groups = assigner(other.exact_assigner()), groups
        return other

    def check(self) -> None:
        """Raises if a kernel has met a value that it could not measure."""
        if self.rows.unusable[0]:
            raise UnusableValueError

    def _distance_cost(self) -> float:
        """Roughly the nanoseconds that measuring one row against one centre takes."""
        return self.cells / max(self.count, 1) / 6

    def _new_labels(self) -> Array:
        labels = allocate(rounded_up(self.count, LANES), np.int32)
        labels[self.count :] = 0
        return labels

    def _new_sums(self, labels: Array, centers: Array) -> IncrementalSums:
        return IncrementalSums(self.rows, self.cells, self.weights, labels, centers, self.team)

    @abc.abstractmethod
    def take(self, rows: Array | slice) -> Array: ...

    @abc.abstractmethod
    def column_squares(self, labels: Array, means: Array) -> Array:
        """Each group's weighted sum of squared deviations from `means` in each column, k x m."""

    @abc.abstractmethod
    def exact_assigner(self) -> ExactAssigner:
        """One that measures every distance, and writes to this block's labels."""

    @abc.abstractmethod
    def candidate_screen(self) -> Any:
        """What k-means++ scores its candidates with."""

    @abc.abstractmethod
    def measure_from(self, centers: Array) -> None:
        """Readies `rows` for kernels that measure from other centres than were last assigned to."""

    @abc.abstractmethod
    def _describe(self) -> tuple[Any, int]:
        """`rows` and `cells`."""

    @abc.abstractmethod
    def _plan(self, centers: Array) -> Assigner: ...
