"""The model file: a ZIP archive of one JSON header and NumPy arrays. See docs/model-format.md."""

import contextlib
import functools
import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np

import swiftcluster
from swiftcluster.core.problem import Iteration
from swiftcluster.core.stopping import StopReason
from swiftcluster.data import options
from swiftcluster.data.dataset import ColumnFigures
from swiftcluster.data.globe import Globe
from swiftcluster.data.moments import Moments
from swiftcluster.data.names import group_names
from swiftcluster.data.predictor import Predictor
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.quantiles import LEVELS
from swiftcluster.data.schema import Coding, Schema
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution

FORMAT, VERSION = "swiftcluster model", 2
_HEADER = "model.json"
_WHOLE_NUMBERS = ("sizes", "tie_order")
_FIGURES = ("column_weights", "column_means", "column_squares", "column_within")
# What zipfile, json and NumPy raise on bad bytes, and what a header of the wrong shape leads to.
_FAULTS = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, MemoryError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


class Saved(NamedTuple):
    solution: Solution  # Without labels.
    centers: Array
    means: Array
    figures: ColumnFigures | None
    preparation: Preparation
    names: tuple[str, ...] | None = None


class SavedQuantizer(NamedTuple):
    kind: Literal["product", "residual"]
    preparation: Preparation  # Of whole rows.
    stages: Sequence[Predictor]  # One for each codebook.
    error: float


class _OtherFileError(ValueError):
    """The file may be sound, but this version cannot use it."""


def write(file: IO[bytes], saved: Saved) -> None:
    preparation, priced = saved.preparation, saved.solution.prices is not None
    coding, globe = preparation.schema.coding, preparation.globe
    newer = preparation.scale == "auto", coding, saved.names, globe, priced
    header = {
        "version": 2 if any(newer) else 1,
        "groups": len(saved.centers),
        "inertia": saved.solution.inertia,
        "iterations": len(saved.solution.history),
        "stop_reason": saved.solution.reason,
    }
    _write(
        file, header | ({"names": saved.names} if saved.names else {}), preparation, _arrays(saved)
    )


def write_quantizer(file: IO[bytes], saved: SavedQuantizer) -> None:
    header = {
        "version": 2,
        "quantizer": saved.kind,
        "codebooks": len(saved.stages),
        "groups": len(saved.stages[0].centers),
        "error": saved.error,
    }
    arrays = {
        "codebooks": np.stack([stage.centers for stage in saved.stages]),
        "tie_order": np.stack([stage.tie_order for stage in saved.stages]),
    }
    if any(stage.prices is not None for stage in saved.stages):
        free = np.zeros(len(saved.stages[0].centers))
        arrays["prices"] = np.stack([free if s.prices is None else s.prices for s in saved.stages])
    _write(file, header, saved.preparation, arrays.items())


def _write(
    file: IO[bytes],
    own: dict[str, Any],
    preparation: Preparation,
    arrays: Iterable[tuple[str, Array | None]],
) -> None:
    """`own` is the part of the header that depends on the kind of model."""
    prepared = [
        (name, getattr(preparation, name)) for name in ("offsets", "divisors", "gaps", "knees")
    ]
    members = {name: array for name, array in (*arrays, *prepared) if array is not None}
    header = {
        "format": FORMAT,
        **own,
        "written_by": swiftcluster.__version__,
        "width": preparation.schema.width,
        "columns": preparation.schema.names,
        "categories": preparation.schema.categories or {},
        **(preparation.schema.coding._asdict() if preparation.schema.coding else {}),
        **({"coordinates": preparation.globe} if preparation.globe else {}),
        "metric": preparation.metric,
        "scale": preparation.scale,
        "missing": preparation.missing,
        "arrays": list(members),
    }
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_HEADER), json.dumps(header, indent=1))
        for name, array in members.items():
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=True) as stream:
                np.save(stream, np.ascontiguousarray(array, _type_of(name)), allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.external_attr = 0o644 << 16
    return member


def _type_of(name: str) -> str:
    return "<i8" if name in _WHOLE_NUMBERS else "<f8"


def _arrays(saved: Saved) -> Iterator[tuple[str, Array | None]]:
    solution, preparation, figures = saved.solution, saved.preparation, saved.figures
    yield from (("centers", saved.centers), ("means", saved.means))
    yield (
        "prepared_centers",
        solution.centers if preparation.is_scaled or preparation.globe else None,
    )
    yield "prepared_means", solution.means if preparation.changes_values else None
    for name in ("tie_order", "sizes", "weights", "squares", "prices"):
        yield name, getattr(solution, name)
    yield "history", np.reshape(solution.history, (-1, 2))
    if figures:
        parts = (figures.overall.weights, figures.overall.means, figures.overall.squares)
        yield from zip(_FIGURES, (*parts, figures.within), strict=True)
        yield from (("column_quantiles", figures.quantiles), ("medians", figures.medians))


def read(path: str | os.PathLike[str]) -> Saved | SavedQuantizer:
    with Path(path).open("rb") as file:
        is_archive = file.read(2) == b"PK"
        try:
            with zipfile.ZipFile(file) as archive:
                header = _header(archive)
                return (_quantizer if "quantizer" in header else _parsed)(archive, header)
        except _OtherFileError as error:
            raise ValueError(f"{path} {error}") from None
        except _FAULTS as error:
            if not is_archive:
                raise ValueError(f"{path} is not a swiftcluster model, or is damaged") from None
            cause = f"{error} is missing" if isinstance(error, KeyError) else error
            raise ValueError(
                f"{path} is damaged ({cause}); restore it from a copy, or fit and save it again"
            ) from None


def is_model(path: str) -> bool:
    """Whether a file is meant as one, even if it is damaged."""
    if path.lower().endswith(".model"):
        return True
    if not Path(path).is_file() or not zipfile.is_zipfile(path):
        return False
    with contextlib.suppress(*_FAULTS), zipfile.ZipFile(path) as archive:
        return _HEADER in archive.namelist()
    return False


def _bytes(archive: zipfile.ZipFile, name: str) -> bytes:
    """A member whose checksum is right. None is compressed, so none is larger than the file."""
    if name not in archive.namelist():
        raise KeyError(name)
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} has been compressed")
    return archive.read(name)


def _header(archive: zipfile.ZipFile) -> dict[str, Any]:
    header = json.loads(_bytes(archive, _HEADER)) if _HEADER in archive.namelist() else None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _OtherFileError("is not a swiftcluster model, or is damaged")
    if options.positive_count(header["version"], "version") > VERSION:
        raise _OtherFileError(
            f"has format version {header['version']}, from a newer swiftcluster; this one "
            f"reads up to version {VERSION}, so upgrade it"
        )
    return header


def _schema(header: dict[str, Any]) -> Schema:
    width = options.positive_count(header["width"], "width")
    names = None if header["columns"] is None else options.as_names(header["columns"], "columns")
    categories = {
        name: options.as_names(known, "categories") for name, known in header["categories"].items()
    }
    schema = Schema(width, names, categories or None)
    if not set(categories) <= set(names or ()) or len(schema.columns or range(width)) != width:
        raise ValueError("the columns do not agree with the width")
    if "ordered" not in header:
        return schema
    ordered = {name: options.as_names(each, "ordered") for name, each in header["ordered"].items()}
    if names is None or not set(ordered) <= set(names):
        raise ValueError("ordered does not agree with the columns")
    return schema._replace(coding=Coding(ordered, options.as_codes(header["missing_values"])))


def _array(archive: zipfile.ZipFile, name: str, *shape: int) -> Array:
    values = np.lib.format.read_array(io.BytesIO(_bytes(archive, f"{name}.npy")))
    if values.shape != shape or values.dtype != _type_of(name):
        raise ValueError(f"{name} has the wrong shape or type")
    if not np.isfinite(values).all() and not name.endswith(("means", "medians", "quantiles")):
        raise ValueError(f"{name} is not finite")
    return np.ascontiguousarray(values, values.dtype.newbyteorder("="))


def _tie_order(archive: zipfile.ZipFile, *shape: int) -> Array:
    tie_order = _array(archive, "tie_order", *shape)
    if (np.sort(tie_order) != np.arange(shape[-1])).any():
        raise ValueError("tie_order does not list each group once")
    return tie_order.astype(np.int32)


def _preparation(archive: zipfile.ZipFile, header: dict[str, Any]) -> Preparation:
    schema, array = _schema(header), functools.partial(_array, archive)
    metric = options.one_of(header["metric"], options.METRICS, "metric")
    scale = options.one_of(header["scale"], options.SCALES, "scale")
    missing = options.one_of(header["missing"], options.MISSING, "missing")
    globe = Globe(*header["coordinates"]) if "coordinates" in header else None
    if globe and any(type(at) is not int or not 0 <= at < schema.width for at in globe):
        raise ValueError("coordinates does not agree with the columns")
    if metric == "geographic" and (sorted(globe or ()), schema.width, scale) != ([0, 1], 2, "none"):
        raise ValueError("the columns do not suit the metric")
    scaled, width = scale != "none", schema.width + bool(globe)
    preparation = Preparation(
        schema,
        metric,
        scale,
        missing,
        offsets=array("offsets", width) if scaled and "offsets" in header["arrays"] else None,
        divisors=array("divisors", width) if scaled else None,
        gaps=array("gaps", width) if missing == "ignore" and metric == "euclidean" else None,
        knees=array("knees", schema.width) if scale == "auto" else None,
        globe=globe,
    )
    if preparation.knees is not None and (preparation.knees < 0).any():
        raise ValueError("knees is negative")
    if preparation.divisors is not None and not (preparation.divisors > 0).all():
        raise ValueError("divisors is not positive")
    return preparation


def _quantizer(archive: zipfile.ZipFile, header: dict[str, Any]) -> SavedQuantizer:
    preparation = _preparation(archive, header)
    count, groups = (options.positive_count(header[name], name) for name in ("codebooks", "groups"))
    product = options.one_of(header["quantizer"], ("product", "residual"), "quantizer") == "product"
    width, spare = divmod(preparation.schema.width, count if product else 1)
    if spare or preparation.missing != "error" or preparation.globe:
        raise ValueError("the codebooks do not suit the columns")
    priced = "prices" in header["arrays"]
    stages = [
        Predictor(Preparation(Schema(width)), centers, tie_order, None, prices)
        for centers, tie_order, prices in zip(
            _array(archive, "codebooks", count, groups, width),
            _tie_order(archive, count, groups),
            _array(archive, "prices", count, groups) if priced else [None] * count,
            strict=True,
        )
    ]
    return SavedQuantizer(header["quantizer"], preparation, stages, float(header["error"]))


def _parsed(archive: zipfile.ZipFile, header: dict[str, Any]) -> Saved:
    preparation, array = _preparation(archive, header), functools.partial(_array, archive)
    groups, width = options.positive_count(header["groups"], "groups"), preparation.schema.width
    scaled, prepared = preparation.is_scaled or preparation.globe, preparation.width
    centers, means = array("centers", groups, width), array("means", groups, width)
    history = array("history", header["iterations"], 2)
    solution = Solution(
        labels=None,
        centers=array("prepared_centers", groups, prepared) if scaled else centers,
        means=array("prepared_means", groups, prepared) if preparation.changes_values else means,
        sizes=array("sizes", groups),
        weights=array("weights", groups),
        squares=array("squares", groups),
        inertia=float(header["inertia"]),
        tie_order=_tie_order(archive, groups),
        history=tuple(map(Iteration._make, history.tolist())),
        reason=StopReason(header["stop_reason"]),
        prices=array("prices", groups) if "prices" in header["arrays"] else None,
    )
    figures = None
    if _FIGURES[0] in header["arrays"]:
        *overall, within = (array(name, width) for name in _FIGURES)
        figures = ColumnFigures(
            Moments(*overall),
            within,
            *(
                array(name, lines, width) if name in header["arrays"] else None
                for name, lines in [("column_quantiles", len(LEVELS)), ("medians", groups + 1)]
            ),
        )
    names = group_names(header["names"], groups) if "names" in header else None
    return Saved(solution, centers, means, figures, preparation, names)
