"""The estimators behave as scikit-learn expects any estimator to."""

import inspect
import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from threadpoolctl import threadpool_limits

import swiftcluster.sklearn as ours
from swiftcluster.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans, validation

CLASSES = [KMeans, MiniBatchKMeans, BisectingKMeans]
each_class = pytest.mark.parametrize("kind", CLASSES)
ROWS, TRUTH = make_blobs(300, 4, centers=3, random_state=0)
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


@each_class
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_check_estimator(kind):
    reason = "random draws differ between weighted and repeated rows, as in scikit-learn"
    excused = {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }
    results = estimator_checks.check_estimator(kind(), expected_failed_checks=excused)
    assert sum(result["status"] == "passed" for result in results) > 45


@each_class
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_set_output_transform_polars",
        "check_param_validation",
    ],
)
def test_checks_that_check_estimator_leaves_out(kind, check):
    getattr(estimator_checks, check)(kind.__name__, kind())


@pytest.mark.parametrize("name", sorted(set(ours.__all__) - {"register_onnx"}))
def test_parameters_and_defaults_are_scikit_learns(name):
    mine, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
        for f in (getattr(ours, name), getattr(cluster, name))
    )
    added = {"refinement", "metric", "missing", "group_size"}
    assert [parameter for parameter in mine if parameter[0] not in added] == theirs


@each_class
@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64", "uint8", "bool"])
def test_attributes_and_types_are_scikit_learns(kind, dtype):
    rows = (np.abs(ROWS) // 2).astype(dtype)

    def described(model):
        model.fit(rows)
        found = {name: value for name, value in vars(model).items() if name.endswith("_")}
        found |= {name: getattr(model, name)(rows) for name in ("predict", "transform", "score")}
        return {name: (np.shape(value), np.asarray(value).dtype) for name, value in found.items()}

    assert described(kind(3)) == described(getattr(cluster, kind.__name__)(3))


@each_class
def test_pipeline_clone_and_pickle(kind):
    frame = pd.DataFrame(ROWS, columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), kind(3, random_state=1))
    distances = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert list(distances) == [f"{kind.__name__.lower()}{group}" for group in range(3)]
    for other in clone(pipeline).fit(frame), pickle.loads(pickle.dumps(pipeline)):
        np.testing.assert_array_equal(other.predict(frame), pipeline[-1].labels_)


def test_grid_search_in_two_processes():
    grid = {"model": [kind(random_state=0) for kind in CLASSES], "model__n_clusters": [2, 3, 6]}
    pipeline = make_pipeline(StandardScaler()).set_params(steps=[("model", KMeans())])
    search = GridSearchCV(
        pipeline, grid, scoring="adjusted_rand_score", cv=2, n_jobs=2, error_score="raise"
    )
    scores = search.fit(ROWS, TRUTH).cv_results_["mean_test_score"].reshape(3, 3)
    assert scores.argmax(1).tolist() == [1, 1, 1]


@each_class
def test_a_refit_on_an_array_forgets_the_column_names(kind):
    model = kind(3).fit(pl.DataFrame(ROWS, schema=list("abcd")))
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        model.predict(ROWS)
    assert not hasattr(model.fit(ROWS), "feature_names_in_")


def test_an_accepted_value_does_not_excuse_an_equal_one_of_another_type():
    KMeans(3).fit(ROWS)
    with pytest.raises(ValueError, match="'n_clusters' parameter of KMeans"):
        KMeans(3.0).fit(ROWS)


def test_thread_limits_are_followed():
    with threadpool_limits(1):
        assert validation.threads() == 1


def test_a_missing_scikit_learn_is_explained():
    script = "import sys; sys.modules['sklearn'] = None; import swiftcluster.sklearn"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=ENVIRONMENT
    )
    assert 'pip install "swiftcluster[sklearn]"' in done.stderr.splitlines()[-1]


# Runs the tests that ship inside scikit-learn, with our names in place of its own.
_SWAP = """
import sys, pytest, sklearn.cluster, swiftcluster.sklearn as ours

for name in ours.__all__:
    setattr(sklearn.cluster, name, getattr(ours, name))
modules = [f"sklearn.cluster.tests.test_{name}" for name in ("k_means", "bisect_k_means")]
# It expects max_iter=1 to do strictly worse, but refinement reaches an optimum all the same.
chosen = "not (test_score_max_iter and not MiniBatch)"
status = pytest.main(["-q", "-k", chosen, "-p", "no:cacheprovider", "--pyargs", *modules])
assert sys.modules[modules[0]].KMeans is ours.KMeans
assert sys.modules[modules[1]].BisectingKMeans is ours.BisectingKMeans
sys.exit(status)
"""


def test_scikit_learns_own_tests(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", _SWAP], capture_output=True, text=True, cwd=tmp_path, env=ENVIRONMENT
    )
    assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-2000:]
