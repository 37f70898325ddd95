"""Coresets: small weighted samples and summaries that stand for a large source."""

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.problem import Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array, distinct_rows
from swiftcluster.solver.plan import FEWEST_IN_GROUP
from swiftcluster.solver.repair import tally_all

_DEVIATIONS = 4.5


def _sample(block: Block, centers: Array | None, rates: Array, seed: int) -> tuple[Array, Array]:
    return block.sample(centers, rates, seed)


def _gather(source: Source, centers: Array | None, rates: Array, run: Run) -> Source:
    pieces, weights = zip(*source.map(_sample, centers, rates, run.seed()), strict=True)
    return source.local(list(pieces), np.concatenate(weights))


def uniform_sample(source: Source, size: int, run: Run) -> Source:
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


def missed_a_group(sample: Source, centers: Array, tally: Tally) -> bool:
    """Whether some group's rows lie much farther out than its rows in the sample did.

    The excess must be worth a centre: more than the inertia of an average group.
    """
    seen = tally_all(sample, centers)
    usual = np.maximum(seen.squares / np.maximum(seen.weights, 1e-300), seen.inertia / seen.weight)
    excess = tally.squares - 3 * usual * tally.weights
    return bool(excess.max() > tally.inertia / len(centers))


def has_same_spreads(sample: Source, centers: Array, tally: Tally) -> bool:
    """Whether each group has the spread that it had in the sample, as far as chance allows."""
    block, used = only_block(sample), tally.members > 0
    squares, labels = block.own_distances(centers), block.assign(centers)

    def summed(values: Array | None) -> Array:
        return np.bincount(labels, values, len(centers))[used]

    rows, weights = summed(None), summed(block.weights)
    if rows.min() < FEWEST_IN_GROUP:
        return False
    unit = squares.max() or 1  # So that their squares stay in range.
    squares /= unit
    mean = summed(squares * block.weights) / weights
    variance = np.maximum(summed(squares * squares * block.weights) / weights - mean * mean, 0)
    # A mean of heavy tails is not to be trusted, so those get no more leeway than light ones.
    leeway = _DEVIATIONS * np.minimum(np.sqrt(variance), mean) / np.sqrt(rows) + 4 * mean / rows
    found = tally.squares[used] / tally.weights[used]
    return bool((np.abs(found - mean * unit) <= leeway * unit).all())
