"""Dense rows that are about to be split in two. See `kernels.pair`."""

import numpy as np

from swiftcluster.blocks import planner
from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.pair import Pair, add_mileage, assign_to_pair
from swiftcluster.kernels.rows import Rows


class _PairAssigner:
    name = "two centres, with one bound for each row"

    def __init__(self, rows: Rows, labels: Array, centers: Array, team: Team) -> None:
        self._centers, self._team = np.empty(centers.shape), team
        pair = Pair(
            centers=self._centers,
            before=centers.copy(),
            mileage=np.zeros(1),
            due=np.zeros(len(labels)),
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
        self._centers[...] = centers
        self._add_mileage()
        self._team.run(*self._job)


class PairBlock(Block):
    def _plan(self, centers: Array) -> planner.Assigner:
        if len(centers) != 2:
            return super()._plan(centers)
        return _PairAssigner(self.rows, self._labels, centers, self.team)
