"""Rows in this process's memory: one block, which shares its work among the team's threads."""

from collections.abc import Callable
from typing import Any

from swiftcluster.compiler.team import Team
from swiftcluster.core.block import Block
from swiftcluster.core.source import Result
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.opening import joined, open_block
from swiftcluster.numeric import Array


class MemorySource:
    afresh, sample_rows = False, 0

    def __init__(self, block: Block, team: Team) -> None:
        self.whole, self.team, self.backend = block, team, CpuBackend(team)
        self.count, self.columns, self.sparse = block.count, block.columns, block.sparse
        self.weight = float(block.count if block.weights is None else block.weights.sum())

    @property
    def strategy(self) -> str:
        return self.whole.strategy

    def forget_sums(self) -> None:
        self.whole.forget_sums()

    def map(self, task: Callable[..., Result], *arguments: Any) -> tuple[Result]:
        return (task(self.whole, *arguments),)

    def thinned(self, rows: int) -> "MemorySource":
        return self

    def local(self, pieces: list[Any], weights: Array | None) -> "MemorySource":
        return self.holding(open_block(joined(pieces), weights, self.team, gaps=self.whole.gaps))

    def holding(self, block: Block) -> "MemorySource":
        return MemorySource(block, self.team)

    def labels(self, centers: Array, numbers: Array) -> Array:
        return self.whole.final_labels(centers, numbers)
