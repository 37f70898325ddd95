"""Yinyang's centre sets: neighbouring centres, in whole panels, that share a lower bound."""

from swiftcluster.compiler.kinds import Hint
from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    doubles,
    load,
    load_some,
    multiply_add,
    root,
    store_some,
    total,
)
from swiftcluster.compiler.target import DOUBLE_LANES, LANES
from swiftcluster.cpu.layouts import CENTERS, FRAMED_CENTERS
from swiftcluster.cpu.panels import Panels, fill_slots
from swiftcluster.cpu.rows import Rows, distance, read
from swiftcluster.numeric import Array

_POWER_STEPS = 3
_LONGEST_DRIFT = 1e30  # Finite in float32, and enough to undo any lower bound.


class CenterSets(Record):
    panels: Panels
    order: Array  # The centre in each slot; the last is repeated to fill the panels.
    groups: int
    slots: int
    count: int
    shift: int  # A set has 2**shift slots.
    single: Hint  # Whether a set is one panel.
    drifts: Array  # How far the centre in each slot last moved, in the frame.
    vector_drifts: Array  # The most in each vector of slots.


@inline
def set_end(sets: CenterSets, set_id: int) -> int:
    return min(sets.slots, (set_id + 1) << sets.shift)


@Kernel.for_cases(FRAMED_CENTERS)
def move_centers(
    sets: CenterSets, centers: Rows, before: Array, fresh: int, part: int, worker: int
) -> None:
    """Measures the drift of a vector of centres, and encodes them if any has moved."""
    first, unit = part * LANES, sets.panels.staging.frame.unit
    farthest = 0.0
    for slot in range(first, first + LANES):
        center = sets.order[slot]
        drift = min(
            root(distance(centers, center, before, center)) * unit * 1.00001, _LONGEST_DRIFT
        )
        sets.drifts[slot] = drift
        farthest = max(farthest, drift)
    sets.vector_drifts[part] = farthest
    if fresh or farthest > 0:
        picks = load(sets.order, first, LANES)
        fill_slots(sets.panels, centers, picks, sets.groups - first, first, worker)


@inline
def _project(centers: Rows, center: int, axis: Array, at: int) -> float:
    dot = doubles(0, DOUBLE_LANES)
    for column in range(0, centers.columns, DOUBLE_LANES):
        direction = load_some(axis, at + column, 1, centers.columns - column, DOUBLE_LANES)
        dot = multiply_add(read(centers, center, column, DOUBLE_LANES), direction, dot)
    return total(dot)


@Kernel.for_cases(CENTERS)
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
