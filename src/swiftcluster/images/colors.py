"""Colours as callers write them, and as the package holds them: n x 4 bytes of RGBA."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageColor

from swiftcluster.numeric import Array

OPAQUE = 255
WORD = np.dtype("<u4")
CLEAR = np.zeros((1, 4), np.uint8)


class PaletteEntry(NamedTuple):
    """A colour of a picture."""

    rgb: tuple[int, int, int]
    hex: str
    share: float
    """The fraction of the visible picture that is nearest to this colour."""


def words_of(colors: Array) -> Array:
    """One number for each colour."""
    return np.ascontiguousarray(colors).view(WORD).ravel()


def colors_of(words: Array) -> Array:
    return words.view(np.uint8).reshape(-1, 4)


def without_repeats(*colors: Array) -> Array:
    joined = np.concatenate(colors)
    return joined[np.sort(np.unique(words_of(joined), return_index=True)[1])]


def as_colors(given: Any, name: str) -> Array:
    """The distinct colours in a list of names, hex codes, RGB or RGBA numbers, or entries."""
    if isinstance(given, str | PaletteEntry):
        given = [given]
    if not isinstance(given, Iterable):
        raise TypeError(f"{name} must be a list of colours, not {given!r:.40}")
    colors = np.array([_as_color(color, name) for color in given], np.uint8).reshape(-1, 4)
    colors[colors[:, 3] == 0] = 0
    return without_repeats(colors)


def _as_color(color: Any, name: str) -> list[int]:
    problem = ValueError(
        f"{name} has {color!r:.40}, which is not a colour; give a name, a code such as "
        "'#ff8000', or three whole numbers from 0 to 255"
    )
    if isinstance(color, PaletteEntry):
        color = color.rgb
    try:
        if isinstance(color, str):
            # A shell takes "#" for a comment, so people leave it out.
            color = ImageColor.getrgb(re.sub(r"(?i)^(?=[0-9a-f]+$)", "#", color.strip()))
        values = np.asarray(color)
    except ValueError:
        raise problem from None
    whole = values.shape in ((3,), (4,)) and values.dtype.kind in "iu"
    if not whole or values.min() < 0 or values.max() > 255:
        raise problem
    return [*values.tolist(), OPAQUE][:4]
