"""Floyd-Steinberg dithering."""

import numpy as np

from swiftcluster.compiler.language import Kernel, Record, inline
from swiftcluster.compiler.simd import (
    Vector,
    floats,
    ints,
    lane_numbers,
    load,
    maximum,
    minimum,
    multiply_add,
    select,
    smallest,
    store,
)
from swiftcluster.compiler.target import LANES
from swiftcluster.cpu.rows import INFINITY
from swiftcluster.images.colors import OPAQUE, words_of
from swiftcluster.images.spaces import Space
from swiftcluster.numeric import Array, rounded_up

CHANNELS = 4
_NO_ENTRY = (1 << 31) - 1


class Diffusion(Record):
    """What Floyd-Steinberg dithering needs. Points have `CHANNELS` float32 coordinates."""

    points: Array  # Of each distinct colour.
    choices: Array  # How many of the first entries a colour may become; 0 keeps its own.
    labels: Array  # Each colour's own entry.
    reaches: Array  # The most error that a colour takes on, in any channel.
    entries: Array  # The palette's points.
    by_channel: Array  # The same transposed, `room` to a channel.
    room: int
    strength: float


@inline
def _nearest_entry(diffusion: Diffusion, wanted: Vector, count: int) -> int:
    least, winners = floats(INFINITY, LANES), ints(0, LANES)
    for first in range(0, count, LANES):
        names = lane_numbers(LANES) + first
        squares = select(names < count, floats(0, LANES), INFINITY)
        for channel in range(CHANNELS):
            at = channel * diffusion.room + first
            offset = load(diffusion.by_channel, at, LANES) - wanted[channel]
            squares = multiply_add(offset, offset, squares)
        winners, least = select(squares < least, names, winners), minimum(squares, least)
    return smallest(select(least == smallest(least), winners, _NO_ENTRY))


@Kernel
def diffuse(
    diffusion: Diffusion,
    numbers: Array,
    width: int,
    first_row: int,
    last_row: int,
    errors: Array,
    out: Array,
) -> None:
    """Writes each pixel's entry, along rows in alternate directions.

    `errors` holds what each column hands down to the next row, with a spare column on each side.
    """
    for row in range(first_row, last_row):
        step = 1 - 2 * (row & 1)
        column = (row & 1) * (width - 1)
        # The last pixel's error, and what is owed so far to the pixel below it.
        previous = below = floats(0, CHANNELS)
        for _ in range(width):
            number = numbers[row * width + column]
            owed = load(errors, (column + 1) * CHANNELS, CHANNELS) + previous * (7 / 16)
            reach = diffusion.reaches[number]
            wanted = load(diffusion.points, number * CHANNELS, CHANNELS)
            wanted += minimum(maximum(owed, -reach), reach)
            entry = diffusion.labels[number]
            if diffusion.choices[number]:
                entry = _nearest_entry(diffusion, wanted, diffusion.choices[number])
            out[(row - first_row) * width + column] = entry
            shown = load(diffusion.entries, entry * CHANNELS, CHANNELS)
            error = (wanted - shown) * diffusion.strength
            store(errors, (column + 1 - step) * CHANNELS, below + error * (3 / 16))
            previous, below = error, error * (5 / 16) + previous * (1 / 16)
            column += step
        store(errors, (column + 1 - step) * CHANNELS, below)


def new_diffusion(
    colors: Array, space: Space, points: Array, entries: Array, labels: Array, strength: float
) -> Diffusion:
    points, shown = (
        np.pad(values, [(0, 0), (0, CHANNELS - values.shape[1])])
        for values in (points, space.points(entries))
    )
    opaque = np.count_nonzero(entries[:, 3] == OPAQUE) or len(entries)
    choices = np.where(colors[:, 3] == OPAQUE, opaque, len(entries)).astype(np.int32)
    # So flat areas, pinned colours and the transparent background get no specks.
    choices[words_of(entries)[labels] == words_of(colors)] = 0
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
