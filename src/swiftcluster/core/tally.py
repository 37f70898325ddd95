"""The tally: sums over each group's rows, from which means and inertia follow."""

import numpy as np

from swiftcluster.numeric import Array

# The rows of `Tally.totals`. A block may keep more of its own after them.
WEIGHTS, SQUARES, SIZES, MEMBERS, MOVES, TOTALS = range(6)


class Tally:
    """Float64 sums over each group's rows. Tallies add. A block's own lasts until its next pass.

    Attributes:
        sums: Each group's weighted sum of values, k x m.
        totals: `TOTALS` x k; see the properties.
        present: If rows have missing values, the weight that has a value in each cell of `sums`.
        weight: Of all rows.
        inertia: The weighted sum of squared distances from rows to their centres.
        moves: Rows of positive weight that changed group since the block's last tally.
    """

    def __init__(self, sums: Array, totals: Array, present: Array | None = None) -> None:
        self.sums, self.totals, self.present = sums, totals, present
        overall = np.add.reduce(totals, 1).tolist()
        self.weight: float = overall[WEIGHTS]
        self.inertia: float = overall[SQUARES]
        self.moves: float = overall[MOVES]

    def __add__(self, other: "Tally") -> "Tally":
        present = None if self.present is None else self.present + other.present
        return Tally(self.sums + other.sums, self.totals + other.totals, present)

    def copy(self) -> "Tally":
        present = None if self.present is None else self.present.copy()
        return Tally(self.sums.copy(), self.totals.copy(), present)

    @property
    def has_gaps(self) -> bool:
        return self.present is not None

    @property
    def column_weights(self) -> Array:
        """The weight of each group's rows that have a value in each column, k x m."""
        if self.present is None:
            return np.broadcast_to(self.weights[:, None], self.sums.shape)
        return self.present

    @property
    def weights(self) -> Array:
        return self.totals[WEIGHTS]

    @property
    def squares(self) -> Array:
        """Each group's weighted sum of squared distances to its centre."""
        return self.totals[SQUARES]

    @property
    def sizes(self) -> Array:
        return self.totals[SIZES]

    @property
    def members(self) -> Array:
        """Each group's number of rows of positive weight."""
        return self.totals[MEMBERS]

    def means(self, centers: Array) -> Array:
        """Each group's mean, or its entry of `centers` where it has no values."""
        members = self.members
        if self.present is None and np.count_nonzero(members) == len(members):
            return self.sums / self.weights[:, None]
        weights = self.column_weights
        known = (weights > 0) & (members != 0)[:, None]
        return np.divide(self.sums, weights, out=centers.copy(), where=known)
