"""The assigner for size limits, which is exact."""

import numpy as np

from swiftcluster.core.limits import GroupLimits
from swiftcluster.cpu.assign.constrained.transport import Transport
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.rows import own_distances
from swiftcluster.numeric import Array

_MANY_COPIES = 8
_COMPARED_AT_ONCE = 1 << 20
_TIED = 1e-11  # Costs that differ by less than this share differ only by rounding.


class SizeAssigner:
    """Rows of weight 0 do not count towards the limits. Others count once, or by `amounts`."""

    name = "minimum-cost flow within the size limits"

    def __init__(
        self,
        direct: ExactAssigner,
        block: CpuBlock,
        limits: GroupLimits,
        amounts: Array | None = None,
    ) -> None:
        if amounts is None:
            counted = np.ones(block.count) if block.weights is None else block.weights > 0
            amounts = counted.astype(np.int64)
        self._direct, self._block, self._amounts = direct, block, amounts
        self._labels, self._weightless = direct.labels[: block.count], np.flatnonzero(amounts == 0)
        self._centers, self.exactly = np.empty((0, 0)), True
        # Many copies of a row would tie in every search, so they flow as one row.
        self._copies, self._originals = _copies(block, amounts)
        merged = amounts.copy()
        merged[self._copies] = 0
        np.add.at(merged, self._originals, amounts[self._copies])
        self.transport = Transport(direct, merged, limits.floors.copy(), limits.ceilings.copy())

    def assign(self, centers: Array) -> None:
        self._centers, labels, amounts = centers, self._labels, self._amounts
        rows, groups, sizes = self.transport.solve(centers, self.exactly)
        if self._direct.rows.unusable[0]:
            return
        labels[rows] = groups
        labels[self._copies] = labels[self._originals]
        # A split row's parcels are laid end to end, and so are its copies. Each copy goes to the
        # parcel at its middle.
        order = rows.argsort(kind="stable")
        twins = rows[order[1:]] == rows[order[:-1]]
        order = order[np.union1d(np.flatnonzero(twins), np.flatnonzero(twins) + 1)]
        if len(order):
            split, shared = np.unique(rows[order]), np.isin(self._originals, rows[order])
            single = np.setdiff1d(split, self._originals[shared])
            members = np.concatenate([single, self._copies[shared]])
            members = members[
                np.concatenate([single, self._originals[shared]]).argsort(stable=True)
            ]
            middles = amounts[members].cumsum() - (amounts[members] + 1) // 2
            labels[members] = groups[order][sizes[order].cumsum().searchsorted(middles, "right")]
        ids, squares = (table[self._weightless] for table in self.transport.candidates)
        cheapest = (squares + self.transport.prices[ids]).argmin(1)
        labels[self._weightless] = ids[np.arange(len(ids)), cheapest]

    def prices(self) -> Array:
        """Prices at which each row's own group is strictly its cheapest, where there are such.

        The flow's own leave a row exactly on most borders. Those ties point from group to group,
        and each group is made a little dearer than all that point to it.
        """
        prices = self.transport.relative_prices()
        if not self.exactly:
            return prices
        ids, squares = self.transport.rank(self._centers, prices)
        costs = squares + prices[ids]
        slacks = costs - costs[:, :1]
        tied = slacks <= _TIED * (squares[:, :1] + np.abs(prices[ids[:, :1]]))
        rows, places = np.nonzero(tied & (ids != self._labels[:, None]))
        depths = _depths(self._labels[rows], ids[rows, places], len(prices))
        room = slacks.min(where=~tied, initial=max(1e-3 * squares[:, 0].mean(), 1e-300))
        return prices + depths * (room / (np.ptp(depths) + 1))


def _depths(tails: Array, heads: Array, count: int) -> Array:
    """A number for each node that rises along every arc, but for arcs on or between cycles."""
    depths, kept = np.zeros(count), np.unique(tails.astype(np.int64) * count + heads)
    tails, heads = np.divmod(kept, count)
    layers: list[tuple[Array, int]] = []
    for sign in (-1, 1):  # Peel the nodes that no arc enters, then those that none leaves.
        while (outer := ~np.isin(tails, heads)).any():
            layers.append((tails[outer], sign))
            tails, heads = tails[~outer], heads[~outer]
        tails, heads = heads, tails
    for depth, (nodes, sign) in enumerate(reversed(layers), 1):
        depths[nodes] = sign * depth
    return depths


def _copies(block: CpuBlock, amounts: Array) -> tuple[Array, Array]:
    """The rows that have many copies, and the first copy of each."""
    some = block.take(np.linspace(0, block.count - 1, 8).astype(np.intp))
    point = (np.median(some, 0) + np.ptp(some, 0) * np.sin(np.arange(1, block.columns + 1)))[None]
    marks, zeros = np.empty(block.count), np.zeros(block.count, np.int32)
    block.measure_from(point)
    cost = 2 + block.cells / block.count / 6
    block.team.split(own_distances, block.rows, zeros, point, marks, count=block.count, cost=cost)
    ranked = np.sort(marks)
    common = np.unique(ranked[_MANY_COPIES:][ranked[_MANY_COPIES:] == ranked[:-_MANY_COPIES]])
    rows = np.flatnonzero(np.isin(marks, common) & (amounts > 0))
    _, firsts, kinds = np.unique(marks[rows], return_index=True, return_inverse=True)
    originals, same = rows[firsts[kinds]], np.empty(len(rows), bool)
    step = 1 + _COMPARED_AT_ONCE * block.count // (1 + block.cells)
    for at in range(0, len(rows), step):
        one, other = block.values[rows[at : at + step]], block.values[originals[at : at + step]]
        differ = one != other
        if block.gaps is not None:
            differ &= ~(np.isnan(one) & np.isnan(other))
        same[at : at + step] = differ.sum(1) == 0
    return rows[same], originals[same]
