import numpy as np
import pytest

from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from tests import oracle


@pytest.mark.conformance
def test_helpers_left_over_from_a_larger_job_stay_out_of_a_small_one(many_cpus):
    random = np.random.default_rng(0)
    large, small, centers = (random.random((rows, 19)) for rows in (20_000, 130, 300))
    expected = oracle.nearest(small, centers)
    with Team(8) as team:
        for _ in range(30):
            DenseBlock(large, None, team, once=True).assign(centers)
            for _ in range(10):
                labels = DenseBlock(small, None, team, once=True).assign(centers)
                np.testing.assert_array_equal(labels, expected)
