"""Assignment in few dimensions: a box rules out most centres (the filter of Kanungo et al., 2002).

Each box narrows its parent's list of candidates. A box left with one is settled without reading
its rows. Other tiles are scanned in float32, and close calls go to the definition.
"""

from swiftcluster.kernels.codes import ROUNDOFF
from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline, outline
from swiftcluster.kernels.machine.simd import (
    floats,
    ints,
    lane_numbers,
    load,
    local,
    local_ints,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    select,
    smallest,
    store,
    store_chosen,
    store_some,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY, Rows, exact_distance
from swiftcluster.kernels.tiles import (
    FAN_BITS,
    LEVELS,
    TAME,
    TILE,
    Section,
    Tiles,
    arrange,
    clamped,
    framed,
    node_at,
)

MOST_COLUMNS = 32
LISTS = LEVELS + 1
_VECTORS = 4 if LANES == 16 else 2
_FAR = 1e30  # A squared distance beyond this may involve a clamped centre.
_UNDERFLOW = 1e-28
_SLACK = 2.0**-15


class Candidates(Record):
    """Lists of centres in index order: one of all, then for each worker one to a level."""

    groups: int
    room: int  # Entries in a list, with a vector to spare.
    names: Array
    values: Array  # List by list, column by column.
    owners: Array  # For each node, the centre that holds all its rows, or -1.
    current: Array  # The label at each place, if rows are sorted.
    labels: Array


@Kernel
def list_centers(centers: Rows, tiles: Tiles, lists: Candidates) -> None:
    for first in range(0, centers.count, LANES):
        store(lists.names, first, lane_numbers(LANES) + first)
        for column in range(tiles.columns):
            values = framed(centers, tiles.frame, first, centers.count - first, column)
            store(lists.values, column * lists.room + first, clamped(values))


@inline
def _blur(tiles: Tiles, node: int) -> float:
    """What rounding can add to the gap between two squared distances, beyond `_SLACK` of each.

    It moves a distance d from a row in the box by e: 5 roundoffs of the box's magnitude, and a few
    of d. So it moves d^2 by 2de + e^2, which is at most t d^2 + (1 + 1/t) e^2 for t < `_SLACK` / 2.
    """
    box, magnitude = node * 2 * tiles.columns, 0.0
    for column in range(tiles.columns):
        magnitude += max(-tiles.boxes[box + column], tiles.boxes[box + tiles.columns + column])
    error = 12 * ROUNDOFF * magnitude
    return error * error / _SLACK + _UNDERFLOW if magnitude < TAME else INFINITY


@inline
def _narrow(tiles: Tiles, lists: Candidates, node: int, parent: int, count: int, child: int) -> int:
    """Copies the centres that could win a row of the box from one list to another."""
    columns, room, box = tiles.columns, lists.room, node * 2 * tiles.columns
    middles = local(floats(0, LANES), MOST_COLUMNS)
    sides = local(floats(0, LANES), MOST_COLUMNS)
    diagonal = floats(0, LANES)
    for column in range(columns):
        low = floats(tiles.boxes[box + column], LANES)
        high = floats(tiles.boxes[box + columns + column], LANES)
        middles[column], sides[column] = 0.5 * (low + high), high - low
        diagonal += high - low
    source = parent * room * columns
    least, entries = floats(INFINITY, LANES), ints(0, LANES)
    for at in range(0, count, LANES):
        squares = floats(0, LANES)
        for column in range(columns):
            offset = load(lists.values, source + column * room + at, LANES) - middles[column]
            squares = multiply_add(offset, offset, squares)
        nearer = (squares < least) & (lane_numbers(LANES) < count - at)
        least, entries = select(nearer, squares, least), select(nearer, at, entries)
    nearest = smallest(least)
    lane = lowest_bit(mask_bits(least == nearest))
    favorite = source + entries[lane] + lane
    # Over the box, d(x, c)^2 - d(x, favorite)^2 is linear in x, so it is at least its value at the
    # middle less sum(side * |c - favorite|).
    blur = _blur(tiles, node) if nearest < _FAR else INFINITY
    bar = multiply_add(diagonal * _SLACK, diagonal, nearest * (1 + _SLACK) + blur)
    kept = 0
    for at in range(0, count, LANES):
        squares, swing = floats(0, LANES), bar
        for column in range(columns):
            values = load(lists.values, source + column * room + at, LANES)
            squares = multiply_add(values - middles[column], values - middles[column], squares)
            apart = abs(values - lists.values[favorite + column * room])
            swing = multiply_add(apart, sides[column], swing)
        keep = (squares * (1 - 2 * _SLACK) <= swing) & (lane_numbers(LANES) < count - at)
        for column in range(columns):
            values = load(lists.values, source + column * room + at, LANES)
            store_chosen(lists.values, (child * columns + column) * room + kept, values, keep)
        names = load(lists.names, parent * room + at, LANES)
        kept += store_chosen(lists.names, child * room + kept, names, keep)
    return kept


@outline
def _decide(rows: Rows, row: int, centers: Array, names: Array, start: int, count: int) -> int:
    best, label = INFINITY, names[start]
    for entry in range(start, start + count):
        squared = exact_distance(rows, row, centers, names[entry])
        if squared < best:
            best, label = squared, names[entry]
    return label


@inline
def _scan(tiles: Tiles, lists: Candidates, place: int, chosen: int, count: int, out: Array) -> int:
    """Writes the float32 winner of each row of a tile, and gives the close calls as bits."""
    columns, room, close = tiles.columns, lists.room, 0
    blur = _blur(tiles, node_at(place, 0))
    bests, seconds = local(floats(0, LANES), _VECTORS), local(floats(0, LANES), _VECTORS)
    winners = local(ints(0, LANES), _VECTORS)
    for lane in range(0, TILE, _VECTORS * LANES):
        for vector in range(_VECTORS):
            bests[vector] = seconds[vector] = floats(INFINITY, LANES)
            winners[vector] = ints(0, LANES)
        for entry in range(count):
            name = lists.names[chosen * room + entry]
            for vector in range(_VECTORS):
                squares = floats(0, LANES)
                for column in range(columns):
                    at = place * columns + column * TILE + lane + vector * LANES
                    center = lists.values[(chosen * columns + column) * room + entry]
                    offset = load(tiles.values, at, LANES) - center
                    squares = multiply_add(offset, offset, squares)
                seconds[vector] = minimum(seconds[vector], maximum(bests[vector], squares))
                winners[vector] = select(squares < bests[vector], name, winners[vector])
                bests[vector] = minimum(squares, bests[vector])
        for vector in range(_VECTORS):
            store(out, lane + vector * LANES, winners[vector])
            clear = seconds[vector] > multiply_add(bests[vector], 1 + 2 * _SLACK, blur)
            close |= mask_bits(~(clear & (bests[vector] < _FAR))) << lane + vector * LANES
    return close


@inline
def _publish(
    tiles: Tiles, lists: Candidates, section: Section, at: int, winners: Array, fresh: int
) -> None:
    """Writes a tile's labels in row order; for sorted rows, only those that changed."""
    changed = 0
    for lane in range(0, TILE, LANES):
        labels = load(winners, lane, LANES)
        if tiles.digits:
            place = section.place + at + lane
            changed |= mask_bits(labels != load(lists.current, place, LANES)) << lane
            store(lists.current, place, labels)
        else:
            store_some(lists.labels, section.first + at + lane, labels, section.size - at - lane)
    if tiles.digits and fresh:
        changed = -1
    while changed:
        lane = lowest_bit(changed)
        lists.labels[section.first + tiles.order[section.place + at + lane]] = winners[lane]
        changed &= changed - 1


@Kernel
def assign_by_boxes(
    rows: Rows, tiles: Tiles, lists: Candidates, centers: Array, fresh: int, part: int, worker: int
) -> None:
    first = part * tiles.section
    section = Section(
        first,
        min(tiles.section, rows.count - first),
        first if tiles.kept else worker * tiles.section,
    )
    if fresh:
        arrange(rows, tiles, section, worker)
    # The list that each level's current box left, and its length.
    chosen, counts, winners = local(0, LISTS), local(0, LISTS), local_ints(TILE)
    chosen[LEVELS], counts[LEVELS] = 0, lists.groups
    at, level = 0, LEVELS - 1
    while at < section.size and not rows.unusable[0]:
        node, parent, count = (
            node_at(section.place + at, level),
            chosen[level + 1],
            counts[level + 1],
        )
        if count > 1:
            chosen[level] = 1 + worker * LEVELS + level
            count = _narrow(tiles, lists, node, parent, count, chosen[level])
        else:
            chosen[level] = parent
        counts[level], names = count, chosen[level] * lists.room
        owner = lists.names[names] if count == 1 else -1
        settled = not fresh and owner >= 0 and lists.owners[node] == owner
        lists.owners[node] = owner
        if level and not settled:
            level -= 1
            continue
        if not settled:
            close = _scan(tiles, lists, section.place + at, chosen[0], count, winners)
            while close:
                lane = lowest_bit(close)
                row = tiles.order[section.place + at + lane] if tiles.digits else at + lane
                row = first + min(row, section.size - 1)
                winners[lane] = _decide(rows, row, centers, lists.names, names, count)
                close &= close - 1
            _publish(tiles, lists, section, at, winners, fresh)
        at += TILE << FAN_BITS * level
        while level < LEVELS - 1 and at % (TILE << FAN_BITS * (level + 1)) == 0:
            level += 1
