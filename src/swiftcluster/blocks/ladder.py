"""Stepping to finer numbers when a screen leaves too many close calls."""

from collections.abc import Callable

import numpy as np

from swiftcluster.blocks.bounds import BoundAssigner
from swiftcluster.blocks.boxes import BoxAssigner, ScanAssigner
from swiftcluster.blocks.lanes import LaneAssigner
from swiftcluster.blocks.matrix import distinct_rows
from swiftcluster.blocks.mileage import MileageAssigner, row_cost
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.rows import LARGEST_VALUE, Rows

Screen = BoundAssigner | BoxAssigner | LaneAssigner | ScanAssigner
_LEAST_ALLOWANCE = 20_000
_DEAR_TIES = 5e7  # Cells x centres, above which it pays to look for copies among the centres.


class Ladder:
    """A screen gives up in mid-pass once its close calls have cost what the next rung would.

    So no data takes much longer than measuring every distance does.
    """

    def __init__(
        self,
        rows: Rows,
        groups: int,
        screen: Screen,
        finer: Callable[[], Screen] | None,
        last: Callable[[], MileageAssigner],
    ) -> None:
        self.screen, self.name, self._finer, self._new_last = screen, screen.name, finer, last
        self._last: MileageAssigner | None = None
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
