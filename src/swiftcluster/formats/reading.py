"""From files to batches that all have the same columns."""

import contextlib
import dataclasses
import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_text
from swiftcluster.formats.batch import Batch, ReadOptions
from swiftcluster.formats.files import InputFile, copied
from swiftcluster.formats.names import READABLE, STANDARD_STREAM, kind_of
from swiftcluster.sources.budget import Budget
from swiftcluster.wording import listed, quoted

_GZIP, _START_BYTES = b"\x1f\x8b", 1 << 14
# Each is imported only when it is needed.
_READERS: dict[Any, tuple[str, str]] = {
    **dict.fromkeys([None, "csv", "tsv"], ("delimited", "read_delimited")),
    **dict.fromkeys(["json", "jsonl"], ("json_records", "read_json")),
    **{kind: ("tensors", f"read_{kind}") for kind in ("npy", "npz", "safetensors")},
    "parquet": ("columnar", "read_parquet"),
    "arrow": ("columnar", "read_ipc"),
    "xlsx": ("excel", "read_workbook"),
}
_SEEKING = "parquet", "arrow", "npz", "safetensors"


def read_file(file: InputFile, options: ReadOptions, budget: Budget) -> Iterator[Batch]:
    """At least one batch, each of about `budget.text` bytes once decoded."""
    source, kind, gzipped, count = file.name, "", False, 0
    try:
        with contextlib.ExitStack() as stack:
            stream = stack.enter_context(file.open(budget.scratch))
            if gzipped := (start := stream.read(_START_BYTES)).startswith(_GZIP):
                stream.seek(0)
                with pa.CompressedInputStream(stream, "gzip") as unzipped:
                    start = unzipped.read(_START_BYTES)
                stream = stack.enter_context(file.open(budget.scratch))
            stream.seek(0)
            module, function = _READERS[kind := kind_of(source, start)]  # type: ignore[assignment]
            if gzipped:
                stream = pa.CompressedInputStream(stream, "gzip")
                if kind in _SEEKING:
                    stream = stack.enter_context(copied(stream, budget.scratch))
            elif file.stamp and kind in ("parquet", "arrow"):  # Arrow's threads then need no lock.
                stream = stack.enter_context(pa.OSFile(str(file.stamp.path)))
            read = getattr(importlib.import_module(f"swiftcluster.formats.{module}"), function)
            for batch in read(stream, source, options, budget) if start else ():
                count += 1
                yield _without_repeated_headers(batch)
    except OSError as error:
        if gzipped and not error.errno:
            raise ValueError(f"{source} is a damaged gzip file ({error})") from None
        missing = isinstance(error, FileNotFoundError) and "No such file or directory"
        raise type(error)(f"cannot read {source}: {error.strerror or missing or error}") from None
    except ValueError as error:
        if kind is not None or file.path == STANDARD_STREAM:
            raise
        raise ValueError(f"{error} (it was read as CSV; the formats are {READABLE})") from None
    if not count:
        raise ValueError(f"{source} is empty")


def in_order_of(first: Batch, batch: Batch) -> Batch:
    """The batch, with its columns named and ordered like those of the first."""
    if batch.names == first.names:
        return batch
    lacking = [name for name in first.names if batch.find(name) is None]
    extra = [name for name in batch.names if first.find(name) is None]
    if extra and batch.source == first.source and not batch.in_memory:
        raise ValueError(
            f"{batch.source} first has the key {quoted(extra[0])} far down, and is too large to "
            "read at once; give that key on the first line too, or raise the memory limit"
        )
    if lacking or extra or len(batch.names) != len(first.names):
        which = "the batches" if batch.in_memory else f"{batch.source} and {first.source}"
        raise ValueError(
            f"{which} differ in the columns {listed(lacking + extra or batch.names)}; "
            f"{'batches' if batch.in_memory else 'files'} of one table need the same ones"
        )
    own = {name: batch.require(name) for name in first.names}
    return dataclasses.replace(
        batch,
        headers=first.headers,
        stored=[batch.columns[name] for name in own.values()],
        matrix=None,
        originals={new: batch.originals[old] for new, old in own.items() if old in batch.originals},
    )


def _without_repeated_headers(batch: Batch) -> Batch:
    """Files that were joined end to end, and printed reports, have their header more than once."""
    if not batch.named or not batch.untyped or batch.objects or not all(map(is_text, batch.stored)):
        return batch
    repeats = None
    for header, column in zip(batch.headers, batch.stored, strict=True):
        same = pc.equal(column, header)
        if repeats is None:
            same = pc.or_(same, pc.equal(column, f"\ufeff{header}"))
        repeats = (same if repeats is None else pc.and_(repeats, same)).fill_null(False)
        if not pc.any(repeats).as_py():
            return batch
    kept = pc.invert(repeats)
    rows = np.flatnonzero(kept.to_numpy()).tolist()
    return dataclasses.replace(
        batch,
        stored=[column.filter(kept) for column in batch.stored],
        originals={name: [own[row] for row in rows] for name, own in batch.originals.items()},
        repeats=batch.count - len(rows),
    )
