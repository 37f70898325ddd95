"""CSV and its relatives, parsed by Arrow. Every cell is read as text, so that none is changed."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from swiftcluster.formats.arrow_columns import holds
from swiftcluster.formats.batch import Batch, ReadOptions, unnamed
from swiftcluster.formats.cleaning.spelling import spelling
from swiftcluster.formats.cleaning.titles import HEAD_ROWS, find_start, usual_width
from swiftcluster.formats.limits import check_shape
from swiftcluster.formats.text import TextReader, line_ends
from swiftcluster.sources.budget import Budget
from swiftcluster.wording import counted

_DELIMITERS = "\t;|,"  # A tie goes to the first: commas also occur within names and numbers.
_BLOCK_BYTES, _HEAD_BYTES, _FEWEST_LINES = 1 << 22, 1 << 20, 4
_LINE_END = re.compile(rb"\r\n?|\n")
_QUOTED = rb'"(?:[^"]++|"")*+"?'
_SPACING = re.compile(rb"(%s)|((?<![^\r\n])[ \t]++|[ \t]++(?![^\r\n]))|[ \t]{2,}|\t" % _QUOTED)


def read_delimited(
    stream: Any, source: str, options: ReadOptions, budget: Budget
) -> Iterator[Batch]:
    """The top of the file settles the delimiter and the header."""
    reader = TextReader(stream, source, options.encoding, budget.text)
    text, skipped, delimiter = reader.read(), options.skip_rows or 0, options.delimiter
    if b"\0" in text[:16]:
        raise ValueError(f"{source} does not look like text; if it is, name its --encoding")
    hint = re.match(rb'"?sep=([ -~\t])"?[\r\n]', text)  # Excel's way to name the delimiter.
    if hint and options.skip_rows is None:
        delimiter = delimiter or hint[1].decode()
        text = text[hint.end() - 1 :]  # The line stays, blank, so that lines keep their numbers.
    delimiter = delimiter or _find_delimiter(text[_after(text, skipped) :] if skipped else text)
    text = _unpadded(text, delimiter)
    records = _head(text, delimiter, skipped)
    check_shape(source, 0, max((width for width, _ in records), default=0), budget)
    start = find_start(_cells(records, delimiter), options, source)
    above = sum(1 + len(_LINE_END.findall(line)) for _, line in records[: start.first_data_row])
    headers, notes, offset = start.headers or unnamed(start.width), start.notes, _after(text, above)
    while True:
        columns, unfinished = _rows(text, offset, delimiter, start.width, reader)
        reader.put_back(unfinished)
        yield Batch(
            source,
            headers,
            columns,
            named=start.headers is not None,
            notes=notes,
            untyped=True,
            delimiter=delimiter,
            encoding=reader.encoding,
        )
        if reader.at_end:
            return
        text = _unpadded(reader.read(until=b'"' * bool(unfinished)), delimiter)
        notes, offset = [], 0


def _parse(
    text: Any,
    delimiter: str,
    width: int,
    other: Callable[[Any], str],
    blank: bool = True,
    **how: Any,
) -> Any:
    """The records that have `width` fields. The rest go to `other`."""
    names = unnamed(width)
    if not len(text):
        return pa.table([pa.array([], pa.string())] * width, names)
    multiline = how.pop("multiline", True)
    return pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(
            column_names=names, **{"block_size": len(text) + 1, "use_threads": False} | how
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=multiline,
            ignore_empty_lines=not blank,
            invalid_row_handler=other,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )


def _after(text: bytes, lines: int) -> int:
    """Where so many lines end."""
    last = (
        next(itertools.islice(_LINE_END.finditer(text), lines - 1, None), None) if lines else None
    )
    return last.end() if last else len(text) * bool(lines)


def _unpadded(text: bytes, delimiter: str) -> bytes:
    """Without spacing that only aligns cells: Arrow knows no runs, nor quotes after a space."""
    if delimiter == " ":
        return _SPACING.sub(lambda found: found[1] or (b"" if found[2] else b" "), text)
    if b'"' not in text or f'{delimiter} "'.encode() not in text:
        return text
    return re.sub(
        rb"(?<![^\r\n%s]) *+(%s)" % (re.escape(delimiter.encode()), _QUOTED), rb"\1", text
    )


def _head(text: bytes, delimiter: str, skipped: int = 0) -> list[tuple[int, bytes]]:
    """The first records, each with its number of fields."""
    end = _after(text, skipped + HEAD_ROWS * (1 + 4 * (b'"' in text[:_HEAD_BYTES])))
    if end > _HEAD_BYTES:
        end = min(
            end, max(text.rfind(b"\n", 0, _HEAD_BYTES) + 1, _after(text, skipped + _FEWEST_LINES))
        )
    wide: dict[int, tuple[int, bytes]] = {}

    def note(row: Any) -> str:
        wide[row.number - 1] = row.actual_columns, row.text.encode()
        return "skip"

    single = _parse(text[:end], delimiter, 1, note)[0].to_pylist()
    count, cells = len(single) + len(wide), iter(single)
    records = [wide.get(at) or (1, _requoted(next(cells))) for at in range(count)]
    cut_short = end < len(text) and count > 1  # Perhaps within a cell.
    return records[: min(skipped + HEAD_ROWS, count - cut_short)]


def _requoted(cell: str) -> bytes:
    return b'"%s"' % cell.encode().replace(b'"', b'""')


def _cells(records: list[tuple[int, bytes]], delimiter: str) -> list[list[str]]:
    rows = {}
    for width in {width for width, _ in records}:
        text = b"\n".join(line for each, line in records if each == width) + b"\n"
        columns = _parse(text, delimiter, width, lambda _: "skip").columns
        rows[width] = zip(*(column.to_pylist() for column in columns), strict=True)
    return [list(next(rows[width], [""])) for width, _ in records]


def _find_delimiter(text: bytes) -> str:
    """The one that splits the most rows into equally many fields."""
    start = text[: min(_after(text, HEAD_ROWS), max(_HEAD_BYTES, _after(text, _FEWEST_LINES)))]

    def agreement(delimiter: str) -> int:
        if delimiter != " " and delimiter.encode() not in start:
            return 0
        records, nothing = (
            _head(_unpadded(start, delimiter), delimiter),
            f'{delimiter} \t"'.encode(),
        )
        width, rows = usual_width([width for width, line in records if line.strip(nothing)])
        return rows if width > 1 else 0

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] and best != "\t":
        return best
    # Spaces separate fields only in a table of numbers, and not where they may mark thousands.
    lines = [line for line in start.decode(errors="ignore").splitlines() if line.strip()][1:]
    numeric = all(spelling(piece) for line in lines[-5:] for piece in line.split(None, 300)[:300])
    if (
        numeric
        and not all(map(spelling, lines))
        and (not scores[best] or agreement(" ") > scores[best])
    ):
        uneven = len({len(line.split()) for line in lines[len(lines) // 2 :]}) > 1
        return best if scores[best] and uneven else " "
    return best if scores[best] else ","


def _rows(
    text: bytes, offset: int, delimiter: str, width: int, reader: TextReader
) -> tuple[list[Any], bytes]:
    """The columns of the whole records from `offset` on. With them, any unfinished one."""

    def refuse(record: bytes, cause: str) -> ValueError:
        whole = rb"(?<![^\r\n])%s(?![^\r\n])" % re.escape(record[:2000])
        found = re.compile(whole).search(text, offset)
        place = found.start() if found else max(0, text.find(record, offset))
        line = reader.lines + line_ends(text[:place]) + 1
        return ValueError(f"{reader.source}: line {line} {cause}")

    # Whether or not a quote is open, this ends a record that has too many fields. Arrow then hands
    # that record over, which tells what was left unfinished.
    probe, has_quotes = f'\x01"{delimiter * width}', b'"' in text
    ending = b"\n" * (not text.endswith((b"\n", b"\r"))) + probe.encode()
    body = pa.py_buffer(text + ending if has_quotes else text)[offset:]
    unfinished, wrong = [b""], []

    def other(row: Any) -> str:
        if row.text.endswith(probe):
            unfinished[0] = row.text.removesuffix(probe).encode()
        elif row.text.strip(f'{delimiter} \t"'):
            wrong.append(row)
            return "error"
        return "skip"

    size = min(_BLOCK_BYTES, max(_HEAD_BYTES // 4, len(body) // 8))
    # Arrow drops the LF of a CRLF that lies across the edge of a block.
    while any(text[at - 1 : at + 1] == b"\r\n" for at in range(offset + size, len(text), size)):
        size += 1
    try:
        fast = {"block_size": size, "use_threads": len(body) > size, "multiline": has_quotes}
        table = _parse(body, delimiter, width, other, width == 1, **fast)
    except pa.ArrowInvalid:  # A record longer than a block; or a wrong one, perhaps not the first.
        wrong.clear()
        try:
            table = _parse(body, delimiter, width, other, width == 1)
        except pa.ArrowInvalid as error:
            if not wrong:
                raise ValueError(f"{reader.source} is not a readable table ({error})") from None
            fields = counted(wrong[0].actual_columns, "field")
            cause = f"has {fields}, but the table has {counted(width, 'column')}"
            raise refuse(wrong[0].text.encode(), f"{cause}; mend or remove that line") from None
    swallowed = _swallowed(table.columns, text) if has_quotes else None
    if swallowed or (unfinished[0] and reader.at_end):
        cause = "opens a quote that is not closed where its cell ends; mend that line"
        raise refuse(swallowed or unfinished[0].rstrip(b"\r\n"), cause)
    return table.columns, unfinished[0]


def _swallowed(columns: list[Any], text: bytes) -> bytes | None:
    """The start of a cell whose stray quote took in the lines down to the next quote, if any.

    A cell of several lines that was quoted properly stands in the text just as it would be written.
    """
    for column in (column for column in columns if holds(column, b"\r\n")):
        place = 0
        for cell in column.filter(pc.match_substring_regex(column, "[\r\n]")).to_pylist():
            if (place := text.find(_requoted(cell), place)) < 0:
                return _requoted(cell.splitlines()[0])[:-1]
    return None
