"""The seam between a model and wherever its data is, and the data that is in memory."""

import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.limits import WeightLimitError
from swiftcluster.core.source import Source
from swiftcluster.core.tally import Tally
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.data import arrays
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.long_tails import knees_of
from swiftcluster.data.moments import Moments, moments_of
from swiftcluster.data.preparation import Preparation, Prepared, has_gaps
from swiftcluster.data.quantiles import column_quantiles, medians_by_group, members, sampled_rows
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import Solution
from swiftcluster.sources.memory import MemorySource

NOTHING_TO_MEASURE = "no row that counts has anything to be measured on"


class ColumnFigures(NamedTuple):
    """What a summary needs from the rows, in their own units."""

    overall: Moments
    within: Array  # Each column's weighted sum of squared deviations from the groups' means.
    quantiles: Array | None = None  # Of a sample's rows, unweighted: `LEVELS` x columns.
    medians: Array | None = None  # Of long-tailed columns: a line for each group, then the overall.

    def plus(self, other: "ColumnFigures") -> "ColumnFigures":
        """The parts that add across blocks."""
        return ColumnFigures(self.overall + other.overall, self.within + other.within)

    def with_quantiles(
        self, values: Array, weights: Array | None, group_ids: Array, long_tailed: Array, count: int
    ) -> Self:
        """From all the rows, or from a sample of them. `count` is the number of groups."""
        spread = column_quantiles(values)
        if not long_tailed.any():
            return self._replace(quantiles=spread)
        by_group = [*members(group_ids, count), np.flatnonzero(group_ids >= 0)]
        medians = np.full((count + 1, len(long_tailed)), np.nan)
        for place in np.flatnonzero(long_tailed).tolist():
            medians[:, place] = medians_by_group(values[:, place], weights, by_group)
        return self._replace(quantiles=spread, medians=medians)

    def if_unchanged(self, means: Array, recounted: Array) -> Self | None:
        """The rows are the caller's, so they are checked to still give the means of the run."""
        slack = 1e-9 * np.nan_to_num(self.overall.deviations) + 1e-11 * np.abs(np.nan_to_num(means))
        return self if np.isclose(recounted, means, 0, slack, equal_nan=True).all() else None


class Census(NamedTuple):
    """A solution in terms of the caller's rows."""

    group_ids: Any  # Or a function that gives them.
    means: Array
    figures: Callable[[], ColumnFigures | None]  # For later. None if the rows have changed.


class OpenDataset(Protocol):
    preparation: Preparation  # With its statistics.

    @property
    def source(self) -> Source:
        """Of prepared rows."""

    def census(self, solution: Solution) -> Census: ...


class Dataset(Protocol):
    """Rows with their weights."""

    schema: Schema
    count: int

    def open(
        self, preparation: Preparation, team: Team
    ) -> contextlib.AbstractContextManager[OpenDataset]:
        """Prepares the rows. Inside, a fault in them becomes an error that names its place."""


class MemoryDataset:
    def __init__(self, schema: Schema, values: Matrix, weights: Any) -> None:
        self.schema, self.values, self.count = schema, values, values.shape[0]
        self.weights = None if weights is None else arrays.as_weights(weights, self.count)

    def open(self, preparation: Preparation, team: Team) -> "_OpenMemory":
        try:
            if preparation.needs_moments:
                preparation = self._fitted(preparation, team)
            return _OpenMemory(self, preparation, team)
        except UnusableValueError:
            preparation.name_fault(self.values)
            raise

    def _fitted(self, preparation: Preparation, team: Team) -> Preparation:
        if preparation.needs_knees:
            rows = sampled_rows(*self.values.shape)
            weights = None if self.weights is None else self.weights[rows]
            preparation = preparation.with_knees(knees_of(self.values[rows], weights))
        moments = moments_of(preparation.logged(self.values), self.weights, team)
        if preparation.is_scaled and (faint := moments.faint[: self.schema.width]).any():
            arrays.check_resolution(self.values[:, faint], "one of the columns")
        return preparation.fitted(moments, self.values.dtype, arrays.is_sparse(self.values))


class _OpenMemory:
    def __init__(self, dataset: MemoryDataset, preparation: Preparation, team: Team) -> None:
        self._dataset, self.preparation = dataset, preparation
        self._prepared = prepared = preparation.apply_in_place(dataset.values, team)
        weights = prepared.select(dataset.weights)
        if prepared.kept is not None and not (prepared.kept if weights is None else weights).any():
            raise ValueError(NOTHING_TO_MEASURE)
        self.source = MemorySource(
            open_block(prepared.values, weights, team, gaps=prepared.gaps), team
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, UnusableValueError):
            self.preparation.name_fault(self._dataset.values)
        elif isinstance(error, WeightLimitError) and self._prepared.kept is not None:
            error.row = int(np.flatnonzero(self._prepared.kept)[error.row])
        elif isinstance(error, TooFewRowsError):
            arrays.check_separation(self._dataset.values)

    def census(self, solution: Solution) -> Census:
        dataset, preparation, team = self._dataset, self.preparation, self.source.team
        group_ids = self._prepared.spread(solution.labels, -1)
        rows = _GroupedRows(dataset, group_ids, preparation.missing == "ignore", team.threads)
        means = solution.means
        if preparation.changes_values:
            means = rows.means(preparation.restore_centers(solution.centers), team)
        return Census(group_ids, means, lambda: rows.figures(means, preparation.long_tailed))


class _GroupedRows(NamedTuple):
    """The caller's own rows, with their groups."""

    dataset: MemoryDataset
    group_ids: Array
    may_have_gaps: bool
    threads: int

    def _open(self, team: Team) -> tuple[CpuBlock, Array]:
        values, weights = self.dataset.values, self.dataset.weights
        gaps = self.may_have_gaps and has_gaps(values)
        return grouped_block(values, weights, self.group_ids, gaps, team)

    def means(self, fallback: Array, team: Team) -> Array:
        block, labels = self._open(team)
        return means_of(block.tally_of(labels, len(fallback)), fallback, team)

    def figures(self, means: Array, long_tailed: Array) -> ColumnFigures | None:
        if self.group_ids.max() >= len(means):
            return None
        try:
            with Team(self.threads) as team:
                recounted = self.means(means, team)
                figures = figures_of(*self._open(team), means).if_unchanged(means, recounted)
        except UnusableValueError:
            return None
        values, weights = self.dataset.values, self.dataset.weights
        if figures is None or arrays.is_sparse(values):
            return figures
        return figures.with_quantiles(values, weights, self.group_ids, long_tailed, len(means))


def grouped_block(
    values: Matrix, weights: Array | None, group_ids: Array, gaps: bool, team: Team
) -> tuple[CpuBlock, Array]:
    """The caller's own rows that have a group, and their groups."""
    if group_ids.min() < 0:
        rows = Prepared(values, group_ids >= 0)
        values, weights, group_ids = map(rows.select, (values, weights, group_ids))
    filling = np.zeros(values.shape[1]) if gaps else None
    return open_block(values, weights, team, gaps=filling, once=True), group_ids


def means_of(tally: Tally, fallback: Array, team: Team) -> Array:
    means, empty = tally.means(np.zeros(fallback.shape)), tally.members == 0
    means[empty] = fallback[empty]
    return np.where(tally.column_weights > 0, means, np.nan) if tally.has_gaps else means


def figures_of(block: CpuBlock, labels: Array, means: Array) -> ColumnFigures:
    within = block.column_squares(labels, np.nan_to_num(means)).sum(0)
    return ColumnFigures(moments_of(block.values, block.weights, block.team), within)
