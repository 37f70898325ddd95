"""Where a table starts in a grid of cells, and whether it has a header."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from swiftcluster.formats.batch import ReadOptions
from swiftcluster.formats.cleaning.spelling import FULL_WIDTH, is_infinity, is_missing, spelling
from swiftcluster.wording import counted, quoted

HEAD_ROWS = 200  # How many rows the start of a table is judged on.
_MOST_TITLE_ROWS, _MOST_COLUMNS_JUDGED = 30, 300
# Cells of one shape share a cached verdict.
_NINES = str.maketrans(
    dict.fromkeys("012345678", "9")
    | {wide: "9" if plain.isdigit() else plain for wide, plain in FULL_WIDTH.items()}
)

Row = Sequence[str]


class TableStart(NamedTuple):
    width: int
    start: int  # The first row that is not a title.
    headers: list[str] | None
    notes: list[str]

    @property
    def first_data_row(self) -> int:
        return self.start + (self.headers is not None)


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell.strip()]


def is_blank(row: Row) -> bool:
    return not any(map(str.strip, row))


def usual_width(widths: list[int]) -> tuple[int, int]:
    """The table's number of fields and how many have it, given that of each row with a cell."""
    if not widths:
        return 0, 0
    # Titles may outnumber the rows of a short table, but they come first.
    later = Counter(widths[(len(widths) - 1) // 2 :])
    width = max(later, key=lambda width: (later[width], widths.count(width)))
    return width, widths.count(width)


def find_start(rows: Sequence[Row], options: ReadOptions, source: str) -> TableStart:
    skipped = options.skip_rows or 0
    width = usual_width([len(row) for row in rows[skipped:] if not is_blank(row)])[0]
    body = [at for at in range(skipped, len(rows)) if not is_blank(rows[at])]
    if not body:
        raise ValueError(f"{source} is empty" + " below the skipped rows" * bool(skipped))
    start = body[0]
    numeric = _numeric_columns([rows[at] for at in body if len(rows[at]) == width])
    if options.skip_rows is None:
        start = _table_start(rows, body, width, numeric)
    named = options.header
    if named is None:
        named = _is_header(rows[start], [rows[at] for at in body if at > start], numeric)
    titles = [row for row in rows[:start] if filled(row)]
    if titles and options.skip_rows is None and options.header is None and not named:
        above = filled(rows[start - 1])
        if above and not _is_comment(above):
            raise ValueError(
                f"{source}: line {start} has {counted(len(above), 'value')}, but line {start + 1} "
                f"has {width} fields; mend it, or use --skip-rows or --delimiter"
            )
    notes = []
    if titles:
        first = quoted(" ".join(filled(titles[0])))
        notes.append(f"Skipped {counted(len(titles), 'line')} above the table, from {first}.")
    if not named:
        return TableStart(len(rows[start]), start, None, notes)
    headers = list(rows[start])
    if options.header is None and 2 * sum(map(_is_number, headers)) > len(filled(headers)):
        notes.append("The numbers in the first row were taken for names (see --no-header).")
    below = [rows[at] for at in body if at > start]
    if len(headers) == width - 1 and not any(row[-1].strip() for row in below if len(row) == width):
        headers.append("")  # Each row ends in a separator, but the header does not.
    return TableStart(len(headers), start, headers, notes)


def _is_number(cell: str) -> bool:
    return spelling(cell.translate(_NINES)) is not None or is_infinity(cell)


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    later = rows[len(rows) // 2 :][:12]
    numeric = (
        place
        for place, cells in enumerate(zip(*later, strict=True))
        if 2 * sum(map(_is_number, cells)) > sum(not is_missing(cell) for cell in cells)
    )
    return list(itertools.islice(numeric, _MOST_COLUMNS_JUDGED))


def _has_words(row: Row, numeric: list[int]) -> bool:
    """Whether a row has words, and not just a stray one, where the table has numbers."""
    cells = [row[place] for place in numeric if place < len(row)]
    words = sum(not is_missing(cell) and not _is_number(cell) for cell in cells)
    return words > 0 and words >= sum(map(_is_number, cells))


def _table_start(rows: Sequence[Row], body: list[int], width: int, numeric: list[int]) -> int:
    """Passes over titles: rows that are narrower than the table, or mostly blank."""
    full = [rows[at] for at in body if len(rows[at]) == width]
    used = sum(any(map(str.strip, cells)) for cells in zip(*full[len(full) // 2 :], strict=True))
    top = body[:_MOST_TITLE_ROWS]

    def is_data(at: int) -> bool:
        row = rows[at]
        numbers = any(_is_number(row[place]) for place in numeric if place < len(row))
        return numbers and len(row) == width and not _has_words(row, numeric)

    # In a narrow table, a detail such as "Rows,150" looks like data, but a blank line follows it.
    for at, following in itertools.pairwise(top):
        details = all(len(filled(rows[above])) <= 2 for above in top if above <= at)
        fresh = len(filled(rows[following])) >= used and _has_words(rows[following], numeric)
        if details and fresh and following > at + 1 and rows[following] != rows[top[0]]:
            if sum(map(is_data, top[: top.index(following)])) <= 2:
                top = top[top.index(following) :]
            break
    top = [at for at in top if len(rows[at]) == width or not _is_comment(rows[at])] or top
    first_data = next((at for at in top if is_data(at)), None)
    if first_data is None:
        return next((at for at in top if 2 * len(filled(rows[at])) > used), top[0])
    above = [at for at in top if at < first_data]
    # Of several rows of words, the header is the one that names the most columns.
    best = max(
        (at for at in above if _has_words(rows[at], numeric)),
        key=lambda at: min(used, len({cell for cell in rows[at] if not is_missing(cell)})),
        default=None,
    )
    if best is not None:
        heads_the_data = len(rows[best]) == width and best + 1 == first_data
        if heads_the_data or 2 * len(filled(rows[best])) > used:
            return best

    def belongs(row: Row) -> bool:
        """A row of the table that has gaps, or has lost fields, is no title."""
        cells = filled(row)
        gaps = len(row) == width and (2 * len(cells) > used or any(map(is_missing, cells)))
        return gaps or 2 * sum(map(_is_number, cells)) > len(cells)

    return next((at for at in above if belongs(rows[at])), first_data)


def _is_comment(row: Row) -> bool:
    return row[0].lstrip().startswith(("#", "%")) and not is_missing(row[0])


def _is_header(row: Row, below: Sequence[Row], numeric: list[int]) -> bool:
    cells = [cell.strip() for cell in row]
    if not numeric or _has_words(row, numeric):
        return not all(_is_number(cell) or is_missing(cell) for cell in cells)
    if any(
        not is_missing(cells[at]) and not _is_number(cells[at]) for at in numeric if at < len(row)
    ):
        return True
    # Columns may be named by numbers: years, or the 0, 1, 2 of a frame that had no names.
    labels = [cells[at] for at in numeric if at < len(row) and cells[at]]
    if len(labels) < 2 or not all(label.isdecimal() and len(label) < 5 for label in labels):
        return False
    numbers = [int(label) for label in labels]
    later = [other[at].strip() for other in below for at in numeric if at < len(other)]
    if numbers == list(range(len(numbers))):
        return not cells[0] or 10 * sum(cell.isdecimal() for cell in later) < len(later)
    steps = [second - first for first, second in itertools.pairwise(numbers)]
    in_order = all(0 < step <= 10 for step in steps) or all(-10 <= step < 0 for step in steps)
    alike = sum(map(_is_year, later)) * 2 > len(later)
    return all(map(_is_year, labels)) and in_order and not alike


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and 1800 <= int(cell) <= 2200
