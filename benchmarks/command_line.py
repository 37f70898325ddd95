"""The whole `swiftcluster fit` process, beside the same job as a pandas and scikit-learn script."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.timing import duration, print_table, side_by_side, times

# The shortest script that gives the same summary and the same output file.
_SCRIPT = """
import json, sys
import numpy as np, pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

path, groups, columns, output, dialect = json.loads(sys.argv[1])
table = pd.read_csv(path, **dialect)
rows = table[columns or table.columns].dropna()
scaled = StandardScaler().fit_transform(rows)
model = KMeans(groups, random_state=0).fit(scaled)
print(rows.groupby(model.labels_).mean(), np.bincount(model.labels_), file=sys.stderr)
if output:
    table.loc[rows.index, "group"] = model.labels_
    offsets = scaled - model.cluster_centers_[model.labels_]
    table.loc[rows.index, "distance"] = np.linalg.norm(offsets, axis=1)
    table.to_csv(output, index=False, **dialect)
print(json.dumps({"inertia": model.inertia_}))
"""
_COMMAND = [sys.executable, "-m", "swiftcluster"]
_MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
_EUROPEAN = {"sep": ";", "decimal": ","}


class Job(NamedTuple):
    name: str
    path: Path
    groups: int
    writes: bool = True
    columns: list[str] | None = None
    dialect: dict[str, str] | None = None


def _generated(path: Path, rows: int, columns: int, dialect: dict[str, str] | None = None) -> Path:
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    centers = random.normal(size=(8, columns)) * 3
    values = centers[random.integers(8, size=rows)] + random.normal(size=(rows, columns))
    frame = pd.DataFrame((values * 10 + 100).round(2)).add_prefix("measure_")
    pyarrow.csv.write_csv(pa.table(frame), path)
    if dialect:
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
    return path


def jobs(folder: Path | None, quick: bool, scratch: Path) -> Iterator[Job]:
    if folder and (penguins := folder / "tables" / "penguins.csv").exists():
        yield Job("penguins", penguins, 3, columns=_MEASUREMENTS)
    else:
        yield Job("344 x 4", _generated(scratch / "small.csv", 344, 4), 3)
    rows = 100_000 if quick else 2_000_000
    large = _generated(scratch / "large.csv", rows, 12)
    yield Job(f"{rows:,} x 12", large, 8)
    yield Job(f"{rows:,} x 12, without -o", large, 8, writes=False)
    european = _generated(scratch / "european.csv", rows // 4, 12, _EUROPEAN)
    yield Job(f"{rows // 4:,} x 12, decimal commas", european, 8, dialect=_EUROPEAN)


def _output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def compare(job: Job, scratch: Path) -> list[str]:
    output = str(scratch / "grouped.csv") if job.writes else None
    ours = [*_COMMAND, "fit", str(job.path), "-k", str(job.groups), "--json"]
    ours += ["-o", output] if output else []
    ours += ["--columns", ",".join(job.columns)] if job.columns else []
    settings = json.dumps([str(job.path), job.groups, job.columns, output, job.dialect or {}])
    commands = {"swiftcluster": ours, "script": [sys.executable, "-c", _SCRIPT, settings]}
    timings = side_by_side({name: partial(_output_of, each) for name, each in commands.items()}, 3)
    us, them = timings["swiftcluster"], timings["script"]
    inertia = json.loads(us.result)["inertia"] / json.loads(them.result)["inertia"]
    speed = times(them.seconds / us.seconds)
    return [job.name, duration(us.seconds), duration(them.seconds), speed, f"{inertia:.3f}"]


def run(folder: Path | None, quick: bool) -> None:
    with tempfile.TemporaryDirectory() as name:
        print_table(
            "The command line: a whole process that reads a CSV, clusters it and writes it back",
            ["table", "swiftcluster", "pandas and scikit-learn", "speed", "inertia, ours / theirs"],
            (compare(job, Path(name)) for job in jobs(folder, quick, Path(name))),
        )
    helping = side_by_side({"swiftcluster": partial(_output_of, [*_COMMAND, "--help"])})
    print(f"\n`swiftcluster --help` takes {duration(helping['swiftcluster'].seconds)}.")
