"""The seam between the solver and the compiled steps of seeding and search."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array


class SwapChains(Protocol):
    """Independent chains of random swaps from one start."""

    def extend(self, work: int, patience: int, step: int) -> bool:
        """Runs every chain up to `work` cycles in all. Says whether any is still finding gains."""

    def results(self) -> list[Array]:
        """The centres of each different outcome, best first."""


class BatchSupply(Protocol):
    """Samples of one size, drawn by weight with replacement, whose rows then count alike."""

    def values(self) -> Any:
        """The next sample as a matrix. It may overwrite the last."""

    def block(self) -> Block:
        """The same, ready for one pass."""


class Backend(Protocol):
    """Steps that need all their rows at once, in this process. They take a block of any kind."""

    def open(self, values: Any, weights: Array | None = None, once: bool = False) -> Block:
        """A block of complete rows. With `once` it is to get a single pass."""

    def pass_seconds(self, count: int, columns: int, groups: int) -> float:
        """A rough guess at a first pass with its tally, for fitting work into a time budget."""

    def kmeans_plusplus(self, block: Block, centers: Array, draws: Array, deadline: float) -> Array:
        """The rows that greedy k-means++ adds to `centers`: one for each row of uniform `draws`.

        There are fewer if distinct rows or time run out.
        """

    def optimal_1d(
        self, block: Block, groups: int, ceiling: float, deadline: float
    ) -> Array | None:
        """The best centres for one column, given the inertia of some others, if it finds them."""

    def swaps(self, block: Block, centers: Array, fixed: int, seeds: list[int]) -> SwapChains:
        """A chain for each seed. The first `fixed` centres stay."""

    def sparse_hartigan(
        self,
        block: Block,
        centers: Array,
        spherical: bool,
        random: "np.random.Generator",
        deadline: float,
    ) -> Array:
        """The means after Hartigan's single-row moves, starting from the groups of `centers`."""

    def cheapest_merges(self, centers: Array, inverses: Array) -> tuple[Array, Array]:
        """Each group's cheapest partner by Ward's cost, and that cost. `inverses` are 1 / W."""

    def size_constrained(self, block: Block, fewest: Array, most: Array) -> Block:
        """The same rows, assigned at the least cost that keeps each group within its limits."""

    def subsets(self, block: Block, narrow: bool) -> Callable[[Array], tuple[Block, Array | slice]]:
        """A function from row numbers to a block of those rows, and the columns that it has.

        Each block may overwrite the last. With `narrow`, sparse rows may lose unused columns.
        """

    def leaves(self, block: Block, centers: Array, children: Array) -> Array:
        """The leaf that each row reaches in a tree of more than a root. See `solver.bisecting`."""

    def batches(self, block: Block, size: int, random: "np.random.Generator") -> BatchSupply: ...

    def blended(self, centers: Array, batch: Tally, weights: Array) -> Array:
        """Running means after a batch. `weights` is all that each centre has won by then."""

    def sparse_running_means(self, centers: Array) -> Any:
        """Running means for sparse batches, whose steps touch only the columns in a batch."""
