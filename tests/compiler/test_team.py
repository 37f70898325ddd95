import numpy as np
import pytest

from swiftcluster.compiler import team as threads
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from tests import oracle


@pytest.mark.conformance
def test_helpers_left_over_from_a_larger_job_stay_out_of_a_small_one(many_cpus):
    random = np.random.default_rng(0)
    large, small, centers = (random.random((rows, 19)) for rows in (20_000, 130, 300))
    expected = oracle.nearest(small, centers)
    with Team(8) as team:
        for _ in range(30):
            DenseBlock(large, None, team, once=True).assign(centers)
            for _ in range(10):
                labels = DenseBlock(small, None, team, once=True).assign(centers)
                np.testing.assert_array_equal(labels, expected)


@pytest.mark.parametrize(("setting", "most"), [("1", 1), ("1,4", 1), ("", 64), ("many", 64)])
def test_default_threads_follow_the_openmp_setting(monkeypatch, many_cpus, setting, most):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert (Team().threads, Team(3).threads) == (most, 3)


@pytest.mark.parametrize(
    ("files", "cpus"),
    [
        ({"cpu.max": "150000 100000"}, 2),
        ({"cpu.max": "max 100000"}, 16),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_no_team_outgrows_a_containers_quota(monkeypatch, tmp_path, files, cpus):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(16), raising=False)
    assert Team(32).threads == cpus
