"""Sparse blocks against the same rows made dense."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.sparse.block import SparseBlock
from swiftcluster.cpu.sparse.hartigan import improved_means
from swiftcluster.sklearn import BisectingKMeans, MiniBatchKMeans
from tests import oracle


def counts(seed, rows, columns):
    """Rows from empty to full, of small whole numbers, so that many distances tie."""
    random = np.random.default_rng(seed)
    stored = random.random((rows, columns)) < random.random((rows, 1)) ** 3
    return stored * random.integers(-2, 3, (rows, columns)) * 1.0


@pytest.mark.conformance
@settings(max_examples=60)
@given(
    st.integers(0, 999),
    st.integers(1, 1500),
    st.sampled_from([1, 2, 3, 16, 37]),
    st.sampled_from([2.0**-400, 1, 2.0**400]),
    st.sampled_from([0, 2**30]),
)
def test_the_screen_leaves_close_calls_to_the_definition(seed, count, groups, scale, offset):
    rows, centers = counts(seed, count, 50), counts(seed + 1, groups, 50) / 2
    rows[:, 7] += offset
    centers[:, 7] += offset
    with Team(2) as team:
        block = SparseBlock(scipy.sparse.csr_array(rows * scale), None, team)
        for some in centers, centers[::-1].copy(), np.concatenate([centers, centers]):
            np.testing.assert_array_equal(block.assign(some * scale), oracle.nearest(rows, some))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("chosen", [[0], [5, 5, 0, 2], range(300)])
def test_copies_of_some_rows(index_type, chosen):
    rows, weights, chosen = counts(0, 300, 70), np.arange(300.0), np.array(chosen)
    rows[0] = rows[:, 9] = 0
    matrix = scipy.sparse.csr_array(rows)
    matrix.indices, matrix.indptr = (a.astype(index_type) for a in (matrix.indices, matrix.indptr))
    block, centers = SparseBlock(matrix, weights, Team(1)), rows[10:14].copy()
    before = block.own_distances(centers).copy()
    np.testing.assert_array_equal(block.take(chosen), rows[chosen])
    np.testing.assert_array_equal(block.subset(chosen).values.toarray(), rows[chosen])
    narrow, columns = block.narrowed(chosen, block.copy_buffers())
    assert narrow.columns == (70 if len(chosen) == 300 else len({0, *rows[chosen].nonzero()[1]}))
    np.testing.assert_array_equal(narrow.values.toarray(), rows[chosen][:, columns])
    np.testing.assert_array_equal(narrow.weights, weights[chosen])
    np.testing.assert_array_equal(block.own_distances(centers), before)


def test_column_sums_add_up_over_several_calls(monkeypatch):
    monkeypatch.setattr("swiftcluster.cpu.sparse.block.CELLS_AT_ONCE", 77)
    rows = counts(0, 300, 70)
    sums = SparseBlock(scipy.sparse.csr_array(rows), None, Team(1)).column_sums()
    np.testing.assert_array_equal(sums, [rows.sum(0), np.square(rows).sum(0)])


@pytest.mark.conformance
@pytest.mark.parametrize("spherical", [False, True])
@pytest.mark.parametrize("groups", [5, 40])
def test_moves_end_where_no_single_row_gains_by_moving(spherical, groups, monkeypatch):
    random = np.random.default_rng(0)
    rows = counts(0, 280, 60) + np.eye(280, 60) + np.eye(60)[random.integers(60, size=280)] / 3
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    weights, found = random.integers(1, 4, 280) * 1.0, []
    weights[-9:] = 0
    tally_of = SparseBlock.tally_of
    monkeypatch.setattr(SparseBlock, "tally_of", lambda *a: found.append(a[1]) or tally_of(*a))
    for threads in 1, 2:
        with Team(threads) as team:
            block = SparseBlock(scipy.sparse.csr_array(rows), weights, team)
            improved_means(block, rows[:groups].copy(), spherical, np.random.default_rng(0), np.inf)
    np.testing.assert_array_equal(*found)

    def worth(sums, weight):
        squares = np.square(sums).sum(-1)
        return np.sqrt(squares) if spherical else squares / np.maximum(weight, 1e-9)

    members = np.eye(groups)[found[0]].T * weights
    sums, totals = members @ rows, members.sum(1)
    for row, weight, own in zip(rows, weights, found[0], strict=True):
        gains = worth(sums + weight * row, totals + weight) - worth(sums, totals)
        loss = worth(sums[own], totals[own]) - worth(sums[own] - weight * row, totals[own] - weight)
        assert np.delete(gains, own).max() <= loss + 1e-4


@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize("options", [{}, {"tol": 0.01}, {"reassignment_ratio": 0.5}])
def test_running_sums_give_what_running_means_give(offset, options, monkeypatch):
    rows = counts(0, 2000, 40) * np.random.default_rng(0).random((2000, 40))
    rows[:, 3] += offset + np.random.default_rng(1).random(2000)
    start = np.concatenate([rows[:20], rows[:1] + 50])
    model = MiniBatchKMeans(21, init=start, batch_size=100, max_iter=2, random_state=0, **options)

    def fitted():
        centers = model.fit(scipy.sparse.csr_array(rows)).cluster_centers_
        return centers, model.n_steps_, model.partial_fit(rows[:99]).cluster_centers_

    summed = fitted()
    monkeypatch.setattr(CpuBackend, "sparse_running_means", lambda *_: None)
    for mine, plain in zip(summed, fitted(), strict=True):
        np.testing.assert_allclose(mine, plain, rtol=1e-14, atol=1e-9)


def test_a_callable_init_of_a_bisection_sees_every_column():
    rows, widths = scipy.sparse.random_array((200, 3000), density=0.002, format="csr", rng=0), set()

    def init(values, groups, random_state):
        widths.add(values.shape[1])
        return values[:groups].toarray()

    BisectingKMeans(5, init=init).fit(rows)
    assert widths == {3000}
