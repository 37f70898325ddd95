"""Small helpers on NumPy arrays and whole numbers."""

from typing import Any

import numpy as np

Array = np.ndarray[Any, np.dtype[Any]]


def distinct_rows(values: Array) -> Array:
    """The places, in order, of the rows that are not copies of earlier ones."""
    whole = np.add(
        values, 0.0, dtype=np.float64, order="C"
    )  # Adding 0 gives -0.0 the bytes of 0.0.
    # Rows with different checksums differ, and sorting those is far cheaper than sorting rows.
    odd = np.arange(1, 2 * whole.shape[1], 2, dtype=np.uint64)
    if len(np.unique(np.einsum("ij,j->i", whole.view(np.uint64), odd))) == len(whole):
        return np.arange(len(whole))
    as_bytes = whole.view(f"V{whole.shape[1] * whole.itemsize}")
    return np.sort(np.unique(as_bytes, return_index=True)[1])


def parts_of(count: int, size: int) -> int:
    return -(-count // size)


def rounded_up(count: int, size: int) -> int:
    return -(-count // size) * size
