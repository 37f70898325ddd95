"""`KMeans` and `k_means`."""

from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn import cluster
from sklearn.utils._param_validation import StrOptions

from swiftcluster.blocks.block import Block
from swiftcluster.data.options import REFINEMENTS
from swiftcluster.kernels.machine.language import Array
from swiftcluster.sklearn import validation
from swiftcluster.sklearn.base import CenterEstimator, as_stored
from swiftcluster.sklearn.relocation import RelocatingSource
from swiftcluster.sklearn.starts import Starts, is_explicit, number_of_starts
from swiftcluster.solver.problem import Problem, Run
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import search
from swiftcluster.solver.stopping import Limits, StopReason
from swiftcluster.sources.memory import MemorySource

_CLEARLY_LOWER = 1 - 1e-12  # A later start must win by more than rounding.
_USUAL_TOL = 1e-4


class _WithDefaultTest(Limits):
    """After a search, the centres of many rows can drift for long and gain next to nothing."""

    def reason(self, *state: Any) -> StopReason | None:
        return super().reason(*state) or Limits().reason(*state)


class _Attempt(NamedTuple):
    centers: Array
    labels: Array
    inertia: float
    iterations: int
    clusters: int  # That have rows.


class KMeans(CenterEstimator, cluster.KMeans):  # type: ignore[misc]
    """K-means with the parameters, attributes and warnings of `sklearn.cluster.KMeans`.

    >>> model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)

    `algorithm` and `copy_x` change nothing: every strategy gives the same clusters, and `X` is
    never written to. One parameter is new.

    Args:
        refinement: "auto", "off", "standard" or "thorough": how hard to search for a better
            optimum than one descent finds. "auto" is standard, but off for an array `init`.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **cluster.KMeans._parameter_constraints,
        "refinement": [StrOptions(set(REFINEMENTS))],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        refinement: str = "auto",
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.verbose = max_iter, tol, verbose
        self.random_state, self.copy_x, self.algorithm = random_state, copy_x, algorithm
        self.refinement = refinement

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the clusters. `y` is ignored."""
        values, groups = self._training_rows(X), int(self.n_clusters)
        self._n_init = number_of_starts(self, 10)
        self._warn_of_needless_elkan()
        starts, refinement = Starts(self.init, self.random_state), self.refinement
        if refinement == "auto":
            refinement = "off" if is_explicit(self.init) else "standard"
        with validation.opened(values, sample_weight, self) as source:
            limits = Limits(int(self.max_iter), shift=self._shift_limit(source))
            if refinement != "off" and not is_explicit(self.init) and self.tol >= _USUAL_TOL:
                limits = _WithDefaultTest(*limits)
            best = None
            for _ in range(self._n_init):
                problem = Problem(groups, starts.rule(source, groups), limits, refinement)
                attempt = self._attempt(source, starts.run(problem, self._observer(source)))
                if best is None or attempt.inertia < best.inertia * _CLEARLY_LOWER:
                    best = attempt
        assert best is not None
        self._warn_of_missing_clusters(best.clusters, values)
        self._keep_centers(best.centers, values)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        return self

    def _attempt(self, source: MemorySource, run: Run) -> _Attempt:
        block, problem = source.whole, run.problem
        if problem.refinement == "off" and isinstance(problem.start, np.ndarray):
            source = RelocatingSource(block)
        try:
            descent = search(source, run)
        except TooFewRowsError as error:
            return _closed(block, error.centers, 1)
        last = len(descent.history) - 1
        if self.verbose and descent.reason is StopReason.CONVERGED:
            print(f"Converged at iteration {last}: strict convergence.")
        elif self.verbose and descent.reason is StopReason.CENTER_SHIFT:
            shift, limit = np.square(descent.means - descent.centers).sum(), problem.limits.shift
            print(f"Converged at iteration {last}: center shift {shift} within tolerance {limit}.")
        elif self.verbose and descent.reason is StopReason.NEGLIGIBLE_CHANGE:
            print(f"Converged at iteration {last}: negligible change in inertia.")
        return _closed(block, descent.means, min(last + 1, int(self.max_iter)))


def _closed(block: Block, means: Array, iterations: int) -> _Attempt:
    """The closing pass, which labels the rows by the centres that are reported."""
    centers = as_stored(means, block.values)
    tally = block.tally(centers, afresh=True)
    clusters = int(np.count_nonzero(tally.sizes))
    return _Attempt(centers, block.assign(centers).copy(), tally.inertia, iterations, clusters)


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    max_iter: int = 300,
    verbose: bool = False,
    tol: float = 1e-4,
    random_state: Any = None,
    copy_x: bool = True,
    algorithm: str = "lloyd",
    return_n_iter: bool = False,
    refinement: str = "auto",
) -> tuple[Any, ...]:
    """The centres, labels and inertia of a `KMeans` fit, and its iterations if asked."""
    model = KMeans(
        n_clusters,
        init=init,
        n_init=n_init,
        max_iter=max_iter,
        tol=tol,
        verbose=verbose,
        random_state=random_state,
        copy_x=copy_x,
        algorithm=algorithm,
        refinement=refinement,
    ).fit(X, sample_weight=sample_weight)
    found = model.cluster_centers_, model.labels_, model.inertia_
    return (*found, model.n_iter_) if return_n_iter else found
