"""Importance sampling. A row's lot depends on its number and the seed, not on blocks or threads."""

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import shift_right
from swiftcluster.compiler.variants import GENERAL
from swiftcluster.cpu.layouts import FEW, PLAIN
from swiftcluster.cpu.rows import Rows, distance
from swiftcluster.numeric import Array


class Draw(Record):
    """A row's chance is weight x (`rates[0]` x its squared distance + `rates[1 + its group]`)."""

    labels: Array
    centers: Array
    by_distance: int  # If not, there is one group and no distance.
    rates: Array
    weights: Array
    weighted: int
    seed: int
    factors: Array  # One over the chance of a row that is drawn, else 0.


@inline
def uniform(counter: int) -> float:
    """The `counter`th number in [0, 1) of the SplitMix64 sequence."""
    mixed = counter * -0x61C8864680B583EB
    mixed = (mixed ^ shift_right(mixed, 30)) * -0x40A7B892E31B1A47
    mixed = (mixed ^ shift_right(mixed, 27)) * -0x6B2FB644ECCEEE15
    return shift_right(mixed, 11) * (1 / (1 << 53))


@Kernel.for_cases(FEW, PLAIN, GENERAL)
def draw_rows(rows: Rows, draw: Draw, size: int, part: int) -> None:
    for row in range(part * size, min(rows.count, (part + 1) * size)):
        chance = draw.rates[1]
        if draw.by_distance:
            chance = draw.rates[1 + draw.labels[row]]
            chance += draw.rates[0] * distance(rows, row, draw.centers, draw.labels[row])
        if draw.weighted:
            chance *= draw.weights[row]
        draw.factors[row] = max(1 / chance, 1) if uniform(draw.seed + row) < chance else 0.0
