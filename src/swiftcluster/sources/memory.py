"""Rows in this process's memory: one block, which shares its work among the team's threads."""

from collections.abc import Callable
from typing import Any

from swiftcluster.blocks.block import Block
from swiftcluster.kernels.machine.language import Array
from swiftcluster.sources.source import Result


class MemorySource:
    afresh, sample_rows = False, 0

    def __init__(self, block: Block) -> None:
        self.whole, self.team = block, block.team
        self.count, self.columns = block.count, block.columns
        self.weight = float(block.count if block.weights is None else block.weights.sum())

    @property
    def strategy(self) -> str:
        return self.whole.strategy

    def forget_sums(self) -> None:
        self.whole.forget_sums()

    def map(self, task: Callable[..., Result], *arguments: Any) -> tuple[Result]:
        return (task(self.whole, *arguments),)

    def glimpse(self, rows: int) -> "MemorySource":
        return self

    def local(self, pieces: list[Any], weights: Array | None) -> "MemorySource":
        return MemorySource(self.whole.like(pieces, weights))

    def labels(self, centers: Array, numbers: Array) -> Array:
        return self.whole.final_labels(centers, numbers)
