"""Survey answers as numbers: words on an ordered scale, and codes that stand for no answer."""

import collections
import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pyarrow as pa

from swiftcluster.data.schema import Coding
from swiftcluster.errors import Option, OptionError
from swiftcluster.formats.arrow_columns import is_text
from swiftcluster.formats.cleaning.categories import UNSEEN, Categories, category_key
from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.formats.cleaning.columns import ColumnChoice, Wishes
from swiftcluster.formats.cleaning.numbers import Numbers
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed, quoted

_ORDERED = Option("ordered")


def coding_for(first: CleanBatch, wishes: Wishes) -> Coding | None:
    """A column of text takes the list of answers that most of its cells are on."""
    codes, scales = Coding({}, tuple(wishes.missing_values)), wishes.ordered
    for answers in scales.values() if isinstance(scales, Mapping) else scales:
        keys = set(map(category_key, answers))
        if len(keys) < max(len(answers), 2) or "" in keys:
            raise OptionError(_ORDERED, " needs two or more different answers, lowest first")
    if isinstance(scales, Mapping):
        ordered = {first.batch.require(name, "ordered"): tuple(scales[name]) for name in scales}
    else:
        first, ordered = _with_gap_words(first, codes), {}
        spared = {first.batch.require(name, "categorical") for name in wishes.categorical}
        for name in first.batch.names if scales else ():
            if name not in spared and _holds_words(first, name):
                shares = [_share_on(first, name, answers) for answers in scales]
                if max(shares) > 0.5:
                    ordered[name] = tuple(scales[shares.index(max(shares))])
        if unused := [answers for answers in scales if tuple(answers) not in ordered.values()]:
            answers = listed([*map(quoted, unused[0])])
            raise OptionError(_ORDERED, f" lists {answers}, but no column holds mostly those")
    return codes._replace(ordered=ordered) if ordered or codes.missing_values else None


def _holds_words(clean: CleanBatch, name: str) -> bool:
    if clean.batch.matrix is not None:
        return False
    column = clean.batch.columns[name]
    return is_text(column) or pa.types.is_dictionary(column.type)


def _counts_rows(values: Array) -> bool:
    """With a gap for its row 99, a row counter would no longer be known for one."""
    return len(values) >= 30 and bool((values[1:] == values[:-1] + 1).all())


def _with_gap_words(clean: CleanBatch, coding: Coding) -> CleanBatch:
    clean = copy.copy(clean)
    clean.gap_words = frozenset(map(category_key, coding.missing_values))
    return clean


def _places(clean: CleanBatch, name: str, answers: Sequence[str]) -> Array:
    """Each cell's place among the answers, or `UNSEEN` or `GAP`."""
    found = Categories()
    codes = found.codes(clean, name).astype(np.intp)
    return found.places(answers)[codes]


def _share_on(clean: CleanBatch, name: str, answers: Sequence[str]) -> float:
    places = _places(clean, name, answers)
    known = int((places >= 0).sum())
    return known / max(known + int((places == UNSEEN).sum()), 1)


class Recoder:
    """Applies a `Coding` to batches, and counts the cells that it takes as missing."""

    def __init__(self, coding: Coding | None, spared: str | None = None) -> None:
        """The column `spared` is left as it is."""
        self.coding, self._spared = coding, spared
        self.counts: collections.Counter[str] = collections.Counter()

    @classmethod
    def renamed(cls, coding: Coding | None, columns: Mapping[str, str]) -> Self:
        """For a table that has each of the coding's columns under the name given here."""
        if coding is None:
            return cls(None)
        return cls(coding._replace(ordered={columns[a]: b for a, b in coding.ordered.items()}))

    def recoded(self, clean: CleanBatch) -> CleanBatch:
        """A batch with the same cells, whose `values` follow the coding."""
        if self.coding is None:
            return clean
        clean, batch, codes = _with_gap_words(clean, self.coding), clean.batch, self.coding
        spared = self._spared and batch.require(self._spared, "weights")
        if batch.matrix is not None:
            coded = np.isin(batch.matrix, codes.missing_numbers)
            coded[:, [name == spared for name in batch.names]] = False
            self.counts.update(dict(zip(batch.names, coded.sum(0).tolist(), strict=True)))
            clean.batch = dataclasses.replace(batch, matrix=np.where(coded, np.nan, batch.matrix))
            return clean
        numbers = dict(clean.numbers)
        for name in batch.names:
            found = None if name == spared or name in clean.vector_names else clean.values(name)
            words = _holds_words(clean, name)
            if name in codes.ordered and words:
                places = _places(clean, name, codes.ordered[name])
                strays = np.flatnonzero(places == UNSEEN)
                numbers[name] = Numbers(np.where(places >= 0, places + 1.0, np.nan), strays)
            elif found and codes.missing_values:
                coded, strays = np.isin(found.values, codes.missing_numbers), found.strays
                if coded.any() and _counts_rows(found.values):
                    continue
                if len(strays) and words:
                    strays = strays[_places(clean, name, ())[strays] == UNSEEN]
                self.counts[name] += int(coded.sum()) + len(found.strays) - len(strays)
                if name in numbers or batch.in_memory:
                    values = np.where(coded, np.nan, found.values)
                    numbers[name] = Numbers(values, strays, found.doubt)
        clean.numbers, clean.ordered_names = numbers, frozenset(codes.ordered)
        return clean

    def coding_of(self, choice: ColumnChoice) -> Coding | None:
        """The part of the coding that a model of these columns keeps."""
        if self.coding is None:
            return None
        used = set(choice.used) - set(choice.categorical)
        ordered = {name: answers for name, answers in self.coding.ordered.items() if name in used}
        codes = self.coding.missing_values
        return Coding(ordered, codes) if ordered or codes else None

    def notes(self, used: Sequence[str]) -> list[str]:
        if self.coding is None:
            return []
        by_scale = collections.defaultdict(list)
        for name in filter(self.coding.ordered.__contains__, used):
            by_scale[self.coding.ordered[name]].append(name)
        notes = [
            f"In {listed(names, 6)}, answers count from 1 for {quoted(answers[0])} to "
            f"{len(answers)} for {quoted(answers[-1])}."
            for answers, names in by_scale.items()
        ]
        if taken := [name for name in used if self.counts[name]]:
            cells = listed([f"{counted(self.counts[name], 'cell')} of {name}" for name in taken], 8)
            notes.append(f"Took {listed(self.coding.missing_values)} as no answer: {cells}.")
        return notes
