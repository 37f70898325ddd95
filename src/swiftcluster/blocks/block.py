"""The block: some rows, their weights, and everything of their length."""

import math
from typing import Any

import numpy as np

from swiftcluster.blocks import direct, planner
from swiftcluster.blocks.distance_table import distance_table
from swiftcluster.blocks.matrix import (
    UnusableValueError,
    part_size,
    parts_of,
    room,
    rounded_up,
    rows_of,
)
from swiftcluster.blocks.seeding import coded_screen, greedy_picks
from swiftcluster.blocks.tally import Ledger, Tally
from swiftcluster.kernels import among, sampling
from swiftcluster.kernels import rows as kernels
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.seeding import Screen


class Block:
    """Dense rows. Every answer depends only on the centres passed; what it keeps is a cache."""

    def __init__(
        self,
        values: Array,
        weights: Array | None,
        team: Team,
        *,
        gaps: Array | None = None,
        start: int = 0,
        once: bool = False,
    ) -> None:
        """
        Args:
            gaps: If given, NaN is a missing value; these fill it in when a row becomes a centre.
            start: The first row's number in the source.
            once: The block gets a single pass, so keeping anything for the next is waste.
        """
        self.values, self.weights, self.team, self.gaps = values, weights, team, gaps
        self.start, (self.count, self.columns) = start, values.shape
        self.cells = self.count * self.columns
        self.rows = self._describe()
        self._once = once
        self._labels = self._new_labels()
        self._assigner: planner.Assigner | None = None
        self._ledger: Ledger | None = None
        self._centers: Array | None = None
        self._groups = 0

    @property
    def strategy(self) -> str:
        return self._assigner.name if self._assigner else ""

    @property
    def assigned(self) -> Array | None:
        """The centres for which `assign` has its answer at hand."""
        return self._centers

    def like(self, pieces: list[Array], weights: Array | None) -> "Block":
        """A block of the same kind, for pieces of `values` laid end to end."""
        values = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return Block(values, weights, self.team, gaps=self.gaps)

    def take(self, rows: Array | slice) -> Array:
        """Some rows as centres."""
        taken = np.array(self.values[rows], np.float64, order="C")
        return taken if self.gaps is None else np.where(np.isnan(taken), self.gaps, taken)

    def limit_sizes(self, fewest: Array, most: Array) -> None:
        """From now on, assigns rows at the least cost that keeps each group within its limits."""
        from swiftcluster.blocks.limits import LimitedAssigner

        self._assigner = LimitedAssigner(self._direct(), self.weights, fewest, most)
        self._centers = None

    def assign(self, centers: Array) -> Array:
        """Each row's nearest centre. The next call overwrites the array."""
        if centers is not self._centers:
            if len(centers) != self._groups:
                self._ledger = None
            if self._assigner is None or len(centers) != self._groups:
                self._assigner, self._groups = self._plan(centers), len(centers)
            self._assigner.assign(centers)
            self._check()
            self._centers = centers
        return self._labels[: self.count]

    def tally(self, centers: Array, afresh: bool = False) -> Tally:
        self.assign(centers)
        if self._ledger is None:
            self._ledger = Ledger(
                self.rows, self.cells, self.weights, self._labels, centers, self.team
            )
        elif afresh:
            self._ledger.forget(centers)
        return self._ledger.update(centers)

    def refilled(self) -> None:
        """The values have changed in place. Only a block made for one pass allows that."""
        assert self._once
        self._centers = None
        if self._ledger:
            self._ledger.clear()

    def forget_sums(self) -> None:
        """Makes the next tally's last bits independent of all passes before it."""
        self._ledger = None

    def tally_of(self, labels: Array, groups: int) -> Tally:
        """The tally of a given partition, measured from the origin."""
        padded, origins = np.zeros_like(self._labels), np.zeros((groups, self.columns))
        padded[: self.count] = labels
        self._measure_from(origins)
        tally = Ledger(self.rows, self.cells, self.weights, padded, origins, self.team).update(
            origins
        )
        if not np.abs(tally.sums).max() <= tally.weight * kernels.LARGEST_VALUE:
            raise UnusableValueError
        return tally

    def own_distances(self, centers: Array) -> Array:
        """Each row's squared distance to its nearest centre."""
        labels, out = self.assign(centers), room(self.count, np.float64)
        cost = 2 + self._distance_cost()
        size = part_size(cost)
        call = kernels.own_distances.bind(self.rows, labels, centers, out, size)
        self.team.run(call, parts_of(self.count, size), self.count * cost)
        return out

    def distances(self, centers: Array, dtype: Any = np.float64) -> Array:
        """The distance from every row to every centre."""
        table = distance_table(self.rows, centers, np.dtype(dtype), self.team)
        if table is not None:
            return table
        distances = self._direct().distances(centers).astype(dtype, copy=False)
        self._measure_from(centers[:0])
        self._check()
        return distances

    def leaves(self, centers: Array, children: Array) -> Array:
        """The leaf that each row reaches, in a tree of more than a root. See `kernels.among`."""
        self._measure_from(centers)
        labels = np.empty(self.count, np.int32)
        cost = 2 * math.log2(len(children)) * (2 + self._distance_cost())
        size = part_size(cost, among.RUN)
        call = among.descend_tree.bind(self.rows, centers, children, labels, size)
        self.team.run(call, parts_of(self.count, size), self.count * cost)
        self._check()
        return labels

    def greedy_picks(self, centers: Array, draws: Array, deadline: float) -> Array:
        """Rows that k-means++ adds to `centers`: a round for each row of uniform `draws`."""
        if self.gaps is not None:
            filled = Block(self.take(slice(None)), self.weights, self.team)
            return filled.greedy_picks(centers, draws, deadline)
        labels = self.assign(centers) if len(centers) > 1 else np.zeros(self.count, np.int32)
        self._measure_from(centers)
        picks = greedy_picks(self, self._screen(), labels, centers, draws, deadline)
        self._check()
        return picks

    def sample(self, centers: Array | None, rates: Array, seed: int) -> tuple[Array, Array]:
        """Some rows, and weights under which they stand for all. See `kernels.sampling`."""
        labels = self._labels if centers is None else self.assign(centers)
        draw = sampling.Draw(
            labels=labels,
            centers=rates if centers is None else centers,
            by_distance=centers is not None,
            rates=rates,
            weights=rates if self.weights is None else self.weights,
            weighted=self.weights is not None,
            seed=seed + self.start,
            factors=room(self.count, np.float32),
        )
        cost = 2 + draw.by_distance * self._distance_cost()
        size = part_size(cost)
        call = sampling.draw_rows.bind(self.rows, draw, size)
        self.team.run(call, parts_of(self.count, size), self.count * cost)
        chosen = np.flatnonzero(draw.factors != 0)
        factors = draw.factors[chosen].astype(np.float64)
        if self.weights is not None:
            factors *= self.weights[chosen]
        return self.values[chosen], factors

    def final_labels(self, centers: Array, numbers: Array) -> Array:
        """Each row's entry of `numbers`. The array is handed over, so the block starts anew."""
        labels, size = self.assign(centers), part_size(0.5)
        self._assigner = self._ledger = self._centers = None
        self._labels = self._new_labels()
        call = kernels.renumber.bind(labels, numbers, self.count, size)
        self.team.run(call, parts_of(self.count, size), self.count / 2)
        return labels

    def column_squares(self, labels: Array, means: Array) -> Array:
        """Each group's weighted sum of squared deviations from `means` in each column, k x m."""
        weights = np.ones(self.count) if self.weights is None else self.weights
        labels, means = np.ascontiguousarray(labels), np.ascontiguousarray(means)
        out, step = np.zeros(means.shape), 1 + (1 << 24) // self.columns
        for start in range(0, self.count, step):
            stop = min(self.count, start + step)
            kernels.add_column_squares(self.rows, labels, weights, means, out, start, stop)
        return out

    def _distance_cost(self) -> float:
        """Roughly the nanoseconds that measuring one row against one centre takes."""
        return self.cells / max(self.count, 1) / 6

    def _new_labels(self) -> Array:
        labels = room(rounded_up(self.count, LANES), np.int32)
        labels[self.count :] = 0
        return labels

    def _describe(self) -> kernels.Rows:
        return rows_of(self.values, self.gaps is not None)

    def _direct(self) -> direct.DirectAssigner:
        return direct.DirectAssigner(self.rows, self._labels, self.team)

    def _plan(self, centers: Array) -> planner.Assigner:
        return planner.plan(self.rows, self._labels, centers, self.team, self._once, self._assigner)

    def _measure_from(self, centers: Array) -> None:
        """Says that kernels will measure from other centres than were last assigned to."""

    def _screen(self) -> Screen:
        return coded_screen(self.rows)

    def _check(self) -> None:
        if self.rows.unusable[0]:
            raise UnusableValueError
