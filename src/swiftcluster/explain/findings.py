"""What a fit found in a table, in words and as plain data."""

import functools
import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from swiftcluster.data.coding import Recoder
from swiftcluster.data.loading import Loaded
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.schema import EncodedRows
from swiftcluster.explain.display import as_text, brief, folded, group_labels
from swiftcluster.explain.outliers import (
    first_row_in,
)
from swiftcluster.explain.summary import Summary
from swiftcluster.explain.traits import Traits
from swiftcluster.formats.cleaning.columns import ColumnChoice
from swiftcluster.formats.writing import Grouped
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import HeldArray, rows_from, rows_in
from swiftcluster.wording import counted, listed, shortened

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering
    from swiftcluster.explain.prediction import Prediction
    from swiftcluster.explain.profile import Profile
    from swiftcluster.explain.rules import Rules
    from swiftcluster.explain.stability import Stability

_MOST_COLUMNS_SHOWN = 40
# What keeps the text to a screenful or two.
_MOST_GROUPS, _FIRST_GROUPS, _MOST_TABLE_LINES, _MOST_NOTES, _MOST_OUTLYING = 20, 10, 64, 12, 5
_CELLS_AT_ONCE = 1 << 22
_DOMINANT = 0.95  # Of the variance.
_CHOSEN = "excluded", "not asked for", "weights", "beside a vector column", "from an earlier run"
_NO_MEASURES = "identifier", "row counter", "stored index"


class Findings:
    """A clustering with a table's rows. Whoever has them adds `stability` and `profile`."""

    stability: "Stability | None" = None
    profile: "Profile | None" = None
    tells_rules = False  # Whether the text and the plain data have them, as the report does.

    def __init__(
        self,
        loaded: Loaded,
        clustering: "Clustering",
        selection: Any = None,
        scale_given: bool = True,
        prediction: "Prediction | None" = None,
    ) -> None:
        """`selection` is the `Choice`, if k was automatic. The rows are the fit's own, unless they
        come from a `prediction`."""
        self.table, self.rows, self.choice, self.outline = self.loaded = loaded
        outline, self.clustering, self.selection = self.outline, clustering, selection
        self.prediction, self.notes = prediction, outline.notes
        self.group_ids = prediction.sample.columns()[1] if prediction else clustering.group_ids
        self.traits = Traits(
            clustering, None if prediction else self.rows, outline.rows_with_gaps > 0
        )
        self.summary, self.outlying = self.traits.summary, self.traits.outlying
        self.ungrouped = outline.count - int((prediction or clustering).sizes.sum())
        if self.ungrouped:
            first = outline.place(first_row_in(-1, self.group_ids))
            lacking = "no direction" if self.summary.metric == "cosine" else "nothing to measure"
            self.notes.append(
                f"{counted(self.ungrouped, 'row')} without a group, having {lacking} "
                f"({'the first is ' * (self.ungrouped > 1)}{first})."
            )
        if len(self.outlying) and not prediction:
            self.notes.append(self._outlying_note())
        variances = np.nan_to_num(self.summary.deviations) ** 2
        unscaled = self.summary.scale == "none" and not scale_given and len(variances) > 1
        if unscaled and not self.summary.globe and variances.max() > _DOMINANT * variances.sum():
            self.notes.append(
                f"{shortened(self.summary.columns[variances.argmax()], 40)} has nearly all the "
                "variance, and so decides the groups; if the columns have different units, use "
                "--scale standard."
            )

    @classmethod
    def of_table(cls, clustering: "Clustering", data: Any) -> Self:
        """For any table that fits in memory, whether or not it is the fit's."""
        prediction = clustering._reading(data, sample=math.inf)
        if prediction.table.large:
            raise ValueError("the table is above the memory limit; pass a sample of it")
        schema, found = clustering.predictor.preparation.schema, prediction.matcher.columns
        rows = EncodedRows(schema, HeldArray(prediction.finished().sample.columns()[0]))
        if not prediction.sizes.any():
            raise ValueError("no row of the table has a group")
        labels = [found[name] for name in schema.categories or ()]
        choice = ColumnChoice([*dict.fromkeys(found.values())], labels, {})
        loaded = Loaded(prediction.table, rows, choice, prediction.outline)
        return cls(loaded, clustering, prediction=prediction)

    def add_profile(self, columns: Sequence[str]) -> None:
        from swiftcluster.explain.profile import Profile

        if columns:
            coding = self.rows.schema.coding
            recoder = self.prediction.matcher.recoder if self.prediction else Recoder(coding)
            self.profile = Profile(self.clustering, self.table, self.grouped(), recoder, columns)

    @functools.cached_property
    def rules(self) -> "Rules":
        from swiftcluster.explain.reservoir import Reservoir
        from swiftcluster.explain.rules import Rules, rows_for_rules

        schema, values = self.rows.schema, self.rows.values
        sample, step = Reservoir(rows_for_rules(schema)), max(1, _CELLS_AT_ONCE // schema.width)
        for start in range(0, values.count, step):
            rows = rows_in(values, start, start + step)
            sample.add(rows, rows_in(HeldArray(self.group_ids), start, start + step).ravel())
        rows, group_ids = sample.columns()
        return Rules(rows, group_ids, schema, len(self.summary.sizes), self.summary.names)

    def sheet(self) -> dict[str, list[Any]]:
        from swiftcluster.explain.sheet import summary_columns

        return summary_columns(self.traits, self.stability, self.profile)

    def _outlying_note(self) -> str:
        sizes, count = self.clustering.sizes.tolist(), len(self.outlying)
        named = [
            f"Group {group} is just {counted(sizes[group], 'outlying row')} "
            f"({'the first is ' * (sizes[group] > 1)}"
            f"{self.outline.place(first_row_in(group, self.group_ids))})."
            for group in self.outlying[:_MOST_OUTLYING].tolist()
        ]
        if count > len(named):
            named.append(f"The same goes for {counted(count - len(named), 'more group')}.")
        remedy = "if they are mistakes, mend or remove such rows" + ", or raise -k" * (
            not self.selection
        )
        return (
            f"{' '.join(named)} That takes up {count:,} of the {len(sizes):,} groups; {remedy}. "
            '"High" and "low" are judged without them.'
        )

    def assignments(self, start: int, stop: int) -> tuple[Array, Array]:
        """The groups of a run of rows, and each row's distance to its group's centre."""
        values, predictor = self.rows.values, self.clustering.predictor.for_matrices()
        groups = rows_from(HeldArray(self.group_ids), start, stop).ravel()
        distances, step = np.empty(len(groups)), max(1, _CELLS_AT_ONCE // values.columns)
        for at in range(0, len(groups), step):
            rows, own = (
                rows_in(values, start + at, min(start + at + step, stop)),
                slice(at, at + step),
            )
            distances[own] = distances_to_groups(predictor, rows, groups[own], start + at)
        return groups, distances

    def grouped(self) -> Iterator[Grouped]:
        """The table's batches, with their rows' groups and distances."""
        stop = 0
        for clean in self.table:
            self.table.check()
            start, stop = stop, stop + clean.count
            yield clean, *self.assignments(start, stop)

    def preface(self, most_notes: int | None = None) -> list[str]:
        """What was read, and what was done with it."""
        lines = reading_lines(self.loaded)
        lines += [self._on_places()] if self.summary.globe else []
        lines += scale_lines(self.summary)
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
        count, all_columns = len(self.clustering.sizes), len(self.summary.columns)
        groups = count if count <= _MOST_GROUPS else _FIRST_GROUPS
        for columns in range(min(all_columns, _MOST_COLUMNS_SHOWN), 0, -1):
            tables = self.summary.to_text(groups, columns, width)
            if tables.count("\n") < _MOST_TABLE_LINES:
                break
        labels = group_labels(self.summary.names, groups)
        widest = max(5, *map(len, labels))
        labels = [
            label.ljust(widest) if self.summary.names else label.rjust(widest) for label in labels
        ]
        traits = [
            folded(f"{label}  {self.traits.of(group)}", width, widest + 2)
            for group, label in enumerate(labels)
        ]
        by_count = self.selection.stability_grids() if self.selection else []
        parts = [
            "\n".join(folded(line, width, 2) for line in self.preface(_MOST_NOTES)),
            *[as_text(by_count, width)] * bool(by_count),
            tables,
            "\n".join(["What sets each group apart:", *traits]),
        ]
        parts += [as_text(self.profile.column_grids(), width)] if self.profile else []
        parts += [self.rules.to_text(width)] if self.tells_rules else []
        parts += [self.stability.to_text(width)] if self.stability else []
        if groups < count or columns < all_columns:
            parts.append(
                folded("--json has every group and column, and --report shows more.", width)
            )
        return "\n\n".join(parts)

    def as_json(self) -> dict[str, Any]:
        clustering, summary = self.clustering, self.summary
        figures: dict[str, Any] = {
            "rows": self.outline.count,
            "ungrouped_rows": self.ungrouped,
            "columns": summary.columns,
            "left_out": self.choice.left_out,
            "scale": summary.scale,
            "metric": summary.metric,
            "groups": len(clustering.sizes),
            "names": clustering.names,
            "sizes": clustering.sizes,
            "weights": summary.weights,
            "shares": summary.shares,
            "spreads": summary.spreads,
            "means": clustering.means,
            "overall_means": summary.overall_means,
            "long_tailed": [
                summary.columns[place] for place in np.flatnonzero(summary.long_tailed)
            ],
            "medians": summary.medians if summary.long_tailed.any() else None,
            "traits": [self.traits.of(group) for group in range(len(clustering.sizes))],
            "inertia": clustering.inertia,
            "variance_explained": summary.variance_explained,
            "column_variance_explained": summary.column_variance_explained,
            "iterations": clustering.iterations,
            "stop_reason": clustering.stop_reason,
            "notes": [*unused_warning(self.choice), *self.notes],
        }
        if selection := self.selection:
            figures["choice"] = {
                "clear": bool(selection.clear),
                "explanation": selection.explanation,
                "scores": [score._asdict() for score in selection.scores],
            }
            if selection.stability:
                by_count = selection.stability.items()
                figures["choice"]["stability"] = {str(k): own.jaccard for k, own in by_count}
        if stability := self.stability:
            figures["stability"] = {"jaccard": stability.jaccard, "verdicts": stability.verdicts}
        if self.tells_rules:
            rules = [rule._asdict() for rule in self.rules]
            figures["rules"] = {"agreement": self.rules.agreement, "rules": rules}
        if profile := self.profile:
            names = "medians", "means", "shares_of_total", "commonest", "skipped"
            figures["profile"] = {name: getattr(profile, name) for name in names}
        return as_plain(figures)


def distances_to_groups(predictor: Predictor, rows: Array, groups: Array, start: int = 0) -> Array:
    """Each row's distance to its group's centre, which size limits can make not the nearest."""
    nearest, distances = predictor.own_distances(rows, start)
    moved, few = np.flatnonzero(nearest != groups), max(1, _CELLS_AT_ONCE // len(predictor.centers))
    for some in (moved[first : first + few] for first in range(0, len(moved), few)):
        distances[some] = predictor.distances(rows[some])[np.arange(len(some)), groups[some]]
    return distances


def unused_warning(choice: ColumnChoice) -> list[str]:
    """A line, if most columns that might measure something were left out without being asked."""
    reasons = [why for why in choice.left_out.values() if why not in _CHOSEN + _NO_MEASURES]
    if len(reasons) <= len(choice.used):
        return []
    return [
        f"Most columns were left out: the groups rest on just {len(choice.used):,} of "
        f"{len(choice.used) + len(choice.left_out):,}. To use columns of words, see --ordered and "
        "--categorical."
    ]


def reading_lines(loaded: Loaded) -> list[str]:
    """Which rows and columns were used."""
    first, choice, outline = loaded.table.first.batch, loaded.choice, loaded.outline
    sources = listed([PurePath(source).name for source in outline.sources], 3)
    unnamed = ", with no header" * bool(not first.named and first.delimiter)
    used = [f"{name} (one-hot)" if name in choice.categorical else name for name in choice.used]
    most = _MOST_COLUMNS_SHOWN if len(used) <= _MOST_COLUMNS_SHOWN else 8
    lines = [
        *unused_warning(choice),
        f"Read {counted(outline.count, 'row')} from {sources}{unnamed}.",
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
    return lines


def scale_lines(*summaries: Summary) -> list[str]:
    """Of one or more fits of the same columns."""
    if summaries[0].metric == "geographic":
        return []
    if summaries[0].scale == "none":
        return ["Numbers are used as they are, not standardised (see --scale)."]
    logged = np.flatnonzero(np.any([summary.long_tailed for summary in summaries], 0))
    if not len(logged):
        return ["Columns are standardised (see --scale); means are in the original units."]
    names = listed([summaries[0].columns[place] for place in logged], 20)
    return [
        f"Columns are standardised, after a logarithm of those with a long tail: {names} "
        "(see --scale). Means and medians are in the original units."
    ]


def as_plain(value: Any) -> Any:
    """With only what JSON can hold: an undefined figure is None."""
    if isinstance(value, dict):
        return {key: as_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(each) for each in value]
    if isinstance(value, np.ndarray | np.number | float):
        return np.where(np.isfinite(value), np.asarray(value, object), np.array(None)).tolist()
    return value
