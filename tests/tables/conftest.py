import pytest

from swiftcluster.tables.columns import Wishes, choose_columns
from swiftcluster.tables.features import features_of
from swiftcluster.tables.reading import read_sheets
from swiftcluster.tables.sheet import ReadOptions
from swiftcluster.tables.table import Table


class Reading:
    def __init__(self, paths, wishes, options):
        self.table = Table(read_sheets(list(map(str, paths)), options), options.decimal)
        self.choice = choose_columns(self.table, wishes)
        self.features = features_of(self.table, self.choice)
        self.values = self.features.data
        self.notes = " ".join(self.table.notes + self.features.notes)


@pytest.fixture
def read(tmp_path):
    """Takes files, or their contents, through every step up to the numbers."""

    def read(*files, name="in.csv", wishes=None, **options):
        paths = []
        for place, file in enumerate(files):
            paths.append(tmp_path / f"{place}{name}" if isinstance(file, str | bytes) else file)
            if paths[-1] is not file:
                paths[-1].write_bytes(file.encode() if isinstance(file, str) else file)
        return Reading(paths, Wishes(**wishes or {}), ReadOptions(**options))

    return read
