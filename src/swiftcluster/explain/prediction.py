"""A new table's rows with their groups, and what there is to say about them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.data.encoding import Matcher
from swiftcluster.data.table import Table
from swiftcluster.explain.outliers import FAR
from swiftcluster.formats.writing import Grouped
from swiftcluster.wording import counted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering


class Prediction:
    """Iterating reads the table, and fills in `outline`, `sizes` and `notes`."""

    def __init__(self, table: Table, clustering: "Clustering", balanced: bool = False) -> None:
        predictor = clustering.balanced_predictor if balanced else clustering.predictor
        self._table, self._predictor = table, predictor.for_matrices()
        schema, threads = clustering.predictor.preparation.schema, self._predictor.threads
        self._matcher = Matcher(schema, table.first, strict=False, threads=threads)
        self.outline, self.sizes = self._matcher.outline, np.zeros(len(clustering.sizes), np.int64)
        self._spread = clustering.typical_distance
        self._far = 0

    @property
    def notes(self) -> list[str]:
        """Of the fit's own rows, at most a ninth can be that far out."""
        rows = int(self.sizes.sum())
        if not self._spread or 2 * self._far <= rows:
            return self.outline.notes
        return [
            *self.outline.notes,
            f"{self._far:,} of {counted(rows, 'row')} lie over {FAR} times as far from their "
            f"centres as the fit's rows did ({self._spread:.3g}); check that the columns are in "
            "the same units as in the fit.",
        ]

    def __iter__(self) -> Iterator[Grouped]:
        start = 0
        for clean in self._table:
            answers = []
            for matrix in self._matcher.matrices(clean, self._table.budget.working // 24):
                answers.append(self._predictor.own_distances(matrix, start))
                start += len(matrix)
            groups, distances = map(np.concatenate, zip(*answers, strict=True))
            self.sizes += np.bincount(groups + 1, minlength=len(self.sizes) + 1)[1:]
            self._far += int(np.count_nonzero(distances > FAR * self._spread))
            yield clean, groups, distances
