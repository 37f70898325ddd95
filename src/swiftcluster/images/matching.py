"""Giving colours, and then pixels, their entries of a palette."""

import numpy as np

from swiftcluster.compiler.language import Kernel
from swiftcluster.compiler.team import Team, part_size
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.images.colors import OPAQUE, words_of
from swiftcluster.images.dithering import CHANNELS, diffuse, new_diffusion
from swiftcluster.images.spaces import Space
from swiftcluster.numeric import Array, parts_of

MOST_INDEXED = 256  # Entries in a palette image.
_DITHERED_AT_ONCE = 1 << 24  # Pixels x entries between chances for Ctrl-C.


class Gamut:
    """Distinct colours, their weights, and their points in a space."""

    def __init__(self, colors: Array, weights: Array, space: Space, team: Team) -> None:
        self.colors, self.weights = colors, weights.astype(np.float64)
        self.space, self.team = space, team
        self.points, self.is_opaque = space.points(colors), colors[:, 3] == OPAQUE

    def labels(self, entries: Array) -> Array:
        """Each colour's nearest entry. An opaque colour takes an opaque one, if there is any."""
        opaque = np.flatnonzero(entries[:, 3] == OPAQUE)
        labels = self._nearest(self.points, entries)
        if 0 < len(opaque) < len(entries) and self.is_opaque.any():
            nearest = self._nearest(self.points[self.is_opaque], entries[opaque])
            labels[self.is_opaque] = opaque[nearest]
        return labels

    def _nearest(self, points: Array, entries: Array) -> Array:
        centers = self.space.points(entries).astype(np.float64)
        return DenseBlock(points, None, self.team, once=True).assign(centers)


@Kernel
def look_up(numbers: Array, table: Array, out: Array, count: int, size: int, part: int) -> None:
    for at in range(part * size, min(count, (part + 1) * size)):
        out[at] = table[numbers[at]]


class Painter:
    """Turns frames of colour numbers into palette indices or, past 256 entries, RGBA words."""

    def __init__(self, gamut: Gamut, entries: Array, labels: Array, dither: float) -> None:
        """Opaque entries must come first."""
        self._team = gamut.team
        indexed = len(entries) <= MOST_INDEXED
        self._inks = np.arange(len(entries), dtype=np.uint8) if indexed else words_of(entries)
        self._ink_of_color = self._inks[labels]
        self._diffusion = (
            new_diffusion(gamut.colors, gamut.space, gamut.points, entries, labels, dither)
            if dither
            else None
        )

    def paint(self, numbers: Array) -> Array:
        out = np.empty(numbers.shape, self._inks.dtype)
        if self._diffusion is None:
            self._look_up(numbers, self._ink_of_color, out)
            return out
        height, width = numbers.shape
        rows = min(height, 1 + _DITHERED_AT_ONCE // (width * (64 + len(self._inks))))
        errors = np.zeros((width + 2, CHANNELS), np.float32)
        labels = np.empty((rows, width), np.int32)
        for top in range(0, height, rows):
            bottom = min(top + rows, height)
            diffuse(self._diffusion, numbers, width, top, bottom, errors, labels)
            self._look_up(labels, self._inks, out[top:bottom])
        return out

    def _look_up(self, numbers: Array, table: Array, out: Array) -> None:
        size = part_size(0.5)
        call = look_up.bind(numbers, table, out, out.size, size)
        self._team.run(call, parts_of(out.size, size), out.size / 2)
