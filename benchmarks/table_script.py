"""What an analyst would write in place of `swiftcluster fit` or `predict`, given settings as JSON.

It imports only what the job needs.
"""

import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np


def with_numpy(job):
    """Like the other readers: the numbers, and a function that writes the table with its groups."""
    rows = np.load(job.path)
    return rows, lambda **added: np.save(job.output, np.column_stack([rows, *added.values()]))


def with_pandas(job):
    import pandas as pd

    table = pd.read_csv(job.path, engine="pyarrow")
    rows = table[job.columns or table.columns].dropna()

    def write(**added):
        table.join(pd.DataFrame(added, rows.index)).to_csv(job.output, index=False)

    return rows.to_numpy(), write


def with_polars(job):
    import polars as pl

    suffix = Path(job.path).suffix
    name = {".gz": "csv", ".jsonl": "ndjson", ".xlsx": "excel"}.get(suffix, suffix[1:])
    dialect = {"separator": ";", "decimal_comma": True} if job.european else {}
    packing = {"compression": "gzip", "compression_level": 1} if suffix == ".gz" else {}
    table = getattr(pl, f"read_{name}")(job.path, **dialect)

    def write(**added):
        getattr(table.with_columns(**added), f"write_{name}")(job.output, **dialect, **packing)

    return table.select(pl.selectors.numeric()).to_numpy(order="c"), write


def fit(rows, job):
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import StandardScaler

    named = not job.path.endswith(".npy")
    scaler = StandardScaler(with_mean=named, with_std=named).fit(rows)
    scaled = scaler.transform(rows)
    if job.groups == "auto":
        model = max(
            (KMeans(count, random_state=0).fit(scaled) for count in range(2, 21)),
            key=lambda each: silhouette_score(scaled, each.labels_, sample_size=3000),
        )
    else:
        model = KMeans(job.groups, random_state=0).fit(scaled)
    shift, scale = (scaler.mean_, scaler.scale_) if named else (0, 1)
    Path(f"{job.model}.pickle").write_bytes(pickle.dumps((scaler, model)))
    np.savez(f"{job.model}.npz", centers=model.cluster_centers_, shift=shift, scale=scale)
    return scaled, model.cluster_centers_, model.labels_, {"inertia": model.inertia_}


def predict(rows, job):
    scaler, model = pickle.loads(Path(f"{job.model}.pickle").read_bytes())
    scaled = scaler.transform(rows)
    return scaled, model.cluster_centers_, model.predict(scaled), {}


def predict_by_hand(rows, job):
    """Without scikit-learn, whose import is most of a short job."""
    saved = np.load(f"{job.model}.npz")
    scaled, centers = (rows - saved["shift"]) / saved["scale"], saved["centers"]
    groups = (np.square(centers).sum(1) / 2 - scaled @ centers.T).argmin(1)
    return scaled, centers, groups, {}


def draw(scaled, centers, groups, path):
    """Four of the report's charts."""
    from matplotlib.figure import Figure
    from sklearn.decomposition import PCA

    sizes, figures = np.bincount(groups), [Figure((10, 4), layout="constrained") for _ in range(4)]
    bars, profiles, plane, columns = (figure.subplots() for figure in figures)
    bars.bar(range(len(sizes)), sizes)
    figures[1].colorbar(profiles.imshow(centers.T, aspect="auto"))
    plane.scatter(*PCA(2).fit_transform(scaled[:6000]).T, c=groups[:6000], rasterized=True)
    columns.barh(range(centers.shape[1]), sizes @ np.square(centers) / len(groups))
    with Path(path).open("w") as page:
        for figure in figures:
            figure.savefig(page, format="svg", dpi=150)


def main(job):
    readers = {"polars": with_polars, "pandas": with_pandas}
    steps = {"predict": predict, "by hand": predict_by_hand}
    rows, write = (with_numpy if job.path.endswith(".npy") else readers[job.library])(job)
    scaled, centers, groups, figures = steps.get(job.groups, fit)(rows, job)
    if job.output:
        write(group=groups, distance=np.linalg.norm(scaled - centers[groups], axis=1))
    if job.report:
        draw(scaled, centers, groups, job.report)
    print(json.dumps(figures | {"sizes": np.bincount(groups).tolist()}))


if __name__ == "__main__":
    main(SimpleNamespace(**json.loads(sys.argv[1])))
