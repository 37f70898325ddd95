"""The list of variants is closed, and every variant of a kernel gives the same results."""

import itertools
import os
from typing import Annotated

import numpy as np
import pytest
import scipy.sparse

from swiftcluster import ClusterModel, StopRule
from swiftcluster.compiler import signatures, variants
from swiftcluster.compiler.kinds import ELEMENT_CODES, AnyArray, Choices, Hint
from swiftcluster.compiler.language import Constant, Kernel, Record
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.rows import renumber
from swiftcluster.cpu.subset import copy_rows
from swiftcluster.numeric import Array
from tests import oracle

STRIDES = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "sliced": lambda data: np.hstack([data, data])[:, : data.shape[1]],
    "spaced": lambda data: data.repeat(2, 1)[:, ::2],
    "reversed": lambda data: data[::-1, ::-1].copy()[::-1, ::-1],
}


@pytest.fixture
def only_listed(monkeypatch):
    """A checkout then behaves as a wheel does."""
    monkeypatch.setenv("SWIFTCLUSTER_UNLISTED", os.environ.get("SWIFTCLUSTER_UNLISTED", "refuse"))
    for kernel in signatures.declared()[0].values():
        kernel.entries.clear()


def test_the_list_describes_every_kernel():
    assert signatures.faults() == []


class Example(Record):
    values: AnyArray
    columns: Hint
    lanes: Annotated[int, Choices((4, 8))]


@Kernel.for_cases([{"example.values": np.float32, "columns": 3, "lanes": 4}], variants.GENERAL)
def first_value(example: Example, out: Array) -> None:
    out[0] = example.values[0]


@pytest.mark.parametrize(
    ("dtype", "columns", "lanes", "expected"),
    [
        ("f4", Constant(3), 4, "Example(f4 3 4)"),
        ("f4", Constant(3), 8, "Example(any int 8)"),
        ("f4", 3, 4, "Example(any int 4)"),
        ("i2", Constant(3), 4, "Example(any int 4)"),
    ],
)
def test_a_call_takes_the_first_case_that_fits(dtype, columns, lanes, expected):
    example = Example(values=np.ones(1, dtype), columns=columns, lanes=Constant(lanes))
    kinds = example.kind_of_record, np.dtype(float)
    variant = variants.variant_for(first_value, kinds)
    listed = variants.variants_of(first_value, variants.signature_of(first_value, kinds))
    assert str(variant[0]) == expected
    assert variant in listed
    assert len(listed) == 3


def test_a_call_that_is_not_listed_is_refused(only_listed, monkeypatch):
    monkeypatch.setenv("SWIFTCLUSTER_UNLISTED", "refuse")
    labels = np.zeros(1, np.int16)
    with pytest.raises(RuntimeError, match=r"no compiled kernel .*renumber\(i2 i2"):
        renumber(labels, labels, 1, 1)


@pytest.mark.conformance
@pytest.mark.parametrize("dtype", ELEMENT_CODES, ids=str)
def test_every_type_and_stride_is_read_exactly(dtype):
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    pool = np.array([limits.min, limits.max, 0, 1, 100], dtype)
    for columns, arrange in itertools.product((1, 3, 8, 21), STRIDES.values()):
        data = arrange(np.random.default_rng(columns).choice(pool, (5, columns)))
        out, rows = np.empty(data.shape), DenseBlock(data, None, Team(1)).rows
        copy_rows(rows, np.arange(5), 5, out, 5)
        np.testing.assert_array_equal(out, data.astype(float))


@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 9, 40, 100])
def test_any_type_and_stride_gives_the_same_bits_from_listed_variants(only_listed, columns):
    random = np.random.default_rng(columns)
    whole = random.integers(8, size=(1500, 1)) * 9 + random.integers(40, size=(1500, columns))

    def outcome(data, groups, **options):
        rules = [StopRule.iterations(3)]
        model = ClusterModel(data, groups, refinement="off", stopping_rules=rules, **options)
        result = model.run(1)
        labels = result.predict(data)
        np.testing.assert_array_equal(labels, result.group_ids)
        return result.inertia, result.centers.tobytes(), labels.tobytes()

    for groups in 2, 3, 40:
        expected = {t: outcome(whole.astype(t), groups) for t in (np.float32, np.float64)}
        for dtype, arrange in zip(ELEMENT_CODES, itertools.cycle(STRIDES.values())):
            like = np.float32 if np.can_cast(dtype, np.float32) else np.float64
            for data in whole.astype(dtype), arrange(whole.astype(dtype)):
                assert outcome(data, groups) == expected[like]
        gappy = np.where(
            (random.random(whole.shape) < 0.1) & (np.arange(columns) > 0), np.nan, whole
        )
        layouts = gappy.astype("f4"), gappy.astype("f2"), np.asfortranarray(gappy, "f4")
        assert len({outcome(data, groups, missing="ignore") for data in layouts}) == 1


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.uint8])
def test_any_sparse_matrix_reaches_listed_variants(only_listed, dtype, index_type):
    random = np.random.default_rng(0)
    dense = (random.integers(1, 9, (300, 30)) * (random.random((300, 30)) < 0.3)).astype(dtype)
    data = scipy.sparse.csr_array(dense)
    data.indices, data.indptr = data.indices.astype(index_type), data.indptr.astype(index_type)
    for groups in 2, 20:
        result = ClusterModel(data, groups).run(0)
        np.testing.assert_array_equal(result.group_ids, oracle.nearest(dense, result.centers))
