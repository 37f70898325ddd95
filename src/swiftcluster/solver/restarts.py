"""The best of several runs, each closed by a pass from its means, as scikit-learn does it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.core.problem import InitializationRule, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.numeric import Array
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import search

_CLEARLY_LOWER = 1 - 1e-12  # A later start must win by more than rounding.


class Attempt(NamedTuple):
    """The outcome of one start."""

    centers: Array
    labels: Array
    inertia: float
    iterations: int
    groups: int  # That have rows. They are fewer than asked only if distinct rows ran out.


def best_attempt(
    source: Source,
    run: Run,
    tries: int,
    start: Callable[[], InitializationRule | Array],
    dtype: Any,
    ended: Callable[[Descent], None],
) -> Attempt:
    """Centres are rounded to `dtype` before the closing pass. `ended` hears of each descent."""
    best = None
    for _ in range(tries):
        problem = run.problem._replace(start=start())
        # Given centres and no search spell out scikit-learn's algorithm, down to its repair.
        textbook = problem.refinement == "off" and isinstance(problem.start, np.ndarray)
        try:
            descent = search(source, run._replace(problem=problem._replace(relocates=textbook)))
        except TooFewRowsError as error:
            attempt = _closed(source, error.centers.astype(dtype), 1)
        else:
            ended(descent)
            iterations = int(min(len(descent.history), problem.limits.iterations))
            attempt = _closed(descent.source, descent.means.astype(dtype), iterations)
        if best is None or attempt.inertia < best.inertia * _CLEARLY_LOWER:
            best = attempt
    assert best is not None
    return best


def _closed(source: Source, stored: Array, iterations: int) -> Attempt:
    block, centers = only_block(source), stored.astype(np.float64, copy=False)
    tally = block.tally(centers, afresh=True)
    groups = int(np.count_nonzero(tally.sizes))
    return Attempt(centers, block.assign(centers).copy(), tally.inertia, iterations, groups)
