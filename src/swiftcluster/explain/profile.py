"""`Profile`: the groups described by any columns of a table, clustered or not."""

import collections
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from swiftcluster.data.coding import Recoder
from swiftcluster.data.quantiles import medians_by_group, members
from swiftcluster.data.table import Table
from swiftcluster.explain import display
from swiftcluster.explain.display import Grid, Printed, brief, group_labels, heading, percent
from swiftcluster.explain.reservoir import Reservoir
from swiftcluster.formats.cleaning import identifiers
from swiftcluster.formats.cleaning.categories import Categories
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.writing import Grouped
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

_COMMONEST, _MOST_CATEGORIES, _FEWEST_TO_TELL = 3, 20_000, 30
_MOST_GROUPS, _MOST_COLUMNS, _CELLS_FOR_MEDIANS = 40, 60, 1 << 21


class Profile(Printed):
    """It prints as tables. Each row counts once, whatever weight it had in the fit.

    Attributes:
        sizes: The table's rows in each group.
        shares: The same as fractions.
        medians: For each numeric column, an entry for each group.
        means: Likewise.
        shares_of_total: Likewise, each group's part of the column's sum; NaN if any is negative.
        commonest: For each other column, each group's commonest categories with their shares.
        skipped: The columns that describe no group, each with the reason.
    """

    def __init__(
        self,
        clustering: "Clustering",
        table: Table,
        grouped: Iterable[Grouped],
        recoder: Recoder,
        columns: Sequence[str] | None = None,
    ) -> None:
        """By default it takes every column. `recoder` is applied to the clustered ones."""
        first, groups = table.first, len(clustering.sizes)
        self.names, self.skipped = clustering.names, dict[str, str]()
        schema = clustering.predictor.preparation.schema
        used, labelled = (
            {first.batch.find(name) for name in names or ()}
            for names in (schema.names, schema.categories)
        )
        asked = [first.batch.require(name) for name in columns or ()]
        recoded, numeric, found = recoder.recoded(first), [], dict[str, _CategoryCounts]()
        for name in first.batch.names if columns is None else asked:
            kind = _kind_of(recoded if name in used else first, name, name in used or name in asked)
            if name in labelled or kind == "categories":
                found[name] = _CategoryCounts(groups)
            elif kind == "numbers":
                numeric.append(name)
            else:
                self.skipped[name] = kind
        self.sizes, (sums, counts) = np.zeros(groups, np.int64), np.zeros((2, len(numeric), groups))
        sample = Reservoir(_CELLS_FOR_MEDIANS // (len(numeric) + 1) if table.large else math.inf)
        for clean, group_ids, _ in grouped:
            recoded, shifted = recoder.recoded(clean), group_ids + 1
            self.sizes += np.bincount(shifted, minlength=groups + 1)[1:]
            values = [_numbers(recoded if name in used else clean, name) for name in numeric]
            for place, column in enumerate(values):
                present = ~np.isnan(column)
                sums[place] += np.bincount(shifted, np.where(present, column, 0), groups + 1)[1:]
                counts[place] += np.bincount(shifted, present, groups + 1)[1:]
            sample.add(group_ids, *values)
            for name, each in found.items():
                each.add(recoded if name in used else clean, name, group_ids)
        group_ids, *values = sample.columns()
        by_group, self.shares = members(group_ids, groups), self.sizes / max(self.sizes.sum(), 1)
        self.medians = {
            n: medians_by_group(c, None, by_group) for n, c in zip(numeric, values, strict=True)
        }
        self.means = dict(zip(numeric, sums / np.where(counts, counts, np.nan), strict=True))
        self.shares_of_total = {
            name: own / (own.sum() if own.min() >= 0 < own.sum() else np.nan)
            for name, own in zip(numeric, sums, strict=True)
        }
        self.commonest: dict[str, list[list[tuple[str, float]]]] = {}
        for name, each in found.items():
            if each.too_many and name not in labelled:
                self.skipped[name] = "too many different values"
            else:
                self.commonest[name] = each.commonest(self.sizes)

    def to_frame(self, library: str = "pandas") -> Any:
        """A "pandas", "polars" or "pyarrow" table with a row for each group."""
        return display.as_frame(self.to_dict(), library)

    def to_dict(self) -> dict[str, Any]:
        table: dict[str, Any] = {"group": np.arange(len(self.sizes))}
        table |= {"name": list(self.names)} if self.names else {}
        table |= {"size": self.sizes, "share": self.shares}
        for name, medians in self.medians.items():
            table[f"median_{name}"], table[f"mean_{name}"] = medians, self.means[name]
            table[f"share_of_{name}"] = self.shares_of_total[name]
        for name, by_group in self.commonest.items():
            table[f"commonest_{name}"] = [own[0][0] if own else None for own in by_group]
        return table

    def grids(self) -> list[Grid]:
        shown = slice(_MOST_GROUPS)
        sizes = [
            ["group", *group_labels(self.names, len(self.sizes[shown]))],
            ["rows", *(f"{size:,}" for size in self.sizes[shown])],
            ["share", *map(percent, self.shares[shown])],
        ]
        return [Grid("", sizes, [0]), *self.column_grids()]

    def column_grids(self) -> list[Grid]:
        """Without the groups' sizes, for a page that has those already."""
        shown = slice(_MOST_GROUPS)
        labels = ["group", *group_labels(self.names, len(self.sizes[shown]))]
        numeric = list(self.medians)[:_MOST_COLUMNS]
        medians = [[heading(name), *map(brief, self.medians[name][shown])] for name in numeric]
        totals = [
            [heading(name), *map(percent, self.shares_of_total[name][shown])]
            for name in numeric
            if not np.isnan(self.shares_of_total[name]).all()
        ]
        common = [
            [
                heading(name),
                *(
                    ", ".join(f"{heading(a)} {b:.0%}" for a, b in own) or "-"
                    for own in by_group[shown]
                ),
            ]
            for name, by_group in list(self.commonest.items())[:_MOST_COLUMNS]
        ]
        grids = [
            *[Grid("Medians.", [labels, *medians], [0])] * bool(medians),
            *[Grid("Each group's share of the total.", [labels, *totals], [0])] * bool(totals),
            *[Grid("Commonest categories.", [labels, *common], range(len(common) + 1))]
            * bool(common),
        ]
        if self.skipped:
            skipped = listed([f"{heading(name)} ({why})" for name, why in self.skipped.items()])
            grids.append(Grid(f"Not described: {skipped}.", []))
        if more := len(self.medians) + len(self.commonest) - len(medians) - len(common):
            grids.append(Grid(f"{counted(more, 'more column')} not shown.", []))
        return grids


def _kind_of(first: CleanBatch, name: str, wanted: bool) -> str:
    """ "numbers", "categories", or else why the column is skipped."""
    batch, column = (
        first.batch,
        None if first.batch.matrix is not None else first.batch.columns[name],
    )
    if column is not None and (column.type.num_fields or name in first.vector_names):
        return "several values in a row"
    found = first.values(name)
    if found is None or (column is not None and pa.types.is_boolean(column.type)):
        return "categories"
    if not batch.in_memory and first.is_label(name):
        return "categories"
    if found.doubt:
        return "its numbers can be read in two ways"
    top = found.values[:1000].astype(float)
    if wanted or not len(top := top[np.isfinite(top)]):
        return "numbers"
    place, distinct = batch.places[name], len(np.unique(top)) == len(top)
    named = identifiers.is_identifier(batch.headers[place], not place, top, distinct)
    return "identifier" if named else "numbers"


def _numbers(clean: CleanBatch, name: str) -> Array:
    found = clean.values(name)
    values = np.full(clean.count, np.nan) if found is None else found.values.astype(np.float64)
    values[np.isinf(values)] = np.nan
    return values


class _CategoryCounts:
    """The rows of each group that have each category."""

    def __init__(self, groups: int) -> None:
        self._groups, self._found = groups, Categories()
        self._counts: collections.Counter[int] = collections.Counter()  # By code and group.

    @property
    def too_many(self) -> bool:
        """As in a column of names or addresses, whose commonest values would be people's."""
        distinct, rows = len(self._found.counts), self._found.counts.total()
        return distinct > _MOST_CATEGORIES or distinct > max(
            0.5 * rows, min(0.9 * rows, _FEWEST_TO_TELL)
        )

    def add(self, clean: CleanBatch, name: str, group_ids: Array) -> None:
        if len(self._found.counts) <= _MOST_CATEGORIES:
            pairs = self._found.codes(clean, name).astype(np.int64) * self._groups + group_ids
            pairs, counts = np.unique(pairs[group_ids >= 0], return_counts=True)
            self._counts.update(dict(zip(pairs.tolist(), counts.tolist(), strict=True)))

    def commonest(self, sizes: Array) -> list[list[tuple[str, float]]]:
        known = self._found.usual()
        places, by_group = self._found.places(known), [collections.Counter[str]() for _ in sizes]
        for pair, count in self._counts.items():
            code, group = divmod(pair, self._groups)
            if places[code] >= 0:
                by_group[group][known[places[code]]] += count
        return [
            [(text, count / size) for text, count in own.most_common(_COMMONEST)]
            for own, size in zip(by_group, sizes.tolist(), strict=True)
        ]
