"""Ordering centres so that neighbours share a panel, which makes a league's bound a strong one."""

from swiftcluster.kernels.machine.language import Array, Kernel, inline
from swiftcluster.kernels.machine.simd import doubles, load_some, multiply_add, store_some, total
from swiftcluster.kernels.machine.target import DOUBLE_LANES
from swiftcluster.kernels.rows import Rows, read

_POWER_STEPS = 3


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
