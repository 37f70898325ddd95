"""Number types, ranges, layouts and sizes."""

import tracemalloc

import numpy as np
import pytest

from swiftcluster import ClusterModel, StopRule
from tests import oracle

FEW = {"stopping_rules": [StopRule.iterations(3)]}


def blobs(rows, columns):
    random = np.random.default_rng(0)
    return random.standard_normal((rows, columns)) + 9 * random.integers(4, size=(rows, 1))


def test_float32_far_from_the_origin():
    values = np.array([-65538, -65536, 65536, 65538], np.float32)
    result = ClusterModel(values.repeat(50), 4).run(0)
    assert sorted(result.means.ravel()) == values.tolist()
    assert result.inertia == 0
    assert ClusterModel(np.float32([-4096.5, -4095.5, 4095.5, 4096.5]), 2).run(0).inertia == 1


def test_narrow_types_do_not_saturate():
    assert ClusterModel(np.tile(np.float32([1, -1]), 20_000_000), 1).run(0).inertia == 40_000_000
    assert ClusterModel(np.full(1000, 200, np.float16), 1).run(0).means.item() == 200


@pytest.mark.parametrize("columns", [2, 19])
@pytest.mark.parametrize("factor", [1e30, 1e-30, 1e120, 1e-120])
def test_the_unit_does_not_matter(columns, factor):
    data = blobs(3000, columns)
    expected, found = (ClusterModel(rows, 4).run(0).group_ids for rows in (data, data * factor))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("factor", [1e200, 1e-200])
def test_an_impossible_range_is_named(factor):
    with pytest.raises(ValueError, match="range"):
        ClusterModel(blobs(300, 2) * factor, 4).run(0)


@pytest.mark.parametrize("rule", ["av", "forgy", "random_partitions", "given"])
@pytest.mark.parametrize(("rows", "columns"), [(9, 2), (50_000, 1), (50_000, 2), (50_000, 19)])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_value_that_is_not_finite_is_named(rule, rows, columns, value):
    data = blobs(rows, columns)
    start, fitted = data[:3].copy(), ClusterModel(data[:50], 3).run(0)
    data[-1, -1] = value
    model = ClusterModel(data, 3, initialization_rule=start if rule == "given" else rule)
    for call in model.run, lambda: fitted.predict(data), lambda: fitted.distances(data):
        with pytest.raises(ValueError, match=f"row {rows - 1}, column {columns - 1}"):
            call()


@pytest.mark.parametrize("dtype", ["float16", "uint8", "int8", "int64", "uint64", ">f8", "bool"])
def test_any_real_type_gives_the_groups_of_float64(dtype):
    data = np.abs(blobs(1500, 19) - 3 * (dtype == "bool")).round()
    data = (data > 1 if dtype == "bool" else data - 20 * (dtype in ("int8", "int64"))).astype(dtype)
    start = np.unique(data.astype(np.float64), axis=0)[::20][:5]
    result = ClusterModel(data, 5, initialization_rule=start, **FEW).run()
    oracle.check_guarantees(result, data, 5)
    np.testing.assert_array_equal(result.predict(data.astype(np.float64)), result.group_ids)


@pytest.mark.parametrize("columns", [2, 19])
def test_any_layout_gives_the_same_bits_and_is_left_alone(columns):
    data = blobs(3000, columns)
    expected = ClusterModel(data, 5, **FEW).run(0)
    spread = np.zeros((6000, 3 * columns))
    spread[::-2, ::-3] = data
    for layout in np.asfortranarray(data), spread[::-2, ::-3], data.tolist():
        if isinstance(layout, np.ndarray):
            layout.flags.writeable = False
        np.testing.assert_array_equal(ClusterModel(layout, 5, **FEW).run(0).means, expected.means)
        np.testing.assert_array_equal(layout, data)


def test_more_than_2_to_the_31_cells(tmp_path):
    data = np.memmap(tmp_path / "cells", np.uint8, "w+", shape=(2**21 + 9, 1025))
    data[-3:] = 200
    data.flags.writeable = False
    start = np.array([[0.0] * 1025, [150.0] * 1025])
    result = ClusterModel(
        data, 2, initialization_rule=start, stopping_rules=StopRule.iterations(1)
    ).run()
    assert result.group_ids[-5:].tolist() == [0, 0, 1, 1, 1]
    assert (result.means[1] == 200).all()


def test_rows_times_groups_above_2_to_the_31():
    data = np.random.default_rng(0).random((600_000, 2))
    result = ClusterModel(data, 4000, initialization_rule=data[:4000], **FEW).run()
    expected = oracle.nearest(data[-500:], result.centers)
    np.testing.assert_array_equal(result.group_ids[-500:], expected)


@pytest.mark.parametrize(("columns", "groups"), [(2, 100), (19, 300)])
def test_extra_memory_is_a_float32_copy_and_a_few_numbers_a_row(columns, groups):
    data = blobs(500_000, columns)
    ClusterModel(data, groups, threads=2, **FEW).run(0)  # Compiling is not to count.
    tracemalloc.start()
    ClusterModel(data, groups, threads=2, **FEW).run(0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(data) * (4 * columns + 8 * 6)
