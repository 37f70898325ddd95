"""Where a run's random choices come from."""

import numbers
from typing import Protocol, TypeAlias

import numpy as np

_STATES = 1 << 32


class RandomNumberGenerator(Protocol):
    def next(self) -> int:
        """A random 64-bit integer."""


Randomness: TypeAlias = (
    "int | np.random.Generator | np.random.RandomState | RandomNumberGenerator | None"
)


class SeededRandomNumberGenerator:
    """A 32-bit linear congruential generator, for tests and replication only.

    Its numbers are predictable and of low statistical quality.

    >>> SeededRandomNumberGenerator(0).next() & 0xFFFFFFFF
    1013904223
    """

    def __init__(self, seed: int) -> None:
        if isinstance(seed, bool) or not isinstance(seed, numbers.Integral):
            raise TypeError(f"the seed must be a whole number, not {seed!r}")
        if not 0 <= seed < _STATES:
            raise ValueError(f"the seed is {seed}; give one from 0 to 2**32 - 1")
        self._state: int = int(seed)

    def next(self) -> int:
        """Two successive states, the first as the low half."""
        return self._step() | self._step() << 32

    def _step(self) -> int:
        self._state = (1664525 * self._state + 1013904223) % _STATES
        return self._state


def as_generator(source: Randomness) -> "np.random.Generator":
    """A NumPy generator whose every number derives from `source`."""
    if source is None or isinstance(source, np.random.Generator):
        return np.random.default_rng(source)
    if isinstance(source, int | np.integer) and not isinstance(source, bool):
        if source < 0:
            raise ValueError(f"the seed is {source}; give 0 or more")
        return np.random.default_rng(source)
    if isinstance(source, np.random.RandomState):
        return np.random.default_rng(source.randint(_STATES, size=4, dtype=np.uint32))
    if not callable(draw := getattr(source, "next", None)):
        raise TypeError(
            "generator must be a whole number, a NumPy Generator or RandomState, or an object "
            f"with a next() method, not {source!r:.40}"
        )
    words = [draw(), draw()]
    if not all(isinstance(word, numbers.Integral) for word in words):
        raise TypeError(f"the generator's next() must give a 64-bit integer, not {words[0]!r:.40}")
    return np.random.default_rng([int(word) % _STATES**2 for word in words])
