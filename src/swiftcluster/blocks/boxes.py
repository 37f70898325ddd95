"""The assigner for few columns. See `kernels.boxes`."""

import numpy as np

from swiftcluster.blocks.matrix import frame_of, parts_of, room, rounded_up, rows_of
from swiftcluster.kernels.boxes import Candidates, assign_by_boxes, list_centers
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows
from swiftcluster.kernels.tiles import LEVELS, TRUNK, TRUNK_NODES, Tiles

_LONGEST_SECTION = 1 << 17


class BoxAssigner:
    def __init__(
        self, rows: Rows, labels: Array, groups: int, team: Team, *, digits: int, keep: bool
    ) -> None:
        columns = rows.columns
        # Longer sections sort into smaller boxes; shorter ones share out better and stay in cache.
        longest = min(_LONGEST_SECTION, 8 * TRUNK + 256 * groups) if digits else TRUNK
        sections = rounded_up(parts_of(rows.count, longest), team.threads)
        section = rounded_up(parts_of(rows.count, sections), TRUNK)
        self._sections = parts_of(rows.count, section)
        workers = min(team.threads, self._sections)
        places = section * (self._sections if keep else workers)
        nodes, sorted_places = places // TRUNK * TRUNK_NODES, places if digits else 0
        scratch = workers * section if digits else 0
        self._tiles = Tiles(
            frame=frame_of(rows),
            columns=Constant(columns),
            kept=keep,
            section=section,
            digits=digits,
            values=room(places * columns, np.float32),
            order=room(sorted_places, np.int32),
            boxes=room(nodes * 2 * columns, np.float32),
            scratch=room(scratch * columns, np.float32),
            keys=room(scratch * 2, np.int64),
        )
        lists, entries = 1 + workers * LEVELS, rounded_up(groups, LANES) + LANES
        self._lists = Candidates(
            groups=groups,
            room=entries,
            names=room(lists * entries, np.int32),
            values=room(lists * entries * columns, np.float32),
            owners=room(nodes, np.int32),
            current=room(sorted_places, np.int32),
            labels=labels,
        )
        self.name = "float32 tiles" + (", sorted into boxes" if digits else "")
        self._rows, self._team, self._fresh = rows, team, True

    def assign(self, centers: Array) -> None:
        rows, tiles, lists = self._rows, self._tiles, self._lists
        list_centers(rows_of(centers), tiles, lists)
        call = assign_by_boxes.bind(rows, tiles, lists, centers, self._fresh)
        work = rows.count * (1 + 4 * self._fresh + lists.groups / 64)
        self._team.run(call, self._sections, work)
        self._fresh = not tiles.kept
