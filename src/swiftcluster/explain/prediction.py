"""A new table's rows with their groups, and what there is to say about them."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from swiftcluster.data import arrays, kinds
from swiftcluster.data.encoding import Matcher
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.quantiles import sample_size
from swiftcluster.data.schema import Schema, named_columns
from swiftcluster.data.table import Table
from swiftcluster.explain.drift import Drift
from swiftcluster.explain.outliers import FAR
from swiftcluster.explain.reservoir import Reservoir
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.writing import Grouped
from swiftcluster.numeric import Array
from swiftcluster.sources.budget import UNLIMITED, budget_of
from swiftcluster.wording import counted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering


def as_table(data: Any, schema: Schema, room: kinds.Room) -> Table:
    """Anything that `predict` takes. An array's columns are called as the fit's are."""
    if isinstance(data, Table):
        return data
    if kinds.is_frame(data):
        return Table(data, UNLIMITED)
    if kinds.paths_in(data) or kinds.is_batches(data):
        return Table(data, budget_of(*room))
    if kinds.is_dask(data):
        from swiftcluster.data.dask_data import computed_parts

        parts = computed_parts(data)
    elif schema.is_encoded:
        parts = iter([data])
    else:
        data = data if kinds.is_sliced(data) and data.ndim == 2 else schema.matrix(data)
        parts = (arrays.as_dense(data[slab]) for slab in arrays.slabs(data))
    named = (
        named_columns(part, schema.names) if schema.names and not kinds.is_frame(part) else part
        for part in parts
    )
    return Table(named, budget_of(*room))


class Prediction:
    """Iterating reads the table, and fills in `outline`, `sizes`, `drift` and `notes`."""

    def __init__(
        self,
        table: Table,
        clustering: "Clustering",
        balanced: bool = False,
        sample: float = 0,
        gaps: bool = False,
    ) -> None:
        """It keeps a `sample` of so many rows. With `gaps`, any model takes missing values."""
        self.table, self._clustering = table, clustering
        predictor = clustering.balanced_predictor if balanced else clustering.predictor
        self._predictor = predictor = predictor.for_matrices()
        if gaps and predictor.preparation.missing == "error":
            self._predictor = _ignoring_gaps(predictor)
        schema, threads = clustering.predictor.preparation.schema, predictor.threads
        self.matcher = Matcher(schema, table.first, strict=False, threads=threads)
        self.outline, self.sizes = self.matcher.outline, np.zeros(len(clustering.sizes), np.int64)
        self.sample = Reservoir(sample or sample_size(schema.width))  # Encoded rows, and groups.
        self._spread = clustering.typical_distance
        self._far = 0

    @classmethod
    def of(cls, clustering: "Clustering", data: Any, **options: Any) -> Self:
        schema = clustering.predictor.preparation.schema
        table = as_table(data, schema, clustering._room)
        if not table.first.count:
            raise ValueError("the table has no rows")
        return cls(table, clustering, **options)

    def finished(self) -> Self:
        for _ in self:
            pass
        return self

    @functools.cached_property
    def drift(self) -> Drift:
        alike = self._clustering.prices is None or self._predictor.prices is not None
        return Drift(self._clustering, self.sample.columns()[0], self.sizes, alike)

    @property
    def notes(self) -> list[str]:
        """Of the fit's own rows, at most a ninth can be that far out."""
        rows, notes = int(self.sizes.sum()), self.outline.notes + self.drift.notes
        if not self._spread or 2 * self._far <= rows:
            return notes
        return [
            *notes,
            f"{self._far:,} of {counted(rows, 'row')} lie over {FAR} times as far from their "
            f"centres as the fit's rows did ({self._spread:.3g}); check that the columns are in "
            "the same units as in the fit.",
        ]

    def __iter__(self) -> Iterator[Grouped]:
        return ((clean, *self.assign(clean)) for clean in self.table)

    def assign(self, clean: CleanBatch) -> tuple[Array, Array]:
        """The groups and distances of the table's next batch."""
        answers, start = [], self.outline.count
        for matrix in self.matcher.matrices(clean, self.table.budget.working // 24):
            answers.append(self._predictor.own_distances(matrix, start))
            self.sample.add(matrix, answers[-1][0])
            start += len(matrix)
        groups, distances = map(np.concatenate, zip(*answers, strict=True))
        self.sizes += np.bincount(groups + 1, minlength=len(self.sizes) + 1)[1:]
        self._far += int(np.count_nonzero(distances > FAR * self._spread))
        return groups, distances


def _ignoring_gaps(predictor: Predictor) -> Predictor:
    preparation = predictor.preparation
    gaps = predictor.centers.mean(0) if preparation.metric == "euclidean" else None
    preparation = preparation._replace(missing="ignore", gaps=gaps)
    return predictor.replaced(preparation=preparation)
