"""scikit-learn's k-means estimators on swiftcluster's solver: change the import, and no more."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "swiftcluster.sklearn needs scikit-learn; install it with "
        'pip install "swiftcluster[sklearn]", or use swiftcluster.ClusterModel, which does not',
        name="sklearn",
    )

from swiftcluster.sklearn.bisecting import BisectingKMeans
from swiftcluster.sklearn.kmeans import KMeans, k_means
from swiftcluster.sklearn.minibatch import MiniBatchKMeans
from swiftcluster.sklearn.onnx import register_onnx
from swiftcluster.sklearn.starts import kmeans_plusplus

__all__ = [
    "BisectingKMeans",
    "KMeans",
    "MiniBatchKMeans",
    "k_means",
    "kmeans_plusplus",
    "register_onnx",
]
