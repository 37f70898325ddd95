"""The assigners that scan float32 tiles. See `kernels.tiles` and `kernels.boxes`."""

import numpy as np

from swiftcluster.blocks.matrix import (
    UNLIMITED,
    frame_of,
    part_size,
    parts_of,
    room,
    rounded_up,
    rows_of,
)
from swiftcluster.kernels import boxes
from swiftcluster.kernels.frame import Frame
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.rows import Rows
from swiftcluster.kernels.sorting import LEVELS, TRUNK, TRUNK_NODES, Tiles
from swiftcluster.kernels.tiles import TILE, Candidates, assign_by_scan, list_centers

_LONGEST_SECTION = 1 << 17


def scan_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that scanning one row takes."""
    return (0.1 * columns + groups * (2 * columns + 5) / 200) * 16 / LANES


class _CenterLists:
    def __init__(self, frame: Frame, columns: int, gaps: int, centers: Array, lists: int) -> None:
        entries = rounded_up(len(centers), LANES) + LANES
        self.lists = Candidates(
            frame=frame,
            columns=columns,
            gaps=gaps,
            groups=len(centers),
            room=entries,
            names=room(lists * entries, np.int32),
            values=room(lists * entries * columns, np.float32),
            allowance=np.full(1, UNLIMITED),
        )
        self._centers = rows_of(centers)
        self._call = list_centers.bind(self._centers, self.lists)

    def fill(self, centers: Array) -> None:
        self._centers.exchange("values", centers)
        self._call()


class ScanAssigner:
    name = "float32 scan"

    def __init__(self, rows: Rows, labels: Array, centers: Array, team: Team) -> None:
        self._centers = _CenterLists(frame_of(rows), rows.columns, rows.gaps, centers, 1)
        self.allowance, cost = self._centers.lists.allowance, scan_cost(rows.columns, len(centers))
        size = part_size(cost, TILE)
        self._call = assign_by_scan.bind(rows, self._centers.lists, centers, labels, size)
        self._team, self._parts, self._work = team, parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        self._centers.fill(centers)
        self._call[2] = centers
        self._team.run(self._call, self._parts, self._work)


class BoxAssigner:
    name = "float32 scan of sorted boxes"

    def __init__(
        self,
        rows: Rows,
        labels: Array,
        centers: Array,
        team: Team,
        *,
        digits: int,
        keep: bool,
        earlier: object = None,
    ) -> None:
        """`earlier` is the assigner that this replaces, whose tiles may still serve."""
        self._known = boxes.NOTHING
        if isinstance(earlier, BoxAssigner) and earlier._known and earlier._tiles.digits >= digits:
            self._tiles: Tiles = earlier._tiles
            self._known = boxes.BOXES
        else:
            self._tiles = _new_tiles(rows, len(centers), digits, keep, team.threads)
        tiles, self._team = self._tiles, team
        self._sections = parts_of(rows.count, tiles.section)
        self._centers = _CenterLists(
            tiles.frame, tiles.columns, rows.gaps, centers, 1 + team.threads * LEVELS
        )
        self._call = boxes.assign_by_boxes.bind(
            rows, tiles, self._centers.lists, centers, labels, 0
        )
        self._work = rows.count * (3 + len(centers) / 256)
        self.allowance = self._centers.lists.allowance

    def assign(self, centers: Array) -> None:
        self._centers.fill(centers)
        self._call[3], self._call[5] = centers, self._known
        self._team.run(self._call, self._sections, self._work)
        whole = self._tiles.kept and self.allowance[0] >= 0
        self._known = boxes.OWNERS if whole else boxes.NOTHING


def _new_tiles(rows: Rows, groups: int, digits: int, keep: bool, threads: int) -> Tiles:
    # Longer sections sort into smaller boxes; shorter ones share out better and stay in cache.
    longest = min(_LONGEST_SECTION, 8 * TRUNK + 256 * groups)
    sections = rounded_up(parts_of(rows.count, longest), threads)
    section, columns = rounded_up(parts_of(rows.count, sections), TRUNK), rows.columns
    sections = parts_of(rows.count, section)
    workers = min(threads, sections)
    places = section * (sections if keep else workers)
    nodes = places // TRUNK * TRUNK_NODES
    return Tiles(
        frame=frame_of(rows),
        columns=Constant(columns),
        gaps=rows.gaps,
        kept=keep,
        section=section,
        digits=digits,
        values=room(places * columns, np.float32),
        order=room(places, np.int32),
        boxes=room(nodes * 2 * columns, np.float32),
        lacking=room(nodes, np.int32),
        scratch=room(workers * section * columns, np.float32),
        keys=room(workers * section * 2, np.int64),
        owners=room(nodes, np.int32),
        current=room(places, np.int32),
    )
