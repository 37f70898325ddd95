"""What a fit found in a table, in words and as plain data."""

import functools
import shlex
import textwrap
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.data.loading import Loaded
from swiftcluster.explain.display import brief
from swiftcluster.explain.outliers import (
    first_row_in,
    gaps_by_group,
    moments_without,
    outlying_groups,
)
from swiftcluster.explain.places import place_text
from swiftcluster.formats.writing import Grouped
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import HeldArray, rows_from, rows_in
from swiftcluster.wording import counted, listed, printable, shortened

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

_MOST_COLUMNS_SHOWN = 40
# What keeps the text to a screenful or two.
_MOST_GROUPS, _FIRST_GROUPS, _MOST_TABLE_LINES, _MOST_NOTES, _MOST_OUTLYING = 20, 10, 64, 12, 5
_TRAITS = 3
_NOTABLE, _STRIKING = 0.4, 1.5  # Standard deviations between a group's mean and the overall one.
_CELLS_AT_ONCE = 1 << 22
_DOMINANT = 0.95  # Of the variance.
_ENOUGH_VALUES = 30  # For a trait, where most of a group's rows have none.


class Findings:
    """`selection` is the result of `choose_number_of_groups`, if k was automatic."""

    def __init__(
        self,
        loaded: Loaded,
        clustering: "Clustering",
        selection: Any = None,
        scale_given: bool = True,
    ) -> None:
        self.table, self.rows, self.choice, self.outline = loaded
        outline = self.outline
        self.clustering, self.selection, self.summary = clustering, selection, clustering.summary()
        self.ungrouped = outline.count - int(clustering.sizes.sum())
        self.notes = outline.notes
        if self.ungrouped:
            first = outline.place(first_row_in(-1, clustering.group_ids))
            lacking = "no direction" if self.summary.metric == "cosine" else "nothing to measure"
            self.notes.append(
                f"{counted(self.ungrouped, 'row')} without a group, having {lacking} "
                f"({'the first is ' * (self.ungrouped > 1)}{first})."
            )
        self.outlying = outlying_groups(self.summary)
        if len(self.outlying):
            self.notes.append(self._outlying_note())
        variances = np.nan_to_num(self.summary.deviations) ** 2
        unscaled = self.summary.scale == "none" and not scale_given and len(variances) > 1
        if unscaled and not self.summary.globe and variances.max() > _DOMINANT * variances.sum():
            self.notes.append(
                f"{shortened(self.summary.columns[variances.argmax()], 40)} has nearly all the "
                "variance, and so decides the groups; if the columns have different units, use "
                "--scale standard."
            )

    def _outlying_note(self) -> str:
        sizes, count = self.clustering.sizes.tolist(), len(self.outlying)
        named = [
            f"Group {group} is just {counted(sizes[group], 'outlying row')} "
            f"({'the first is ' * (sizes[group] > 1)}"
            f"{self.outline.place(first_row_in(group, self.clustering.group_ids))})."
            for group in self.outlying[:_MOST_OUTLYING].tolist()
        ]
        if count > len(named):
            named.append(f"The same goes for {counted(count - len(named), 'more group')}.")
        remedy = "mend or remove such rows" + ", or raise -k" * (not self.selection)
        return (
            f"{' '.join(named)} That takes up {count:,} of the {len(sizes):,} groups; {remedy}. "
            '"High" and "low" are judged without them.'
        )

    def assignments(self, start: int, stop: int) -> tuple[Array, Array]:
        """The groups of a run of rows, and each row's distance to its group's centre."""
        clustering, values = self.clustering, self.rows.values
        groups = rows_from(HeldArray(clustering.group_ids), start, stop).ravel()
        distances, predictor = np.empty(len(groups)), clustering.predictor.for_matrices()
        step, few = (max(1, _CELLS_AT_ONCE // n) for n in (values.columns, len(clustering.sizes)))
        for at in range(0, len(groups), step):
            rows = rows_in(values, start + at, min(start + at + step, stop))
            nearest, distances[at : at + step] = predictor.own_distances(rows, start + at)
            moved = np.flatnonzero(nearest != groups[at : at + step])  # By size limits.
            for some in (moved[first : first + few] for first in range(0, len(moved), few)):
                to_all = predictor.distances(rows[some])
                distances[at + some] = to_all[np.arange(len(some)), groups[at + some]]
        return groups, distances

    def grouped(self) -> Iterator[Grouped]:
        """The table's batches, with their rows' groups and distances."""
        stop = 0
        for clean in self.table:
            self.table.check()
            start, stop = stop, stop + clean.count
            yield clean, *self.assignments(start, stop)

    @functools.cached_property
    def _thin(self) -> Array:
        """Where a group's mean rests on too few of its rows to be a trait."""
        sizes = self.clustering.sizes[:, None]
        if not self.outline.rows_with_gaps:
            return np.zeros_like(sizes, bool)
        present = sizes - gaps_by_group(len(sizes), self.clustering.group_ids, self.rows)
        return present < np.minimum(sizes / 2, _ENOUGH_VALUES)

    @functools.cached_property
    def contrasts(self) -> Array:
        """How many standard deviations each group's mean is above the overall one."""
        summary, clustering = self.summary, self.clustering
        middles, units = summary.overall_means, summary.deviations
        if len(self.outlying):  # One wild value can make every other difference look small.
            rest = moments_without(self.outlying, clustering.group_ids, self.rows)
            middles, units = rest.means, np.where(rest.deviations > 0, rest.deviations, units)
        return np.nan_to_num((summary.means - middles) / np.where(units > 0, units, np.nan))

    def traits(self, group: int) -> str:
        """What sets a group apart, in a few words."""
        contrasts = np.where(self._thin[group], 0, self.contrasts[group])
        one_hot = self.clustering.predictor.preparation.schema.one_hot
        # That a category is rare in a group says less than which one is common.
        strengths = np.where(one_hot, contrasts, np.abs(contrasts))
        words, globe = [], list(self.summary.globe or ())
        strengths[globe] = 0
        for place in np.argsort(-strengths, kind="stable")[:_TRAITS]:
            if strengths[place] < _NOTABLE:
                break
            name = shortened(self.summary.columns[place], 40)
            if one_hot[place]:
                words.append(f"{self.summary.means[group, place]:.0%} {name}")
            else:
                very = "very " * bool(strengths[place] >= _STRIKING)
                words.append(f"{very}{'high' if contrasts[place] > 0 else 'low'} {name}")
        if globe and not np.isnan(middle := self.summary.means[group, globe]).any():
            words.append(f"around {place_text(*middle)}")
        return ", ".join(words) or "near the average in every column"

    def preface(self, most_notes: int | None = None) -> list[str]:
        """What was read, and what was done with it."""
        first, choice = self.table.first.batch, self.choice
        sources = listed([PurePath(source).name for source in self.outline.sources], 3)
        unnamed = ", with no header" * bool(not first.named and first.delimiter)
        used = [f"{name} (one-hot)" if name in choice.categorical else name for name in choice.used]
        most = _MOST_COLUMNS_SHOWN if len(used) <= _MOST_COLUMNS_SHOWN else 8
        lines = [
            f"Read {counted(self.outline.count, 'row')} from {sources}{unnamed}.",
            f"Used {counted(len(used), 'column')}: {listed(used, most)}.",
        ]
        by_reason: dict[str, list[str]] = {}
        for name, reason in choice.left_out.items():
            by_reason.setdefault(reason, []).append(name)
        if choice.weights:
            by_reason.pop("weights", None)
            lines.append(f"Rows are weighted by {choice.weights}.")
        if by_reason:
            parts = [f"{listed(names, 20)} ({reason})" for reason, names in by_reason.items()]
            lines.append(f"Left out: {'; '.join(parts)}.")
        if self.summary.globe:
            lines.append(self._on_places())
        if self.summary.scale != "none":
            lines.append("Columns are standardised (see --scale); means are in the original units.")
        elif not self.summary.globe:
            lines.append("Numbers are used as they are, not standardised (see --scale).")
        notes = self.notes
        if most_notes and len(notes) > most_notes:  # Those on the groups come last.
            half = most_notes // 2
            skipped = f"({counted(len(notes) - 2 * half, 'more note')}: see --json or --report.)"
            notes = [*notes[:half], skipped, *notes[-half:]]
        return lines + notes + ([self.selection.explanation] if self.selection else [])

    def _on_places(self) -> str:
        latitude, longitude = (self.summary.columns[at] for at in self.summary.globe or ())
        if self.summary.metric == "geographic":
            return (
                f"{latitude} and {longitude} are latitude and longitude (see --metric). Rows are "
                f"{brief(self.clustering.typical_distance)} km from their centres, as a root mean "
                "square."
            )
        return (
            f"{latitude} and {longitude} count as one feature, a place on the globe. To group by "
            f"place alone, in kilometres, add --columns {shlex.quote(f'{latitude},{longitude}')}."
        )

    def as_text(self, width: int) -> str:
        def folded(line: str, indent: int) -> str:
            return textwrap.fill(
                printable(line),
                max(width, 40),
                subsequent_indent=" " * indent,
                break_on_hyphens=False,
                break_long_words=False,
            )

        count, all_columns = len(self.clustering.sizes), len(self.summary.columns)
        groups = count if count <= _MOST_GROUPS else _FIRST_GROUPS
        for columns in range(min(all_columns, _MOST_COLUMNS_SHOWN), 0, -1):
            tables = self.summary.to_text(groups, columns, width)
            if tables.count("\n") < _MOST_TABLE_LINES:
                break
        traits = [folded(f"{group:>5}  {self.traits(group)}", 7) for group in range(groups)]
        parts = [
            "\n".join(folded(line, 2) for line in self.preface(_MOST_NOTES)),
            tables,
            "\n".join(["What sets each group apart:", *traits]),
        ]
        if groups < count or columns < all_columns:
            parts.append(folded("--json has every group and column, and --report shows more.", 0))
        return "\n\n".join(parts)

    def as_json(self) -> dict[str, Any]:
        clustering, summary = self.clustering, self.summary
        figures = {
            "rows": self.outline.count,
            "ungrouped_rows": self.ungrouped,
            "columns": summary.columns,
            "left_out": self.choice.left_out,
            "scale": summary.scale,
            "metric": summary.metric,
            "groups": len(clustering.sizes),
            "sizes": clustering.sizes,
            "weights": summary.weights,
            "shares": summary.shares,
            "spreads": summary.spreads,
            "means": clustering.means,
            "overall_means": summary.overall_means,
            "traits": [self.traits(group) for group in range(len(clustering.sizes))],
            "inertia": clustering.inertia,
            "variance_explained": summary.variance_explained,
            "column_variance_explained": summary.column_variance_explained,
            "iterations": clustering.iterations,
            "stop_reason": clustering.stop_reason,
            "notes": self.notes,
        }
        if selection := self.selection:
            figures["choice"] = {
                "clear": bool(selection.clear),
                "explanation": selection.explanation,
                "scores": [score._asdict() for score in selection.scores],
            }
        return _plain(figures)


def _plain(value: Any) -> Any:
    """With only what JSON can hold: an undefined figure is None."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray | np.number | float):
        return np.where(np.isfinite(value), np.asarray(value, object), np.array(None)).tolist()
    return value
