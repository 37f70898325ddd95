"""The stochastic search: through the public interface, and its kernels against NumPy."""

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies

from swiftcluster import ClusterModel, Observer, StopRule, clock
from swiftcluster.compiler.team import Team
from swiftcluster.core.backend import SearchSettings
from swiftcluster.core.problem import Problem
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.solver import plan
from swiftcluster.solver.plan import Method, Sampling, Shape, make_plan
from tests import awkward, oracle
from tests.test_guarantees import same_bits

pytestmark = pytest.mark.conformance


def blobs(sizes, columns, apart=3, seed=0):
    """Rows, and the inertia of their true groups."""
    random, labels = np.random.default_rng(seed), np.arange(len(sizes)).repeat(sizes)
    data = apart * random.standard_normal((len(sizes), columns))[labels]
    data += random.standard_normal(data.shape)
    return data, np.square(data - oracle.means(data, labels, len(sizes))[labels]).sum()


class Listener(Observer):
    def __init__(self, stop_at=2):
        self.shares, self.notes, self.stop_at = [], [], stop_at

    def noted(self, note):
        self.notes.append(note)

    def searched(self, share, distance):
        self.shares.append(share)
        if share >= self.stop_at:
            raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("shape", "groups", "method", "sampling"),
    [
        (Shape(5000, 1), 500, Method.OPTIMAL, Sampling.ALL),
        (Shape(5000, 2), 500, Method.LOCAL, Sampling.ALL),
        (Shape(10**7, 2), 5, Method.LOCAL, Sampling.IMPORTANCE),
        (Shape(5000, 900, sparse=True), 50, Method.HARTIGAN, Sampling.ALL),
        (Shape(10**6, 96), 4096, Method.STOCHASTIC, Sampling.ALL),
        (Shape(10**7, 96), 200, Method.STOCHASTIC, Sampling.IMPORTANCE),
        (Shape(10**9, 96, room=10**6), 4096, Method.STOCHASTIC, Sampling.UNIFORM),
        (Shape(1000, 96), 900, Method.LOCAL, Sampling.ALL),
        (Shape(5000, 96), 1, Method.NONE, Sampling.ALL),
    ],
)
def test_plans(shape, groups, method, sampling):
    found = make_plan(shape, Problem(groups, refinement="standard"))
    assert found[:2] == (method, sampling)
    assert found.rows <= (shape.room or shape.rows)


@given(awkward.tables([33, 100]), strategies.integers(16, 39), strategies.booleans())
@settings(max_examples=60)
def test_awkward_rows_keep_the_guarantees(table, groups, weighted):
    data, random = table
    weights = random.integers(4, size=len(data)) * 10 ** random.uniform(-6, 6, len(data))
    weights = weights if weighted else None
    assume(len(np.unique(data[weights > 0] if weighted else data, axis=0)) >= groups)
    result = ClusterModel(data, groups, weights=weights).run(0)
    oracle.check_guarantees(result, data, groups, weights)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("groups", "columns", "apart"), [(20, 64, 1), (200, 16, 4), (40, 40, 1e3), (40, 40, 1e9)]
)
def test_every_separated_group_gets_a_centre(groups, columns, apart, seed):
    data, least = blobs([40] * groups, columns, apart, seed)
    assert ClusterModel(data, groups).run(seed).inertia == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_groups_of_very_different_sizes_get_a_centre_each(seed):
    sizes = 2 + np.random.default_rng(seed).lognormal(3.5, size=150).astype(int)
    data, least = blobs(sizes, 8, 30, seed)
    assert ClusterModel(data, 150).run(seed).inertia < least * 1.002


@pytest.mark.parametrize(
    ("rows", "options"), [(9000, {}), (170_000, {}), (170_000, {"memory_limit": "8MB"})]
)
def test_a_rare_far_group_gets_a_centre(rows, options):
    data = np.random.default_rng(0).standard_normal((rows, 32), np.float32)
    data[-3:] += 1000
    assert ClusterModel(data, 16, **options).run(0).sizes[-1] == 3


def test_probing_a_few_cells_finds_the_groups_on_any_threads(many_cpus):
    data, least = blobs([6] * 1100, 170, 1)
    first, second = (ClusterModel(data, 1100, threads=threads).run(0) for threads in (1, 3))
    assert plan.make_schedule(*data.shape, 1100, plan.EFFORTS["standard"]).probes
    assert first.inertia < 1.02 * least
    same_bits(first, second)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "cosine"},
        {"missing": "ignore"},
        {"fixed_centers": np.eye(3, 40)},
        {"weights": np.arange(3000) % 4},
    ],
)
def test_it_beats_lloyds_algorithm(options):
    data = blobs([30] * 100, 40, 0.7)[0]
    if "missing" in options:
        data[np.random.default_rng(0).random(data.shape) < 0.2] = np.nan
    plain, found = (ClusterModel(data, 60, refinement=r, **options).run(0) for r in ("off", "auto"))
    assert found.inertia < 0.995 * plain.inertia
    np.testing.assert_array_equal(found.predict(data), found.group_ids)
    if "fixed_centers" in options:
        np.testing.assert_array_equal(found.centers[:3], options["fixed_centers"])


def test_given_centres_are_never_made_worse():
    data = blobs([30] * 100, 40, 0.7)[0]
    best = ClusterModel(data, 60, refinement="thorough").run(0)
    again = ClusterModel(data, 60, initialization_rule=best.centers, refinement="standard").run(1)
    assert again.inertia <= best.inertia


@pytest.mark.parametrize("fine", [False, True])
def test_steps_end_where_no_single_move_pays(fine):
    data, weights = blobs([20] * 30, 37, 0.6)[0], np.random.default_rng(0).integers(1, 3, 600) * 1.0
    with Team(2) as team:
        block, settings = DenseBlock(data, weights, team), SearchSettings(16, 0, 0, 0, False, fine)
        search = CpuBackend(team).stochastic(block, data[::30].copy(), np.arange(600), settings)
        for step in range(38 * 40):
            search.step(1e9, step % 2 == 0)
    labels, centers = search.state()["row_labels"][:600], search.centers()
    np.testing.assert_allclose(centers, oracle.means(data, labels, 20, weights), atol=0.02)
    totals, own = np.bincount(labels, weights), np.eye(20)[labels]
    costs = oracle.squared_distances(data, centers) / (
        1 + (1 - 2 * own) * weights[:, None] / totals
    )
    assert ((costs * own).sum(1) < 1.03 * costs.min(1)).all()


def test_an_observer_hears_the_progress():
    ClusterModel(blobs([30] * 40, 40)[0], 20).run(0, observer=(listener := Listener()))
    assert (np.diff(listener.shares) > 0).all()
    assert listener.shares[0] < 0.1
    assert listener.shares[-1] >= 1


@pytest.mark.parametrize("seed", [0, None])
@pytest.mark.parametrize("options", [{}, {"memory_limit": "300kB"}])
def test_a_checkpoint_covers_the_search(tmp_path, monkeypatch, options, seed):
    monkeypatch.setattr("swiftcluster.solver.checkpoint._PATIENCE", 0)
    monkeypatch.setitem(plan.EFFORTS, "standard", plan.EFFORTS["standard"]._replace(epochs=1))
    data, path = blobs([100] * 40, 40, 0.7)[0], tmp_path / "progress"
    model = ClusterModel(data, 30, checkpoint=path, **options)
    with pytest.raises(KeyboardInterrupt):
        model.run(seed, observer=Listener(stop_at=0.5))
    saved = path.read_bytes()
    resumed = model.run(seed, observer=(listener := Listener()))
    assert listener.shares[0] >= 0.5
    if seed is None:
        path.write_bytes(saved)
    same_bits(resumed, model.run(seed))


@pytest.mark.parametrize(("columns", "groups"), [(40, 50), (2, 50)])
@pytest.mark.parametrize("budget", [5, 20, 60])
def test_a_time_budget_is_kept_on_a_clock_that_ticks_at_each_look(
    monkeypatch, columns, groups, budget
):
    data, ticks = blobs([200] * 40, columns, 0.7)[0], iter(range(10**6))
    monkeypatch.setattr(clock, "now", lambda: next(ticks))
    model = ClusterModel(data, groups, stopping_rules=StopRule.run_time(budget))
    result = model.run(0, observer=(listener := Listener()))
    assert result.history[-1].seconds <= budget + 12
    assert len(listener.shares) < budget
    assert not listener.shares or listener.shares[-1] >= 1  # Shortened, not cut off.
    oracle.check_guarantees(result, data, groups)


def test_short_rows_in_tiny_groups_do_not_draw_whole_batches():
    random = np.random.default_rng(0)
    data = random.standard_normal((12_000, 96), np.float32) * random.uniform(0.05, 1, (12_000, 1))
    result = ClusterModel(data, 900).run(0)
    assert result.iterations == 1
    assert result.inertia < 0.98 * ClusterModel(data, 900, refinement="off").run(0).inertia


def test_a_stream_with_little_memory_is_searched_sample_by_sample():
    data = blobs([40] * 500, 48, 0.6)[0]
    whole, streamed = (ClusterModel(data, 200, memory_limit=m).run(0) for m in (None, "1MB"))
    assert streamed.inertia < 1.015 * whole.inertia
    oracle.check_guarantees(streamed, data, 200)


@pytest.mark.parametrize(
    ("rows", "options"), [(4096, {"balance": 0.01}), (100_000, {"refinement": "thorough"})]
)
def test_a_search_many_times_as_long_as_its_memory_does_not_overflow(rows, options):
    data, truth = blobs([rows // 16] * 16, 32)
    assert ClusterModel(data, 16, **options).run(0).inertia == pytest.approx(truth)


def test_a_budget_just_short_of_the_last_pass_still_buys_a_search(monkeypatch):
    data, ticks = blobs([200] * 40, 40, 0.7)[0], iter(range(10**6))
    monkeypatch.setattr(clock, "now", lambda: next(ticks))
    monkeypatch.setattr("swiftcluster.solver.search._finish_seconds", lambda *_: 100)
    ClusterModel(data, 50, stopping_rules=StopRule.run_time(90)).run(
        0, observer=(own := Listener())
    )
    assert own.shares[-1] >= 1
