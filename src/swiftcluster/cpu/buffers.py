"""Aligned memory for kernels."""

import numpy as np

from swiftcluster.numeric import Array, rounded_up

CACHE_LINE = 64
_HUGE_PAGE = 1 << 21
_SMALL_COUNT = 2048


def allocate(count: int, dtype: type) -> Array:
    """Uninitialised memory. Unless small it starts on a cache line, so no vector straddles two."""
    if count < _SMALL_COUNT:
        return np.empty(count, dtype)
    size = count * np.dtype(dtype).itemsize
    # Touching fresh memory 4 kB at a time can take longer than a first pass. NumPy asks for huge
    # pages from two of them on, and they are only given on their own boundaries.
    boundary = _HUGE_PAGE if size >= _HUGE_PAGE else CACHE_LINE
    whole = rounded_up(size, boundary)  # Worth having if the last page is mostly used.
    spare = np.empty((whole if whole - size < boundary // 4 else size) + boundary, np.uint8)
    start = -spare.__array_interface__["data"][0] % boundary
    return spare[start : start + size].view(dtype)
