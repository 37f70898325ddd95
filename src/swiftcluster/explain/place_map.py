"""A map of places and their centres, drawn from the coordinates alone."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar  # type: ignore[import-untyped]

from swiftcluster.data.globe import EARTH_RADIUS, Globe, unit_vectors, wrapped
from swiftcluster.explain.places import degrees_text
from swiftcluster.numeric import Array

MAP_HINT = (
    "North is up, and the numbers stand at the groups' centres. The scale is true at the middle."
)
_GRID, _GRID_INK = "#d5dbe1", "#6b7785"
_WORLDWIDE = 1.5 * EARTH_RADIUS  # From the middle. Beyond it an azimuthal map distorts too much.

Projection = Callable[[Array, Array], Array]


def projected(places: Array, middle: Array) -> Array:
    """Kilometres east and north of a place, in the azimuthal equidistant projection."""
    x, y, z = unit_vectors(places[:, 0], wrapped((places[:, 1] - middle[1]) % 360))
    tilt = math.radians(middle[0])
    up, north = x * math.cos(tilt) + z * math.sin(tilt), z * math.cos(tilt) - x * math.sin(tilt)
    aside = np.hypot(y, north)
    stretch = EARTH_RADIUS * np.arctan2(aside, up) / np.maximum(aside, 1e-300)
    return np.column_stack([y, north]) * stretch[:, None]


def _on_world_map(places: Array, middle: Array) -> Array:
    """The same in Kavrayskiy's seventh projection, which is true along the middle meridian."""
    north, turn = np.radians(places[:, 0]), np.radians(wrapped((places[:, 1] - middle[1]) % 360))
    return EARTH_RADIUS * np.column_stack(
        [turn * np.sqrt(0.75 - (1.5 * north / np.pi) ** 2), north]
    )


def draw_places(
    axes: Any, places: Array, groups: Array, centers: Array, colour: Callable[[int], str]
) -> None:
    """Draws on Matplotlib axes. `places` and `centers` have latitude first, then longitude."""
    everything = np.concatenate([places, centers])
    everything = everything[~np.isnan(everything).any(1)]
    middle = Globe(0, 1).restored(np.mean(unit_vectors(*everything.T), 1)[None])[0]
    project: Projection = projected
    if np.hypot(*projected(everything, middle).T).max() > _WORLDWIDE:
        project, middle = _on_world_map, np.array([0, middle[1]])
    extent = project(everything, middle)
    margin = 0.07 * np.ptp(extent, 0).max() or 1
    low, high = extent.min(0) - margin, extent.max(0) + margin
    spare = np.maximum((high - low)[::-1] * [0.8, 0.35] - (high - low), 0) / 2
    low, high = low - spare, high + spare
    _draw_graticule(axes, project, middle, low, high)
    colours = np.array([colour(group) for group in range(len(centers))])
    size = float(np.clip(9000 / max(len(places), 1), 6, 26))
    points = project(places, middle).T
    axes.scatter(*points, size, colours[groups], alpha=0.75, linewidths=0, rasterized=True)
    for group, (x, y) in enumerate(project(centers, middle)):
        ring = {"boxstyle": "circle,pad=0.25", "fc": "white", "ec": colours[group], "lw": 1.5}
        if not math.isnan(x):
            font = 10 if len(centers) <= 20 else 7
            axes.text(x, y, str(group), ha="center", va="center", bbox=ring, fontsize=font)
    length = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, high[0] - low[0])[1]
    label = f"{length:,g} km" if length >= 1 else f"{1000 * length:g} m"
    axes.add_artist(
        AnchoredSizeBar(axes.transData, length, label, "lower left", 1.2, sep=4, frameon=False)
    )
    axes.annotate(
        "N",
        (0.97, 0.97),
        (0.97, 0.88),
        axes.transAxes,
        arrowprops={"arrowstyle": "->"},
        ha="center",
    )
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def _draw_graticule(axes: Any, project: Projection, middle: Array, low: Array, high: Array) -> None:
    """Parallels and meridians, each labelled where it first comes into view."""
    reach = math.degrees(np.hypot(*np.maximum(-low, high)) / EARTH_RADIUS)
    south, north = max(middle[0] - reach, -90), min(middle[0] + reach, 90)
    across = min(reach / max(math.cos(math.radians(max(-south, north))), 1e-9), 179.99)
    spans = (south, north), (middle[1] - across, middle[1] + across)
    ticks = MaxNLocator(13, steps=[1, 2, 3, 5, 10])
    for axis, (span, along) in enumerate([spans, spans[::-1]]):
        for value in ticks.tick_values(*span):
            if not span[0] < value < span[1]:
                continue
            line = np.column_stack([np.full(400, value), np.linspace(*along, 400)])
            line = project(line[:, ::-1] if axis else line, middle)
            axes.plot(*line.T, color=_GRID, linewidth=0.6, zorder=0)
            seen = line[((low < line) & (line < high)).all(1)]
            # Meridians that come into view at a pole would have their labels on top of each other.
            if len(seen) and not (axis and south == -90 and (seen[0] == line[0]).all()):
                text = degrees_text(
                    float(wrapped(np.array(value % 360))) if axis else value, bool(axis)
                )
                axes.text(*seen[0], text, color=_GRID_INK, fontsize=7, va="bottom", clip_on=True)
