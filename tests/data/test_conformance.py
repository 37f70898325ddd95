"""Every source keeps the guarantees, and gives what memory gives."""

import numpy as np
import pytest

from swiftcluster import ClusterModel, InitializationRule, StopRule, choose_number_of_groups
from swiftcluster.model import run_on
from tests import oracle
from tests.data.places import ALL, blobs, placed

ENGINES = ["npy", "dask array"]


def assert_same(result, expected):
    np.testing.assert_array_equal(np.asarray(result.group_ids), expected.group_ids)
    np.testing.assert_array_equal(result.sizes, expected.sizes)
    for name in "means", "centers", "inertia":
        np.testing.assert_allclose(getattr(result, name), getattr(expected, name), 1e-11, 1e-12)
    assert (result.iterations, result.stop_reason) == (expected.iterations, expected.stop_reason)


@pytest.mark.parametrize("columns", [2, 19])
@pytest.mark.parametrize("place", ALL)
def test_the_same_centres_give_what_memory_gives(place, columns, request):
    data = blobs(6000 if columns == 2 else 2000, columns)
    start = np.vstack([data[:8], np.full((1, columns), 99.0)])  # The last one gets no rows.
    source, options = placed(place, data, request)
    model = ClusterModel(source, 9, initialization_rule=start, **options)
    assert run_on(model, lambda opened, _: opened.source.whole, 0) is None
    result, expected = model.run(), ClusterModel(data, 9, initialization_rule=start).run()
    assert_same(result, expected)
    oracle.check_guarantees(result, data, 9)
    np.testing.assert_array_equal(np.asarray(result.predict(source)), expected.group_ids)
    np.testing.assert_allclose(np.asarray(result.distances(source)), expected.distances(data))
    groups, distances = map(np.asarray, result.own_distances(source))
    np.testing.assert_array_equal(groups, expected.group_ids)
    np.testing.assert_allclose(distances, expected.distances(data).min(1))


@pytest.mark.parametrize("refinement", ["off", "standard"])
@pytest.mark.parametrize("rule", list(InitializationRule))
@pytest.mark.parametrize("place", ENGINES)
def test_every_start_keeps_the_guarantees_and_repeats(place, rule, refinement, request):
    data = blobs()
    weights = np.random.default_rng(1).integers(4, size=len(data)) * 0.5
    weights[:2500] = 0  # Whole chunks without weight.
    source, options = placed(place, data, request)
    options |= {"initialization_rule": rule, "refinement": refinement, "weights": weights}
    options["stopping_rules"] = StopRule.iterations(6)
    result, again = (ClusterModel(source, 7, threads=n, **options).run(3) for n in (1, 3))
    oracle.check_guarantees(result, data, 7, weights)
    np.testing.assert_array_equal(result.centers, again.centers)
    assert result.inertia == again.inertia


@pytest.mark.parametrize(
    "settings",
    [
        {"scale": "standard"},
        {"metric": "cosine"},
        {"missing": "ignore"},
        {"missing": "ignore", "scale": "standard", "metric": "cosine"},
        {"fixed_centers": [[0.0, 1.0]]},
        {"stopping_rules": StopRule.distance_change(0.01)},
        {"stopping_rules": StopRule.run_time(0)},
    ],
    ids=str,
)
@pytest.mark.parametrize("place", [*ENGINES, "csv"])
def test_options_mean_what_they_do_in_memory(place, settings, request):
    data, random = blobs() * [1, 50], np.random.default_rng(2)
    start = data[: 5 - ("fixed_centers" in settings)].copy()
    if "missing" in settings:
        data[4000:][random.random((2000, 2)) < 0.2] = np.nan  # Most chunks have no gap,
        data[:1200] = np.nan  # and some have nothing else.
    settings = settings | {"initialization_rule": start, "weights": random.random(len(data))}
    source, options = placed(place, data, request)
    result = ClusterModel(source, 5, **settings, **options).run()
    expected = ClusterModel(data, 5, **settings).run()
    assert_same(result, expected)
    for name in "deviations", "overall_means", "column_variance_explained":
        np.testing.assert_allclose(
            getattr(result.summary(), name), getattr(expected.summary(), name)
        )


@pytest.mark.parametrize("place", ENGINES)
def test_defaults_find_a_few_far_rows(place, request):
    data = np.random.default_rng(0).standard_normal((200_000, 2))
    data[77_000:77_005] += 10_000
    source, options = placed(place, data, request)
    result = ClusterModel(source, 2, **options | ({"memory_limit": "3MB"} if options else {})).run(
        0
    )
    assert result.sizes.tolist() == [199_995, 5]


@pytest.mark.parametrize("place", ENGINES)
def test_choosing_k_and_diagnostics(place, request, capsys):
    data = np.random.default_rng(0).standard_normal((6000, 2)) + 30 * (np.arange(6000) % 3)[:, None]
    source, options = placed(place, data, request)
    choice = choose_number_of_groups(source, range(2, 5), generator=0, **options)
    oracle.check_guarantees(choice.clustering, data, 3)
    ClusterModel(source, 3, show_diagnostics=True, **options).run(0)
    printed = capsys.readouterr().out
    assert "6000 observations" in printed
    assert "Strategy: ." not in printed


@pytest.mark.parametrize("place", ENGINES)
def test_faults_are_named(place, request):
    def refused(data, pattern, **settings):
        source, options = placed(place, data, request)
        with pytest.raises(ValueError, match=pattern):
            ClusterModel(source, 5, **options, **settings).run(0)

    data = blobs()
    refused(data, "group_size weighs all rows", group_size=(1, None))
    refused(data, "weight of row 5999 is -1", weights=np.append(np.ones(5999), -1))
    refused(data, "each of the 6000 rows", weights=np.ones(7))
    refused(np.repeat(data[:3], 2000, 0), r"3 distinct rows.*5 groups")
    data[-1] = 0
    refused(data, "row 5999 is all zeros", metric="cosine")
    data[-1, 1] = np.nan
    refused(data, "NaN.* row 5999, column 1")
    refused(data, "NaN.* row 5999, column 1", scale="standard")
