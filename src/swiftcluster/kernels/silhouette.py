"""Silhouettes of a sample, for many partitions of it at once."""

from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.machine.simd import (
    floats,
    load,
    maximum,
    minimum,
    multiply_add,
    select,
    store,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY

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
