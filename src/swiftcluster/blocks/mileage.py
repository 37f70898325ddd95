"""The assigner that measures in float64, and only the rows that are due. See `kernels.mileage`."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.mileage import Odometer, add_mileage, assign_when_due
from swiftcluster.kernels.rows import Rows

FEW_GROUPS = 4  # Too few to repay transposing the rows, or coding wide ones.


def row_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that one row takes."""
    return (columns / 4 + groups * (0.15 + columns / 48)) * 16 / LANES


class MileageAssigner:
    name = "float64, with one bound for each row"

    def __init__(
        self, rows: Rows, labels: Array, centers: Array, team: Team, *, keep: bool
    ) -> None:
        self._team, self._keep, self._known = team, keep, False
        tile_room = (rows.columns + 16) * DOUBLE_LANES  # Workers share no cache line.
        self._odometer = odometer = Odometer(
            groups=Constant(len(centers)) if len(centers) <= FEW_GROUPS else len(centers),
            step=Constant(2 if len(centers) <= FEW_GROUPS else DOUBLE_LANES),
            tiles=room(team.threads * tile_room, np.float64),
            tile_room=tile_room,
            centers=centers,
            by_column=np.empty(centers.shape[::-1]),
            mileage=np.zeros(1),
            due=room(rounded_up(rows.count, LANES), np.float64),
            labels=labels,
        )
        cost = 1 + row_cost(rows.columns, len(centers))
        size = part_size(cost / 2, LANES)
        self._add_mileage = add_mileage.bind(odometer, centers, rows.columns)
        call = assign_when_due.bind(rows, odometer, size)
        self._job = call, parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        if not self._known:
            self._odometer.due.fill(0)
        self._add_mileage[1] = self._odometer.centers
        self._odometer.exchange("centers", centers)
        self._odometer.by_column[...] = centers.T
        self._add_mileage()
        self._team.run(*self._job)
        self._known = self._keep
