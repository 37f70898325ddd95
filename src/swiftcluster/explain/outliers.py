"""What would mislead a description: groups of a few outlying rows, and means of a few values."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.data import arrays
from swiftcluster.data.moments import Moments, moments_of
from swiftcluster.data.schema import EncodedRows
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import HeldArray, rows_from

if TYPE_CHECKING:
    from swiftcluster.explain.summary import Summary

FAR = 3  # Times the root mean square distance from rows to their centres.
_FEW_ROWS, _FEW_OF_MANY = 5, 0.001
_SMALL = 0.2  # Of the other groups' average share.
_CELLS_AT_ONCE = 1 << 20


def outlying_groups(summary: "Summary") -> Array:
    """Those that have few rows, are small beside the others, and lie far from all of them."""
    sizes, shares = summary.sizes, summary.shares
    few = (sizes > 0) & (sizes <= max(_FEW_ROWS, _FEW_OF_MANY * sizes.mean()))
    small = few & (shares * (len(sizes) - 1) < _SMALL * (1 - shares))
    spread = np.sqrt(np.average(np.nan_to_num(summary.spreads[~small]) ** 2, 0, shares[~small]))
    return np.flatnonzero(small & (summary.nearest_distances > FAR * spread))


def _runs(group_ids: Array, step: int) -> Iterator[tuple[int, Array]]:
    """A run at a time, since the groups may be in a scratch file."""
    stored = HeldArray(group_ids)
    for start in range(0, stored.count, step):
        yield start, rows_from(stored, start, start + step).ravel()


def first_row_in(group: int, group_ids: Array) -> int:
    runs = _runs(group_ids, _CELLS_AT_ONCE)
    return next(start + int((run == group).argmax()) for start, run in runs if group in run)


def moments_without(groups: Array, group_ids: Array, rows: EncodedRows) -> Moments:
    """From the other rows themselves: subtracting an outlier's part would leave only rounding."""
    total = Moments(*np.zeros((3, rows.schema.width)))
    for start, run in _runs(group_ids, max(1, _CELLS_AT_ONCE // rows.schema.width)):
        stop = start + len(run)
        weights = rows_from(rows.weights, start, stop).ravel() if rows.weights else 1.0
        counted = (run >= 0) & ~np.isin(run, groups)
        values = arrays.as_matrix(rows_from(rows.values, start, stop))
        total += moments_of(values, counted * weights, Team(1))
    return total


def gaps_by_group(count: int, group_ids: Array, rows: EncodedRows) -> Array:
    """How many rows of each group lack a value in each column."""
    width = rows.schema.width
    gaps = np.zeros((count + 1) * width, np.int64)
    for start, run in _runs(group_ids, max(1, _CELLS_AT_ONCE // width)):
        places, columns = np.nonzero(np.isnan(rows_from(rows.values, start, start + len(run))))
        gaps += np.bincount(
            (run[places] + 1).astype(np.int64) * width + columns, minlength=len(gaps)
        )
    return gaps.reshape(-1, width)[1:]
