"""Training product and residual quantizers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from swiftcluster.data import kinds
from swiftcluster.data.opening import Request, open_dataset
from swiftcluster.data.options import METRICS, SCALES, one_of, positive_count
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import Schema
from swiftcluster.each.fitting import cluster_each, without_defaults
from swiftcluster.each.problems import READING
from swiftcluster.errors import Option, OptionError
from swiftcluster.model import ClusterModel
from swiftcluster.numeric import Array, distinct_rows
from swiftcluster.quantizers.coder import Coder, Kind, residuals
from swiftcluster.quantizers.quantizer import Quantizer
from swiftcluster.quantizers.sample import TrainingRows, drawn_rows
from swiftcluster.randomness import Randomness, as_generator
from swiftcluster.wording import counted, listed

_ROWS_A_GROUP, _FEWEST_ROWS = 512, 1 << 15  # Of the default sample.
_SAMPLE_COPIES = 4  # In float64: it is gathered, rearranged, coded and subtracted from.


class _Stage(NamedTuple):
    predictor: Predictor
    inertia: float


def product_quantizer(
    data: Any,
    parts: int,
    number_of_groups: int = 256,
    *,
    generator: Randomness = None,
    training_rows: int | None = None,
    **options: Any,
) -> Quantizer:
    """A quantizer with one codebook for each of `parts` equal runs of columns.

    >>> rows = [[0, 0, 5, 5], [0, 0, 7, 7], [1, 1, 5, 5], [0, 0, 5, 5]]
    >>> quantizer = product_quantizer(rows, 2, 2)
    >>> quantizer.decode(quantizer.encode([[0.9, 1.2, 6.8, 7.1]])).tolist()
    [[1.0, 1.0, 7.0, 7.0]]

    Args:
        data: Anything that `ClusterModel` takes.
        parts: The number of codes for a row. It must divide the number of columns.
        number_of_groups: The entries in each codebook.
        generator: As for `ClusterModel.run`.
        training_rows: About the most rows to train on. By default, 512 for each group.
        options: Those of `ClusterModel`. `metric` and `scale` apply to whole rows, beforehand.
    """
    count = positive_count(parts, "parts")
    return _trained("product", data, count, number_of_groups, generator, training_rows, options)


def residual_quantizer(
    data: Any,
    levels: int,
    number_of_groups: int = 256,
    *,
    generator: Randomness = None,
    training_rows: int | None = None,
    **options: Any,
) -> Quantizer:
    """A quantizer in which each of `levels` codebooks clusters what the earlier ones left.

    >>> quantizer = residual_quantizer([0, 1, 10, 11], 2, 2)
    >>> quantizer.decode(quantizer.encode([0.2, 12])).tolist()
    [[0.0], [11.0]]

    The arguments are those of `product_quantizer`. With `group_size`, all rows are trained on,
    each level keeps to the limits, and `encode` is balanced as `predict(balanced=True)` is.
    """
    count = positive_count(levels, "levels")
    return _trained("residual", data, count, number_of_groups, generator, training_rows, options)


def _trained(
    kind: Kind,
    data: Any,
    count: int,
    groups: int,
    generator: Randomness,
    size: int | None,
    options: dict[str, Any],
) -> Quantizer:
    groups, options = positive_count(groups, "number_of_groups"), without_defaults(options)
    _refuse_unsuited(options)
    random, request = as_generator(generator), _request(options, groups)
    metric = one_of(options.pop("metric", "euclidean"), METRICS, "metric")
    scale = one_of(options.pop("scale", "none"), SCALES, "scale")
    dataset = open_dataset(data, request._replace(copied=(metric, scale) != ("euclidean", "none")))
    width = dataset.schema.width
    if kind == "product" and width % count:
        divisors = [str(parts) for parts in range(1, width + 1) if not width % parts]
        cause = f" is {count}, which does not divide the data's {counted(width, 'column')}; "
        raise OptionError(Option("parts"), cause, f"choose one of {listed(divisors, 40)}")
    if dataset.count < groups:
        raise ValueError(
            f"the data has {counted(dataset.count, 'row')}, too few for codebooks of {groups} "
            f"groups; give more rows, or ask for {dataset.count} groups or fewer"
        )
    size = dataset.count if "group_size" in options else _sample_size(size, width, request)
    preparation = Preparation(dataset.schema, metric, scale)
    rows = drawn_rows(dataset, preparation, size, random, request.threads)
    fit: Callable[..., list[_Stage]] = _parts if kind == "product" else _levels
    stages = fit(rows, count, groups, random, options)
    inertia = sum(stage.inertia for stage in (stages if kind == "product" else stages[-1:]))
    weight = len(rows.values) if rows.weights is None else float(rows.weights.sum())
    coder = Coder(kind, rows.preparation, [stage.predictor for stage in stages], request.threads)
    return Quantizer(coder, inertia / weight, request.room)


def _refuse_unsuited(options: dict[str, Any]) -> None:
    if "missing" in options:
        cause = " cannot apply, since every row gets a code for each of its columns; fill the gaps"
        raise OptionError(Option("missing", str(options["missing"])), cause)
    for name in ("fixed_centers", "initialization_rule"):
        if name in options and not isinstance(options[name], str):
            cause = " gives centres for one fit, and a quantizer makes several; leave it out"
            raise OptionError(Option(name), cause)


def _request(options: dict[str, Any], groups: int) -> Request:
    """Takes the options that are about the caller's rows out of those for each fit."""
    reading = {name: options.pop(name, None) for name in (*READING, "client")}
    return Request(
        **reading,
        group_size=options.get("group_size"),
        groups=groups,
        room=kinds.Room(options.pop("memory_limit", None), options.pop("scratch", None)),
        threads=positive_count(options["threads"], "threads") if "threads" in options else None,
    )


def _sample_size(wanted: int | None, width: int, request: Request) -> int:
    # A sample's size varies a little, and it must have a row for each group.
    fewest = 2 * request.groups + 64
    if wanted is not None:
        return max(positive_count(wanted, "training_rows", request.groups), fewest)
    room = request.budget.usable // (8 * _SAMPLE_COPIES * width)
    return max(min(max(_ROWS_A_GROUP * request.groups, _FEWEST_ROWS), room), fewest)


def _lossless(values: Array, weights: Array | None, groups: int) -> _Stage | None:
    """If there are fewer distinct rows than groups, a codebook of them, with the last repeated."""
    if weights is not None:
        values = values[weights > 0]
    for some in values[: 2 * groups], values:
        if len(distinct := distinct_rows(some)) >= groups:
            return None
    centers = values[distinct.take(np.arange(groups), mode="clip")].astype(np.float64)
    order = np.arange(groups, dtype=np.int32)
    return _Stage(Predictor(Preparation(Schema(values.shape[1])), centers, order, None), 0.0)


def _parts(
    rows: TrainingRows,
    parts: int,
    groups: int,
    random: "np.random.Generator",
    options: dict[str, Any],
) -> list[_Stage]:
    by_part = np.ascontiguousarray(rows.values.reshape(len(rows.values), parts, -1).swapaxes(0, 1))
    stages = {part: _lossless(by_part[part], rows.weights, groups) for part in range(parts)}
    if lossy := {part: by_part[part] for part, stage in stages.items() if not stage}:
        weights = [rows.weights] * len(lossy)
        each = cluster_each(lossy, groups, generator=random, weights=weights, **options)
        stages |= {part: _Stage(fit.predictor, fit.inertia) for part, fit in each.items()}
    return list(filter(None, stages.values()))


def _levels(
    rows: TrainingRows,
    levels: int,
    groups: int,
    random: "np.random.Generator",
    options: dict[str, Any],
) -> list[_Stage]:
    left, stages = rows.values, list[_Stage]()
    # Prices hold only for the very residuals that `encode` will see, which are float64.
    narrow = "group_size" not in options and np.can_cast(left.dtype, np.float32)
    while True:
        if stage := _lossless(left, rows.weights, groups):
            labels = stage.predictor.labels(left)
        else:
            fit = ClusterModel(left, groups, weights=rows.weights, **options).run(random)
            stage, labels = _Stage(fit.predictor, fit.inertia), fit.group_ids
        stages.append(stage)
        if len(stages) == levels:
            return stages
        centers = stage.predictor.centers
        left = residuals(left, centers.astype(np.float32) if narrow else centers, labels)
