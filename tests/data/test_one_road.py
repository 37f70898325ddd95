"""A table gives the same columns and groups however it arrives."""

import dask.array as da
import dask.dataframe as dd
import duckdb
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from swiftcluster import ClusterModel
from swiftcluster.sources import stored
from tests.data.places import SMALL, blobs

COLUMNS = {
    "real": lambda random, n: random.normal(size=n).round(6),
    "count": lambda random, n: random.integers(-50, 50, n),
    "gappy": lambda random, n: np.where(
        np.arange(n) % 5 == 4, np.nan, random.normal(size=n).round(6)
    ),
    "member": lambda random, n: random.random(n) < 0.5,
    "plan": lambda random, n: random.choice(["Team", "team ", "free", "a, b", None], n),
    "size": lambda random, n: random.choice([1, 2, 10, np.nan], n),
}


@settings(max_examples=8)
@given(
    names=st.lists(st.sampled_from(list(COLUMNS)[1:]), unique=True),
    seed=st.integers(0, 99),
    scale=st.sampled_from(["none", "standard"]),
    weights=st.sampled_from([None, "visits"]),
)
def test_every_form_of_a_table_gives_the_same(tmp_path_factory, names, seed, scale, weights):
    random, folder, names = (
        np.random.default_rng(seed),
        tmp_path_factory.mktemp("t"),
        ["real", *names],
    )
    frame = pd.DataFrame({name: COLUMNS[name](random, 1500) for name in names})
    frame = frame.assign(visits=random.integers(1, 4, 1500), note="unused " * 5)
    frame.index = random.permutation(1500)
    frame.to_parquet(folder / "t.parquet")
    frame.to_csv(folder / "t.csv", index=False)
    frame.to_excel(folder / "t.xlsx", index=False)
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    table, streamed = pa.table(frame), {"memory_limit": "100kB"}
    options = {"columns": names, "scale": scale, "weights": weights, "missing": "ignore"}
    options["categorical"] = [name for name in names if name in ("plan", "size")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("warnings.warn", lambda *_, **__: None)  # That spellings were merged.
        options["initialization_rule"] = ClusterModel(frame, 3, **options).run(0).centers + 0.01
        expected = ClusterModel(frame, 3, **options).run()
        for data, more in [
            *((each, {}) for each in (table, pl.from_arrow(table), *folder.iterdir())),
            *((each, streamed) for each in (frame, table.to_batches(400), *folder.iterdir())),
            (dd.from_pandas(frame, 3, sort=False), {}),
        ]:
            result = ClusterModel(data, 3, **options, **more).run()
            assert result.columns == expected.columns
            assert_array_equal(np.asarray(result.group_ids), expected.group_ids)
            assert_allclose(result.means, expected.means, 1e-9, 1e-12)
            assert_array_equal(np.asarray(expected.predict(data)), expected.group_ids)


def test_a_stored_index_is_not_clustered(tmp_path):
    frame = pd.DataFrame(blobs(100), columns=["a", "b"])
    frame = frame[frame.a > 0]
    frame.to_parquet(tmp_path / "t.parquet")
    frame.rename_axis("row").set_index(frame.a.rename("key"), append=True).to_parquet(
        tmp_path / "u"
    )
    dd.from_pandas(frame, 2).to_parquet(tmp_path / "parts")
    for data in pa.table(frame), *tmp_path.iterdir():
        assert ClusterModel(data, 2).run(0).columns == ("a", "b")


def test_an_identifier_is_left_out_of_a_path_and_named_in_a_frame(tmp_path):
    frame = pd.DataFrame({"id": [7, 3, 900, 4], "x": [1.0, 2, 8, 9]})
    frame.to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match=r"Left out id \(identifier\)") as heard:
        assert ClusterModel(tmp_path / "t.parquet", 2).run(0).columns == ("x",)
    assert heard[0].filename == __file__
    for data in frame, frame.astype(float), dd.from_pandas(frame, 2):
        with pytest.warns(UserWarning, match="'id' looks like an identifier"):
            assert ClusterModel(data, 2).run(0).columns == ("id", "x")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1, 1e9])
def test_rounding_noise_is_not_scaled_up(dtype, size):
    noise = np.array([size, np.nextafter(dtype(size), 0)] * 4, dtype)
    data = np.column_stack([np.array([1, 2, 3, 4, 101, 102, 103, 104], dtype), noise])
    result = ClusterModel(data, 2, scale="standard").run(0)
    assert result.inertia < 0.01
    assert len(set(result.group_ids[:4])) == 1


def test_a_series_of_weights_goes_by_its_index():
    frame = pd.DataFrame({"x": [0, 10], "n": [9, 1]})
    for data, weights in (frame[["x"]][::-1], frame.n), (frame[::-1], "n"):
        assert ClusterModel(data, 1, weights=weights).run(0).means.tolist() == [[1]]
    with pytest.raises(ValueError, match="another index"):
        ClusterModel(frame[["x"]], 1, weights=frame.n.set_axis([5, 6]))
    with pytest.raises(ValueError, match="differ in their index"):
        ClusterModel({"x": frame.x, "n": frame.n[::-1]}, 1)


def test_merged_spellings_are_named():
    with pytest.warns(UserWarning, match="read 'team' as 'Team'"):
        model = ClusterModel({"plan": ["Team", "Team", "team ", "free"]}, 2, categorical="plan")
    assert model.run(0).columns == ("plan=Team", "plan=free")


def test_pandas_intervals_and_periods_are_categories_by_their_names():
    frame = pd.DataFrame({"band": pd.cut([1, 9], [0, 5, 10])})
    frame["month"] = pd.period_range("2020-01", periods=2, freq="M")
    columns = ClusterModel(frame, 2, categorical=list(frame)).run(0).columns
    assert columns == ("band=(0, 5]", "band=(5, 10]", "month=2020-01", "month=2020-02")


class Tensor:
    """What Torch's does with gradients, in bfloat16."""

    ndim = 2

    def __init__(self, values, dtype="torch.bfloat16", gradients=True):
        self.values, self.dtype, self.gradients = values, dtype, gradients

    def detach(self):
        return Tensor(self.values, self.dtype, False)

    def cpu(self):
        return self

    def float(self):
        return Tensor(self.values, "torch.float32", self.gradients)

    def __array__(self, *_, **__):
        assert (self.dtype, self.gradients) == ("torch.float32", False)
        return self.values


@pytest.mark.parametrize("limit", [None, SMALL])
def test_streams_batches_and_arrays_elsewhere(tmp_path, limit):
    data = blobs(20_000)
    table = pa.table(list(data.T), ["a", "b"])
    file = h5py.File(tmp_path / "t.h5", "w")
    file["rows"] = data
    expected = ClusterModel(data, 3, initialization_rule=data[:3]).run()

    def refilled():
        buffer = np.empty((1000, 2))
        for part in np.split(data, 20):
            buffer[:] = part
            yield buffer

    for make in (
        lambda: duckdb.from_arrow(table),
        table.to_reader,
        lambda: pl.from_arrow(table).lazy().collect(),
        lambda: (batch.to_pandas() for batch in table.to_batches(3000)),
        refilled,
        lambda: map(Tensor, np.split(data, 4)),
        lambda: Tensor(data),
        lambda: file["rows"],
        lambda: zarr.array(data, chunks=(5000, 2)),
    ):
        model = ClusterModel(make(), 3, initialization_rule=data[:3], memory_limit=limit)
        assert ("Streamed" in type(model._dataset).__name__) == bool(limit)
        assert_array_equal(model.run().group_ids, expected.group_ids)
        assert_array_equal(model.run().predict(make()), expected.group_ids)


@pytest.mark.parametrize(
    ("batches", "cause"),
    [
        ([], "no batches"),
        ([[1, 2], [3, 4]], "single rows"),
        ([np.ones((2, 2)), np.ones((2, 3))], "batches differ"),
    ],
)
def test_batches_that_make_no_table(batches, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ClusterModel(iter(batches), 1)


def test_a_client_that_is_not_the_default(cluster):
    from distributed import Client

    data = blobs()
    rows = da.from_array(data, (1000, 1))
    with Client(cluster, set_as_default=False) as client:
        for each in data, rows[rows[:, 0] < 99]:
            result = ClusterModel(each, 1, client=client).run(0)
            assert_allclose(result.means, [data.mean(0)])


def test_no_read_is_larger_than_macos_allows(tmp_path, monkeypatch):
    np.save(tmp_path / "t.npy", data := blobs())
    sizes, read_at = [], stored._read_at
    monkeypatch.setattr(stored, "_LARGEST_READ", 5000)
    monkeypatch.setattr(stored, "_read_at", lambda *all: sizes.append(len(all[2])) or read_at(*all))
    assert_allclose(ClusterModel(tmp_path / "t.npy", 1).run(0).means, [data.mean(0)])
    assert max(sizes) == 5000


def test_values_too_close_to_tell_apart_are_not_called_equal():
    with pytest.raises(ValueError, match="differ by only 1e-170, below the range"):
        ClusterModel([1e-170, 2e-170, 3e-170, 1], 4).run(0)
