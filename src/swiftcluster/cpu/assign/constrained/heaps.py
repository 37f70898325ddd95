"""The three priority queues of the flow solver."""

from swiftcluster.compiler.language import Record, inline, outline
from swiftcluster.compiler.simd import (
    lane_numbers,
    load,
    lowest_bit,
    mask_bits,
    minimum,
    select,
    smallest,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array

# A node's cells in `PairingHeaps.links`. BACK is the cell that points to the node.
NEXT, CHILD, BACK, KIND, CELLS = range(5)
NONE = 0  # Node 0 is never in a list, so its cells may be written freely.


class PairingHeaps(Record):
    """Lists of pairing heaps (Fredman and others). Each list starts at a node of its own.

    A new node joins a list as a heap of one, and `meld` leaves one heap for each kind of node.
    """

    keys: Array
    links: Array
    roots: Array  # For each kind. All are NONE between calls.
    kinds: Array  # Room to list the kinds.


@inline
def place(heaps: PairingHeaps, cell: int, node: int) -> None:
    """Puts a heap at the front of the list that a cell points to."""
    links, following = heaps.links, heaps.links[cell]
    links[node * CELLS + NEXT], links[following * CELLS + BACK] = following, node * CELLS + NEXT
    links[cell], links[node * CELLS + BACK] = node, cell


@inline
def _linked(heaps: PairingHeaps, one: int, other: int) -> int:
    lower = other if heaps.keys[other] < heaps.keys[one] else one
    place(heaps, lower * CELLS + CHILD, one + other - lower)
    return lower


@outline
def remove(heaps: PairingHeaps, node: int) -> None:
    """Takes a node out. Its children, paired in two passes, take its place."""
    links = heaps.links
    cell, following = links[node * CELLS + BACK], links[node * CELLS + NEXT]
    links[cell], links[following * CELLS + BACK] = following, cell
    child, pairs = links[node * CELLS + CHILD], NONE
    while child != NONE:
        pair, child = child, links[child * CELLS + NEXT]
        if child != NONE:
            other, child = child, links[child * CELLS + NEXT]
            pair = _linked(heaps, pair, other)
        links[pair * CELLS + NEXT], pairs = pairs, pair
    if pairs != NONE:
        top, pairs = pairs, links[pairs * CELLS + NEXT]
        while pairs != NONE:
            pair, pairs = pairs, links[pairs * CELLS + NEXT]
            top = _linked(heaps, top, pair)
        place(heaps, cell, top)


@outline
def meld(heaps: PairingHeaps, head: int) -> int:
    """Leaves one heap of each kind in a list. Gives the first."""
    links, cell, count = heaps.links, head * CELLS + NEXT, 0
    node, links[cell] = links[cell], NONE
    while node != NONE:
        kind, following = links[node * CELLS + KIND], links[node * CELLS + NEXT]
        if heaps.roots[kind] == NONE:
            heaps.roots[kind], heaps.kinds[count] = node, kind
            count += 1
        else:
            heaps.roots[kind] = _linked(heaps, heaps.roots[kind], node)
        node = following
    for entry in range(count):
        place(heaps, cell, heaps.roots[heaps.kinds[entry]])
        heaps.roots[heaps.kinds[entry]] = NONE
    return links[cell]


@inline
def sift_down(keys: Array, items: Array, start: int, size: int, at: int) -> None:
    """Restores a binary heap, which lies from `start` on, below its entry `at`."""
    key, item, child = keys[start + at], items[start + at], 2 * at + 1
    while child < size:
        child += keys[start + min(child + 1, size - 1)] < keys[start + child]
        if not keys[start + child] < key:
            break
        keys[start + at], items[start + at] = keys[start + child], items[start + child]
        at, child = child, 2 * child + 1
    keys[start + at], items[start + at] = key, item


class Frontier(Record):
    """Dijkstra's queue: a length for each entry, and the least of each vector of lengths."""

    lengths: Array  # Infinite for an entry that is not queued.
    minima: Array
    vectors: int  # A multiple of `LANES`.


@inline
def lower_length(frontier: Frontier, entry: int, length: float) -> None:
    frontier.lengths[entry] = length
    frontier.minima[entry // LANES] = min(frontier.minima[entry // LANES], length)


@inline
def pop_nearest(frontier: Frontier) -> tuple[int, float]:
    """The lowest entry of least length, and that length, which is infinite if there is none."""
    least = load(frontier.minima, 0, LANES)
    for first in range(LANES, frontier.vectors, LANES):
        least = minimum(least, load(frontier.minima, first, LANES))
    length, vector = smallest(least), 0
    while not mask_bits(load(frontier.minima, vector, LANES) == length):
        vector += LANES
    vector += lowest_bit(mask_bits(load(frontier.minima, vector, LANES) == length))
    lengths = load(frontier.lengths, vector * LANES, LANES)
    lane = lowest_bit(mask_bits(lengths == length))
    frontier.lengths[vector * LANES + lane] = INFINITY
    frontier.minima[vector] = smallest(select(lane_numbers(LANES) == lane, INFINITY, lengths))
    return vector * LANES + lane, length
