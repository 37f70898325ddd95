"""`Drift`: a table's shares and columns beside those of the fit."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swiftcluster.data.quantiles import LEVELS, quantiles, sample_size
from swiftcluster.explain.display import Grid, Printed, brief, group_labels, heading, percent
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, quoted

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

# A change is reported if it is this large, and also more than chance would explain. The first is
# the part of the rows that has crossed one of the fit's quantiles: Kolmogorov and Smirnov's figure.
_CROSSED, _MORE_GAPS, _SHARE_MOVED = 0.15, 0.15, 0.1
_FALSE_ALARMS = 0.002  # A bound on their chance, over all columns and groups.
_MEAN_MOVED, _DEVIATION_RATIO, _FEWEST_FOR_DEVIATION = 0.4, 8, 20  # Where quantiles cannot tell.
_MOST_SHOWN, _MOST_NOTES = 40, 6
_QUARTILES = [4, 9, 14]  # Among the `LEVELS`.


class _Column(NamedTuple):
    """The gaps, and then the median and interquartile range, or else the mean and deviation."""

    gaps: float
    middle: float
    spread: float


class Drift(Printed):
    """It prints as tables, with a sentence on each change.

    Attributes:
        drifted: Whether any column, or any group's share of the rows, has changed.
        columns: For each column that has changed, how.
        shares: Each group's share of the table's rows.
        fitted_shares: The same in the fit.
        notes: A sentence on each change.
    """

    def __init__(self, clustering: "Clustering", sample: Array, sizes: Array, alike: bool) -> None:
        """`sample` has encoded rows of the table, and `sizes` its rows in each group.

        Shares are judged only if rows were assigned `alike`, with any limits' prices.
        """
        schema, figures = clustering.predictor.preparation.schema, clustering._column_figures()
        names = schema.columns or tuple(map(str, range(schema.width)))
        self._labels, self._rows = group_labels(clustering.names, len(sizes)), int(sizes.sum())
        fitted_rows = int(clustering.sizes.sum())
        self.shares, self.fitted_shares = sizes / max(self._rows, 1), clustering.sizes / fitted_rows
        self._tests, self._known = (
            schema.width + len(sizes),
            min(fitted_rows, sample_size(schema.width)),
        )
        self._lines: dict[str, tuple[_Column, _Column]] = {}
        self.columns: dict[str, str] = {}
        self._figures, self._weight = figures, clustering.total_weight
        origins, one_hot = schema.origins or names, schema.one_hot
        for place, column in enumerate(
            np.array(sample.T, np.float64, order="C") if figures else ()
        ):
            then, now, change = self._compared(place, column, one_hot[place])
            self._lines[names[place]] = then, now
            if change and one_hot[place] and "empty" not in change:
                change = f"{change} ({quoted(names[place].removeprefix(f'{origins[place]}='))})"
            if change:
                self.columns.setdefault(origins[place], change)
        notes = [f"Column {quoted(name)} {change}." for name, change in self.columns.items()]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES - 1 :] = [
                f"{len(notes) - _MOST_NOTES + 1:,} more columns have changed."
            ]
        moves = np.abs(self.shares - self.fitted_shares)
        if alike and self._rows and moves.max() > max(_SHARE_MOVED, self._chance(self._rows)):
            group = int(moves.argmax())
            notes.append(
                f"Group {self._labels[group]} has {self.shares[group]:.0%} of the rows, and had "
                f"{self.fitted_shares[group]:.0%} in the fit."
            )
        self.notes, self.drifted = notes, bool(notes)

    def _chance(self, rows: int) -> float:
        """How far a share may move by chance alone: Hoeffding's bound, for two samples."""
        return math.sqrt(
            math.log(2 * self._tests / _FALSE_ALARMS) / 2 * (1 / rows + 1 / self._known)
        )

    def _compared(self, place: int, column: Array, one_hot: bool) -> tuple[_Column, _Column, str]:
        assert self._figures is not None
        overall, known = self._figures.overall, self._figures.quantiles
        values = np.sort(column[~np.isnan(column)])
        gaps = max(0.0, 1 - overall.weights[place] / self._weight), 1 - len(values) / len(column)
        deviation = math.sqrt(overall.squares[place] / (overall.weights[place] or 1))
        then = _Column(gaps[0], overall.means[place], deviation)
        now = _Column(gaps[1], *((values.mean(), values.std()) if len(values) else (np.nan,) * 2))
        changed, middle = False, "mean"
        if known is not None and len(values):
            edges = known[:, place]
            below, up_to = (
                values.searchsorted(edges, side) / len(values) for side in ("left", "right")
            )
            crossed = max((below - LEVELS).max(), (LEVELS - up_to).max())
            changed = crossed > max(_CROSSED, self._chance(len(values)))
        if known is None or known[0, place] == known[-1, place]:
            changed = changed or (
                bool(len(values)) and _moments_differ(then, now, len(values), one_hot)
            )
        elif not one_hot and known[_QUARTILES[0], place] < known[_QUARTILES[2], place]:
            then, now = (
                _Column(share, quartiles[1], quartiles[2] - quartiles[0])
                for share, quartiles in zip(
                    gaps,
                    [known[_QUARTILES, place], quantiles(values, None, LEVELS[_QUARTILES])],
                    strict=True,
                )
            )
            middle = "median"
        if now.gaps - then.gaps > max(_MORE_GAPS, self._chance(len(column))):
            where = f" in {now.gaps:.0%} of the rows" * bool(len(values))
            return then, now, f"is empty{where}, against {then.gaps:.0%} of the rows in the fit"
        if changed and one_hot:
            return then, now, f"has a category that went from {then.middle:.0%} to {now.middle:.0%}"
        return then, now, _in_words(then, now, middle) if changed else ""

    def grids(self) -> list[Grid]:
        verdict = "have drifted from" if self.drifted else "show no drift from"
        groups = np.sort(np.argsort(-abs(self.shares - self.fitted_shares))[:_MOST_SHOWN])
        of_groups = [
            ["group", *(self._labels[group] for group in groups)],
            ["share in the fit", *map(percent, self.fitted_shares[groups])],
            ["now", *map(percent, self.shares[groups])],
        ]
        shown = sorted(self._lines, key=lambda name: name not in self.columns)[:_MOST_SHOWN]
        lines = [
            [
                heading(name),
                brief(then.middle),
                brief(now.middle),
                percent(then.gaps),
                percent(now.gaps),
            ]
            for name in shown
            for then, now in [self._lines[name]]
        ]
        head = ["column", "typical in the fit", "now", "empty in the fit", "now"]
        return [
            Grid(f"The table's {counted(self._rows, 'grouped row')} {verdict} the fit.", []),
            *(Grid(note, []) for note in self.notes),
            Grid("", of_groups, [0]),
            Grid("", [list(column) for column in zip(head, *lines, strict=True)], [0]),
        ]


def _moments_differ(then: _Column, now: _Column, rows: int, one_hot: bool) -> bool:
    """For a model with no quantiles, and for a column that nearly always has one value."""
    unit = 0.5 if one_hot else then.spread
    moved = abs(now.middle - then.middle) - 1e-6 * abs(then.middle)
    if moved > unit * (_MEAN_MOVED + 5 / math.sqrt(rows)):
        return True
    narrow, wide = sorted([then.spread, now.spread])
    telling = not one_hot and rows >= _FEWEST_FOR_DEVIATION and narrow > 1e-6 * abs(then.middle)
    return telling and wide > _DEVIATION_RATIO * narrow


def _in_words(then: _Column, now: _Column, middle: str) -> str:
    figures = f"({middle} {brief(now.middle)}, was {brief(then.middle)})"
    factor = now.spread / then.spread if then.spread else 1
    if not now.spread and then.spread:
        return f"now has mostly one value {figures}"
    if 2 / 3 < factor < 1.5:
        if abs(now.middle - then.middle) < 0.1 * then.spread:
            return f"is spread differently than in the fit {figures}"
        return f"has shifted {'up' if now.middle > then.middle else 'down'} since the fit {figures}"
    times = brief(float(f"{max(factor, 1 / factor):.2g}"))
    if abs(now.middle - factor * then.middle) <= 0.3 * max(abs(now.middle), now.spread):
        size = "larger" if factor > 1 else "smaller"
        return f"is about {times} times {size} than in the fit {figures}; check its unit"
    return f"spreads {times} times {'more' if factor > 1 else 'less'} than in the fit {figures}"
