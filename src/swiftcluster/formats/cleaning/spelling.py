"""The ways in which people type a number, or the lack of one."""

import functools
import re
from typing import NamedTuple

MISSING = frozenset(
    {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?", "\\n"}
    | {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "+nan", "null", "(null)", "none", "nil"}
    | {"missing", "#n/a", "#na", "#n/a n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
    | {"#null!", "#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!"}
)

FULL_WIDTH = {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,-%"}

_MINUS = "-\N{MINUS SIGN}\N{EN DASH}"
_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = (
    r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?[$¢£¤¥฿\u20a0-\u20c0]"
    r"|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|kr\.?|zł|Kč|Rs\.?)"
)
_UNIT = re.compile(f"%|{_CURRENCY}")
_SAME_SIGN = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "kr.": "kr"}
_SIGNED = re.compile(
    rf"(?P<open>\()?(?P<sign>[{_MINUS}+])?\s*+(?:{_CURRENCY}\s*+)?(?P<inner>[{_MINUS}+(])?"
    rf"(?P<digits>[0-9.,](?:[0-9.,{_GAPS}]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"\s*+(?:%|{_CURRENCY})?(?P<end>[{_MINUS})])?"
)
_DASH = f"[{_MINUS}\N{EM DASH}]"
_ACCOUNTING_ZERO = re.compile(rf"{_CURRENCY}\s*+{_DASH}|{_DASH}\s*+{_CURRENCY}")
_LONGEST = 400  # Of a number with all its trimmings; the largest float has 309 digits.


def _digits(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"\d{{1,3}}(?:[{other}{_GAPS}]\d{{3}})+"
    lakhs = rf"\d{{1,2}}(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(rf"(?:\d+|{grouped}|{lakhs})(?:[{mark}]\d*)?|[{mark}]\d+")


_DIGITS = {".": _digits(".", ","), ",": _digits(",", ".")}


class Spelling(NamedTuple):
    """How a cell spells a number."""

    marks: str  # The decimal marks with which it can be read.
    negative: bool
    start: int  # The span of its digits, separators and exponent. Empty for a zero.
    stop: int
    separators: str  # Which of dot and comma it has.


@functools.lru_cache(4096)
def spelling(cell: str) -> Spelling | None:
    """None for a cell that is no number.

    >>> spelling("($1,234.50)")
    Spelling(marks='.', negative=True, start=2, stop=10, separators='.,')
    >>> spelling("1.234").marks, spelling("12,5 %").marks, spelling("31.01.2024")
    ('.,', ',', None)
    """
    start, stop = len(cell) - len(cell.lstrip()), len(cell.rstrip())
    if _ACCOUNTING_ZERO.fullmatch(cell, start, stop):
        return Spelling(".,", False, start, start, "")
    found = _SIGNED.fullmatch(cell, start, stop) if stop - start <= _LONGEST else None
    if not found:
        return None
    signs = "".join(found[part] or "" for part in ("open", "sign", "inner", "end"))
    if signs not in ("", "+", "()", *_MINUS):
        return None
    digits = found["digits"]
    marks = "".join(mark for mark, form in _DIGITS.items() if form.fullmatch(digits))
    stop = found.end("exponent" if found["exponent"] else "digits")
    separators = "".join(mark for mark in ".," if mark in digits)
    negative = signs not in ("", "+")
    return Spelling(marks, negative, found.start("digits"), stop, separators) if marks else None


def unit_of(cell: str) -> str:
    """A number's percent sign or currency, if any."""
    found = _UNIT.search(cell)
    return _SAME_SIGN.get(found[0], found[0]) if found else ""


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_infinity(cell: str) -> bool:
    return cell.strip().lower().lstrip("+-") in ("inf", "infinity", "∞")
