"""Training product and residual quantizers."""

from typing import Any

import numpy as np

from swiftcluster.data import kinds
from swiftcluster.data.balance import LIMIT_OPTIONS
from swiftcluster.data.opening import Request, open_dataset
from swiftcluster.data.options import METRICS, SCALES, one_of, positive_count
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import Schema
from swiftcluster.each.fitting import without_defaults
from swiftcluster.each.problems import READING
from swiftcluster.errors import Option, OptionError
from swiftcluster.quantizers.codebooks import level_codebooks, part_codebooks
from swiftcluster.quantizers.coder import Coder, Kind
from swiftcluster.quantizers.quantizer import Quantizer
from swiftcluster.quantizers.sample import TrainingRows, drawn_rows
from swiftcluster.randomness import Randomness, as_generator
from swiftcluster.wording import counted, listed

_ROWS_A_GROUP, _FEWEST_ROWS = 320, 4096  # Of the default sample.
_SAMPLE_COPIES = 4  # In float64: it is gathered, rearranged, coded and subtracted from.
_CHECKED_ROWS = 1000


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
        training_rows: About the most rows to train on. By default, 320 for each group.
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
    size = dataset.count if request.limits else _sample_size(size, width, request)
    preparation = Preparation(dataset.schema, metric, scale)
    rows = drawn_rows(dataset, preparation, size, random, request.threads)
    fit = part_codebooks if kind == "product" else level_codebooks
    stages = fit(rows, count, groups, int(random.integers(1 << 62)), options)
    coder = Coder(kind, rows.preparation, stages, request.threads)
    return Quantizer(coder, _error(kind, stages, rows, request.threads), request.room)


def _refuse_unsuited(options: dict[str, Any]) -> None:
    if options.get("metric") == "geographic" or "coordinates" in options:
        raise ValueError("a quantizer codes plain vectors, not places on the globe")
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
        limits=next((Option(name) for name in LIMIT_OPTIONS if name in options), None),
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


def _error(kind: Kind, stages: list[Predictor], rows: TrainingRows, threads: int | None) -> float:
    some = np.arange(len(rows.values)) if rows.weights is None else np.flatnonzero(rows.weights)
    some = some[:: max(1, len(some) // _CHECKED_ROWS)]
    values, weights = rows.values[some], None if rows.weights is None else rows.weights[some]
    plain = Quantizer(Coder(kind, Preparation(Schema(values.shape[1])), stages, threads), 0.0)
    decoded = plain.decode(plain.encode(values))
    return float(np.average(np.square(values - decoded, dtype=np.float64).sum(1), weights=weights))
