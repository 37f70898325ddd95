"""Preparing rows that come in chunks, and reporting on them, wherever the chunks live."""

import abc
import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.source import Result
from swiftcluster.core.tally import Tally
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.data import arrays
from swiftcluster.data.dataset import (
    NOTHING_TO_MEASURE,
    Census,
    ColumnFigures,
    figures_of,
    grouped_block,
    means_of,
)
from swiftcluster.data.long_tails import knees_of
from swiftcluster.data.moments import Moments, moments_of
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation, Prepared, has_gaps
from swiftcluster.data.quantiles import sampled_rows
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import Solution
from swiftcluster.sources.chunks import Chunk, ChunkedSource, Store


class ChunkedDataset(abc.ABC):
    schema: Schema
    count: int
    weight: float

    @abc.abstractmethod
    def store(self, threads: int, passes: bool = True) -> Store:
        """A new one. Without `passes`, it is to serve a single job."""

    @abc.abstractmethod
    def group_ids(self, store: Store, rows: "ChunkJobs", predictor: Predictor) -> Any:
        """An array, or a function that gives one. `store` has just made the run's last pass."""

    @contextlib.contextmanager
    def open(self, preparation: Preparation, team: Team) -> Iterator["_OpenChunks"]:
        store = self.store(team.threads)
        try:
            yield _OpenChunks(self, store, preparation, team)
        except UnusableValueError:  # It turned up in a sample, far from where it belongs.
            list(store.each(ChunkJobs(preparation).name_fault))
            raise
        except TooFewRowsError:
            arrays.check_resolution(_extremes(store))
            list(store.each(_check_separation))
            raise


class ChunkJobs(NamedTuple):
    """The jobs that run beside the chunks."""

    preparation: Preparation
    gappy: bool = False  # Whether any chunk has a missing value. Their tallies must be alike.

    @property
    def gaps(self) -> Array | None:
        return self.preparation.gaps if self.gappy else None

    def name_fault(self, chunk: Chunk, _: Team) -> None:
        self.preparation.name_fault(_values(chunk), chunk.start)

    def survey(self, chunk: Chunk, team: Team) -> tuple[Moments, bool, np.dtype[Any]]:
        values = _values(chunk)
        try:
            moments = moments_of(self.preparation.logged(values), chunk.weights, team)
            gappy = has_gaps(values)
            if gappy and self.preparation.missing == "error":
                raise UnusableValueError
        except UnusableValueError:
            self.name_fault(chunk, team)
            raise
        return moments, gappy, values.dtype

    def run(
        self, chunk: Chunk, team: Team, task: Callable[..., Result], *arguments: Any
    ) -> Result | None:
        try:
            if chunk.block is None:
                rows = self.preparation.apply(_values(chunk), team, chunk.start)
                chunk.kept, weights = rows.kept, rows.select(chunk.weights)
                chunk.block = open_block(
                    rows.values, weights, team, gaps=self.gaps, start=chunk.start, once=chunk.once
                )
            return task(chunk.block, *arguments) if chunk.block.count else None
        except UnusableValueError:
            self.name_fault(chunk, team)
            raise

    def labels(self, chunk: Chunk, team: Team, centers: Array, numbers: Array) -> Array:
        found = self.run(chunk, team, CpuBlock.final_labels, centers, numbers)
        labels = np.empty(0, np.int32) if found is None else found
        return Prepared(None, chunk.kept).spread(labels, -1)

    def recount(
        self, chunk: Chunk, team: Team, centers: Array, numbers: Array, means: Array | None
    ) -> tuple[Tally, ColumnFigures | None] | None:
        """The tally of the caller's own values and, given their `means`, the summary's figures."""
        group_ids = self.labels(chunk, team, centers, numbers)
        if group_ids.max() < 0:
            return None
        block, labels = grouped_block(_values(chunk), chunk.weights, group_ids, self.gappy, team)
        figures = None if means is None else figures_of(block, labels, means)
        return block.tally_of(labels, len(centers)), figures


def _values(chunk: Chunk) -> Array:
    return arrays.by_rows(arrays.real_array(chunk.values, "the data"))


def _rows_of(chunk: Chunk, _: Team, numbers: Array) -> tuple[Array, Array | None]:
    values = _values(chunk)
    first, last = numbers.searchsorted([chunk.start, chunk.start + len(values)])
    own = numbers[first:last] - chunk.start
    return values[own], None if chunk.weights is None else chunk.weights[own]


def _sample(dataset: ChunkedDataset, store: Store) -> tuple[Array, Array | None]:
    """The caller's own values of the rows that `sampled_rows` names, and their weights."""
    numbers = sampled_rows(dataset.count, dataset.schema.width)
    values, weights = zip(*store.each(_rows_of, numbers), strict=True)
    return np.concatenate(values), None if weights[0] is None else np.concatenate(weights)


def _size(block: CpuBlock) -> Array:
    return np.array([block.count, block.count if block.weights is None else block.weights.sum()])


def _check_separation(chunk: Chunk, _: Team) -> None:
    arrays.check_separation(_values(chunk))


def _range(chunk: Chunk, _: Team) -> Array:
    return np.array([np.fmin.reduce(_values(chunk)), np.fmax.reduce(_values(chunk))], np.float64)


def _extremes(store: Store) -> Array:
    """Each column's least value, and below it the greatest."""
    ranges = np.concatenate(list(store.each(_range)))
    return np.array([np.fmin.reduce(ranges), np.fmax.reduce(ranges)])


class _OpenChunks:
    def __init__(
        self, dataset: ChunkedDataset, store: Store, preparation: Preparation, team: Team
    ) -> None:
        if preparation.needs_knees:
            preparation = preparation.with_knees(knees_of(*_sample(dataset, store)))
        rows, count, weight = ChunkJobs(preparation), dataset.count, dataset.weight
        if preparation.needs_moments:
            moments, gappy, dtype = functools.reduce(
                lambda one, other: (one[0] + other[0], one[1] or other[1], one[2]),
                store.each(rows.survey),
            )
            if preparation.is_scaled and (faint := moments.faint[: dataset.schema.width]).any():
                arrays.check_resolution(_extremes(store)[:, faint], "one of the columns")
            rows = ChunkJobs(preparation.fitted(moments, dtype), gappy)
        if preparation.missing == "ignore" and (rows.gappy or preparation.metric == "cosine"):
            sizes = (size for size in store.each(rows.run, _size) if size is not None)
            measured, weight = sum(sizes, np.zeros(2)).tolist()
            count = int(measured)
            if not weight:
                raise ValueError(NOTHING_TO_MEASURE)
        self._dataset, self._store, self._rows = dataset, store, rows
        self.preparation, shape = rows.preparation, (count, preparation.width)
        self.source = ChunkedSource(store, rows, shape, weight, team)

    def census(self, solution: Solution) -> Census:
        dataset, rows, team = self._dataset, self._rows, self.source.team
        grouping = solution.centers.take(solution.tie_order, 0), solution.tie_order
        predictor = Predictor(self.preparation, solution.centers, solution.tie_order, team.threads)
        group_ids, means = dataset.group_ids(self._store, rows, predictor), solution.means
        if self.preparation.changes_values:
            counts = filter(None, self._store.each(rows.recount, *grouping, None))
            tally = functools.reduce(operator.add, (tally for tally, _ in counts))
            means = means_of(tally, self.preparation.restore_centers(solution.centers), team)
        later = functools.partial(_figures, dataset, rows, grouping, means, team.threads)
        return Census(group_ids, means, later)


def _figures(
    dataset: ChunkedDataset,
    rows: ChunkJobs,
    grouping: tuple[Array, Array],
    means: Array,
    threads: int,
) -> ColumnFigures | None:
    def added(one: Any, other: Any) -> tuple[Tally, ColumnFigures]:
        return one[0] + other[0], one[1].plus(other[1])

    try:
        counts = dataset.store(threads, passes=False).each(rows.recount, *grouping, means)
        tally, figures = functools.reduce(added, filter(None, counts))
        values, weights = _sample(dataset, dataset.store(threads, passes=False))
    except (OSError, ValueError):  # The file has changed, or the cluster is gone.
        return None
    if not figures or not figures.if_unchanged(means, means_of(tally, means, Team(1))):
        return None
    group_ids = rows.labels(Chunk(values, weights, 0, once=True), Team(1), *grouping)
    long_tailed = rows.preparation.long_tailed
    return figures.with_quantiles(values, weights, group_ids, long_tailed, len(means))
