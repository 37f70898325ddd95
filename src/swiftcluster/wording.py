"""Small pieces of the sentences in messages, summaries and reports."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Sequence[str], most: int = 12) -> str:
    """
    >>> listed("abcd", most=2)
    'a, b and 2 more'
    """
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def shortened(text: str, longest: int) -> str:
    """Keeps both ends, since long names often differ only in how they end.

    >>> shortened("measurement_number_12", 12)
    'measure…r_12'
    """
    if len(text) <= longest:
        return text
    tail = longest // 3
    return f"{text[: longest - tail - 1]}…{text[-tail:]}"


def quoted(text: str) -> str:
    return repr(shortened(text, 60))


def printable(text: str) -> str:
    r"""Spells out control characters, which could otherwise drive a terminal.

    >>> print(printable("a\x1b[2Jb"))
    a\x1b[2Jb
    """
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
