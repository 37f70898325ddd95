"""Labelling new rows by finished centres."""

import functools
from typing import Any

import numpy as np

from swiftcluster.compiler.team import Team
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.assign import exact
from swiftcluster.cpu.assign.exact import assign_exactly
from swiftcluster.cpu.assign.few_centers import label_rows
from swiftcluster.cpu.opening import open_block
from swiftcluster.cpu.rows import rows_of
from swiftcluster.numeric import Array

_BRIEF = 20_000  # Nanoseconds of work for which even a team and a block are too much to set up.
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_FEW_ROWS = 8  # Of any width, they take less than laying out the centres.


class Nearest:
    """Centres with their order in ties: of two equally near, the earlier in `tie_order` wins."""

    def __init__(self, centers: Array, tie_order: Array) -> None:
        self._centers, self._numbers = centers.take(tie_order, 0), tie_order

    @functools.cached_property
    def _by_column(self) -> Array:
        return np.ascontiguousarray(self._centers.T)

    def labels(self, values: Any, threads: int | None, gaps: Array | None = None) -> Array:
        (groups, columns), count = self._centers.shape, values.shape[0]
        brief = count <= 2 or count * exact.row_cost(columns, groups) <= _BRIEF
        if not brief or not isinstance(values, np.ndarray):
            with Team(threads) as team:
                return open_block(values, None, team, gaps=gaps, once=True).final_labels(
                    self._centers, self._numbers
                )
        rows, labels = rows_of(values, gaps is not None), np.empty(count, np.int32)
        assign_exactly(rows, self._by_column, groups, labels, count)
        if rows.unusable[0]:
            raise UnusableValueError
        return self._numbers[labels]

    def ranked(
        self,
        values: Any,
        count: int,
        threads: int | None,
        gaps: Array | None = None,
        prices: Array | None = None,
    ) -> tuple[Array, Array]:
        """Each row's `count` nearest groups and its squared distances to them, nearest first.

        With `prices`, the order is by squared distance plus the group's price.
        """
        from swiftcluster.cpu.assign.k_nearest import KNearest

        with Team(threads) as team:
            block = open_block(values, None, team, gaps=gaps, once=True)
            finder = KNearest(block.exact_assigner(), len(self._centers), count, keep=False)
            ids, squares = finder.find(
                self._centers, None if prices is None else prices[self._numbers]
            )
        block.check()
        return self._numbers[ids], squares


def few_labels(values: Any, centers: Array) -> Array | None:
    """For centres that may change between calls. None if there are rows enough to repay a block."""
    (groups, columns), count = centers.shape, values.shape[0]
    if not isinstance(values, np.ndarray) or centers.dtype not in _FLOATS:
        return None
    if count > _FEW_ROWS and count * groups * (4 + columns / 8) > _BRIEF:
        return None
    rows, labels = rows_of(np.ascontiguousarray(values, np.float64)), np.empty(count, np.int32)
    label_rows(rows, centers, groups, labels)
    if rows.unusable[0]:
        raise UnusableValueError
    return labels
