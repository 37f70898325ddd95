"""The same rows in each place that a model can take them from."""

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

SMALL = "600kB"  # A limit under which a few thousand rows make dozens of chunks.
FILES = ["npy", "fortran", "several", "map", "array", "parquet", "vectors", "csv"]
ALL = [*FILES, "dask array", "dask frame", "dask alone", "sent"]


def blobs(rows=6000, columns=2, seed=0):
    random = np.random.default_rng(seed)
    centers = 3 * random.standard_normal((7, columns))
    return centers[random.integers(7, size=rows)] + random.standard_normal((rows, columns))


def table_of(data):
    return pa.table({f"x{at}": pa.array(each, from_pandas=True) for at, each in enumerate(data.T)})


def placed(place, data, request):
    """What to pass as the data, and the options that go with it."""
    folder, options = request.getfixturevalue("tmp_path"), {"memory_limit": SMALL}
    path = folder / "rows.npy"
    if place in ("npy", "fortran", "map", "sent"):
        np.save(path, np.asfortranarray(data) if place == "fortran" else data)
        options |= {"client": request.getfixturevalue("client")} if place == "sent" else {}
        return np.load(path, "r") if place == "map" else path, options
    if place == "several":
        paths = [str(folder / f"{at}.npy") for at in range(3)]
        for path, part in zip(paths, np.split(data, [1, len(data) // 3]), strict=True):
            np.save(path, part)
        return paths, options
    if place == "parquet":
        (path := folder / "parts").mkdir()
        (path / "_SUCCESS").touch()
        for at, part in enumerate(np.array_split(data, 12)):
            pyarrow.parquet.write_table(table_of(part), path / f"part.{at}.parquet")
    elif place == "vectors":
        table = pa.table({"name": [f"row {at}" for at in range(len(data))], "at": list(data)})
        pyarrow.parquet.write_table(table, path := folder / "rows.parquet", row_group_size=1000)
    elif place == "csv":
        pyarrow.csv.write_csv(table_of(data), path := folder / "rows.csv")
    elif place == "array":
        return data, options
    else:
        return _in_dask(place, data, request), options if place == "dask alone" else {}
    return path, options


def _in_dask(place, data, request):
    import dask.array
    import dask.dataframe

    if place != "dask alone":
        request.getfixturevalue("client")
    if place == "dask frame":
        return dask.dataframe.from_pandas(table_of(data).to_pandas(), 4)
    rows = (1, 0, len(data) // 3, len(data) - 1 - len(data) // 3)
    return dask.array.from_array(data, (rows, -1 if place == "dask alone" else 7))
