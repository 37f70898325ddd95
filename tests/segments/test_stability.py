import numpy as np
import pytest
import scipy.sparse

from swiftcluster import ClusterModel, choose_number_of_groups
from swiftcluster.cpu.batched.bootstrap import TiledRows, resampled_overlaps


def blobs(rows, apart, columns=4):
    return (
        np.random.default_rng(0).normal(size=(rows, columns))
        + apart * np.eye(4, columns)[np.arange(rows) % 4]
    )


def jaccard(data, groups=4, repeats=20, **options):
    model = ClusterModel(data, groups, **options)
    return model.stability(model.run(0), repeats, generator=0).jaccard


@pytest.mark.parametrize("rows", [300, 120_000])
def test_separated_groups_score_near_one_and_slices_of_a_cloud_do_not(rows):
    assert jaccard(blobs(rows, 12)).min() > 0.99
    assert jaccard(blobs(rows, 0)).max() < 0.7


@pytest.mark.parametrize("gaps", [0, 0.05])
def test_it_agrees_with_plain_refits(gaps):
    data, random, scores = blobs(1000, 2.2), np.random.default_rng(1), []
    data[random.random(data.shape) < gaps] = np.nan
    own = ClusterModel(data, 4, missing="ignore").run(0).group_ids
    for seed in range(40):
        rows = random.integers(1000, size=1000)
        old, new = own[rows], ClusterModel(data[rows], 4, missing="ignore").run(seed).group_ids
        pairs = [[(old == a, new == b) for b in range(4)] for a in range(4)]
        scores.append([max((a & b).sum() / (a | b).sum() for a, b in line) for line in pairs])
    assert jaccard(data, repeats=100, missing="ignore") == pytest.approx(
        np.mean(scores, 0), abs=0.05
    )


@pytest.mark.conformance
@pytest.mark.parametrize("rows", [37, 1001])
def test_the_kernel_counts_each_draw_in_its_nearest_group(rows):
    data, own = blobs(rows, 50) + 1e6, np.arange(rows) % 4
    starts = np.stack([data[:4], data[[2, 3, 0, 1]]])
    overlaps = resampled_overlaps(TiledRows.of(data, np.ones(rows), own), starts, 5)
    assert overlaps.sum((1, 2)).tolist() == [rows, rows]
    assert ((overlaps > 0) == [np.eye(4), np.eye(4)[[2, 3, 0, 1]]]).all()
    assert (overlaps[0].sum(1) != overlaps[1].sum(1)).any()


@pytest.mark.parametrize(
    "options",
    [
        {"metric": "cosine"},
        {"missing": "ignore"},
        {"group_size": (90, 110)},
        {"weights": np.arange(400) % 3},
        {"fixed_centers": [[20, 0, 0, 0]]},
        {"scale": "auto"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_every_option_is_followed(options):
    data = blobs(400, 20)
    if "missing" in options:
        data[::41, 2], data[7] = np.nan, np.nan
    assert jaccard(data, repeats=5, **options).min() > 0.85


def test_sparse_streamed_and_repeated_rows(tmp_path):
    np.save(tmp_path / "a.npy", blobs(400_000, 12))
    assert jaccard(tmp_path / "a.npy", repeats=3, memory_limit="20MB").min() > 0.99
    assert jaccard(scipy.sparse.csr_array(blobs(200, 12)), repeats=3).min() > 0.99
    assert jaccard(np.arange(200) % 4).tolist() == [1] * 4
    assert jaccard(blobs(50, 0), 1).tolist() == [1]


def test_a_small_group_in_many_rows_is_not_lost():
    data = blobs(200_000, 12)
    data[:20] += 3000
    assert jaccard(data, 5).min() > 0.99


def test_a_seed_repeats_on_any_threads_and_the_verdict_is_in_words():
    data = blobs(500, 0)
    assert (jaccard(data, threads=1) == jaccard(data, threads=2)).all()
    model = ClusterModel(data, 4)
    assert "No group comes back" in str(model.stability(model.run(0)))
    with pytest.raises(ValueError, match="other groups"):
        model.stability(ClusterModel(data, 3).run(0))


def test_an_unclear_choice_shows_each_candidates_stability():
    choice = choose_number_of_groups(blobs(400, 0), range(1, 5), generator=0, repeats=5)
    assert [len(each.jaccard) for each in choice.stability.values()] == [2, 3, 4]
    assert "How stable" in str(choice)
    assert len(choice.plot().axes) == 4
    assert choose_number_of_groups(blobs(400, 12), range(2, 6), repeats=5).stability is None
