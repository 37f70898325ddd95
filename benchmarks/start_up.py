"""Whole processes: the first ever, which compile their kernels, and a warm one."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.peers import US
from benchmarks.timing import duration, print_table, side_by_side, times
from benchmarks.workloads import blobs, photographs, tables

_README = Path(__file__).parent.parent / "README.md"
_SCRIPT = "import numpy as np\npixels = np.load('pixels.npy')\n"
_SCRIPTS = {
    US: _SCRIPT + "from swiftcluster import ClusterModel\nClusterModel(pixels, 8).run(0)",
    "scikit-learn": _SCRIPT + "from sklearn.cluster import KMeans\nKMeans(8).fit(pixels)",
}


def _examples() -> Iterator[tuple[str, list[str]]]:
    page = _README.read_text("utf-8")
    yield "the README's Python", ["-c", re.findall(r"(?s)```python\n(.*?)```", page)[0]]
    for line in re.findall(r"(?m)^swiftcluster .*", page):
        yield f"the README's `{line.split()[1]}`", ["-m", *line.split()]
    yield "a script on the peony", ["-c", _SCRIPTS[US]]


def _write_inputs(scratch: Path, folder: Path | None) -> None:
    np.save(scratch / "pixels.npy", next(tables(folder, quick=False, small=True)).data)
    Image.fromarray(photographs(folder)[0]).save(scratch / "photo.jpg")
    customers = pd.DataFrame(blobs(5000, 8, 5, 0.6, "float64")).add_prefix("measure_")
    customers.iloc[::50, 2] = np.nan  # Gaps take kernels of their own.
    customers.to_csv(scratch / "customers.csv", index=False)


def run(folder: Path | None, quick: bool) -> None:
    def python(arguments: list[str], cache: str) -> float:
        variables = os.environ | {"SWIFTCLUSTER_CACHE_DIR": str(Path(scratch, cache))}
        start, command = time.perf_counter(), [sys.executable, *arguments]
        subprocess.run(command, cwd=scratch, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as scratch:
        _write_inputs(Path(scratch), folder)
        rows = (
            [name, *(duration(python(arguments, f"cache-{at}")) for _ in range(2))]
            for at, (name, arguments) in enumerate(_examples())
        )
        print_table("The first run ever, and the second", ["", "first", "second"], rows)
        jobs = {name: lambda name=name: python(["-c", _SCRIPTS[name]], "warm") for name in _SCRIPTS}
        ours, theirs = (timing.seconds for timing in side_by_side(jobs, 4).values())
    row = [duration(ours), duration(theirs), times(theirs / ours)]
    print_table("A warm script on the peony", [*_SCRIPTS, "ratio"], [row])
