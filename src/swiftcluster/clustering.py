"""`Clustering`: the result of a run."""

from collections.abc import Iterator
from typing import Any

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import UnusableValueError
from swiftcluster.blocks.nearest import Nearest
from swiftcluster.inputs import arrays
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team
from swiftcluster.solver.solve import Solution


class Clustering:
    """Groups and their means. It unpacks as `group_ids, means`.

    Attributes:
        group_ids: Each row's group, from 0 to k-1.
        means: Each group's weighted mean.
        centers: The points that rows were assigned to, and that `predict` measures from.
        sizes: Rows in each group.
        inertia: The weighted sum of squared distances from rows to their centres.
        iterations: The length of `history`.
        stop_reason: Why the descent ended.
        history: A record for each iteration, with `distance` and `seconds`.
    """

    def __init__(self, solution: Solution, threads: int | None = None) -> None:
        self.group_ids = solution.labels
        self.means, self.centers, self.sizes = solution.means, solution.centers, solution.sizes
        self.inertia = solution.inertia
        self.history, self.stop_reason = solution.history, solution.reason
        self.iterations = len(solution.history)
        self._nearest = Nearest(solution.centers, solution.tie_order)
        self._threads = threads

    def __iter__(self) -> Iterator[Array]:
        return iter((self.group_ids, self.means))

    def __repr__(self) -> str:
        return (
            f"<Clustering: {self.sizes.sum()} rows in {len(self.sizes)} groups, "
            f"inertia {self.inertia:.6g}, {self.iterations} iterations ({self.stop_reason})>"
        )

    def predict(self, data: Any) -> Array:
        """The group of each row: its nearest centre."""
        values = self._matrix(data)
        try:
            return self._nearest.labels(values, self._threads)
        except UnusableValueError:
            arrays.check_values(values)
            raise

    def distances(self, data: Any) -> Array:
        """The Euclidean distance from each row to each centre, n x k."""
        values = self._matrix(data)
        try:
            with Team(self._threads) as team:
                return Block(values, None, team, once=True).distances(self.centers)
        except UnusableValueError:
            arrays.check_values(values)
            raise

    def _matrix(self, data: Any) -> Array:
        values, columns = arrays.as_matrix(data), self.centers.shape[1]
        if values.shape[1] != columns:
            remedy = (
                "pass one row as [row]" if values.shape == (columns, 1) else "pass the same ones"
            )
            raise ValueError(
                f"the data has {values.shape[1]} columns, but the fit had {columns}; {remedy}"
            )
        return values
