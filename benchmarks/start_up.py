"""Whole processes from an installed wheel, each with an empty home folder."""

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

import swiftcluster
from benchmarks.peers import US
from benchmarks.timing import duration, print_table, side_by_side, times
from benchmarks.workloads import blobs, photographs, tables
from swiftcluster.compiler import target

_PROJECT = Path(__file__).parent.parent
_SCRIPT = "import numpy as np\npixels = np.load('pixels.npy')\n"
_SCRIPTS = {
    US: _SCRIPT + "from swiftcluster import ClusterModel\nClusterModel(pixels, 8).run(0)",
    "scikit-learn": _SCRIPT + "from sklearn.cluster import KMeans\nKMeans(8).fit(pixels)",
    "NumPy alone": _SCRIPT,
}


def _examples() -> Iterator[tuple[str, list[str]]]:
    page = (_PROJECT / "README.md").read_text("utf-8")
    yield "a script on the peony", ["-c", _SCRIPTS[US]]
    yield "the README's Python", ["-c", re.findall(r"(?s)```python\n(.*?)```", page)[0]]
    for line in re.findall(r"(?m)^swiftcluster .*", page):
        yield f"the README's `{line.split()[1]}`", ["-m", *line.split()]


def _write_inputs(scratch: Path, folder: Path | None) -> None:
    np.save(scratch / "pixels.npy", next(tables(folder, quick=False, small=True)).data)
    Image.fromarray(photographs(folder)[0]).save(scratch / "photo.jpg")
    customers = pd.DataFrame(blobs(5000, 8, 5, 0.6, "float64")).add_prefix("measure_")
    customers.iloc[::50, 2] = np.nan
    customers.to_csv(scratch / "customers.csv", index=False)


def _installed(scratch: Path) -> Path:
    """A folder that holds the package with its libraries. A checkout takes a minute to build it."""
    if target.INSTALLED:
        return Path(swiftcluster.__file__).parent.parent
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*install, scratch / "site", _PROJECT], check=True)
    return scratch / "site"


def run(folder: Path | None, quick: bool) -> None:
    def python(arguments: list[str]) -> float:
        home = tempfile.mkdtemp(dir=scratch)
        variables = os.environ | {"PYTHONPATH": str(site), "HOME": home, "USERPROFILE": home}
        start, command = time.perf_counter(), [sys.executable, *arguments]
        subprocess.run(command, cwd=scratch, env=variables, check=True, capture_output=True)
        return time.perf_counter() - start

    with tempfile.TemporaryDirectory() as scratch:
        _write_inputs(Path(scratch), folder)
        site = _installed(Path(scratch))
        rows = ([name, *(duration(python(words)) for _ in range(2))] for name, words in _examples())
        print_table("The first run after installing, and the second", ["", "first", "second"], rows)
        jobs = {name: lambda name=name: python(["-c", _SCRIPTS[name]]) for name in _SCRIPTS}
        ours, theirs, least = (timing.seconds for timing in side_by_side(jobs, 6).values())
    row = [*map(duration, (ours, theirs, least)), times(theirs / ours)]
    print_table("A script on the peony", [*_SCRIPTS, "ratio"], [row])
