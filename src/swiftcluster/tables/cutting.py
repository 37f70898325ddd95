"""Cutting text between records, so that each part can be read like a small file."""

import dataclasses
import re
from collections.abc import Iterator
from typing import IO

from swiftcluster.tables.decoding import as_utf8
from swiftcluster.tables.delimited import find_delimiter, read_delimited, read_more
from swiftcluster.tables.json_lines import read_json_lines
from swiftcluster.tables.sheet import ReadOptions, Sheet

_LONGEST_RECORD = 1 << 26


def delimited_parts(
    stream: IO[bytes], source: str, options: ReadOptions, size: int
) -> Iterator[Sheet]:
    """The first part settles the delimiter and the header."""
    first, delimiter, rest, lines = None, options.delimiter, b"", 0
    for piece, last in _pieces(stream, size):
        text = rest + piece
        if delimiter is None:
            start = as_utf8(text[: _after_last_line(text)] or b" ", options.encoding, source)[0]
            delimiter = find_delimiter(start, options.skip_rows or 0)
        end = len(text) if last else _after_last_record(text, delimiter)
        text, rest = text[:end], text[end:]
        if len(rest) > size + _LONGEST_RECORD:
            raise ValueError(
                f"{source}: line {lines + _line_ends(text) + 1} opens a quote that is not closed, "
                f"or is longer than {_LONGEST_RECORD >> 20} MB; mend that line"
            )
        if text and first is None:
            sheet = read_delimited(text, source, options)
            first = dataclasses.replace(sheet, stored=[each[:0] for each in sheet.stored])
            delimiter = sheet.delimiter
            yield sheet
        elif text and first:
            yield read_more(text, first, options.encoding, lines)
        lines += _line_ends(text)


def json_parts(stream: IO[bytes], source: str, options: ReadOptions, size: int) -> Iterator[Sheet]:
    """The first part settles the keys."""
    keys, rest, lines = None, b"", 0
    for piece, last in _pieces(stream, size):
        text = rest + piece
        end = len(text) if last else _after_last_line(text)
        text, rest = text[:end], text[end:]
        if text.strip():
            sheet = read_json_lines(text, source, options, lines, keys)
            keys = keys or sheet.headers
            yield sheet
        lines += _line_ends(text)


def _pieces(stream: IO[bytes], size: int) -> Iterator[tuple[bytes, bool]]:
    """Each with whether it is the last. That one is never short, so that it can be judged."""
    piece = stream.read(size)
    while len(ahead := stream.read(size // 4)) >= size // 4:
        yield piece, False
        piece = ahead + stream.read(size - size // 4)
    yield piece + ahead, True


def _line_ends(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")


def _after_last_line(text: bytes) -> int:
    return text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1


def _after_last_record(text: bytes, delimiter: str) -> int:
    r"""A quote opens a cell only at its start, and then the cell may have line ends.

    >>> _after_last_record(b'5" nail,1\n"a\nb",2\n"c\n', ",")
    18
    """
    end = _after_last_line(text)
    if b'"' not in text:
        return end
    edge = rb"[\r\n%s]" % re.escape(delimiter.encode())
    opens = rb'(?:\A|(?<=\A\xef\xbb\xbf)|(?<=%s)|(?<=%s ))"' % (edge, edge)
    cells = rb'(?:[^"\r\n]++|%s(?:[^"]++|"")*+"|(?!%s)")*+' % (opens, opens)
    found = re.compile(rb"(?:%s[\r\n])*+" % cells).match(text, 0, end)
    return found.end() if found else 0
