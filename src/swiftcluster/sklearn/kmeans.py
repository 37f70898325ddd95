"""`KMeans` and `k_means`."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn import cluster
from sklearn.utils._param_validation import StrOptions

from swiftcluster.core.problem import Problem, Run
from swiftcluster.core.stopping import Limits, StopReason
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.options import MISSING, REFINEMENTS
from swiftcluster.sklearn import validation
from swiftcluster.sklearn.base import CenterEstimator
from swiftcluster.sklearn.starts import Starts, is_explicit, number_of_starts
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.restarts import Attempt, best_attempt
from swiftcluster.sources.memory import MemorySource

_USUAL_TOL = 1e-4


class KMeans(CenterEstimator, cluster.KMeans):  # type: ignore[misc]
    """K-means with the parameters, attributes and warnings of `sklearn.cluster.KMeans`.

    >>> model = KMeans(2, random_state=0).fit([[0], [1], [10], [11]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([0.5, 10.5], 1.0)

    `algorithm` and `copy_x` change nothing: every strategy gives the same clusters, and `X` is
    never written to. These parameters are new.

    Args:
        refinement: "auto", "off", "standard" or "thorough": how hard to search for a better
            optimum than one descent finds. "auto" is standard, but off for an array `init`.
        metric: "euclidean", or "cosine" to cluster rows by direction.
        missing: "error", or "ignore" to measure a row on the values it has. A row with none
            gets the label -1.
        group_size: (smallest, largest) numbers of rows in a cluster; either may be None. They
            hold for `labels_`, while `predict` gives the nearest centre.
    """

    # What an estimator that was pickled before these parameters existed has for them.
    metric, missing, group_size = "euclidean", "error", None

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **cluster.KMeans._parameter_constraints,
        "refinement": [StrOptions(set(REFINEMENTS))],
        "metric": [StrOptions({"euclidean", "cosine"})],
        "missing": [StrOptions(set(MISSING))],
        "group_size": [tuple, list, None],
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
        metric: str = "euclidean",
        missing: str = "error",
        group_size: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init = n_clusters, init, n_init
        self.max_iter, self.tol, self.verbose = max_iter, tol, verbose
        self.random_state, self.copy_x, self.algorithm = random_state, copy_x, algorithm
        self.refinement = refinement
        self.metric, self.missing, self.group_size = metric, missing, group_size

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the clusters. `y` is ignored."""
        values, groups = self._training_rows(X), int(self.n_clusters)
        self._n_init = number_of_starts(self, 10)
        self._warn_of_needless_elkan()
        starts, refinement = Starts(self.init, self.random_state), self.refinement
        if refinement == "auto":
            refinement = "off" if is_explicit(self.init) else "standard"
        if (self.metric, self.missing) != ("euclidean", "error") or self.group_size is not None:
            return self._fit_with_options(values, sample_weight, starts, refinement)
        self.__dict__.pop("_preparation", None)
        # After a search, the centres of many rows can drift for long and gain next to nothing.
        tested = refinement != "off" and not is_explicit(self.init) and self.tol >= _USUAL_TOL

        def restarted(source: MemorySource, run: Run) -> Attempt:
            shift = self._shift_limit(source)
            limits = Limits(int(self.max_iter), shift=shift, with_default_test=tested)
            return best_attempt(
                source,
                run._replace(problem=run.problem._replace(limits=limits)),
                self._n_init,
                start=lambda: starts.rule(source, groups),
                dtype=validation.result_type(values),
                ended=lambda descent: self._report(descent, shift),
            )

        problem = Problem(groups, refinement=refinement)
        best = self._fit(values, sample_weight, restarted, problem, starts.random)
        self._warn_of_missing_clusters(best.groups, values)
        self._keep_centers(best.centers, values)
        self.labels_, self.inertia_, self.n_iter_ = best.labels, best.inertia, best.iterations
        return self

    def _fit_with_options(
        self, values: Matrix, sample_weight: Any, starts: Starts, refinement: str
    ) -> Self:
        """By `ClusterModel`, which prepares the rows. Its test of convergence replaces `tol`."""
        from swiftcluster import ClusterModel, StopRule

        groups, results = int(self.n_clusters), list[Any]()
        for _ in range(self._n_init):
            model = ClusterModel(
                values,
                groups,
                initialization_rule=starts.for_model(values, groups),
                stopping_rules=StopRule.iterations(int(self.max_iter)),
                show_diagnostics=bool(self.verbose),
                refinement=refinement,
                weights=validation.checked_weights(sample_weight, values),
                metric=self.metric,
                missing=self.missing,
                group_size=self.group_size,
                threads=validation.threads(),
            )
            results = [min([*results, model.run(starts.random)], key=lambda each: each.inertia)]
        (best,) = results
        self._keep_centers(best.centers, values)
        self._preparation = best.predictor.preparation
        self.labels_, self.inertia_, self.n_iter_ = best.group_ids, best.inertia, best.iterations
        if self.group_size is None:  # Rounded centres and tied rows are to agree with `predict`.
            self.labels_ = self._labels(values)
        return self

    def _report(self, descent: Descent, limit: float) -> None:
        if not self.verbose:
            return
        shift = np.square(descent.means - descent.centers).sum()
        reason = {
            StopReason.CONVERGED: "strict convergence",
            StopReason.CENTER_SHIFT: f"center shift {shift} within tolerance {limit}",
            StopReason.NEGLIGIBLE_CHANGE: "negligible change in inertia",
        }.get(descent.reason)
        if reason:
            print(f"Converged at iteration {len(descent.history) - 1}: {reason}.")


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
