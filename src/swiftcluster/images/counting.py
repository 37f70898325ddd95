"""The distinct colours of some pictures, and how many pixels have each."""

import numpy as np
from PIL import Image

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import prefetch, shift_right
from swiftcluster.images.colors import WORD, colors_of
from swiftcluster.numeric import Array

_BATCH = 1 << 16  # Pixels that are converted and counted at a time, so that they stay in cache.
_AHEAD = 16  # Pixels between asking for a slot and reading it.


class ColorTable(Record):
    """Colours, numbered as they first appear. A colour is an RGBA word, alpha in the top byte."""

    slots: Array  # A hash table of a colour's number plus one, or 0.
    bits: int  # There are 2**bits slots.
    colors: Array
    counts: Array
    size: Array  # The number of colours so far.


@inline
def _slot(table: ColorTable, color: int) -> int:
    return shift_right(color * -0x61C8864680B583EB, 64 - table.bits)


@Kernel
def number_colors(table: ColorTable, pixels: Array, count: int, numbers: Array) -> None:
    """Counts pixels and writes their colours' numbers. There must be room for `count` new ones."""
    size, last_slot = table.size[0], (1 << table.bits) - 1
    for at in range(count):
        prefetch(table.slots, _slot(table, pixels[min(at + _AHEAD, count - 1)]))
        color = pixels[at] if pixels[at] >> 24 else 0  # What alpha 0 hides does not count.
        slot = _slot(table, color)
        number = table.slots[slot] - 1
        while number >= 0 and table.colors[number] != color:
            slot = (slot + 1) & last_slot
            number = table.slots[slot] - 1
        if number < 0:
            number = size
            size += 1
            table.slots[slot], table.colors[number] = size, color
        table.counts[number] += 1
        numbers[at] = number
    table.size[0] = size


class Histogram:
    """Numbers colours as they first appear. All wholly transparent pixels are one colour."""

    def __init__(self) -> None:
        self._table = _empty_table(2 * _BATCH)

    def __len__(self) -> int:
        return int(self._table.size[0])

    @property
    def colors(self) -> Array:
        return colors_of(self._table.colors[: len(self)])

    @property
    def counts(self) -> Array:
        return self._table.counts[: len(self)]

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
            if len(self) + len(batch) > len(self._table.colors):
                self._grow()
            number_colors(self._table, batch, len(batch), numbers[first:])

    def _grow(self) -> None:
        colors, counts = self._table.colors[: len(self)], self.counts
        self._table = _empty_table(2 * len(self._table.colors))
        self.add(colors, np.empty(len(colors), np.int32))
        self.counts[:] = counts


def _empty_table(room: int) -> ColorTable:
    return ColorTable(
        slots=np.zeros(2 * room, np.int32),
        bits=room.bit_length(),
        colors=np.empty(room, WORD),
        counts=np.zeros(room, np.int64),
        size=np.zeros(1, np.int64),
    )
