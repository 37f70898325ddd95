"""`Clustering`: the result of a run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from swiftcluster.blocks.matrix import UnusableValueError
from swiftcluster.blocks.nearest import Nearest
from swiftcluster.inputs._opening import open_block
from swiftcluster.inputs.dataset import Census
from swiftcluster.inputs.preparation import Preparation, Prepared
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team
from swiftcluster.solver.solve import Solution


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
        self.group_ids, self.means = census.group_ids, census.means
        self.centers, self.prepared_centers = centers, solution.centers
        self.sizes, self.inertia = solution.sizes, solution.inertia
        self.history, self.stop_reason = solution.history, solution.reason
        self.iterations = len(solution.history)
        self._solution, self._preparation, self._threads = solution, preparation, threads
        self._nearest = Nearest(solution.centers, solution.tie_order)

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

    def _each_piece(self, data: Any, measure: Callable[[Prepared], Any]) -> list[Any]:
        values = self._preparation.layout.matrix(data)
        try:
            return list(map(measure, self._preparation.pieces(values)))
        except UnusableValueError:
            self._preparation.name_fault(values)
            raise

    def _labels(self, rows: Prepared) -> Array:
        return rows.spread(self._nearest.labels(rows.values, self._threads), -1)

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


def _joined(pieces: Any) -> Array:
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
