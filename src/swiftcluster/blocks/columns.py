"""Running the kernels that prepare dense rows."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from swiftcluster.blocks.matrix import UnusableValueError, parts_of, rounded_up, rows_of
from swiftcluster.kernels import columns as kernels
from swiftcluster.kernels.machine.language import Array, Constant
from swiftcluster.kernels.machine.team import Team

_UNUSED = np.zeros(1)
_CELLS_IN_PART = 1 << 18  # Enough that threads seldom fault in the same huge page.


def partial_moments(values: Array, weights: Array | None, team: Team) -> list[tuple[Array, ...]]:
    """For each run of rows: every column's weight, mean, and squared deviations from that."""
    rows, (count, columns) = rows_of(values), values.shape
    size, padded = max(256, 2 * _CELLS_IN_PART // columns), rounded_up(columns, kernels.WIDTH)
    # A spare line keeps two threads' sums out of one cache line.
    out = np.zeros((parts_of(count, size), kernels.LINES, padded + kernels.WIDTH))
    weighted = Constant(weights is not None)
    call = kernels.add_moments.bind(
        rows, _UNUSED if weights is None else weights, weighted, out, out.shape[2], size
    )
    team.run(call, len(out), count * padded)
    if rows.unusable[0]:
        raise UnusableValueError
    return [
        (totals, np.where(totals, origins + means, 0), squares)
        for origins, totals, means, squares in out[:, :, :columns]
    ]


def converted(
    values: Array,
    team: Team,
    *,
    offsets: Array | None = None,
    divisors: Array | None = None,
    normalized: bool = False,
    gaps_are_zero: bool = False,
) -> tuple[Array, Array]:
    """A C-ordered copy of `(values - offsets) / divisors`, with rows of length 1 if `normalized`.

    With it comes, if `normalized`, a mask of the rows that had a length.
    """
    rows, (count, columns) = rows_of(values), values.shape
    shifts, scales = np.zeros(columns + kernels.WIDTH), np.ones(columns + kernels.WIDTH)
    shifts[:columns] = 0 if offsets is None else offsets
    scales[:columns] = 1 if divisors is None else divisors
    how = kernels.Conversion(
        scaled=Constant(divisors is not None),
        offsets=shifts,
        divisors=scales,
        normalized=Constant(normalized),
        gaps_are_zero=Constant(gaps_are_zero),
        out=np.empty(values.shape),
        directed=np.empty(count * normalized, np.uint8),
    )
    size = parts_of(_CELLS_IN_PART, columns)
    team.run(kernels.convert_rows.bind(rows, how, size), parts_of(count, size), values.size)
    if rows.unusable[0]:
        raise UnusableValueError
    return how.out, how.directed.view(bool)


def interleaved(columns: Sequence[Array], threads: int | None) -> Array:
    """Columns of equal length as a matrix in row order, in a type that holds them all."""
    if len(columns) == 1:
        return columns[0][:, None]
    dtype, count = np.result_type(*{column.dtype for column in columns}), len(columns[0])
    small = count < kernels.WIDTH or count * len(columns) < _CELLS_IN_PART
    if small or dtype not in (np.float32, np.float64):
        return np.ascontiguousarray(np.array(columns, dtype).T)
    columns = [np.require(column, dtype, ["C", "A"]) for column in columns]
    # A kernel takes no list, so it gets one view across all, of which it reads just the columns.
    addresses = np.array([column.ctypes.data for column in columns])
    starts = (addresses - addresses.min()) // dtype.itemsize
    span = as_strided(columns[starts.argmin()], (starts.max() + count,), writeable=False)
    out = np.empty((count, len(columns)), dtype)
    size = rounded_up(parts_of(_CELLS_IN_PART, len(columns)), kernels.TILE_ROWS)
    with Team(threads) as team:
        call = kernels.interleave.bind(span, starts, len(columns), count, out, size)
        team.run(call, parts_of(count, size), out.size)
    return out
