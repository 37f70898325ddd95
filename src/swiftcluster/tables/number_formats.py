"""Excel cells that show another number than they store: 15% for 0.15, or 02100 for 2100.

They are read as shown, which is also how Excel saves them as text.
"""

import collections
import io
import re
import warnings
import zipfile
from typing import Self

_STYLES = "xl/styles.xml"
_IN_STYLES = re.compile(rb'numFmtId="(9|10)"|formatCode="(00+"|[^"]*%)')
_LITERALS = re.compile(r'"[^"]*"|[\\_*].')
_PADDED = re.compile("00+")


class Shown(str):
    """A cell's text, with the number and the format that it comes from."""

    number: float
    form: str

    @classmethod
    def of(cls, number: float, form: str) -> Self:
        """
        >>> Shown.of(0.115, "0%"), Shown.of(2100, "00000")
        ('11.5%', '02100')
        """
        padded = _PADDED.fullmatch(form)
        shown = cls(f"{number:0{len(form)}}" if padded else f"{100 * number:.15g}%")
        shown.number, shown.form = number, form
        return shown


def telling_formats(data: bytes, source: str, sheet: str, rows: range) -> dict[int, str]:
    """Each column's usual format in some rows, where that is a percentage or pads with zeros."""
    if not zipfile.is_zipfile(file := io.BytesIO(data)):
        return {}
    with zipfile.ZipFile(file) as archive:  # Few have one, and the reader of formats is slow.
        if _STYLES not in archive.namelist() or not _IN_STYLES.search(archive.read(_STYLES)):
            return {}
    try:
        usual = _usual_formats(file, sheet, rows)
    except (ValueError, TypeError, LookupError, SyntaxError, zipfile.BadZipFile) as error:
        raise ValueError(
            f"{source} has number formats that cannot be read ({error}); save it again, or as CSV"
        ) from None
    return {
        column: form
        for column, form in usual.items()
        if _PADDED.fullmatch(form) or "%" in _LITERALS.sub("", form)
    }


def _usual_formats(file: io.BytesIO, sheet: str, rows: range) -> dict[int, str]:
    import openpyxl

    counts: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    with warnings.catch_warnings(action="ignore"):  # About features that it would not save.
        cells = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)[
            sheet
        ]
        cells.reset_dimensions()  # Some programs state them wrongly.
        for row in cells.iter_rows(rows.start + 1, rows.stop):
            for column, cell in enumerate(row):
                if type(cell.value) in (int, float):
                    counts[column][cell.number_format] += 1
    return {column: forms.most_common(1)[0][0] for column, forms in counts.items()}
