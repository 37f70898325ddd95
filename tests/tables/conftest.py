import pytest

from swiftcluster.sources.budget import budget_of
from swiftcluster.tables.columns import Wishes, choose_columns
from swiftcluster.tables.loading import load_table
from swiftcluster.tables.parts import Parts
from swiftcluster.tables.sheet import ReadOptions


class Reading:
    def __init__(self, paths, wishes, options):
        parts = Parts(list(map(str, paths)), options, budget_of(None, None))
        loaded = load_table(parts, lambda table: choose_columns(table, wishes))
        self.table, outline, self.choice, self.features = loaded
        self.values = self.features.data
        self.notes = " ".join(outline.notes)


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
