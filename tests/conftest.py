from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline: an example may have to wait for a kernel to compile.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "conformance: runs on every build of the kernels")


@pytest.fixture(scope="session")
def real_data():
    """The folder of third-party data sets, which the project does not ship."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the folder of real data sets is absent")
    return folder


@pytest.fixture
def many_cpus(monkeypatch):
    """Lets a team have all the threads it asks for, as on a larger machine."""
    monkeypatch.setattr("swiftcluster.compiler.team.available_cpus", lambda: 64)
