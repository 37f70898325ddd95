import itertools
import re

import numpy as np
import pytest
import scipy.sparse
from hypothesis import assume, given, settings, strategies

from swiftcluster import ClusterModel, StopRule
from tests import awkward, oracle


def least_inertia(values, weights, groups):
    """The plain dynamic programme over sorted values."""
    order = values.argsort()
    values, weights, count = values[order], weights[order], len(values)
    costs = np.full((count + 1, count + 1), np.inf)
    for start, stop in itertools.combinations(range(count + 1), 2):
        offsets, shares = values[start:stop] - values[start], weights[start:stop]
        costs[start, stop] = shares @ (offsets - shares @ offsets / shares.sum()) ** 2
    best = costs[0]
    for _ in range(groups - 1):
        best = (best[:, None] + costs).min(0)
    return best[-1]


@given(awkward.tables([1], rows=(12, 60)), strategies.integers(2, 12))
@settings(max_examples=80)
def test_one_variable_gets_the_global_optimum(table, groups):
    (data, random), values = table, table[0].ravel()
    assume(len(np.unique(values)) >= groups)
    weights = random.integers(1, 5, len(data)) * 1.0
    found = ClusterModel(data, groups, weights=weights).run(0).inertia
    rounding = weights.sum() * (4e-16 * np.median(np.abs(values))) ** 2
    assert found == pytest.approx(least_inertia(values, weights, groups), rel=1e-6, abs=rounding)


@pytest.mark.parametrize("lightest", [1e-10, 1e-20, 1e-40])
def test_a_tiny_weight_keeps_the_optimum(lightest):
    values, weights = np.random.default_rng(0).standard_normal(5000), np.ones(5000)
    weights[7] = lightest
    expected = ClusterModel(np.delete(values, 7), 100).run(0).inertia
    found = ClusterModel(values, 100, weights=weights).run(0)
    assert found.inertia == pytest.approx(expected, rel=1e-9)


def test_weighted_values_are_sorted_in_pieces(monkeypatch):
    random = np.random.default_rng(0)
    values, weights = random.integers(3000, size=9000) ** 2.0, random.integers(3, size=9000)
    expected = ClusterModel(values.repeat(weights), 9).run(0).inertia
    monkeypatch.setattr("swiftcluster.cpu.search.optimal_1d._STRETCH", 2048)
    assert ClusterModel(values, 9, weights=weights).run(0).inertia == pytest.approx(expected)


@pytest.mark.parametrize("groups", range(2, 24))
def test_evenly_spaced_values_tie_at_many_k(groups):
    values = np.arange(24.0)
    expected = least_inertia(values, np.ones(24), groups)
    assert ClusterModel(values, groups).run(0).inertia == pytest.approx(expected)


def test_many_values_in_two_groups_are_cut_at_the_best_place():
    values = np.sort(np.random.default_rng(0).lognormal(size=30_000))
    left, counts = np.cumsum(values - values.mean())[:-1], np.arange(1, len(values))
    best = 1 + np.argmax(left**2 / counts / counts[::-1])
    assert ClusterModel(values, 2).run(0).sizes.tolist() == [best, len(values) - best]


@given(awkward.tables([2, 19]), strategies.integers(2, 30), strategies.booleans())
@settings(max_examples=40)
def test_refinement_never_does_worse(table, groups, given_start):
    data, _ = table
    assume(len(np.unique(data, axis=0)) >= groups)
    options = {"initialization_rule": data[:groups]} if given_start else {}
    plain, refined = (
        ClusterModel(data, groups, refinement=level, **options).run(1).inertia
        for level in ("off", "standard")
    )
    assert refined <= plain * (1 + 1e-9)


@pytest.mark.parametrize("rule", ["av", "random_partitions"])
@pytest.mark.parametrize("columns", [2, 70])
def test_each_of_49_blobs_gets_a_centre(rule, columns):
    blobs = np.repeat(np.arange(49), 60)
    data = 0.02 * np.random.default_rng(0).standard_normal((len(blobs), columns))
    data[:, :2] += np.c_[blobs // 7, blobs % 7]
    for seed in range(8):
        assert (ClusterModel(data, 49, initialization_rule=rule).run(seed).sizes == 60).all()


def test_a_rare_far_group_survives_sampling():
    data = np.random.default_rng(0).standard_normal((1_000_050, 2))
    data[-50:] += 10_000
    assert ClusterModel(data, 2).run(0).sizes.tolist() == [1_000_000, 50]


def test_stop_rules_hold_for_each_descent():
    data = np.random.default_rng(0).standard_normal((30_000, 2))
    options = {"stopping_rules": [StopRule.iterations(2)]}
    plain = ClusterModel(data, 30, **options).run(0)
    refined = ClusterModel(data, 30, refinement="thorough", **options).run(0)
    assert refined.iterations == 2
    assert refined.inertia < plain.inertia


def test_history_and_diagnostics_show_the_descents_around_the_search(capsys):
    data = np.random.default_rng(0).standard_normal((2000, 2))
    plain = ClusterModel(data, 30, refinement="off").run(0)
    refined = ClusterModel(data, 30, show_diagnostics=True).run(0)
    distances = [step.distance for step in refined.history]
    assert distances[: plain.iterations] == pytest.approx([step.distance for step in plain.history])
    assert distances[-1] < distances[plain.iterations - 1]
    assert (np.diff(distances) <= 1e-12).all()
    numbers = re.findall(r"^ +(\d+) ", capsys.readouterr().out, re.MULTILINE)
    assert numbers == [str(number + 1) for number in range(refined.iterations)]


def test_single_moves_improve_sparse_rows():
    data = scipy.sparse.random_array((600, 400), density=0.02, format="csr", rng=0)
    plain, refined = (ClusterModel(data, 12, refinement=r).run(0) for r in ("off", "standard"))
    assert refined.inertia < 0.995 * plain.inertia
    squares = oracle.squared_distances(data.toarray(), refined.centers)
    assert refined.inertia == pytest.approx(squares.min(1).sum())


@pytest.mark.parametrize(
    ("name", "groups", "published"), [("iris", 10, 25.8340548), ("glass", 40, 39.4983)]
)
def test_published_optima(real_data, name, groups, published):
    data = np.load(real_data / "points" / f"{name}.npz")["X"]
    found = ClusterModel(data, groups, refinement="thorough").run(0)
    assert found.inertia == pytest.approx(published, rel=1e-4)
