"""Whole `swiftcluster` processes, beside the same jobs as scripts on scikit-learn."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.timing import duration, print_table, side_by_side, times

_COMMAND = [sys.executable, "-m", "swiftcluster"]
_SCRIPT = [sys.executable, str(Path(__file__).with_name("table_script.py"))]
_MEASUREMENTS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]
_FORMATS = ["csv", "csv.gz", "jsonl", "parquet", "xlsx", "npy"]
_SMALL, _GROUPS = 700, 6


class Job(NamedTuple):
    path: Path
    groups: int | str = _GROUPS  # Or "auto", or "predict" for the last fit's.
    writes: bool = True
    library: str = "polars"
    report: bool = False
    columns: list[str] | None = None
    european: bool = False


def _generated(path: Path, rows: int, columns: int = 9, named: bool = True) -> Path:
    """Skewed groups of unequal size; but for an array, beside a column of names."""
    random = np.random.default_rng(rows)
    centers = random.normal(size=(_GROUPS, columns))
    groups = random.choice(_GROUPS, rows, p=random.dirichlet([5] * _GROUPS))
    values = (np.exp(centers[groups] / 2 + random.normal(size=(rows, columns)) / 6) * 80).round(2)
    frame = pl.DataFrame(values, [f"measure_{place}" for place in range(columns)])
    frame = frame.with_columns(name=pl.format("shop {}", pl.int_range(rows))) if named else frame
    writers = {
        ".csv": frame.write_csv,
        ".gz": partial(frame.write_csv, compression="gzip", compression_level=1),
        ".jsonl": frame.write_ndjson,
        ".parquet": frame.write_parquet,
        ".xlsx": frame.write_excel,
        ".npy": lambda path: np.save(path, values),
    }
    writers[path.suffix](path)
    return path


def _output_of(command: list[str]) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _commands(job: Job) -> dict[str, list[str]]:
    folder = job.path.parent
    output = str(folder / f"out{''.join(job.path.suffixes)}") if job.writes else None
    model, report = str(folder / "model"), str(folder / "report.html") if job.report else None
    if job.groups == "predict":
        ours = ["predict", model, str(job.path)]
    else:
        ours = ["fit", str(job.path), "-k", str(job.groups), "--model", model]
    options = {"-o": output, "--report": report, "--columns": ",".join(job.columns or ())}
    ours += [word for pair in options.items() if pair[1] for word in pair]
    settings = job._asdict() | {"path": str(job.path), "model": model}
    settings |= {"output": output, "report": report}
    return {
        "swiftcluster": [*_COMMAND, *ours, "--json"],
        **{
            str(step): [*_SCRIPT, json.dumps(settings | {"groups": step})]
            for step in [job.groups] + ["by hand"] * (job.groups == "predict")
        },
    }


def compare(job: Job) -> list[str]:
    """Our time; each script's, with our speed; and for a fit, our inertia over the script's."""
    jobs = {name: partial(_output_of, command) for name, command in _commands(job).items()}
    us, *others = side_by_side(jobs, rounds=1).values()
    cells = [duration(us.seconds)]
    cells += [
        f"{duration(each.seconds)}, **{times(each.seconds / us.seconds)}**" for each in others
    ]
    if job.groups == "predict":
        return cells
    ours, theirs = (json.loads(each.result) for each in (us, *others))
    if len(ours["sizes"]) != len(theirs["sizes"]):
        return [*cells, f"k = {len(ours['sizes'])} / {len(theirs['sizes'])}"]
    return [*cells, f"{ours['inertia'] / theirs['inertia']:.3f}"]


def _format_rows(scratch: Path, large: int) -> Iterator[list[str]]:
    for ending in _FORMATS:
        small = [] if ending == "csv.gz" else [_SMALL]  # It would be the plain file's row again.
        for rows in *small, large // 20 if ending == "xlsx" else large:
            path = _generated(scratch / f"in.{ending}", rows)
            yield [ending, f"{rows:,}", *compare(Job(path)), *compare(Job(path, "predict"))]


def _other_jobs(folder: Path | None, scratch: Path, large: int) -> Iterator[tuple[str, Job]]:
    path = scratch / "in.csv"
    if folder and (penguins := folder / "tables" / "penguins.csv").exists():
        path.write_bytes(penguins.read_bytes())
        yield "penguins, `-o`", Job(path, 3, library="pandas", columns=_MEASUREMENTS)
    for rows in _SMALL, large // 4:
        _generated(path, rows)
        yield f"{rows:,} x 9, `-k auto`", Job(path, "auto", writes=False)
        yield f"{rows:,} x 9, `--report`", Job(path, writes=False, report=True)
    pl.read_csv(path).write_csv(path, separator=";", decimal_comma=True)
    yield f"{large // 4:,} x 9, decimal commas, `-o`", Job(path, european=True)
    _generated(path, rows := 5 * large, 12, named=False)
    yield f"{rows:,} x 12", Job(path, writes=False)
    yield f"{rows:,} x 12, `-o`", Job(path)
    yield f"{rows:,} x 12, `-o`", Job(path, library="pandas")


def run(folder: Path | None, quick: bool) -> None:
    large, figures = 20_000 if quick else 400_000, ["script, our speed", "inertia, ours / theirs"]
    with tempfile.TemporaryDirectory() as name:
        print_table(
            "The command line with `-o`, on 9 columns, beside a Polars and scikit-learn script",
            [
                "format",
                "rows",
                "fit",
                *figures,
                "predict",
                figures[0],
                "with NumPy for scikit-learn",
            ],
            _format_rows(Path(name), large),
        )
        print_table(
            "The command line: other fits of a CSV",
            ["job", "script reads with", "swiftcluster", *figures],
            (
                [title, job.library, *compare(job)]
                for title, job in _other_jobs(folder, Path(name), large)
            ),
        )
    helping = side_by_side({"swiftcluster": partial(_output_of, [*_COMMAND, "--help"])})
    print(f"\n`swiftcluster --help` takes {duration(helping['swiftcluster'].seconds)}.")
