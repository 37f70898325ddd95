import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from scipy.optimize import Bounds, LinearConstraint, milp

from swiftcluster.compiler.team import Team
from swiftcluster.core.limits import GroupLimits
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.opening import open_block
from tests import awkward, oracle


def optimum(costs, weights, smallest, largest, whole=False):
    """HiGHS's least cost. With weights of 1 the linear relaxation has a whole solution."""
    count, groups = costs.shape
    totals = scipy.sparse.kron(weights[None], scipy.sparse.eye(groups))
    once = scipy.sparse.kron(scipy.sparse.eye(count), np.ones((1, groups)))
    constraints = [LinearConstraint(totals, smallest, largest), LinearConstraint(once, 1, 1)]
    objective = (costs * weights[:, None]).ravel()
    options = {"mip_rel_gap": 5e-4} if whole else {}
    found = milp(
        objective, constraints=constraints, integrality=whole, bounds=Bounds(0, 1), options=options
    )
    return found.mip_dual_bound if whole else found.fun


def limited(team, data, groups, smallest, largest, weights=None):
    limits = GroupLimits(np.full(groups, smallest), np.full(groups, largest), weights is not None)
    return CpuBackend(team).limited(open_block(data, weights, team), limits)


def check_by_prices(team, block, data, centers, smallest, largest):
    """Complementary slackness, which proves an assignment the cheapest."""
    labels = block.assign(centers).copy()
    sizes = np.bincount(labels, minlength=len(centers))
    assert smallest <= sizes.min() <= sizes.max() <= largest
    prices = block.assigner.transport.relative_prices()
    costs = oracle.squared_distances(data, centers) + prices
    rounding = 1e-9 * np.abs(costs.min(1)).mean()
    assert (costs[np.arange(len(data)), labels] <= costs.min(1) + rounding).all()
    assert (sizes[prices > rounding] == largest).all()
    assert (sizes[prices < -rounding] == smallest).all()


@given(awkward.tables([2, 20], rows=(20, 120)))
@settings(max_examples=30)
def test_size_limits_are_met_at_the_least_cost(table):
    data, random = table
    data = np.tanh(data / np.abs(np.median(data) or 1))  # Within the linear solver's precision.
    count, groups = len(data), int(random.integers(2, 19))
    fewest, most = random.integers(count // groups + 1), -(-count // groups) + random.integers(3)
    with Team(2) as team:
        block = limited(team, data, groups, fewest, most)
        for _ in range(3):
            centers = data[random.integers(count, size=groups)]
            tally, costs = block.tally(centers), oracle.squared_distances(data, centers)
            best = optimum(costs, np.ones(count), fewest, most)
            assert fewest <= tally.sizes.min() <= tally.sizes.max() <= most
            assert tally.inertia == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("kind", ["plain", "islands", "copies", "sparse", "gaps"])
@pytest.mark.parametrize(
    ("count", "columns", "groups", "slack"),
    [(6000, 2, 40, 0), (6000, 3, 30, 20), (3000, 100, 60, 5), (1500, 12, 300, 0)],
)
def test_larger_problems_are_solved_exactly(kind, count, columns, groups, slack):
    random = np.random.default_rng(columns)
    data = random.normal(size=(count, columns))
    if kind == "islands":
        island = random.zipf(1.5, count) % 7
        data = data * 0.3 ** island[:, None] + 30 * random.normal(size=(7, columns))[island]
    elif kind == "copies":
        data[count // 4 :] = data[random.integers(3, size=count - count // 4)]
    elif kind == "sparse":
        data *= random.random(data.shape) < 0.2
    points, limits = data.copy(), (count // groups - slack, count // groups + 2 * slack)
    with Team(2) as team:
        gaps = np.zeros(columns) if kind == "gaps" else None
        if kind == "gaps":
            data[::3, 0] = np.nan
        given = scipy.sparse.csr_array(data) if kind == "sparse" else data
        bounds = GroupLimits(*(np.full(groups, limit) for limit in limits))
        block = CpuBackend(team).limited(open_block(given, None, team, gaps=gaps), bounds)
        centers = points[random.integers(count, size=groups)]
        for _ in range(3):
            check_by_prices(team, block, data, centers, *limits)
            centers = block.tally(centers).means(centers)


@pytest.mark.parametrize("seed", range(6))
def test_weight_limits_cost_little_more_than_the_integer_optimum(seed):
    random = np.random.default_rng(seed)
    count, groups, slack = 240, 3 + seed % 3, [0.01, 0.05][seed % 2]
    data, centers = random.normal(size=(count, 2)), random.normal(size=(groups, 2))
    weights = random.lognormal(0, 0.8, count) if seed < 3 else random.integers(0, 60, count) * 1.0
    limits = weights.sum() / groups * (1 - slack), weights.sum() / groups * (1 + slack)
    with Team(2) as team:
        tally = limited(team, data, groups, *limits, weights).tally(centers)
    assert limits[0] <= tally.weights.min() <= tally.weights.max() <= limits[1]
    best = optimum(oracle.squared_distances(data, centers), weights, *limits, whole=True)
    assert best * (1 - 1e-9) <= tally.inertia <= best * 1.005
