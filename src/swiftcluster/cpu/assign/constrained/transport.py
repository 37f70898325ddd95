"""The transportation problem: the cheapest way to share out rows that may be split."""

import math
from typing import NamedTuple

import numpy as np

from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.assign.constrained import network, paths
from swiftcluster.cpu.assign.constrained.ascent import ascended
from swiftcluster.cpu.assign.constrained.heaps import CELLS, Frontier, PairingHeaps
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.assign.k_nearest import KNearest
from swiftcluster.cpu.rows import FEW_COLUMNS
from swiftcluster.numeric import Array, parts_of, rounded_up

_ROWS_AT_ONCE, _EFFORT = 1 << 22, 1 << 22  # Between chances for Ctrl-C.
_ROUNDING_RISE = 1e6  # A rise of this many typical costs leaves too few digits for the differences.
_MOST_REFINEMENTS = 4
_TOLERANCE = 0.05  # At first, in large squared distances.
_MOST_LOOSE_ROUNDS = 10
_LONG_BORDER_ROWS = 100, 25  # In a group: with many columns, and with few.
_ASCENT_GAIN = 0.9
_FLOOD = 0.02  # Of all the amounts.
_LOADS_IN_GROUP = 64
_LARGE_EXCESS, _MOST_ROUNDS_BY_BORDER = 0.15, 3


class Parcels(NamedTuple):
    """Where the rows that may have moved now are. A row that is split has several entries."""

    rows: Array
    groups: Array
    amounts: Array


class Transport:
    """Solves it for one set of centres after another, each time from the last one's prices.

    `amounts` and the limits are int64. A row of amount 0 is left where it was first ranked.
    """

    def __init__(
        self, direct: ExactAssigner, amounts: Array, floors: Array, ceilings: Array
    ) -> None:
        groups, columns = len(floors), direct.rows.columns
        # With more columns, more groups are nearly as good as the best.
        self._finder = KNearest(direct, groups, min(groups, 5 if columns <= 3 else 6), keep=True)
        self.ranking = self._finder.ranking
        self.prices = self.ranking.prices[: groups + 1]  # The last is the sink's.
        self._direct, self._amounts, self.limits = direct, amounts, (floors, ceilings)
        count, self._spare, self._opened_many = len(amounts), 4 * groups, columns <= FEW_COLUMNS
        self._load = int(amounts.sum()) // (groups * _LOADS_IN_GROUP)
        in_group = _LONG_BORDER_ROWS[columns <= FEW_COLUMNS]
        self._has_long_borders = 1 < groups <= min(count // in_group, math.isqrt(8 * count))
        self._net = self._new_network()

    @property
    def candidates(self) -> tuple[Array, Array]:
        """Each row's few cheapest groups when it was last ranked, and their squared distances."""
        return self._finder.answer

    def relative_prices(self) -> Array:
        """Above 0 for a group that is held down to its ceiling, and below for one held up."""
        return self.prices[:-1] - self.prices[-1]

    def rank(self, centers: Array, prices: Array) -> tuple[Array, Array]:
        """The candidates at these relative prices, from which the next solution then starts."""
        self.prices[-1] = 0
        return self._finder.find(centers, prices)

    def solve(self, centers: Array, exactly: bool = True) -> Parcels:
        """Writes the rows' first groups to the labels. The limits hold even if not `exactly`."""
        widest, rounds, refinements, drained = np.inf, 0, 0, False
        before = np.inf  # The excess before the last dual ascent.
        by_border = self._has_long_borders and (self._opened_many or not exactly)
        while excess := self._seat(centers, by_border):
            if not (rounds or drained) and (drained := self._drain()):
                continue
            if not (rounds or by_border) and self._is_worth_ascent(excess, before):
                start, team, before = self.relative_prices(), self._direct.team, excess
                self.prices[:] = *ascended(self.ranking, self._amounts, self.limits, start, team), 0
                continue
            if not (rounds or by_border) and self._has_long_borders and excess > _LARGE_EXCESS:
                by_border = True
                continue
            net, rounds = self._net, rounds + 1
            squares = self.candidates[1]
            typical = np.sort(squares[:: 1 + len(squares) // 256, :2].max(1))
            usual = _TOLERANCE * typical[len(typical) * 9 // 10]
            net.tolerance[:] = min(usual, widest), widest
            if not self._balance(centers):
                self._spare *= 4
                self._net = self._new_network()
                continue
            rise = np.median(self.prices - net.ranked_prices)
            if by_border:
                by_border = excess > _LARGE_EXCESS and rounds < _MOST_ROUNDS_BY_BORDER
                if not (by_border or exactly):
                    break
                continue
            self._opened_many = rounds > 1 or net.state[network.PARCELS] > len(squares) // 4
            if net.state[network.DOUBTFUL] and (exactly or net.tolerance[0] > 2 * usual):
                # These prices are the start of a solution with a finer tolerance.
                widest = net.tolerance[0] / 8 * (rounds < _MOST_LOOSE_ROUNDS)
            elif rise > _ROUNDING_RISE * np.median(typical) and refinements < _MOST_REFINEMENTS:
                refinements += 1
            else:
                break
        net = self._net
        live = np.flatnonzero(net.sizes[: net.state[network.PARCELS]])
        return Parcels(net.rows[live], net.homes[live], net.sizes[live])

    def _seat(self, centers: Array, by_border: bool) -> float:
        """Gives each row to its cheapest group. Gives the share of all that is then amiss."""
        net, rows, groups = self._net, self._direct.rows, len(centers)
        # Only differences count, and one far group's price must not round the others' away.
        self.prices -= np.partition(self.prices[:groups], groups // 2)[groups // 2]
        net.ranked_prices[:] = self.prices
        self._finder.find(centers, self.prices[:groups])
        net.state[:] = net.surpluses[:] = net.waiting[:] = 0
        if rows.unusable[0]:
            return 0
        net.state[network.BY_BORDER], count = by_border, rows.count
        runs = [(at, min(at + _ROWS_AT_ONCE, count)) for at in range(0, count, _ROWS_AT_ONCE)]
        for run in runs:
            network.count_rows(net, *run)
        # A group dearer than the sink must be full, and a cheaper one as small as it may be.
        totals, prices = net.surpluses[:groups], self.relative_prices()
        net.quotas[:] = np.where(prices < 0, net.floors, np.clip(totals, net.floors, net.ceilings))
        np.copyto(net.quotas, net.ceilings, where=prices > 0)
        total = totals.sum()
        totals -= net.quotas
        if not totals.any():
            return 0
        net.starts[:] = np.cumsum(net.waiting) - net.waiting
        net.waiting[:] = net.heaps.links[: (1 + 2 * groups) * CELLS] = 0
        for run in runs:
            network.queue_rows(net, *run)
        heaps = groups * groups if by_border else groups
        self._direct.team.split(
            network.order_queues, net, heaps, count=heaps, cost=8 * count / heaps
        )
        return float(np.abs(totals).sum(dtype=float) / total)

    def _is_worth_ascent(self, excess: float, before: float) -> bool:
        """While it keeps gaining, and more rows are amiss than the paths would soon move."""
        rows = excess * len(self._amounts)
        return (
            excess < _ASCENT_GAIN * before and rows > 500 + 2 * self._net.groups and excess > 0.02
        )

    def _drain(self) -> bool:
        """Raises the prices of groups that hold far too much, which is quicker than moving rows.

        A small step of a centre that lies far from its rows can win it a whole region.
        """
        net, (ids, squares) = self._net, self.candidates
        surpluses = net.surpluses[:-1]
        flooded = np.flatnonzero(
            surpluses > np.maximum(net.quotas, _FLOOD * net.quotas.sum(dtype=float))
        )
        for group in flooded:
            rows = np.flatnonzero(net.labels[: len(ids)] == group)
            costs = squares[rows, :2] + net.ranked_prices[ids[rows, :2]]
            share = surpluses[group] / (surpluses[group] + net.quotas[group])
            self.prices[group] += np.quantile(costs[:, 1] - costs[:, 0], share)
        return len(flooded) > 0

    def _balance(self, centers: Array) -> bool:
        """Moves amounts until the limits hold. False if it ran out of room for split rows."""
        net, rows = self._net, self._direct.rows
        self._direct.lay_out(centers)
        # As many rescans as take about as long as ranking all the rows anew.
        rescans = 256 + rows.count // (8 + min(rows.columns, 128) // 4)
        net.state[[network.FREED, network.SPARE, network.RESCANS]] = -1, self._spare, rescans
        net.rescanned_at[:] = -np.inf
        if net.state[network.BY_BORDER]:
            net.state[[network.RESCANS, network.LOAD]] = 0, self._load
            network.open_borders(net)
        while (outcome := paths.balance(rows, net, _EFFORT)) == paths.UNFINISHED:
            pass
        if outcome == paths.IMPOSSIBLE:
            raise ValueError("no assignment of the rows meets the limits")
        # Rounding must not pass for a price, which would force the group to a limit next time.
        self.prices[:-1][(net.floors < net.quotas) & (net.quotas < net.ceilings)] = self.prices[-1]
        return outcome == paths.BALANCED

    def _new_network(self) -> network.Network:
        """Most of its memory is for parcels that few rows ever become, and is never touched."""
        count, groups, arcs = len(self._amounts), self.ranking.groups, self.ranking.count - 1
        parcels, vectors = count + self._spare, rounded_up(parts_of(2 * groups + 2, LANES), LANES)
        heaps = groups * groups if self._has_long_borders else groups
        nodes = 1 + 2 * groups + parcels * arcs

        def whole(size: int) -> Array:
            return np.zeros(size, np.int64)

        keys = np.empty(nodes)
        keys[0] = np.inf
        return network.Network(
            groups=groups,
            ranking=self.ranking,
            ranked_prices=np.empty(groups + 1),
            by_column=self._direct.by_column(groups),
            amounts=self._amounts,
            labels=self._direct.labels,
            state=whole(network.STATES),
            tolerance=np.zeros(2),
            floors=self.limits[0],
            ceilings=self.limits[1],
            quotas=whole(groups),
            surpluses=whole(groups + 1),
            rescanned_at=np.empty(groups),
            starts=whole(heaps),
            waiting=whole(heaps),
            waiting_keys=np.empty(count),
            waiting_rows=whole(count),
            rows=whole(parcels),
            homes=whole(parcels),
            sizes=whole(parcels),
            own_squares=np.empty(parcels),
            origins=whole(parcels),
            twins=whole(parcels),
            arcs=arcs,
            heaps=PairingHeaps(
                keys=keys,
                links=whole(nodes * CELLS),
                roots=whole(groups + 1),
                kinds=whole(groups + 1),
            ),
            squares=np.empty(nodes),
            radius=np.zeros(1),
            frontier=Frontier(
                lengths=np.full(vectors * LANES, np.inf),
                minima=np.full(vectors, np.inf),
                vectors=vectors,
            ),
            lengths=np.full(groups + LANES, np.inf),
            givers=whole(groups + 1),
            takers=whole(groups + 1),
            movers=whole(groups + 1),
            moved_rows=whole(groups + 1),
            moved_squares=np.empty(groups + 1),
            reached=whole(groups + 1),
            aside=whole(parcels),
        )
