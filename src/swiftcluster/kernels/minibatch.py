"""Moving centres part of the way towards the means of a batch."""

from swiftcluster.kernels.machine.language import Array, Kernel
from swiftcluster.kernels.machine.simd import load, load_some, store_some
from swiftcluster.kernels.machine.target import DOUBLE_LANES
from swiftcluster.kernels.tally import padded


@Kernel
def blend(
    lines: Array,
    won: Array,
    overall: Array,
    centers: Array,
    out: Array,
    groups: int,
    columns: int,
    size: int,
    part: int,
) -> None:
    """`lines` are the sums of the weight just `won`, which `overall` already includes."""
    for group in range(part * size, min(groups, (part + 1) * size)):
        share = 1 / overall[group] if won[group] > 0 else 0.0
        for column in range(0, columns, DOUBLE_LANES):
            at, left = group * columns + column, columns - column
            center = load_some(centers, at, 1, left, DOUBLE_LANES)
            pull = load(lines, group * padded(columns) + column, DOUBLE_LANES) - center * won[group]
            store_some(out, at, center + pull * share, left)
