"""Excel workbooks. Calamine reads the values; it tells nothing of formats or formulas."""

import collections
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Self

from swiftcluster.formats.arrow_columns import as_text
from swiftcluster.formats.batch import Batch, ReadOptions, batch_of_values, distinct_names, unnamed
from swiftcluster.formats.cleaning.spelling import spelling
from swiftcluster.formats.cleaning.titles import HEAD_ROWS, find_start
from swiftcluster.formats.limits import LARGEST_WORKBOOK
from swiftcluster.formats.names import READABLE
from swiftcluster.sources.budget import Budget
from swiftcluster.wording import listed, quoted

_WHOLE_LIMIT = 1e15  # Excel keeps 15 digits.
_CELL_BYTES, _GROWTH, _PIECE_BYTES = 32, 3, 1 << 22
_TELLING_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="(00+"|[^"]*%)')
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_PADDED = re.compile("00+")
_UNSAVED = "formulas with no saved values: open the workbook in a spreadsheet and save it"


class ExcelError(str):
    """A cell that holds an error, such as #N/A, and not just its name."""


class ShownNumber(str):
    """A cell as Excel shows it, 15% for 0.15 or 02100 for 2100, with its number and format."""

    number: float
    form: str

    @classmethod
    def of(cls, number: float, form: str) -> Self:
        """
        >>> ShownNumber.of(0.115, "0%"), ShownNumber.of(2100, "00000")
        ('11.5%', '02100')
        """
        padded = _PADDED.fullmatch(form)
        shown = cls(f"{number:0{len(form)}}" if padded else f"{100 * number:.15g}%")
        shown.number, shown.form = number, form
        return shown


def read_workbook(
    stream: Any, source: str, options: ReadOptions, budget: Budget
) -> Iterator[Batch]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    file, styled = io.BytesIO(stream.read()), False
    try:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                _check_size(archive, source, budget)
                styles = (name for name in archive.namelist() if name == "xl/styles.xml")
                styled = any(_TELLING_STYLE.search(archive.read(name)) for name in styles)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.getvalue()))
        if options.sheet is not None and options.sheet not in book.sheet_names:
            raise ValueError(
                f"{source} has no sheet {quoted(options.sheet)}; it has {listed(book.sheet_names)}"
            )
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        name, rows = _first_table(book, shown if options.sheet is None else [options.sheet])
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{source} is not a readable Excel workbook ({error}); the formats are {READABLE}"
        ) from None
    top = rows[: (options.skip_rows or 0) + HEAD_ROWS]
    start = find_start([[as_text(value) or "" for value in row] for row in top], options, source)
    body, notes = rows[start.first_data_row :], start.notes
    if others := [other for other in book.sheet_names if other != name]:
        notes.append(f"Read the sheet {quoted(name)}, not {listed(others)} (see --sheet).")
    values: list[Sequence[Any]] = [[row[at] for row in body] for at in range(start.width)]
    headers, faults = start.headers or unnamed(start.width), {}
    blank = [at for at, own in enumerate(values) if headers[at] and own.count(None) == len(own)]
    if styled or (blank and body and zipfile.is_zipfile(file)):  # The reader of these is slow.
        forms, formulas = _formats_and_formulas(file, source, name, start.first_data_row)
        for at in forms.keys() & range(start.width):
            values[at] = [
                ShownNumber.of(v, forms[at]) if type(v) in (int, float) else v for v in values[at]
            ]
        faults = {distinct_names(headers)[at]: _UNSAVED for at in blank if at in formulas}
    named = start.headers is not None
    yield batch_of_values(source, headers, values, named=named, notes=notes, faults=faults)


def _first_table(book: Any, names: list[str]) -> tuple[str, list[list[Any]]]:
    """A sheet's name and rows. It passes over cover sheets, which have hardly any numbers."""
    from python_calamine import CellError

    def cell(value: Any) -> Any:
        if type(value) is float:
            return int(value) if value.is_integer() and abs(value) < _WHOLE_LIMIT else value
        return (
            ExcelError(value.value) if type(value) is CellError else None if value == "" else value
        )

    first: tuple[str, list[list[Any]]] = "", []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.start is None:
            continue
        margin = [None] * sheet.start[1]
        rows = [[*margin, *map(cell, row)] for row in sheet.iter_rows(preserve_errors=True)]
        if sum(any(spelling(str(value)) for value in row) for row in rows[:HEAD_ROWS]) > 1:
            return name, rows
        first = first if first[1] else (name, rows)
    return first


def _check_size(archive: zipfile.ZipFile, source: str, budget: Budget) -> None:
    """Calamine spells out each shared string and each blank cell, and aborts if memory runs out."""

    def check(size: int) -> None:
        if size > LARGEST_WORKBOOK:
            raise ValueError(
                f"{source} expands to more than the limit of {LARGEST_WORKBOOK // 10**9} GB; "
                "save it as CSV or Parquet"
            )

    def pieces(member: zipfile.ZipInfo) -> Iterator[bytes]:
        with archive.open(member) as stream:
            yield from iter(lambda: stream.read(_PIECE_BYTES), b"")

    members = [each for each in archive.infolist() if each.filename.endswith((".xml", ".rels"))]
    check(sum(each.file_size for each in members))
    sheets = [each for each in members if "worksheets/" in each.filename]
    shared, what = [0], f"the workbook {source}, which is read whole,"
    budget.require(_GROWTH * sum(each.file_size for each in members if each not in sheets), what)
    for member in (each for each in members if each.filename.lower().endswith("sharedstrings.xml")):
        shared = list(map(len, re.split(rb"<(?:\w+:)?si\b", archive.read(member))[1:])) or shared
    for sheet in sheets:
        text, columns, rows = 0, 0, 0
        for piece in pieces(sheet):
            if cells := re.findall(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>', piece):
                widest = max({letters for letters, _ in cells}, key=lambda name: (len(name), name))
                number = sum((letter - 64) * 26**at for at, letter in enumerate(widest[::-1]))
                columns, rows = max(columns, number), max(rows, int(cells[-1][1]))
            uses = map(int, re.findall(rb't="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<', piece))
            text += sum(shared[at] for at in uses if at < len(shared))
            check(size := text + _CELL_BYTES * rows * columns)
            budget.require(_GROWTH * size, what)


def _formats_and_formulas(
    file: io.BytesIO, source: str, sheet: str, above: int
) -> tuple[dict[int, str], set[int]]:
    """The columns whose usual format is a percentage or pads with zeros; those with formulas."""
    import openpyxl

    counts: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    formulas = set()
    try:
        with warnings.catch_warnings(action="ignore"):  # About features that it would not save.
            cells = openpyxl.load_workbook(file, read_only=True, keep_links=False)[sheet]
            cells.reset_dimensions()  # Some programs state them wrongly.
            for row in cells.iter_rows(above + 1, above + HEAD_ROWS):
                for at, cell in enumerate(row):
                    if cell.data_type == "f":
                        formulas.add(at)
                    if cell.data_type == "f" or type(cell.value) in (int, float):
                        counts[at][cell.number_format] += 1
    except (ValueError, TypeError, LookupError, SyntaxError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source} has number formats that cannot be read ({error}); save it again, or as CSV"
        ) from None
    usual = ((at, forms.most_common(1)[0][0]) for at, forms in counts.items())
    telling = {at: f for at, f in usual if _PADDED.fullmatch(f) or "%" in _LITERALS.sub("", f)}
    return telling, formulas
