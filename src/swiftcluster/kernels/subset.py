"""Copying chosen rows side by side."""

from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.rows import ROW_START, Rows, copy_row, fetch

_AHEAD = 8


@Kernel
def copy_rows(rows: Rows, chosen: Array, count: int, out: Array, size: int, part: int) -> None:
    for place in range(part * size, min(count, (part + 1) * size)):
        fetch(rows, chosen[min(place + _AHEAD, count - 1)], ROW_START)
        copy_row(rows, chosen[place], out, place)
