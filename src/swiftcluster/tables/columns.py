"""Which columns are clustered, and why the others are not."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from swiftcluster.numeric import Array
from swiftcluster.tables.sheet import is_text, sample, tidied
from swiftcluster.tables.spelling import is_missing
from swiftcluster.tables.table import Table
from swiftcluster.wording import listed, quoted

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+|#")
_INDEX = re.compile(r"|unnamed: \d+|__index_level_\d+__|index|idx|row|#", re.I)
_IDENTIFIER = re.compile(
    r"id .*|(.* )?(id|[ug]?uid|fips|isbn|ssn|sku|ean|upc"
    r"|plz|postal|zip|zip 5|(zip|post|postal|pin) ?code)"
)
# These also name amounts, so they mark an identifier only where no value occurs twice.
_SERIALS = {"no", "nr", "num", "number", "code", "key", "phone", "#"}
# These often name amounts, so the values must also be equally long.
_NUMBERED = re.compile(
    r"account|card|cell|client|customer|fax|invoice|member|mobile|order|tel|telephone|.*nummer"
)
_LONG_CODE = 9  # Digits. Amounts that large are seldom all equally long.
_ADDED = re.compile(r"(group|distance)(_\d+)?")
_NOT_IDS = re.compile(r".*(paid|bid|acid|lipid|oid|uid|solid|grid|valid|humid|mid|aid|rapid|covid)")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|\d\d?:\d\d")
_FEW_STRAYS, _FEW_WORDS = 0.1, 3
_SURE_COUNTER, _LIKELY_COUNTER = 30, 5  # Rows, for a run that starts anywhere, and at 0 or 1.


class Wishes(NamedTuple):
    """Columns as the user named them."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    categorical: Sequence[str] = ()
    weights: str | None = None


class Choice(NamedTuple):
    used: list[str]
    categorical: list[str]  # Of those used.
    left_out: dict[str, str]  # With the reason.
    weights: str | None = None

    def default_scale(self, table: Table) -> str:
        """Named columns have units of their own; bare numbers are taken to share one."""
        bare = not table.first.named or all(map(table.is_vector, self.used))
        return "none" if bare else "standard"


def choose_columns(table: Table, wishes: Wishes) -> Choice:
    wanted, excluded, categorical = (columns_named(table, names) for names in wishes[:3])
    weights = None if wishes.weights is None else table.first.require(wishes.weights)
    if both := [name for name in wanted + categorical if name in excluded]:
        raise ValueError(f"column {quoted(both[0])} is both asked for and excluded")
    left_out = dict.fromkeys(excluded, "excluded")
    if weights and weights not in wanted:
        left_out[weights] = "weights"
    asked = {*wanted, *categorical, *left_out}
    left_out |= {name: "from an earlier run" for name in _added(table) if name not in asked}
    vectors = [name for name in table.names if name not in left_out and table.is_vector(name)]
    if len(vectors) > 1 and not wanted:
        raise ValueError(f"{listed(vectors)} all hold vectors; choose with --columns")
    for name in table.names:
        if name in left_out or name in wanted or name in categorical:
            continue
        if wanted:
            left_out[name] = "not asked for"
        elif vectors:
            left_out |= {} if name in vectors else {name: "beside a vector column"}
        elif not table.is_array and (reason := _objection(table, name)):
            left_out[name] = reason
    used = list(dict.fromkeys(wanted + [name for name in table.names if name not in left_out]))
    if not used:
        reasons = listed([f"{name} ({reason})" for name, reason in left_out.items()])
        raise ValueError(
            f"{table.first.source} has no numeric column to cluster: {reasons}; "
            "name the columns to use with --columns"
        )
    categorical += [name for name in wanted if name not in categorical and _is_label(table, name)]
    return Choice(used, categorical, left_out, weights)


def still_left_out(choice: Choice, first: Table, later: Table) -> Choice:
    """The choice, with any column that only looked idle in the `first` part of a large table."""

    def idle(name: str, reason: str) -> bool:
        if reason not in ("constant", "empty", "row counter") or _is_label(later, name):
            return True
        values = later.numbers[name].values
        values = values[~np.isnan(values)]
        if reason == "row counter":
            return bool((np.diff(values) == 1).all())
        return bool((values == np.fmax.reduce(first.numbers[name].values)).all())

    left_out = {name: reason for name, reason in choice.left_out.items() if idle(name, reason)}
    if left_out == choice.left_out:
        return choice
    return choice._replace(
        used=[name for name in first.names if name not in left_out], left_out=left_out
    )


def columns_named(table: Table, lists: Sequence[str]) -> list[str]:
    """Splits lists at commas, except those that are part of a column's name."""
    names = []
    for pieces in (each.split(",") for each in lists):
        while pieces:
            joins = range(len(pieces), 1, -1) if any("," in name for name in table.names) else ()
            size = next((n for n in joins if table.first.find(",".join(pieces[:n]))), 1)
            name, pieces = ",".join(pieces[:size]), pieces[size:]
            names.append(table.first.require(name))
    return list(dict.fromkeys(names))


def _added(table: Table) -> list[str]:
    """The pairs of columns that `-o` put at the end."""
    kinds = [found[1] if (found := _ADDED.fullmatch(name)) else None for name in table.names]
    while kinds[-2:] == ["group", "distance"] and not _is_label(table, table.names[len(kinds) - 2]):
        del kinds[-2:]
    return table.names[len(kinds) :] if kinds else []


def _is_label(table: Table, name: str) -> bool:
    if table.is_array or table.is_vector(name):
        return False
    if name not in table.numbers:
        return True
    values, strays, doubt = table.numbers[name]
    return not doubt and len(strays) > 0 and len(strays) > int(np.count_nonzero(~np.isnan(values)))


def _objection(table: Table, name: str) -> str | None:
    """Why a column is not used unless it is asked for."""
    if _is_label(table, name):
        return _kind_of_label(table, name)
    values, strays, doubt = table.numbers[name]
    values = values[~np.isnan(values)] if np.isnan(values.min()) else values
    if not len(values):
        return "empty"
    if table.first.named and _are_packed_dates(values[:1000]):
        return "dates"
    if table.first.named and _is_identifier(table, name, values):
        return "identifier"
    if table.first.named and _words(name)[-1:] in (["date"], ["timestamp"], ["datetime"]):
        return "dates"
    if doubt:
        return None  # It is refused with the cause when its numbers are asked for.
    if len(strays) > max(2, _FEW_STRAYS * len(values)):
        words = {table.cell(name, row).strip().lower() for row in strays[:200].tolist()}
        if len(words) > _FEW_WORDS:
            return f"numbers mixed with text, as in {table.place(strays[0])}"
    if _is_counter(table, values):
        return "row counter"
    if (
        table.first.named
        and table.count > 1
        and values[0] == values[-1] == values.min() == values.max()
    ):
        return "constant"
    return None


def _kind_of_label(table: Table, name: str) -> str:
    column = table.first.columns[name]
    if pa.types.is_temporal(column.type):
        return "dates"
    if pa.types.is_boolean(column.type):
        return "true or false"
    if not is_text(column):
        return "text" if pa.types.is_dictionary(column.type) else "not numbers"
    cells = [cell for cell in column[:50].to_pylist() if cell and not is_missing(cell)]
    if 2 * sum(bool(_DATE.match(cell.strip())) for cell in cells) > len(cells):
        return "dates"
    numbers = table.numbers.get(name)
    mixed = numbers and 5 * np.count_nonzero(~np.isnan(numbers.values)) > table.count
    return "more text than numbers" if mixed else "text"


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def _are_packed_dates(values: Array) -> bool:
    """Such as 20240131."""
    if not 19000101 <= values.min() <= values.max() <= 21001231:
        return False
    months, days = np.divmod(values % 10_000, 100)
    return bool((np.isin(months, range(1, 13)) & np.isin(days, range(1, 32))).all())


def _usual_digits(values: Array) -> int:
    """How many nine in ten of these whole numbers have; 0 if they vary, or are too few to tell."""
    if len(values) < _LIKELY_COUNTER or not 1 <= values.min() <= values.max() < np.inf:
        return 0
    counts = np.bincount(np.log10(values).astype(int) + 1)
    return int(counts.argmax()) if counts.max() >= 0.9 * len(values) else 0


def _is_identifier(table: Table, name: str, values: Array) -> bool:
    if ((some := values[:1000]) != np.floor(some)).any():
        return False
    words, digits = _words(name) or [""], _usual_digits(some)
    if _IDENTIFIER.fullmatch(" ".join(words)) or (digits >= _LONG_CODE and (some % 100).any()):
        return True
    header = tidied(table.first.headers[table.names.index(name)])
    run_together = words[-1].endswith("id") and not _NOT_IDS.fullmatch(words[-1])
    index = _INDEX.fullmatch(header) and (header or name == table.names[0])
    numbered = digits > 3 and _NUMBERED.fullmatch(words[-1])
    if run_together or numbered or words[-1] in _SERIALS or index:
        first = values[: table.first.count]  # Each file may count its own rows.
        if len(np.unique(first)) == len(first):
            return True
    if not is_text(column := table.first.columns[name]):
        return False
    # Codes such as 007 are padded to one length; amounts are not.
    cells = sample(column)
    if not pc.any(pc.match_substring_regex(cells, r"^0\d\d+$")).as_py():
        return False
    return len({len(cell) for cell in cells.to_pylist() if cell and cell.isdecimal()}) == 1


def _is_counter(table: Table, values: Array) -> bool:
    """Whether the values go up by one, starting afresh only where a file does."""
    from_start = table.first.named and values[0] in (0, 1)
    if len(values) < (_LIKELY_COUNTER if from_start else _SURE_COUNTER):
        return False
    if values[1] != values[0] + 1:
        return False
    return int(np.count_nonzero(values[1:] != values[:-1] + 1)) < len(table.sheets)
