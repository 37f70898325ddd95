"""`Stability`: how well each group comes back in refits on resampled rows (Hennig, 2007)."""

import math
from collections.abc import Mapping, Sequence

from swiftcluster.explain.display import Grid, Printed, group_labels
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed

_STABLE, _FAIRLY_STABLE, _WEAK = 0.85, 0.75, 0.6


def verdict_on(jaccard: float) -> str:
    if math.isnan(jaccard):
        return "unknown"
    if (jaccard := round(jaccard, 2)) >= _FAIRLY_STABLE:  # As it is shown.
        return "stable" if jaccard >= _STABLE else "fairly stable"
    return "doubtful" if jaccard >= _WEAK else "unstable"


class Stability(Printed):
    """It prints as a table with a verdict.

    Attributes:
        jaccard: For each group, its mean overlap with its best match in the refits, from 0 to 1:
            the rows that are in both, over those that are in either.
        verdicts: The same in words: "stable", "fairly stable", "doubtful" or "unstable".
        verdict: A sentence or two on all the groups.
        repeats: The number of refits.
        rows: How many rows each of them drew.
    """

    def __init__(
        self, jaccard: Array, repeats: int, rows: int, names: Sequence[str] | None = None
    ) -> None:
        self.jaccard, self.repeats, self.rows, self._names = jaccard, repeats, rows, names
        self.verdicts = [verdict_on(each) for each in jaccard.tolist()]

    @property
    def verdict(self) -> str:
        labels = self._names or [f"group {group}" for group in range(len(self.jaccard))]
        weak = [
            a for a, b in zip(labels, self.verdicts, strict=True) if b in ("doubtful", "unstable")
        ]
        if "unknown" in self.verdicts and not weak:
            return "There are too few distinct rows to tell how stable every group is."
        if not weak:
            return "Every group comes back when the rows are drawn again at random."
        if len(weak) == len(labels):
            return (
                "No group comes back reliably when the rows are drawn again at random: other "
                "divisions fit about as well. Try fewer groups, or other columns."
            )
        return (
            f"When the rows are drawn again at random, {len(labels) - len(weak)} of the "
            f"{len(labels)} groups come back. Do not rely on the borders of {listed(weak, 6)}."
        )

    def grids(self) -> list[Grid]:
        columns = [
            ["group", *group_labels(self._names, len(self.jaccard))],
            ["overlap", *map(_figure, self.jaccard)],
            ["verdict", *self.verdicts],
        ]
        caption = (
            f"Stability: each group's mean overlap (Jaccard) with its best match, in "
            f"{counted(self.repeats, 'refit')} on {counted(self.rows, 'resampled row')}."
        )
        return [Grid(caption, columns, [0, 2] if self._names else [2]), Grid(self.verdict, [])]


def grid_by_count(by_count: Mapping[int, Stability]) -> Grid:
    """A line for each number of groups."""
    weakest = [float(each.jaccard.min()) for each in by_count.values()]
    columns = [
        ["groups", *map(str, by_count)],
        ["average", *(_figure(each.jaccard.mean()) for each in by_count.values())],
        ["weakest", *map(_figure, weakest)],
        ["the weakest is", *map(verdict_on, weakest)],
    ]
    repeats = counted(next(iter(by_count.values())).repeats, "refit")
    return Grid(f"How stable each number of groups is: their overlap in {repeats}.", columns, [3])


def _figure(jaccard: float) -> str:
    return "-" if math.isnan(jaccard) else f"{jaccard:.2f}"
