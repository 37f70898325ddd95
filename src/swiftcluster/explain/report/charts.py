"""Matplotlib figures, and the same as inline SVG, in which words stay text."""

import contextlib
import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ParamSpec

import matplotlib
import matplotlib.style
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from swiftcluster.explain.display import brief
from swiftcluster.explain.place_map import draw_places
from swiftcluster.explain.report.rows import RowMap
from swiftcluster.wording import printable, shortened

_Arguments = ParamSpec("_Arguments")
_WIDTH = 4.8  # Inches. At a phone's width, the lettering is then still legible.
BLUE, _INK = "#3b7dc4", "#1f2933"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "swiftcluster",
    "text.parse_math": False,
    "font.size": 10.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 9),
}
STRONGEST_CONTRAST = 2.5


def colour(group: int) -> str:
    """Ten strong colours, their ten pale twins, then twenty more."""
    place = group % 40
    if place < 20:
        return to_hex(matplotlib.colormaps["tab20"](2 * (place % 10) + place // 10))
    return to_hex(matplotlib.colormaps["tab20b"](place * 9 % 20))


def shade(contrast: float) -> tuple[str, str]:
    """The background for a contrast, and an ink that shows on it."""
    background = matplotlib.colormaps["RdBu_r"](0.5 + contrast / STRONGEST_CONTRAST / 2)
    return to_hex(background), "#fff" if abs(contrast) > 0.6 * STRONGEST_CONTRAST else _INK


@contextlib.contextmanager
def _style() -> Iterator[None]:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def styled(draw: Callable[_Arguments, Figure]) -> Callable[_Arguments, Figure]:
    return _style()(draw)


class _NotebookFigure(Figure):
    """A notebook shows it even if pyplot has not been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def new_figure(width: float, height: float, panels: tuple[int, int] = (1, 1)) -> tuple[Figure, Any]:
    figure = _NotebookFigure((width, height), layout="constrained")
    return figure, figure.subplots(*panels)


def as_markup(figure: Figure) -> str:
    text, bare = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    with _style():
        figure.savefig(text, format="svg", dpi=220, metadata=bare)
    svg = text.getvalue()
    # Within HTML, the prolog and the namespaces serve no purpose.
    svg = re.sub(r' xmlns(:xlink)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)
    return f"<figure>{svg}</figure>"


@styled
def rows(plane: RowMap) -> Figure:
    figure, axes = new_figure(_WIDTH, 4.2)
    draw_rows(axes, plane)
    return figure


def draw_rows(axes: Any, plane: RowMap) -> None:
    if plane.centers is not None:
        return draw_places(axes, plane.points, plane.groups, plane.centers, colour)
    present = np.unique(plane.groups).tolist()
    colours = np.array([colour(group) for group in range(present[-1] + 1)])
    size = float(np.clip(5000 / len(plane.points), 3, 20))
    axes.scatter(
        *plane.points.T, size, colours[plane.groups], alpha=0.75, linewidths=0, rasterized=True
    )
    for axis, knee in zip((axes.set_xscale, axes.set_yscale), plane.knees, strict=True):
        if knee:
            axis("symlog", linthresh=10 ** np.floor(np.log10(knee)))
    for axis, knee in zip((axes.xaxis, axes.yaxis), plane.knees, strict=True):
        if knee:
            axis.set_major_formatter(lambda value, _: brief(value))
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
    across, up = (shortened(printable(name), 48) for name in plane.axes)
    axes.set(xlabel=across, ylabel=up)


@styled
def convergence(distances: Sequence[float]) -> Figure:
    figure, axes = new_figure(_WIDTH, 2.3)
    steps = range(1, len(distances) + 1)
    axes.plot(steps, distances, color=BLUE, marker="o" if len(steps) <= 60 else "", markersize=4)
    axes.set(
        xlabel="iteration", ylabel="mean squared distance", ylim=(0, 1.1 * max(distances) or 1)
    )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


@styled
def choice(scores: Sequence[Any], best: int, stability: Mapping[int, Any] | None) -> Figure:
    titles = {
        "variance_explained": "Variance explained",
        "silhouette": "Silhouette (higher is better)",
        "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    }
    lines = {
        title: {score.groups: getattr(score, field) for score in scores}
        for field, title in titles.items()
    }
    if stability:
        weakest = {groups: each.jaccard.min() for groups, each in stability.items()}
        lines["Stability of the weakest group"] = weakest
    figure, panels = new_figure(_WIDTH, 1.6 * len(lines), (len(lines), 1))
    for axes, (title, values) in zip(panels, lines.items(), strict=True):
        if axes is not panels[0]:
            axes.sharex(panels[0])
        axes.axvline(best, color="#e8803a", linewidth=6, alpha=0.35)
        axes.plot(list(values), list(values.values()), color=BLUE, marker="o", markersize=4)
        axes.set_title(title, fontsize=10.5)
    panels[-1].set_xlabel("groups")
    panels[0].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure
