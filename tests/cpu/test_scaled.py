"""Rows that are scaled as they are read give the bits of a scaled copy."""

import tracemalloc

import numpy as np
import pytest

from swiftcluster import ClusterModel, StopRule

STEPS = [{"metric": "cosine"}, {"scale": "standard"}, {"metric": "cosine", "scale": "standard"}]


@pytest.mark.conformance
@pytest.mark.parametrize("steps", STEPS)
@pytest.mark.parametrize(
    ("columns", "groups", "dtype"),
    [(3, 2, "f4"), (3, 40, "u1"), (11, 9, "f2"), (19, 200, "f4"), (100, 40, "f4")],
)
def test_the_same_result_as_from_a_copy(monkeypatch, steps, columns, groups, dtype):
    data = np.random.default_rng(0).uniform(1, 200, (3000, columns)).astype(dtype)
    start = data[:groups] + 0.25
    options = {"initialization_rule": start, "stopping_rules": StopRule.iterations(4)}
    copied = ClusterModel(data, groups, **steps, **options).run()
    monkeypatch.setattr("swiftcluster.data.preparation._COPIED_CELLS", 0)
    read = ClusterModel(data, groups, **steps, **options).run()
    for name in "group_ids", "prepared_centers", "means":
        np.testing.assert_array_equal(getattr(read, name), getattr(copied, name))
    assert read.inertia == pytest.approx(copied.inertia, rel=1e-13)
    searched = ClusterModel(data, groups, **steps).run(0)
    np.testing.assert_array_equal(searched.predict(data), searched.group_ids)
    assert searched.inertia <= copied.inertia * 1.001


def test_size_limits_and_rows_of_zeros(monkeypatch):
    monkeypatch.setattr("swiftcluster.data.preparation._COPIED_CELLS", 0)
    data = np.random.default_rng(0).random((300, 5), np.float32)
    assert (ClusterModel(data, 3, metric="cosine", group_size=(100, 100)).run(0).sizes == 100).all()
    data[7] = 0
    with pytest.raises(ValueError, match="row 7 is all zeros"):
        ClusterModel(data, 3, metric="cosine").run(0)


@pytest.mark.parametrize("steps", STEPS[:2])
def test_no_float64_copy_is_made(steps):
    data = np.random.default_rng(0).standard_normal((40_000, 256), np.float32)
    model = ClusterModel(data, 50, **steps)
    model.run(0)
    tracemalloc.start()
    model.run(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes
