"""Runs benchmarks and prints Markdown tables."""

import argparse
import compileall
import importlib
import os
import platform
import warnings
from pathlib import Path

import swiftcluster
from benchmarks import workloads
from swiftcluster.compiler import target

_SPEED = "descents", "embeddings", "seeding", "predicting", "small_fits", "scaling", "growth"
_QUALITY = "published", "true_groups", "defaults", "budgets", "one_variable", "choosing"
_OWN_MODULES = "start_up", "sweep", "dropin", "options", "command_line", "images", "large"
BENCHMARKS = (
    {name: ("speed", name) for name in _SPEED}
    | {name: ("quality", name) for name in _QUALITY}
    | {name: (name, "run") for name in _OWN_MODULES}
)

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(BENCHMARKS)}")
parser.add_argument("--data", type=Path, help="a folder of real data sets, searched by file name")
parser.add_argument("--quick", action="store_true", help="a tenth of the rows, and fewer cases")
parser.add_argument("--only", default="", help="workload names, separated by commas")

if __name__ == "__main__":
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    workloads.ONLY.update(filter(None, options.only.split(",")))
    compileall.compile_dir(Path(swiftcluster.__file__).parent, quiet=1)  # As installing does.
    warnings.simplefilter("ignore")
    print(
        f"{os.cpu_count()} CPUs ({target.CPU}, {target.NAME}), Python {platform.python_version()}"
    )
    for name in options.names or BENCHMARKS:
        module, function = BENCHMARKS[name]
        getattr(importlib.import_module(f"benchmarks.{module}"), function)(
            options.data, options.quick
        )
