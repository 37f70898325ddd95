"""Brute force in float32: tiles of rows, a row to a SIMD lane, against a list of centres."""

import numpy as np

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
    Vector,
    atomic_add,
    bits_of,
    evens,
    floats,
    from_bits,
    ints,
    lane_numbers,
    load,
    load_some,
    local,
    local_floats,
    local_ints,
    lowest_bit,
    mask_bits,
    maximum,
    minimum,
    multiply_add,
    odds,
    prefetch,
    root,
    select,
    smallest,
    store,
    store_some,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.codes import ROUNDOFF, framed_row, rough_root
from swiftcluster.cpu.frame import Frame, frame_of
from swiftcluster.cpu.layouts import (
    FEW,
    FRAMED_CENTERS,
    ONE_COLUMN,
    PIXELS,
    PLAIN,
    WITH_GAPS,
)
from swiftcluster.cpu.rows import (
    INFINITY,
    UNLIMITED,
    Rows,
    exact_distance,
    inspect_row,
    known,
    rows_of,
)
from swiftcluster.numeric import Array, parts_of, rounded_up

TILE = 64
MOST_COLUMNS = 32
# Coordinates are clamped, so that squares stay finite. A row beyond `TAME` is not trusted, nor a
# squared distance beyond `FAR`, which may be to a clamped centre.
_CLAMP, TAME, FAR = 1e16, 1e12, 1e30
SLACK = 2.0**-15
_UNDERFLOW = 1e-14
VECTORS = 4 if LANES == 16 else 2
_TILE_ROOM, _SQUARE_ROOM = TILE * MOST_COLUMNS, 2 * LANES
_STAGES = LANES.bit_length() - 1


class Candidates(Record):
    """Lists of centres in the frame, in index order. List 0 has them all."""

    frame: Frame
    columns: Hint
    gaps: Hint  # Whether rows have missing values, which stay NaN in tiles of few columns.
    groups: int
    room: int  # Entries in a list, with a vector to spare.
    names: Array
    values: Array  # List by list, column by column.
    allowance: Array  # Nanoseconds left for close calls. Below 0, the pass is abandoned.


@inline
def _clamped(values: Vector) -> Vector:
    return select(values > _CLAMP, _CLAMP, select(values < -_CLAMP, -_CLAMP, values))


@outline
def transpose(
    rows: Rows, frame: Frame, first: int, count: int, out: Array, at: int, step: int
) -> Vector:
    """Writes the columns of a vector of rows, `step` apart, and gives the rows' squared lengths.

    Lanes past `count` repeat a row.
    """
    norms, square = floats(0, LANES), local(floats(0, LANES), _SQUARE_ROOM)
    for column in range(rows.columns if rows.few else 0):
        start = first * rows.row_step + column * rows.column_step
        values = load_some(rows.values, start, rows.row_step, count, LANES)
        values = select(lane_numbers(LANES) < count, values, values[0])
        values = floats((values - frame.origin[column]) * frame.unit, LANES)
        norms += known(rows, values * values)
        store(out, at + column * step, _clamped(values))
    for column in range(0, 0 if rows.few else rows.columns, LANES):
        for lane in range(LANES):
            ahead = (first + 2 * TILE + lane) * rows.row_step + column * rows.column_step
            prefetch(rows.values, ahead)
            prefetch(rows.values, ahead + LANES // 2 * rows.column_step)
            square[lane] = framed_row(rows, frame, first + min(lane, count - 1), column)
        for stage in range(_STAGES):  # Unshuffling this often, from half to half, transposes.
            source, target = stage % 2 * LANES, (stage + 1) % 2 * LANES
            for lane in range(LANES // 2):
                left, right = square[source + 2 * lane], square[source + 2 * lane + 1]
                square[target + lane] = evens(left, right)
                square[target + LANES // 2 + lane] = odds(left, right)
        for lane in range(min(LANES, rows.columns - column)):
            values = square[_STAGES % 2 * LANES + lane]
            norms = multiply_add(values, values, norms)
            store(out, at + (column + lane) * step, _clamped(values))
    return select(norms < TAME * TAME, norms, INFINITY)


@inline
def fill_tile(rows: Rows, frame: Frame, first: int, count: int, out: Array, at: int) -> float:
    """Lays out a tile of up to `count` rows. Gives the length of the longest."""
    norms = floats(0, LANES)
    for lane in range(0, TILE, LANES):
        start = min(lane, count - 1)
        lengths = transpose(rows, frame, first + start, count - start, out, at + lane, TILE)
        norms = maximum(norms, lengths)
    longest = root(-smallest(0 - norms))
    for row in range(first, first + (0 if longest < TAME else min(count, TILE))):
        inspect_row(rows, row)
    return longest


@Kernel.for_cases(FRAMED_CENTERS)
def list_centers(centers: Rows, lists: Candidates) -> None:
    for first in range(0, centers.count, LANES):
        store(lists.names, first, lane_numbers(LANES) + first)
        transpose(
            centers, lists.frame, first, centers.count - first, lists.values, first, lists.room
        )


@inline
def blur(longest: float) -> float:
    """What rounding can add to the gap between two distances from a row, beyond `SLACK` of each.

    It moves each by 5 roundoffs of the row's length, and a box's middle is off by one more.
    """
    return 14 * ROUNDOFF * longest + _UNDERFLOW if longest < TAME else INFINITY


@inline
def rank(bests: Array, seconds: Array, winners: Array, at: int, keys: Vector, name: int) -> None:
    """Keeps each row's two lowest keys. More of the CPU's units compare integers than floats."""
    seconds[at] = minimum(seconds[at], maximum(bests[at], keys))
    winners[at] = select(keys < bests[at], name, winners[at])
    bests[at] = minimum(keys, bests[at])


@inline
def scan(
    lists: Candidates, chosen: int, count: int, tile: Array, at: int, margin: float, out: Array
) -> int:
    """Writes each row's float32 winner from one list, and gives the close calls as bits."""
    columns, room, close = lists.columns, lists.room, 0
    bests, seconds = local(ints(0, LANES), VECTORS), local(ints(0, LANES), VECTORS)
    winners, squares = local(ints(0, LANES), VECTORS), local(floats(0, LANES), VECTORS)
    for lane in range(0, TILE, VECTORS * LANES):
        for vector in range(VECTORS):
            bests[vector] = seconds[vector] = bits_of(floats(INFINITY, LANES))
            winners[vector] = ints(0, LANES)
        for entry in range(count):
            for vector in range(VECTORS):
                squares[vector] = floats(0, LANES)
            for column in range(columns):
                center = lists.values[(chosen * columns + column) * room + entry]
                for vector in range(VECTORS):
                    offset = load(tile, at + column * TILE + lane + vector * LANES, LANES) - center
                    if lists.gaps:
                        offset = select(offset == offset, offset, 0)
                    squares[vector] = multiply_add(offset, offset, squares[vector])
            name = lists.names[chosen * room + entry]
            for vector in range(VECTORS):
                rank(bests, seconds, winners, vector, bits_of(squares[vector]), name)
        for vector in range(VECTORS):
            store(out, lane + vector * LANES, winners[vector])
            best = from_bits(bests[vector])
            doubt = margin * (2 * rough_root(best) + margin)
            clear = from_bits(seconds[vector]) > multiply_add(best, 1 + 2 * SLACK, doubt)
            close |= mask_bits(~(clear & (best < FAR))) << lane + vector * LANES
    return close


@outline
def decide(rows: Rows, row: int, centers: Array, lists: Candidates, chosen: int, count: int) -> int:
    """A close call, by the definition."""
    best, label = INFINITY, lists.names[chosen * lists.room]
    for entry in range(chosen * lists.room, chosen * lists.room + count):
        squared = exact_distance(rows, row, centers, lists.names[entry])
        if squared < best:
            best, label = squared, lists.names[entry]
    return label


@inline
def can_afford(lists: Candidates, close: int, count: int) -> bool:
    """Pays for deciding the rows that are bits of `close`, each among `count` centres."""
    cost = 0
    while close:
        cost, close = cost + count * (2 + lists.columns // 2), close & close - 1
    return not cost or atomic_add(lists.allowance, 0, -cost) >= cost


@Kernel.for_cases(ONE_COLUMN, FEW, PIXELS, PLAIN, WITH_GAPS, GENERAL)
def assign_in_float32(
    rows: Rows, lists: Candidates, centers: Array, labels: Array, size: int, part: int
) -> None:
    """Every row against every centre, straight from the rows. It keeps nothing."""
    tile, winners = local_floats(_TILE_ROOM), local_ints(TILE)
    for first in range(part * size, min(rows.count, (part + 1) * size), TILE):
        count = min(TILE, rows.count - first)
        margin = blur(fill_tile(rows, lists.frame, first, count, tile, 0))
        close = scan(lists, 0, lists.groups, tile, 0, margin, winners)
        if not can_afford(lists, close, lists.groups):
            return
        while close and lowest_bit(close) < count and not rows.unusable[0]:
            row = first + lowest_bit(close)
            winners[row - first] = decide(rows, row, centers, lists, 0, lists.groups)
            close &= close - 1
        for lane in range(0, count, LANES):
            store_some(labels, first + lane, load(winners, lane, LANES), count - lane)


def float32_cost(columns: int, groups: int) -> float:
    """Roughly the nanoseconds that scanning one row takes."""
    return (0.1 * columns + groups * (2 * columns + 5) / 200) * 16 / LANES


class CenterLists:
    def __init__(self, frame: Frame, columns: int, gaps: int, centers: Array, lists: int) -> None:
        entries = rounded_up(len(centers), LANES) + LANES
        self.lists = Candidates(
            frame=frame,
            columns=columns,
            gaps=gaps,
            groups=len(centers),
            room=entries,
            names=allocate(lists * entries, np.int32),
            values=allocate(lists * entries * columns, np.float32),
            allowance=np.full(1, UNLIMITED),
        )
        self._centers = rows_of(centers)
        self._call = list_centers.bind(self._centers, self.lists)

    def fill(self, centers: Array) -> None:
        self._centers.exchange("values", centers)
        self._call()


class Float32Assigner:
    name = "float32 scan"

    def __init__(self, rows: Rows, labels: Array, centers: Array, team: Team) -> None:
        self._centers = CenterLists(frame_of(rows), rows.columns, rows.gaps, centers, 1)
        self.allowance, cost = (
            self._centers.lists.allowance,
            float32_cost(rows.columns, len(centers)),
        )
        size = part_size(cost, TILE)
        self._call = assign_in_float32.bind(rows, self._centers.lists, centers, labels, size)
        self._team, self._parts, self._work = team, parts_of(rows.count, size), rows.count * cost

    def assign(self, centers: Array) -> None:
        self._centers.fill(centers)
        self._call.update(centers=centers)
        self._team.run(self._call, self._parts, self._work)
