"""Where a pass is dear, or time is short, the search is rehearsed on a sample.

The sample is a plain one, which costs next to nothing. The first pass over all rows shows whether
it has missed something, such as a few far rows, and only then is a better one drawn.
"""

import contextlib
from collections.abc import Callable

import numpy as np

from swiftcluster.core.problem import SILENT, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.core.tally import Tally
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.repair import TooFewRowsError, assign_to_all
from swiftcluster.solver.sampling import importance_sample, plain_sample
from swiftcluster.solver.seeding import starting_centers

# Centres from s rows leave about k / s of the inertia to gain, which this makes negligible.
_ROWS_PER_GROUP = 30_000
_LARGEST_SHARE = 1 / 16
_AMPLE_ROWS, _FEWEST_ROWS = 1 << 16, 1024
_GROSS_MISS = 3  # Times the sample's inertia, which is worth mending even past the deadline.
_FEWEST_IN_GROUP, _DEVIATIONS = 100, 4.5

Search = Callable[[Source, Run], Descent]


def rehearsed_start(
    source: Source, run: Run, search: Search, size: int | None = None
) -> tuple[Array, Tally | None]:
    """Centres for the last descent, and their tally over all rows if that has been counted."""
    run, size = run._replace(observer=SILENT), size or _sample_size(source, run.problem.groups)
    sample, found = plain_sample(source.thinned(size), size, run), None
    first = run.within(0.5)
    if sample.count < _FEWEST_IN_GROUP * run.problem.groups:  # It can only guide the next sample.
        first = first._replace(problem=run.problem._replace(refinement="off"))
    with contextlib.suppress(TooFewRowsError):  # All the rows may have more distinct ones.
        found = search(sample, first) if sample.count else None
    if found is None:
        centers = starting_centers(source, run)
    else:
        centers, tally, repaired = assign_to_all(source, found.following, run.problem)
        if run.is_late():
            sound = tally.inertia <= _GROSS_MISS * found.inertia
        else:
            sound = not repaired and _foretold(sample, centers, tally)
        if sound:
            return centers, tally
    del sample
    with contextlib.suppress(TooFewRowsError):
        centers = search(importance_sample(source, centers, size, run), run).following
    return centers, None


def _sample_size(source: Source, groups: int) -> int:
    wanted = min(_ROWS_PER_GROUP * groups, int(source.count * _LARGEST_SHARE))
    affordable = min(max(wanted, _AMPLE_ROWS + 64 * groups), source.sample_rows)
    return max(affordable, _FEWEST_ROWS + 8 * groups)


def _foretold(sample: Source, centers: Array, tally: Tally) -> bool:
    """Whether each group has the spread that it had in the sample, as far as chance allows."""
    block, used = only_block(sample), tally.members > 0
    squares, labels = block.own_distances(centers), block.assign(centers)

    def summed(values: Array | None) -> Array:
        return np.bincount(labels, values, len(centers))[used]

    rows, weights = summed(None), summed(block.weights)
    if rows.min() < _FEWEST_IN_GROUP:
        return False
    unit = squares.max() or 1  # So that their squares stay in range.
    squares /= unit
    mean = summed(squares * block.weights) / weights
    variance = np.maximum(summed(squares * squares * block.weights) / weights - mean * mean, 0)
    # A mean of heavy tails is not to be trusted, so those get no more leeway than light ones.
    leeway = _DEVIATIONS * np.minimum(np.sqrt(variance), mean) / np.sqrt(rows) + 4 * mean / rows
    found = tally.squares[used] / tally.weights[used]
    return bool((np.abs(found - mean * unit) <= leeway * unit).all())
