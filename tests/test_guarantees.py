"""The conformance suite for arrays: exact, honest, k groups, repeatable, weights are counts."""

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies

from swiftcluster import ClusterModel, InitializationRule, StopRule
from swiftcluster.data import dataset
from tests import awkward, oracle
from tests.numpy_block import NumpyBlock

pytestmark = pytest.mark.conformance
RULES = list(InitializationRule)


@pytest.fixture(autouse=True, params=["kernels", "numpy"])
def kind_of_block(request, monkeypatch):
    """Every test runs on the package's own block, and on one in plain NumPy."""
    if request.param == "numpy":
        opened = dataset.open_block

        def open_block(values, weights, team, **options):
            if options.get("once"):
                return opened(values, weights, team, **options)
            return NumpyBlock(values, weights)

        monkeypatch.setattr(dataset, "open_block", open_block)


def fit(data, groups, seed=0, **options):
    result = ClusterModel(data, groups, **options).run(seed)
    oracle.check_guarantees(result, data, groups, options.get("weights"))
    return result


def same_bits(one, other):
    for name in "group_ids", "means", "centers", "inertia":
        np.testing.assert_array_equal(getattr(one, name), getattr(other, name))
    assert [step.distance for step in one.history] == [step.distance for step in other.history]


@given(
    awkward.tables([1, 2, 3, 19]),
    strategies.sampled_from(RULES),
    strategies.sampled_from([(), StopRule.iterations(1), StopRule.distance_change(0.01)]),
    strategies.sampled_from(["off", "standard"]),
    strategies.booleans(),
)
@settings(max_examples=150)
def test_any_run_keeps_the_guarantees(table, rule, stop, refinement, weighted):
    data, random = table
    weights = random.integers(4, size=len(data)) * random.random(len(data)) if weighted else None
    groups = int(random.integers(1, 40))
    assume(len(np.unique(data[weights > 0] if weighted else data, axis=0)) >= groups)
    options = {"initialization_rule": rule, "stopping_rules": stop, "refinement": refinement}
    fit(data, groups, weights=weights, **options)


def test_the_block_under_test_does_the_passes(request, capsys):
    fit(np.random.default_rng(0).standard_normal((900, 40)), 20, show_diagnostics=True)
    assert ("plain NumPy" in capsys.readouterr().out) == ("numpy" in request.node.name)


def test_size_limits_hold():
    data = np.random.default_rng(0).lognormal(size=(300, 2))
    assert (ClusterModel(data, 6, group_size=(50, 50)).run(0).sizes == 50).all()


@pytest.mark.parametrize("columns", [2, 19])
@pytest.mark.parametrize("refinement", ["off", "standard"])
def test_threads_change_no_bit(columns, refinement, many_cpus):
    data = np.random.default_rng(0).standard_normal((12_000, columns))
    first = fit(data, 40, threads=1, refinement=refinement)
    for threads in 2, 8:
        same_bits(first, ClusterModel(data, 40, threads=threads, refinement=refinement).run(0))


def test_a_grid_full_of_ties_gives_the_same_bits_and_the_oracles_groups(many_cpus):
    grid = np.indices((61, 61)).reshape(2, -1).T * 1.0
    for threads in 2, 8:
        same_bits(fit(grid, 25, threads=1), fit(grid, 25, threads=threads))
    start = grid[np.random.default_rng(0).choice(len(grid), 25, replace=False)]
    result = fit(grid, 25, initialization_rule=start, stopping_rules=[StopRule.iterations(9)])
    np.testing.assert_array_equal(result.group_ids, oracle.lloyd(grid, start, 9)[0])


@pytest.mark.parametrize("columns", [2, 19])
def test_a_weight_counts_a_row_that_often(columns):
    random = np.random.default_rng(1)
    data, weights = random.standard_normal((2000, columns)), random.integers(4, size=2000)
    start = np.vstack([data[:8], np.full((2, columns), 50.0)])
    weighted = fit(data, 10, initialization_rule=start, weights=weights)
    repeated = fit(data.repeat(weights, 0), 10, initialization_rule=start)
    np.testing.assert_array_equal(weighted.group_ids.repeat(weights), repeated.group_ids)
    np.testing.assert_allclose(weighted.means, repeated.means)
    assert weighted.inertia == pytest.approx(repeated.inertia)
    assert weighted.iterations == repeated.iterations


@pytest.mark.parametrize("rule", RULES)
def test_weight_0_removes_a_row(rule):
    result = fit([0.0, 1, 10, 11, 1e6], 2, weights=[1, 1, 1, 1, 0], initialization_rule=rule)
    assert sorted(result.means.ravel()) == [0.5, 10.5]


@pytest.mark.parametrize("rule", RULES)
def test_one_row_among_copies_is_a_centre(rule):
    result = fit([[1.0, 2]] * 299 + [[3.0, 4]], 2, initialization_rule=rule)
    assert result.centers.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("columns", [1, 2])
def test_too_few_distinct_rows(rule, columns):
    data = np.repeat([[0.1] * columns, [0.7] * columns, [5.3] * columns], 20, 0)
    with pytest.raises(ValueError, match=r"3 distinct rows.*5 groups"):
        ClusterModel(data, 5, initialization_rule=rule).run(0)


@pytest.mark.parametrize("stop", [(), [StopRule.iterations(1)]])
@pytest.mark.parametrize("start", [np.zeros((9, 2)), 1e9 + np.arange(18.0).reshape(9, 2)])
def test_hopeless_starts_still_give_k_groups(start, stop):
    data = np.random.default_rng(0).standard_normal((500, 2))
    assert fit(data, 9, initialization_rule=start, stopping_rules=stop).sizes.all()


def test_the_obvious_answers():
    data = np.random.default_rng(0).standard_normal((60, 2))
    np.testing.assert_allclose(fit(data, 1).means, data.mean(0, keepdims=True))
    assert fit(data, 60).inertia == 0
    assert fit(data[:1], 1).means.tolist() == data[:1].tolist()
    data[:, 1] = 7
    assert (fit(data, 4).means[:, 1] == 7).all()
    assert fit([0.0, 4], 1, weights=[3, 3]).inertia == 24


def test_converged_centres_are_the_means_and_groups_descend_in_size():
    result = fit(np.random.default_rng(0).standard_normal((3000, 2)), 12)
    assert result.stop_reason == "converged"
    np.testing.assert_array_equal(result.centers, result.means)
    assert (np.diff(result.sizes) <= 0).all()
