"""Which columns are clustered, and why the others are not."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.errors import Option, OptionError
from swiftcluster.formats.arrow_columns import is_text, sample
from swiftcluster.formats.batch import Batch, shown
from swiftcluster.formats.cleaning import ROUNDING, identifiers
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.spelling import is_missing
from swiftcluster.numeric import Array
from swiftcluster.wording import listed, quoted

_ADDED = re.compile(r"(group|distance|name)(_\d+)?")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|\d\d?:\d\d")
_IDLE = "constant", "row counter"
_FEW_STRAYS, _FEW_WORDS = 0.1, 3
_SURE_COUNTER, _LIKELY_COUNTER = 30, 5  # Rows, for a run that starts anywhere, and at 0 or 1.
_TOP_ROWS, _TOP_CELLS = 10_000, 1_000_000


class Wishes(NamedTuple):
    """Columns as the user named them."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None
    # As the library is: text is an error unless it is `categorical`, even one cell among numbers.
    strict: bool = False
    # Lists of answers, lowest first, for whichever columns hold them; or a list for each column.
    ordered: Sequence[Sequence[str]] | Mapping[str, Sequence[str]] = ()
    missing_values: Sequence[str] = ()


class ColumnChoice(NamedTuple):
    used: list[str]
    categorical: list[str]  # Of those used.
    left_out: dict[str, str]  # With the reason.
    weights: str | None = None


class _Figures:
    """What the batches so far have shown of one column."""

    def __init__(self) -> None:
        self.numbers = self.strays = self.breaks = 0
        self.least, self.most, self.last, self.rounding = np.inf, -np.inf, np.nan, 0.0
        self.top, self.top_of_file = (
            np.empty(0),
            0,
        )  # The first values; how many the first file has.
        self.first_stray, self.words, self.doubt = "", set[str](), False

    def add(self, clean: CleanBatch, name: str, room: int, first_file: bool) -> None:
        found = clean.values(name) if name in clean.numbers else None
        if found is None:
            self.strays += clean.count
            return
        values, strays, doubt = found
        self.doubt, self.strays = self.doubt or bool(doubt), self.strays + len(strays)
        if len(strays) and len(self.words) <= _FEW_WORDS:
            self.first_stray = self.first_stray or clean.place(strays[0])
            self.words |= {clean.cell(name, row).strip().lower() for row in strays[:200].tolist()}
        if np.isnan(least := values.min()):
            least = (values := values[~np.isnan(values)]).min(initial=np.inf)
        if not len(values):
            return
        self.least, self.most = min(self.least, float(least)), max(self.most, float(values.max()))
        self.rounding = max(self.rounding, ROUNDING[values.itemsize])
        if len(self.top) < room:
            self.top = np.append(self.top, values[: room - len(self.top)])
            self.top_of_file = len(self.top) if first_file else self.top_of_file
        # A counter may start afresh where a file does.
        self.breaks += bool(clean.batch.first_row and self.numbers and values[0] != self.last + 1)
        for part in values[:2], values:
            self.breaks += 0 if self.breaks else int(np.count_nonzero(part[1:] != part[:-1] + 1))
        self.numbers, self.last = self.numbers + len(values), values[-1]


class ColumnSurvey:
    """The figures on which a table's columns are chosen. They add up over batches."""

    def __init__(self, first: CleanBatch) -> None:
        self.first, self.count, self.vectors = first, 0, set[str]()
        self._figures: dict[str, _Figures] = {}
        self._room = max(100, min(_TOP_ROWS, _TOP_CELLS // len(first.batch.names)))

    def add(self, clean: CleanBatch) -> None:
        self.count += clean.count
        self.vectors.update(clean.vector_names)
        batch = clean.batch
        for name in batch.names if batch.matrix is None and not batch.in_memory else ():
            figures = self._figures.get(name) or self._figures.setdefault(name, _Figures())
            figures.add(clean, name, self._room, batch.source == self.first.batch.source)

    def choose(self, wishes: Wishes) -> ColumnChoice:
        batch = self.first.batch
        wanted, excluded, categorical = (
            list(dict.fromkeys(batch.require(name, option) for name in names or ()))
            for option, names in zip(wishes._fields, wishes[:3], strict=False)
        )
        weights = None if wishes.weights is None else batch.require(wishes.weights, "weights")
        if both := [name for name in wanted + categorical if name in excluded]:
            raise ValueError(f"column {quoted(both[0])} is both asked for and excluded")
        left_out = dict.fromkeys(excluded, "excluded")
        if weights and weights not in wanted:
            left_out[weights] = "weights"
        asked = {*wanted, *categorical, *left_out}
        left_out |= {name: "stored index" for name in batch.index if name not in asked}
        left_out |= {name: "from an earlier run" for name in self._added() if name not in asked}
        others = [name for name in batch.names if name not in asked and name not in left_out]
        vectors = [name for name in others if name in self.vectors]
        if wishes.columns is not None:
            left_out |= dict.fromkeys(others, "not asked for")
        elif len(vectors) > 1:
            cause = f"the columns {shown(vectors)} all hold vectors; choose one with the option "
            raise OptionError(cause, Option("columns"))
        elif vectors:
            wanted = vectors
            left_out |= {name: "beside a vector column" for name in others if name not in vectors}
        elif self._figures:
            left_out |= {name: reason for name in others if (reason := self._objection(name))}
        if wishes.strict and len(left_out) == len(batch.names):  # They are all that there is.
            left_out = {name: why for name, why in left_out.items() if why not in _IDLE}
        used = list(dict.fromkeys(wanted + [name for name in batch.names if name not in left_out]))
        if not used:
            reasons = listed([f"{name} ({reason})" for name, reason in left_out.items()])
            cause = f"{batch.source} has no numeric column to cluster: {reasons}; "
            raise OptionError(cause, "name those to use with the option ", Option("columns"))
        labels = [name for name in wanted if name not in categorical and self.is_label(name)]
        return ColumnChoice(used, categorical + labels * (not wishes.strict), left_out, weights)

    def notes(self, choice: ColumnChoice) -> list[str]:
        """On columns that are used, but perhaps should not be."""
        batch, notes = self.first.batch, []
        for name in choice.used if batch.named else ():
            if name in choice.categorical or name in self.vectors:
                continue
            if not batch.in_memory:
                figures = self._figures.get(name)
                if (
                    figures
                    and figures.numbers
                    and identifiers.may_be_serial_dates(name, figures.top)
                ):
                    notes.append(
                        f"Column {quoted(name)} looks like dates, as Excel numbers them; "
                        "if so, leave it out (see --exclude)."
                    )
            elif (top := self._top_of_frame(name)) is not None and self._is_identifier(name, top):
                notes.append(f"Column {quoted(name)} looks like an identifier, but is clustered.")
        if coded := self._coded(choice) if batch.named else []:
            remedy = "categorical=[...]" if batch.in_memory else "--categorical, or --exclude"
            notes.append(
                f"The whole numbers in {listed([*map(quoted, coded)], 8)} look like codes, but are "
                f"clustered as amounts; if they are codes, use {remedy}."
            )
        return notes

    def _coded(self, choice: ColumnChoice) -> list[str]:
        tops, skipped = {}, {*choice.categorical, *self.vectors, *self.first.ordered_names}
        for name in choice.used:
            if name not in skipped:
                figures = self._figures.get(name)
                top = figures.top if figures else None
                top = self._top_of_frame(name) if self.first.batch.in_memory else top
                if top is not None and len(top):
                    tops[name] = top
        return identifiers.coded_columns(tops)

    def _top_of_frame(self, name: str) -> Array | None:
        batch = self.first.batch
        if batch.matrix is not None:
            top = batch.matrix[: self._room, batch.places[name]]
        else:
            top = batch.columns[name][: self._room].to_numpy()
        if top.dtype.kind not in "fiu" or not len(top) or top[0] % 1 > 0:
            return None
        return top.astype(float) if len(top := top[np.isfinite(top)]) else None

    def is_label(self, name: str) -> bool:
        figures = self._figures.get(name)
        if not figures or name in self.vectors:
            return False
        return not figures.doubt and figures.strays > figures.numbers

    def _added(self) -> list[str]:
        """The columns that `-o` put at the end."""
        names = self.first.batch.names if self._figures else []
        kinds = [found[1] if (found := _ADDED.fullmatch(name)) else None for name in names]
        while True:
            start = len(kinds) - 2 - (kinds[-1:] == ["name"])
            if kinds[max(start, 0) :][:2] != ["group", "distance"] or self.is_label(names[start]):
                break
            del kinds[start:]
        return names[len(kinds) :] if kinds else []

    def _objection(self, name: str) -> str | None:
        """Why a column is not used unless it is asked for."""
        batch, figures = self.first.batch, self._figures[name]
        if self.is_label(name):
            return self._kind_of_label(name)
        if not figures.numbers:
            return batch.faults.get(name, "empty")
        if batch.named:
            if identifiers.are_dates(name, figures.top):
                return "dates"
            if self._is_identifier(name, figures.top, figures.top_of_file):
                return "identifier"
            if identifiers.is_grouping(name, figures.top):
                return "an earlier grouping"
        if figures.doubt:
            return None  # It is refused with the cause when its numbers are asked for.
        many = figures.strays > max(2, _FEW_STRAYS * figures.numbers)
        if many and len(figures.words) > _FEW_WORDS:
            return f"numbers mixed with text, as in {figures.first_stray}"
        from_start = batch.named and figures.top[0] in (0, 1)
        enough = figures.numbers >= (_LIKELY_COUNTER if from_start else _SURE_COUNTER)
        if enough and not figures.breaks and figures.top[1] == figures.top[0] + 1:
            return "row counter"
        constant = figures.most - figures.least <= figures.rounding * abs(figures.least) < np.inf
        return "constant" if batch.named and self.count > 1 and constant else None

    def _is_identifier(self, name: str, top: Array, of_file: int | None = None) -> bool:
        batch, own = self.first.batch, top[:of_file]  # Each file may count its own rows.
        if (top[:20] % 1 > 0).any() if np.isfinite(top[:20]).all() else True:
            return False
        place, distinct = batch.places[name], len(np.unique(own)) == len(own)
        if identifiers.is_identifier(batch.headers[place], not place, top, distinct):
            return True
        return batch.matrix is None and _is_padded(batch, name)

    def _kind_of_label(self, name: str) -> str:
        column = self.first.batch.columns[name]
        if pa.types.is_temporal(column.type):
            return "dates"
        if pa.types.is_boolean(column.type):
            return "true or false"
        if not is_text(column):
            return "text" if pa.types.is_dictionary(column.type) else "not numbers"
        cells = [cell for cell in column[:50].to_pylist() if cell and not is_missing(cell)]
        if 2 * sum(bool(_DATE.match(cell.strip())) for cell in cells) > len(cells):
            return "dates"
        return "more text than numbers" if 5 * self._figures[name].numbers > self.count else "text"


def _is_padded(batch: Batch, name: str) -> bool:
    """Codes such as 007 are padded to one length; amounts are not."""
    if not is_text(batch.columns[name]):
        return False
    cells = sample(batch.columns[name])
    if not pc.any(pc.match_substring_regex(cells, r"^0\d\d+$")).as_py():
        return False
    return len({len(cell) for cell in cells.to_pylist() if cell and cell.isdecimal()}) == 1


def columns_named(batch: Batch, lists: Sequence[str]) -> list[str]:
    """Splits lists at commas, except those that are part of a column's name."""
    names = []
    for pieces in (each.split(",") for each in lists):
        while pieces:
            joins = range(len(pieces), 1, -1) if any("," in name for name in batch.names) else ()
            size = next((n for n in joins if batch.find(",".join(pieces[:n]))), 1)
            name, pieces = ",".join(pieces[:size]), pieces[size:]
            names.append(batch.require(name))
    return list(dict.fromkeys(names))
