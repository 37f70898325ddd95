"""Silhouettes of a sample, for many partitions of it at once."""

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.simd import floats, load, maximum, minimum, multiply_add, select, store
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.buffers import allocate
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.numeric import Array, rounded_up

STRIP = 4 * LANES


@Kernel
def silhouettes(
    distances: Array,
    count: int,
    labels: Array,
    order: Array,
    weights: Array,
    selves: Array,
    out: Array,
    part: int,
) -> None:
    """For a strip of points: (b - a) / max(a, b), or 0 for a point that is alone in its group.

    `distances` holds, strip by strip, the distance from every point. `order` lists the points group
    by group. `selves` is the part of each point's weight that is the row itself.
    """
    first = part * STRIP
    own, others = floats(-1, STRIP), floats(INFINITY, STRIP)
    sums, weight = floats(0, STRIP), 0.0
    for place in range(count):
        point = order[place]
        apart = load(distances, first * count + point * STRIP, STRIP)
        sums = multiply_add(apart, weights[point], sums)
        weight += weights[point]
        if place == count - 1 or labels[order[place + 1]] != labels[point]:
            inside = load(labels, first, STRIP) == labels[point]
            rest = weight - load(selves, first, STRIP)
            own = select(inside & (rest > 1e-6 * weight), sums / rest, own)
            others = select(inside, others, minimum(sums / weight, others))
            sums, weight = floats(0, STRIP), 0.0
    defined = (own >= 0) & (others < INFINITY) & (maximum(own, others) > 0)
    store(out, first, select(defined, (others - own) / maximum(own, others), 0))


class Silhouettes:
    """The distances within a small block, measured once for every clustering of it."""

    def __init__(self, block: CpuBlock, sampled: bool) -> None:
        self._block, count = block, block.count
        weights = np.ones(count) if block.weights is None else block.weights
        self._weights, self._selves = np.zeros((2, rounded_up(count, STRIP)), np.float32)
        self._weights[:count] = weights / weights.max()
        # A sampled row's weight stands for other rows, of which it says nothing at distance 0.
        self._selves[:count] = (weights if sampled else np.minimum(weights, 1)) / weights.max()
        self._distances = allocate(len(self._weights) * count, np.float32).reshape(-1, count, STRIP)
        self._distances[-1] = 0
        unit = 1 / (block.distances(block.take(slice(1))).max() or 1)
        for strip, first in zip(self._distances, range(0, count, STRIP), strict=True):
            points = block.take(slice(first, first + STRIP))
            np.multiply(
                block.distances(points), unit, out=strip[:, : len(points)], casting="same_kind"
            )

    def of_rows(self, centers: Array) -> Array:
        count, labels = self._block.count, np.full(len(self._weights), -1, np.int32)
        labels[:count] = self._block.assign(centers)
        order, out = labels[:count].argsort(), np.empty(len(labels), np.float32)
        call = silhouettes.bind(
            self._distances, count, labels, order, self._weights, self._selves, out
        )
        self._block.team.run(call, len(self._distances), count * count / 8)
        return out[:count]

    def mean(self, centers: Array) -> float:
        weights = self._weights[: self._block.count].astype(np.float64)
        return float(np.average(self.of_rows(centers), weights=weights))

    def between_some(self, count: int, random: "np.random.Generator") -> Array:
        """The distances among `count` rows that are drawn by weight, in some unit."""
        weights = self._weights.astype(np.float64)
        chosen = random.choice(len(weights), count, p=weights / weights.sum())
        return self._distances[chosen // STRIP, chosen[:, None], chosen % STRIP]
