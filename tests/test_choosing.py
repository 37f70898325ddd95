import numpy as np
import pytest
import scipy.sparse
from sklearn import metrics

from swiftcluster import choose_number_of_groups
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.silhouette import Silhouettes
from tests import oracle


def blobs(groups, rows, columns):
    random = np.random.default_rng(groups)
    angles = 2 * np.pi * random.integers(groups, size=rows) / groups
    data = random.standard_normal((rows, columns))
    data[:, :2] += 2 * groups * np.c_[np.cos(angles), np.sin(angles)]
    return data


@pytest.mark.parametrize(("groups", "rows", "columns"), [(3, 200, 2), (11, 9000, 2), (6, 3000, 19)])
def test_finds_the_true_number_and_inertia_never_rises(groups, rows, columns):
    data = blobs(groups, rows, columns)
    choice = choose_number_of_groups(data, generator=0)
    assert (choice.best, choice.clear) == (groups, True)
    assert [score.groups for score in choice.scores] == list(range(2, 21))
    assert (np.diff([score.inertia for score in choice.scores]) <= 0).all()
    assert choice.scores[groups - 2].inertia == pytest.approx(choice.clustering.inertia)
    assert f"{groups} groups fit best" in str(choice)
    oracle.check_guarantees(choice.clustering, data, groups)


@pytest.mark.conformance
@pytest.mark.parametrize(("rows", "tolerance"), [(500, 1e-5), (6000, 0.02)])
def test_scores_are_the_textbook_ones(rows, tolerance):
    data = blobs(3, rows, 2)
    choice = choose_number_of_groups(data, [5], generator=0)
    (score,), labels = choice.scores, choice.clustering.group_ids
    assert score.variance_explained == pytest.approx(1 - score.inertia / data.var(0).sum() / rows)
    assert score.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(data, labels))
    assert score.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(data, labels))
    assert score.silhouette == pytest.approx(metrics.silhouette_score(data, labels), abs=tolerance)


@pytest.mark.conformance
def test_silhouettes_of_a_pair_and_a_single():
    with Team(1) as team:
        silhouettes = Silhouettes(
            DenseBlock(np.array([[0.0], [1], [9]]), None, team), sampled=False
        )
        assert silhouettes.of_rows(np.array([[0.5], [9]])) == pytest.approx([8 / 9, 7 / 8, 0])


def test_weights_count_in_the_scores():
    data, weights = blobs(3, 200, 2), np.random.default_rng(0).integers(4, size=200)
    weighted = choose_number_of_groups(data, [3], generator=0, weights=weights)
    repeated = choose_number_of_groups(data.repeat(weights, 0), [3], generator=0)
    assert weighted.scores[0] == pytest.approx(repeated.scores[0], rel=1e-5)


def test_a_sample_still_sees_five_rows_among_200_000():
    data = np.random.default_rng(0).standard_normal((200_005, 2))
    data[-5:] += 1000
    choice = choose_number_of_groups(data, range(2, 5), generator=0)
    assert choice.clustering.sizes.tolist() == [200_000, 5]
    assert choice.scores[0].silhouette > 0.99


@pytest.mark.parametrize("shape", [(60, 2), (3000, 1), (3000, 2), (1000, 19)])
@pytest.mark.parametrize("law", ["random", "standard_normal"])
def test_says_when_there_are_no_clear_groups(shape, law):
    data = getattr(np.random.default_rng(0), law)(shape)
    choice = choose_number_of_groups(data, range(1, 9), generator=0)
    assert (choice.best, choice.clear) == (1, False)
    assert "no clear groups" in choice.explanation


@pytest.mark.parametrize("seed", range(3))
def test_a_skewed_cloud_has_no_clear_groups(seed):
    random = np.random.default_rng(seed)
    spending = np.exp(0.7 * random.normal(size=(3000, 1)) + 0.6 * random.normal(size=(3000, 4)))
    choice = choose_number_of_groups(spending, generator=0, scale="standard")
    assert not choice.clear
    assert "shade into one another" in choice.explanation


@pytest.mark.parametrize("outliers", [1, 2])
def test_outliers_do_not_hide_the_groups(outliers):
    data = np.concatenate([blobs(3, 300, 2), [[0, 900], [-4000, 0]][:outliers]])
    choice = choose_number_of_groups(data, generator=0)
    assert (choice.best, choice.clear) == (3 + outliers, True)


def test_one_cloud_and_an_outlier_are_not_clear_groups():
    data = np.concatenate([np.random.default_rng(0).normal(size=(300, 2)), [[0, 900]]])
    choice = choose_number_of_groups(data, generator=0)
    assert (choice.best, choice.clear) == (2, False)
    assert "outlying rows" in choice.explanation


def test_candidates_end_where_distinct_rows_do():
    choice = choose_number_of_groups(np.repeat([[0.0, 0], [5, 5], [9, 0]], 9, 0), generator=0)
    assert [score.groups for score in choice.scores] == [2, 3]
    assert choice.best == 3
    with pytest.raises(ValueError, match="1 distinct row"):
        choose_number_of_groups(np.zeros((9, 2)))


@pytest.mark.parametrize(
    "options",
    [
        {"scale": "standard"},
        {"metric": "cosine"},
        {"refinement": "off"},
        {"missing": "ignore"},
        {"fixed_centers": [[8.0, 0]]},
    ],
)
def test_options_carry_over(options):
    data = blobs(4, 400, 2)
    if "missing" in options:
        data[:4, 0] = np.nan
    assert choose_number_of_groups(data, range(2, 8), generator=0, **options).best == 4


def test_sparse_rows():
    data = scipy.sparse.csr_array(blobs(4, 400, 2))
    assert choose_number_of_groups(data, range(2, 8), generator=0).best == 4


@pytest.mark.parametrize(
    "options",
    [
        {"candidates": []},
        {"candidates": 5},
        {"checkpoint": "file"},
        {"group_size": (1, 9)},
        {"initialization_rule": [1, 2]},
    ],
)
def test_refusals(options):
    with pytest.raises(
        (ValueError, TypeError), match=r"candidates|checkpoint|group_size|starting centres"
    ):
        choose_number_of_groups(np.arange(9.0), **options)
