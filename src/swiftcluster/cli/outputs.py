"""The files that a command writes: all of them, whole, or none."""

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from swiftcluster.atomic import check_outputs, replacing, writing
from swiftcluster.data.table import Table
from swiftcluster.formats.limits import COLUMN_BYTES
from swiftcluster.formats.names import STANDARD_STREAM
from swiftcluster.formats.writing import Answered, Form, check_writable, write_table
from swiftcluster.wording import printable

_STANDARD_INPUT = 0


@contextlib.contextmanager
def drafts(outputs: Sequence[str | None], inputs: Sequence[str]) -> Iterator[dict[str, Path]]:
    """A draft for each output. They are made at once, so that a bad name stops no long work."""
    names = [name for name in outputs if name is not None and name != STANDARD_STREAM]
    check_outputs(names, (_STANDARD_INPUT if name == STANDARD_STREAM else name for name in inputs))
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(replacing(name)) for name in names}


def check_form(table: Table, form: Form | None) -> None:
    """Refuses, before any long work, a format that cannot hold the table."""
    if form and form.kind == "xlsx" and table.large:
        raise ValueError(
            "a workbook is made in memory, and the data is above the memory limit; write another "
            "format, or raise the limit"
        )
    if form and form.kind != "npy" and not form.groups_only:  # Even an array becomes columns.
        table.budget.require(COLUMN_BYTES * len(table.first.batch.names), "writing so many columns")
    if form:
        check_writable(table.held, form)


def write_rows(
    table: Table,
    grouped: Iterable[Answered],
    name: str,
    form: Form,
    drafted: dict[str, Path],
    clustering: Any = None,
) -> Iterator[int]:
    """Writes a table with its groups, and yields the rows done as it goes."""
    encodings = {each.batch.encoding if each.batch.delimiter else "utf-8" for each in table.held}
    if len(encodings - {None}) > 1:
        form = form._replace(encoding="utf-8-sig")
    if form.kind == "geojson":
        from swiftcluster.cli.places import features_of
        from swiftcluster.formats.geojson import write_features

        features = features_of(clustering)
        with writing(drafted[name], name) as stream:
            yield from write_features(grouped, stream, form, table.batches, *features)
    elif name != STANDARD_STREAM:
        with writing(drafted[name], name) as stream:
            yield from write_table(grouped, stream, form, table.batches)
    elif sys.stdout.isatty():
        yield from write_table(grouped, _Terminal(), form._replace(encoding="utf-8"), table.batches)
    else:
        yield from write_table(grouped, sys.stdout.buffer, form, table.batches)
    sys.stdout.flush()


class _Terminal:
    """Shows UTF-8 with its control characters spelled out, so that no cell can drive a terminal."""

    def write(self, text: Any) -> None:
        sys.stdout.write("\n".join(map(printable, str(text, "utf-8").split("\n"))))

    def writelines(self, texts: Iterable[Any]) -> None:
        for text in texts:
            self.write(text)
