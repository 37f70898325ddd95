"""The flow network of a transportation problem, with only the arcs that may matter.

Every row starts whole in its cheapest group, waiting in that group's heap by how much dearer its
runner-up is. Once prices have risen by that much it becomes a parcel: an amount of one row in one
group, with an arc to each of its few candidates, and one more that bounds all the other groups.
Prices only rise while the network lasts, so those bounds stay true.

Where a whole region's prices rise together, all its rows would become parcels to no purpose. So for
a near solution rows may wait in a heap for each border, by a key that no price changes, and a row
becomes a parcel when the one before it has moved. That overlooks a waiting row's third choice.
"""

from swiftcluster.compiler.language import Kernel, Record, inline, outline
from swiftcluster.cpu.assign.constrained.heaps import (
    CELLS,
    CHILD,
    KIND,
    NEXT,
    NONE,
    Frontier,
    PairingHeaps,
    place,
    remove,
    sift_down,
)
from swiftcluster.cpu.assign.k_nearest import Ranking
from swiftcluster.numeric import Array

# The entries of `Network.state`: whether rows wait by border, and what a path may then carry; the
# parcels made, the last one freed, and how many more may be split off; the nodes that a search has
# reached; the rescans left, and whether a bound was passed; and the work done in this call.
BY_BORDER, LOAD, PARCELS, FREED, SPARE, REACHED, RESCANS, DOUBTFUL, EFFORT, STATES = range(10)


class Network(Record):
    """Node `groups` is the sink, which takes from each group a quota within its limits."""

    groups: int
    ranking: Ranking  # Each row's candidates. Its prices are the current ones, and the sink's.
    ranked_prices: Array  # The prices at which the waiting rows were ranked.
    by_column: Array
    amounts: Array  # Of each row, as whole numbers.
    labels: Array
    state: Array
    tolerance: Array  # How far prices may pass a bound once RESCANS is spent; the most it grows to.
    # For each group:
    floors: Array
    ceilings: Array
    quotas: Array
    surpluses: Array
    rescanned_at: Array  # The price at its last rescan, if rows wait by border.
    # For each heap of waiting rows:
    starts: Array
    waiting: Array  # How many are in it.
    waiting_keys: Array
    waiting_rows: Array
    # For each parcel:
    rows: Array
    homes: Array
    sizes: Array  # The amount, which is 0 in a freed parcel.
    own_squares: Array
    origins: Array  # The heap that it came from, until it first moves; then -1.
    twins: Array  # A ring of the row's parcels; or the next freed one.
    # For each arc. Its key is what the move adds, prices aside, and its kind is where it leads.
    arcs: int  # Of one parcel.
    heaps: PairingHeaps  # Node 1 + g heads group g's arcs, and node 1 + groups + g its bounds.
    squares: Array  # To the group that it leads to. For a bound, with that group's price.
    radius: Array  # One number: the length that the search has come to.
    # For each node, in one search:
    frontier: Frontier
    lengths: Array
    givers: Array
    takers: Array  # The next node on the path that is in use.
    movers: Array  # The parcel on the path's last arc,
    moved_rows: Array  # its row,
    moved_squares: Array  # and that row's squared distance to this node.
    reached: Array  # A list of the nodes that have a length.
    aside: Array  # For each parcel, the next whose bound is out of its heap for this search.


@inline
def first_arc(net: Network, parcel: int) -> int:
    return 1 + 2 * net.groups + parcel * net.arcs


@inline
def parcel_of(net: Network, arc: int) -> int:
    return (arc - 1 - 2 * net.groups) // net.arcs


@inline
def _heap_of(net: Network, row: int) -> int:
    ids, at = net.ranking.ids, row * net.ranking.count
    return ids[at] * net.groups + ids[at + 1] if net.state[BY_BORDER] else ids[at]


@Kernel
def count_rows(net: Network, start: int, stop: int) -> None:
    """Gives some rows to their cheapest groups."""
    for row in range(start, stop):
        group = net.ranking.ids[row * net.ranking.count]
        net.labels[row] = group
        net.surpluses[group] += net.amounts[row]
        net.waiting[_heap_of(net, row)] += net.amounts[row] > 0


@Kernel
def queue_rows(net: Network, start: int, stop: int) -> None:
    ranking = net.ranking
    for row in range(start, stop):
        if net.amounts[row] > 0:
            heap, at = _heap_of(net, row), row * ranking.count
            price = 0.0 if net.state[BY_BORDER] else net.ranked_prices[ranking.ids[at + 1]]
            entry = net.starts[heap] + net.waiting[heap]
            net.waiting_keys[entry] = ranking.squares[at + 1] - ranking.squares[at] + price
            net.waiting_rows[entry] = row
            net.waiting[heap] += 1


@Kernel
def order_queues(net: Network, heaps: int, size: int, part: int) -> None:
    for heap in range(part * size, min(heaps, (part + 1) * size)):
        count = net.waiting[heap]
        for at in range(count // 2 - 1, -1, -1):
            sift_down(net.waiting_keys, net.waiting_rows, net.starts[heap], count, at)


@Kernel
def open_borders(net: Network) -> None:
    for heap in range(net.groups * net.groups):
        if net.waiting[heap]:
            open_waiting_row(net, heap)


@inline
def attach_arc(net: Network, parcel: int, arc: int) -> None:
    heaps, bound = net.heaps, net.heaps.links[arc * CELLS + KIND] == net.groups
    heaps.keys[arc] = net.squares[arc] - net.own_squares[parcel]
    heaps.links[arc * CELLS + CHILD] = NONE
    place(heaps, (1 + bound * net.groups + net.homes[parcel]) * CELLS + NEXT, arc)


@outline
def attach(net: Network, parcel: int) -> None:
    for arc in range(first_arc(net, parcel), first_arc(net, parcel + 1)):
        attach_arc(net, parcel, arc)


@outline
def detach(net: Network, parcel: int) -> None:
    for arc in range(first_arc(net, parcel), first_arc(net, parcel + 1)):
        remove(net.heaps, arc)


@outline
def take_candidates(net: Network, parcel: int, prices: Array) -> None:
    """Makes a parcel's arcs from its row's ranking, which was made at these prices."""
    ranking, at = net.ranking, net.rows[parcel] * net.ranking.count
    last = first_arc(net, parcel + 1) - 1
    for arc in range(first_arc(net, parcel), last + 1):
        at += ranking.ids[at] == net.homes[parcel]
        net.heaps.links[arc * CELLS + KIND], net.squares[arc] = ranking.ids[at], ranking.squares[at]
        at += 1
    if ranking.count < net.groups:
        net.squares[last] += prices[ranking.ids[at - 1]]
        net.heaps.links[last * CELLS + KIND] = net.groups


@inline
def _new_parcel(net: Network, row: int, group: int, size: int, square: float) -> int:
    parcel = net.state[FREED]
    if parcel < 0:
        parcel = net.state[PARCELS]
        net.state[PARCELS] += 1
    else:
        net.state[FREED] = net.twins[parcel]
    net.rows[parcel], net.homes[parcel], net.sizes[parcel] = row, group, size
    net.own_squares[parcel], net.twins[parcel], net.origins[parcel] = square, parcel, -1
    return parcel


@outline
def open_waiting_row(net: Network, heap: int) -> int:
    """Makes a parcel of the first row in a heap."""
    start, left = net.starts[heap], net.waiting[heap] - 1
    row, net.waiting[heap] = net.waiting_rows[start], left
    net.waiting_keys[start] = net.waiting_keys[start + left]
    net.waiting_rows[start] = net.waiting_rows[start + left]
    sift_down(net.waiting_keys, net.waiting_rows, start, left, 0)
    square = net.ranking.squares[row * net.ranking.count]
    parcel = _new_parcel(net, row, net.labels[row], net.amounts[row], square)
    net.origins[parcel] = heap
    take_candidates(net, parcel, net.ranked_prices)
    attach(net, parcel)
    return parcel


@inline
def _free(net: Network, parcel: int) -> None:
    before = parcel
    while net.twins[before] != parcel:
        before = net.twins[before]
    net.twins[before] = net.twins[parcel]
    net.twins[parcel], net.state[FREED] = net.state[FREED], parcel
    net.state[SPARE] += 1


@outline
def move(net: Network, parcel: int, size: int, group: int, square: float) -> int:
    """Takes some or all of a parcel to a group at this squared distance. Gives the parcel there."""
    links, home, own = net.heaps.links, net.homes[parcel], net.own_squares[parcel]
    origin, net.origins[parcel] = net.origins[parcel], -1
    if net.state[BY_BORDER] and origin >= 0 and net.waiting[origin]:
        open_waiting_row(net, origin)
    twin = net.twins[parcel]
    while twin != parcel and net.homes[twin] != group:
        twin = net.twins[twin]
    net.sizes[parcel] -= size
    if not net.sizes[parcel]:
        detach(net, parcel)
    if twin != parcel:
        net.sizes[twin] += size
        if not net.sizes[parcel]:
            _free(net, parcel)
        return twin
    if net.sizes[parcel]:
        twin = _new_parcel(net, net.rows[parcel], group, size, square)
        net.twins[twin], net.twins[parcel] = net.twins[parcel], twin
        net.state[SPARE] -= 1
    net.homes[twin], net.sizes[twin], net.own_squares[twin] = group, size, square
    source, first, returns = first_arc(net, parcel), first_arc(net, twin), False
    for arc in range(net.arcs):
        kind, length = links[(source + arc) * CELLS + KIND], net.squares[source + arc]
        if kind == group:
            kind, length, returns = home, own, True
        elif kind == net.groups and not returns:  # The bound now has to cover its old group.
            length = min(length, own + net.ranking.prices[home])
        links[(first + arc) * CELLS + KIND], net.squares[first + arc] = kind, length
    attach(net, twin)
    return twin
