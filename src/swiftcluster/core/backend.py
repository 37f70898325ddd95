"""The seam between the solver and the compiled steps of seeding and search."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.limits import GroupLimits
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array


class SwapChains(Protocol):
    """Independent chains of random swaps from one start."""

    def extend(self, work: int, patience: int, step: int) -> bool:
        """Runs every chain up to `work` cycles in all. Says whether any is still finding gains."""

    def results(self) -> list[Array]:
        """The centres of each different outcome, best first."""


class SearchSettings(NamedTuple):
    """The shape of a stochastic search."""

    batch: int  # Rows in a step.
    cell: int  # Centres in a cell.
    probes: int  # Cells that a row is scored against, or 0 for all.
    fixed: int
    spherical: bool
    fine: bool = False  # Whether rows need the finest codes that there are.


class GroupSurvey(NamedTuple):
    """What the rows found at their last visits. Sums are for each group, over the whole weight."""

    sizes: Array
    costs: Array  # Squared distances.
    projections: Array  # Their parts along the group's longest axis.
    peaks: Array  # The cost of its farthest row.
    margins: Array  # What sending the rows to their next best groups would add.
    known: Array  # The share of the group for which that is up to date.
    error: float  # The mean square of what coding took from the rows.
    rents: Array  # Under limits, the group's price on all its rows: what its capacity is worth.


class StochasticSearch(Protocol):
    """The state of a search by mini-batches. `solver.stochastic` has the method."""

    def reprice(self, lightest: float, heaviest: float, rate: float) -> None:
        """A step of dual ascent on the groups' prices, towards these multiples of an equal share.

        A rate of 1 raises a group that is one share too heavy by a typical row's margin.
        """

    def load(self, block: Block, order: Array) -> None:
        """Goes on with another sample, from `Source.local`. The means remember the last one."""

    def step(self, mass: float, with_axes: bool) -> int:
        """Assigns the next batch, whose rows count `mass` times in the means. Gives its size."""

    def rescale(self, factor: float) -> None:
        """Multiplies the mass of every visit so far, which moves no centre."""

    def survey(self) -> GroupSurvey: ...

    def relocate(
        self, cheapest: Array, losses: Array, costliest: Array, gains: Array, by_row: Array
    ) -> int:
        """After a survey: dissolves groups to split others, in these orders, while that pays.

        A group is cut across its axis or, if `by_row` says so, halfway to its farthest row.
        """

    def centers(self) -> Array: ...

    def state(self) -> dict[str, Array]:
        """All that a checkpoint needs."""

    def restore(self, state: dict[str, Array]) -> bool:
        """Goes on from the `state` of a search with the same start, if that fits."""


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

    def for_one_pass(self, block: Block) -> Block:
        """The same rows, in a block that spends nothing on making later passes cheaper."""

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

    def stochastic(
        self, block: Block, centers: Array, order: Array, settings: SearchSettings
    ) -> StochasticSearch:
        """A search from `centers` that visits the dense rows `order`, round and round."""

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

    def limited(
        self, block: Block, limits: GroupLimits, prices: Array | None = None, exactly: bool = True
    ) -> Block:
        """The same rows, assigned at the least cost that keeps each group within its limits.

        `prices` are a guess to start from. The limits hold even if not `exactly`.
        """

    def prices(self, limited: Block, centers: Array) -> Array:
        """For a block from `limited`: what each group adds to a row's squared distance."""

    def unweighted(self, block: Block, rows: Array) -> Block:
        """A block of some rows, which may repeat, without their weights."""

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
