"""The assigner for two centres. See `kernels.pair`."""

import numpy as np

from swiftcluster.blocks.matrix import part_size, parts_of, room, rounded_up
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.pair import Pair, add_mileage, assign_to_pair
from swiftcluster.kernels.rows import Rows


class PairAssigner:
    name = "two centres, with one bound for each row"

    def __init__(
        self, rows: Rows, labels: Array, centers: Array, team: Team, *, keep: bool
    ) -> None:
        self._centers, self._team = np.empty(centers.shape), team
        self._keep, self._known = keep, False
        self._pair = pair = Pair(
            centers=self._centers,
            before=centers.copy(),
            mileage=np.zeros(1),
            due=room(rounded_up(rows.count, LANES), np.float64),
            labels=labels,
        )
        cost = 1 + rows.columns / 16
        size = part_size(cost * 2, LANES)
        self._add_mileage = add_mileage.bind(pair, rows.columns)
        self._job = (
            assign_to_pair.bind(rows, pair, size),
            parts_of(rows.count, size),
            rows.count * cost,
        )

    def assign(self, centers: Array) -> None:
        if not self._known:
            self._pair.due.fill(0)
        self._centers[...] = centers
        self._add_mileage()
        self._team.run(*self._job)
        self._known = self._keep
