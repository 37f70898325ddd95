"""`Clustering`: the result of a run."""

import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.blocks.matrix import UnusableValueError
from swiftcluster.blocks.nearest import Nearest
from swiftcluster.blocks.opening import open_block
from swiftcluster.inputs import options
from swiftcluster.inputs.dataset import Census, ColumnFigures
from swiftcluster.inputs.preparation import Preparation, Prepared
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team
from swiftcluster.solver.solve import Solution

if TYPE_CHECKING:
    from swiftcluster.summary import Summary


class Clustering:
    """Groups and their means. It unpacks as `group_ids, means`.

    Attributes:
        group_ids: Each row's group, from 0 to k-1, or -1 where `missing="ignore"` left it out.
        means: Each group's weighted mean, in the data's own units.
        centers: The points that rows were assigned to, and that `predict` measures from, in the
            data's own units.
        prepared_centers: The same points in the space that was clustered.
        columns: The names of the columns of `means` and `centers`, or None.
        sizes: Rows in each group.
        inertia: The weighted sum of squared distances from rows to their centres, in the space
            that was clustered.
        iterations: The length of `history`.
        stop_reason: Why the descent ended.
        history: A record for each iteration, with `distance` and `seconds`.
    """

    def __init__(
        self,
        solution: Solution,
        census: Census,
        centers: Array,
        preparation: Preparation,
        threads: int | None = None,
    ) -> None:
        self._group_ids, self.means = census.group_ids, census.means
        self.centers, self.prepared_centers = centers, solution.centers
        self.sizes, self.inertia = solution.sizes, solution.inertia
        self.history, self.stop_reason = solution.history, solution.reason
        self.iterations = len(solution.history)
        self._solution, self._preparation, self._threads = solution, preparation, threads
        self._nearest = Nearest(solution.centers, solution.tie_order)
        self._figures: Callable[[], ColumnFigures | None] | ColumnFigures | None = census.figures

    @property
    def group_ids(self) -> Any:
        if self._group_ids is None:
            raise AttributeError("a loaded model has no rows, so no group_ids; call predict(data)")
        return self._group_ids

    @property
    def columns(self) -> tuple[str, ...] | None:
        return self._preparation.layout.columns

    @property
    def input_columns(self) -> tuple[str, ...] | None:
        """The columns that `predict` needs. Unlike `columns`, a categorical one appears once."""
        return self._preparation.layout.names

    def __iter__(self) -> Iterator[Array]:
        return iter((self.group_ids, self.means))

    def __repr__(self) -> str:
        return (
            f"<Clustering: {self.sizes.sum()} rows in {len(self.sizes)} groups, "
            f"inertia {self.inertia:.6g}, {self.iterations} iterations ({self.stop_reason})>"
        )

    def predict(self, data: Any) -> Array:
        """The group of each row: its nearest centre. A table's columns are matched by name."""
        return _joined(self._each_piece(data, self._labels))

    def distances(self, data: Any) -> Array:
        """The Euclidean distance from each prepared row to each centre, n x k."""
        return _joined(self._each_piece(data, self._distances))

    def own_distances(self, data: Any) -> tuple[Array, Array]:
        """`predict(data)`, and each row's distance to that centre, without the n x k matrix."""
        labels, distances = zip(*self._each_piece(data, self._own_distances), strict=True)
        return _joined(labels), _joined(distances)

    def summary(self) -> "Summary":
        """Sizes, means, spreads and variance explained. The first call reads the data again."""
        from swiftcluster.summary import Summary

        figures = self._column_figures()
        return Summary(self._solution, self.means, figures, self._preparation, self._threads)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes everything but `group_ids` to a file of plain data, for `swiftcluster.load`."""
        from swiftcluster import model_file

        figures = self._column_figures()
        saved = model_file.Saved(
            self._solution, self.centers, self.means, figures, self._preparation
        )
        model_file.write(path, saved)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the summary's figures in place of the data that they come from."""
        self._column_figures()
        return self.__dict__ | {"_solution": self._solution._replace(labels=None)}

    def _column_figures(self) -> ColumnFigures | None:
        """These take passes over the data, which `run` leaves until they are asked for."""
        figures = self._figures
        if callable(figures):
            self._figures = figures = figures()  # This also lets go of the data.
        return figures

    def _each_piece(self, data: Any, measure: Callable[[Prepared], Any]) -> list[Any]:
        values = self._preparation.layout.matrix(data, self._threads)
        try:
            return list(map(measure, self._preparation.pieces(values, self._threads)))
        except UnusableValueError:
            self._preparation.name_fault(values)
            raise

    def _labels(self, rows: Prepared) -> Array:
        return rows.spread(self._nearest.labels(rows.values, self._threads, rows.gaps), -1)

    def _distances(self, rows: Prepared) -> Array:
        with Team(self._threads) as team:
            block = open_block(rows.values, None, team, gaps=rows.gaps, once=True)
            return rows.spread(block.distances(self.prepared_centers), np.nan)

    def _own_distances(self, rows: Prepared) -> tuple[Array, Array]:
        labels, squares = np.empty(0, np.int32), np.empty(0)
        if rows.values.shape[0]:
            numbers = self._solution.tie_order
            centers = self.prepared_centers.take(numbers, 0)
            with Team(self._threads) as team:
                block = open_block(rows.values, None, team, gaps=rows.gaps, once=True)
                squares, labels = block.own_distances(centers), block.final_labels(centers, numbers)
        return rows.spread(labels, -1), rows.spread(np.sqrt(squares, out=squares), np.nan)


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Clustering:
    """Reads a model that `Clustering.save` wrote. No code in the file is ever run."""
    from swiftcluster import model_file

    threads = None if threads is None else options.positive_count(threads, "threads")
    saved = model_file.read(path)
    census = Census(None, saved.means, lambda: saved.figures)
    return Clustering(saved.solution, census, saved.centers, saved.preparation, threads)


def _joined(pieces: Any) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
