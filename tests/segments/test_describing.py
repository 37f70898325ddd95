import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from sklearn.tree import DecisionTreeClassifier

from swiftcluster import ClusterModel, load
from swiftcluster.explain.reservoir import Reservoir

COLUMNS = ["days", "orders", "spend"]


def test_label_keeps_the_kind_and_the_index(table, result, tmp_path):
    labelled = result.label(table)
    assert labelled[list(table)].equals(table)
    assert list(labelled)[-3:] == ["group", "distance", "name"]
    assert (labelled["group"] == result.group_ids).all()
    assert labelled["distance"].to_numpy() == pytest.approx(result.distances(table).min(1))
    names = [result.names[group] for group in result.group_ids]
    for data in (
        table,
        pl.from_pandas(table),
        pa.table(table),
        table.to_dict("list"),
        table.to_records(),
    ):
        own = result.label(data)
        assert isinstance(own, np.ndarray if isinstance(data, np.ndarray) else type(data))
        assert np.asarray(own["name"]).tolist() == names
    table.to_csv(tmp_path / "a.csv")
    assert result.label(tmp_path / "a.csv")["name"].to_pylist() == names
    assert result.label(table[COLUMNS].to_numpy())["name"].tolist() == names
    assert result.label(dd.from_pandas(table, 2, sort=False)).compute()["name"].tolist() == names
    assert list(result.label(labelled))[-3:] == ["group_2", "distance_2", "name_2"]


def test_a_profile_is_that_of_pandas(table, result):
    table = table.assign(
        margin=table.spend * 0.1, mail=table.index + "@example.com", CustomerID=range(1500)
    )
    table.iloc[::9, 4] = np.nan
    profile, by_group = result.profile(table), table.groupby(result.group_ids)
    for name in "days", "margin":
        assert profile.medians[name] == pytest.approx(by_group[name].median().to_numpy())
        assert profile.means[name] == pytest.approx(by_group[name].mean().to_numpy())
        assert profile.shares_of_total[name] == pytest.approx(
            (by_group[name].sum() / table[name].sum()).to_numpy()
        )
    for group, rows in by_group:
        assert dict(profile.commonest["country"][group]) == pytest.approx(
            rows.country.value_counts(normalize=True).to_dict()
        )
    assert set(profile.skipped) == {"mail", "CustomerID"}
    assert "example.com" not in str(profile) + profile.to_html()
    assert profile.to_frame()["commonest_country"].tolist() == [
        "Spain",
        profile.commonest["country"][1][0][0],
        "France",
    ]


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("leaves", [None, 3, 25])
def test_rules_are_as_often_right_as_a_decision_tree(gaps, leaves):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.lognormal(size=(3000, 4)).round(2), columns=list("abcd"))
    table = table.mask(random.random(table.shape) < gaps).dropna(how="all")
    result = ClusterModel(table, 5, scale="auto", missing="ignore").run(0)
    rules = result.rules(table, leaves)
    tree = DecisionTreeClassifier(max_leaf_nodes=len(rules), random_state=0).fit(
        table, result.group_ids
    )
    assert len(rules) <= (leaves or 25)
    assert rules.agreement >= tree.score(table, result.group_ids) - 0.01
    assert rules.agreement == pytest.approx(np.mean(rules.predict(table) == result.group_ids))


def test_a_rule_means_what_it_says(table):
    result = ClusterModel(table, 6, scale="auto", categorical="country").run(0)
    rules = result.rules(table)
    assert {rule.group for rule in rules} == set(range(6))
    for rule in rules:
        query = rule.text.replace(",", "").replace("is not", "!=").replace(" is ", " == ")
        met = table.eval(query.replace("France", "'France'").replace("Spain", "'Spain'"))
        assert met.sum() == rule.rows
        assert np.mean(result.group_ids[met] == rule.group) == pytest.approx(rule.precision)


def test_compare_counts_who_moved(table, result, shoppers):
    later, other = shoppers(1), ClusterModel(table[["spend"]], 2, scale="auto").run(0)
    found = result.compare(other, later)
    assert (found.moves == pd.crosstab(result.predict(later), other.predict(later))).all(axis=None)
    assert found.columns == ["spend"]
    refit = ClusterModel(later, 3, initialization_rule=result).run(0)
    found = result.compare(refit, later)
    assert found.center_shifts == pytest.approx(refit.centers - result.centers)
    assert found.moved == pytest.approx(np.mean(result.predict(later) != refit.group_ids))
    assert "2 Best" in str(found)


@pytest.mark.parametrize("scale", ["standard", "auto"])
@pytest.mark.parametrize("rows", [60, 1500])
def test_drift_is_quiet_on_random_halves(shoppers, scale, rows):
    table = shoppers(0, rows)
    result = ClusterModel(table, 3, scale=scale, categorical="country").run(0)
    halves = (table.sample(frac=0.5, random_state=seed) for seed in range(100))
    assert sum(result.drift(half).drifted for half in halves) <= 5


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("days", lambda column: column + 60, "shifted up"),
        ("spend", lambda column: column * 100, "times larger"),
        ("spend", lambda column: column / 100, "times smaller"),
        ("spend", lambda column: column / 2, "times smaller"),
        ("orders", lambda column: column * np.nan, "is empty"),
        ("orders", lambda column: column * 0, "one value"),
        ("country", lambda column: "Peru", "category"),
    ],
)
def test_drift_names_the_column(table, shoppers, tmp_path, name, change, words):
    ClusterModel(table, 3, scale="auto", categorical="country").run(0).save(tmp_path / "m")
    model, later = load(tmp_path / "m"), shoppers(1)
    assert not model.drift(later).drifted
    drift = model.drift(later.assign(**{name: change(later[name])}))
    assert drift.drifted is True
    assert list(drift.columns) == [name]
    assert words in drift.columns[name]
    assert name in str(drift)


@pytest.mark.parametrize("factor", [100, 0.01])
def test_drift_of_a_model_without_quantiles(shoppers, factor):
    result, later = ClusterModel(shoppers(0, 80)[COLUMNS], 3).run(0), shoppers(1)
    assert list(result.drift(later.assign(spend=later.spend * factor)).columns) == ["spend"]


def test_every_kind_of_table_is_taken(table, tmp_path):
    values = table[COLUMNS].to_numpy()
    np.save(tmp_path / "a.npy", values)
    for names in None, COLUMNS:
        result = ClusterModel(values, 3, scale="auto", column_names=names).run(0)
        for data in (
            values,
            values.tolist(),
            scipy.sparse.csr_array(values),
            tmp_path / "a.npy",
            dd.from_pandas(table[COLUMNS], 2, sort=False),
        ):
            assert (result.profile(data).sizes == result.sizes).all()
            assert not result.drift(data).drifted
        assert result.rules(values).agreement > 0.9
        assert len(result.plot(values).axes) == 3


def test_a_reservoir_is_even_and_bounded():
    sample = Reservoir(5000)
    for part in np.array_split(np.arange(200_000), 37):
        sample.add(part)
    (rows,) = sample.columns()
    assert 2500 <= len(rows) <= 5000
    assert np.quantile(rows, [0.1, 0.5, 0.9]) == pytest.approx([2e4, 1e5, 1.8e5], abs=5000)


def test_the_report_shows_other_columns_only_when_asked(table, result, shoppers, tmp_path):
    page = tmp_path / "r.html"
    result.named(["<b>A</b>", "B", "C"]).report(page, table)
    markup = page.read_text("utf-8")
    assert markup.index("&lt;b&gt;A") < markup.index('id="rules"') < markup.index('id="method"')
    assert not any(each in markup for each in ["<b>", "Spain", "country", 'id="drift"'])
    later = shoppers(1).assign(days=lambda rows: rows.days * 24)
    result.report(page, later, profile=["country"])
    assert all(each in page.read_text("utf-8") for each in ["Spain", 'id="drift"', "times larger"])
    table.to_csv(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="input"):
        result.report(tmp_path / "a.csv", tmp_path / "a.csv")
