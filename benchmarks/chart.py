"""Draws docs/speed.svg from docs/performance.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.workloads import CODEBOOKS, WORKLOADS

DOCS = Path(__file__).parent.parent / "docs"
# The heading of each table, its rows to show, and what their ratio means.
_PANELS = [
    ("Default calls against e-means", CODEBOOKS, "Default call, to a lower inertia, over e-means"),
    ("Twenty iterations", WORKLOADS, "Same work, over the best of scikit-learn, intelex and faiss"),
]


def _ratios(page: str, heading: str, names: set[str]) -> list[tuple[float, str]]:
    table = page.split(f"### {heading}")[1].split("\n#")[0]
    rows = re.findall(r"^\| (\S+) \| ([^|]+) \|.*\*\*([\d.]+)x\*\*", table, re.MULTILINE)
    return sorted(
        (float(ratio), f"{name} ({shape.replace(', ', ', k = ')})")
        for name, shape, ratio in rows
        if name in names
    )


if __name__ == "__main__":
    page = (DOCS / "performance.md").read_text("utf-8")
    shown = [_ratios(page, heading, {w.name for w in some}) for heading, some, _ in _PANELS]

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure = Figure((8, 6), layout="constrained")
    panels = figure.subplots(len(shown), height_ratios=list(map(len, shown)))
    for axes, rows, (*_, meaning) in zip(panels, shown, _PANELS, strict=True):
        ratios, labels = zip(*rows, strict=True)
        axes.bar_label(axes.barh(labels, ratios, color="#2a6fb0"), fmt="%gx", padding=3)
        axes.axvline(1, color="#444", linewidth=1)
        axes.set_title(meaning, loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
