"""`posterize` and `palette`."""

import numbers
import os
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from swiftcluster.compiler.team import Team
from swiftcluster.data.options import one_of, positive_count
from swiftcluster.images.colors import (
    CLEAR,
    OPAQUE,
    PaletteEntry,
    as_colors,
    without_repeats,
    words_of,
)
from swiftcluster.images.counting import Histogram
from swiftcluster.images.fitting import fit_palette
from swiftcluster.images.matching import MOST_INDEXED, Gamut, Painter
from swiftcluster.images.reading import path_of, read_picture
from swiftcluster.images.results import Animation, Poster, as_reel
from swiftcluster.images.spaces import COLOR_SPACES, Space
from swiftcluster.images.writing import check_names, write
from swiftcluster.numeric import Array
from swiftcluster.randomness import Randomness, as_generator

_USUAL_COLORS = 8


def posterize(
    image: Any,
    colors: int = _USUAL_COLORS,
    *,
    generator: Randomness = None,
    dither: bool | float = False,
    color_space: str = "rgb",
    pinned: Any = (),
    palette: Any = None,
    output: Any = None,
    threads: int | None = None,
) -> Any:
    """Redraws a picture in few colours, as a Pillow image: a palette image, up to 256 colours.

    >>> grey = np.array([[0, 10, 200, 210]], np.uint8)
    >>> np.asarray(posterize(grey, 2).convert("L")).tolist()
    [[5, 5, 205, 205]]

    Args:
        image: A path, a Pillow image or an array. A list of them gives a list, with one palette.
        colors: How many. Pinned colours count, and so does full transparency.
        generator: A seed, or any other source of randomness that `ClusterModel.run` takes.
        dither: Whether to use Floyd-Steinberg dithering, or its strength from 0 to 1.
        color_space: Where distances are measured: "rgb" or "oklab".
        pinned: Colours that the palette must have: names, hex codes, or numbers from 0 to 255.
        palette: Colours to use instead of choosing any, or a picture that has them.
        output: A file to write as well; for a list of pictures, a list of files.
        threads: By default, the CPUs that this process may use.
    """
    count, pins = _checked(colors, pinned, color_space)
    strength, random = _as_strength(dither), as_generator(generator)
    given = None if palette is None else _as_palette(palette, count, pins)
    sources = _listed(image)
    outputs = [] if output is None else _as_outputs(output, len(sources))
    check_names(outputs, map(path_of, [*sources, palette]))
    histogram = Histogram()
    pictures = [read_picture(source, histogram) for source in sources]
    least_alpha = histogram.colors[:, 3].min()
    if given is not None:
        pins = without_repeats(given, CLEAR) if least_alpha < OPAQUE else given
        count = len(pins)
        if np.isin(pins[:, 3], (0, OPAQUE)).all():
            _harden_edges(histogram.colors)
    elif least_alpha == 0:
        pins = _with_clear(pins, count, len(histogram))
    space = Space(color_space, bool(pins[:, 3].min(initial=least_alpha) < OPAQUE))
    with _team(threads) as team:
        gamut = Gamut(histogram.colors, histogram.counts, space, team)
        entries, labels = _opaque_first(*fit_palette(gamut, count, pins, random))
        painter = Painter(gamut, entries, labels, strength)
        reels = [
            as_reel([painter.paint(frame) for frame in picture.frames], entries, picture)
            for picture in pictures
        ]
    if outputs:
        write(reels, outputs)
    results = [
        Animation(reel) if len(reel.frames) > 1 else Poster(reel.frames[0]) for reel in reels
    ]
    return results if _is_several(image) else results[0]


def palette(
    image: Any,
    colors: int = _USUAL_COLORS,
    *,
    generator: Randomness = None,
    color_space: str = "rgb",
    pinned: Any = (),
    threads: int | None = None,
) -> list[PaletteEntry]:
    """The main colours of a picture, or of a list of pictures, largest share first.

    A pixel counts in proportion to its opacity. The options are those of `posterize`.

    >>> palette(np.array([[0, 250, 252, 254]], np.uint8), 2)[0]
    PaletteEntry(rgb=(252, 252, 252), hex='#fcfcfc', share=0.75)
    """
    (count, pins), random = _checked(colors, pinned, color_space), as_generator(generator)
    if (pins[:, 3] != OPAQUE).any():
        raise ValueError("pinned has a colour with transparency; a palette's colours have none")
    histogram = Histogram()
    for source in _listed(image):
        read_picture(source, histogram)
    visible, weights = _visible(histogram)
    if not len(visible):
        return []
    with _team(threads) as team:
        gamut = Gamut(visible, weights, Space(color_space, has_alpha=False), team)
        entries, labels = fit_palette(gamut, count, pins, random)
    shares = np.bincount(labels, weights, len(entries)) / weights.sum()
    found = [
        PaletteEntry((red, green, blue), f"#{red:02x}{green:02x}{blue:02x}", share)
        for (red, green, blue, _), share in zip(entries.tolist(), shares.tolist(), strict=True)
    ]
    return sorted(found, key=lambda entry: (-entry.share, entry.rgb))


def _visible(histogram: Histogram) -> tuple[Array, Array]:
    """The distinct colours that can be seen, made opaque, and how much of each."""
    alphas = histogram.colors[:, 3]
    if alphas.min() == OPAQUE:
        return histogram.colors, histogram.counts
    colors, weights = histogram.colors[alphas > 0], (histogram.counts * alphas)[alphas > 0] / OPAQUE
    colors[:, 3] = OPAQUE
    merged, places = Histogram(), np.empty(len(colors), np.int32)
    merged.add(words_of(colors), places)
    return merged.colors, np.bincount(places, weights)


def _harden_edges(colors: Array) -> None:
    """By distance alone, a nearly opaque colour that the palette lacks would vanish."""
    visible = colors[:, 3] > OPAQUE // 2
    colors[visible, 3], colors[~visible] = OPAQUE, 0


def _opaque_first(entries: Array, labels: Array) -> tuple[Array, Array]:
    if entries[:, 3].min() == OPAQUE:
        return entries, labels
    order = np.argsort(entries[:, 3] != OPAQUE, kind="stable")
    return entries[order], order.argsort().astype(np.int32)[labels]


def _with_clear(pins: Array, count: int, distinct: int) -> Array:
    pins = without_repeats(pins, CLEAR)
    needed = max(len(pins), min(distinct, 2))
    if count < needed:
        raise ValueError(
            f"colors is {count}, and the picture's transparency takes one; give {needed} or more"
        )
    return pins


def _is_several(image: Any) -> bool:
    """Whether it is a list of pictures, and not one picture as a list of rows."""
    return isinstance(image, list | tuple) and all(
        isinstance(item, str | os.PathLike | Image.Image) or getattr(item, "ndim", 0) >= 2
        for item in image
    )


def _listed(image: Any) -> list[Any]:
    sources = list(image) if _is_several(image) else [image]
    if not sources:
        raise ValueError("the list of pictures is empty")
    return sources


def _team(threads: int | None) -> Team:
    return Team(None if threads is None else positive_count(threads, "threads"))


def _checked(colors: int, pinned: Any, color_space: str) -> tuple[int, Array]:
    one_of(color_space, COLOR_SPACES, "color_space")
    count, pins = positive_count(colors, "colors"), as_colors(pinned, "pinned")
    if len(pins) > count:
        raise ValueError(f"{len(pins)} colours are pinned, but colors is {count}; raise it")
    return count, pins


def _as_strength(dither: Any) -> float:
    if not isinstance(dither, numbers.Real | np.bool_):
        raise TypeError(f"dither must be True, False or a strength, not {dither!r:.40}")
    if not 0 <= float(dither) <= 1:
        raise ValueError(f"dither is {dither}; give a strength from 0 to 1")
    return float(dither)


def _as_palette(palette: Any, count: int, pins: Array) -> Array:
    if len(pins):
        raise ValueError("a given palette leaves nothing to pin; add those colours to it instead")
    if isinstance(palette, str | os.PathLike | Image.Image):
        read_picture(palette, histogram := Histogram())
        if len(histogram) > MOST_INDEXED:
            raise ValueError(
                f"the palette's picture has {len(histogram):,} colours; posterize it to "
                f"{MOST_INDEXED} or fewer first"
            )
        palette = histogram.colors
    entries = as_colors(palette, "palette")
    if not entries[:, 3].any():
        raise ValueError("the palette has no visible colour; give one or more")
    if count not in (_USUAL_COLORS, len(entries)):
        raise ValueError(f"colors is {count}, but the palette has {len(entries)}; leave it out")
    return entries


def _as_outputs(output: Any, pictures: int) -> list[Path]:
    outputs = [Path(path) for path in (output if isinstance(output, list | tuple) else [output])]
    if len(outputs) != pictures:
        raise ValueError(f"output names {len(outputs)} files; give one for each of {pictures}")
    return outputs
