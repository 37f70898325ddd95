"""`Clustering`: the result of a run."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from swiftcluster.data import kinds
from swiftcluster.data.dataset import Census, ColumnFigures
from swiftcluster.data.names import group_names
from swiftcluster.data.options import as_names, positive_count
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from swiftcluster.explain.comparison import Comparison
    from swiftcluster.explain.drift import Drift
    from swiftcluster.explain.prediction import Prediction
    from swiftcluster.explain.profile import Profile
    from swiftcluster.explain.rules import Rules
    from swiftcluster.explain.stability import Stability
    from swiftcluster.explain.summary import Summary
    from swiftcluster.model_file import Saved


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
        names: A name for each group, or None. See `named`.
    """

    names: tuple[str, ...] | None = None

    def __init__(
        self,
        solution: Solution,
        census: Census,
        centers: Array,
        preparation: Preparation,
        threads: int | None = None,
        room: kinds.Room = kinds.NO_LIMIT,
    ) -> None:
        self._group_ids, self.means = census.group_ids, census.means
        self.centers, self.prepared_centers = centers, solution.centers
        self.sizes, self.inertia = solution.sizes, solution.inertia
        self.history, self.stop_reason = solution.history, solution.reason
        self.iterations = len(solution.history)
        self._solution, self._preparation, self._threads = solution, preparation, threads
        self.predictor = Predictor(preparation, solution.centers, solution.tie_order, threads)
        self.total_weight, self._room = float(solution.weights.sum()), room
        self._figures: Callable[[], ColumnFigures | None] | ColumnFigures | None = census.figures

    @property
    def group_ids(self) -> Any:
        if self._group_ids is None:
            raise AttributeError("a loaded model has no rows, so no group_ids; call predict(data)")
        if callable(self._group_ids):  # A streamed run keeps them in a byte or two each.
            self._group_ids = self._group_ids()
        return self._group_ids

    @property
    def columns(self) -> tuple[str, ...] | None:
        return self._preparation.schema.columns

    @property
    def input_columns(self) -> tuple[str, ...] | None:
        """The columns that `predict` needs. Unlike `columns`, a categorical one appears once."""
        return self._preparation.schema.names

    def __iter__(self) -> Iterator[Array]:
        return iter((self.group_ids, self.means))

    def __repr__(self) -> str:
        return (
            f"<Clustering: {self.sizes.sum()} rows in {len(self.sizes)} groups, "
            f"inertia {self.inertia:.6g}, {self.iterations} iterations ({self.stop_reason})>"
        )

    @property
    def weights(self) -> Array:
        """Each group's total weight."""
        return self._solution.weights

    @property
    def typical_distance(self) -> float:
        """The root mean square distance from rows to their centres, as `own_distances` has it."""
        on_globe = self._preparation.metric == "geographic"
        squares = float(self._solution.squares.sum()) if on_globe else self.inertia
        return math.sqrt(max(squares, 0) / self.total_weight)

    @property
    def prices(self) -> Array | None:
        """After a fit with limits, what each group adds to a prepared row's squared distance."""
        return self._solution.prices

    @property
    def balanced_predictor(self) -> Predictor:
        if self.prices is None:
            raise ValueError(
                "balanced prediction needs the prices from a fit with size or weight limits, and "
                "this one has none; fit with limits, or predict without balance"
            )
        return self.predictor.replaced(prices=self.prices)

    def predict(self, data: Any, *, balanced: bool = False) -> Any:
        """The group of each row: its nearest centre. A table's columns are matched by name.

        With `balanced`, it is the group of least squared distance plus price, which keeps the
        balance of a fit with limits. Files are streamed, and Dask data gives a lazy Dask array.
        """
        return self._measured(data, "labels", self.balanced_predictor if balanced else None)

    def nearest(self, data: Any, count: int) -> tuple[Any, Any]:
        """Each row's `count` nearest groups and its distances to them, n x `count`, nearest first.

        >>> from swiftcluster import ClusterModel
        >>> ids, distances = ClusterModel([0, 0, 0, 4, 4, 9], 3).run(0).nearest([[5]], 2)
        >>> ids.tolist(), distances.tolist()
        ([[1, 2]], [[1.0, 4.0]])
        """
        if (count := positive_count(count, "count")) > (groups := len(self.sizes)):
            raise ValueError(
                f"count is {count}, more than the fit's groups; give {groups} or fewer"
            )
        return self._measured(data, "nearest", self.predictor.replaced(count=count))

    def distances(self, data: Any) -> Any:
        """The distance from each prepared row to each centre, n x k. For places, in kilometres."""
        return self._measured(data, "distances")

    def own_distances(self, data: Any) -> tuple[Any, Any]:
        """`predict(data)`, and each row's distance to that centre, without the n x k matrix."""
        return self._measured(data, "own_distances")

    def named(self, names: Any) -> "Clustering":
        """The same clustering with a name for each group, from a list or a mapping."""
        other = object.__new__(type(self))  # `copy` would go by `__getstate__`, and read the data.
        other.__dict__ = self.__dict__ | {"names": group_names(names, len(self.sizes), self.names)}
        return other

    def summary(self) -> "Summary":
        """Sizes, means, spreads and variance explained. The first call reads the data again."""
        from swiftcluster.explain.summary import Summary

        figures = self._column_figures()
        return Summary(
            self._solution, self.means, figures, self._preparation, self._threads, self.names
        )

    def label(self, table: Any, *, balanced: bool = False) -> Any:
        """The table, of the same kind and with its index, plus `group`, `distance` and any `name`.

        Files and streams give an Arrow table, and a plain array a structured one. `balanced` is
        as for `predict`.
        """
        from swiftcluster.explain.labelling import labelled

        return labelled(self, table, balanced)

    def profile(self, table: Any, columns: Iterable[str] | None = None) -> "Profile":
        """The groups described by every column of a table, clustered or not, or by `columns`."""
        from swiftcluster.explain.profile import Profile

        rows, names = (
            self._reading(table),
            None if columns is None else as_names(columns, "columns"),
        )
        return Profile(self, rows.table, rows, rows.matcher.recoder, names)

    def rules(self, table: Any, leaves: int | None = None) -> "Rules":
        """A few thresholds for each group, in the data's own units; at most `leaves` rules."""
        from swiftcluster.explain.rules import Rules, rows_for_rules

        leaves = None if leaves is None else positive_count(leaves, "leaves")
        rows = self._reading(table, sample=rows_for_rules(self._preparation.schema)).finished()
        values, group_ids = rows.sample.columns()
        return Rules(
            values, group_ids, self._preparation.schema, len(self.sizes), self.names, leaves
        )

    def to_sql(
        self,
        table_name: str | Sequence[str],
        dialect: str = "sqlite",
        *,
        column: str = "group",
        name_column: str | None = None,
        balanced: bool = False,
    ) -> str:
        """One SELECT of a table's columns and each row's group.

        Args:
            table_name: Such as "sales.customers", or its parts in a list if one has a dot.
            dialect: "sqlite", "duckdb", "postgres", "bigquery", "snowflake" or "spark".
            column: What the group is called.
            name_column: If given, the group's name is added under it.
            balanced: As for `predict`.
        """
        from swiftcluster.explain.sql import to_sql

        return to_sql(self, table_name, dialect, column, name_column, balanced)

    def compare(self, later: "Clustering", table: Any) -> "Comparison":
        """How a table's rows move from these groups to a later clustering's."""
        from swiftcluster.explain.comparison import Comparison

        return Comparison(self, later, table)

    def drift(self, table: Any) -> "Drift":
        """A table's shares and columns against those of the fit."""
        return self._reading(table, gaps=True).finished().drift

    def plot(self, table: Any) -> "Figure":
        """A Matplotlib figure: a map of the table's rows, beside the groups' profiles."""
        from swiftcluster.explain.findings import Findings
        from swiftcluster.explain.report.plots import groups_figure

        return groups_figure(Findings.of_table(self, table))

    def report(
        self,
        path: str | os.PathLike[str],
        table: Any,
        *,
        stability: "Stability | None" = None,
        profile: Iterable[str] = (),
        columns: Iterable[str] = (),
    ) -> None:
        """Writes the HTML page. It shows no unclustered column unless that is named here.

        Args:
            stability: What `ClusterModel.stability` gave for this result.
            profile: More columns to describe the groups by.
            columns: More columns for the typical and outlying rows.
        """
        from swiftcluster.explain.report import write_report

        write_report(
            path, self, table, stability, as_names(profile, "profile"), as_names(columns, "columns")
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes everything but `group_ids` to a file of plain data, for `swiftcluster.load`."""
        from swiftcluster import model_file
        from swiftcluster.atomic import replacing, writing

        saved = self.saved()
        with replacing(path) as draft, writing(draft, path) as stream:
            model_file.write(stream, saved)

    def saved(self) -> "Saved":
        """What a model file holds."""
        from swiftcluster.model_file import Saved

        figures = self._column_figures()
        return Saved(
            self._solution, self.centers, self.means, figures, self._preparation, self.names
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the summary's figures in place of the data that they come from."""
        self._column_figures()
        group_ids = None if self._group_ids is None else self.group_ids
        return self.__dict__ | {
            "_solution": self._solution._replace(labels=None),
            "_group_ids": group_ids,
        }

    def _column_figures(self) -> ColumnFigures | None:
        """These take passes over the data, which `run` leaves until they are asked for."""
        figures = self._figures
        if callable(figures):
            self._figures = figures = figures()  # This also lets go of the data.
        return figures

    def _reading(self, table: Any, **options: Any) -> "Prediction":
        from swiftcluster.explain.prediction import Prediction

        # With its prices, a fit with limits is described by the groups that it really has.
        return Prediction.of(self, table, balanced=self.prices is not None, **options)

    def _measured(self, data: Any, measure: str, predictor: Predictor | None = None) -> Any:
        predictor = predictor or self.predictor
        if kinds.is_at_hand(data):
            return getattr(predictor, measure)(data)
        from swiftcluster.data.predicting import measured

        return measured(data, predictor, measure, self._room)
