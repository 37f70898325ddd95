"""Groups that are just a few outlying rows, and what the table looks like without them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.data.moments import Moments, moments_of
from swiftcluster.data.schema import Schema
from swiftcluster.numeric import Array
from swiftcluster.sources.stored import HeldArray, rows_from
from swiftcluster.tables.features import Features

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


def moments_without(groups: Array, group_ids: Array, features: Features, schema: Schema) -> Moments:
    """From the other rows themselves: subtracting an outlier's part would leave only rounding."""
    total = Moments(*np.zeros((3, schema.width)))
    for start, run in _runs(group_ids, max(1, _CELLS_AT_ONCE // schema.width)):
        data, weights = features.between(start, start + len(run))
        counted = (run >= 0) & ~np.isin(run, groups)
        weights = counted * (1.0 if weights is None else weights.ravel())
        total += moments_of(schema.matrix(data, 1), weights, Team(1))
    return total
