"""What a release stores, and the questions that its files must go on answering alike.

`python -m tests.released` writes tests/fixtures/VERSION for the version that is imported. Run it
once, at the release. Only documented names are used here, so that any version can run it.
"""

import contextlib
import gzip
import io
import json
import pickle
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import swiftcluster
from swiftcluster import ClusterModel, StopRule
from swiftcluster.sklearn import BisectingKMeans, KMeans, MiniBatchKMeans

FIXTURES = Path(__file__).parent / "fixtures"
NAMES = ["größe", "age", "spend"]
POINTS = np.array([[0.5, 1, 2], [1, 0.25, 2], [2, 1, 0.5], [1, 2, 3], [3, 3, 1], [-1, 0, 1]])
SEED = 5
_RESULT = "means", "centers", "sizes", "inertia", "iterations", "stop_reason"
_SUMMARY = (
    *("sizes", "weights", "shares", "spreads", "nearest", "nearest_distances", "columns", "means"),
    *("overall_means", "deviations", "variance_explained", "column_variance_explained"),
)


def _with_gaps(rows):
    gappy = rows.copy()
    gappy.flat[::7] = gappy[3] = np.nan
    return gappy


def _with_categories(rows):
    table = dict(zip(NAMES, _with_gaps(rows).T, strict=True))
    return table | {"plan": np.where(rows[:, 0] > 1, "équipe", "free").tolist()}


# Each form makes a kind of input out of rows of three columns.
FORMS = {
    "array": np.asarray,
    "float32": np.float32,
    "one-column": lambda rows: rows[:, 0],
    "gaps": _with_gaps,
    "sparse": lambda rows: scipy.sparse.csr_array(rows * (rows > 0.5)),
    "frame": lambda rows: pd.DataFrame(rows, columns=NAMES),
    "categories": _with_categories,
    "vectors": lambda rows: pd.DataFrame({"embedding": list(rows)}),
}
MODELS = {
    "default": ("array", {}),
    "float32": ("float32", {"refinement": "thorough"}),
    "one-column": ("one-column", {}),
    "weights": ("array", {"weights": np.arange(200) % 4, "column_names": NAMES}),
    "started": ("array", {"initialization_rule": POINTS, "stopping_rules": StopRule.iterations(2)}),
    "fixed": ("array", {"fixed_centers": [[1, 1, 1], [99, 99, 99]]}),
    "sizes": ("array", {"group_size": (30, 35)}),
    "cosine": ("array", {"metric": "cosine"}),
    "scaled": ("frame", {"scale": "standard"}),
    "gaps": ("gaps", {"missing": "ignore"}),
    "gaps-scaled-cosine": ("gaps", {"missing": "ignore", "scale": "standard", "metric": "cosine"}),
    "categories": (
        "categories",
        {"categorical": ["plan"], "missing": "ignore", "scale": "standard"},
    ),
    "vectors": ("vectors", {}),
    "sparse-scaled": ("sparse", {"scale": "standard"}),
    "sparse-cosine": ("sparse", {"metric": "cosine", "missing": "ignore"}),
}

# Whatever these do once unpickled does not depend on seeding, which may change.
_UNFITTED = {
    KMeans: {"init": POINTS, "n_init": 1, "tol": 0, "refinement": "off"},
    MiniBatchKMeans: {"init": POINTS, "n_init": 1, "reassignment_ratio": 0},
    BisectingKMeans: {"bisecting_strategy": "largest_cluster", "random_state": SEED},
}
PICKLES = {
    f"{kind.__name__}-{state}": (kind, state)
    for kind in _UNFITTED
    for state in ("unfitted", "array", "float32", "sparse", "frame")
} | {"MiniBatchKMeans-partial": (MiniBatchKMeans, "partial")}

_CHECKPOINT_OPTIONS = {
    "default": {},
    "started": {"initialization_rule": POINTS},
    "fixed": {"fixed_centers": POINTS[:2], "refinement": "off", "initialization_rule": "forgy"},
    "prepared": {
        "initialization_rule": POINTS,
        "fixed_centers": POINTS[:1],
        "scale": "standard",
        "metric": "cosine",
        "missing": "ignore",
    },
}
CHECKPOINTS = {
    f"{place}-{name}": (place, options)
    for place in ("memory", "streamed")
    for name, options in _CHECKPOINT_OPTIONS.items()
} | {"memory-sizes": ("memory", {"group_size": (190, None), "refinement": "off"})}


def _attributes(thing, names, prefix=""):
    return {prefix + name: getattr(thing, name) for name in names}


def model_answers(name, model, rows):
    new = FORMS[MODELS[name][0]](rows[-20:])
    return {
        "predict": model.predict(new),
        "distances": model.distances(new),
        "own_distances": model.own_distances(new)[1],
        "history": [step.distance for step in model.history],
        **_attributes(model, (*_RESULT, "prepared_centers", "columns", "input_columns")),
        **_attributes(model.summary(), _SUMMARY, "summary."),
    }


def estimator_answers(name, estimator, rows):
    kind, state = PICKLES[name]
    form = FORMS.get(state, np.asarray)
    if state == "unfitted":
        (estimator.partial_fit if kind is MiniBatchKMeans else estimator.fit)(rows[:200])
    new = form(rows[-20:])
    answers = {
        "predict": estimator.predict(new),
        "transform": estimator.transform(new),
        "score": estimator.score(new),
        "names_out": estimator.get_feature_names_out(),
        **{key: value for key, value in vars(estimator).items() if key[0] != "_"},
        "random_state": str(estimator.random_state),  # Its `repr` may hold an address.
    }
    if kind is MiniBatchKMeans:
        for batch in np.split(rows[200:600], 4):
            estimator.partial_fit(form(batch))
        answers |= _attributes(estimator, ("cluster_centers_", "labels_", "n_steps_"), "later.")
    return answers


def checkpointed(name, rows, path, **more):
    """The model whose checkpoint is at `path`."""
    place, options = CHECKPOINTS[name]
    if place == "streamed":
        np.save(file := path.with_name("rows.npy"), np.tile(rows, (5, 1)))  # Above the limit.
        return ClusterModel(file, 6, checkpoint=path, memory_limit="100kB", **options, **more)
    return ClusterModel(rows, 6, checkpoint=path, **options, **more)


def resumed_answers(name, checkpoint, rows, folder):
    (path := folder / "run.checkpoint").write_bytes(checkpoint)
    with np.load(path) as saved:
        kept = len(saved["history"]) - 1
    result = checkpointed(name, rows, path).run(generator=SEED)
    return {
        # Only a run that has read the checkpoint knows how long its iterations took.
        "seconds": [step.seconds for step in result.history[:kept]],
        **_attributes(result, ("group_ids", *_RESULT)),
    }


def as_stored(answer):
    """The type and the values. Anything but numbers is text."""
    array = np.array(answer)
    if array.dtype.kind in "biuf":
        return array.dtype.name, array.tolist()
    return "str", array.astype(str).tolist()


class _Interrupter(io.StringIO):
    """Takes the diagnostics, and stops the run once its checkpoint has two iterations."""

    def __init__(self, path):
        self.path = path

    def write(self, text):
        if self.path.exists():
            with np.load(self.path) as saved:
                if len(saved["history"]) > 1:
                    raise KeyboardInterrupt
            time.sleep(0.5)  # A checkpoint is replaced only when that takes little of the time.


def _estimator(name, rows):
    kind, state = PICKLES[name]
    if state == "unfitted":
        return kind(6, **_UNFITTED[kind])
    if state != "partial":
        return kind(6, random_state=SEED).fit(FORMS[state](rows[:200]))
    # At this ratio later batches move centres to random rows, so the generator's state matters.
    estimator = kind(6, reassignment_ratio=0.7, random_state=np.random.RandomState(SEED))
    return estimator.partial_fit(rows[:100]).partial_fit(rows[100:140])


def write(folder, scratch):
    folder.mkdir()
    random = np.random.default_rng(0)
    np.save(folder / "rows.npy", random.normal(1, [1, 1.5, 2], (1200, 3)).astype(np.float32))
    rows, answers = np.load(folder / "rows.npy").astype(float), {}
    for name, (form, options) in MODELS.items():
        result = ClusterModel(FORMS[form](rows[:200]), 6, **options).run(generator=SEED)
        result.save(folder / f"{name}.model")
        answers[f"{name}.model"] = model_answers(name, result, rows)
    for name in PICKLES:
        estimator = _estimator(name, rows)
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        answers[f"{name}.pickle"] = estimator_answers(name, estimator, rows)
    for name in CHECKPOINTS:
        path = scratch / name
        with contextlib.suppress(KeyboardInterrupt), contextlib.redirect_stdout(_Interrupter(path)):
            checkpointed(name, rows, path, show_diagnostics=True).run(generator=SEED)
        (folder / f"{name}.checkpoint").write_bytes(saved := path.read_bytes())
        answers[f"{name}.checkpoint"] = resumed_answers(name, saved, rows, scratch)
    stored = {file: {key: as_stored(each[key]) for key in each} for file, each in answers.items()}
    (folder / "answers.json.gz").write_bytes(gzip.compress(json.dumps(stored).encode(), mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write(FIXTURES / swiftcluster.__version__, Path(scratch))
