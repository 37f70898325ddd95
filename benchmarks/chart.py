"""Draws docs/speed.svg from docs/performance.md: `python -m benchmarks.chart`."""

import re
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.workloads import WORKLOADS

DOCS = Path(__file__).parent.parent / "docs"

if __name__ == "__main__":
    page = (DOCS / "performance.md").read_text("utf-8")
    rows = re.findall(r"^\| (\S+) \| ([^|]+) \|.*\*\*([\d.]+)x\*\*", page, re.MULTILINE)
    first = {name: (shape, float(ratio)) for name, shape, ratio in reversed(rows)}
    shown = sorted(
        (first[w.name][1], w.name, first[w.name][0]) for w in WORKLOADS if w.name in first
    )

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 10})
    figure = Figure((7.5, 3.8), layout="constrained")
    axes = figure.subplots()
    labels = [f"{name} ({shape.replace(', ', ', k = ')})" for _, name, shape in shown]
    bars = axes.barh(labels, [ratio for ratio, *_ in shown], color="#2a6fb0")
    axes.bar_label(bars, fmt="%gx", padding=3)
    axes.axvline(1, color="#444", linewidth=1)
    axes.set_xlabel("Speed over the fastest of scikit-learn, intelex and faiss")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})
