"""`fit --by`: separate groups for each value of a column."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster import cluster_each
from swiftcluster.cli.places import place_settings
from swiftcluster.cli.running import settings_for
from swiftcluster.data.loading import Loaded
from swiftcluster.data.quantiles import members
from swiftcluster.each.keys import keys_of
from swiftcluster.explain.display import Grid, as_text, folded, heading, percent
from swiftcluster.explain.findings import as_plain, distances_to_groups, reading_lines, scale_lines
from swiftcluster.explain.sheet import summary_columns
from swiftcluster.explain.traits import Traits
from swiftcluster.formats.writing import Grouped
from swiftcluster.sources.stored import rows_in
from swiftcluster.wording import counted, listed, quoted

_MOST_SHOWN, _MOST_GROUPS_SHOWN, _MOST_COLUMNS_SHOWN = 12, 10, 6


class FindingsByValue:
    """One fit for each value, with what `Findings` gives the command of a single one."""

    def __init__(self, loaded: Loaded, by: str, options: dict[str, Any]) -> None:
        self._loaded, self._by, groups = loaded, by, options["groups"]
        keys, places = keys_of(loaded.table, by)
        by_key, self.notes = members(places, len(keys)), loaded.outline.notes
        enough = np.array([len(rows) >= groups for rows in by_key], bool)
        if not enough.any():
            raise ValueError(f"no value of {quoted(by)} has {groups} rows; ask for fewer groups")
        if blank := int((places < 0).sum()):
            self.notes.append(f"{counted(blank, 'row')} without a group, having no {by}.")
        if options["missing"] == "ignore" and not enough.all():
            few = listed([str(key) for key, own in zip(keys, enough, strict=True) if not own])
            self.notes.append(f"No groups in {few}, where there are fewer than {groups} rows.")
            places = np.where(enough[places], places, -1)
        column = pa.chunked_array([pa.array(keys).take(pa.array(places, mask=places < 0))])
        settings = settings_for(loaded, options | {"client": None})
        settings |= place_settings(loaded, options["metric"], options["scale"])
        del settings["memory_limit"], settings["scratch"]
        with contextlib.redirect_stdout(sys.stderr):
            each = cluster_each(
                loaded.rows, groups, by=column, generator=options["seed"], **settings
            )
        self._group_ids, self._distances = each.group_ids, np.full(len(places), np.nan)
        self._traits, values = (
            {key: Traits(own) for key, own in each.items()},
            rows_in(loaded.rows.values),
        )
        for key, rows in zip(keys, by_key, strict=True):
            if key in each:
                own = each[key].predictor.for_matrices()
                self._distances[rows] = distances_to_groups(
                    own, values[rows], self._group_ids[rows]
                )

    def grouped(self) -> Iterator[Grouped]:
        stop = 0
        for clean in self._loaded.table:
            rows = slice(stop, stop := stop + clean.count)
            yield clean, self._group_ids[rows], self._distances[rows]

    def sheet(self) -> dict[str, list[Any]]:
        parts = [(key, summary_columns(traits)) for key, traits in self._traits.items()]
        columns = {f"by {self._by}": [key for key, own in parts for _ in own["group"]]}
        for name in dict.fromkeys(name for _, own in parts for name in own):
            columns[name] = [
                cell for _, own in parts for cell in own.get(name, [None] * len(own["group"]))
            ]
        return columns

    def as_text(self, width: int) -> str:
        summaries = [traits.summary for traits in self._traits.values()]
        lines = [
            *reading_lines(self._loaded),
            f"Each of the {counted(len(summaries), 'value')} of {self._by} has groups of its own, "
            "so a number means something else in each.",
            *scale_lines(*summaries),
            *self.notes,
        ]
        largest = sorted(self._traits, key=lambda key: -self._traits[key].summary.sizes.sum())
        grids = [self._grid(key) for key in self._traits if key in largest[:_MOST_SHOWN]]
        if len(largest) > _MOST_SHOWN:
            grids.append(Grid(f"These are the {_MOST_SHOWN} largest; --json has all.", []))
        return "\n".join(folded(line, width, 2) for line in lines) + f"\n\n{as_text(grids, width)}"

    def _grid(self, key: Any) -> Grid:
        traits = self._traits[key]
        summary, groups = traits.summary, range(len(traits.summary.sizes))[:_MOST_GROUPS_SHOWN]
        columns = [
            ["group", *map(str, groups)],
            ["size", *(f"{summary.sizes[group]:,}" for group in groups)],
            ["share", *(percent(summary.shares[group]) for group in groups)],
            *(
                [
                    heading(summary.columns[place]),
                    *(traits.figure(group, place) for group in groups),
                ]
                for place in summary.leading_columns(_MOST_COLUMNS_SHOWN)
            ),
            ["what sets it apart", *map(traits.of, groups)],
        ]
        caption = f"{self._by} {key}: {counted(int(summary.sizes.sum()), 'row')}."
        return Grid(caption, columns, [len(columns) - 1])

    def as_json(self) -> dict[str, Any]:
        fits = [
            {
                "value": key if isinstance(key, int | float | str) else str(key),
                "sizes": traits.summary.sizes,
                "shares": traits.summary.shares,
                "means": traits.summary.means,
                "traits": [traits.of(group) for group in range(len(traits.summary.sizes))],
                "inertia": traits.summary.inertia,
                "variance_explained": traits.summary.variance_explained,
            }
            for key, traits in self._traits.items()
        ]
        loaded = self._loaded
        return as_plain(
            {
                "rows": loaded.outline.count,
                "ungrouped_rows": int((self._group_ids < 0).sum()),
                "columns": loaded.rows.schema.columns,
                "left_out": loaded.choice.left_out,
                "by": self._by,
                "fits": fits,
                "notes": self.notes,
            }
        )
