import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

from swiftcluster import ClusterModel, load

SCALE = ["Disagree", "Neutral", "Agree"]
OPTIONS = {"ordered": SCALE, "missing_values": [99, "Refused"], "missing": "ignore"}


@pytest.fixture
def survey():
    """Answers as they were given, and as the numbers that they stand for."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.integers(1, 4, (300, 3)), columns=["q1", "q2", "score"])
    numbers = numbers.mask(random.random(numbers.shape) < 0.05)
    words = dict(enumerate(SCALE, 1))
    answers = pd.DataFrame(
        {
            "q1": numbers.q1.map(words).fillna("refused"),
            "q2": numbers.q2.map(words).str.upper().astype("category"),
            "score": numbers.score.fillna(99),
        }
    )
    return answers, numbers


def test_words_and_codes_give_the_groups_of_their_numbers(survey, tmp_path):
    answers, numbers = survey
    plain = ClusterModel(numbers, 3, missing="ignore").run(0)
    answers.to_csv(tmp_path / "a.csv", index=False)
    for data in answers, tmp_path / "a.csv":
        result = ClusterModel(data, 3, **OPTIONS).run(0)
        assert (result.group_ids == plain.group_ids).all()
    result.save(tmp_path / "m.model")
    model, parts = load(tmp_path / "m.model"), dd.from_pandas(answers, 2)
    for data in answers, tmp_path / "a.csv", answers.to_numpy(), numbers.fillna(99), parts:
        assert (np.asarray(model.predict(data)) == plain.group_ids).all()
    for data in answers, parts:
        refit = ClusterModel(data, 3, initialization_rule=model).run(0)
        assert refit.centers == pytest.approx(plain.centers)


def test_a_word_off_the_scale_is_named(survey):
    answers = survey[0]
    answers.loc[4, "q1"] = "Maybe"
    with pytest.raises(ValueError, match="'Maybe' in row 4, which is not among the answers"):
        ClusterModel(answers, 3, **OPTIONS)
    with pytest.raises(ValueError, match="no column holds"):
        ClusterModel(answers, 3, ordered=["Low", "High"])
    with pytest.raises(ValueError, match="different answers"):
        ClusterModel(answers, 3, ordered=["Low", "low"])


def test_a_code_is_no_category_and_a_weight_is_no_code():
    table = {"x": [1, 2, 8, 9], "kind": ["a", "99", "b", "b"], "w": [99, 1, 1, 1]}
    model = ClusterModel(
        table, 2, categorical="kind", weights="w", missing_values=99, missing="ignore"
    )
    result = model.run(0)
    assert (result.columns, result.total_weight) == (("x", "kind=a", "kind=b"), 102)
