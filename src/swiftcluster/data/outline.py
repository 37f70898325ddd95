"""What there is to say about a table once its batches have gone by."""

import collections

from swiftcluster.formats.cleaning.cells import CleanBatch
from swiftcluster.wording import counted, quoted


class Outline:
    """The rows of each source, and notes on how they were read."""

    def __init__(self) -> None:
        self.count = self.rows_with_gaps = self._repeats = 0
        self._ends: dict[str, int] = {}
        self.doubts: list[str] = []  # The notes that the library gives as warnings.
        self._notes: dict[str, None] = {}
        self._strays: collections.Counter[str] = collections.Counter()
        self._first_strays: dict[str, str] = {}

    def add(self, clean: CleanBatch) -> None:
        self.add_rows(clean.batch.source, clean.count)
        self._repeats += clean.batch.repeats
        self.note(*clean.notes)

    def add_rows(self, source: str, count: int) -> None:
        self._ends[source] = self.count = self.count + count

    def add_strays(self, name: str, count: int, first: str) -> None:
        self._strays[name] += count
        self._first_strays.setdefault(name, first)

    def note(self, *notes: str) -> None:
        self._notes |= dict.fromkeys(notes)

    def doubt(self, *notes: str) -> None:
        self.doubts += [note for note in notes if note not in self._notes]
        self.note(*notes)

    @property
    def sources(self) -> list[str]:
        return list(self._ends)

    @property
    def notes(self) -> list[str]:
        notes = list(self._notes)
        if self._repeats:
            notes.append(f"Skipped {counted(self._repeats, 'repeat')} of the header.")
        for name, count in self._strays.items():
            notes.append(
                f"Column {quoted(name)} has {counted(count, 'cell')} with text in place of a "
                f"number, taken as missing: {self._first_strays[name]}"
                f"{', and others' * (count > 1)}."
            )
        if self.rows_with_gaps:
            rows = counted(self.rows_with_gaps, "row")
            notes.append(f"{rows} with gaps, measured on the values that are there.")
        return notes

    def place(self, row: int) -> str:
        starts = zip(self._ends, [0, *self._ends.values()], strict=False)
        source, start = [(source, start) for source, start in starts if start <= row][-1]
        return f"row {row - start + 1}" + f" of {source}" * (len(self._ends) > 1)
