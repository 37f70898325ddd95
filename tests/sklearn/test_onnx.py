import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from swiftcluster.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans, register_onnx

skl2onnx = pytest.importorskip("skl2onnx")
onnxruntime = pytest.importorskip("onnxruntime")


@pytest.mark.parametrize("estimator", [KMeans, MiniBatchKMeans, BisectingKMeans])
@pytest.mark.parametrize(("groups", "dtype"), [(1, "float32"), (13, "float32"), (5, "float64")])
def test_a_converted_pipeline_predicts_and_transforms_alike(estimator, groups, dtype):
    register_onnx()
    wine = load_wine().data.astype(dtype)
    pipeline = make_pipeline(StandardScaler(), estimator(groups, random_state=0)).fit(wine[::2])
    graph = skl2onnx.to_onnx(pipeline, wine[:1]).SerializeToString()
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    rows = wine[1::2]
    labels, distances = session.run(None, {"X": rows})
    np.testing.assert_array_equal(labels, pipeline.predict(rows))
    np.testing.assert_allclose(distances, pipeline.transform(rows), atol=1e-4)
    if estimator is BisectingKMeans and groups == 13:  # So the tree was descended.
        assert (labels != distances.argmin(1)).any()
