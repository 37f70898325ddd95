"""Copying chosen rows of a block side by side."""

from typing import Any

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.team import part_size
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.layouts import (
    FEW,
    WITH_GAPS,
)
from swiftcluster.cpu.rows import ROW_START, Rows, copy_row, fetch
from swiftcluster.numeric import Array, parts_of

_AHEAD = 8
_COPIES = [{**case, "out": case["rows.values"]} for case in [*FEW, *WITH_GAPS]] + GENERAL


@Kernel.for_cases(_COPIES)
def copy_rows(rows: Rows, chosen: Array, count: int, out: Array, size: int, part: int) -> None:
    for place in range(part * size, min(count, (part + 1) * size)):
        fetch(rows, chosen[min(place + _AHEAD, count - 1)], ROW_START)
        copy_row(rows, chosen[place], out, place)


class Picker:
    """Copies up to `most` rows at a time into one buffer, since fresh memory is slow to touch."""

    def __init__(self, block: CpuBlock, most: int) -> None:
        self._block, values = block, block.values
        self.reuses = not block.sparse and values.dtype in (np.float32, np.float64)
        self._buffer = np.empty((most if self.reuses else 0, block.columns), values.dtype)

    def pick(self, rows: Array) -> Any:
        block, count = self._block, len(rows)
        if not self.reuses:
            return block.values[rows]
        cost = 2 + block.columns / 4
        size = part_size(cost)
        call = copy_rows.bind(block.rows, rows, count, self._buffer, size)
        block.team.run(call, parts_of(count, size), count * cost)
        return self._buffer[:count]
