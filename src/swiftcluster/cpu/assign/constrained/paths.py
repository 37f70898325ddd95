"""Minimum-cost flow by successive shortest paths.

With a price on each group, rows go where squared distance plus price is least. That is the cheapest
assignment for the totals that it happens to give. Surpluses are then passed along the cheapest
chains of groups, and prices raised, until every limit holds.

A search that reaches a parcel's bound rescans that row against every centre, which keeps the
result exact. Where a whole region's prices rise together, that can mean all its rows in search
after search. So once an allowance of rescans is spent, prices may pass a bound by a tolerance, as
in an auction, and the search notes if they did.
"""

from swiftcluster.compiler.language import Kernel, inline, outline
from swiftcluster.compiler.simd import load, lowest_bit, mask_bits
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.assign.constrained.heaps import (
    CELLS,
    KIND,
    NEXT,
    NONE,
    lower_length,
    meld,
    pop_nearest,
)
from swiftcluster.cpu.assign.constrained.network import (
    BY_BORDER,
    DOUBTFUL,
    EFFORT,
    LOAD,
    REACHED,
    RESCANS,
    SPARE,
    Network,
    attach_arc,
    detach,
    first_arc,
    move,
    open_waiting_row,
    parcel_of,
    take_candidates,
)
from swiftcluster.cpu.assign.k_nearest import DEFINITION_CASES, rank_costs, write_costs
from swiftcluster.cpu.rows import INFINITY, Rows

BALANCED, UNFINISHED, OUT_OF_ROOM, IMPOSSIBLE = range(4)


@inline
def _relax(net: Network, giver: int, node: int, cost: float) -> bool:
    prices = net.ranking.prices
    length = net.lengths[giver] + max(cost + (prices[node] - prices[giver]), 0.0)
    length = max(length, net.radius[0])  # An arc that turns up late must not reopen a node.
    shorter = length < net.lengths[node]
    if shorter:
        if net.lengths[node] == INFINITY:
            net.reached[net.state[REACHED]] = node
            net.state[REACHED] += 1
        net.lengths[node], net.givers[node] = length, giver
        lower_length(net.frontier, node, length)
    return shorter


@inline
def _note_mover(net: Network, node: int, parcel: int, square: float) -> None:
    net.movers[node], net.moved_rows[node] = parcel, net.rows[parcel]
    net.moved_squares[node] = square


@inline
def _relax_arc(net: Network, giver: int, arc: int) -> None:
    node = net.heaps.links[arc * CELLS + KIND]
    if node < net.groups and _relax(net, giver, node, net.heaps.keys[arc]):
        _note_mover(net, node, parcel_of(net, arc), net.squares[arc])


@inline
def _waiting_key(net: Network, group: int) -> float:
    hidden = net.waiting[group] > 0 and not net.state[BY_BORDER]
    return net.waiting_keys[net.starts[group]] if hidden else INFINITY


@inline
def _least_bound(net: Network, group: int) -> int:
    """The arc, or NONE, whose key is infinite."""
    return meld(net.heaps, 1 + net.groups + group)


@inline
def _bound_key(net: Network, group: int, bound: int) -> float:
    key = max(net.heaps.keys[bound], net.rescanned_at[group])
    return key + (0.0 if net.state[RESCANS] > 0 else net.tolerance[0])


@inline
def _queue_unknown(net: Network, group: int) -> None:
    """Queues the least length that the arcs which a group does not have yet could give."""
    key = min(_waiting_key(net, group), _bound_key(net, group, _least_bound(net, group)))
    length = net.lengths[group] + max(key - net.ranking.prices[group], 0.0)
    lower_length(net.frontier, net.groups + 1 + group, max(length, net.radius[0]))


@outline
def _renew(rows: Rows, net: Network, parcel: int) -> None:
    """Ranks a parcel's row against every centre, and renews its arcs. Its bound is left out."""
    write_costs(rows, net.rows[parcel], net.by_column, net.ranking, 0)
    rank_costs(net.ranking, net.rows[parcel], 0)
    detach(net, parcel)
    take_candidates(net, parcel, net.ranking.prices)
    for arc in range(first_arc(net, parcel), first_arc(net, parcel + 1) - 1):
        attach_arc(net, parcel, arc)
    net.state[EFFORT] += 8 + net.groups * (1 + rows.columns // 4) // 64


@inline
def _rescan(rows: Rows, net: Network, parcel: int) -> None:
    """Renews a parcel's arcs, and relaxes its moves to every group."""
    _renew(rows, net, parcel)
    giver, own, ranking = net.homes[parcel], net.own_squares[parcel], net.ranking
    start = net.lengths[giver] - own - ranking.prices[giver]
    for first in range(0, net.groups, LANES):
        lengths = load(ranking.lines, ranking.stride + first, LANES) + start
        shorter = mask_bits(lengths < load(net.lengths, first, LANES))
        while shorter:
            node, shorter = first + lowest_bit(shorter), shorter & shorter - 1
            if _relax(net, giver, node, ranking.lines[node] - own):
                _note_mover(net, node, parcel, ranking.lines[node])
    net.state[RESCANS] -= 1
    patience = 32 * net.groups if net.state[BY_BORDER] else 1 + rows.count // 4
    if net.state[RESCANS] < 0 and net.state[RESCANS] % patience == 0:
        net.tolerance[0] = min(2 * net.tolerance[0], net.tolerance[1])


@inline
def _leave(net: Network, node: int) -> None:
    """Relaxes every arc out of a node."""
    sink = net.groups
    if node == sink:
        for group in range(sink):
            if net.quotas[group] > net.floors[group]:
                _relax(net, sink, group, 0.0)
        return
    if net.quotas[node] < net.ceilings[node]:
        _relax(net, node, sink, 0.0)
    arc = meld(net.heaps, 1 + node)
    while arc != NONE:
        _relax_arc(net, node, arc)
        arc = net.heaps.links[arc * CELLS + NEXT]
        net.state[EFFORT] += 1
    _queue_unknown(net, node)


@outline
def _search(rows: Rows, net: Network, start: int, wanted: int) -> int:
    """Dijkstra's search for so many nodes that can take more. Gives the last one found, or -1."""
    sink, end, aside = net.groups, -1, -1
    net.lengths[start], net.reached[0], net.state[REACHED] = 0, start, 1
    net.radius[0] = 0
    _leave(net, start)
    while wanted:
        node, length = pop_nearest(net.frontier)
        if length == INFINITY:
            break
        net.radius[0] = length
        net.state[EFFORT] += 8
        if node > sink:
            group = node - sink - 1
            bound = _least_bound(net, group)
            if _bound_key(net, group, bound) < _waiting_key(net, group):
                parcel = parcel_of(net, bound)
                _rescan(rows, net, parcel)
                net.aside[parcel], aside = aside, parcel
                if net.state[BY_BORDER]:  # One row's moves keep the prices from running away.
                    rise = length - net.lengths[group]
                    net.rescanned_at[group] = net.ranking.prices[group] + rise
            elif _waiting_key(net, group) < INFINITY:
                parcel = open_waiting_row(net, group)
                for arc in range(first_arc(net, parcel), first_arc(net, parcel + 1)):
                    _relax_arc(net, group, arc)
            _queue_unknown(net, group)
            continue
        if node == sink or net.surpluses[node] < 0:
            end, wanted = node, wanted - 1
        if wanted:
            _leave(net, node)
    if end >= 0:
        _raise_prices(net, net.lengths[end])
    while aside >= 0:
        attach_arc(net, aside, first_arc(net, aside + 1) - 1)
        aside = net.aside[aside]
    return end


@inline
def _raise_prices(net: Network, length: float) -> None:
    for entry in range(net.state[REACHED]):
        node = net.reached[entry]
        if net.lengths[node] < length:
            net.ranking.prices[node] += length - net.lengths[node]
            if node < net.groups and net.state[RESCANS] <= 0 and not net.state[DOUBTFUL]:
                key = net.heaps.keys[_least_bound(net, node)]
                net.state[DOUBTFUL] = net.tolerance[0] > 0 and key < net.ranking.prices[node]


@inline
def _forget_search(net: Network) -> None:
    for entry in range(net.state[REACHED]):
        node = net.reached[entry]
        net.lengths[node] = INFINITY
        for queued in range(node, 2 * net.groups + 2, net.groups + 1):
            net.frontier.lengths[queued] = net.frontier.minima[queued // LANES] = INFINITY


@inline
def _room_on_arc(net: Network, node: int) -> int:
    """How much the last arc of the path to a node can still carry."""
    giver, parcel = net.givers[node], net.movers[node]
    if node == net.groups:
        return net.ceilings[giver] - net.quotas[giver]
    if giver == net.groups:
        return net.quotas[node] - net.floors[node]
    stayed = net.homes[parcel] == giver and net.rows[parcel] == net.moved_rows[node]
    return net.sizes[parcel] if stayed else 0


@inline
def _carry(rows: Rows, net: Network, parcel: int, size: int, group: int, square: float) -> None:
    parcel = move(net, parcel, size, group, square)
    bound = first_arc(net, parcel + 1) - 1
    # A row that is carried far needs the groups around where it has got to.
    if net.state[DOUBTFUL] and net.heaps.keys[bound] < net.ranking.prices[group]:
        _renew(rows, net, parcel)
        attach_arc(net, parcel, bound)


@inline
def _carry_more(rows: Rows, net: Network, giver: int, group: int, wanted: int) -> int:
    """Moves the next cheapest parcels across a border. Gives the amount."""
    links, left = net.heaps.links, wanted
    while left:
        arc = meld(net.heaps, 1 + giver)
        while arc != NONE and links[arc * CELLS + KIND] != group:
            arc = links[arc * CELLS + NEXT]
        if arc == NONE:
            break
        size = min(left, net.sizes[parcel_of(net, arc)])
        _carry(rows, net, parcel_of(net, arc), size, group, net.squares[arc])
        left -= size
        net.state[EFFORT] += 16
    return wanted - left


@outline
def _pass_along(rows: Rows, net: Network, start: int, end: int) -> None:
    """Sends what the path to `end` can carry; or, for a near solution, up to a LOAD."""
    sink, node = net.groups, end
    size = net.surpluses[start] if start != sink else -net.surpluses[end]
    if end != sink:
        size = min(size, -net.surpluses[end])
    while node != start and size:
        room, giver = _room_on_arc(net, node), net.givers[node]
        if room and node != sink and giver != sink:
            room = max(room, net.state[LOAD])
        size, net.takers[giver], node = min(size, room), node, giver
    giver = start
    while giver != end and size:
        node = net.takers[giver]
        if node == sink:
            net.quotas[giver] += size
        elif giver == sink:
            net.quotas[node] -= size
        else:
            first = min(size, _room_on_arc(net, node))
            if first:
                _carry(rows, net, net.movers[node], first, node, net.moved_squares[node])
            size = first + _carry_more(rows, net, giver, node, size - first)
        net.surpluses[giver] -= size
        net.surpluses[node] += size
        giver = node


@Kernel.for_cases(DEFINITION_CASES)
def balance(rows: Rows, net: Network, effort: int) -> int:
    """Passes amounts along until every limit holds, or about so many arcs have been looked at.

    The sink takes any surplus that can reach it. Then it supplies the groups that are still
    short, all from one search.
    """
    sink, net.state[EFFORT] = net.groups, 0
    for start in range(sink + 1):
        while True:
            wanted = 1 if start < sink and net.surpluses[start] > 0 else 0
            for group in range(sink if start == sink else 0):
                if net.surpluses[group] > 0:  # Part of a load was left on the way.
                    return UNFINISHED
                wanted += net.surpluses[group] < 0
            if not wanted:
                break
            if net.state[EFFORT] > effort:
                return UNFINISHED
            end, cramped = _search(rows, net, start, wanted), False
            for entry in range(net.state[REACHED] if end >= 0 else 0):
                node = net.reached[entry]
                short = start == sink and node < sink and net.surpluses[node] < 0
                if node == end or (short and net.lengths[node] <= net.lengths[end]):
                    cramped = net.state[SPARE] < sink  # A path may split a parcel in each group.
                    if not cramped:
                        _pass_along(rows, net, start, node)
            _forget_search(net)
            if cramped:
                return OUT_OF_ROOM
            if end < 0:
                return IMPOSSIBLE
    return BALANCED
