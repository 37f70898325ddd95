"""Array-like data, weights and centres."""

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from swiftcluster.core.values import LARGEST_VALUE
from swiftcluster.errors import Option, OptionError, about
from swiftcluster.numeric import Array

Matrix: TypeAlias = Any  # A two-dimensional NumPy array, or a canonical SciPy CSR array.

_WIDE_COLUMNS, _CHEAP_COPY_BYTES = 32, 1 << 28
_CELLS_AT_ONCE = 1 << 22
_SMALLEST_SPAN = 1e-150
_WEIGHT_RANGE = 1e-100, 1e18
_NO_SPARSE_GAPS = "a sparse matrix cannot have any, so fill it in or pass a dense array"


def real_array(data: Any, name: str) -> Array:
    """`data` as a NumPy array of a type that kernels read, without a copy where possible."""
    if type(data) is not np.ndarray:
        if hasattr(data, "mask") and isinstance(data, np.ma.MaskedArray) and np.ma.is_masked(data):
            data = np.ma.filled(data.astype(np.float64), np.nan)
        if hasattr(data, "detach"):  # A Torch tensor. NumPy has no gradients, nor bfloat16.
            data = data.detach().cpu()
            data = (
                data.float() if "float8" in (kind := str(data.dtype)) or "bfloat" in kind else data
            )
        try:
            data = np.asarray(data)
        except ValueError:
            raise ValueError(f"the rows of {name} differ in length; make them equal") from None
    kind = data.dtype.kind
    if kind in "OUS":
        return _from_objects(data, name)
    if kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, not {data.dtype}; convert it first")
    if data.itemsize > 8:
        with np.errstate(over="ignore"):
            return data.astype(np.float64)
    if not data.dtype.isnative or not data.flags.aligned:
        return data.astype(data.dtype.newbyteorder("="))
    return data.view(np.uint8) if kind == "b" else data


def _from_objects(cells: Array, name: str) -> Array:
    if cells.dtype == object and {*map(type, cells.flat)} <= {float, int, bool, type(None)}:
        with contextlib.suppress(OverflowError):  # The slow way names the place.
            return cells.astype(np.float64)
    numbers = np.empty(cells.shape)
    for place, cell in np.ndenumerate(cells):
        try:
            if isinstance(cell, str | bytes):
                raise TypeError
            numbers[place] = np.nan if cell is None else float(cell)
        except (TypeError, ValueError, OverflowError):
            shown = cell.item() if isinstance(cell, np.generic) else cell
            raise TypeError(
                f"{name} must hold numbers, but has {shown!r:.40}{_at(place)}; convert it first"
            ) from None
    return numbers


def _at(place: tuple[int | str, ...]) -> str:
    parts = [f"{axis} {index!r}" for axis, index in zip(("row", "column"), place, strict=False)]
    return f" in {', '.join(parts)}" if parts else ""


def is_sparse(data: Any) -> bool:
    """Only a caller who has imported SciPy can hold one of its matrices."""
    scipy = sys.modules.get("scipy.sparse")
    return type(data) is not np.ndarray and scipy is not None and scipy.issparse(data)


def _as_csr(data: Any, name: str) -> Matrix:
    if data.ndim > 2 or not data.shape[-1]:
        raise ValueError(f"{name} has shape {data.shape}; give rows of one or more columns")
    rows = sys.modules["scipy.sparse"].csr_array(data.reshape(-1, 1) if data.ndim == 1 else data)
    if not rows.has_canonical_format:
        rows = rows.copy()  # It may share its arrays with the caller's.
        rows.sum_duplicates()
    rows.data = real_array(rows.data, name)
    return rows


def as_matrix(data: Any, name: str = "the data") -> Matrix:
    """Rows of variables; one dimension means one variable. Kernels check values as they read."""
    if type(data) is not np.ndarray and is_sparse(data):
        return _as_csr(data, name)
    values = real_array(data, name)
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim != 2:
        raise ValueError(
            f"{name} must be a table of rows and columns, but has shape {values.shape}; "
            "reshape it to (rows, columns)"
        )
    if not values.shape[1]:
        raise ValueError(f"{name} has no columns")
    return values if values.shape[1] <= _WIDE_COLUMNS else by_rows(values)


def by_rows(values: Matrix, any_size: bool = False) -> Matrix:
    """With each row's values adjacent, which repays a copy over the many passes of a fit."""
    if is_sparse(values) or values.strides[1] == values.itemsize or values.shape[1] == 1:
        return values
    cheap = any_size or values.nbytes <= _CHEAP_COPY_BYTES
    return np.ascontiguousarray(values) if cheap else values


def as_dense(values: Matrix) -> Array:
    return values.toarray() if is_sparse(values) else values


def slabs(values: Matrix, cells: int = _CELLS_AT_ONCE) -> Iterator[slice]:
    """Runs of rows, each of about this many cells."""
    rows, columns = values.shape
    step = max(1, cells // columns)
    return (slice(start, start + step) for start in range(0, rows, step))


def check_values(
    values: Matrix,
    name: str | Option = "the data",
    columns: Sequence[str] | None = None,
    *,
    gaps: bool = False,
    start: int = 0,
) -> None:
    """Names the first value that cannot be measured, if any. Rows are numbered from `start`."""
    sparse = is_sparse(values)
    cells = values.data[:, None] if sparse else values
    for slab in slabs(cells):
        sizes = np.abs(cells[slab], dtype=np.float64)
        unusable = sizes > LARGEST_VALUE if gaps and not sparse else ~(sizes <= LARGEST_VALUE)
        if unusable.any():
            row, column = divmod(int(unusable.argmax()), cells.shape[1])
            row += slab.start
            value = float(cells[row, column])
            if sparse:
                column = int(values.indices[row])
                row = int(np.searchsorted(values.indptr, row, "right")) - 1
            place = _at((start + row, columns[column] if columns else column))
            if np.isnan(value) and name == "the data":
                cause = f"the data has a missing value (NaN){place}; "
                remedy = "fill it in, or fit with ", Option("missing", "ignore")
                raise OptionError(cause, *([_NO_SPARSE_GAPS] if sparse else remedy)) from None
            _refuse(value, name, place)


def _refuse(value: float, name: str | Option, place: str) -> NoReturn:
    if np.isfinite(value):
        raise about(
            name,
            f" has {value:g}{place}, outside the range of +-{LARGEST_VALUE:g} "
            "in which squared distances can be added up; rescale it",
        ) from None
    word = "NaN" if np.isnan(value) else "infinity"
    raise about(name, f" has {word}{place}; remove or replace it") from None


def check_resolution(values: Matrix, name: str = "the data") -> None:
    """Refuses rows that differ, but by so little that their squared distances all vanish."""
    span = float(values.max()) - float(values.min())
    if 0 < span < _SMALLEST_SPAN:
        raise ValueError(
            f"{name} spans a range of only {span:g}, below the {_SMALLEST_SPAN:g} "
            "at which squared distances vanish; rescale it"
        ) from None


def check_separation(values: Matrix) -> None:
    """Refuses values that are too close to tell apart, and so pass for equal rows."""
    check_resolution(values)
    cells = values.data[:, None] if is_sparse(values) else values
    for column in cells.T if cells.dtype == np.float64 else ():
        steps = np.diff(np.unique(column[np.abs(column) < 1e20 * _SMALLEST_SPAN]))
        if (step := steps.min(initial=1)) < _SMALLEST_SPAN:
            raise ValueError(
                f"the data has values that differ by only {step:g}, below the range of "
                f"{_SMALLEST_SPAN:g} at which squared distances vanish; rescale or round them"
            ) from None


def as_weights(weights: Any, rows: int) -> Array:
    numbers = np.array(real_array(weights, "weights"), np.float64)
    check_weights_shape(numbers.shape, rows)
    check_heaviest(heaviest_of(numbers))
    return numbers


def heaviest_of(weights: Array, start: int = 0) -> float:
    """The largest of some weights, having checked each. Rows are numbered from `start`."""
    wrong = ~((weights >= 0) & (weights < np.inf))
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(
            f"the weight of row {start + row} is {weights[row]}; weights are finite and >= 0"
        )
    return float(weights.max(initial=0))


def check_heaviest(weight: float) -> None:
    lightest, heaviest = _WEIGHT_RANGE
    if not weight:
        raise ValueError("all weights are 0; give at least one row a positive weight")
    if not lightest <= weight <= heaviest:
        raise ValueError(
            f"the largest weight is {weight:g}, outside the range {lightest:g} to "
            f"{heaviest:g}; rescale the weights"
        )


def check_weights_shape(shape: tuple[int, ...], rows: int) -> None:
    if shape != (rows,):
        raise ValueError(f"weights has shape {shape}; give one for each of the {rows} rows")


def as_centers(centers: Any, columns: int, name: str | Option) -> Array:
    points = np.array(as_dense(as_matrix(centers, str(name))), np.float64, order="C")
    if points.shape[1] != columns:
        raise about(
            name,
            f" has shape {points.shape}, but the data has {columns} columns; "
            "give one row for each centre",
        )
    check_values(points, name)
    return points
