"""The cheapest assignment within size limits, as a minimum-cost flow by successive shortest paths.

With a price on each group, rows go where squared distance plus price is least. That is the cheapest
assignment for the sizes it happens to give. Surplus rows are then passed along the cheapest chains
of groups, and the prices adjusted, until every limit holds. The next iteration starts from these
prices, so little is left to pass. Node `groups` is the sink, which takes from each group a quota
of rows within its limits.
"""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.compiler.simd import (
    doubles,
    ints,
    load,
    lowest_bit,
    mask_bits,
    maximum,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import part_size
from swiftcluster.cpu.assign.exact import ExactAssigner, distances_from
from swiftcluster.cpu.rows import INFINITY, Rows, distance
from swiftcluster.numeric import Array, parts_of, rounded_up

BUCKET = SHELF = 32  # Rows in a bucket, and buckets on a shelf.
_SEATED_AT_ONCE = 1 << 20  # Rows between chances for Ctrl-C.


class Network(Record):
    """The flow network. A group's rows lie in buckets on shelves, which cache cheapest moves."""

    groups: int
    width: int  # The nodes, rounded up to whole vectors.
    by_column: Array
    labels: Array
    # For each node:
    prices: Array
    fewest: Array
    most: Array
    quotas: Array
    surpluses: Array
    first_shelves: Array
    first_vacancies: Array
    # For each shelf, with the count of those in use at the end:
    next_shelves: Array
    filled: Array  # Its buckets in use.
    slots: Array  # A row, or -2 less the group's next vacant slot.
    places: Array  # Each row's slot.
    # A line of `width` for each group, then each shelf, then each bucket:
    costs: Array
    movers: Array
    capacity: int  # In shelves.
    # For the search:
    reached: Array
    open_reached: Array
    previous: Array


@Kernel
def assign_at_prices(rows: Rows, net: Network, size: int, part: int) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        best, label = INFINITY, 0
        for first in range(0, net.groups, LANES):
            costs = distances_from(rows, row, net.by_column, net.groups, first)
            costs += load(net.prices, first, LANES)
            least = smallest(costs)
            if least < best:
                best, label = least, first + lowest_bit(mask_bits(costs == least))
        net.labels[row] = label


@outline
def _seat(net: Network, row: int, group: int) -> None:
    if net.first_vacancies[group] < 0:
        shelf = net.first_shelves[group]
        if shelf < 0 or net.filled[shelf] == SHELF:
            newest = net.next_shelves[net.capacity]
            net.next_shelves[net.capacity], net.next_shelves[newest] = newest + 1, shelf
            net.first_shelves[group], net.filled[newest], shelf = newest, 0, newest
        bucket = shelf * SHELF + net.filled[shelf]
        net.filled[shelf] += 1
        for slot in range(bucket * BUCKET, (bucket + 1) * BUCKET):
            _vacate(net, slot, group)
    slot = net.first_vacancies[group]
    net.first_vacancies[group] = -2 - net.slots[slot]
    net.slots[slot], net.places[row], net.labels[row] = row, slot, group


@inline
def _vacate(net: Network, slot: int, group: int) -> None:
    net.slots[slot], net.first_vacancies[group] = -2 - net.first_vacancies[group], slot


@Kernel
def seat_rows(net: Network, weights: Array, weighted: int, start: int, stop: int) -> None:
    """Puts those of some rows that count into buckets. From row 0, it first empties them all."""
    if not start:
        net.next_shelves[net.capacity] = 0
        for node in range(net.groups + 1):
            net.first_shelves[node], net.first_vacancies[node], net.surpluses[node] = -1, -1, 0
    for row in range(start, stop):
        if not weighted or weights[row] > 0:
            _seat(net, row, net.labels[row])
            net.surpluses[net.labels[row]] += 1


@Kernel
def set_quotas(net: Network) -> int:
    """Gives the shelves in use."""
    sink = net.groups
    for group in range(sink):
        # A group dearer than the sink must be full, and a cheaper one as small as it may be.
        quota = min(max(net.surpluses[group], net.fewest[group]), net.most[group])
        if net.prices[group] != net.prices[sink]:
            quota = net.most[group] if net.prices[group] > net.prices[sink] else net.fewest[group]
        net.quotas[group] = quota
        net.surpluses[group] -= quota
        net.surpluses[sink] -= net.surpluses[group]
    return net.next_shelves[net.capacity]


@inline
def _clear_line(net: Network, line: int) -> None:
    for at in range(line * net.width, (line + 1) * net.width, LANES):
        store(net.costs, at, doubles(INFINITY, LANES))


@inline
def _offer(net: Network, at: int, costs: Array, movers: Array) -> None:
    cheaper = costs < load(net.costs, at, LANES)
    store(net.costs, at, select(cheaper, costs, load(net.costs, at, LANES)))
    store(net.movers, at, select(cheaper, movers, load(net.movers, at, LANES)))


@outline
def _price_bucket(rows: Rows, net: Network, centers: Array, bucket: int) -> None:
    line = net.groups + net.capacity + bucket
    _clear_line(net, line)
    for slot in range(bucket * BUCKET, (bucket + 1) * BUCKET):
        row = net.slots[slot]
        if row >= 0:
            own = distance(rows, row, centers, net.labels[row])
            for first in range(0, net.groups, LANES):
                costs = distances_from(rows, row, net.by_column, net.groups, first) - own
                _offer(net, line * net.width + first, costs, ints(row, LANES))


@inline
def _offer_line(net: Network, line: int, other: int) -> None:
    for first in range(0, net.groups, LANES):
        at = other * net.width + first
        _offer(
            net, line * net.width + first, load(net.costs, at, LANES), load(net.movers, at, LANES)
        )


@outline
def _price_shelf(net: Network, shelf: int) -> None:
    _clear_line(net, net.groups + shelf)
    for bucket in range(shelf * SHELF, shelf * SHELF + net.filled[shelf]):
        _offer_line(net, net.groups + shelf, net.groups + net.capacity + bucket)


@outline
def _price_group(net: Network, group: int) -> None:
    _clear_line(net, group)
    shelf = net.first_shelves[group]
    while shelf >= 0:
        _offer_line(net, group, net.groups + shelf)
        shelf = net.next_shelves[shelf]


@Kernel
def price_shelves(rows: Rows, net: Network, centers: Array, part: int) -> None:
    for bucket in range(part * SHELF, part * SHELF + net.filled[part]):
        _price_bucket(rows, net, centers, bucket)
    _price_shelf(net, part)


@inline
def _reprice(rows: Rows, net: Network, centers: Array, slot: int, group: int) -> None:
    _price_bucket(rows, net, centers, slot // BUCKET)
    _price_shelf(net, slot // BUCKET // SHELF)
    _price_group(net, group)


@inline
def _relax(net: Network, node: int, other: int, cost: float) -> None:
    length = net.reached[node] + max(cost + net.prices[other] - net.prices[node], 0.0)
    if length < net.reached[other]:
        net.reached[other], net.open_reached[other], net.previous[other] = length, length, node


@inline
def _search(net: Network, start: int) -> int:
    """Dijkstra's search from a node with a surplus to the nearest that is short."""
    sink, node = net.groups, start
    for first in range(0, net.width, LANES):
        store(net.reached, first, doubles(INFINITY, LANES))
        store(net.open_reached, first, doubles(INFINITY, LANES))
    net.reached[start] = 0
    while net.surpluses[node] >= 0:
        net.open_reached[node] = INFINITY
        if node == sink:
            for group in range(sink):
                if net.quotas[group] > net.fewest[group]:
                    _relax(net, sink, group, 0.0)
        elif net.quotas[node] < net.most[node]:
            _relax(net, node, sink, 0.0)
        nearest, following = INFINITY, -1
        for first in range(0, net.width, LANES):
            if node != sink:
                costs = load(net.costs, node * net.width + first, LANES)
                costs = maximum(costs + load(net.prices, first, LANES) - net.prices[node], 0)
                lengths = costs + net.reached[node]
                shorter = lengths < load(net.reached, first, LANES)
                store(net.reached, first, select(shorter, lengths, load(net.reached, first, LANES)))
                lengths = select(shorter, lengths, load(net.open_reached, first, LANES))
                store(net.open_reached, first, lengths)
                store(net.previous, first, select(shorter, node, load(net.previous, first, LANES)))
            lengths = load(net.open_reached, first, LANES)
            if smallest(lengths) < nearest:
                nearest = smallest(lengths)
                following = first + lowest_bit(mask_bits(lengths == nearest))
        if following < 0:
            return -1
        node = following
    return node


@inline
def _pass_along(rows: Rows, net: Network, centers: Array, start: int, end: int) -> None:
    sink, node = net.groups, end
    for other in range(sink + 1):
        net.prices[other] += max(net.reached[end] - net.reached[other], 0.0)
    while node != start:
        giver = net.previous[node]
        if node == sink:
            net.quotas[giver] += 1
        elif giver == sink:
            net.quotas[node] -= 1
        else:
            row = net.movers[giver * net.width + node]
            left = net.places[row]
            _vacate(net, left, giver)
            _seat(net, row, node)
            _reprice(rows, net, centers, net.places[row], node)
            # A giver in mid-chain fills this slot next, and is priced then.
            if giver == start or net.previous[giver] == sink:
                _reprice(rows, net, centers, left, giver)
        node = giver
    net.surpluses[start] -= 1
    net.surpluses[end] += 1


@Kernel
def balance(rows: Rows, net: Network, centers: Array, first_call: int, most_paths: int) -> int:
    """Passes up to `most_paths` rows along. Gives 0 once every limit holds."""
    for group in range(net.groups if first_call else 0):
        _price_group(net, group)
    for start in range(net.groups + 1):
        while net.surpluses[start] > 0:
            if most_paths == 0:
                return 1
            most_paths -= 1
            end = _search(net, start)
            if end < 0:
                return -1
            _pass_along(rows, net, centers, start, end)
    for group in range(net.groups):
        # Rounding must not pass for a price, which would force the group to a limit next time.
        free = net.fewest[group] < net.quotas[group] < net.most[group]
        net.prices[group] = 0.0 if free else net.prices[group] - net.prices[net.groups]
    net.prices[net.groups] = 0
    return 0


class LimitedAssigner:
    """Rows of weight 0 do not count towards the limits; others count once."""

    name = "minimum-cost flow within the size limits"

    def __init__(
        self, direct: ExactAssigner, weights: Array | None, fewest: Array, most: Array
    ) -> None:
        rows, groups = direct.rows, len(fewest)
        width = rounded_up(groups + 1, LANES)
        # Each path ends with one more row in some group, and there are at most two a row.
        capacity = 3 * parts_of(rows.count, BUCKET * SHELF) + 2 * groups
        lines = groups + capacity * (1 + SHELF)
        self._net = Network(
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
            slots=np.empty(capacity * SHELF * BUCKET, np.int64),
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
        call = assign_at_prices.bind(rows, net, size)
        team.run(call, parts_of(rows.count, size), rows.count * cost)
        weights = net.prices if self._weights is None else self._weights
        for start in range(0, rows.count, _SEATED_AT_ONCE):
            seat_rows(net, weights, weighted, start, min(start + _SEATED_AT_ONCE, rows.count))
        shelves = set_quotas(net)
        if rows.unusable[0] or not net.surpluses[: net.groups + 1].any():
            return
        team.run(price_shelves.bind(rows, net, centers), shelves, rows.count * cost)
        # Few enough paths a call that Ctrl-C is soon noticed.
        paths = 1 + int(2e7 / (4 * BUCKET * cost + net.width**2 + rows.count / 1000))
        state = balance(rows, net, centers, True, paths)
        while state > 0:
            state = balance(rows, net, centers, False, paths)
        if state < 0:
            raise ValueError("no assignment of the rows meets the size limits")
