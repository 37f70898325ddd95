"""Writing an Excel workbook in which numbers are numbers and text stays text."""

import datetime
import decimal
import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import as_text, is_text
from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.spelling import spelling
from swiftcluster.formats.excel import ExcelError, ShownNumber
from swiftcluster.wording import quoted

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_CODE = r"^\s*(0\d+|\d{16,})\s*$"  # Padded with zeros, or with more digits than Excel keeps.
_DIGITS = str.maketrans("12345678", "9" * 8)
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_FORMULA_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_TOO_LONG = f"text of more than the {_LONGEST_TEXT:,} characters that an Excel cell holds"


def check_fits(batches: Sequence[Batch]) -> None:
    if (
        sum(each.count for each in batches) >= _MOST_ROWS
        or len(batches[0].names) + 2 > _MOST_COLUMNS
    ):
        raise ValueError(
            f"an Excel sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, too few for "
            "this table; write .csv or .parquet"
        )
    for batch in batches:
        for name, column in zip(batch.names, batch.stored, strict=False):
            if is_text(column) and (pc.max(pc.utf8_length(column)).as_py() or 0) > _LONGEST_TEXT:
                raise ValueError(f"column {quoted(name)} has {_TOO_LONG}; write another format")


def excel_cells(clean: CleanBatch, name: str) -> Sequence[Any]:
    """A column's values. A text file's column of numbers becomes numbers that look as they did."""
    cells, numbers = clean.batch.values(name), clean.numbers.get(name)
    if not clean.batch.delimiter or not numbers or numbers.doubt or clean.is_label(name):
        return cells
    if pc.any(pc.match_substring_regex(clean.batch.columns[name], _CODE)).as_py():
        return cells
    shown = list(cells)
    for row in np.flatnonzero(np.isfinite(numbers.values)).tolist():
        number, form = (
            float(numbers.values[row]),
            _form(cells[row].translate(_DIGITS), clean.decimal),
        )
        if form:
            shown[row] = cell = ShownNumber(cells[row])
            cell.number, cell.form = float(f"{number / 100:.15g}") if "%" in form else number, form
        else:
            shown[row] = number
    return shown


@functools.lru_cache(4096)
def _form(cell: str, mark: str) -> str | None:
    """The number format that shows a cell as it was typed, unless Excel's general one does.

    >>> _form("10.50", "."), _form("($1,200)", "."), _form("2,5 %", ","), _form("-2.5", ".")
    ('0.00', '"$"#,##0;("$"#,##0)', '0.0" "%', None)
    """
    found = spelling(cell)
    if not found or "e" in (digits := cell[found.start : found.stop]).lower():
        return None
    whole, _, fraction = digits.partition(mark if mark in found.marks else found.marks)
    before, after = (
        re.sub(r"[^%]+", r'"\g<0>"', re.sub(r"[-+()\u2212\u2013\u2014]", "", part))
        for part in (cell[: found.start].lstrip(), cell[found.stop :].rstrip())
    )
    grouped, bracketed = bool(whole) and not whole.isdecimal(), "(" in cell
    if not (before or after or grouped or bracketed or fraction.endswith("0")):
        return None
    form = f"{before}{'#,##' * grouped}0{'.' * bool(fraction)}{'0' * len(fraction)}{after}"
    return f"{form};({form})" if bracketed else form


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, decimal.Decimal):
        return len(value.as_tuple().digits) <= _MOST_DIGITS
    return isinstance(value, int) and abs(value) < 10**_MOST_DIGITS


def _is_date(value: Any) -> bool:
    """Excel knows neither time zones nor the years before 1900."""
    known = getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    return type(value) in _DATE_FORMATS and known


def write_workbook(
    headers: list[str],
    rows: Iterable[Sequence[Any]],
    stream: IO[bytes],
    summary: Callable[[], dict[str, list[Any]]] | None = None,
) -> Iterator[int]:
    """Yields the number of rows written as it goes. `summary` gives a second sheet's columns."""
    import tempfile

    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        yield from _write_sheet(book, None, headers, rows, list(map(len, headers)))
        if summary:
            columns = summary()
            widths = [
                max(len(text) for text in [name, *cells] if type(text) is str)
                for name, cells in columns.items()
            ]
            lines = zip(*columns.values(), strict=True)
            list(_write_sheet(book, "Summary", list(columns), lines, widths))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None


def _write_sheet(
    book: Any,
    title: str | None,
    headers: list[str],
    rows: Iterable[Sequence[Any]],
    widths: list[int],
) -> Iterator[int]:
    sheet, bold = book.add_worksheet(title), book.add_format({"bold": True})
    styled = functools.cache(lambda form: book.add_format({"num_format": form}))
    sheet.freeze_panes(1, 0)

    def write_text(row: int, column: int, text: str, *style: Any) -> None:
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"row {row} has {_TOO_LONG}; write another format")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the file as markup.
            sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *style)
        else:
            sheet.write_string(row, column, text, *style)

    for column, header in enumerate(headers):
        sheet.set_column(column, column, min(60, max(12, widths[column] + 2)))
        write_text(0, column, header, bold)
    for row, values in enumerate(rows, 1):
        for column, value in enumerate(values):
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif _is_number(value):
                sheet.write_number(row, column, value)
            elif _is_date(value):
                sheet.write_datetime(row, column, value, styled(_DATE_FORMATS[type(value)]))
            elif type(value) is ShownNumber:
                sheet.write_number(row, column, value.number, styled(value.form))
            elif type(value) is ExcelError and value in _FORMULA_ERRORS:
                sheet.write_formula(row, column, value, None, value)
            elif value == value and (text := as_text(value)):
                write_text(row, column, text)
        yield row
