"""Files that a release wrote open, and give the answers that it gave."""

import gzip
import json
import pickle

import numpy as np
import pytest
from sklearn.base import clone

import swiftcluster
from tests import released


def each_stored(suffix):
    paths = sorted(released.FIXTURES.glob(f"*/*.{suffix}"))
    assert paths
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}-{p.stem}")


def rows_for(path):
    return np.load(path.with_name("rows.npy")).astype(float)


def assert_as_released(path, answers):
    """Fractions may differ by rounding, since another CPU adds in another order."""
    expected = json.loads(gzip.decompress(path.with_name("answers.json.gz").read_bytes()))
    for key, (kind, then) in expected[path.name].items():
        kind_now, now = released.as_stored(answers[key])
        assert (kind_now, np.shape(now)) == (kind, np.shape(then)), key
        if kind.startswith("float"):
            slack = 1e-5 if "float32" in path.stem else 1e-9
            np.testing.assert_allclose(now, then, slack, slack, err_msg=key)
        else:
            assert now == then, key


@each_stored("model")
def test_a_model_opens_whole_and_can_be_saved_again(path, tmp_path):
    swiftcluster.load(path).save(tmp_path / "again.model")
    for file in path, tmp_path / "again.model":
        model = swiftcluster.load(file)
        assert_as_released(path, released.model_answers(path.stem, model, rows_for(path)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@each_stored("pickle")
def test_an_estimator_unpickles_and_can_be_pickled_again(path):
    first = pickle.loads(path.read_bytes())
    assert type(first) is type(clone(first)) is released.PICKLES[path.stem][0]
    for estimator in first, pickle.loads(pickle.dumps(first)):
        assert_as_released(path, released.estimator_answers(path.stem, estimator, rows_for(path)))


@each_stored("checkpoint")
def test_a_checkpoint_resumes_to_the_same_result(path, tmp_path):
    answers = released.resumed_answers(path.stem, path.read_bytes(), rows_for(path), tmp_path)
    assert answers["seconds"]
    assert_as_released(path, answers)


@each_stored("checkpoint")
def test_a_checkpoint_still_refuses_another_seed(path, tmp_path):
    (copy := tmp_path / path.name).write_bytes(path.read_bytes())
    with pytest.raises(ValueError, match="another seed"):
        released.checkpointed(path.stem, rows_for(path), copy).run(generator=released.SEED + 1)
    assert copy.read_bytes() == path.read_bytes()
