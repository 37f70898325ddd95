import json
import os
import signal

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from swiftcluster import ClusterModel, StopRule
from swiftcluster.cli import main
from swiftcluster.core.problem import Observer
from swiftcluster.sources.chunks import Chunk
from tests.data.places import blobs, placed
from tests.data.test_checkpoints import assert_same_bits
from tests.data.test_conformance import assert_same

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


def test_a_filtered_frame_with_an_empty_partition(client):
    frame = pd.DataFrame(blobs(), columns=["a", "b"]).assign(visits=np.arange(6000) % 3)
    frame["kept"] = (frame.a > -2) & ((frame.index < 1500) | (frame.index >= 3000))
    lazy = dd.from_pandas(frame, 4)
    lazy, frame = (each[each.kept].drop(columns="kept") for each in (lazy, frame))
    options = {"initialization_rule": blobs()[:5], "scale": "standard"}
    result = ClusterModel(lazy, 5, weights="visits", **options).run()
    assert_same(result, ClusterModel(frame[["a", "b"]], 5, weights=frame.visits, **options).run())
    assert isinstance(result.group_ids, da.Array)
    assert result.group_ids.chunks[0][1] == 0
    predicted = result.predict(lazy)
    assert isinstance(predicted, da.Array)
    np.testing.assert_array_equal(predicted.compute(), result.group_ids.compute())
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        result.predict(lazy[["a"]])


@pytest.mark.parametrize("weights", ["name", "series"])
def test_partitions_that_dask_joins(client, tmp_path, weights):
    frame = pd.DataFrame(blobs(), columns=["a", "b"]).assign(w=np.arange(6000) % 3)
    frame = frame.assign(**{f"unused{at}": 0.5 for at in range(5)})
    dd.from_pandas(frame, 6).to_parquet(tmp_path)
    lazy = dd.read_parquet(tmp_path)
    lazy, frame = lazy[lazy.a > -2], frame[frame.a > -2]
    assert lazy[["a", "b"]].optimize().npartitions < lazy.npartitions
    data, given = (lazy[["a", "b", "w"]], "w") if weights == "name" else (lazy[["a", "b"]], lazy.w)
    start = {"initialization_rule": blobs()[:5]}
    result = ClusterModel(data, 5, weights=given, **start).run()
    expected = ClusterModel(frame[["a", "b"]], 5, weights=frame.w, **start).run()
    assert_same(result, expected)
    held = lazy.persist()
    found = held.assign(group=result.predict(held))[["a", "group"]].compute()
    np.testing.assert_array_equal(found, np.column_stack([frame.a, expected.group_ids]))


def test_a_frame_with_a_vector_column(client, tmp_path):
    frame = pd.DataFrame({"id": range(6000), "at": list(blobs()), "plan": ["free", "team"] * 3000})
    for at in range(3):
        frame[2000 * at : 2000 * (at + 1)].to_parquet(tmp_path / f"{at}.parquet")
    lazy = dd.read_parquet(tmp_path)
    options = {"categorical": ["plan"], "initialization_rule": frame[:4]}
    result = ClusterModel(lazy, 4, **options).run()
    assert result.columns == ("at[0]", "at[1]", "plan=free", "plan=team")
    assert_same(result, ClusterModel(frame, 4, **options).run())


def test_an_array_of_unknown_length_with_lazy_weights(client):
    data = blobs()
    lazy = da.from_array(data, (1000, 1))
    lazy, data = lazy[lazy[:, 0] > 0], data[data[:, 0] > 0]
    result = ClusterModel(lazy, 4, initialization_rule=data[:4], weights=lazy[:, 0]).run()
    assert_same(
        result, ClusterModel(data, 4, initialization_rule=data[:4], weights=data[:, 0]).run()
    )


def test_categories_that_only_some_partitions_have(client):
    frame = pd.DataFrame({"a": blobs(300)[:, 0], "plan": ["team"] * 299 + ["free"]})
    options = {"categorical": ["plan"], "initialization_rule": frame.iloc[[0, 1, 299]]}
    result = ClusterModel(dd.from_pandas(frame, 3), 3, **options).run()
    assert result.columns == ("a", "plan=free", "plan=team")
    assert_same(result, ClusterModel(frame, 3, **options).run())


@pytest.mark.parametrize("place", ["dask array", "sent"])
def test_a_killed_worker_changes_no_bit(place, client, request):
    class Killer(Observer):
        def iterated(self, number, iteration, change):
            if number == 4:
                held = client.has_what()
                busiest = max(held, key=lambda worker: len(held[worker]))
                os.kill(
                    client.run(os.getpid)[busiest],
                    signal.SIGTERM if os.name == "nt" else signal.SIGKILL,
                )

    source, options = placed(place, blobs(), request)
    model = ClusterModel(source, 9, stopping_rules=StopRule.iterations(12), **options)
    expected = model.run(0)
    assert_same_bits(model.run(0, observer=Killer()), expected)


def test_an_iteration_is_one_task_on_each_worker_and_moves_no_rows(client):
    def tasks_and_bytes(iterations):
        def so_far(dask_worker):
            return dask_worker.state.executed_count, dask_worker.transfer_outgoing_bytes_total

        model = ClusterModel(
            lazy, 9, initialization_rule=data[:9], stopping_rules=StopRule.iterations(iterations)
        )
        before = np.sum(list(client.run(so_far).values()), 0)
        assert model.run().iterations == iterations
        return np.sum(list(client.run(so_far).values()), 0) - before

    data = blobs(200_000)
    lazy = da.from_array(data, (10_000, -1)).persist()
    tasks, sent = (tasks_and_bytes(12) - tasks_and_bytes(2)) / 10
    assert tasks <= 2
    assert sent < data.nbytes / 20


def test_a_chunk_travels_without_its_cache():
    import pickle

    chunk = Chunk(blobs(), None, 7)
    chunk.step = "era", 3
    arrived = pickle.loads(pickle.dumps(chunk))
    assert (arrived.start, arrived.step) == (7, None)


def test_what_cannot_be_clustered_is_refused(client):
    import dask.bag

    with pytest.raises(TypeError, match="not a table"):
        ClusterModel(dask.bag.from_sequence([1, 2]), 1)
    with pytest.raises(ValueError, match="reshape it"):
        ClusterModel(da.ones((4, 4, 4)), 1)
    with pytest.raises(ValueError, match="0 rows"):
        ClusterModel(da.ones((0, 2)), 1)
    with pytest.raises(ValueError, match="where they are started"):
        ClusterModel(da.ones((4, 2)), 1, memory_limit="1GB")
    with pytest.raises(TypeError, match="column 'plan' holds text"):
        ClusterModel(dd.from_pandas(pd.DataFrame({"plan": ["free", "team"]}), 2), 1)


def test_the_command_line_uses_an_existing_scheduler(client, request):
    path, _ = placed("npy", blobs(), request)
    words = ["fit", str(path), "-k", "1", "--json", "--scheduler", client.scheduler.address]
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    np.testing.assert_allclose(json.loads(result.stdout)["means"], [blobs().mean(0)])
    assert client.submit(len, "alive").result() == 5
