"""The categories of a column, in which letter case and spacing do not count."""

import collections
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from swiftcluster.formats.arrow_columns import is_text, python_values, text_of
from swiftcluster.formats.batch import tidied
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.spelling import MISSING
from swiftcluster.numeric import Array

UNSEEN, GAP = -1, -2
# "None" or "-" is as likely to be a category as a gap.
_GAP_WORDS = MISSING - {"none", "nil", "-", "--", "---"}
_WHOLE = re.compile(r"(-?\d+)\.0")  # As whole numbers are saved from a column that has a gap.


def category_key(text: str) -> str:
    """What all spellings of one category have in common."""
    return tidy(text).casefold()


def tidy(text: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(text := tidied(text))) else text


class Categories:
    """The spellings seen in a column so far. Each has a code, in the order of first appearance."""

    def __init__(self) -> None:
        self.counts: collections.Counter[str | None] = collections.Counter()
        self._gap_words: frozenset[str] = frozenset([""])

    def codes(self, clean: CleanBatch, name: str) -> Array:
        """Counts a batch's cells, and gives their codes."""
        column = clean.batch.columns[name]
        if column.type.num_fields:
            raise TypeError(f"column {name!r} holds lists or the like; give one category a row")
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        try:
            coded = column.combine_chunks().dictionary_encode("encode")
        except pa.ArrowException:
            coded = text_of(column).combine_chunks().dictionary_encode("encode")
        texts = [*_texts(coded.dictionary), None]
        own = coded.indices.to_numpy().copy()
        own[clean.totals] = len(texts) - 1
        for text, count in zip(texts, np.bincount(own, minlength=len(texts)).tolist(), strict=True):
            self.counts[text] += count
        self._gap_words |= _GAP_WORDS if clean.batch.untyped else frozenset()
        self._gap_words |= clean.gap_words
        places = {text: place for place, text in enumerate(self.counts)}
        return np.array([places[text] for text in texts], np.float32)[own]

    def usual(self) -> list[str]:
        """Each category under its commonest spelling, in alphabetical order."""
        counts: collections.Counter[str] = collections.Counter()
        for text, count in self.counts.items():
            if text is not None and count:
                counts[tidy(text)] += count
        usual = {text.casefold(): text for text, _ in reversed(counts.most_common())}
        return sorted(text for key, text in usual.items() if key not in self._gap_words)

    def places(self, known: Sequence[str]) -> Array:
        """For each code, the place of its category among the `known`, or `UNSEEN` or `GAP`."""
        loose = {category_key(text): place for place, text in reversed([*enumerate(known)])}
        # A model of 0.1.0 spells a Parquet file's times with a fraction of zeros.
        times = {re.sub(r"(?<=:\d\d)\.0+", "", key): at for key, at in loose.items()}
        loose = dict.fromkeys(self._gap_words, GAP) | times | loose
        exact = {None: GAP} | {text: place for place, text in enumerate(known)}
        return np.array(
            [exact.get(text, loose.get(category_key(text or ""), UNSEEN)) for text in self.counts]
        )


def _texts(values: Any) -> list[str | None]:
    if is_text(values):
        return values.to_pylist()
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        return [None if n != n else str(int(n) if n.is_integer() else n) for n in numbers]
    return [None if value is None else str(value) for value in python_values(values)]
