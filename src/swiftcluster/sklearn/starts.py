"""What `init`, `n_init` and `random_state` mean."""

import warnings
from typing import Any, cast

import numpy as np
from sklearn import cluster
from sklearn.utils import check_random_state

from swiftcluster import clock
from swiftcluster.core.block import Block
from swiftcluster.core.problem import SILENT, InitializationRule, Problem, Run
from swiftcluster.core.source import Source
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.numeric import Array
from swiftcluster.sklearn import validation
from swiftcluster.solver.seeding import starting_centers
from swiftcluster.sources.memory import MemorySource

_PLUSPLUS = cluster.kmeans_plusplus  # It carries the constraints on its parameters.


def is_explicit(init: Any) -> bool:
    return not isinstance(init, str) and not callable(init)


def number_of_starts(estimator: Any, usual: int) -> int:
    """`n_init` as a number. `usual` is what "auto" means for an `init` that is a matter of luck."""
    init, starts = estimator.init, estimator.n_init
    if starts == "auto":
        return 1 if is_explicit(init) or init == "k-means++" else usual
    if starts != 1 and is_explicit(init):
        warnings.warn(
            "Explicit initial center position passed: performing only one init in "
            f"{type(estimator).__name__} instead of n_init={starts}.",
            RuntimeWarning,
            stacklevel=3,
        )
        return 1
    return int(starts)


class Starts:
    """Starting centres by one `init`, and the solver's randomness, from one `random_state`."""

    def __init__(self, init: Any, random_state: Any) -> None:
        self._init = init
        if type(random_state) is int and isinstance(init, str) and init == "k-means++":
            # Nothing here needs a RandomState, which takes as long to seed as a small fit takes.
            self.random = np.random.default_rng(random_state)
            return
        self._state = check_random_state(random_state)
        # Sharing the state's own bits costs no time, and leaves its draws as scikit-learn's are.
        self.random = np.random.Generator(self._state._bit_generator)

    def rule(self, source: Source, groups: int) -> InitializationRule | Array:
        """The `start` of a problem."""
        init, block = self._init, cast(CpuBlock, source.whole)
        if isinstance(init, str):
            if init == "k-means++":
                return InitializationRule.AV
            rows = self._random_rows(block, groups)
            return InitializationRule.FORGY if rows is None else block.take(rows)
        if callable(init):
            values: Array = block.values.astype(validation.result_type(block.values), copy=False)
            init = init(values, groups, random_state=self._state)
        return validation.checked_centers(init, block.values, groups)

    def for_model(self, values: Any, groups: int) -> InitializationRule | Array:
        """The `initialization_rule` of a `ClusterModel`."""
        init = self._init
        if isinstance(init, str):
            return InitializationRule.AV if init == "k-means++" else InitializationRule.FORGY
        if callable(init):
            init = init(values, groups, random_state=self._state)
        return validation.checked_centers(init, values, groups)

    def centers(self, source: Source, groups: int) -> Array:
        problem = Problem(groups, self.rule(source, groups))
        return starting_centers(source, Run(problem, self.random, SILENT, clock.now()))

    def _random_rows(self, block: Block, count: int) -> Array | None:
        """The rows that scikit-learn draws from this state, so that a seed keeps its result."""
        if block.weights is not None:
            if np.count_nonzero(block.weights) < count:
                return None
            chances = block.weights / block.weights.sum()
            return self._state.choice(block.count, count, replace=False, p=chances)
        # `choice` with equal chances, but with no pass over them unless a row comes up twice.
        drawn = (self._state.random_sample(count) * block.count).astype(np.intp)
        rows = list(dict.fromkeys(drawn.tolist()))
        if len(rows) == count:
            return drawn
        chances = np.full(block.count, 1 / (block.count - len(rows)))
        chances[rows] = 0
        others = self._state.choice(block.count, count - len(rows), replace=False, p=chances)
        return np.concatenate([rows, others])


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
) -> tuple[Array, Array]:
    """Rows chosen by greedy k-means++, and their indices. See `sklearn.cluster.kmeans_plusplus`.

    >>> centers, indices = kmeans_plusplus([[0.0], [0.0], [9.0]], 2, random_state=0)
    >>> sorted(centers.ravel().tolist())
    [0.0, 9.0]
    """
    validation.check_parameters(_PLUSPLUS, locals())
    values = validation.checked(X)
    validation.check_enough_rows(values, n_clusters)
    if x_squared_norms is not None and len(x_squared_norms) != values.shape[0]:
        raise ValueError(
            f"The length of x_squared_norms {len(x_squared_norms)} should be equal to "
            f"the length of n_samples {values.shape[0]}."
        )
    problem = Problem(int(n_clusters), trials=n_local_trials and int(n_local_trials))

    def seeded(source: MemorySource, run: Run) -> tuple[Array, Array]:
        rows = _rows_under(starting_centers(source, run), source.whole)
        return source.whole.take(rows).astype(validation.result_type(values)), rows

    weights = validation.checked_weights(sample_weight, values)
    random = Starts("k-means++", random_state).random
    return validation.fitted(values, weights, seeded, problem, random, once=True)


def _rows_under(centers: Array, block: Block) -> Array:
    """Where each centre was taken from. Copies of a centre share its row."""
    labels, squares = block.assign(centers), block.own_distances(centers)
    if block.weights is not None:
        squares[block.weights == 0] = np.inf
    least, rows = np.full(len(centers), np.inf), np.full(len(centers), -1)
    np.minimum.at(least, labels, squares)
    closest = np.flatnonzero(squares == least[labels])
    rows[labels[closest]] = closest
    return rows[np.maximum.accumulate(np.where(rows < 0, 0, np.arange(len(rows))))]
