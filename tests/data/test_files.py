"""Files: their columns, the memory limit, and what can go wrong while they are read."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

import swiftcluster
from swiftcluster import ClusterModel, StopRule
from swiftcluster.core.problem import Observer
from swiftcluster.solver import local
from swiftcluster.sources import budget, stored
from tests import oracle
from tests.data.places import SMALL, blobs, placed


@pytest.fixture
def shop(tmp_path):
    data = blobs(3000)
    columns = {"a": data[:, 0], "plan": ["free", "team"] * 1500, "b": data[:, 1]}
    table = pa.table(columns | {"visits": np.arange(3000) % 3})
    pyarrow.parquet.write_table(table, tmp_path / "shop.parquet")
    return tmp_path / "shop.parquet", data


@pytest.mark.parametrize("limit", [None, "100kB"])
def test_columns_and_weights_by_name(shop, limit):
    path, data = shop
    options = {"columns": ["b", "a"], "weights": "visits", "memory_limit": limit}
    result = ClusterModel(path, 4, **options).run(0)
    assert result.columns == ("b", "a")
    oracle.check_guarantees(result, data[:, ::-1], 4, np.arange(3000) % 3)
    np.testing.assert_array_equal(result.predict(path), result.group_ids)
    with pytest.raises(TypeError, match=r"'plan' of .* does not hold numbers"):
        ClusterModel(path, 4, columns=["a", "plan"], memory_limit=limit)


def test_what_needs_memory_works_on_a_file_that_fits(shop):
    options = {"categorical": ["plan"], "group_size": (1000, 1000)}
    result = ClusterModel(shop[0], 3, stopping_rules=StopRule.iterations(1), **options).run(0)
    assert result.columns == ("a", "plan=free", "plan=team", "b", "visits")
    assert result.sizes.tolist() == [1000] * 3
    assert len(result.predict(shop[0])) == 3000


@pytest.mark.parametrize("limit", [None, "100kB"])
def test_a_vector_column_is_used_alone(tmp_path, limit):
    data, path = blobs(3000), tmp_path / "t.parquet"
    table = pa.table({"id": np.arange(3000), "at": list(data), "name": ["x"] * 3000})
    pyarrow.parquet.write_table(table, path)
    for options, weights in ({}, None), ({"weights": "id"}, np.arange(3000)):
        result = ClusterModel(path, 3, memory_limit=limit, **options).run(0)
        oracle.check_guarantees(result, data, 3, weights)
        np.testing.assert_array_equal(result.predict(path), result.group_ids)


@pytest.mark.parametrize("place", ["npy", "csv"])
def test_reads_that_come_short_or_have_to_seek(place, request, monkeypatch):
    data = blobs(20_000)
    path, options = placed(place, data, request)
    read_at = stored._read_at
    monkeypatch.setattr(stored, "_read_at", lambda file, at, room: read_at(file, at, room[:999]))
    monkeypatch.delattr(os, "preadv", raising=False)
    oracle.check_guarantees(ClusterModel(path, 3, **options).run(0), data, 3)


def test_text_among_numbers_is_an_error_with_its_row(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + "1.5,2.5\n" * 9000 + "3,many\n")
    with pytest.raises(ValueError, match="'many' in row 9001"):
        ClusterModel(tmp_path / "t.csv", 1, memory_limit=SMALL, missing="ignore")


@pytest.mark.parametrize("dtype", [">f8", "<f8"])
def test_other_types_of_npy(tmp_path, dtype):
    data = (blobs(9000) > 0).astype(dtype)
    np.save(tmp_path / "t.npy", data)
    assert ClusterModel(tmp_path / "t.npy", 4, memory_limit=SMALL).run(0).inertia == 0


@pytest.mark.parametrize("place", ["map", "csv"])
def test_memory_stays_under_the_limit(place, request):
    source, _ = placed(place, blobs(200_000), request)

    def fit():
        result = ClusterModel(source, 5, memory_limit="3MB", scale="standard").run(0)
        return result, result.summary(), result.predict(source)

    fit()  # Imports and compiling are not the run's.
    tracemalloc.start()
    try:
        result, _, predicted = fit()
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(predicted, result.group_ids)


def test_a_csv_is_parsed_once_and_leaves_no_scratch_file(request, tmp_path):
    path, options = placed("csv", blobs(), request)
    (scratch := tmp_path / "scratch").mkdir()
    model = ClusterModel(path, 5, scratch=scratch, **options)
    path.unlink()
    assert model.run(0).summary().sizes.sum() == 6000
    assert not list(scratch.iterdir())


def test_defaults_make_few_passes(request, monkeypatch):
    data = np.random.default_rng(0).standard_normal((400_000, 2))
    path, _ = placed("npy", data + 20 * (np.arange(len(data)) % 5)[:, None], request)
    rows, read = [], stored.ArrayFile.read
    monkeypatch.setattr(
        stored.ArrayFile, "read", lambda *both: (rows.append(len(both[2])), read(*both))
    )
    ClusterModel(path, 5, memory_limit="10MB").run(0)
    assert sum(rows) <= 6 * len(data)


def truncate(path):
    os.truncate(path, path.stat().st_size // 2)


def overwrite(path):
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(bytes(8))
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 1))  # A coarse clock may not have ticked.


@pytest.mark.parametrize("harm", [truncate, overwrite, os.unlink])
@pytest.mark.parametrize("place", ["npy", "map"])
def test_a_file_that_changes_during_a_run(place, harm, request, tmp_path):
    class Meddler(Observer):
        def iterated(self, number, iteration, change):
            harm(tmp_path / "rows.npy")

    source, options = placed(place, blobs(), request)
    with pytest.raises(OSError, match=r"rows\.npy changed while it was in use"):
        ClusterModel(source, 9, **options).run(0, observer=Meddler())


@pytest.mark.parametrize(("place", "cause"), [("npy", "truncated"), ("vectors", "not a readable")])
def test_a_truncated_file(place, cause, request):
    path, options = placed(place, blobs(), request)
    truncate(path)
    with pytest.raises(ValueError, match=cause):
        ClusterModel(path, 3, **options)


def test_a_summary_after_the_file_has_changed_says_so(request):
    path, options = placed("npy", blobs(), request)
    result = ClusterModel(path, 3, **options).run(0)
    truncate(path)
    with pytest.warns(Warning, match="changed"):
        assert np.isnan(result.summary().deviations).all()


def test_a_copy_on_write_map_keeps_its_changes(request):
    path, options = placed("npy", blobs(), request)
    mapped = np.load(path, "c")
    mapped += 1000
    assert ClusterModel(mapped, 3, **options).run(0).means.min() > 900
    assert mapped.min() > 900


def test_a_full_scratch_disk(request, tmp_path):
    pytest.importorskip("resource")
    path, _ = placed("csv", blobs(20_000), request)
    script = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000));"
        "from swiftcluster.cli import main; main()"
    )
    words = ["fit", path.name, "-k3", "--memory-limit", SMALL, "--scratch", ".", "-o", "out.csv"]
    home = {"PYTHONPATH": os.path.dirname(swiftcluster.__path__[0])}  # noqa: PTH120
    done = subprocess.run(
        [sys.executable, "-B", "-c", script, *words],
        cwd=tmp_path,
        env=os.environ | home,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.startswith("Error: cannot write a scratch file in")
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("limit", ["lots", -1, 2, "1 parsec", float("nan"), True])
def test_a_limit_that_is_no_size(limit):
    with pytest.raises(ValueError, match="memory limit"):
        ClusterModel([1, 2], 1, memory_limit=limit)


@pytest.mark.parametrize(
    ("listing", "files"),
    [
        ("0::/job/step", {"job/memory.max": "7000", "job/step/memory.max": "max"}),
        ("3:cpu:/\n4:memory:/not/mounted", {"memory/memory.limit_in_bytes": "7000\n"}),
    ],
)
def test_a_containers_limit_is_found(tmp_path, listing, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": listing}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert budget.container_limits(tmp_path) == [7000]


def test_far_rows_that_a_glimpse_misses_still_get_their_group(request):
    data = np.random.default_rng(0).standard_normal((1_500_000, 2))
    data[700_999:701_002] += 10_000
    path, _ = placed("npy", data, request)
    assert ClusterModel(path, 2, memory_limit="8MB").run(0).sizes.tolist() == [1_499_997, 3]


def test_sorted_rows_are_clustered_as_well_as_in_memory(request):
    data = blobs(2_100_000)
    data = data[data[:, 0].argsort()]
    path, _ = placed("npy", data, request)
    result = ClusterModel(path, 7, memory_limit="20MB").run(0)
    assert result.inertia < 1.002 * ClusterModel(data, 7).run(0).inertia
    np.testing.assert_array_equal(result.group_ids, oracle.nearest(data, result.centers))


def test_a_sample_too_thin_to_check_is_not_searched(request, monkeypatch):
    data = np.random.default_rng(0).standard_normal((60_000, 2))
    path, _ = placed("npy", data, request)
    searches, search = [], local.searched
    monkeypatch.setattr(local, "searched", lambda *both: searches.append(both) or search(*both))
    result = ClusterModel(path, 100, memory_limit="2MB").run(0)
    assert len(searches) == 1
    oracle.check_guarantees(result, data, 100)
