"""One step of the stochastic search: assign a batch, update the means, and encode them again."""

from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
    floats,
    from_bits,
    ints,
    lane_numbers,
    load,
    local_ints,
    minimum,
    multiply_add,
    prefetch,
    root,
    store,
    store_chosen,
    store_some,
    total,
)
from swiftcluster.compiler.target import LANES, TILE_ROWS
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.codes import TREE, Codes, encode
from swiftcluster.cpu.layouts import COMPACT, PLAIN
from swiftcluster.cpu.panels import ROW_LIMIT, Panels, fill_slots
from swiftcluster.cpu.ranking import NO_KEY, lowest_keys
from swiftcluster.cpu.rows import WHOLE_ROW, Rows, fetch
from swiftcluster.cpu.search.stochastic.cells import (
    CELL_MASK,
    MOST_PROBES,
    NEAREST_ROOM,
    Cells,
    nearest_cells,
)
from swiftcluster.cpu.search.stochastic.state import (
    MEAN_CASES,
    NO_GROUP,
    PANEL_CASES,
    CodedRows,
    Groups,
    count_row,
    shift_mean,
    shift_mean_and_axis,
)
from swiftcluster.numeric import Array

_FIXED = 1e30  # The stiffness of a centre that no row moves.
_LEAST_REST = 1 / 16  # Of a group without one row. Less would magnify the codes' rounding.
_RUN, _AHEAD = 1024, 4
_LIST_ROOM = _RUN + LANES
_SLOT_MASK = (1 << 32) - 1


class CodedCenters(Record):
    """The centres as rows are scored against them, and each worker's scratch memory."""

    cells: Cells
    points: Rows  # The means; on the sphere, their directions.
    spherical: int
    middle: Array  # Of the sphere, in the frame.
    radius: float
    panels: Panels
    stiffness: Array  # How much less than a plain mean each centre follows a row.
    discounts: Array  # For each slot: Hartigan's factor for a row of weight 1.
    chunk: int  # Rows that a worker takes at once.
    keys: Array  # For each of those rows, its two lowest: a score, and below it a slot.
    probed: Array  # Each row's cells.
    listed: Array  # Each cell's rows.
    ends: Array  # Of those lists.
    # For each row of the batch, as it was before the step:
    old_labels: Array
    old_masses: Array
    projections: Array  # The same for each part of the update, so that none shares a cache line.


@Kernel.for_cases(PLAIN, COMPACT, GENERAL)
def encode_rows(
    rows: Rows, codes: Codes, order: Array, start: int, stop: int, size: int, part: int
) -> None:
    for first in range(start + part * size, min(stop, start + (part + 1) * size), LANES):
        for ahead in range(first + LANES, min(first + 2 * LANES, stop)):
            fetch(rows, order[ahead], WHOLE_ROW)
        encode(rows, codes, 0, load(order, first, LANES), first, ROW_LIMIT)


@inline
def _project(groups: Groups, centers: CodedCenters, group: int) -> float:
    """Puts a group's point on the sphere, and gives its stiffness there."""
    line, squares = group * groups.width, floats(0, LANES)
    for column in range(0, groups.width, LANES):
        mean = load(groups.means, line + column, LANES) - load(centers.middle, column, LANES)
        squares = multiply_add(mean, mean, squares)
    length = max(root(total(squares)) / centers.radius, 1e-6)
    for column in range(0, groups.width, LANES):
        middle = load(centers.middle, column, LANES)
        mean = load(groups.means, line + column, LANES) - middle
        point = mean * floats(1 / length, LANES) + middle
        store_some(centers.points.values, line + column, point, centers.points.columns - column)
    return 2 * length / (1 + length)


@Kernel.for_cases(MEAN_CASES)
def encode_centers(
    groups: Groups, centers: CodedCenters, least: float, part: int, worker: int
) -> None:
    cells, first = centers.cells, part * LANES
    used = cells.sizes[first >> cells.shift] - (first & (1 << cells.shift) - 1)
    for slot in range(first, first + min(used, LANES)):
        group = cells.order[slot]
        stiffness = _project(groups, centers, group) if centers.spherical else 1.0
        centers.stiffness[group] = stiffness = _FIXED if group < groups.fixed else stiffness
        groups.floors[group] = max(groups.floors[group], max(groups.sizes[group] / 16, least))
        size = stiffness * max(groups.sizes[group], groups.floors[group])
        centers.discounts[slot] = size / (size + 1)
    fill_slots(centers.panels, centers.points, load(cells.order, first, LANES), used, first, worker)
    for slot in range(first, first + min(used, LANES)):
        surcharge = groups.surcharges[cells.order[slot]]
        centers.panels.norms[slot] += surcharge / centers.discounts[slot]


@outline
def _list_by_cell(
    rows: CodedRows, centers: CodedCenters, first: int, count: int, worker: int
) -> None:
    """Chooses each row's cells, among them its own and its rival's, and sorts the rows by cell."""
    cells, probes = centers.cells, centers.cells.probes
    lists, ends = worker * (centers.chunk * probes + 2 * LANES), worker * cells.count
    tile, favored, nearest = local_ints(LANES), local_ints(LANES), local_ints(NEAREST_ROOM)
    for cell in range(cells.count):
        centers.ends[ends + cell] = 0
    for top in range(0, count, TILE_ROWS):
        store(tile, 0, minimum(lane_numbers(LANES) + top, count - 1) + first)
        for row in range(TILE_ROWS):
            own, rival = rows.labels[tile[row]], rows.rivals[tile[row]]
            favored[2 * row] = cells.slots[own] >> cells.shift if own >= 0 else -1
            favored[2 * row + 1] = cells.slots[rival] >> cells.shift if rival >= 0 else -1
        nearest_cells(rows.codes, tile, 0, cells, favored, nearest)
        for row in range(min(TILE_ROWS, count - top)):
            for probe in range(probes):
                cell = min(nearest[row * MOST_PROBES + probe] & CELL_MASK, cells.count - 1)
                centers.probed[lists + (top + row) * probes + probe] = cell
                centers.ends[ends + cell] += 1
    start = lists
    for cell in range(ends, ends + cells.count):
        centers.ends[cell], start = start, start + centers.ends[cell]
    for row in range(count):
        for probe in range(probes):
            cell = ends + centers.probed[lists + row * probes + probe]
            centers.listed[centers.ends[cell]] = first + row
            centers.ends[cell] += 1
    store(centers.listed, start, ints(first, TREE))


@inline
def _score_chunk(
    rows: CodedRows, centers: CodedCenters, first: int, count: int, worker: int
) -> None:
    cells, found, keys = centers.cells, local_ints(TREE), centers.keys
    start = worker * (centers.chunk * max(cells.probes, 1) + 2 * LANES)
    stop, base, low = start + count, 2 * (worker * centers.chunk - first), (1 << cells.shift) - 1
    for at in range(base + 2 * first, base + 2 * (first + count)):
        keys[at] = NO_KEY << 32
    if cells.probes:
        _list_by_cell(rows, centers, first, count, worker)
    else:
        for at in range(0, count + LANES, LANES):
            store(centers.listed, start + at, minimum(lane_numbers(LANES) + at, count - 1) + first)
    for cell in range(cells.count):
        slot = cell << cells.shift
        stop = centers.ends[worker * cells.count + cell] if cells.probes else stop
        for batch in range(start, stop, LANES):
            lowest_keys(
                rows.codes,
                centers.listed,
                batch,
                stop - batch,
                centers.panels,
                slot,
                slot + cells.sizes[cell],
                cells.shift,
                0,
                centers.discounts,
                1,
                found,
            )
            for lane in range(min(LANES, stop - batch)):
                at = base + 2 * centers.listed[batch + lane]
                best = found[lane] << 32 | slot | found[lane] & low
                second = found[LANES + lane] << 32 | slot | found[LANES + lane] & low
                keys[at + 1] = min(max(keys[at], best), min(keys[at + 1], second))
                keys[at] = min(keys[at], best)
        start = stop if cells.probes else start


@inline
def _cost(rows: CodedRows, groups: Groups, centers: CodedCenters, row: int, key: int) -> float:
    """Hartigan's criterion: what the row adds to the inertia of a group, for each unit of weight.

    A row is first taken out of its own group, whose mean it would otherwise draw towards itself.
    """
    slot, weight = key & _SLOT_MASK, rows.weights[row]
    group = centers.cells.order[slot]
    surcharge = groups.surcharges[group]
    squared = max(from_bits(ints(key >> 32, 1))[0] - surcharge, 0.0) / centers.discounts[slot]
    whole = max(groups.weights[group], weight) * centers.stiffness[group]
    if group != rows.labels[row]:
        whole = max(whole, groups.floors[group] * centers.stiffness[group])
        return squared * whole / (whole + weight) + surcharge
    if groups.sizes[group] == 1 and group >= groups.fixed:
        return surcharge
    share = rows.masses[row] / (groups.masses[group] * centers.stiffness[group] + 1e-300)
    rest = max(1 - share, _LEAST_REST)
    return squared / (rest * rest) * max(1 - weight / (whole + 1e-300), _LEAST_REST) + surcharge


@Kernel.for_cases(PANEL_CASES)
def assign_batch(
    rows: CodedRows,
    groups: Groups,
    centers: CodedCenters,
    start: int,
    stop: int,
    step: int,
    mass: float,
    part: int,
    worker: int,
) -> None:
    """Gives each row the cheaper of its two best groups. It is to count `mass` times its weight."""
    first = start + part * centers.chunk
    count = min(centers.chunk, stop - first)
    _score_chunk(rows, centers, first, count, worker)
    for row in range(first, first + count):
        at = 2 * (worker * centers.chunk + row - first)
        best, second = centers.keys[at], centers.keys[at + 1]
        cost, other = (
            _cost(rows, groups, centers, row, best),
            _cost(rows, groups, centers, row, second),
        )
        best, second = (second, best) if other < cost else (best, second)
        centers.old_labels[row - start] = rows.labels[row]
        centers.old_masses[row - start] = rows.masses[row]
        rows.labels[row] = centers.cells.order[best & _SLOT_MASK]
        rows.rivals[row] = centers.cells.order[second & _SLOT_MASK]
        rows.margins[row] = abs(other - cost)
        rows.costs[row] = max(min(cost, other) - groups.surcharges[rows.labels[row]], 0.0)
        rows.masses[row], rows.visits[row] = mass * rows.weights[row], step


@Kernel.for_cases(PANEL_CASES)
def update_groups(
    rows: CodedRows,
    groups: Groups,
    centers: CodedCenters,
    start: int,
    stop: int,
    with_axes: int,
    size: int,
    part: int,
) -> None:
    """Moves the batch's rows out of and into some groups, in row order on any number of threads."""
    low, high, listed = part * size, (part + 1) * size, local_ints(_LIST_ROOM)
    for run in range(start, stop, _RUN):
        count = 0
        for first in range(run, min(run + _RUN, stop), LANES):
            olds, news = (
                load(centers.old_labels, first - start, LANES),
                load(rows.labels, first, LANES),
            )
            mine = (olds >= low) & (olds < high) | (news >= low) & (news < high)
            places = lane_numbers(LANES) + first
            count += store_chosen(listed, count, places, mine & (places < stop))
        for place in range(count):
            row, ahead = listed[place], listed[min(place + _AHEAD, count - 1)]
            for word in range(0, rows.codes.width, 16):
                prefetch(rows.codes.words, ahead * rows.codes.width + word)
            old, new, mass = centers.old_labels[row - start], rows.labels[row], rows.masses[row]
            if old == new:
                mass -= centers.old_masses[row - start]
            elif old != NO_GROUP and low <= old < high:
                count_row(rows, groups, row, old, -1)
                shift_mean(rows, groups, row, old, -centers.old_masses[row - start])
            if low <= new < high:
                count_row(rows, groups, row, new, 1 if old != new else 0)
                if with_axes:
                    at = part * (stop - start) + row - start
                    centers.projections[at] = shift_mean_and_axis(rows, groups, row, new, mass)
                elif mass:
                    shift_mean(rows, groups, row, new, mass)


@Kernel
def gather_projections(
    out: Array, labels: Array, by_part: Array, start: int, stop: int, size: int
) -> None:
    for row in range(start, stop):
        out[row] = by_part[(labels[row] // size) * (stop - start) + row - start]
