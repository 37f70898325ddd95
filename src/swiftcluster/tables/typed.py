"""Cells that each have a type of their own, and the Excel workbooks that hold them."""

import datetime
import io
import json
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

from swiftcluster.tables.layout import HEAD_ROWS, find_layout
from swiftcluster.tables.number_formats import Shown, telling_formats
from swiftcluster.tables.sheet import ReadOptions, Sheet, is_vector, unnamed
from swiftcluster.tables.spelling import spelling
from swiftcluster.wording import listed, quoted

Grid = list[list[Any]]

_WHOLE_LIMIT = 1e15  # Excel keeps 15 digits.


class ExcelError(str):
    """A cell that holds an error, such as #N/A, and not just its name."""


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


def _column(values: Sequence[Any]) -> Any:
    """An Arrow column of the values' one type, or of text if they have several."""
    kinds = set(map(type, values)) - {type(None)}
    if (len(kinds) <= 1 and dict not in kinds) or kinds == {int, float}:
        try:
            column = pa.chunked_array([pa.array(values)])
            if list not in kinds or is_vector(column):
                return column
        except (pa.ArrowException, OverflowError):
            pass
    return pa.chunked_array([pa.array(map(as_text, values), pa.string())])


def sheet_of(source: str, headers: list[str], values: list[Sequence[Any]], **rest: Any) -> Sheet:
    return Sheet(source, headers, [_column(each) for each in values], originals=values, **rest)


def read_workbook(data: bytes, source: str, options: ReadOptions) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(
                f"{source} has no sheet {quoted(options.sheet)}; it has {listed(book.sheet_names)}"
            )
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = shown if options.sheet is None else [options.sheet]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        name, grid = _first_table(
            (sheet.name, sheet.to_python(skip_empty_area=False, preserve_errors=True))
            for sheet in sheets
        )
    except CalamineError as error:
        raise ValueError(f"{source} is not a readable Excel workbook ({error})") from None

    def cell(value: Any) -> Any:
        if type(value) is float:
            return int(value) if value.is_integer() and abs(value) < _WHOLE_LIMIT else value
        return (
            ExcelError(value.value) if type(value) is CellError else None if value == "" else value
        )

    rows = [list(map(cell, row)) for row in grid]
    top = rows[: (options.skip_rows or 0) + HEAD_ROWS]
    layout = find_layout([[as_text(value) or "" for value in row] for row in top], options, source)
    body, notes = rows[layout.first_data_row :], layout.notes
    if others := [other for other in book.sheet_names if other != name]:
        notes.append(f"Read the sheet {quoted(name)}, not {listed(others)} (see --sheet).")
    values: list[Sequence[Any]] = [[row[at] for row in body] for at in range(layout.width)]
    judged = range(layout.first_data_row, layout.first_data_row + HEAD_ROWS)
    for at, form in telling_formats(data, source, name, judged).items():
        values[at] = [Shown.of(v, form) if type(v) in (int, float) else v for v in values[at]]
    headers = layout.headers or unnamed(layout.width)
    return sheet_of(source, headers, values, named=layout.headers is not None, notes=notes)


def _first_table(grids: Iterable[tuple[str, Grid]]) -> tuple[str, Grid]:
    """Passes over cover sheets, which have hardly any numbers."""
    first: tuple[str, Grid] = "", []
    for name, grid in grids:
        numeric = (any(spelling(str(value)) for value in row) for row in grid[:HEAD_ROWS])
        if sum(numeric) > 1:
            return name, grid
        first = first if first[1] else (name, grid)
    return first
