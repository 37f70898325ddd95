"""Every strategy gives the oracle's groups, at every iteration, whatever the centres do."""

import functools
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.assign import planner
from swiftcluster.cpu.assign.brute_float32 import Float32Assigner
from swiftcluster.cpu.assign.brute_int16 import Int16Assigner
from swiftcluster.cpu.assign.exact import ExactAssigner
from swiftcluster.cpu.assign.hamerly import HamerlyAssigner
from swiftcluster.cpu.assign.kd_filter import KdFilterAssigner
from swiftcluster.cpu.assign.yinyang.assigner import YinyangAssigner
from swiftcluster.cpu.codes import CODE_BITS
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.rows import rows_of
from tests import awkward, oracle

pytestmark = pytest.mark.conformance


def wandering_centers(data, random, counts=(1, 2, 7, 17, 33, 70, 150)):
    """Lloyd's centres, some of which jump, stand still, or land on each other."""
    points = np.nan_to_num(data.astype(np.float64))
    centers = points[random.integers(len(data), size=random.choice(counts))]
    for _ in range(7):
        labels = oracle.nearest(data, centers)
        yield centers, labels
        centers = centers.copy()
        for group in np.unique(labels)[:: random.integers(1, 3)]:
            centers[group] = points[labels == group].mean(0)
        one, other = random.integers(len(centers), size=2)
        jumps = centers[other], points[other % len(data)], 1e15 * points[0], centers[one]
        centers[one] = jumps[random.integers(4)]


def check(data, random, make, gaps=False, **options):
    labels, assigner = np.zeros(len(data), np.int32), None
    with Team(2) as team:
        for centers, expected in wandering_centers(data, random, **options):
            assigner = assigner or make(rows_of(data, gaps), labels, centers, team)
            assigner.assign(centers)
            np.testing.assert_array_equal(labels, expected)


def yinyang(bits, random):
    options = {"most_sets": int(random.integers(1, 6)), "keep": bool(random.integers(5))}

    def make(*arguments):
        with mock.patch(
            "swiftcluster.cpu.assign.yinyang.assigner.SMALL_CELLS", 0
        ):  # So every shape is tried.
            return YinyangAssigner(*arguments, bits=bits, **options)

    return make


def hamerly(*arguments):
    return HamerlyAssigner(*arguments, keep=True)


def kd_filter(random):
    options = {"digits": int(random.integers(1, 4)), "keep": bool(random.integers(5))}
    return lambda *arguments: KdFilterAssigner(*arguments, **options)


@given(awkward.tables([2, 3, 4, 5, 19]))
@settings(max_examples=30)
def test_exact(table):
    check(*table, lambda rows, labels, _, team: ExactAssigner(rows, labels, team))


@given(awkward.tables([2, 3, 4, 5, 19]))
@settings(max_examples=60)
def test_brute_float32(table):
    check(*table, Float32Assigner)


@given(awkward.tables([2, 3, 4, 5, 19]))
def test_hamerly(table):
    check(*table, hamerly, counts=[1, 2, 2, 3, 33])


@given(awkward.tables([2, 19]))
@settings(max_examples=30)
def test_hamerly_with_gaps(table):
    data, random = table
    data[random.random(data.shape) < random.choice([0.05, 0.6])] = np.nan
    check(data, random, hamerly, gaps=True, counts=[2, 7])


@given(awkward.tables([2, 3, 4, 19, 100], rows=(40, 3000)))
@settings(max_examples=60)
def test_whatever_the_planner_chooses(table):
    data, random = table
    shifted = data + 10.0 ** random.integers(10) * random.integers(2, size=(len(data), 1))
    once = not random.integers(4)
    check(shifted, random, lambda *arguments: planner.plan(*arguments, once=once))


@pytest.mark.parametrize("keep", [False, True])
@given(awkward.tables([2, 3, 4, 7, 16, 19, 32]))
@settings(max_examples=60)
def test_int16(keep, table):
    check(*table, lambda *arguments: Int16Assigner(*arguments, keep=keep))


@given(awkward.tables([2, 3, 4, 6], rows=(40, 6000)))
@settings(max_examples=50)
def test_kd_filter(table):
    check(*table, kd_filter(table[1]))


@pytest.mark.parametrize("bits", CODE_BITS)
@given(awkward.tables([5, 16, 19, 67, 150]))
def test_yinyang(bits, table):
    check(*table, yinyang(bits, table[1]))


@pytest.mark.parametrize("bits", CODE_BITS)
@given(awkward.tables([5, 19, 67]))
@settings(max_examples=60)
def test_yinyang_with_gaps(bits, table):
    data, random = table
    data[random.random(data.shape) < random.choice([0.05, 0.6])] = np.nan
    check(data, random, yinyang(bits, random), gaps=True)


@given(awkward.tables([2, 3, 4], rows=(40, 6000)))
@settings(max_examples=30)
def test_kd_filter_with_gaps(table):
    data, random = table
    data[random.random(data.shape) < random.choice([0.05, 0.6])] = np.nan
    check(data, random, kd_filter(random) if random.integers(4) else Float32Assigner, gaps=True)


@given(awkward.tables([2, 3, 4, 19]))
@settings(max_examples=60)
def test_float32(table):
    data, random = table
    data = data.clip(-3e38, 3e38).astype(np.float32)
    check(data, random, kd_filter(random) if data.shape[1] <= 4 else yinyang(16, random))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(12))
def test_rows_a_hair_from_a_border_far_from_the_origin(seed, dtype):
    random = np.random.default_rng(seed)
    sites = random.standard_normal((2, 2)) * 10 ** random.uniform(1, 7)
    centers = sites.repeat(4, 0) + random.standard_normal((8, 2))
    # Runs of near copies make boxes that are themselves a hair from the border.
    one = random.integers(8, size=60).repeat(100)
    hairs = 10 ** random.uniform(-9, 0, (60, 1)).repeat(100, 0)
    data = (centers[one] + centers[one ^ 1]) / 2 + hairs * random.standard_normal((6000, 2))
    data, labels = data.astype(dtype), np.zeros(len(data), np.int32)
    for make in (
        Float32Assigner,
        kd_filter(random),
        hamerly,
        functools.partial(Int16Assigner, keep=True),
    ):
        with Team(2) as team:
            make(rows_of(data), labels, centers, team).assign(centers)
        np.testing.assert_array_equal(labels, oracle.nearest(data, centers))


@pytest.mark.skipif(8 not in CODE_BITS, reason="this build has no 8-bit screen")
@pytest.mark.parametrize("columns", [2, 5, 64, 130, 700])
def test_bytes_of_the_greatest_size_do_not_overflow(columns):
    random = np.random.default_rng(0)
    signs = random.choice([-1.0, 1], (20, columns)) * (
        random.random((20, columns)) < random.random((20, 1)) ** 0.3
    )
    data = np.concatenate([signs, -signs]).repeat(8, 0) * random.uniform(0.9, 1, (320, 1))
    check(data, random, yinyang(8, random), counts=[33])


def test_every_float16_is_read_exactly():
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)].reshape(-1, 1)
    with Team(1) as team:
        found = DenseBlock(values, None, team).distances(np.array([[-70000.0]]))
    np.testing.assert_array_equal(found, np.sqrt(np.square(values.astype(np.float64) + 70000)))


@pytest.mark.skipif(8 not in CODE_BITS, reason="this build has no 8-bit screen")
def test_8_bits_step_aside_where_they_rule_out_little():
    random = np.random.default_rng(0)
    fine = random.standard_normal((3000, 256)) + 30 * random.integers(2, size=(3000, 1))
    coarse = 5 * random.standard_normal((64, 256))[random.integers(64, size=3000)]
    coarse[:64] = np.unique(coarse, axis=0)
    for data, strategy in (fine, "16-bit"), (coarse, "8-bit"):
        with Team(1) as team:
            block = DenseBlock(data, None, team)
            block.assign(data[:64].copy())
            block.assign(data[:64].copy())
        assert block.strategy.startswith(strategy)


@pytest.mark.parametrize("once", [False, True])
@pytest.mark.parametrize("columns", [2, 19, 100])
def test_any_screen_steps_aside_at_once_where_offsets_swamp_the_detail(columns, once):
    random = np.random.default_rng(0)
    data = random.standard_normal((5000, columns)) + 1e9 * random.integers(2, size=(5000, 1))
    centers = data[:64] + random.random(columns)
    with Team(2) as team:
        block = DenseBlock(data, None, team, once=once)
        np.testing.assert_array_equal(block.assign(centers), oracle.nearest(data, centers))
    assert block.strategy.startswith("float64")


def test_a_screen_comes_back_once_the_centres_have_parted():
    data = np.random.default_rng(0).standard_normal((5000, 19))
    with Team(1) as team:
        block = DenseBlock(data, None, team)
        block.assign(np.zeros((64, 19)))
        assert block.strategy.startswith("float64")
        labels = block.assign(data[:64].copy())
    assert block.strategy.startswith("16-bit")
    np.testing.assert_array_equal(labels, oracle.nearest(data, data[:64]))


def test_the_planner_keeps_no_wide_copy_of_large_narrow_data():
    data = np.broadcast_to(np.zeros(40, np.uint8), (10_000_000, 40))
    assigner = planner.plan(rows_of(data), np.empty(0, np.int32), np.eye(40), Team(1), once=False)
    assert "bounds" not in assigner.name
