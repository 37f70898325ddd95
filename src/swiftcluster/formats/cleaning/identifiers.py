"""Columns of numbers that measure nothing: identifiers, dates and earlier groups.

Each test sees the column's header and its first values, without gaps.
"""

import collections
import re

import numpy as np

from swiftcluster.formats.batch import tidied
from swiftcluster.numeric import Array

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+|#")
_UNNAMED_INDEX = re.compile(r"unnamed: 0(\.\d)?|__index_level_\d+__", re.I)
_INDEX = re.compile(r"unnamed: \d+|index|idx|row|#", re.I)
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
_NOT_IDS = re.compile(r".*(paid|bid|acid|lipid|oid|uid|solid|grid|valid|humid|mid|aid|rapid|covid)")
_GROUPING = re.compile(r"(.* )?(cluster|label|segment|k ?means)( \d+)?|(predicted )?(class|group)")
_EVENT = re.compile(
    r".{3,}[^e]ed|date|dt|dob|birth(day)?|born|due|since|start|end|day|datum|fecha|data"
)
_KIND = re.compile(
    r"channel|region|type|kind|category|code|reason|status|gender|sex|race|ethnicity|religion"
    r"|country|state|province|district|zone|city|branch|store|department|dept|brand|colou?r"
    r"|occupation|industry|sector|education|marital|seasons?|month|weekday"
)
_AMOUNTS = {"count", "level", "n", "num", "number", "rank", "rating", "score", "size", "stars"}
_MOST_CODES, _MOST_UNNAMED_CODES, _BATTERY = 60, 4, 3
_LONG_CODE = 9  # Digits. Amounts that large are seldom all equally long.
_FEWEST, _MANY = 5, 30  # Values that show a pattern, and that rule out chance.


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)] or [""]


def is_identifier(header: str, is_first: bool, values: Array, distinct: bool) -> bool:
    if (values != np.floor(values)).any():
        return False
    header, words, digits = tidied(header), words_of(header), _usual_digits(values)
    if _IDENTIFIER.fullmatch(" ".join(words)) or (digits >= _LONG_CODE and (values % 100).any()):
        return True
    if _UNNAMED_INDEX.fullmatch(header) or (is_first and not header):
        return True
    if _INDEX.fullmatch(header) and (distinct or np.mean(np.diff(values) == 1) > 0.5):
        return True
    run_together = words[-1].endswith("id") and not _NOT_IDS.fullmatch(words[-1])
    numbered = digits > 3 and _NUMBERED.fullmatch(words[-1])
    return distinct and bool(
        run_together or numbered or words[-1] in _SERIALS or _are_codes(values, digits)
    )


def _usual_digits(values: Array) -> int:
    """How many nine in ten of these whole numbers have; 0 if they vary, or are too few to tell."""
    if len(values) < _FEWEST or not 1 <= values.min() <= values.max() < np.inf:
        return 0
    counts = np.bincount(np.log10(values).astype(int) + 1)
    return int(counts.argmax()) if counts.max() >= 0.9 * len(values) else 0


def _are_codes(values: Array, digits: int) -> bool:
    """Whether distinct numbers look like codes, whatever they are called.

    Amounts that spread this widely differ in length, or are rounded. Many codes are a region's
    prefix and then a count from 1, which leaves the digits after the prefix low.
    """
    if digits < 6 or not 10 ** (digits - 1) <= values.min() <= values.max() < 10**digits:
        return False
    spread, rest = values.max() / values.min(), np.mean(values / 10 ** (digits - 2) % 1)
    if spread < 1.5 or np.mean(values % 10 == 0) > 0.5:
        return False
    counted_up = rest < min(0.3, 0.5 - 1 / np.sqrt(len(values)))
    return bool(counted_up or (digits > 6 and len(values) >= _MANY and spread > 3))


def is_grouping(name: str, values: Array) -> bool:
    """Such as last run's `cluster`: a few small whole numbers, which have no order."""
    small = -1 <= values.min() <= values.max() < 5000 and (values == np.floor(values)).all()
    return bool(small and _GROUPING.fullmatch(" ".join(words_of(name))))


def coded_columns(columns: dict[str, Array]) -> list[str]:
    """Those whose few whole numbers may stand for categories, by their name or their values.

    Counts start at 0, and answers on a scale come several columns at a time.
    """
    found = {}
    for name, values in columns.items():
        if len(values) >= _MANY and (values[:_MANY] == np.floor(values[:_MANY])).all():
            codes = np.unique(values)
            if (
                1 < len(codes) <= min(_MOST_CODES, len(values) / 5)
                and (codes == np.floor(codes)).all()
            ):
                found[name] = codes.tolist()
    ranges = collections.Counter((codes[0], codes[-1]) for codes in found.values())

    def is_coded(name: str, codes: list[float]) -> bool:
        words = words_of(name)
        head = words[0] if {"of", "for"} & set(words[1:2]) else words[-1]
        if _KIND.fullmatch(head) and "per" not in words:
            return codes != [0, 1]
        counting = codes == list(range(1, len(codes) + 1)) and len(codes) <= _MOST_UNNAMED_CODES
        return counting and not _AMOUNTS & set(words) and ranges[codes[0], codes[-1]] < _BATTERY

    return [name for name, codes in found.items() if is_coded(name, codes)]


def are_dates(name: str, values: Array) -> bool:
    """Such as 20240131, or any numbers under a name that ends in "date"."""
    if words_of(name)[-1] in ("date", "timestamp", "datetime"):
        return True
    if not 19000101 <= values.min() <= values.max() <= 21001231:
        return False
    months, days = np.divmod(values % 10_000, 100)
    return bool((np.isin(months, range(1, 13)) & np.isin(days, range(1, 32))).all())


def may_be_serial_dates(name: str, values: Array) -> bool:
    """Excel counts days from 1900, so the years 1940 to 2050 are 14,611 to 55,153."""
    least, most = values.min(), values.max()
    if not 14_611 <= least <= most <= 55_153 or not (values % 10).any():
        return False
    recent = len(values) >= _MANY and 40_000 <= least <= most <= 48_000 and not (values % 1).any()
    return bool(recent or any(map(_EVENT.fullmatch, words_of(name))))
