"""Leagues: sets of neighbouring centres, of one or more panels, that share a bound for each row."""

from swiftcluster.kernels.machine.language import Array, Kernel, Record, inline
from swiftcluster.kernels.machine.simd import (
    doubles,
    load,
    load_some,
    multiply_add,
    root,
    store_some,
    total,
)
from swiftcluster.kernels.machine.target import DOUBLE_LANES, LANES
from swiftcluster.kernels.panels import (
    Panels,
    fill_slots,
)
from swiftcluster.kernels.rows import Rows, distance, read

_POWER_STEPS = 3
_LONGEST_DRIFT = 1e30  # Finite in float32, and enough to undo any lower bound.


class Leagues(Record):
    panels: Panels
    order: Array  # The centre in each slot; the last is repeated to fill the panels.
    groups: int
    slots: int
    count: int
    shift: int  # A league has 2**shift slots.
    single: int  # Whether a league is one panel.
    drifts: Array  # How far the centre in each slot last moved, in the frame.
    vector_drifts: Array  # The most in each vector of slots.


@inline
def league_end(leagues: Leagues, league: int) -> int:
    return min(leagues.slots, (league + 1) << leagues.shift)


@Kernel
def move_centers(
    leagues: Leagues, centers: Rows, before: Array, fresh: int, part: int, worker: int
) -> None:
    """Measures the drift of a vector of centres, and encodes them if any has moved."""
    first, unit = part * LANES, leagues.panels.staging.frame.unit
    farthest = 0.0
    for slot in range(first, first + LANES):
        center = leagues.order[slot]
        drift = min(
            root(distance(centers, center, before, center)) * unit * 1.00001, _LONGEST_DRIFT
        )
        leagues.drifts[slot] = drift
        farthest = max(farthest, drift)
    leagues.vector_drifts[part] = farthest
    if fresh or farthest > 0:
        picks = load(leagues.order, first, LANES)
        fill_slots(leagues.panels, centers, picks, leagues.groups - first, first, worker)


@inline
def _project(centers: Rows, center: int, axis: Array, at: int) -> float:
    dot = doubles(0, DOUBLE_LANES)
    for column in range(0, centers.columns, DOUBLE_LANES):
        direction = load_some(axis, at + column, 1, centers.columns - column, DOUBLE_LANES)
        dot = multiply_add(read(centers, center, column, DOUBLE_LANES), direction, dot)
    return total(dot)


@Kernel
def project_on_main_axes(
    centers: Rows,
    order: Array,
    size: int,
    groups: int,
    axes: Array,
    out: Array,
    part: int,
    worker: int,
) -> None:
    """For each run of `size` in `order`: each centre's position along the run's longest axis."""
    start, stop, axis = part * size, min(groups, (part + 1) * size), worker * centers.columns
    for slot in range(start, stop):
        out[slot] = (slot * 2654435761 >> 8) % 64
    for _ in range(_POWER_STEPS):
        mean, spread = 0.0, 1e-300
        for slot in range(start, stop):
            mean += out[slot] / (stop - start)
        for slot in range(start, stop):
            spread += abs(out[slot] - mean)
        for slot in range(start, stop):
            for column in range(0, centers.columns, DOUBLE_LANES):
                left = centers.columns - column
                so_far = load_some(axes, axis + column, 1, left, DOUBLE_LANES) * (slot > start)
                values = read(centers, order[slot], column, DOUBLE_LANES)
                values -= read(centers, order[start], column, DOUBLE_LANES)
                pull = multiply_add(values, (out[slot] - mean) / spread, so_far)
                store_some(axes, axis + column, pull, left)
        for slot in range(start, stop):
            out[slot] = _project(centers, order[slot], axes, axis)
