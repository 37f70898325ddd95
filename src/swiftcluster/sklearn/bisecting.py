"""`BisectingKMeans`."""

import functools
from typing import Any, Self

import numpy as np
from sklearn import cluster

from swiftcluster.core.problem import Problem
from swiftcluster.core.stopping import Limits
from swiftcluster.data.arrays import Matrix
from swiftcluster.numeric import Array
from swiftcluster.sklearn import validation
from swiftcluster.sklearn.base import CenterEstimator
from swiftcluster.sklearn.starts import Starts
from swiftcluster.solver.bisecting import bisect
from swiftcluster.sources.memory import MemorySource


class BisectingKMeans(CenterEstimator, cluster.BisectingKMeans):  # type: ignore[misc]
    """Bisecting k-means with the parameters and attributes of `sklearn.cluster.BisectingKMeans`.

    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [1], [50], [51], [60], [61]])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 50.5, 60.5]

    `labels_` and `predict` descend the tree of splits, so a row's centre need not be its nearest.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the clusters. `y` is ignored."""
        values, starts = self._training_rows(X), Starts(self.init, self.random_state)
        # Unlike the other two, scikit-learn's class does not scale `tol` by the variance.
        problem = Problem(int(self.n_clusters), limits=Limits(self.max_iter, shift=self.tol))
        by_size = self.bisecting_strategy == "largest_cluster"
        method = functools.partial(
            bisect,
            start=starts.centers,
            tries=self.n_init,
            by_size=by_size,
            narrow=not callable(self.init),
        )
        found = self._fit(values, sample_weight, method, problem, starts.random)
        self._warn_of_missing_clusters(len(found.centers), values)
        centers = found.centers
        if len(centers) < problem.groups:
            centers = centers.take(np.arange(problem.groups), 0, mode="clip")
        self._keep_centers(centers, values)
        self._tree, self.labels_, self.inertia_ = found.tree, found.labels, found.inertia
        return self

    def _labels(self, values: Matrix) -> Array:
        with validation.measured(values, self) as block:
            return self._tree.labels(MemorySource(block, block.team))
