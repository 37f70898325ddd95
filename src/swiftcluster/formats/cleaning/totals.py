"""Rows that only add up other rows."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from swiftcluster.formats.arrow_columns import is_text
from swiftcluster.formats.batch import Batch
from swiftcluster.formats.cleaning.numbers import Numbers
from swiftcluster.numeric import Array

_SUM = r"(sub|grand|zwischen|gesamt)?-?(totals?|totale|totaal|sum|summe|gesamt)"
_MEAN = r"^\s*(average|avg|mean)\W*$"
_LABEL = rf"^\s*({_SUM}\b|all\W*$)|\b{_SUM}\W*$|{_MEAN}"
_FIRST_ROWS, _LAST_ROWS, _MOST_COLUMNS = 2, 20, 50
_ROUNDING = 1e-3
_ADDENDS = 8  # So that a row with no label does not add up by chance.


def totals_in(batch: Batch, numbers: dict[str, Numbers], sums_above: dict[str, float]) -> list[int]:
    """The rows that are totals. A label may be a firm's name, so the numbers have to agree."""
    columns = [(each.values, sums_above.get(name, 0.0)) for name, each in numbers.items()]
    if not columns or batch.count < 3:
        return []
    rows, means = _labelled(batch)
    with np.errstate(all="ignore"):
        if len(rows) and any(_sum_up(rows, means, *column) for column in columns):
            return rows.tolist()
        tail = range(batch.count - 1, max(1, batch.count - _LAST_ROWS), -1)
        last = next((r for r in tail if any(values[r] == values[r] for values, _ in columns)), None)
        if last is None:
            return []
        filled = [(values, above) for values, above in columns if abs(values[last]) > 0]
        agree = (
            _agree(values[last], above + np.nansum(values[:last], dtype=float))
            for values, above in filled
        )
        if last in rows:
            return [last] if any(agree) else []
        addends = (np.count_nonzero(abs(values[:last]) > 0) for values, _ in filled)
        return [last] if all(agree) and max(addends, default=0) >= _ADDENDS else []


def _labelled(batch: Batch) -> tuple[Array, Array]:
    """The rows with such a label in a column that has one near an end; and which are means."""
    labels, means = np.zeros((2, batch.count), bool)
    for column in [each for each in batch.columns.values() if is_text(each)][:_MOST_COLUMNS]:
        ends = column[:_FIRST_ROWS].to_pylist() + column[-_LAST_ROWS:].to_pylist()
        if any(re.search(_LABEL, cell or "", re.I) for cell in ends):
            for marks, pattern in (labels, _LABEL), (means, _MEAN):
                found = pc.match_substring_regex(column, pattern, ignore_case=True)
                marks |= found.fill_null(False).to_numpy()
    return np.flatnonzero(labels), means[labels]


def _sum_up(rows: Array, means: Array, values: Array, above: float) -> bool:
    """Whether each is the sum of its section, of the rows above or of all; or their mean."""
    stated, others = values[rows], np.delete(values, rows)
    places = rows - np.arange(len(rows))
    running = above + np.append(0, np.nancumsum(others, dtype=float))
    whole, count = running[-1], np.count_nonzero(others == others)
    sums = running[places], np.diff(running[places], prepend=0), whole
    is_sum = np.any([_agree(stated, each) for each in sums], 0)
    agree = np.where(means, _agree(stated, whole / count, 10 * _ROUNDING), is_sum)
    return bool(count > 1 and (agree | np.isnan(stated)).all() and (abs(stated[~means]) > 0).any())


def _agree(stated: Array, found: Any, rounding: float = _ROUNDING) -> Array:
    return abs(stated - found) <= rounding * abs(found)
