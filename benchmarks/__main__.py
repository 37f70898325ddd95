"""Runs benchmarks and prints Markdown tables."""

import argparse
import compileall
import importlib
import os
import platform
import warnings
from pathlib import Path

import swiftcluster
from benchmarks import peers, workloads
from swiftcluster.compiler import target

_SPEED = "descents", "embeddings", "seeding", "predicting", "small_fits", "scaling", "growth"
_QUALITY = "published", "true_groups", "defaults", "budgets", "one_variable", "choosing"
_SEARCH = "defaults", "thorough", "budgets", "overrun", "huge", "same_centers", "index"
_SEARCH_WORKLOADS = [
    each.name
    for each in (
        *workloads.CODEBOOKS,
        workloads.LARGE_CODEBOOK,
        workloads.HUGE_CODEBOOK,
        *workloads.SUBVECTORS,
    )
]
_VECTORS = "product", "residual", "index", "palettes", "small_tables"
_LIMITS = "nearest", "balanced", "assignment", "territories"
_OWN_MODULES = (
    "start_up",
    "sweep",
    "dropin",
    "options",
    "command_line",
    "segments",
    "images",
    "large",
)
BENCHMARKS = (
    {name: ("speed", name) for name in _SPEED}
    | {name: ("quality", name) for name in _QUALITY}
    | {f"search.{name}": ("search", name) for name in _SEARCH}
    | {f"vectors.{name}": ("vectors", name) for name in _VECTORS}
    | {f"limits.{name}": ("limits", name) for name in _LIMITS}
    | {name: (name, "run") for name in _OWN_MODULES}
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "names",
    nargs="*",
    help=f"all by default: {', '.join(BENCHMARKS)}; search, vectors and limits are all their parts",
)
parser.add_argument("--data", type=Path, help="a folder of real data sets, searched by file name")
parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and fewer cases")
parser.add_argument(
    "--only",
    default="",
    help=f"workload names, separated by commas; the search's are {', '.join(_SEARCH_WORKLOADS)}",
)
parser.add_argument("--peers", default="", help="the search's peers, such as e-means,QGKMeans")
parser.add_argument("--baseline", type=Path, help="another version's src, for search.thorough")

if __name__ == "__main__":
    options = parser.parse_args()
    if unknown := set(options.names) - {*BENCHMARKS, "search", "vectors", "limits"}:
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    if options.baseline and not (options.baseline / "swiftcluster").is_dir():
        parser.error(f"{options.baseline} does not hold the package swiftcluster")
    peers.BASELINE = options.baseline and options.baseline.resolve()
    peers.ONLY.update(filter(None, options.peers.split(",")))
    workloads.ONLY.update(filter(None, options.only.split(",")))
    compileall.compile_dir(Path(swiftcluster.__file__).parent, quiet=1)  # As installing does.
    warnings.simplefilter("ignore")
    print(f"{os.cpu_count()} CPUs ({target.NAME}), Python {platform.python_version()}")
    chosen = [n for asked in options.names for n in BENCHMARKS if asked in (n, n.split(".")[0])]
    for name in chosen or BENCHMARKS:
        module, function = BENCHMARKS[name]
        getattr(importlib.import_module(f"benchmarks.{module}"), function)(
            options.data, options.quick
        )
