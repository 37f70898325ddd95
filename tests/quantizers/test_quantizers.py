import json
import pickle
import zipfile

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import swiftcluster
from swiftcluster import product_quantizer, residual_quantizer
from tests import oracle

BOTH = pytest.mark.parametrize("train", [product_quantizer, residual_quantizer])


def vectors(rows=600, columns=12, seed=0):
    random = np.random.default_rng(seed)
    topics = 3 * random.normal(size=(10, columns))
    return (topics[random.integers(10, size=rows)] + random.normal(size=(rows, columns))).astype(
        "f"
    )


def plain_codes(quantizer, rows):
    """By the definitions: the codes, and what they decode to."""
    rows, codes, decoded = np.array(rows, np.float64), [], np.zeros(rows.shape)
    for stage, codebook in enumerate(quantizer.codebooks):
        width = codebook.shape[1]
        own = (
            slice(stage * width, (stage + 1) * width)
            if quantizer.kind == "product"
            else slice(None)
        )
        codes.append(oracle.nearest(rows[:, own], codebook))
        rows[:, own] -= codebook[codes[-1]]
        decoded[:, own] += codebook[codes[-1]]
    return np.column_stack(codes), decoded


@BOTH
@settings(max_examples=12)
@given(st.sampled_from([1, 2, 3, 6, 12]), st.sampled_from([1, 5, 16, 256, 257]), st.integers(0, 99))
def test_codes_are_the_nearest_entries(train, count, groups, seed):
    rows, new = vectors(), vectors(700, seed=seed)
    quantizer = train(rows, count, groups, generator=seed)
    width = 12 // count if train is product_quantizer else 12
    assert np.shape(quantizer.codebooks) == (count, groups, width)
    codes, (expected, decoded) = quantizer.encode(new), plain_codes(quantizer, new)
    assert codes.dtype == (np.uint8 if groups <= 256 else np.uint16)
    np.testing.assert_allclose(quantizer.decode(codes), decoded, atol=1e-5)
    if quantizer.error > 1e-6:  # Otherwise a codebook may repeat an entry, or hold only rounding.
        np.testing.assert_array_equal(codes, expected)
    assert quantizer.decode(codes).dtype == np.float32
    error = np.square(plain_codes(quantizer, rows)[1] - rows).sum(1).mean()
    assert quantizer.error == pytest.approx(error, rel=1e-4, abs=1e-9)


def test_each_level_lowers_the_error_and_the_first_levels_decode_alone():
    rows = vectors()
    quantizer = residual_quantizer(rows, 4, 16, generator=0)
    codes = quantizer.encode(rows)
    errors = [np.square(quantizer.decode(codes[:, :some]) - rows).sum() for some in (1, 2, 3, 4)]
    assert (np.diff(errors) < 0).all()
    assert errors[0] <= 1.02 * swiftcluster.ClusterModel(rows, 16).run(1).inertia


@BOTH
@pytest.mark.parametrize("count", [2, 6])
def test_the_short_search_is_nearly_as_good_as_full_fits(train, count):
    rows = vectors(9000)
    short, full = (train(rows, count, 128, generator=0, refinement=r) for r in ("auto", "standard"))
    np.testing.assert_array_equal(short.encode(rows[:500]), plain_codes(short, rows[:500])[0])
    errors = [
        np.square(each.decode(each.encode(rows)) - rows).sum(1).mean() for each in (short, full)
    ]
    assert errors[1] < errors[0] < (1 + 0.03 * count) * errors[1]
    assert short.error == pytest.approx(errors[0], rel=0.1)


@BOTH
@pytest.mark.parametrize("options", [{}, {"refinement": "standard"}])
def test_a_seed_repeats_on_any_threads(train, options):
    rows = vectors(9000, 32)
    one, two = (train(rows, 4, 128, **options, generator=3, threads=threads) for threads in (1, 4))
    np.testing.assert_array_equal(one.codebooks, two.codebooks)
    np.testing.assert_array_equal(one.encode(rows), two.encode(rows))


@BOTH
def test_a_sample_loses_little_and_weights_count(train):
    rows = vectors(20_000)

    def error(quantizer, rows):
        return np.square(quantizer.decode(quantizer.encode(rows)) - rows).sum()

    whole = train(rows, 2, 8, generator=0)
    assert error(train(rows, 2, 8, generator=0, training_rows=3000), rows) < 1.05 * error(
        whole, rows
    )
    both, weights = np.concatenate([rows, rows + 1000]), np.repeat([2, 0], len(rows))
    assert error(train(both, 2, 8, weights=weights, generator=0), rows) < 1.05 * error(whole, rows)


@BOTH
def test_under_limits_every_codebook_is_balanced_and_stays_so(train, tmp_path):
    rows = vectors(640)
    train(rows, 3, 16, group_size=(40, 40), generator=0).save(tmp_path / "even.model")
    for codes in swiftcluster.load(tmp_path / "even.model").encode(rows).T:
        assert np.bincount(codes).tolist() == [40] * 16
    heavy = train(rows, 2, 8, weights=np.full(640, 2), group_weight=(150, 170), generator=0)
    assert all(70 <= size <= 90 for size in np.bincount(heavy.encode(rows)[:, 1]))
    with pytest.raises(ValueError, match="distinct row"):
        train(np.zeros((64, 4)), 2, 4, group_size=(16, 16))


@BOTH
def test_too_few_distinct_values_are_kept_exactly(train):
    rows = np.random.default_rng(1).integers(2, size=(300, 4))
    rows[:, :2] = 0
    quantizer = train(rows, 2, 16)
    np.testing.assert_array_equal(quantizer.decode(quantizer.encode(rows)), rows)


@BOTH
def test_files_dask_frames_and_sparse_rows_give_the_same_codes(train, tmp_path):
    rows = vectors(5000)
    frame = pd.DataFrame(rows, columns=list("abcdefghijkl"))
    np.save(tmp_path / "rows.npy", rows)
    frame.to_parquet(tmp_path / "rows.parquet")
    quantizer = train(frame, 3, 16, generator=0)
    codes = quantizer.encode(rows)
    for data in tmp_path / "rows.npy", tmp_path / "rows.parquet", scipy.sparse.csr_array(rows):
        np.testing.assert_array_equal(
            train(data, 3, 16, generator=0).codebooks, quantizer.codebooks
        )
    quantizer.save(tmp_path / "saved.model")
    small = swiftcluster.load(tmp_path / "saved.model", memory_limit="200kB")
    for data in (
        tmp_path / "rows.npy",
        tmp_path / "rows.parquet",
        frame.iloc[:, ::-1],
        scipy.sparse.csr_array(rows),
    ):
        assert small.encode(data).dtype == np.uint8
        np.testing.assert_array_equal(small.encode(data), codes)
    lazy = quantizer.encode(da.from_array(rows, (1200, 5)))
    assert (lazy.shape, lazy.dtype) == (codes.shape, codes.dtype)
    np.testing.assert_array_equal(lazy.compute(), codes)
    np.testing.assert_array_equal(quantizer.decode(lazy).compute(), quantizer.decode(codes))
    assert quantizer.encode(rows[:0]).shape == (0, 3)
    assert quantizer.decode(codes[:0]).shape == (0, 12)


@BOTH
def test_training_on_rows_that_are_streamed(train, tmp_path):
    rows = vectors(20_000)
    np.save(tmp_path / "rows.npy", rows)
    whole = train(rows, 2, 8, generator=0)
    streamed = train(tmp_path / "rows.npy", 2, 8, generator=0, memory_limit="1MB")
    for other in streamed, train(da.from_array(rows, 3000), 2, 8, generator=0):
        error = np.square(other.decode(other.encode(rows)) - rows).sum(1).mean()
        assert error < 1.1 * whole.error


@BOTH
def test_cosine_and_scaling_apply_to_whole_rows(train):
    rows = vectors() * np.geomspace(1, 1000, 12)
    cosine = train(rows, 3, 16, metric="cosine", generator=0)
    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    np.testing.assert_array_equal(cosine.encode(4 * rows), plain_codes(cosine, units)[0])
    scaled = train(rows, 3, 16, scale="standard", generator=0)
    codes, decoded = plain_codes(scaled, (rows - rows.mean(0)) / rows.std(0))
    np.testing.assert_array_equal(scaled.encode(rows), codes)
    np.testing.assert_allclose(
        scaled.decode(codes), decoded * rows.std(0) + rows.mean(0), rtol=1e-5
    )
    with pytest.raises(ValueError, match="scale the data first"):
        scaled.to_faiss()


@BOTH
def test_saving_and_pickling_keep_every_code(train, tmp_path):
    grid = np.random.default_rng(2).integers(4, size=(400, 6))  # It has many ties.
    quantizer = train(grid, 3, 4, scale="standard", column_names=list("abcdef"))
    quantizer.save(tmp_path / "saved.model")
    for copy in swiftcluster.load(tmp_path / "saved.model"), pickle.loads(pickle.dumps(quantizer)):
        assert (repr(copy), copy.columns) == (repr(quantizer), tuple("abcdef"))
        np.testing.assert_array_equal(copy.codebooks, quantizer.codebooks)
        np.testing.assert_array_equal(copy.encode(grid / 2), quantizer.encode(grid / 2))


@pytest.mark.parametrize("change", [{"codebooks": 5}, {"groups": 3}, {"quantizer": "residual"}])
def test_a_damaged_file_is_refused(change, tmp_path):
    product_quantizer(vectors(), 3, 4).save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        bad.writestr("model.json", json.dumps(json.loads(good.read("model.json")) | change))
        for name in good.namelist()[1:]:
            bad.writestr(name, good.read(name))
    with pytest.raises(ValueError, match="is damaged"):
        swiftcluster.load(tmp_path / "bad")


@BOTH
@pytest.mark.parametrize("groups", [256, 16, 10])
def test_faiss_encodes_and_decodes_alike(train, groups):
    faiss = pytest.importorskip("faiss")
    rows = vectors(2000)
    quantizer = train(rows, 3, groups, generator=0)
    theirs, codes, bits = quantizer.to_faiss(), quantizer.encode(rows), (groups - 1).bit_length()
    packed = codes if groups == 256 else faiss.pack_bitstrings(codes, bits)
    np.testing.assert_array_equal(theirs.decode(packed), quantizer.decode(codes))
    same = theirs.decode(theirs.compute_codes(rows)) == quantizer.decode(codes)
    assert same.all(1).mean() > 0.995


def with_gap():
    rows = vectors()
    rows[417, 9] = np.nan
    return rows


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda q: product_quantizer(vectors(), 5), "does not divide .* 1, 2, 3, 4, 6, 12"),
        (lambda q: product_quantizer(vectors(), 0), "parts is 0; give 1 or more"),
        (lambda q: residual_quantizer(vectors(), 1.5), "levels must be a whole number"),
        (lambda q: residual_quantizer(vectors(100), 2), "100 rows, too few .* 100 groups or fewer"),
        (lambda q: product_quantizer(with_gap(), 3, 4), "row 417, column 9"),
        (lambda q: product_quantizer(vectors(), 3, 4, missing="ignore"), "fill the gaps"),
        (lambda q: product_quantizer(vectors(), 3, 4, training_rows=3), "give 4 or more"),
        (lambda q: residual_quantizer(vectors(), 3, 4, fixed_centers=vectors(1)), "leave it out"),
        (lambda q: product_quantizer(np.eye(6) * 1e60, 3, 4), "too much for float32"),
        (lambda q: q.encode(with_gap()), "row 417, column 9"),
        (lambda q: q.encode(vectors(columns=9)), "9 columns, but the fit had 12"),
        (
            lambda q: q.decode([[0, 1, 2], [3, 4, 0]]),
            "row 1, column 1 is 4; give codes from 0 to 3",
        ),
        (lambda q: q.decode([[0, -1, 2]]), "column 1 is -1"),
        (lambda q: q.decode([[0, 1]]), "has 3 parts; give rows x 3"),
        (lambda q: q.decode([0, 1, 2]), r"one row as \[codes\]"),
        (lambda q: q.decode([[0.5, 1, 2]]), "give whole numbers"),
    ],
)
def test_an_error_says_what_to_change(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(product_quantizer(vectors(), 3, 4))
