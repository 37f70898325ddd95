"""Rows in many chunks, of which no process need hold more than a few."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

from swiftcluster.compiler.team import Team
from swiftcluster.core.block import Block
from swiftcluster.core.source import Result
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import joined, open_block
from swiftcluster.numeric import Array
from swiftcluster.sources.memory import MemorySource

_READ_FOR_EACH = 4  # Rows that are read for each one in a sample.


class Chunk:
    """Some of the caller's rows. What it keeps beside them is a cache, and does not travel."""

    def __init__(
        self, values: Array, weights: Array | None, start: int, once: bool = False
    ) -> None:
        self.values, self.weights, self.start, self.once = values, weights, start, once
        self.block: CpuBlock | None = None  # Of the prepared rows.
        self.kept: Array | None = None  # Which rows those are, unless all.
        self.step: object = None  # The last job that ran on it.

    def forget_sums(self) -> None:
        if self.block:
            self.block.forget_sums()

    def __reduce__(self) -> tuple[Any, ...]:
        return Chunk, (self.values, self.weights, self.start, self.once)


class Store(Protocol):
    """Where chunks live."""

    afresh: bool  # Whether blocks forget their sums before every job.
    sample_rows: int

    def each(self, job: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        """`job(chunk, team, *arguments)` for each chunk, in row order."""

    def forget_sums(self) -> None: ...

    def thinned(self, share: float) -> "Store | None":
        """This share of each chunk, if that is worth while."""


class Opener(Protocol):
    """Prepares a chunk's rows. It pickles."""

    @property
    def gaps(self) -> Array | None: ...

    def run(
        self, chunk: Chunk, team: Team, task: Callable[..., Result], *arguments: Any
    ) -> Result | None:
        """`task(block, *arguments)`, or None if no row is left to make a block."""


class ChunkedSource:
    whole, sparse = None, False

    def __init__(
        self, store: Store, opener: Opener, shape: tuple[int, int], weight: float, team: Team
    ) -> None:
        self._store, self._opener, self.team, self.backend = store, opener, team, CpuBackend(team)
        (self.count, self.columns), self.weight = shape, weight
        self.afresh, self.sample_rows, self.strategy = store.afresh, store.sample_rows, ""

    def map(self, task: Callable[..., Result], *arguments: Any) -> Iterator[Result]:
        strategy = ""
        for answer in self._store.each(self._opener.run, _with_strategy, task, arguments):
            if answer is not None:
                self.strategy = strategy = strategy or answer[1]
                yield answer[0]

    def thinned(self, rows: int) -> "ChunkedSource":
        share = _READ_FOR_EACH * rows / self.count
        if share > 0.5 or not (store := self._store.thinned(share)):
            return self
        shape = int(share * self.count), self.columns
        return ChunkedSource(store, self._opener, shape, share * self.weight, self.team)

    def local(self, pieces: list[Any], weights: Array | None) -> MemorySource:
        return self.holding(open_block(joined(pieces), weights, self.team, gaps=self._opener.gaps))

    def holding(self, block: Block) -> MemorySource:
        return MemorySource(block, self.team)

    def labels(self, centers: Array, numbers: Array) -> None:
        """They are not gathered here, since they may not fit either."""

    def forget_sums(self) -> None:
        self._store.forget_sums()


def _with_strategy(
    block: Block, task: Callable[..., Result], arguments: tuple[Any, ...]
) -> tuple[Result, str]:
    return task(block, *arguments), block.strategy
