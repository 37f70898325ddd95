import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.opening import open_block
from tests import awkward, oracle
from tests.cpu.test_assigners import wandering_centers

pytestmark = pytest.mark.conformance


@given(awkward.tables([2, 19], rows=(40, 5000)))
@settings(max_examples=40)
def test_running_sums_follow_the_rows(table):
    data, random = table
    weights = random.integers(3, size=len(data)) * 1.0
    with Team(2) as team:
        block = DenseBlock(data, weights, team)
        for centers, labels in wandering_centers(data, random):
            tally, groups = block.tally(centers), len(centers)
            np.testing.assert_array_equal(tally.sizes, np.bincount(labels, minlength=groups))
            np.testing.assert_array_equal(tally.weights, np.bincount(labels, weights, groups))
            squares = oracle.squared_distances(data, centers).min(1)
            assert tally.inertia == pytest.approx(squares @ weights, rel=1e-8)


def test_an_outlier_that_leaves_takes_no_digits_with_it():
    data = np.array([[0.1], [0.2], [0.4], [1e17]])
    with Team(1) as team:
        block = DenseBlock(data, None, team)
        block.tally(np.array([[0.0], [-1.0]]))
        centers = np.array([[0.0], [1e17]])
        tally = block.tally(centers)
        assert tally.means(centers)[0, 0] == pytest.approx(0.7 / 3, rel=1e-15)
        assert tally.inertia == pytest.approx(0.21, rel=1e-15)


def test_sparse_rows_tally_like_dense_ones():
    sparse = scipy.sparse.random_array((3000, 70), density=0.1, format="csr", rng=0)
    dense, centers = sparse.toarray(), np.random.default_rng(0).random((21, 70)) / 5
    with Team(2) as team:
        blocks = open_block(sparse, None, team), open_block(dense, None, team)
        one, other = (block.tally(centers) for block in blocks)
        np.testing.assert_allclose(one.sums, other.sums)
        np.testing.assert_allclose(one.squares, other.squares)
        labels = oracle.nearest(dense, centers)
        np.testing.assert_allclose(*(block.column_squares(labels, centers) for block in blocks))
        assert not blocks[0].own_distances(dense[:21].copy())[:21].any()
