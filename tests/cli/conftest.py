import json

import numpy as np
import pytest
from click.testing import CliRunner

from swiftcluster.cli import main


class Shell:
    """Runs the command in this process, in an empty folder."""

    def __call__(self, *words, stdin=None):
        return CliRunner().invoke(
            main, [str(word) for word in words], stdin, catch_exceptions=False
        )

    def ok(self, *words, stdin=None):
        result = self(*words, stdin=stdin)
        assert result.exit_code == 0, result.stderr
        return result

    def fit(self, *words, stdin=None):
        return json.loads(self.ok("fit", *words, "--json", stdin=stdin).stdout)

    def error(self, *words):
        result = self(*words)
        assert result.exit_code != 0
        assert not result.stdout
        return result.stderr


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell()


@pytest.fixture
def customers(tmp_path):
    """Writes customers.csv, with groups of 30, 20 and 10 rows, and returns its age and income."""
    random = np.random.default_rng(0)
    centers = np.repeat([[25, 20_000], [45, 90_000], [70, 40_000]], [30, 20, 10], 0)
    values = (centers + random.normal(size=(60, 2)) * [2, 2000]).round(1)
    lines = [
        f"{row + 1},{'north' if row < 30 else 'south'},{age},{income}\n"
        for row, (age, income) in enumerate(values)
    ]
    (tmp_path / "customers.csv").write_text("CustomerID,region,age,income\n" + "".join(lines))
    return values
