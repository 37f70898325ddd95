"""What sets each group apart, in words."""

import functools
from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.data.long_tails import logarithms
from swiftcluster.data.schema import EncodedRows
from swiftcluster.explain.display import brief, heading
from swiftcluster.explain.outliers import gaps_by_group, moments_without, outlying_groups
from swiftcluster.explain.places import place_text
from swiftcluster.numeric import Array

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

_TRAITS = 3
_NOTABLE, _STRIKING = 0.4, 1.5  # Standard deviations between a group's mean and the overall one.
_ENOUGH_VALUES = 30  # For a trait, where most of a group's rows have none.
ORDINARY = "near the average in every column"


class Traits:
    """With the fit's own `rows`, outliers and columns of mostly gaps are allowed for."""

    def __init__(
        self, clustering: "Clustering", rows: EncodedRows | None = None, gaps: bool = False
    ) -> None:
        """`gaps` says whether those rows have any."""
        self._clustering, self._rows, self._gaps = clustering, rows, gaps
        self.summary, self._preparation = clustering.summary(), clustering.predictor.preparation
        self.outlying = outlying_groups(self.summary)

    @functools.cached_property
    def typical(self) -> Array:
        """A line for each group and one for all: means, but medians of long-tailed columns."""
        summary = self.summary
        medians = np.vstack([summary.medians, summary.overall_medians])
        return np.where(
            np.isnan(medians), np.vstack([summary.means, summary.overall_means]), medians
        )

    @functools.cached_property
    def _thin(self) -> Array:
        """Where a group's mean rests on too few of its rows to be a trait."""
        sizes = self._clustering.sizes[:, None]
        if not self._gaps or self._rows is None:
            return np.zeros_like(sizes, bool)
        present = sizes - gaps_by_group(len(sizes), self._clustering.group_ids, self._rows)
        return present < np.minimum(sizes / 2, _ENOUGH_VALUES)

    @functools.cached_property
    def contrasts(self) -> Array:
        """How many standard deviations each group is above the whole, on the scale of the fit."""
        summary, preparation = self.summary, self._preparation
        middles, units = summary.overall_means, summary.deviations
        if len(self.outlying) and self._rows:  # One wild value can make all else look small.
            rest = moments_without(self.outlying, self._clustering.group_ids, self._rows)
            middles, units = rest.means, np.where(rest.deviations > 0, rest.deviations, units)
        contrasts = (summary.means - middles) / np.where(units > 0, units, np.nan)
        if summary.long_tailed.any():
            assert preparation.knees is not None
            assert preparation.divisors is not None
            logged = logarithms(self.typical, preparation.knees)
            own = (logged[:-1] - logged[-1]) / preparation.divisors[: len(middles)]
            contrasts = np.where(summary.long_tailed, own, contrasts)
        return np.nan_to_num(contrasts)

    def places(self, group: int) -> list[int]:
        """The few columns in which a group stands out, the most striking first."""
        contrasts = np.where(self._thin[group], 0, self.contrasts[group])
        # That a category is rare in a group says less than which one is common.
        strengths = np.where(self._preparation.schema.one_hot, contrasts, np.abs(contrasts))
        strengths[list(self.summary.globe or ())] = 0
        strongest = np.argsort(-strengths, kind="stable")[:_TRAITS].tolist()
        return [place for place in strongest if strengths[place] >= _NOTABLE]

    def words(self, group: int, place: int) -> str:
        name, contrast = heading(self.summary.columns[place]), self.contrasts[group, place]
        if self._preparation.schema.one_hot[place]:
            return f"{self.summary.means[group, place]:.0%} {name}"
        very = "very " * bool(abs(contrast) >= _STRIKING)
        return f"{very}{'high' if contrast > 0 else 'low'} {name}"

    def figure(self, group: int, place: int) -> str:
        """A typical value as a reader would say it. Group -1 is all the rows."""
        schema, value = self._preparation.schema, self.typical[group, place]
        if np.isnan(value):
            return "-"
        if schema.one_hot[place]:
            return f"{value:.0%}"
        answers = (
            schema.coding.ordered.get(self.summary.columns[place], ()) if schema.coding else ()
        )
        if 1 <= value <= len(answers):
            return f"{heading(answers[round(value) - 1])} ({value:.1f})"
        return brief(value, float(np.ptp(np.nan_to_num(self.typical[:, place], nan=value))))

    def whereabouts(self, group: int) -> list[str]:
        """Where a group lies, if the fit has places."""
        middle = self.summary.means[group, list(self.summary.globe or ())]
        return (
            [f"around {place_text(*middle)}"] if len(middle) and not np.isnan(middle).any() else []
        )

    def of(self, group: int) -> str:
        words = [self.words(group, place) for place in self.places(group)]
        return ", ".join(words + self.whereabouts(group)) or ORDINARY
