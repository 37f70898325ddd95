"""The seam between the solver and where rows live."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from swiftcluster.core.backend import Backend
from swiftcluster.core.block import Block
from swiftcluster.numeric import Array

Result = TypeVar("Result")


class Source(Protocol):
    """All the rows of a problem, as one block or many."""

    count: int
    columns: int
    weight: float  # Of all rows.
    sparse: bool
    afresh: bool  # Whether every tally is counted from the rows, with no running sums.
    sample_rows: int  # How large a sample may be, where `whole` is None.

    @property
    def backend(self) -> Backend:
        """For work on centres and samples, in this process."""

    @property
    def strategy(self) -> str:
        """How a block assigned its rows in the last pass."""

    @property
    def whole(self) -> Block | None:
        """The block that holds every row, if there is one in this process."""

    def map(self, task: Callable[..., Result], *arguments: Any) -> Iterable[Result]:
        """`task(block, *arguments)` for each block, in row order. Tasks and results pickle."""

    def thinned(self, rows: int) -> "Source":
        """A cheaper source to draw a sample of `rows` from: the start of each chunk, or itself."""

    def local(self, pieces: list[Any], weights: Array | None) -> "Source":
        """A source in memory, for matrices from `Block.sample` laid end to end."""

    def holding(self, block: Block) -> "Source":
        """A source in memory, for one block."""

    def labels(self, centers: Array, numbers: Array) -> Any:
        """For every row, the entry of `numbers` for its nearest centre, if `whole` is there."""

    def forget_sums(self) -> None:
        """Makes the next tally count every row afresh. It costs no pass."""


def only_block(source: Source) -> Block:
    """The block of a source that is known to be in memory."""
    assert source.whole is not None
    return source.whole
