"""Drawing mini-batches, and moving centres part of the way towards their means."""

from typing import Any

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.simd import load_some, store_some
from swiftcluster.compiler.target import DOUBLE_LANES
from swiftcluster.compiler.team import Team
from swiftcluster.core.tally import Tally
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.cpu.subset import Picker
from swiftcluster.numeric import Array


@Kernel
def blend(
    sums: Array,
    step: int,
    won: Array,
    overall: Array,
    centers: Array,
    out: Array,
    groups: int,
    columns: int,
    size: int,
    part: int,
) -> None:
    """`sums`, with rows `step` apart, are of the weight just `won`. `overall` includes that."""
    for group in range(part * size, min(groups, (part + 1) * size)):
        share = 1 / overall[group] if won[group] > 0 else 0.0
        for column in range(0, columns, DOUBLE_LANES):
            at, left = group * columns + column, columns - column
            center = load_some(centers, at, 1, left, DOUBLE_LANES)
            pull = (
                load_some(sums, group * step + column, 1, left, DOUBLE_LANES) - center * won[group]
            )
            store_some(out, at, center + pull * share, left)


def blended(centers: Array, batch: Tally, weights: Array, team: Team) -> Array:
    """Running means after a batch. `weights` is all that each centre has won by then."""
    (groups, columns), after = centers.shape, np.empty(centers.shape)
    sums = batch.sums, batch.sums.strides[0] // batch.sums.itemsize
    arguments = *sums, batch.weights, weights, centers, after, groups, columns
    team.split(blend, *arguments, count=groups, cost=2 + columns / 2)
    return after


class Batches:
    """Samples of one size, drawn by weight with replacement, whose rows then count alike."""

    def __init__(self, block: CpuBlock, size: int, random: "np.random.Generator") -> None:
        self._block, self._size, self._random = block, size, random
        self._picker = Picker(block, size)
        self._last: DenseBlock | None = None
        self._cumulative = None if block.weights is None else np.cumsum(block.weights)

    def values(self) -> Any:
        """The next sample. It may overwrite the last."""
        lots, cumulative = self._random.random(self._size), self._cumulative
        if cumulative is None:
            return self._picker.pick((lots * self._block.count).astype(np.intp))
        return self._picker.pick(cumulative.searchsorted(np.sort(lots) * cumulative[-1], "right"))

    def block(self) -> CpuBlock:
        """The same, ready for one pass."""
        values, team = self.values(), self._block.team
        if not self._picker.reuses:
            return open_block(values, None, team, once=True)
        self._last = self._last or DenseBlock(values, None, team, once=True)
        self._last.refilled()
        return self._last
