"""Options, stop rules, randomness and diagnostics."""

import numpy as np
import pytest

from swiftcluster import ClusterModel, SeededRandomNumberGenerator, StopRule
from tests import oracle

DATA = np.random.default_rng(0).standard_normal((2000, 2))
START = DATA[:8]
CLASSIC = [StopRule.distance_change(0.01), StopRule.iterations(15)]


def descend(*rules, **options):
    return ClusterModel(DATA, 8, initialization_rule=START, stopping_rules=rules, **options).run()


@pytest.fixture
def peony(real_data):
    return np.loadtxt(real_data / "peony" / "test_image_data.csv", delimiter=",")


def test_the_peony_example(peony):
    model = ClusterModel(peony, 8, initialization_rule="av", stopping_rules=CLASSIC)
    distances = [model.run(seed).history[-1].distance for seed in range(20)]
    assert 697 < min(distances) <= np.mean(distances) < 750
    group_ids, means = model.run(0)
    assert means[group_ids].shape == peony.shape


def test_the_peony_from_known_centres(peony):
    history = ClusterModel(peony, 8, initialization_rule=peony[:2101:300]).run().history
    expected = [6277.5916, 1557.5549, 1203.0479, 1013.0785]
    np.testing.assert_allclose([step.distance for step in history[:4]], expected, atol=1e-4)


def test_iterations_follow_the_textbook_with_no_closing_pass():
    result = descend(StopRule.iterations(5))
    labels, centers, distances = oracle.lloyd(DATA, START, 5)
    np.testing.assert_array_equal(result.group_ids, labels)
    np.testing.assert_allclose(result.centers, centers)
    np.testing.assert_allclose([step.distance for step in result.history], distances)
    assert (result.iterations, result.stop_reason) == (5, "iterations")


@pytest.mark.parametrize("limit", [1.0, 0.05, 0.001])
def test_distance_change_stops_at_the_first_small_step(limit):
    distances = np.array(oracle.lloyd(DATA, START, 30)[2])
    expected = 2 + np.argmax(-np.diff(distances) / distances[1:] < limit)
    result = descend(StopRule.distance_change(limit), StopRule.distance_change(0))
    assert (result.iterations, result.stop_reason) == (expected, "distance_change")


def test_any_rule_ends_the_run():
    assert descend(StopRule.iterations(9), StopRule.iterations(3), CLASSIC[0]).iterations == 3
    assert descend(StopRule.iterations(999), StopRule.run_time(999)).stop_reason == "converged"
    assert descend(StopRule.center_shift(1e9)).stop_reason == "center_shift"


@pytest.mark.parametrize("rows", [2000, 40_000])
def test_no_time_at_all_still_gives_a_full_answer(rows):
    data = np.random.default_rng(0).standard_normal((rows, 2))
    result = ClusterModel(data, 8, stopping_rules=[StopRule.run_time(0)]).run(0)
    assert (result.iterations, result.stop_reason) == (1, "run_time")
    oracle.check_guarantees(result, data, 8)


def test_distances_are_euclidean():
    result = descend()
    expected = np.sqrt(oracle.squared_distances(DATA, result.centers))
    np.testing.assert_array_equal(result.distances(DATA), expected)
    np.testing.assert_array_equal(result.distances(DATA[:9]), expected[:9])
    assert result.predict(DATA[:0]).shape == (0,)
    assert result.predict(DATA[5:6]).tolist() == [result.group_ids[5]]


def test_the_seeded_generator_joins_two_states():
    first = (1664525 * 42 + 1013904223) % 2**32
    second = (1664525 * first + 1013904223) % 2**32
    assert SeededRandomNumberGenerator(42).next() == first + (second << 32)
    with pytest.raises(ValueError, match=r"2\*\*32"):
        SeededRandomNumberGenerator(2**32)


@pytest.mark.parametrize(
    "make", [int, np.random.default_rng, np.random.RandomState, SeededRandomNumberGenerator]
)
def test_every_choice_derives_from_the_generator(make):
    model = ClusterModel(DATA, 8, stopping_rules=[StopRule.iterations(1)])
    first, again, other = (model.run(make(seed)).inertia for seed in (1, 1, 2))
    assert first == again != other


def test_diagnostics_only_when_asked(capsys):
    descend(*CLASSIC)
    assert capsys.readouterr() == ("", "")
    result = descend(*CLASSIC, show_diagnostics=True)
    first, strategy, header, *rows, reason, total = capsys.readouterr().out.splitlines()
    assert first == "Clustering 2000 observations into 8 groups."
    assert strategy.startswith("Strategy: ")
    assert header.split() == ["Iter.", "Dist.", "%Cng.", "Time"]
    shown = [float(row.split()[1]) for row in rows]
    assert shown == pytest.approx([step.distance for step in result.history], rel=1e-4)
    assert "distance_change" in reason
    assert total.startswith("Total time")


def test_a_model_is_immutable():
    with pytest.raises(AttributeError, match="immutable"):
        ClusterModel(DATA, 2).number_of_groups = 3


@pytest.mark.parametrize(
    ("data", "groups", "options", "message"),
    [
        (DATA, 0, {}, "number_of_groups is 0"),
        (DATA, 2.5, {}, "whole number"),
        (DATA[:3], 4, {}, "3 rows.*4 groups"),
        (DATA[:0], 1, {}, "0 rows"),
        (np.zeros((2, 2, 2)), 1, {}, "reshape"),
        ([[1, 2], [3]], 1, {}, "differ in length"),
        (np.array([[1, "x"]], object), 1, {}, "row 0, column 1"),
        (DATA * 1j, 1, {}, "real numbers"),
        (DATA, 2, {"initialization_rule": "best"}, "choose one of"),
        (DATA, 2, {"initialization_rule": START}, "8 centres"),
        (DATA, 1, {"initialization_rule": [[np.nan, 0]]}, "NaN"),
        (DATA, 2, {"stopping_rules": [15]}, "StopRule"),
        (DATA, 2, {"refinement": "yes"}, "choose one of"),
        (DATA, 2, {"threads": 0}, "threads"),
        (DATA, 2, {"weights": [1, 2]}, "2000 rows"),
        (DATA[:2], 2, {"weights": [1, -2]}, "row 1"),
        (DATA[:2], 2, {"weights": [0, 0]}, "all weights are 0"),
    ],
)
def test_bad_input_names_its_cause(data, groups, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ClusterModel(data, groups, **options).run(0)


@pytest.mark.parametrize(
    ("rule", "value"),
    [(StopRule.iterations, 0), (StopRule.distance_change, 5), (StopRule.run_time, float("nan"))],
)
def test_bad_rules_are_refused(rule, value):
    with pytest.raises(ValueError, match="give"):
        rule(value)
