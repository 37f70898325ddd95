"""Which format a file's name stands for."""

from pathlib import PurePath
from typing import NamedTuple

STANDARD_STREAM = "-"

_KINDS = {
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".npy": "npy",
}
SUPPORTED = ".csv, .tsv, .jsonl (each also as .gz), .parquet, .xlsx or .npy"


class Format(NamedTuple):
    kind: str | None  # None for an ending that is not known.
    gzipped: bool


def format_of(path: str) -> Format:
    """
    >>> format_of("Sales.TSV.gz")
    Format(kind='tsv', gzipped=True)
    """
    if path == STANDARD_STREAM:
        return Format("csv", False)
    name = path.lower()
    return Format(_KINDS.get(PurePath(name.removesuffix(".gz")).suffix), name.endswith(".gz"))
