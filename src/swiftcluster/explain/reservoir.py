"""A random sample of rows that go by once."""

import numpy as np

from swiftcluster.numeric import Array


class Reservoir:
    """Keeps all the rows up to `size`, and beyond that between a half of `size` and all of it."""

    def __init__(self, size: float) -> None:
        self._size, self._rate, self._random = size, 1.0, np.random.default_rng(0)
        self._parts: list[list[Array]] = []  # Each begins with its rows' lots.
        self._held = 0

    def add(self, *columns: Array) -> None:
        """The arrays have an entry for each row."""
        lots = self._random.random(len(columns[0]), np.float32)
        while self._held + np.count_nonzero(lots < self._rate) > self._size:
            self._rate *= 0.7
            self._parts = [self._kept(part) for part in self._parts]
            self._held = sum(len(part[0]) for part in self._parts)
        self._parts.append(self._kept([lots, *columns]))
        self._held += len(self._parts[-1][0])

    def _kept(self, part: list[Array]) -> list[Array]:
        rows = np.flatnonzero(part[0] < self._rate)
        return [each[rows] for each in part]

    def columns(self) -> list[Array]:
        return [np.concatenate(each) for each in zip(*self._parts, strict=True)][1:]
