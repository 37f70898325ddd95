"""`MiniBatchKMeans`."""

import functools
import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn import cluster

from swiftcluster.core.block import Block
from swiftcluster.core.problem import Problem, Run
from swiftcluster.core.stopping import Limits
from swiftcluster.cpu.variance import mean_variance
from swiftcluster.data.arrays import Matrix
from swiftcluster.sklearn.base import CenterEstimator, inertia_of
from swiftcluster.sklearn.starts import Starts, is_explicit, number_of_starts
from swiftcluster.solver.minibatch import (
    BatchSettings,
    RunningCenters,
    best_start,
    take_step,
    take_steps,
)
from swiftcluster.sources.memory import MemorySource


class MiniBatchKMeans(CenterEstimator, cluster.MiniBatchKMeans):  # type: ignore[misc]
    """Mini-batch k-means with the parameters and attributes of `sklearn.cluster.MiniBatchKMeans`.

    >>> model = MiniBatchKMeans(2, random_state=0)
    >>> for batch in [[0], [10]], [[1], [11]]:
    ...     model = model.partial_fit(batch)
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 10.5]
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Finds the clusters from random batches of the rows. `y` is ignored."""
        values, starts = self._training_rows(X), Starts(self.init, self.random_state)
        patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
        size = min(int(self.batch_size), values.shape[0])
        settings = BatchSettings(size, self.reassignment_ratio, patience)
        self._n_init = number_of_starts(self, 3)
        self._init_size = min(self._wanted_init_size(size), values.shape[0])

        def stepped(source: MemorySource, run: Run) -> None:
            if not self.compute_labels:  # Batches alone could miss a NaN.
                mean_variance(source.backend.own(source.whole))
            self._begin(source, run, starts, self._n_init)
            limits = Limits(self.max_iter, shift=self._shift_limit(source))
            run = run._replace(problem=run.problem._replace(limits=limits))
            self.n_steps_, distance = take_steps(self._running, settings, source, run)
            self.n_iter_ = math.ceil(self.n_steps_ * size / source.count)
            self.inertia_ = distance * source.weight
            self._publish(source.whole, values)

        problem = Problem(int(self.n_clusters))
        self._fit(values, sample_weight, stepped, problem, starts.random, once=True)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Moves the centres by one batch. The first needs at least `n_clusters` rows."""
        starts = None
        if hasattr(self, "cluster_centers_"):
            values, stored = self._new_rows(X), self.cluster_centers_
            if not np.array_equal(stored, self._running.centers.astype(stored.dtype)):
                self._running.centers = self._centers()  # The caller has edited them.
        else:
            values, starts = self._training_rows(X), Starts(self.init, self.random_state)
            number_of_starts(self, 1)
            size = min(int(self.batch_size), values.shape[0])
            self._init_size = min(self._wanted_init_size(size), values.shape[0])

        def stepped(source: MemorySource, run: Run) -> None:
            if starts:
                self._begin(source, run, starts, 1)
                self.n_steps_ = 0
            take_step(self._running, source.whole, self.reassignment_ratio, source, run)
            self.n_steps_ += 1
            self._publish(source.whole, values)

        random = (starts or self._running).random
        self._fit(values, sample_weight, stepped, Problem(int(self.n_clusters)), random, once=True)
        return self

    def _begin(self, source: MemorySource, run: Run, starts: Starts, tries: int) -> None:
        start = functools.partial(starts.centers, groups=run.problem.groups)
        if is_explicit(self.init):
            centers = start(source)
        else:
            centers = best_start(source, run, start, self._init_size, tries)
        self._running = RunningCenters(centers, run.random)

    def _wanted_init_size(self, size: int) -> int:
        wanted = 3 * size if self.init_size is None else self.init_size
        if wanted >= self.n_clusters:
            return int(wanted)
        if self.init_size is not None:
            warnings.warn(
                f"init_size={wanted} should be larger than n_clusters={self.n_clusters}. "
                "Setting it to min(3*n_clusters, n_samples)",
                RuntimeWarning,
                stacklevel=3,
            )
        return 3 * int(self.n_clusters)

    def _publish(self, block: Block, values: Matrix) -> None:
        self._keep_centers(self._running.centers, values)
        if self.compute_labels:
            centers = self._centers()
            self.inertia_, self.labels_ = inertia_of(block, centers), block.assign(centers)
