"""Inputs at the edge of float64, where rounding could take over."""

import numpy as np
import pytest
import scipy.sparse

from swiftcluster import ClusterModel, StopRule, choose_number_of_groups
from tests import oracle


@pytest.mark.parametrize("heaviest", [1e9, 1e12, 1e18])
def test_one_very_heavy_value_on_a_line(heaviest):
    values, weights = np.random.default_rng(3).normal(size=3000), np.ones(3000)
    weights[0] = heaviest
    plain = ClusterModel(values, 17, weights=weights, refinement="off").run(0)
    assert ClusterModel(values, 17, weights=weights).run(0).inertia <= plain.inertia


@pytest.mark.parametrize("rule", [StopRule.distance_change(0), StopRule.center_shift(0)], ids=repr)
def test_rows_one_bit_apart_end_the_descent(rule):
    values = np.repeat([0.3, 0.1 + 0.2, 0.7, 1.0], 75)
    result = ClusterModel(values, 4, stopping_rules=[rule, StopRule.iterations(500)]).run(0)
    assert result.iterations < 5
    assert result.sizes.tolist() == [75] * 4


def test_sparse_rows_beside_a_large_column():
    rows = scipy.sparse.csr_array([[1.7e9, 0], [1.7e9, 5]] * 2)
    assert ClusterModel(rows, 1).run(0).inertia == pytest.approx(25)
    rows = scipy.sparse.csr_array([[1.7e9, a, b] for a in (0, 1) for b in (0, 1)] * 50)
    assert ClusterModel(rows, 4).run(0).inertia == 0


@pytest.mark.parametrize("scale", ["none", "standard"])
def test_the_mean_of_a_column_that_the_heavy_row_lacks(scale):
    rows, weights = [[np.nan, 0], [1, 0], [3, 0], [100, 100]], [1e12, 1, 1, 1]
    result = ClusterModel(rows, 2, weights=weights, missing="ignore", scale=scale).run(0)
    assert result.means[0, 0] == pytest.approx(2)


@pytest.mark.parametrize("columns", [2, 19])
def test_many_equal_starting_centres_on_large_data(columns):
    data = np.random.default_rng(0).normal(size=(200_000 // columns, columns))
    start = data[np.arange(300) % 3]
    options = {"initialization_rule": start, "stopping_rules": StopRule.iterations(1)}
    result = ClusterModel(data, 300, **options).run()
    np.testing.assert_array_equal(result.centers[:3], data[:3])
    oracle.check_guarantees(result, data, 300)


def test_equal_sizes_from_mostly_one_value():
    data = np.random.default_rng(0).normal(size=(16_000, 2))
    data[1600:] = 0
    assert ClusterModel(data, 8, group_size=(2000, 2000)).run(0).sizes.tolist() == [2000] * 8


def test_scores_with_fixed_centres_far_away():
    data = np.random.default_rng(0).normal(size=(500, 2)) + 1e9
    choice = choose_number_of_groups(data, [2, 3], fixed_centers=[[0, 0], [200, 200]], generator=0)
    assert [score.variance_explained for score in choice.scores] == pytest.approx([0, 0], abs=1e-6)
