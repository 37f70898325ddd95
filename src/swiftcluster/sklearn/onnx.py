"""Converters for skl2onnx, which looks an estimator up by its exact class."""

from typing import Any

import numpy as np

from swiftcluster.numeric import Array
from swiftcluster.sklearn.bisecting import BisectingKMeans
from swiftcluster.sklearn.kmeans import KMeans
from swiftcluster.sklearn.minibatch import MiniBatchKMeans
from swiftcluster.solver.bisecting import Tree


def register_onnx() -> None:
    """Lets skl2onnx convert the three estimators, alone or in a pipeline.

    Each has the outputs of scikit-learn's `KMeans`: the label, and the distance to every centre.
    """
    from skl2onnx import update_registered_converter
    from skl2onnx.operator_converters.k_means import convert_sklearn_kmeans
    from skl2onnx.shape_calculators.k_means import calculate_sklearn_kmeans_output_shapes

    for estimator, converter in (
        (KMeans, _convert_kmeans),
        (MiniBatchKMeans, convert_sklearn_kmeans),
        (BisectingKMeans, _convert_bisecting),
    ):
        update_registered_converter(
            estimator,
            f"Swiftcluster{estimator.__name__}",
            calculate_sklearn_kmeans_output_shapes,
            converter,
            options={"gemm": [True, False]},
        )


def _convert_kmeans(scope: Any, operator: Any, container: Any) -> None:
    from skl2onnx.operator_converters.k_means import convert_sklearn_kmeans

    if (operator.raw_operator.metric, operator.raw_operator.missing) != ("euclidean", "error"):
        raise ValueError('ONNX conversion needs metric="euclidean" and missing="error"')
    convert_sklearn_kmeans(scope, operator, container)


def _levels(tree: Tree) -> int:
    """The most splits above any leaf."""
    nodes, levels = np.zeros(1, np.intp), 0
    while len(firsts := tree.children[nodes][tree.children[nodes] >= 0]):
        nodes, levels = np.concatenate([firsts, firsts + 1]), levels + 1
    return levels


def _convert_bisecting(scope: Any, operator: Any, container: Any) -> None:
    """Descends the tree as `predict` does. A row that has reached its leaf stays there."""
    from skl2onnx.algebra import onnx_ops
    from skl2onnx.common.data_types import guess_numpy_type

    def node(name: str, *inputs: Any, **attributes: Any) -> Any:
        operation = getattr(onnx_ops, f"Onnx{name}")
        return operation(*inputs, op_version=container.target_opset, **attributes)

    model, rows = operator.raw_operator, operator.inputs[0]
    label, scores = operator.outputs
    real = np.float64 if guess_numpy_type(rows.type) == np.float64 else np.float32
    rows = node("Cast", rows, to=11 if real is np.float64 else 1)  # ONNX's numbers for the types.

    def squares(points: Any, centers: Any) -> Any:
        return node("ReduceSumSquareApi18", node("Sub", points, centers), axes=[1], keepdims=0)

    tree = Tree(*map(np.asarray, model._tree))
    centers, own = tree.centers.astype(real), np.arange(len(tree.children))
    leaf = tree.children < 0
    firsts: Array = np.where(leaf, own, tree.children).astype(np.int64)
    seconds: Array = np.where(leaf, own, tree.children + 1).astype(np.int64)
    reached = node("ArgMin", node("Mul", rows, np.zeros(1, real)), axis=1, keepdims=0)  # All 0.
    for _ in range(_levels(tree)):
        first, second = (node("Gather", nodes, reached) for nodes in (firsts, seconds))
        near, far = (squares(rows, node("Gather", centers, each)) for each in (second, first))
        reached = node("Where", node("Less", near, far), second, first)
    groups = (~tree.children).astype(np.int64)
    node("Gather", groups, reached, output_names=[label]).add_to(scope, container)
    # |x - c|^2 by a matrix product, about the centres' mean so that little cancels.
    origin = model.cluster_centers_.mean(0)
    offsets, moved = (
        (model.cluster_centers_ - origin).astype(real),
        node("Sub", rows, origin.astype(real)),
    )
    lengths = node("ReduceSumSquareApi18", moved, axes=[1], keepdims=1)
    cross = node("Add", node("MatMul", moved, -2 * offsets.T), np.square(offsets).sum(1))
    distances = node("Max", node("Add", lengths, cross), np.zeros(1, real))
    node("Sqrt", distances, output_names=[scores]).add_to(scope, container)
