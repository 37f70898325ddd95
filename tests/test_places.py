import json
import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import swiftcluster
from swiftcluster import ClusterModel, choose_number_of_groups
from swiftcluster.cli import main
from swiftcluster.explain.place_map import projected

RANDOM = np.random.default_rng(0)
WORLD = np.column_stack([RANDOM.uniform(-90, 90, 500), RANDOM.uniform(-180, 180, 500)])
WEIGHTS = RANDOM.integers(1, 50, 500)
FIJI = "lat,lon\n-17,179.8\n-17,179.9\n-17,-179.9\n-17,-179.8\n-17,168.3\n-17,168.4\n"


def haversine(places, centers):
    (a, x), (b, y) = np.radians(places).T[:, :, None], np.radians(centers).T
    half = np.sin((a - b) / 2) ** 2 + np.cos(a) * np.cos(b) * np.sin((x - y) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(half))


def fit(data, groups, **options):
    return ClusterModel(data, groups, metric="geographic", **options).run(0)


@pytest.mark.parametrize("kind", ["array", "streamed", "dask", "loaded"])
def test_distances_are_the_haversine_formula(kind, tmp_path):
    data = da.from_array(WORLD, (200, 2)) if kind == "dask" else WORLD
    if kind == "streamed":
        np.save(data := tmp_path / "world.npy", np.tile(WORLD, (1000, 1)))
    options = {"memory_limit": "8MB"} if kind == "streamed" else {"weights": WEIGHTS}
    result = fit(data, 6, **options)
    ids, weights = np.asarray(result.group_ids)[:500], options.get("weights", np.ones(500))
    if kind == "loaded":
        result.save(tmp_path / "world.model")
        result = swiftcluster.load(tmp_path / "world.model")
    expected = haversine(WORLD, result.centers)
    np.testing.assert_array_equal(ids, expected.argmin(1))
    np.testing.assert_allclose(result.distances(WORLD), expected)
    np.testing.assert_allclose(result.own_distances(WORLD)[1], expected.min(1))
    np.testing.assert_allclose(result.nearest(WORLD, 2)[1], np.sort(expected)[:, :2])
    squares = np.bincount(ids, weights * expected.min(1) ** 2) / np.bincount(ids, weights)
    summary = result.summary()
    np.testing.assert_allclose(summary.spreads, np.sqrt(squares))
    between = np.sort(haversine(result.centers, result.centers))[:, 1]
    np.testing.assert_allclose(summary.nearest_distances, between)


def test_poles_and_the_date_line():
    rows = [[89, 0], [89, 120], [89, -120], [90, 55], [0, 179], [0, 181], [-90, 3], [-90, 99]]
    result = fit(rows, 3)
    assert result.sizes.tolist() == [4, 2, 2]
    np.testing.assert_array_equal(result.means, result.centers)
    means = result.means[result.group_ids[[0, 4, 6]]]
    np.testing.assert_allclose(
        np.diag(haversine(means, [[90, 0], [0, 180], [-90, 0]])), 0, atol=1e-6
    )
    with pytest.raises(ValueError, match="2 distinct rows"):
        fit([[90, 0], [90, 10], [5, 180], [5, -180]], 3)


def test_columns_go_by_their_names():
    frame = pd.DataFrame({"Shop Longitude": WORLD[:, 1], "shop_lat": WORLD[:, 0]})
    np.testing.assert_allclose(fit(frame, 4).centers[:, ::-1], fit(WORLD, 4).centers, atol=1e-6)


def test_depots_limits_and_gaps_combine():
    rows, depots = WORLD.copy(), [[48.1, 11.6], [-33.9, 151.2]]
    rows[3, 0] = rows[4, 1] = np.nan
    result = fit(rows, 5, weights=WEIGHTS, fixed_centers=depots, balance=0.01, missing="ignore")
    assert result.centers[:2].tolist() == depots
    assert np.flatnonzero(result.group_ids < 0).tolist() == [3, 4]
    totals = np.bincount(result.group_ids + 1, WEIGHTS)[1:]
    assert np.abs(totals / totals.mean() - 1).max() <= 0.01


def test_choosing_the_number_of_towns():
    towns = np.repeat([[60, 179.9], [60, 170], [50, -175]], 40, 0) + RANDOM.normal(0, 0.2, (120, 2))
    assert choose_number_of_groups(towns, range(2, 6), metric="geographic", generator=0).best == 3


@pytest.mark.parametrize("scale", ["standard", "auto"])
def test_beside_other_columns_a_place_is_one_feature(scale, tmp_path):
    frame = pd.DataFrame({"lon": RANDOM.normal(180, 3, 300), "sales": RANDOM.lognormal(0, 2, 300)})
    frame["lat"] = RANDOM.normal(60, 0.3, 300)
    options = {"coordinates": ("lat", "lon"), "scale": scale}
    result = ClusterModel(frame, 4, **options).run(0)
    turned = ClusterModel(frame.assign(lon=(frame.lon + 180) % 360 - 180), 4, **options).run(0)
    np.testing.assert_array_equal(result.group_ids, turned.group_ids)
    one = ClusterModel(frame, 1, **options).run(0)
    assert one.inertia == pytest.approx(2 * 300)
    assert turned.summary().variance_explained == pytest.approx(1 - result.inertia / 600)
    assert abs(turned.summary().overall_means[0]) > 179
    result.save(tmp_path / "mixed.model")
    np.testing.assert_array_equal(
        swiftcluster.load(tmp_path / "mixed.model").predict(frame), result.group_ids
    )
    again = ClusterModel(frame, 4, initialization_rule=result).run(0)
    np.testing.assert_array_equal(again.group_ids, result.group_ids)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([[1, 2], [-122, 37]], {}, "row 1 has latitude -122 and longitude 37, which look swapped"),
        ([[1, 400], [1, 2]], {"missing": "ignore"}, "row 0 .* longitudes from -180 to 360"),
        ([[1, 2], [np.nan, 2]], {}, "row 1, column 0"),
        ([[1, 2], [3, np.inf]], {}, "row 1, column 1"),
        ([[1, 2, 3]], {}, "two numeric columns"),
        ([[1, 2]], {"scale": "standard"}, "measures in kilometres"),
        ([[1, 2]], {"fixed_centers": [[100, 2]]}, "centre 0 of fixed_centers has latitude 100"),
    ],
)
def test_refusals(rows, options, message):
    with pytest.raises(ValueError, match=message):
        fit(rows, 1, **options)


def test_the_map_has_north_up_and_true_distances():
    middle = np.array([60.0, 179])
    points = projected(np.array([[61, 179], [60, -179.0]]), middle)
    np.testing.assert_allclose(points[0], [0, 111.195], atol=1e-3)
    assert points[1, 0] == pytest.approx(111.2, abs=0.1)
    np.testing.assert_allclose(
        np.hypot(*projected(WORLD, middle).T), haversine(WORLD, [middle])[:, 0]
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(text, line):
        (tmp_path / "in.csv").write_text(text)
        return CliRunner().invoke(main, line.split())

    return command


def test_the_command_line_knows_coordinates(run, tmp_path):
    outcome = run(FIJI, "fit in.csv -k 2 --json -o out.geojson --model m --report r.html")
    figures = json.loads(outcome.stdout)
    assert (figures["metric"], figures["sizes"]) == ("geographic", [4, 2])
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert features[2]["geometry"] == {"type": "Point", "coordinates": [-179.9, -17]}
    assert features[2]["properties"]["distance"] == pytest.approx(10.63, abs=0.01)
    assert [each["properties"].get("center") for each in features] == [None] * 6 + [True] * 2
    assert re.search(r">\d+ km<", (tmp_path / "r.html").read_text())
    run('Name,LON,LAT\n"a""\nb",170,-17\nc,,3\n', "predict m in.csv -o new.geojson")
    first, second, *_ = json.loads((tmp_path / "new.geojson").read_text())["features"]
    assert (first["properties"]["Name"], first["properties"]["group"]) == ('a"\nb', 1)
    assert (first["geometry"]["coordinates"], second["geometry"]) == ([170, -17], None)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("lat,lon,n\n1,2,7\n3,5,2\n4,4,4\n", "", "--columns lat,lon"),
        ("lat,lon\n1,2\n3,5\n-122,37\n", "", "row 3 has latitude -122 and longitude 37, which"),
        ("lat,lon\n1,2\n3,5\n-122,37\n", "--metric euclidean", "standardised"),
        ("lat,long,n\n400,900,7\n300,500,2\n700,400,4\n", "", "are not degrees"),
        ("a,b\n1,2\n3,5\n4,4\n", "-o x.geojson", "GeoJSON needs a fit on latitude"),
        ("a,w\n1,2\n3,9\n4,3\n", "--weights w --balance 0.1", "row 2, at 9; --balance 0.286 would"),
        ("a,w\n1,2\n3,9\n4,3\n", "--weights w --max-weight 8", "--min-weight 5 --max-weight 9"),
    ],
)
def test_what_the_command_line_says(run, text, line, words):
    assert words in " ".join(run(text, f"fit in.csv -k 2 {line}").output.split())


def test_balance_on_the_command_line(run):
    outcome = run(FIJI, "fit in.csv -k 2 --json --balance 0 --model m")
    assert json.loads(outcome.stdout)["sizes"] == [3, 3]
    assert json.loads(run(FIJI, "predict m in.csv --json --balanced").stdout)["sizes"] == [3, 3]


def test_cities_of_the_united_states(real_data):
    cities = pd.read_csv(real_data / "tables" / "us_cities.csv")
    options = {"weights": "Population", "columns": ["lat", "lon"]}
    assert fit(cities, 8, **options).typical_distance < 386.5
    totals = fit(cities, 8, balance=0.02, **options).weights
    assert np.abs(totals / totals.mean() - 1).max() <= 0.02


@pytest.mark.parametrize("meridian", [0, 180])
def test_each_coordinate_has_its_own_deviation(meridian):
    offsets = np.random.default_rng(0).normal(size=(2000, 2)) * [1, 4]
    places = (offsets + np.array([40, meridian]) + 180) % 360 - 180
    summary = ClusterModel(places, 3, metric="geographic").run(0).summary()
    np.testing.assert_allclose(summary.deviations, offsets.std(0), rtol=0.02)
