"""Precision fallback: moving to finer numbers when a screen leaves too many close calls."""

from collections.abc import Callable

import numpy as np

from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.cpu.assign.brute_float32 import Float32Assigner
from swiftcluster.cpu.assign.brute_int16 import Int16Assigner
from swiftcluster.cpu.assign.hamerly import HamerlyAssigner, row_cost
from swiftcluster.cpu.assign.kd_filter import KdFilterAssigner
from swiftcluster.cpu.assign.yinyang.assigner import YinyangAssigner
from swiftcluster.cpu.rows import Rows
from swiftcluster.numeric import Array, distinct_rows

ScreeningAssigner = YinyangAssigner | KdFilterAssigner | Int16Assigner | Float32Assigner
_LEAST_ALLOWANCE = 20_000
_DEAR_TIES = 5e7  # Cells x centres, above which it pays to look for copies among the centres.


class PrecisionFallback:
    """An assigner that tries a screen, then a finer one, then float64.

    A screen gives up in mid-pass once its close calls have cost what the next choice would.
    So no data takes much longer than measuring every distance does.
    """

    def __init__(
        self,
        rows: Rows,
        groups: int,
        screen: ScreeningAssigner,
        finer: Callable[[], ScreeningAssigner] | None,
        last: Callable[[], HamerlyAssigner],
    ) -> None:
        self.screen, self.name, self._finer, self._new_last = screen, screen.name, finer, last
        self._last: HamerlyAssigner | None = None
        self._allowance = _LEAST_ALLOWANCE + int(rows.count * row_cost(rows.columns, groups))
        if finer:  # What recoding the rows would cost. The screen earns more as it scores.
            screen.allowance[0] = _LEAST_ALLOWANCE + rows.count * rows.columns // 4
        self._seeks_copies = rows.count * rows.columns * groups > _DEAR_TIES
        self._rest, self._next_rest = 0, 1  # Passes before the screen is tried again.

    def assign(self, centers: Array) -> None:
        if self._seeks_copies:
            centers, self._seeks_copies = _without_copies(centers)
        while not self._rest:
            if not self._finer:
                self.screen.allowance[0] = self._allowance
            self.screen.assign(centers)
            if self.screen.allowance[0] >= 0:
                self.name, self._last = self.screen.name, None
                return
            if self._finer:
                del self.screen  # Its codes go first.
                self.screen, self._finer = self._finer(), None
            else:  # It may be the centres that are awkward, and only for now.
                self._rest, self._next_rest = self._next_rest, 8 * self._next_rest
                self._last = self._new_last()
        assert self._last
        self._rest, self.name = self._rest - 1, self._last.name
        self._last.assign(centers)


def _without_copies(centers: Array) -> tuple[Array, bool]:
    """Sends later copies of a centre far away: they never win, but tie for all its rows."""
    originals = distinct_rows(centers)
    if len(originals) == len(centers):
        return centers, False  # Once repaired, copies do not come back.
    apart = np.full(centers.shape, 1e6 * LARGEST_VALUE)
    apart[originals] = centers[originals]
    return apart, True
