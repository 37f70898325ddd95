"""Writing an Excel workbook in which text stays text."""

import datetime
import decimal
import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import pyarrow.compute as pc

from swiftcluster.tables.number_formats import Shown
from swiftcluster.tables.sheet import Sheet, is_text
from swiftcluster.tables.table import Table
from swiftcluster.tables.typed import ExcelError, as_text
from swiftcluster.wording import quoted

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT, _MOST_DIGITS = 1_048_576, 16_384, 32_767, 15
_PLAIN_NUMBER = re.compile(r"-?[1-9][0-9]*(\.[0-9]*[1-9]|\.0)?|-?0\.[0-9]*[1-9]|0|0\.0")
_DATE_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}
_FORMULA_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_TOO_LONG = f"text of more than the {_LONGEST_TEXT:,} characters that an Excel cell holds"


def check_fits(table: Table) -> None:
    if table.count + 1 > _MOST_ROWS or len(table.names) + 2 > _MOST_COLUMNS:
        raise ValueError(
            f"an Excel sheet holds {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns, too few for "
            "this table; write .csv or .parquet"
        )
    for sheet in table.sheets:
        for name, column in zip(sheet.names, sheet.stored, strict=False):
            if is_text(column) and (pc.max(pc.utf8_length(column)).as_py() or 0) > _LONGEST_TEXT:
                raise ValueError(f"column {quoted(name)} has {_TOO_LONG}; write another format")


def cells(sheet: Sheet, name: str, rows: slice) -> list[Any]:
    """A text file's cells, as numbers where that loses nothing: 1.5, but neither 1.50 nor 007."""
    return [
        float(cell) if len(cell) <= _MOST_DIGITS and _PLAIN_NUMBER.fullmatch(cell) else cell
        for cell in sheet.columns[name][rows].to_pylist()
    ]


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
    headers: list[str], rows: Iterable[Sequence[Any]], stream: IO[bytes]
) -> Iterator[int]:
    """Yields the number of rows written as it goes."""
    import tempfile

    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(
            stream, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        )
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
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
            sheet.set_column(column, column, min(40, max(12, len(header) + 2)))
            write_text(0, column, header, bold)
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values):
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif _is_number(value):
                    sheet.write_number(row, column, value)
                elif _is_date(value):
                    sheet.write_datetime(row, column, value, styled(_DATE_FORMATS[type(value)]))
                elif type(value) is Shown:
                    sheet.write_number(row, column, value.number, styled(value.form))
                elif type(value) is ExcelError and value in _FORMULA_ERRORS:
                    sheet.write_formula(row, column, value, None, value)
                elif value == value and (text := as_text(value)):
                    write_text(row, column, text)
            yield row
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
