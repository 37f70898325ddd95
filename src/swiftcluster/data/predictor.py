"""Measuring new rows that are in memory against finished centres."""

import copy
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.nearest import Nearest
from swiftcluster.cpu.opening import open_block
from swiftcluster.data.globe import kilometres
from swiftcluster.data.preparation import Preparation, Prepared
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array


class Measurer(Protocol):
    """What streaming needs of a `Predictor`, or of a quantizer's like of one."""

    preparation: Preparation
    centers: Array
    threads: int | None

    def on_threads(self, threads: int) -> "Measurer": ...

    def for_matrices(self) -> "Measurer": ...


class Predictor:
    """It is small, and pickles. Errors number the rows from `start`.

    With `prices`, a row's label is the group of least squared distance plus price. `count` is
    how many groups `nearest` gives.
    """

    def __init__(
        self,
        preparation: Preparation,
        centers: Array,
        tie_order: Array,
        threads: int | None,
        prices: Array | None = None,
        count: int = 1,
    ) -> None:
        self.preparation, self.centers, self.tie_order = preparation, centers, tie_order
        self.threads, self._nearest = threads, Nearest(centers, tie_order)
        self.prices, self.count = prices, count

    def replaced(self, **changes: Any) -> "Predictor":
        """Another, with some of `preparation`, `threads`, `prices` and `count` changed."""
        other = copy.copy(self)
        other.__dict__.update(changes)
        return other

    def on_threads(self, threads: int) -> "Predictor":
        return self.replaced(threads=threads)

    def for_matrices(self, threads: int | None = None) -> "Predictor":
        """One that takes rows whose categories are already encoded."""
        schema = self.preparation.schema
        encoded = self.preparation._replace(schema=Schema(schema.width, schema.origins))
        return self.replaced(preparation=encoded, threads=threads or self.threads)

    def labels(self, data: Any, start: int = 0) -> Array:
        return _joined(self._each_piece(data, start, self._labels))

    def distances(self, data: Any, start: int = 0) -> Array:
        return self._in_units(_joined(self._each_piece(data, start, self._distances)))

    def own_distances(self, data: Any, start: int = 0) -> tuple[Array, Array]:
        labels, distances = zip(*self._each_piece(data, start, self._own_distances), strict=True)
        return _joined(labels), self._in_units(_joined(distances))

    def nearest(self, data: Any, start: int = 0) -> tuple[Array, Array]:
        ids, distances = zip(*self._each_piece(data, start, self._ranked), strict=True)
        return _joined(ids), self._in_units(_joined(distances))

    def _in_units(self, distances: Array) -> Array:
        return kilometres(distances) if self.preparation.metric == "geographic" else distances

    def _ranked(self, rows: Prepared) -> tuple[Array, Array]:
        ids, squares = self._nearest.ranked(
            rows.values, self.count, self.threads, rows.gaps, self.prices
        )
        return rows.spread(ids, -1), rows.spread(np.sqrt(squares, out=squares), np.nan)

    def _each_piece(self, data: Any, start: int, measure: Callable[[Prepared], Any]) -> list[Any]:
        values = self.preparation.schema.matrix(data, self.threads)
        try:
            return list(map(measure, self.preparation.pieces(values, self.threads, start)))
        except UnusableValueError:
            self.preparation.name_fault(values, start)
            raise

    def _labels(self, rows: Prepared) -> Array:
        if self.prices is not None:
            return self._ranked(rows)[0][:, 0]
        return rows.spread(self._nearest.labels(rows.values, self.threads, rows.gaps), -1)

    def _distances(self, rows: Prepared) -> Array:
        with Team(self.threads) as team:
            block = open_block(rows.values, None, team, gaps=rows.gaps, once=True)
            return rows.spread(block.distances(self.centers), np.nan)

    def _own_distances(self, rows: Prepared) -> tuple[Array, Array]:
        if self.prices is not None:
            ids, distances = self._ranked(rows)
            return ids[:, 0], distances[:, 0]
        labels, squares = np.empty(0, np.int32), np.empty(0)
        if rows.values.shape[0]:
            numbers = self.tie_order
            centers = self.centers.take(numbers, 0)
            with Team(self.threads) as team:
                block = open_block(rows.values, None, team, gaps=rows.gaps, once=True)
                squares, labels = block.own_distances(centers), block.final_labels(centers, numbers)
        return rows.spread(labels, -1), rows.spread(np.sqrt(squares, out=squares), np.nan)


def _joined(pieces: Any) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
