import numpy as np
import pytest

from swiftcluster import ClusterModel, load


def test_names_come_from_a_list_or_a_mapping(result):
    renamed = result.named({"Best": "Top", 0: "Usual"})
    assert (renamed.names, result.names[2]) == (("Usual", "Lapsed", "Top"), "Best")
    assert renamed.summary().to_frame()["name"].tolist() == list(renamed.names)
    assert "2 Top" in str(renamed.summary())


@pytest.mark.parametrize(
    "names", [["a"], ["a", "a", "b"], ["a", " ", "b"], {3: "a"}, "abc", [1] * 3]
)
def test_bad_names_are_refused(result, names):
    with pytest.raises((TypeError, ValueError), match="name"):
        result.named(names)


def test_a_refit_keeps_numbers_names_columns_and_logarithms(result, shoppers, tmp_path):
    result.save(tmp_path / "m.model")
    later = shoppers(1).iloc[:, ::-1]
    later = later[(later.days > 150) | (later.spend > 900) | (np.arange(len(later)) % 9 == 0)]
    refit = ClusterModel(later, 3, initialization_rule=load(tmp_path / "m.model")).run(0)
    assert (refit.names, refit.columns) == (result.names, result.columns)
    assert refit.sizes.argmax() != 0
    assert (refit.predictor.preparation.knees == result.predictor.preparation.knees).all()
    assert np.mean(refit.group_ids == result.predict(later)) > 0.97


def test_a_refit_takes_new_categories(table, shoppers):
    first = ClusterModel(table, 3, categorical="country", scale="auto").run(0)
    later = shoppers(1).replace({"France": "FRANCE"})
    later.iloc[:5, 3] = "Austria"
    refit = ClusterModel(later, 3, initialization_rule=first).run(0)
    assert refit.columns[3:] == ("country=Austria", "country=FRANCE", "country=Spain")
    assert np.mean(refit.group_ids == first.predict(later)) > 0.97


@pytest.mark.parametrize(
    ("groups", "options", "cause"),
    [
        (4, {}, "3 centres"),
        (3, {"columns": ["days", "spend"]}, "orders"),
        (3, {"refinement": "standard"}, "names"),
    ],
)
def test_a_refit_that_could_not_keep_them_is_refused(table, result, groups, options, cause):
    with pytest.raises(ValueError, match=cause):
        ClusterModel(table, groups, initialization_rule=result, **options)
