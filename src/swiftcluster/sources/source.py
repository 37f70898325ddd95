"""The seam between the solver and wherever the rows are."""

from collections.abc import Callable, Iterable
from typing import Any, Protocol, TypeVar

from swiftcluster.blocks.block import Block
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team

Result = TypeVar("Result")


class Source(Protocol):
    count: int
    columns: int
    weight: float  # Of all rows.
    team: Team  # For work on centres and samples, in this process.
    afresh: bool  # Whether every tally is counted from the rows, with no running sums.
    sample_rows: int  # How large a sample may be, where `whole` is None.

    @property
    def strategy(self) -> str:
        """How a block assigned its rows in the last pass."""

    @property
    def whole(self) -> Block | None:
        """The block that holds every row, if there is one at hand."""

    def map(self, task: Callable[..., Result], *arguments: Any) -> Iterable[Result]:
        """`task(block, *arguments)` for each block, in row order. Tasks and results pickle."""

    def glimpse(self, rows: int) -> "Source":
        """Runs from all along the source that hold several times `rows`, if that saves reading."""

    def local(self, pieces: list[Any], weights: Array | None) -> "Source":
        """A source in memory, for pieces of its blocks' `values` laid end to end."""

    def labels(self, centers: Array, numbers: Array) -> Any:
        """For every row, the entry of `numbers` for its nearest centre, if `whole` is there."""

    def forget_sums(self) -> None:
        """Makes the next tally count every row afresh. It costs no pass."""
