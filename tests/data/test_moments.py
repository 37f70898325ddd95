import numpy as np
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from swiftcluster.compiler.team import Team
from swiftcluster.data.moments import moments_of


@given(st.integers(0, 1000), st.integers(2, 40), st.sampled_from([5, 9, 17]), st.booleans())
def test_moments_of_blocks_add_up_to_those_of_the_whole(seed, rows, columns, sparse):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(rows, columns)), random.integers(3, size=rows) * 0.7
    values[1:][random.random((rows - 1, columns)) < 0.4] = 0 if sparse else np.nan
    values[:, 0], weights[0], cut = 0.1, 1, random.integers(1, rows)
    data = scipy.sparse.csr_array(values) if sparse else values
    first, second = (moments_of(data[at], weights[at], Team(1)) for at in np.s_[:cut, cut:])
    counted = np.where(np.isnan(values), 0, weights[:, None])
    means = np.average(np.nan_to_num(values), 0, counted)
    variances = np.average(np.nan_to_num(values - means) ** 2, 0, counted)
    for moments in (first + second, second + first):
        np.testing.assert_allclose(moments.means, means, atol=1e-14)
        np.testing.assert_allclose(moments.deviations, variances**0.5, atol=1e-7)
        assert (moments.means[0], moments.deviations[0]) == (0.1, 0)


def test_a_large_offset_costs_no_digits():
    steps = np.random.default_rng(0).integers(10, size=(600_000, 1)).astype(float)
    with Team(2) as team:
        moments = moments_of(steps + 1e12, None, team)
    np.testing.assert_allclose(moments.deviations, steps.std(), rtol=1e-7)
