"""Each rule draws with the distribution that defines it."""

import collections
import itertools

import numpy as np
import pytest
from scipy.stats import chisquare

from swiftcluster.compiler.team import Team
from swiftcluster.core.problem import SILENT, InitializationRule, Problem, Run
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.seeding.kmeans_plusplus import greedy_picks
from swiftcluster.solver.seeding import starting_centers
from swiftcluster.sources.memory import MemorySource
from tests import oracle

POINTS, WEIGHTS = np.array([0.0, 1, 3.3, 7, 8.5, 50]), np.array([1.0, 3, 2, 1, 2, 0])


def draws(data, weights, problem, count):
    random = np.random.default_rng(0)
    with Team(1) as team:
        for _ in range(count):
            source = MemorySource(DenseBlock(oracle.matrix(data), weights, team), team)
            yield starting_centers(source, Run(problem, random, SILENT, 0.0))


def check_distribution(outcomes, chances):
    seen = collections.Counter(outcomes)
    chances = {outcome: chance for outcome, chance in chances.items() if chance}
    assert set(seen) <= set(chances)
    expected = np.array(list(chances.values())) * seen.total()
    observed, rare = np.array([seen[outcome] for outcome in chances]), expected < 5
    if rare.any():
        observed, expected = (np.append(x[~rare], x[rare].sum()) for x in (observed, expected))
    assert chisquare(observed, expected).pvalue > 1e-3


def greedy_chances(groups, trials):
    chances = {
        (point,): weight / WEIGHTS.sum() for point, weight in zip(POINTS, WEIGHTS, strict=True)
    }
    for _ in range(groups - 1):
        following = collections.defaultdict(float)
        for seeds, chance in chances.items():
            nearest = np.square(POINTS[:, None] - seeds).min(1)
            shares = WEIGHTS * nearest / (WEIGHTS @ nearest)
            left = np.minimum(np.square(POINTS[:, None] - POINTS), nearest) @ WEIGHTS
            for tried in map(list, itertools.product(range(len(POINTS)), repeat=trials)):
                best = POINTS[tried[left[tried].argmin()]]
                following[*seeds, best] += chance * shares[tried].prod()
        chances = following
    return chances


@pytest.mark.parametrize(("groups", "trials"), [(3, 1), (2, 3)])
def test_av_draws_by_squared_distance_to_the_nearest_and_keeps_the_best(groups, trials):
    found = draws(POINTS, WEIGHTS, Problem(groups, trials=trials), 3000)
    check_distribution((tuple(seeds.ravel()) for seeds in found), greedy_chances(groups, trials))


def test_forgy_draws_distinct_values_by_weight():
    data, weights, shares = [0, 0, 1, 2, 3], np.array([1.0, 2, 1, 2, 0]), np.array([3, 1, 2]) / 6
    chances = {
        (one, other): shares[one] * shares[other] / (1 - shares[one])
        for one, other in itertools.permutations(range(3), 2)
    }
    found = draws(data, weights, Problem(2, InitializationRule.FORGY), 2000)
    check_distribution((tuple(seeds.ravel()) for seeds in found), chances)


def test_random_partitions_deals_evenly():
    data = 2.0 ** np.arange(5)
    found = draws(data, None, Problem(2, InitializationRule.RANDOM_PARTITIONS), 1000)
    chances = {sum(pair): 0.1 for pair in itertools.combinations(data, 2)}
    check_distribution((2 * means[1, 0] for means in found), chances)


@pytest.mark.parametrize("columns", [2, 19])
def test_no_row_becomes_a_seed_twice(columns):
    random = np.random.default_rng(0)
    data = random.standard_normal((900, columns)) + 30 * random.integers(9, size=(900, 1))
    with Team(1) as team:
        picks = greedy_picks(
            DenseBlock(data, None, team), data[:1].copy(), np.zeros((899, 1)), np.inf
        )
    # Only exact distances keep a row that is already a seed from being drawn again.
    assert sorted(picks) == list(range(1, 900))


def test_seeding_from_a_sample_keeps_a_rare_far_group():
    data = np.random.default_rng(0).standard_normal((1_000_050, 2))
    data[-50:] += 10_000
    for seeds in draws(data, None, Problem(2), 3):
        assert np.count_nonzero(seeds[:, 0] > 9000) == 1
