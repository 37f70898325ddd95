"""Small weighted samples that stand for a large source."""

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.numeric import Array, distinct_rows
from swiftcluster.solver.repair import tally_all


def _sample(block: Block, centers: Array | None, rates: Array, seed: int) -> tuple[Array, Array]:
    return block.sample(centers, rates, seed)


def _gather(source: Source, centers: Array | None, rates: Array, run: Run) -> Source:
    pieces, weights = zip(*source.map(_sample, centers, rates, run.seed()), strict=True)
    return source.local(list(pieces), np.concatenate(weights))


def plain_sample(source: Source, size: int, run: Run) -> Source:
    """About `size` rows, drawn by weight. `size` must be large enough that some always are."""
    return _gather(source, None, np.array([0, size / source.weight]), run)


def importance_sample(source: Source, centers: Array, size: int, run: Run) -> Source:
    """About `size` rows, favouring those far from rough `centers` and those in small groups.

    This is the sensitivity sampling of Bachem, Lucic and Krause (2017): a few far rows that matter
    to the inertia are all but sure to be drawn.
    """
    tally = tally_all(source, centers)
    weights = np.where(tally.members > 0, tally.weights, np.inf)
    by_distance = 1 / tally.inertia if tally.inertia > 1e-290 else 0.0
    by_group = 1 / np.count_nonzero(tally.members) / weights + 1 / tally.weight
    return _gather(source, centers, np.append(by_distance, by_group) * (size / 3), run)


def summary(source: Source, centers: Array, size: int, run: Run) -> Source:
    """About `size` small groups of rows, each as its mean with its weight.

    Unlike a sample it has no noise: any partition of it has the inertia of that partition of the
    rows, less a constant.
    """
    cells = only_block(importance_sample(source, centers, size, run)).take(slice(None))
    cells = cells[distinct_rows(cells)]  # Copies of a row would tie for every row near them.
    tally = tally_all(source, cells)
    used = tally.members > 0
    means = tally.means(cells)[used]
    return source.holding(source.backend.open(means, tally.weights[used]))
