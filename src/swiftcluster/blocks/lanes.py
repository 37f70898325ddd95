"""The assigner for narrow tables with few centres, or for one pass. See `kernels.lanes`."""

import numpy as np

from swiftcluster.blocks import direct
from swiftcluster.blocks.codes import code_width, new_codes, new_panels
from swiftcluster.blocks.matrix import UNLIMITED, frame_of, part_size, parts_of, rounded_up, rows_of
from swiftcluster.kernels.lanes import BAND, Lanes, assign_by_lanes, code_centers
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows


def lane_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that one coded row takes."""
    return (0.5 + groups * (code_width(columns, 16) + 4) / 96) * 16 / LANES


class LaneAssigner:
    name = "16-bit scan"

    def __init__(
        self,
        rows: Rows,
        labels: Array,
        centers: Array,
        team: Team,
        *,
        keep: bool,
        earlier: object = None,
    ) -> None:
        """`earlier` is the assigner that this replaces, whose codes may still serve."""
        groups, columns = centers.shape
        self._coded: bool = isinstance(earlier, LaneAssigner) and earlier._coded
        if isinstance(earlier, LaneAssigner) and self._coded:
            codes = earlier._lanes.codes
        else:
            places = rounded_up(rows.count, BAND) if keep else team.threads * BAND
            codes = new_codes(frame_of(rows), places, 16)
        self.allowance = np.full(1, UNLIMITED)
        self._lanes: Lanes = Lanes(
            codes=codes,
            kept=keep,
            panels=new_panels(codes, rounded_up(groups, LANES), 1, team.threads),
            groups=groups,
            by_column=np.empty((columns, groups)),
            close_cost=10 + int(direct.row_cost(columns, groups)),
            allowance=self.allowance,
            labels=labels,
        )
        self._team, self._centers, cost = team, rows_of(centers), lane_cost(columns, groups)
        size = part_size(4 * cost, BAND)  # A whole pass may be brief, and is still to be shared.
        self._code = code_centers.bind(self._lanes, self._centers), parts_of(groups, LANES)
        self._call = assign_by_lanes.bind(rows, self._lanes, 0, size)
        self._parts, self._work = parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        self._centers.exchange("values", centers)
        self._lanes.by_column[...] = centers.T
        self._team.run(*self._code, centers.size)
        self._call[2] = self._coded
        self._team.run(self._call, self._parts, self._work * (1 if self._coded else 2))
        self._coded = bool(self._lanes.kept and (self._coded or self.allowance[0] >= 0))
