import os
from pathlib import Path

import pytest

import swiftcluster


def start_cluster():
    distributed = pytest.importorskip("distributed")
    home = str(Path(swiftcluster.__file__).parents[1])
    return distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        env={"PYTHONPATH": os.pathsep.join([home, os.environ.get("PYTHONPATH", "")])},
    )


@pytest.fixture(scope="session")
def cluster():
    """Two workers, each a process of its own."""
    with start_cluster() as started:
        yield started


@pytest.fixture
def client(cluster):
    with cluster.get_client() as active:
        active.wait_for_workers(2, timeout=60)
        yield active
