"""From bytes in any encoding to pieces of UTF-8."""

import codecs
import re
from typing import Any

from swiftcluster.formats.limits import LONGEST_LINE

_AHEAD = 4096  # So that the last piece is never too short to be judged.
# Latin scripts seldom have four such bytes in a row, but for repeated signs, dashes and dots.
_WORD = re.compile(rb"(?!(?:\x80|\xa3|\x85|\x97|\xa0){2})[\x80-\xff]{4}[\x40-\xff]*")
_SAMPLE_BYTES = 1 << 20
# What spreadsheets save text in.
_ENCODINGS = ["utf-16", "utf-32", "cp874", "cp932", "cp949", "gb18030", "big5hkscs"]
_ENCODINGS += ["cp1251", "cp1252", "cp1253", "cp1255", "cp1256"]


def encoding_of(data: bytes, final: bool = True) -> str:
    """UTF-8 if it is valid, and else chardet's verdict.

    chardet is shown only words in other scripts: digits drown the evidence, and a lone sign such
    as a pound has no language.
    """
    try:
        codecs.utf_8_decode(data, "strict", final)
    except UnicodeDecodeError as error:
        import chardet

        marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE))
        words = dict.fromkeys(
            _WORD.findall(data, data.rfind(b"\n", 0, error.start) + 1, error.start + _SAMPLE_BYTES)
        )
        verdict = chardet.detect(
            data[:4] if marked else b" ".join(words),
            compat_names=False,
            include_encodings=_ENCODINGS,
            empty_input_encoding="cp1252",
        )
        return codecs.lookup(verdict["encoding"] or "cp1252").name
    return "utf-8"


class TextReader:
    """Hands out a stream as UTF-8, about `size` bytes at a time. A parser puts back the rest."""

    def __init__(self, stream: Any, source: str, encoding: str | None, size: int) -> None:
        self._stream, self.source, self._size = stream, source, size
        self.encoding: str | None = None  # Until there is more than ASCII.
        self.at_end, self.lines = False, 0  # The lines above the last piece.
        self._ahead, self._rest, self._handed, self._put_back = stream.read(_AHEAD), b"", 0, 0
        if encoding:
            try:
                b" ".decode(encoding, "ignore")
            except LookupError:
                raise ValueError(f"there is no encoding called {encoding!r}") from None
            self._use(codecs.lookup(encoding).name)
        if self._ahead.startswith(codecs.BOM_UTF8) and self.encoding in (None, "utf-8"):
            self._use("utf-8-sig")

    def _use(self, encoding: str) -> None:
        self.encoding, self._decoder = encoding, codecs.getincrementaldecoder(encoding)()

    def read(self, whole_lines: bool = True, until: bytes = b"") -> bytes:
        """What was put back, and more: at least as far as the next `until`."""
        self.lines, seen = self.lines + self._handed, self._put_back if until else 0
        while True:
            if len(self._rest) > LONGEST_LINE:
                raise ValueError(
                    f"{self.source}: line {self.lines + 1} is longer than the limit of "
                    f"{LONGEST_LINE // 10**6} MB, or opens a quote that is not closed; mend it"
                )
            text, self._rest = self._more(), b""
            end = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
            if not self.at_end and whole_lines:
                end *= text.find(until, seen, end) >= 0
                text, self._rest = text[:end], text[end:]
            if text or self.at_end:
                self._handed = 0 if self.at_end else line_ends(text)
                return text

    def put_back(self, text: bytes) -> None:
        self._put_back = len(text)
        self._rest, self._handed = text + self._rest, self._handed - line_ends(text)

    def _more(self) -> bytes:
        size = max(self._size, min(len(self._rest), LONGEST_LINE + 1 - len(self._rest)))
        pieces = [self._ahead, self._stream.read(size)]
        self._ahead = self._stream.read(_AHEAD)
        if len(self._ahead) < _AHEAD:
            pieces, self.at_end = [*pieces, self._ahead], True
        if not self.encoding and all(map(bytes.isascii, pieces)):
            return b"".join([self._rest, *pieces])
        data, first = b"".join(pieces), not self.lines and not self._rest
        if not self.encoding:
            self._use(encoding_of(data, self.at_end))
        try:
            text = self._decoder.decode(data, self.at_end)
        except UnicodeError as error:
            raise ValueError(
                f"cannot read {self.source} ({error}); name its encoding with --encoding"
            ) from None
        return self._rest + (text.removeprefix("\ufeff") if first else text).encode()


def line_ends(text: bytes) -> int:
    return text.count(b"\n") or text.count(b"\r")
