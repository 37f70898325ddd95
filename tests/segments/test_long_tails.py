import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from swiftcluster import ClusterModel, load
from swiftcluster.data.long_tails import from_logarithms, knees_of, logarithms

COLUMNS = ["days", "orders", "spend"]


def test_only_long_tails_get_a_logarithm():
    random, rows = np.random.default_rng(0), 2000
    long = random.lognormal(0, 1.5, rows)
    tails = [long, -long, long * (random.random(rows) < 0.4), long * random.choice([-1, 1], rows)]
    others = [
        random.normal(size=rows),
        random.random(rows) < 0.03,
        np.append(random.normal(50, 5, rows - 1), 1e7),
        np.where(random.random(rows) < 0.04, 200, 170) + random.normal(size=rows),
        np.full(rows, 0.1),
        np.full(rows, np.nan),
    ]
    assert (knees_of(np.column_stack(tails + others), None) > 0).tolist() == [True] * 4 + [
        False
    ] * 6


@given(st.floats(-1e50, 1e50), st.floats(1e-9, 1e9))
def test_the_logarithm_can_be_undone(value, knee):
    values, knees = np.array([[value, value]]), np.array([knee, 0])
    assert from_logarithms(logarithms(values, knees), knees) == pytest.approx(values, 1e-12)


def test_it_is_standard_scaling_of_the_logarithms(table, result):
    values = table[COLUMNS].to_numpy().copy()
    for place in 1, 2:
        knee = np.quantile(values[:, place], 0.25, method="inverted_cdf")
        values[:, place] = np.log(1 + values[:, place] / knee)
    plain = ClusterModel(values, 3, scale="standard").run(0)
    assert (plain.group_ids == result.group_ids).all()
    assert plain.inertia == pytest.approx(result.inertia)
    ours, theirs = result.summary(), plain.summary()
    assert ours.variance_explained == pytest.approx(theirs.variance_explained)
    assert ours.column_variance_explained == pytest.approx(theirs.column_variance_explained)


def test_figures_are_in_the_original_units_and_are_saved(table, result, tmp_path):
    result.save(tmp_path / "m.model")
    by_group = table[COLUMNS].groupby(result.group_ids)
    for each in result, load(tmp_path / "m.model"):
        assert each.means == pytest.approx(by_group.mean().to_numpy())
        assert each.summary().medians[:, 1:] == pytest.approx(by_group.median().to_numpy()[:, 1:])
        assert (each.predict(table) == result.group_ids).all()
        assert each.own_distances(each.centers)[1] == pytest.approx(0, abs=1e-12)
        assert "Medians" in str(each.summary())
        assert each.names == ("Regulars", "Lapsed", "Best")
    assert result.predict([[10, 0, -50]]).tolist() in ([0], [1])


def test_units_do_not_matter_and_weights_are_counts(table, result):
    other = ClusterModel(table[COLUMNS] * [1, 7, 0.013], 3, scale="auto").run(0)
    assert (other.group_ids == result.group_ids).all()
    counts, start = np.arange(len(table)) % 3, {"initialization_rule": result.centers}
    values = table[COLUMNS].to_numpy()
    weighted = ClusterModel(values, 3, scale="auto", weights=counts, **start).run(0)
    repeated = ClusterModel(values.repeat(counts, 0), 3, scale="auto", **start).run(0)
    assert weighted.centers == pytest.approx(repeated.centers)
    assert weighted.summary().medians[:, 1:] == pytest.approx(repeated.summary().medians[:, 1:])


def test_streamed_rows_are_prepared_as_those_in_memory(shoppers, result, tmp_path):
    np.save(tmp_path / "a.npy", values := shoppers(1, 400_000)[COLUMNS].to_numpy())
    options = {"scale": "auto", "initialization_rule": result.centers}
    held = ClusterModel(values, 3, **options).run(0)
    streamed = ClusterModel(tmp_path / "a.npy", 3, memory_limit="20MB", **options).run(0)
    assert (streamed.predictor.preparation.knees == held.predictor.preparation.knees).all()
    assert streamed.centers == pytest.approx(held.centers)
    assert streamed.summary().medians[:, 2] == pytest.approx(held.summary().medians[:, 2], 0.05)


def test_dask_frames_are_prepared_as_those_in_memory(table, result):
    parts = dd.from_pandas(table[COLUMNS], 3, sort=False)
    found = ClusterModel(parts, 3, scale="auto", initialization_rule=result.centers).run(0)
    assert found.centers == pytest.approx(result.centers)
    assert found.summary().medians[:, 1:] == pytest.approx(result.summary().medians[:, 1:])


@pytest.mark.parametrize("bad", [np.inf, 1e200, np.nan])
def test_a_bad_value_is_named(table, bad):
    table.iloc[7, 2] = bad
    with pytest.raises(ValueError, match="spend"):
        ClusterModel(table[COLUMNS], 3, scale="auto").run(0)


@pytest.mark.parametrize(
    "name", ["retail_rfm_october", "Wholesale customers data", "acs2015_county_data"]
)
def test_real_tables_have_no_tiny_or_huge_group(real_data, name):
    table = pd.read_csv(real_data / "tables" / f"{name}.csv").select_dtypes("number")
    table = table.drop(columns=["CustomerID", "CensusId", "Channel", "Region"], errors="ignore")
    shares = ClusterModel(table, 4, scale="auto", missing="ignore").run(0).summary().shares
    assert 0.05 < shares.min() <= shares.max() < 0.5
