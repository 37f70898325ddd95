"""scikit-learn's checks and messages, without the copies and passes that kernels do not need."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

import numpy as np
from sklearn import get_config
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from sklearn.utils._param_validation import validate_parameter_constraints
from sklearn.utils.validation import _check_sample_weight, validate_data

from swiftcluster import engine
from swiftcluster.compiler.team import Team, usable_cpus
from swiftcluster.core.problem import SILENT, Observer, Problem, Run
from swiftcluster.core.source import Result
from swiftcluster.core.values import UnusableValueError
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.opening import open_block
from swiftcluster.data import arrays
from swiftcluster.data.arrays import Matrix
from swiftcluster.numeric import Array
from swiftcluster.sources.memory import MemorySource

# Kernels read these as they are. Any other type becomes the first.
_KEPT_TYPES = [np.dtype(code) for code in "f8 f4 f2 i8 i4 i2 i1 u4 u2 u1".split()]  # noqa: SIM905
_CHECKS = {"accept_sparse": "csr", "dtype": _KEPT_TYPES, "ensure_all_finite": False}


def check_parameters(owner: Any, parameters: Mapping[str, Any]) -> None:
    """Holds values to the constraints of an estimator's class, or of a scikit-learn function."""
    if not get_config()["skip_parameter_validation"]:
        for name in filter(parameters.__contains__, _constraints(owner)):
            simple = type(value := parameters[name]) in (int, float, str, bool, type(None))
            (_check_parameter if simple else _check_parameter.__wrapped__)(owner, name, value)


def _constraints(owner: Any) -> dict[str, Any]:
    is_class = isinstance(owner, type)
    return owner._parameter_constraints if is_class else owner._skl_parameter_constraints


# Checking afresh would take as long as a small fit. A refusal is never remembered.
@functools.lru_cache(1024, typed=True)
def _check_parameter(owner: Any, name: str, value: Any) -> None:
    validate_parameter_constraints(_constraints(owner), {name: value}, owner.__name__)


def checked(data: Any, estimator: Any = None, *, reset: bool = False) -> Matrix:
    """The rows, whose columns `estimator` learns or must match. Kernels check the values."""
    plain = type(data) is np.ndarray and data.ndim == 2 and data.size and data.dtype in _KEPT_TYPES
    if estimator is None:
        data = data if plain else check_array(data, input_name="X", **_CHECKS)
    elif not plain or hasattr(estimator, "feature_names_in_"):
        data = validate_data(estimator, data, reset=reset, **_CHECKS)
    elif reset:
        estimator.n_features_in_ = data.shape[1]
    elif data.shape[1] != getattr(estimator, "n_features_in_", None):
        validate_data(estimator, data, reset=False, skip_check_array=True)
    return arrays.as_matrix(data)


def result_type(values: Matrix) -> type:
    return np.float32 if values.dtype == np.float32 else np.float64


def check_enough_rows(values: Matrix, groups: int) -> None:
    if values.shape[0] < groups:
        raise ValueError(f"n_samples={values.shape[0]} should be >= n_clusters={groups}.")


def checked_centers(centers: Any, values: Matrix, groups: int) -> Array:
    if type(centers) is not np.ndarray or centers.ndim != 2 or centers.dtype.kind != "f":
        centers = check_array(centers, accept_sparse=True, input_name="init")
    wanted = {"clusters": groups, "features of the data": values.shape[1]}
    for given, (name, number) in zip(centers.shape, wanted.items(), strict=True):
        if given != number:
            raise ValueError(
                f"The shape of the initial centers {centers.shape} does not match "
                f"the number of {name} {number}."
            )
    return arrays.as_centers(centers, values.shape[1], "init")


def threads() -> int:
    """Follows OMP_NUM_THREADS and threadpoolctl, by which joblib shares CPUs among its workers."""
    return min(usable_cpus(), _openmp_effective_n_threads(only_physical_cores=False))


def refuse_values(values: Matrix, estimator: Any) -> NoReturn:
    """Explains the value that a kernel could not measure."""
    try:
        arrays.check_values(values, "X")
    except ValueError as error:
        name = None if estimator is None else type(estimator).__name__
        try:
            assert_all_finite(values, estimator_name=name, input_name="X")
        except ValueError as theirs:
            raise ValueError(f"{theirs}\n{error}") from None
        raise
    raise ValueError("the centres are not finite, or too large; fit the estimator again")


def checked_weights(sample_weight: Any, values: Matrix) -> Array | None:
    if sample_weight is None:
        return None
    weights = _check_sample_weight(sample_weight, values, dtype=np.float64)
    return arrays.as_weights(weights, values.shape[0])


@contextlib.contextmanager
def _explaining(values: Matrix, estimator: Any) -> Iterator[None]:
    try:
        yield
    except UnusableValueError:
        refuse_values(values, estimator)


def fitted(
    values: Matrix,
    weights: Array | None,
    method: Callable[[MemorySource, Run], Result],
    problem: Problem,
    random: "np.random.Generator",
    estimator: Any = None,
    *,
    observer: Observer = SILENT,
    once: bool = False,
) -> Result:
    """`engine.run` with scikit-learn's threads and messages."""
    with _explaining(values, estimator):
        rows = engine.in_memory(values, weights, once=once)
        return engine.run(rows, method, problem, random, threads=threads(), observer=observer)


@contextlib.contextmanager
def measured(values: Matrix, estimator: Any, weights: Array | None = None) -> Iterator[CpuBlock]:
    """New rows, for one pass against finished centres."""
    with _explaining(values, estimator), Team(threads()) as team:
        yield open_block(values, weights, team, once=True)
