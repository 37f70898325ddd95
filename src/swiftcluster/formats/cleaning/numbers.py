"""From cells to numbers.

Arrow converts plainly written numbers. For the rest, a column has few *shapes* (its cells with
every digit made a 9), so Python judges each shape once and NumPy applies the verdict to its rows.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_number, is_text, sample
from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.spelling import (
    FULL_WIDTH,
    Spelling,
    is_infinity,
    is_missing,
    spelling,
    unit_of,
)
from swiftcluster.numeric import Array
from swiftcluster.wording import quoted

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_WIDE_PREFIX = b"\xef\xbc"  # How the digits of East Asian keyboards begin in UTF-8.
_NO_ROWS = np.empty(0, np.intp)
_PROSE = 100  # Bytes in an average cell.
_WORTH_THREADS = 20_000  # Rows.
_SETTLE = "say which is the decimal mark with --decimal . or --decimal ,"


class Numbers(NamedTuple):
    values: Array  # NaN where a cell is missing or a stray.
    strays: Array = _NO_ROWS  # The rows whose cell is neither a number nor a missing value.
    doubt: str | None = None  # Why the values cannot be relied on.


class Shapes:
    """A text column, with its rows sorted by shape."""

    def __init__(self, column: Any) -> None:
        cells = column.cast(pa.large_string()).fill_null("").combine_chunks()
        if _WIDE_PREFIX in cells.buffers()[2].to_pybytes():
            for wide, plain in FULL_WIDTH.items():
                cells = pc.replace_substring(cells, wide, plain)
        self.cells = cells
        _, offsets, data = cells.buffers()
        self._starts = np.frombuffer(offsets, np.int64)[cells.offset :][: len(cells)]
        self._bytes = np.frombuffer(data, np.uint8)
        masked = pa.py_buffer(data.to_pybytes().translate(_NINES))
        buffers = [None, offsets, masked]
        coded = pa.Array.from_buffers(cells.type, len(cells), buffers, 0, cells.offset)
        coded = coded.dictionary_encode()
        shapes = coded.dictionary.to_pylist()
        codes = coded.indices.to_numpy().astype(np.min_scalar_type(len(shapes)))
        order, ends = codes.argsort(kind="stable"), np.bincount(codes).cumsum().tolist()
        self.spelled: list[tuple[str, Spelling, Array]] = []
        strays, infinite = [_NO_ROWS], [_NO_ROWS]
        for shape, start, stop in zip(shapes, [0, *ends], ends, strict=False):
            if form := spelling(shape):
                self.spelled.append((shape, form, order[start:stop]))
            elif not is_missing(shape.replace("/9!", "/0!")):
                (infinite if is_infinity(shape) else strays).append(order[start:stop])
        self.strays, self.infinite = np.concatenate(strays), np.concatenate(infinite)
        self.count = sum(len(rows) for _, _, rows in self.spelled)

    def evidence(self) -> dict[str, str]:
        """For each decimal mark, a cell that can be read with no other."""
        shown = {form.marks: self._cell(rows) for _, form, rows in self.spelled[::-1]}
        if shown.pop(".,", None) and not shown:
            for mark in self.undecided():  # No thousands follow a lone zero.
                lone = pc.match_substring_regex(self.cells, rf"^\D*0[{mark}]\d{{3}}\D*$")
                if pc.any(lone).as_py():
                    shown[mark] = self.cells.filter(lone)[0].as_py()
        return shown

    def undecided(self) -> dict[str, str]:
        """For each separator, a cell in which it may mark decimals or thousands."""
        return {
            form.separators: self._cell(rows)
            for _, form, rows in self.spelled[::-1]
            if form.marks == ".," and form.separators
        }

    def _cell(self, rows: Array) -> str:
        return self.cells[int(rows[0])].as_py()

    def numbers(self, mark: str, doubt: str | None = None) -> Numbers:
        values, strays = np.full(len(self.cells), np.nan), [self.strays]
        values[self.infinite] = np.inf
        for shape, form, rows in self.spelled:
            if mark not in form.marks:
                strays.append(rows)
                continue
            if form.start == form.stop:
                values[rows] = 0
                continue
            kept = [at for at in range(form.start, form.stop) if shape[at] in f"9eE+-{mark}"]
            starts, digits = self._starts[rows], np.empty((len(rows), len(kept)), np.uint8)
            for place, at in enumerate(kept):
                offset = len(shape[:at].encode())
                digits[:, place] = ord(".") if shape[at] == mark else self._bytes[offset:][starts]
            plain = pa.Array.from_buffers(
                pa.binary(len(kept)), len(rows), [None, pa.py_buffer(digits)]
            )
            sizes = plain.cast(pa.large_binary()).cast(pa.float64()).to_numpy()
            values[rows] = -sizes if form.negative else sizes
        return Numbers(values, np.sort(np.concatenate(strays)), doubt or self._mixed_units(values))

    def _mixed_units(self, values: Array) -> str | None:
        """A bare number is in the unit of the others, unless it may be a percentage's fraction."""
        units = {unit_of(s): rows for s, form, rows in self.spelled[::-1] if form.start < form.stop}
        if units.pop("", None) is not None and "%" in units:
            bare = np.concatenate([rows for shape, _, rows in self.spelled if not unit_of(shape)])
            sizes = np.nan_to_num(abs(values[bare]))
            if 0 < sizes.max() < 1 < np.fmax.reduce(abs(values)):
                units[""] = bare[sizes > 0]
        if len(units) < 2:
            return None
        first, second, *_ = (quoted(self._cell(rows)) for rows in units.values())
        return f"has both {first} and {second}; put it in one unit, or leave it out"


def in_parallel(
    work: Callable[[_Item], _Result], items: Iterable[_Item], rows: int
) -> list[_Result]:
    """Arrow and NumPy release the interpreter's lock, so columns can be worked on side by side."""
    if rows < _WORTH_THREADS:
        return [work(item) for item in items]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(pool.map(work, items))


def floats(column: Any) -> Array:
    """A column as float64, or as float32 if it is no wider, with NaN for a null."""
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # Arrow's direct cast is not correctly rounded.
    kind = pa.float32() if column.type in (pa.float16(), pa.float32()) else pa.float64()
    return (column if column.type == kind else column.cast(kind, safe=False)).to_numpy()


def _first_look(column: Any) -> Array | Shapes | None:
    """Numbers if the column is plain, None if it is clearly not numeric, and else its shapes."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_number(column.type) or pa.types.is_null(column.type):
        return floats(column)
    if not is_text(column):
        return None
    some = sample(column)
    if (pc.mean(pc.binary_length(some)).as_py() or 0) > _PROSE:
        return None
    try:
        floats(some)  # A cast that fails is slow, so try a few cells first.
        return floats(column)
    except pa.ArrowInvalid:
        shapes = Shapes(some)
    if len(shapes.strays) > max(10, 4 * shapes.count):
        return None
    return shapes if some is column else Shapes(column)


def batch_numbers(batch: Batch, decimal: str | None = None) -> tuple[dict[str, Numbers], str]:
    """The numbers in each column that may have some, and the file's decimal mark."""
    columns = batch.columns
    looks = in_parallel(_first_look, columns.values(), batch.count)
    found = {name: look for name, look in zip(columns, looks, strict=True) if look is not None}

    def shapes() -> list[Shapes]:
        return [s for s in found.values() if isinstance(s, Shapes) and s.count > len(s.strays)]

    if decimal == "," or (
        not decimal and any("," in (*s.evidence(), *s.undecided()) for s in shapes())
    ):
        # The dots of the plain columns are now evidence too, or may mark thousands.
        for name, look in found.items():
            if not isinstance(look, Shapes) and is_text(columns[name]):
                found[name] = Shapes(columns[name])
    shown = decimal or "".join(sorted({mark for each in shapes() for mark in each.evidence()}))

    def convert(name: str) -> Numbers:
        look = found[name]
        if not isinstance(look, Shapes):
            return Numbers(look)
        return look.numbers(decimal) if decimal else look.numbers(*_mark(look, shown, batch))

    converted = in_parallel(convert, found, batch.count)
    return dict(zip(found, converted, strict=True)), "," if shown == "," else "."


def _mark(column: Shapes, shown: str, batch: Batch) -> tuple[str, str | None]:
    """A column's decimal mark, and any doubt about it. `shown` has those of the file."""
    own, undecided = column.evidence(), column.undecided()
    if len(own) == 2:
        return ".", f"has both {quoted(own['.'])} and {quoted(own[','])}; {_SETTLE}"
    if own:
        return next(iter(own)), None
    if len(shown) == 1:
        return shown, None
    # Programs that write decimal commas separate their fields with something else.
    if undecided and (shown or ("," in undecided and batch.delimiter != ",")):
        cell = quoted(undecided.get(",") or undecided["."])
        return ".", f"has {cell}, which may have decimals or thousands; {_SETTLE}"
    return ".", None
