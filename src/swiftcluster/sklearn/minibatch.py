"""`MiniBatchKMeans`."""

import math
import warnings
from typing import Any, Self

import numpy as np
from sklearn import cluster

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.opening import open_block
from swiftcluster.blocks.spread import mean_variance
from swiftcluster.blocks.subset import Batches
from swiftcluster.kernels.machine.language import Array
from swiftcluster.sklearn import validation
from swiftcluster.sklearn.base import CenterEstimator, inertia_of
from swiftcluster.sklearn.starts import Starts, is_explicit, number_of_starts
from swiftcluster.solver.minibatch import Progress, RunningCenters, settled
from swiftcluster.solver.problem import Problem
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
        values = self._training_rows(X)
        size = min(int(self.batch_size), values.shape[0])
        with validation.opened(values, sample_weight, self, once=True) as source:
            if not self.compute_labels:
                mean_variance(source.whole)  # Batches alone could miss a NaN.
            self._n_init = number_of_starts(self, 3)
            self._begin(source, size, self._n_init)
            with self._running.sampling(source):
                self.n_steps_, distance = self._take_steps(source, size)
            self.n_iter_ = math.ceil(self.n_steps_ * size / source.count)
            self.inertia_ = distance * source.weight
            self._publish(source.whole)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Moves the centres by one batch. The first needs at least `n_clusters` rows."""
        begun = hasattr(self, "cluster_centers_")
        values = self._new_rows(X) if begun else self._training_rows(X)
        with validation.opened(values, sample_weight, self, once=True) as source:
            if not begun:
                number_of_starts(self, 1)
                self._begin(source, min(int(self.batch_size), source.count), 1)
                self.n_steps_ = 0
            elif not np.array_equal(
                self.cluster_centers_, self._running.centers.astype(self.cluster_centers_.dtype)
            ):
                self._running.centers = self._centers()  # The caller has edited them.
            self._step(source.whole)
            self.n_steps_ += 1
            self._publish(source.whole)
        return self

    def _begin(self, source: MemorySource, size: int, tries: int) -> None:
        starts, groups = Starts(self.init, self.random_state), int(self.n_clusters)
        self._init_size = min(self._wanted_init_size(size), source.count)
        if is_explicit(self.init):
            centers = starts.centers(source, groups)
        else:
            centers = self._best_start(source, starts, tries)
        self._running = RunningCenters(centers, starts.random)

    def _wanted_init_size(self, size: int) -> int:
        wanted = 3 * size if self.init_size is None else self.init_size
        if wanted >= self.n_clusters:
            return int(wanted)
        if self.init_size is not None:
            warnings.warn(
                f"init_size={wanted} should be larger than n_clusters={self.n_clusters}. "
                "Setting it to min(3*n_clusters, n_samples)",
                RuntimeWarning,
                stacklevel=4,
            )
        return 3 * int(self.n_clusters)

    def _best_start(self, source: MemorySource, starts: Starts, tries: int) -> Array:
        samples = Batches(source.whole, self._init_size, starts.random)
        found, block, groups = [], source.whole, int(self.n_clusters)
        for _ in range(tries):
            whole = self._init_size == source.count
            values, weights = (block.values, block.weights) if whole else (samples.values(), None)
            rows = MemorySource(open_block(values, weights, block.team))
            found.append(settled(rows, starts.centers(rows, groups), starts.run(Problem(groups))))
        judge = samples.block() if tries > 1 else None
        return min(found, key=lambda centers: inertia_of(judge, centers) if judge else 0)

    def _take_steps(self, source: MemorySource, size: int) -> tuple[int, float]:
        """How many steps were taken, and the smoothed mean distance at the end."""
        running, progress = self._running, Progress(size, source.count)
        most, least_shift = self.max_iter * source.count // size, self._shift_limit(source)
        patience = math.inf if self.max_no_improvement is None else self.max_no_improvement
        supply = Batches(source.whole, size, running.random)
        for step in range(1, most + 1):
            before = running.centers if least_shift else 0
            distance = self._step(supply.block()) / size
            progress.add(distance)
            if self.verbose:
                print(
                    f"Minibatch step {step}/{most}: mean batch inertia: {distance}, "
                    f"ewa inertia: {progress.distance}"
                )
            still = least_shift and np.square(running.centers - before).sum() <= least_shift
            if step > 1 and (still or progress.stalled >= patience):
                if self.verbose:
                    reason = "small centers change" if still else "lack of improvement in inertia"
                    print(f"Converged ({reason}) at step {step}/{most}")
                break
        return step, progress.distance

    def _step(self, batch: Block) -> float:
        inertia = self._running.step(batch, self.reassignment_ratio)
        if self.verbose and self._running.reassigned:
            print(f"[MiniBatchKMeans] Reassigning {self._running.reassigned} cluster centers.")
        return inertia

    def _publish(self, block: Block) -> None:
        self._keep_centers(self._running.centers, block.values)
        if self.compute_labels:
            centers = self._centers()
            self.inertia_, self.labels_ = inertia_of(block, centers), block.assign(centers)
