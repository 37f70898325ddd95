"""Blocks made of some of another block's rows."""

from typing import Any

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of
from swiftcluster.blocks.opening import open_block
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.subset import copy_rows


class Picker:
    """Copies up to `most` rows at a time. New memory is slow, so a copy may overwrite the last."""

    def __init__(self, block: Block, most: int) -> None:
        self._block, values = block, block.values
        self.reuses = isinstance(values, np.ndarray) and values.dtype in (np.float32, np.float64)
        self._room = np.empty((most if self.reuses else 0, block.columns), values.dtype)

    def pick(self, rows: Array) -> Any:
        block, count = self._block, len(rows)
        if not self.reuses:
            return block.values[rows]
        cost = 2 + block.columns / 4
        size = part_size(cost)
        call = copy_rows.bind(block.rows, rows, count, self._room, size)
        block.team.run(call, parts_of(count, size), count * cost)
        return self._room[:count]


class Batches:
    """Samples of one size, drawn by weight with replacement, whose rows then count alike."""

    def __init__(self, block: Block, size: int, random: "np.random.Generator") -> None:
        self._block, self._size, self._random = block, size, random
        self._picker = Picker(block, size)
        self._last: Block | None = None
        self._cumulative = None if block.weights is None else np.cumsum(block.weights)

    def values(self) -> Any:
        """The next sample. It may overwrite the last."""
        lots, cumulative = self._random.random(self._size), self._cumulative
        if cumulative is None:
            return self._picker.pick((lots * self._block.count).astype(np.intp))
        return self._picker.pick(cumulative.searchsorted(np.sort(lots) * cumulative[-1], "right"))

    def block(self) -> Block:
        """The same, ready for one pass."""
        values, team = self.values(), self._block.team
        if not self._picker.reuses:
            return open_block(values, None, team, once=True)
        self._last = self._last or Block(values, None, team, once=True)
        self._last.refilled()
        return self._last
