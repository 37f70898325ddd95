"""What the three estimators share."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from swiftcluster.core.block import Block
from swiftcluster.core.problem import SILENT, Iteration, Observer, Problem, Run
from swiftcluster.core.source import Result
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.nearest import few_labels
from swiftcluster.cpu.variance import mean_variance
from swiftcluster.data import arrays
from swiftcluster.data.arrays import Matrix
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.numeric import Array
from swiftcluster.sklearn import validation
from swiftcluster.sources.memory import MemorySource


class _Verbose(Observer):
    def __init__(self, weight: float) -> None:
        self.weight = weight

    def noted(self, note: str) -> None:
        print(note)

    def iterated(self, number: int, iteration: Iteration, change: float | None) -> None:
        if number == 1:
            print("Initialization complete")
        print(f"Iteration {number - 1}, inertia {iteration.distance * self.weight}.")


class CenterEstimator(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The base of the estimators. scikit-learn's class, after it, has parameters and tags."""

    cluster_centers_: Array
    _preparation: Preparation | None = None  # Of a fit with `metric`, `missing` or `group_size`.

    def predict(self, X: Any) -> Array:
        """The cluster of each row."""
        values = self._new_rows(X)
        try:
            return self._labels(values)
        except UnusableValueError:
            validation.refuse_values(values, self)

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        values = self._new_rows(X)
        kind = np.promote_types(validation.result_type(values), self.cluster_centers_.dtype)
        if predictor := self._predictor():
            return predictor.distances(values).astype(kind, copy=False)
        with validation.measured(values, self) as block:
            return block.distances(self._centers(), kind)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fits, and gives the distance from each row to each centre."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from rows to their nearest centres."""
        values = self._new_rows(X)
        weights = validation.checked_weights(sample_weight, values)
        if predictor := self._predictor():
            squares = np.square(predictor.own_distances(values)[1])
            return -float(np.nansum(squares if weights is None else squares * weights))
        with validation.measured(values, self, weights) as block:
            return -inertia_of(block, self._centers())

    def _training_rows(self, data: Any) -> Matrix:
        validation.check_parameters(type(self), vars(self))
        values = validation.checked(data, self, reset=True)
        validation.check_enough_rows(values, self.n_clusters)
        return values

    def _new_rows(self, data: Any) -> Matrix:
        if not hasattr(self, "cluster_centers_"):
            check_is_fitted(self, "cluster_centers_")
        values, shape = validation.checked(data, self), np.shape(self.cluster_centers_)
        if shape[1:] != values.shape[1:] or not shape[0]:
            raise ValueError(
                f"cluster_centers_ has shape {shape}, but X has {values.shape[1]} features"
            )
        return values

    def _centers(self) -> Array:
        return np.array(self.cluster_centers_, np.float64, order="C")

    def _predictor(self) -> Predictor | None:
        """For a fit whose rows are prepared before they are measured."""
        if self._preparation is None:
            return None
        centers = self._preparation.prepare_centers(self._centers(), "cluster_centers_")
        order = np.arange(len(centers), dtype=np.int32)
        return Predictor(self._preparation, centers, order, validation.threads())

    def _labels(self, values: Matrix) -> Array:
        if predictor := self._predictor():
            return predictor.labels(values)
        # People reorder and edit `cluster_centers_`, also in place, so nothing is kept of them.
        if (labels := few_labels(values, np.ascontiguousarray(self.cluster_centers_))) is not None:
            return labels
        with validation.measured(values, self) as block:
            return block.assign(self._centers())

    def _shift_limit(self, source: MemorySource) -> float:
        """`tol` is relative to the data's variance."""
        return (
            float(self.tol) * mean_variance(source.backend.own(source.whole)) if self.tol else 0.0
        )

    def _fit(
        self,
        values: Matrix,
        sample_weight: Any,
        method: Callable[[MemorySource, Run], Result],
        problem: Problem,
        random: "np.random.Generator",
        once: bool = False,
    ) -> Result:
        weights, observer = validation.checked_weights(sample_weight, values), SILENT
        if self.verbose:
            observer = _Verbose(values.shape[0] if weights is None else float(weights.sum()))
        return validation.fitted(
            values, weights, method, problem, random, self, observer=observer, once=once
        )

    def _keep_centers(self, centers: Array, values: Matrix) -> None:
        self.cluster_centers_ = centers.astype(validation.result_type(values), copy=False)
        self._n_features_out = len(centers)

    def _warn_of_missing_clusters(self, found: int, values: Matrix) -> None:
        if found < self.n_clusters:
            arrays.check_resolution(values)
            warnings.warn(
                f"Number of distinct clusters ({found}) found smaller than n_clusters "
                f"({self.n_clusters}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
                stacklevel=3,
            )

    def _warn_of_needless_elkan(self) -> None:
        if self.algorithm == "elkan" and self.n_clusters == 1:
            message = "algorithm='elkan' doesn't make sense for a single cluster."
            warnings.warn(f"{message} Using 'lloyd' instead.", RuntimeWarning, stacklevel=3)


def inertia_of(block: Block, centers: Array) -> float:
    """The weighted sum of squared distances to the nearest centres, without a tally's sums."""
    squares = block.own_distances(centers)
    return float((squares if block.weights is None else squares * block.weights).sum())
