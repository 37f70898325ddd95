"""A table's rows with their groups, a part at a time."""

import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.tables.column_types import common_types, with_types
from swiftcluster.tables.loading import Outline, features_in_parts
from swiftcluster.tables.parts import Parts
from swiftcluster.tables.writing import Form, Grouped
from swiftcluster.wording import counted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering


FAR = 3


def check_streamable(parts: Parts, form: Form | None) -> None:
    if parts.large and form and form.kind == "xlsx":
        raise ValueError(
            "a workbook is made in memory, and the data is above the memory limit; write another "
            "format, or raise the limit"
        )


class Grouping:
    """Iterating reads the files, and fills in `outline`, `sizes` and `notes`."""

    def __init__(self, parts: Parts, clustering: "Clustering", form: Form | None) -> None:
        check_streamable(parts, form)
        self._parts, self._clustering, self._form = parts, clustering, form
        self.outline, self.sizes = Outline(), np.zeros(len(clustering.sizes), np.int64)
        self._spread = np.sqrt(clustering.inertia / clustering.total_weight)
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
        parts, schema, kinds = self._parts, self._clustering.predictor.preparation.schema, None
        form = self._form
        if parts.large and form and form.kind in ("parquet", "jsonl") and not form.groups_only:
            kinds = common_types(sheet for (sheet,) in parts.sheets())
        for table, features in features_in_parts(parts, schema.names, schema.categories or {}):
            predictor = self._clustering.predictor
            groups, distances = predictor.own_distances(features.data, self.outline.count)
            self.outline.add(table, features)
            self.sizes += np.bincount(groups + 1, minlength=len(self.sizes) + 1)[1:]
            self._far += int(np.count_nonzero(distances > FAR * self._spread))
            if kinds:
                table = copy.copy(table)
                table.sheets = [with_types(table.first, kinds)]
            yield table, groups, distances
