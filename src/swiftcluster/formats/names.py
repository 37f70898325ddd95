"""Which format a file's name, or its first bytes, stand for."""

import re
from pathlib import PurePath
from typing import NamedTuple

STANDARD_STREAM = "-"

_KINDS = {
    **dict.fromkeys([".csv", ".txt"], "csv"),
    **dict.fromkeys([".tsv", ".tab"], "tsv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **{f".{kind}": kind for kind in ("json", "xlsx", "npy", "npz", "safetensors")},
}
_SIGNATURES = {
    rb"PAR1": "parquet",
    rb"ARROW1|\xff\xff\xff\xff": "arrow",
    rb"\x93NUMPY": "npy",
    rb'.{4}\0{4}\{"': "safetensors",
    rb"PK\x03\x04.{26}model\.json": "a saved model",
    rb"PK\x03\x04.{26}[^\0]*?\.npy": "npz",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "xlsx",
    rb"\x89HDF": "an HDF5 file (the library takes an open h5py data set)",
    rb"SQLite format": "an SQLite database",
    rb"%PDF-": "a PDF document",
    rb"\x80[\x02-\x05]": "a pickle",
    rb"(?:\s|%[^\n]*+)*+@(?i:relation)\s": "an ARFF file",
    rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[{[])': "json",
}
READABLE = (
    ".csv, .tsv, .jsonl, .json, .parquet, .arrow, .xlsx, .npy, .npz and .safetensors, "
    "each also as .gz"
)
WRITABLE = ".csv, .tsv, .jsonl (each also as .gz), .parquet, .xlsx, .npy or .geojson"


class Format(NamedTuple):
    kind: str | None  # None for an ending that is not known.
    gzipped: bool


def format_of(path: str) -> Format:
    """
    >>> format_of("Sales.TSV.gz")
    Format(kind='tsv', gzipped=True)
    """
    name = path.lower()
    return Format(_KINDS.get(PurePath(name.removesuffix(".gz")).suffix), name.endswith(".gz"))


def kind_of(name: str, start: bytes) -> str | None:
    """The format that a file's name gives, or else its first bytes. None stands for any text."""
    shown = next((kind for mark, kind in _SIGNATURES.items() if re.match(mark, start, re.S)), None)
    if shown and shown not in _KINDS.values():
        raise ValueError(
            f"{name} is {shown}, which is not read as a table; the formats are {READABLE}"
        )
    return format_of(name).kind or shown
