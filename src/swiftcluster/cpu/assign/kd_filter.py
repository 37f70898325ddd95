"""The filtering algorithm of Kanungo et al. (2002), for few columns.

Rows are sorted into nested boxes. Each box narrows its parent's list of candidate centres, and a
box left with one is settled without reading its rows. Other tiles are scanned in float32, and close
calls go to the definition.
"""

from swiftcluster.compiler.language import Kernel, inline
from swiftcluster.compiler.simd import (
    atomic_load,
    floats,
    ints,
    lane_numbers,
    load,
    local,
    local_ints,
    lowest_bit,
    mask_bits,
    multiply_add,
    root,
    select,
    smallest,
    store,
    store_chosen,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.assign.brute_float32 import (
    FAR,
    SLACK,
    TILE,
    Candidates,
    CenterLists,
    blur,
    can_afford,
    decide,
    scan,
)
from swiftcluster.cpu.assign.z_order import (
    FAN_BITS,
    LEVELS,
    Section,
    Tiles,
    arrange,
    new_tiles,
    node_at,
)
from swiftcluster.cpu.layouts import FEW, ONE_COLUMN, PIXELS, PLAIN, WITH_GAPS
from swiftcluster.cpu.rows import INFINITY, Rows
from swiftcluster.numeric import Array, parts_of

MOST_BOX_COLUMNS = 8
_LISTS = LEVELS + 1
# What earlier passes left.
NOTHING, BOXES, OWNERS = range(3)


@inline
def _margin(tiles: Tiles, node: int) -> float:
    box, longest = node * 2 * tiles.columns, 0.0
    for column in range(tiles.columns):
        low, high = tiles.boxes[box + column], tiles.boxes[box + tiles.columns + column]
        longest += max(max(-low, high), 0.0)
    return blur(longest)


@inline
def _narrow(tiles: Tiles, lists: Candidates, node: int, parent: int, count: int, child: int) -> int:
    """Copies the centres that could win a row of the box from one list to another."""
    columns, room, box = tiles.columns, lists.room, node * 2 * tiles.columns
    middles = local(floats(0, LANES), MOST_BOX_COLUMNS)
    sides = local(floats(0, LANES), MOST_BOX_COLUMNS)
    diagonal, lacking = floats(0, LANES), tiles.lacking[node] if tiles.gaps else 0
    margin = _margin(tiles, node)
    for column in range(columns):
        low = floats(tiles.boxes[box + column], LANES)
        high = floats(tiles.boxes[box + columns + column], LANES)
        if lacking >> column & 1:
            # A column that all rows lack is left out. If only some do, the box says nothing.
            margin = INFINITY if low[0] <= high[0] else margin
            low = high = floats(0, LANES)
        middles[column], sides[column] = 0.5 * (low + high), high - low
        diagonal += high - low
    source = parent * room * columns
    least, entries = floats(INFINITY, LANES), ints(0, LANES)
    for at in range(0, count, LANES):
        squares = floats(0, LANES)
        for column in range(columns):
            offset = load(lists.values, source + column * room + at, LANES) - middles[column]
            squares = squares if lacking >> column & 1 else multiply_add(offset, offset, squares)
        nearer = (squares < least) & (lane_numbers(LANES) < count - at)
        least, entries = select(nearer, squares, least), select(nearer, at, entries)
    nearest = smallest(least)
    lane = lowest_bit(mask_bits(least == nearest))
    favorite = source + entries[lane] + lane
    # Over the box, d(x, c)^2 - d(x, favorite)^2 is linear in x, so it is at least its value at the
    # middle less sum(side * |c - favorite|).
    margin = margin if nearest < FAR else INFINITY
    doubt = margin * (2 * (diagonal + root(nearest)) + margin)
    bar = multiply_add(diagonal * SLACK, diagonal, doubt + nearest * (1 + SLACK))
    kept = 0
    for at in range(0, count, LANES):
        squares, swing = floats(0, LANES), bar
        for column in range(columns):
            values = load(lists.values, source + column * room + at, LANES)
            offset = values - middles[column]
            squares = squares if lacking >> column & 1 else multiply_add(offset, offset, squares)
            apart = abs(values - lists.values[favorite + column * room])
            swing = multiply_add(apart, sides[column], swing)
        keep = (squares * (1 - 2 * SLACK) <= swing) & (lane_numbers(LANES) < count - at)
        for column in range(columns):
            values = load(lists.values, source + column * room + at, LANES)
            store_chosen(lists.values, (child * columns + column) * room + kept, values, keep)
        names = load(lists.names, parent * room + at, LANES)
        kept += store_chosen(lists.names, child * room + kept, names, keep)
    return kept


@inline
def _publish(
    tiles: Tiles, section: Section, at: int, winners: Array, labels: Array, known: int
) -> None:
    """Writes the labels of a tile that changed, at their rows."""
    changed, place = 0 if known == OWNERS else -1, section.place + at
    for lane in range(0, TILE, LANES):
        found = load(winners, lane, LANES)
        changed |= mask_bits(found != load(tiles.current, place + lane, LANES)) << lane
        store(tiles.current, place + lane, found)
    while changed:
        lane = lowest_bit(changed)
        labels[section.first + tiles.order[place + lane]] = winners[lane]
        changed &= changed - 1


@Kernel.for_cases(ONE_COLUMN, FEW, PIXELS, PLAIN, WITH_GAPS, GENERAL)
def assign_by_boxes(
    rows: Rows,
    tiles: Tiles,
    lists: Candidates,
    centers: Array,
    labels: Array,
    known: int,
    part: int,
    worker: int,
) -> None:
    """After list 0, `lists` has one for each level and worker."""
    first = part * tiles.section
    place = first if tiles.kept else worker * tiles.section
    section = Section(first, min(tiles.section, rows.count - first), place)
    if atomic_load(lists.allowance, 0) < 0:
        return
    if known == NOTHING:
        arrange(rows, tiles, section, worker)
    # The list that each level's current box left, and its length.
    chosen, counts, winners = local(0, _LISTS), local(0, _LISTS), local_ints(TILE)
    chosen[LEVELS], counts[LEVELS] = 0, lists.groups
    at, level = 0, LEVELS - 1
    while at < section.size and not rows.unusable[0]:
        node, parent, count = node_at(place + at, level), chosen[level + 1], counts[level + 1]
        chosen[level] = parent
        if count > 1:
            chosen[level] = 1 + worker * LEVELS + level
            count = _narrow(tiles, lists, node, parent, count, chosen[level])
        counts[level] = count
        owner = lists.names[chosen[level] * lists.room] if count == 1 else -1
        settled = known == OWNERS and owner >= 0 and tiles.owners[node] == owner
        tiles.owners[node] = owner
        if level and not settled:
            level -= 1
            continue
        if not settled:
            start, margin = (place + at) * tiles.columns, _margin(tiles, node)
            close = scan(lists, chosen[0], count, tiles.values, start, margin, winners)
            if not can_afford(lists, close, count):
                return
            while close:
                row = first + tiles.order[place + at + lowest_bit(close)]
                winners[lowest_bit(close)] = decide(rows, row, centers, lists, chosen[0], count)
                close &= close - 1
            _publish(tiles, section, at, winners, labels, known)
        at += TILE << FAN_BITS * level
        while level < LEVELS - 1 and at % (TILE << FAN_BITS * (level + 1)) == 0:
            level += 1


class KdFilterAssigner:
    name = "float32 kd filter"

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
        self._known = NOTHING
        if (
            isinstance(earlier, KdFilterAssigner)
            and earlier._known
            and earlier._tiles.digits >= digits
        ):
            self._tiles: Tiles = earlier._tiles
            self._known = BOXES
        else:
            self._tiles = new_tiles(rows, len(centers), digits, keep, team.threads)
        tiles, self._team = self._tiles, team
        self._sections = parts_of(rows.count, tiles.section)
        self._centers = CenterLists(
            tiles.frame, tiles.columns, rows.gaps, centers, 1 + team.threads * LEVELS
        )
        self._call = assign_by_boxes.bind(rows, tiles, self._centers.lists, centers, labels, 0)
        self._work = rows.count * (3 + len(centers) / 256)
        self.allowance = self._centers.lists.allowance

    def assign(self, centers: Array) -> None:
        self._centers.fill(centers)
        self._call.update(centers=centers, known=self._known)
        self._team.run(self._call, self._sections, self._work)
        whole = self._tiles.kept and self.allowance[0] >= 0
        self._known = OWNERS if whole else NOTHING
