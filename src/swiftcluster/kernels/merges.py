"""What it would cost to do without each centre."""

from swiftcluster.kernels.direct import distances_from
from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.machine.simd import (
    lane_numbers,
    load_some,
    lowest_bit,
    mask_bits,
    select,
    smallest,
)
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.rows import INFINITY, Rows


@Kernel
def cheapest_merges(
    centers: Rows,
    by_column: Array,
    inverses: Array,
    partners: Array,
    costs: Array,
    size: int,
    part: int,
) -> None:
    """Ward's cost of merging two groups: their means' squared distance over 1/W + 1/W'."""
    for center in range(part * size, min(centers.count, (part + 1) * size)):
        costs[center], partners[center] = INFINITY, center
        for first in range(0, centers.count, LANES):
            others = load_some(inverses, first, 1, centers.count - first, LANES)
            merged = distances_from(centers, center, by_column, centers.count, first)
            merged /= others + inverses[center]
            merged = select(
                (lane_numbers(LANES) != center - first) & (merged >= 0), merged, INFINITY
            )
            if smallest(merged) < costs[center]:
                costs[center] = smallest(merged)
                partners[center] = first + lowest_bit(mask_bits(merged == costs[center]))
