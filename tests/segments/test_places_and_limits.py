import numpy as np
import pandas as pd
import pytest

from swiftcluster import ClusterModel
from tests.segments.test_sql import scored


@pytest.fixture
def shops():
    """On both sides of the date line."""
    random, kind = np.random.default_rng(0), np.arange(300) % 3
    table = pd.DataFrame(
        {
            "lon": (np.array([170, 180, 195])[kind] + random.normal(0, 2, 300) + 180) % 360 - 180,
            "sales": random.lognormal(0, 1.5, 300),
            "lat": np.array([-40, -17, -14])[kind] + random.normal(0, 2, 300),
        }
    )
    table.iloc[3, 0] = np.nan
    return table


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "geographic", "columns": ["lon", "lat"]},
        {"coordinates": ["lat", "lon"], "scale": "auto"},
        {"metric": "geographic", "columns": ["lon", "lat"], "weights": "sales", "balance": 0.3},
        {"scale": "auto", "group_size": (99, 100)},
        {"metric": "cosine", "group_size": (99, 100)},
    ],
)
def test_every_feature_takes_places_and_limits(shops, tmp_path, options):
    model = ClusterModel(shops, 3, missing="ignore", **options)
    result = model.run(0).named(["A", "B", "C"])
    balanced = result.prices is not None
    for each in {False, balanced}:
        expected = result.predict(shops, balanced=each)
        assert (result.label(shops, balanced=each)["group"] == expected).all()
        for rows in scored(result, shops, balanced=each):
            assert np.mean(rows["group"] == expected) > (0.985 if each else 0.999)
    stability = model.stability(result, 4, generator=0)
    assert stability.jaccard.min() > 0.4
    assert result.profile(shops).sizes == pytest.approx(result.sizes, abs=3)
    assert result.rules(shops).agreement > 0.8
    assert not result.drift(shops).drifted
    refit = ClusterModel(shops, 3, initialization_rule=result).run(0)
    assert result.compare(refit, shops).matches.tolist() == [0, 1, 2]
    result.report(tmp_path / "r.html", shops, stability=stability)
    assert ("Lies around" in (tmp_path / "r.html").read_text("utf-8")) == (
        "group_size" not in options
    )


def test_the_command_line_refits_places(shell, shops):
    shops.assign(kind=np.arange(300) % 2).to_csv("in.csv", index=False)
    words = "in.csv", "-k", 3, "--columns", "lat,lon"
    first = shell.fit(
        *words, "--model", "m.model", "--names", "A,B,C", "-o", "o.geojson", "--stability"
    )
    refit = shell.fit("in.csv", "--init", "m.model")
    assert (refit["metric"], refit["sizes"]) == ("geographic", first["sizes"])
    assert "around" in shell.fit(*words, "--by", "kind")["fits"][0]["traits"][0]
