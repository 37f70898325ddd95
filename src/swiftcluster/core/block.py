"""The seam between the solver and how rows are stored."""

from typing import Any, Protocol

from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array


class Block(Protocol):
    """Some rows with their weights, and the passes over them that k-means needs.

    Every answer depends only on the values of the arguments. What a block keeps is a cache.
    """

    count: int
    columns: int
    start: int  # The first row's number in its source.
    weights: Array | None
    gaps: Array | None  # If NaN is a missing value: what fills it when a row becomes a centre.
    sparse: bool

    @property
    def strategy(self) -> str:
        """How it assigned its rows in the last pass, for diagnostics."""

    def take(self, rows: Array | slice) -> Array:
        """Some rows as centres: dense, float64, and with no gaps."""

    def assign(self, centers: Array) -> Array:
        """Each row's nearest centre, as int32. The next call may overwrite the array."""

    def own_distances(self, centers: Array) -> Array:
        """Each row's squared distance to the centre that `assign` gives it."""

    def tally(self, centers: Array, afresh: bool = False) -> Tally:
        """The tally of `assign`. Unless `afresh`, it may correct the sums of the last one."""

    def tally_of(self, labels: Array, groups: int) -> Tally:
        """The tally of a given partition, with distances measured from the origin."""

    def forget_sums(self) -> None:
        """Makes the next tally's last bits independent of all passes before it."""

    def sample(self, centers: Array | None, rates: Array, seed: int) -> tuple[Any, Array]:
        """Randomly drawn rows as a matrix, and weights under which they stand for all.

        A row's chance is its weight x (`rates[0]` x its squared distance + `rates[1 + its
        group]`). Without centres there is one group, and no distance.
        """

    def final_labels(self, centers: Array, numbers: Array) -> Array:
        """`numbers[assign(centers)]`, for the caller to keep. The block may drop its cache."""
