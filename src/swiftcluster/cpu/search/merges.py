"""Ward's cost of merging each group into its cheapest partner."""

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.simd import (
    lane_numbers,
    load_some,
    lowest_bit,
    mask_bits,
    select,
    smallest,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.assign.exact import distances_from, row_cost
from swiftcluster.cpu.layouts import (
    CENTERS,
)
from swiftcluster.cpu.rows import INFINITY, Rows, rows_of
from swiftcluster.numeric import Array


@Kernel.for_cases(CENTERS)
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


def cheapest_partners(centers: Array, inverses: Array, team: Team) -> tuple[Array, Array]:
    """Each group's cheapest partner, and what merging with it costs."""
    (groups, columns), by_column = centers.shape, np.ascontiguousarray(centers.T)
    partners, costs = np.empty(groups, np.int32), np.empty(groups)
    arguments = rows_of(centers), by_column, inverses, partners, costs
    team.split(cheapest_merges, *arguments, count=groups, cost=row_cost(columns, groups))
    return partners, costs
