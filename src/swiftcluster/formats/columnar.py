"""Parquet and Arrow IPC."""

import itertools
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from swiftcluster.formats.arrow_columns import decoded_bytes
from swiftcluster.formats.batch import Batch, ReadOptions
from swiftcluster.formats.limits import check_shape
from swiftcluster.sources.budget import Budget


def read_parquet(stream: Any, source: str, _: ReadOptions, budget: Budget) -> Iterator[Batch]:
    """Repeated text is read as a dictionary, since the footer does not give its decoded size."""
    from pyarrow.parquet import ParquetFile

    try:
        footer = (file := ParquetFile(stream)).metadata
        check_shape(source, 0, footer.num_columns, budget)
        schema, row_bytes, repeated = file.schema_arrow, 1, set()
        how = {"metadata": footer, "pre_buffer": False, "buffer_size": 1 << 16}
        for at, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
            chunks = list(map(group.column, range(group.num_columns)))
            size = sum(max(each.total_uncompressed_size, 8 * each.num_values) for each in chunks)
            row_bytes = max(row_bytes, size // max(1, group.num_rows))
            texts = [each for each in chunks if each.physical_type == "BYTE_ARRAY"]
            own = {each.path_in_schema for each in texts if each.has_dictionary_page}
            repeated |= own & set(schema.names)
            if own - repeated or any("DELTA_BYTE_ARRAY" in each.encodings for each in texts):
                # Nested or prefixed text cannot be read so, and its first rows have to tell.
                for top in itertools.islice(ParquetFile(stream, **how).iter_batches(16, [at]), 1):
                    row_bytes = max(row_bytes, top.nbytes // len(top))
        file = ParquetFile(stream, read_dictionary=repeated, **how)
        yield from arrow_batches(schema.empty_table(), source, budget.text)
        for batch in file.iter_batches(max(1, budget.text // row_bytes)):
            yield from arrow_batches(pa.table(batch), source, budget.text, schema)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is not a readable Parquet file ({error})") from None


def read_ipc(stream: Any, source: str, _: ReadOptions, budget: Budget) -> Iterator[Batch]:
    """Arrow's file format, which is also Feather, or its stream format."""
    is_file = stream.read(6) == b"ARROW1"
    stream.seek(0)
    try:
        reader = pa.ipc.open_file(stream) if is_file else pa.ipc.open_stream(stream)
        check_shape(source, 0, len(reader.schema), budget)
        yield from arrow_batches(reader.schema.empty_table(), source, budget.text)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            budget.require(2 * batch.nbytes, f"a record batch of {source}")
            yield from arrow_batches(pa.table(batch), source, budget.text)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is not a readable Arrow file ({error})") from None


def arrow_batches(table: Any, source: str, size: int, schema: Any = None) -> Iterator[Batch]:
    """An Arrow table, halved until each batch decodes to about `size`, in the types of `schema`."""
    if not table.num_columns:
        raise ValueError(f"{source} is empty")
    if len(table) > 1 and decoded_bytes(table.columns) > 2 * size:
        yield from arrow_batches(table[: len(table) // 2], source, size, schema)
        yield from arrow_batches(table[len(table) // 2 :], source, size, schema)
        return
    schema = schema or table.schema
    kinds = (pa.large_string() if kind == pa.string_view() else kind for kind in schema.types)
    columns = [
        c if c.type == kind else c.cast(kind) for c, kind in zip(table.columns, kinds, strict=True)
    ]
    yield Batch(source, table.column_names, columns, metadata=schema.metadata)
