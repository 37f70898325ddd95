"""Charts as inline SVG, in which words stay text and the browser picks the font."""

import contextlib
import functools
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from swiftcluster.explain.place_map import draw_places
from swiftcluster.explain.report.rows import RowMap
from swiftcluster.numeric import Array
from swiftcluster.wording import printable, shortened

_Arguments = ParamSpec("_Arguments")
_WIDTH, _BLUE, _INK = 10.0, "#3b7dc4", "#1f2933"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "swiftcluster",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
}
_STRONGEST_CONTRAST = 2.5
_MOST_CELLS_LABELLED = 600


def colour(group: int) -> str:
    """Ten strong colours, their ten pale twins, then twenty more."""
    place = group % 40
    if place < 20:
        return to_hex(matplotlib.colormaps["tab20"](2 * (place % 10) + place // 10))
    return to_hex(matplotlib.colormaps["tab20b"](place * 9 % 20))


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _chart(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, str]:
    @functools.wraps(draw)
    def as_svg(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> str:
        text, bare = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
        with _styled():
            draw(*arguments, **keywords).savefig(text, format="svg", dpi=150, metadata=bare)
        svg = text.getvalue()
        # Within HTML, the prolog and the namespaces serve no purpose.
        return re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)

    return as_svg


def _figure(height: float, width: float = _WIDTH, panels: int = 1) -> tuple[Figure, Any]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, panels)


def _label(name: str, longest: int = 32) -> str:
    return shortened(printable(name), longest)


@_chart
def sizes(counts: Array) -> Figure:
    figure, axes = _figure(2.6, min(_WIDTH, 3 + 0.7 * len(counts)))
    groups = range(len(counts))
    bars = axes.bar(groups, counts, color=[colour(group) for group in groups])
    if len(counts) <= 12:
        axes.bar_label(bars, [f"{count:,}" for count in counts])
    axes.set(xlabel="group", ylabel="rows", xticks=groups[:: 1 + len(counts) // 31])
    axes.margins(x=0.01, y=0.12)
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


@_chart
def profiles(contrasts: Array, means: Array, names: Sequence[str]) -> Figure:
    """Columns down the side, where long names fit, and groups across."""
    groups = len(contrasts)
    labelled = groups <= 12 and contrasts.size <= _MOST_CELLS_LABELLED
    width = 3.6 + groups * (0.75 if labelled else 0.21)
    figure, axes = _figure(1.2 + 0.26 * max(len(names), 4), max(6, width))
    limit = _STRONGEST_CONTRAST
    mesh = axes.imshow(
        contrasts.T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
    axes.set_xticks(
        range(groups), map(str, range(groups)), fontsize=9.5 if groups <= 10 or labelled else 8
    )
    axes.set_yticks(range(len(names)), map(_label, names))
    axes.set_title("group", fontsize=9.5)
    axes.tick_params(length=0, labeltop=True, labelbottom=len(names) > 15)
    axes.spines[:].set_visible(False)
    for (group, place), mean in np.ndenumerate(means if labelled else np.empty((0, 0))):
        ink = "white" if abs(contrasts[group, place]) > 0.6 * limit else _INK
        axes.text(group, place, _brief(mean), ha="center", va="center", color=ink, fontsize=8.5)
    height = min(1.0, 10 / len(names))
    figure.colorbar(mesh, shrink=height, aspect=14, anchor=(0, 1), pad=0.02, extend="both")
    return figure


def _brief(value: float) -> str:
    if np.isnan(value):
        return "-"
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e7 else f"{value:z.3g}"


@_chart
def rows(plane: RowMap) -> Figure:
    figure, axes = _figure(6.2)
    if plane.centers is not None:
        draw_places(axes, plane.points, plane.groups, plane.centers, colour)
        return figure
    present = np.unique(plane.groups).tolist()
    colours = np.array([colour(group) for group in range(present[-1] + 1)])
    size = float(np.clip(9000 / len(plane.points), 6, 26))
    axes.scatter(
        *plane.points.T, size, colours[plane.groups], alpha=0.75, linewidths=0, rasterized=True
    )
    for group in present:
        x, y = np.median(plane.points[plane.groups == group], 0)
        ring = {
            "boxstyle": "circle,pad=0.25",
            "facecolor": "white",
            "edgecolor": colour(group),
            "linewidth": 1.5,
        }
        points = 10 if len(present) <= 20 else 7
        axes.text(x, y, str(group), ha="center", va="center", bbox=ring, fontsize=points)
    axes.set(xlabel=_label(plane.axes[0], 80), ylabel=_label(plane.axes[1], 80))
    return figure


@_chart
def separation(explained: Array, names: Sequence[str]) -> Figure:
    figure, axes = _figure(0.8 + 0.26 * len(names), 8)
    bars = axes.barh(range(len(names)), explained, color=_BLUE)
    axes.bar_label(bars, [f"{part:.0%}" for part in explained], padding=3)
    axes.set_yticks(range(len(names)), map(_label, names))
    axes.set(xlim=(0, 1.08), ylim=(len(names) - 0.4, -0.6), xlabel="variance explained")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


@_chart
def convergence(distances: Sequence[float]) -> Figure:
    figure, axes = _figure(2.8, 8)
    steps = range(1, len(distances) + 1)
    axes.plot(steps, distances, color=_BLUE, marker="o" if len(steps) <= 60 else "", markersize=4)
    axes.set(
        xlabel="iteration", ylabel="mean squared distance", ylim=(0, 1.1 * max(distances) or 1)
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@_chart
def choice(scores: Sequence[Any], best: int) -> Figure:
    titles = {
        "variance_explained": "Variance explained",
        "silhouette": "Silhouette (higher is better)",
        "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    }
    figure, panels = _figure(2.9, panels=len(titles))
    counts = [score.groups for score in scores]
    for axes, (field, title) in zip(panels, titles.items(), strict=True):
        values = np.array([getattr(score, field) for score in scores], float)
        axes.axvline(best, color="#e8803a", linewidth=6, alpha=0.35)
        axes.plot(counts, values, color=_BLUE, marker="o", markersize=4)
        axes.set_title(title, fontsize=9.5)
        axes.set_xlabel("groups")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure
