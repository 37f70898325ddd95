import pytest

from swiftcluster.data.loading import load_table
from swiftcluster.data.table import Table
from swiftcluster.formats.batch import ReadOptions
from swiftcluster.formats.cleaning.columns import Wishes, columns_named
from swiftcluster.sources.budget import budget_of
from swiftcluster.sources.stored import rows_in


class Reading:
    def __init__(self, paths, wishes, options, limit):
        self.table = Table(paths, budget_of(limit, None), options)
        self.first = self.table.first
        wishes = {key: columns_named(self.first.batch, names) for key, names in wishes.items()}
        _, rows, self.choice, outline = load_table(self.table, Wishes(**wishes))
        self.values, self.names = rows_in(rows.values), list(rows.schema.names)
        self.count, self.notes = outline.count, " ".join(outline.notes)


@pytest.fixture
def read(tmp_path):
    """Takes files, or their contents, through every step up to the numbers."""

    def read(*files, name="in.csv", wishes=None, limit=None, **options):
        paths = []
        for place, file in enumerate(files):
            paths.append(tmp_path / f"{place}{name}" if isinstance(file, str | bytes) else file)
            if paths[-1] is not file:
                paths[-1].write_bytes(file.encode() if isinstance(file, str) else file)
        return Reading(paths, wishes or {}, ReadOptions(**options), limit)

    return read
