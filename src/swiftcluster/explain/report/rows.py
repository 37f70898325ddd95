"""The few rows that a report shows, however many there are."""

from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.data import arrays
from swiftcluster.explain.findings import Findings
from swiftcluster.explain.place_map import MAP_HINT
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import rows_in

_MAP_ROWS, _MAP_CELLS = 6000, 4_000_000
_FEWEST_ON_MAP = 20  # Of each group, so that a small one is not lost in the sample.


class RowMap(NamedTuple):
    points: Array  # n x 2.
    groups: Array
    axes: tuple[str, str]
    explanation: str
    centers: Array | None = None  # If the points are places on the globe.
    knees: tuple[float, float] = (0, 0)  # Of each axis that is logarithmic.


def smallest(values: Array, count: int) -> Array:
    """The places of the `count` smallest values, smallest first."""
    places = (
        np.argpartition(values, count)[:count] if len(values) > count else np.arange(len(values))
    )
    return places[np.lexsort((places, values[places]))]


def gaps(findings: Findings) -> Array:
    """How many values each row lacks."""
    values, counts = findings.rows.values, np.zeros(findings.outline.count, np.int32)
    step = max(1, _MAP_CELLS // values.columns)
    for start in range(0, values.count, step) if findings.outline.rows_with_gaps else ():
        counts[start : start + step] = np.isnan(rows_in(values, start, start + step)).sum(1)
    return counts


def row_map(findings: Findings, by_group: list[Array]) -> RowMap:
    """A sample of rows in a plane: of their own two columns, or of principal components."""
    random, names = np.random.default_rng(0), findings.summary.columns
    total = sum(map(len, by_group))
    share = min(_MAP_ROWS, _MAP_CELLS / len(names)) / total
    counts = [min(len(each), max(_FEWEST_ON_MAP, round(share * len(each)))) for each in by_group]
    drawn = [random.choice(*pair, replace=False) for pair in zip(by_group, counts, strict=True)]
    rows = random.permutation(np.concatenate(drawn))  # So that no group covers another.
    groups, preparation = (
        findings.group_ids[rows],
        findings.clustering.predictor.preparation,
    )
    values = np.concatenate([rows_in(findings.rows.values, row, row + 1) for row in rows.tolist()])
    values = arrays.as_matrix(values)
    which = f"A sample of {len(rows):,} rows" if len(rows) < total else "Every row"
    if globe := preparation.globe:
        places = values[:, list(globe)].astype(np.float64)
        centers = findings.clustering.centers[:, list(globe)]
        return RowMap(places, groups, ("latitude", "longitude"), f"{which}. {MAP_HINT}", centers)
    if len(names) <= 2:
        points = np.where(np.isnan(values), findings.clustering.means[groups], values)
        knees = [0.0, 0.0] if preparation.knees is None else [*preparation.knees.tolist(), 0.0]
        if len(names) == 2:
            return RowMap(
                points,
                groups,
                (names[0], names[1]),
                f"{which}, in its own units.",
                knees=(knees[0], knees[1]),
            )
        points = np.column_stack([points, groups + random.uniform(-0.3, 0.3, len(rows))])
        return RowMap(
            points,
            groups,
            (names[0], "group"),
            f"{which}, spread out by group.",
            knees=(knees[0], 0),
        )
    with Team(1) as team:
        values = preparation.apply(values, team).values.astype(np.float64)
    values = np.where(np.isnan(values), findings.clustering.prepared_centers[groups], values)
    values -= values.mean(0)
    values /= (unit := np.abs(values).max() or 1)
    points, directions = _principal_plane(values, random)
    shown = np.square(points).sum(0) / (np.square(values).sum() or 1)
    first, second = (
        f"mostly {names[np.abs(direction).argmax()]} ({part:.0%} of the variance)"
        for part, direction in zip(shown, directions, strict=True)
    )
    explanation = (
        f"{which}, on the flat view that keeps the most variance ({shown.sum():.0%}). "
        "Groups that overlap here may lie apart in the other directions."
    )
    return RowMap(points * unit, groups, (first, second), explanation)


def _principal_plane(values: Array, random: np.random.Generator) -> tuple[Array, Array]:
    """By subspace iteration, whose cost grows only in step with the number of columns."""
    basis = random.normal(size=(values.shape[1], min(values.shape[1], 12)))
    for _ in range(6):
        basis = np.linalg.qr(values.T @ (values @ basis))[0]
    reduced = values @ basis
    directions = (basis @ np.linalg.eigh(reduced.T @ reduced)[1][:, :-3:-1]).T
    leading = np.take_along_axis(directions, np.abs(directions).argmax(1)[:, None], 1)
    directions *= np.sign(leading)  # So that each axis rises with the column that names it.
    return values @ directions.T, directions
