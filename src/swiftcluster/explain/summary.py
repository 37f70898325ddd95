"""The figures of a summary."""

import warnings
from typing import Any

import numpy as np

from swiftcluster.cpu.nearest import Nearest
from swiftcluster.data import options
from swiftcluster.data.dataset import ColumnFigures
from swiftcluster.data.globe import kilometres
from swiftcluster.data.preparation import Preparation
from swiftcluster.explain import display
from swiftcluster.explain.places import describe_coordinates
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution


class Summary:
    """Figures that describe the groups. It prints as text, and shows as a table in a notebook.

    Rows count by their weights throughout, except in `sizes`. Distances are in the space that was
    clustered, or for places in kilometres; means and deviations are in the data's own units. An
    undefined figure is NaN.

    Attributes:
        columns: The m column names; positions, as text, if the data had no names.
        names: The groups' names, or None.
        sizes: Rows in each group.
        weights: Each group's total weight.
        shares: Each group's fraction of the total weight.
        means: Each group's mean, k x m.
        overall_means: Each column's mean over all groups.
        long_tailed: Which columns `scale="auto"` took a logarithm of.
        medians: Each group's median of those columns, k x m, with NaN in the others.
        overall_medians: The same over all groups.
        deviations: Each column's standard deviation over all groups.
        spreads: The root mean square distance from each group's rows to its centre.
        nearest: The other group whose centre is nearest to each group's; -1 if there is none.
        nearest_distances: How far away that centre is.
        inertia: As in the `Clustering`.
        variance_explained: The fraction of the variance, in the space that was clustered, that
            lies between the groups.
        column_variance_explained: The same for each column.
    """

    def __init__(
        self,
        solution: Solution,
        means: Array,
        figures: ColumnFigures | None,
        preparation: Preparation,
        threads: int | None,
        names: tuple[str, ...] | None = None,
    ) -> None:
        self.names, self.long_tailed = names, preparation.long_tailed
        width = preparation.schema.width
        self.columns = preparation.schema.columns or tuple(map(str, range(width)))
        self.globe = preparation.globe
        self.metric, self.scale = preparation.metric, preparation.scale
        self.sizes, self.weights, self.means = solution.sizes, solution.weights, means
        self.shares, self.inertia = self.weights / self.weights.sum(), solution.inertia
        self.spreads = np.sqrt(_ratio(np.maximum(solution.squares, 0), self.weights))
        self.nearest, self.nearest_distances = _neighbours(solution.centers, threads)
        between = _between(solution)
        self._importance = between[:width].copy()
        if figures is None:
            warnings.warn(
                "since the run, the data or the result has changed or gone out of reach, so the "
                "figures for each column are unknown; call summary() or save() sooner",
                stacklevel=3,
            )
            self.overall_means = self.deviations = within = total = np.full(width, np.nan)
        else:
            self.overall_means, self.deviations = figures.overall.means, figures.overall.deviations
            within, total = figures.within, figures.overall.squares
        self.column_variance_explained = _explained(within, total)
        medians = np.full((len(means) + 1, width), np.nan)
        if figures and figures.medians is not None:
            medians = figures.medians
        self.medians, self.overall_medians = medians[:-1], medians[-1]
        euclidean, logged = preparation.metric == "euclidean", self.long_tailed
        if euclidean and logged.any():  # Their prepared columns have a variance of 1.
            part = np.clip(between[:width] / self.weights.sum(), 0, 1)
            self.column_variance_explained[logged] = part[logged]
            total = np.where(logged, figures.overall.weights if figures else np.nan, total)
            within = np.where(logged, total * (1 - part), within)
        if euclidean and preparation.divisors is not None:
            units = np.where(logged, 1, preparation.divisors[:width] ** 2)
            within, total = within / units, total / units
        if globe := preparation.globe:
            within, total, halves = within.copy(), total.copy(), list(globe)
            self._importance[halves] = between[globe.axes].sum()
            place_within, place_total = describe_coordinates(self, preparation, solution, between)
            within[halves], total[halves] = place_within / 2, place_total / 2
        if geographic := self.metric == "geographic":
            self.nearest_distances = kilometres(self.nearest_distances)
        if geographic or (euclidean and (figures or preparation.missing == "ignore")):
            within, total = within.sum(), total.sum()
        else:
            drift = np.square(solution.means - solution.centers).sum(1) @ self.weights
            within = self.inertia - drift
            total = within + between.sum()
        self.variance_explained = float(_explained(within, total))

    def leading_columns(self, count: int | None) -> Array:
        """The places, in order, of the `count` columns that do most to separate the groups."""
        return np.sort(np.argsort(-self._importance, kind="stable")[:count])

    def to_text(self, groups: int | None = 40, columns: int | None = 20, width: int = 100) -> str:
        """Tables of at most so many groups and columns (None for all), folded at `width`."""
        return display.as_text(display.tables(self, groups, columns), width)

    def to_html(self, groups: int | None = 40, columns: int | None = 20) -> str:
        """The same tables as an HTML fragment."""
        return display.as_html(display.tables(self, groups, columns))

    def to_frame(self, library: str = "pandas", *, by: str = "group") -> Any:
        """A "pandas", "polars" or "pyarrow" table with a row for each "group", or each "column"."""
        table: dict[str, Any]
        if options.one_of(by, ("group", "column"), "by") == "column":
            table = {
                "column": list(self.columns),
                "mean": self.overall_means,
                "deviation": self.deviations,
                "variance_explained": self.column_variance_explained,
            }
        else:
            table = {
                "group": np.arange(len(self.sizes)),
                **({"name": list(self.names)} if self.names else {}),
                "size": self.sizes,
                "share": self.shares,
                "spread": self.spreads,
                "nearest": self.nearest,
                "nearest_distance": self.nearest_distances,
            }
            names = (f"mean_{name}" for name in self.columns)
            table.update(zip(names, self.means.T.copy(), strict=True))
            for place in np.flatnonzero(self.long_tailed):
                table[f"median_{self.columns[place]}"] = self.medians[:, place].copy()
        return display.as_frame(table, library)

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def _ratio(top: Array, bottom: Array) -> Array:
    return top / np.where(bottom > 0, bottom, np.nan)


def _explained(within: Array, total: Array) -> Array:
    return np.clip(1 - _ratio(within, total), 0, 1)


def _between(solution: Solution) -> Array:
    """Each prepared column's squares between the groups."""
    means = np.where(np.isnan(solution.means), solution.centers, solution.means)
    overall = np.average(means, 0, solution.weights)
    return np.einsum("g,gc->c", solution.weights, np.square(means - overall))


def _neighbours(centers: Array, threads: int | None) -> tuple[Array, Array]:
    """For each centre, the nearest other one and the distance to it."""
    own = np.arange(len(centers), dtype=np.int32)
    if len(centers) == 1:
        return np.full(1, -1), np.full(1, np.nan)
    ids, squares = Nearest(centers, own).ranked(centers, 2, threads)
    other = (ids[:, 0] == own).astype(np.intp)  # An equal centre may come before itself.
    return ids[own, other].astype(np.int64), np.sqrt(squares[own, other])
