"""The distinct colours of some pictures, and how many pixels have each."""

import numpy as np
from PIL import Image

from swiftcluster.images.colors import WORD, colors_of
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.pixels import Register, number_colors

_BATCH = 1 << 16  # Pixels that are converted and counted at a time, so that they stay in cache.


class Census:
    """Numbers colours as they first appear. All wholly transparent pixels are one colour."""

    def __init__(self) -> None:
        self._register = _empty_register(2 * _BATCH)

    def __len__(self) -> int:
        return int(self._register.size[0])

    @property
    def colors(self) -> Array:
        return colors_of(self._register.colors[: len(self)])

    @property
    def counts(self) -> Array:
        return self._register.counts[: len(self)]

    def add_frame(self, frame: Image.Image) -> Array:
        """Counts a frame, and gives the number of each pixel's colour, as rows and columns."""
        width, height = frame.size
        numbers, rows = np.empty((height, width), np.int32), max(1, _BATCH // width)
        for top in range(0, height, rows):
            band = frame.crop((0, top, width, min(top + rows, height))).convert("RGBA")
            self.add(np.frombuffer(band.tobytes(), WORD), numbers[top : top + rows].ravel())
        return numbers

    def add(self, words: Array, numbers: Array) -> None:
        """Counts colours, and writes their numbers."""
        for first in range(0, len(words), _BATCH):
            batch = words[first : first + _BATCH]
            if len(self) + len(batch) > len(self._register.colors):
                self._grow()
            number_colors(self._register, batch, len(batch), numbers[first:])

    def _grow(self) -> None:
        colors, counts = self._register.colors[: len(self)], self.counts
        self._register = _empty_register(2 * len(self._register.colors))
        self.add(colors, np.empty(len(colors), np.int32))
        self.counts[:] = counts


def _empty_register(room: int) -> Register:
    return Register(
        slots=np.zeros(2 * room, np.int32),
        bits=room.bit_length(),
        colors=np.empty(room, WORD),
        counts=np.zeros(room, np.int64),
        size=np.zeros(1, np.int64),
    )
