"""Giving colours, and then pixels, their entries of a palette."""

import numpy as np

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import part_size, parts_of, rounded_up
from swiftcluster.images.colors import OPAQUE, words_of
from swiftcluster.images.spaces import Space
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.target import LANES
from swiftcluster.kernels.machine.team import Team
from swiftcluster.kernels.pixels import CHANNELS, Diffusion, diffuse, look_up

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
        return Block(points, None, self.team, once=True).assign(centers)


class Painter:
    """Turns frames of colour numbers into palette indices or, past 256 entries, RGBA words."""

    def __init__(self, gamut: Gamut, entries: Array, labels: Array, dither: float) -> None:
        """Opaque entries must come first."""
        self._team = gamut.team
        indexed = len(entries) <= MOST_INDEXED
        self._inks = np.arange(len(entries), dtype=np.uint8) if indexed else words_of(entries)
        self._ink_of_color = self._inks[labels]
        self._diffusion = _diffusion(gamut, entries, labels, dither) if dither else None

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


def _diffusion(gamut: Gamut, entries: Array, labels: Array, strength: float) -> Diffusion:
    points, shown = (
        np.pad(values, [(0, 0), (0, CHANNELS - values.shape[1])])
        for values in (gamut.points, gamut.space.points(entries))
    )
    opaque = np.count_nonzero(entries[:, 3] == OPAQUE) or len(entries)
    choices = np.where(gamut.is_opaque, opaque, len(entries)).astype(np.int32)
    # So flat areas, pinned colours and the transparent background get no specks.
    choices[words_of(entries)[labels] == words_of(gamut.colors)] = 0
    room = rounded_up(len(entries), LANES)
    return Diffusion(
        points=points,
        choices=choices,
        labels=labels,
        reaches=_reaches(points, shown, labels),
        entries=shown,
        by_channel=np.pad(shown, [(0, room - len(entries)), (0, 0)]).T.copy(),
        room=room,
        strength=strength,
    )


def _reaches(points: Array, entries: Array, labels: Array) -> Array:
    """Enough error to carry each colour past its entry and halfway to the next.

    Where the palette cannot mix a colour, its error would otherwise grow into specks and smears.
    """
    gaps = np.zeros(len(entries), np.float32)
    if len(entries) > 1:
        gaps[:] = [np.partition(_lengths(entries - entry), 1)[1] for entry in entries]
    return _lengths(points - entries[labels]) + gaps[labels] / 2


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
