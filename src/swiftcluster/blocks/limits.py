"""The assigner that keeps group sizes within limits. See `kernels.flow`."""

import numpy as np

from swiftcluster.blocks.direct import DirectAssigner
from swiftcluster.blocks.matrix import part_size, parts_of, rounded_up
from swiftcluster.kernels import flow
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES

_SEATED_AT_ONCE = 1 << 20  # Rows between chances for Ctrl-C.


class LimitedAssigner:
    """Rows of weight 0 do not count towards the limits; others count once."""

    name = "minimum-cost flow within the size limits"

    def __init__(
        self, direct: DirectAssigner, weights: Array | None, fewest: Array, most: Array
    ) -> None:
        rows, groups = direct.rows, len(fewest)
        width = rounded_up(groups + 1, LANES)
        # Each path ends with one more row in some group, and there are at most two a row.
        capacity = 3 * parts_of(rows.count, flow.BUCKET * flow.SHELF) + 2 * groups
        lines = groups + capacity * (1 + flow.SHELF)
        self._net = flow.Network(
            groups=groups,
            width=width,
            by_column=direct.by_column(groups),
            labels=direct.labels,
            prices=np.zeros(width),
            fewest=fewest,
            most=most,
            quotas=np.empty(width, np.int64),
            surpluses=np.empty(width, np.int64),
            first_shelves=np.empty(width, np.int64),
            first_vacancies=np.empty(width, np.int64),
            next_shelves=np.empty(capacity + 1, np.int64),
            filled=np.empty(capacity, np.int64),
            slots=np.empty(capacity * flow.SHELF * flow.BUCKET, np.int64),
            places=np.empty(rows.count, np.int64),
            costs=np.empty(lines * width),
            movers=np.empty(lines * width, np.int32),
            capacity=capacity,
            reached=np.empty(width),
            open_reached=np.empty(width),
            previous=np.empty(width, np.int32),
        )
        self._direct, self._weights = direct, weights

    def assign(self, centers: Array) -> None:
        direct, net, weighted = self._direct, self._net, self._weights is not None
        rows, team, cost = direct.rows, direct.team, direct.row_cost(len(centers))
        direct.lay_out(centers)
        # Only differences count, and one far group's price must not round the others' away.
        net.prices[: net.groups + 1] -= np.sort(net.prices[: net.groups])[net.groups // 2]
        size = part_size(cost)
        call = flow.assign_at_prices.bind(rows, net, size)
        team.run(call, parts_of(rows.count, size), rows.count * cost)
        weights = net.prices if self._weights is None else self._weights
        for start in range(0, rows.count, _SEATED_AT_ONCE):
            flow.seat_rows(net, weights, weighted, start, min(start + _SEATED_AT_ONCE, rows.count))
        shelves = flow.set_quotas(net)
        if rows.unusable[0] or not net.surpluses[: net.groups + 1].any():
            return
        team.run(flow.price_shelves.bind(rows, net, centers), shelves, rows.count * cost)
        # Few enough paths a call that Ctrl-C is soon noticed.
        paths = 1 + int(2e7 / (4 * flow.BUCKET * cost + net.width**2 + rows.count / 1000))
        state = flow.balance(rows, net, centers, True, paths)
        while state > 0:
            state = flow.balance(rows, net, centers, False, paths)
        if state < 0:
            raise ValueError("no assignment of the rows meets the size limits")
