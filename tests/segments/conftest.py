import numpy as np
import pandas as pd
import pytest

from swiftcluster import ClusterModel
from tests.cli.conftest import shell as shell

NAMES = ["Regulars", "Lapsed", "Best"]


def _shoppers(seed, rows=1500):
    random = np.random.default_rng(seed)
    kind = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "days": (np.array([60, 250, 25])[kind] + random.normal(0, 12, rows)).clip(0).round(),
            "orders": np.exp(np.array([1.2, 0.3, 3])[kind] + random.normal(0, 0.4, rows)).round(),
            "spend": np.exp(np.array([6, 5, 8.5])[kind] + random.normal(0, 0.6, rows)).round(2),
            "country": np.where(random.random(rows) < 0.2 + 0.3 * kind, "France", "Spain"),
        },
        index=[f"c{row}" for row in range(rows)],
    )


@pytest.fixture
def shoppers():
    """Makes a table of three kinds of customer, with two long-tailed columns, from a seed."""
    return _shoppers


@pytest.fixture
def table():
    return _shoppers(0)


@pytest.fixture
def result(table):
    model = ClusterModel(table, 3, columns=["days", "orders", "spend"], scale="auto")
    return model.run(0).named(NAMES)
