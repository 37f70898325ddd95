"""The table of workloads. Each uses real data from a folder where it finds it, else generated."""

import functools
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct


def blobs(rows: int, columns: int, groups: int, spread: float, dtype: str) -> np.ndarray:
    """Overlapping normal groups of unequal size."""
    random = np.random.default_rng(rows + columns)
    centers = random.standard_normal((groups, columns), dtype=np.float32)
    members = random.choice(groups, rows, p=random.dirichlet(np.full(groups, 3.0)))
    data = random.standard_normal((rows, columns), dtype=np.float32)
    data *= spread
    data += centers[members]
    return data.astype(dtype, copy=False)


def embeddings(rows: int, columns: int, topics: int) -> np.ndarray:
    """Unit vectors around topics, with the decaying spectrum of text embeddings."""
    data = blobs(rows, columns, topics, 1.0, "float32") / np.arange(4, columns + 4) ** 0.5
    data = dct(data, norm="ortho")  # A rotation, so that no column stands out.
    return (data / np.linalg.norm(data, axis=1, keepdims=True)).astype(np.float32)


def towns(rows: int) -> np.ndarray:
    """Longitudes and latitudes around towns of very unequal size."""
    random = np.random.default_rng(1)
    population = random.pareto(1.2, 3000) + 1
    town = random.choice(3000, rows, p=population / population.sum())
    places = random.uniform((-10, 36), (30, 60), (3000, 2))
    return places[town] + 0.05 * population[town, None] ** 0.4 * random.standard_normal((rows, 2))


def grid_of_blobs(side: int, rows: int) -> np.ndarray:
    """Touching groups on a square grid."""
    random = np.random.default_rng(2)
    return random.integers(side, size=(rows, 2)) + 0.24 * random.standard_normal((rows, 2))


def noise(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(3).standard_normal((rows, columns), dtype=np.float32)


def photographs(folder: Path | None) -> list[np.ndarray]:
    """The Kodak photographs under `folder`, or those that ship with scikit-image."""
    from PIL import Image
    from skimage import data

    paths = sorted(folder.rglob("kodim*.png")) if folder else []
    return [np.asarray(Image.open(path).convert("RGB")) for path in paths] or [
        data.astronaut(),
        data.coffee(),
        data.chelsea(),
        data.rocket(),
        data.immunohistochemistry(),
    ]


def pixels(folder: Path | None, rows: int) -> np.ndarray:
    colors = np.concatenate([photo.reshape(-1, 3) for photo in photographs(folder)])
    return colors[:rows].astype(np.float32)


def patches(folder: Path | None, side: int, rows: int) -> np.ndarray:
    random, photos, cut = np.random.default_rng(4), photographs(folder), []
    for photo in photos:
        windows = sliding_window_view(photo, (side, side), axis=(0, 1))
        top, left = random.integers(windows.shape[:2], size=(-(-rows // len(photos)), 2)).T
        cut.append(windows[top, left].reshape(len(top), -1))
    return np.concatenate(cut)[:rows].astype(np.float32)


class UnavailableError(Exception):
    """Real data that has no generated stand-in cannot be had."""


_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def model_weights(model: str, *endings: str) -> np.ndarray:
    """The tensor whose name ends so, of a model on Hugging Face, which is downloaded once."""
    try:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        path = hf_hub_download(model, "model.safetensors")
    except Exception as error:  # The hub's failures share no narrower class.
        reason = str(error).strip().partition("\n")[0]
        raise UnavailableError(f"cannot get {model}: {reason}") from error
    with safe_open(path, "numpy") as tensors:
        names = tensors.keys()
        (name,) = (n for n in names if n.endswith(endings))
        return tensors.get_tensor(name).astype(np.float32, copy=False)


@functools.lru_cache(1)
def token_embeddings(model: str = _MINILM) -> np.ndarray:
    return model_weights(model, "word_embeddings.weight", "wte.weight")


def subvectors(columns: int, rows: int) -> np.ndarray:
    """The first columns of random tokens, as one part of a product quantizer sees them."""
    tokens = token_embeddings()
    return tokens[np.random.default_rng(5).permutation(len(tokens))[:rows], :columns]


def find(folder: Path | None, file: str) -> Path | None:
    return next(folder.rglob(file), None) if folder else None


def read(path: Path) -> np.ndarray:
    """A file's rows in the float type that every peer takes as it is."""
    data = np.load(path)["X"] if path.suffix == ".npz" else np.loadtxt(path, delimiter=",")
    return np.ascontiguousarray(data, np.float64 if data.dtype == np.float64 else np.float32)


@dataclass(frozen=True)
class Workload:
    name: str
    groups: int
    make: Callable[[Path | None], np.ndarray]
    file: str | None = None

    def load(self, folder: Path | None) -> tuple[str, np.ndarray]:
        """The rows, and a title that says when they stand in for a real file."""
        path = find(folder, self.file) if self.file else None
        if path:
            return self.name, read(path)
        return self.name + (" (generated)" if self.file else ""), self.make(folder)


WORKLOADS = [
    Workload("pixels-16", 16, lambda folder: pixels(folder, 1_000_000)),
    Workload("pixels-256", 256, lambda folder: pixels(folder, 1_000_000)),
    Workload("birch1", 100, lambda _: grid_of_blobs(10, 100_000), "birch1.npz"),
    Workload("map", 1000, lambda _: towns(1_000_000)),
    Workload("letter", 26, lambda _: blobs(20_000, 16, 60, 1.0, "float64"), "letter.npz"),
    Workload("table", 10, lambda _: blobs(1_000_000, 16, 30, 1.0, "float64")),
    Workload("patches-3x3", 256, lambda folder: patches(folder, 3, 300_000)),
    Workload("patches-8x8", 1024, lambda folder: patches(folder, 8, 100_000)),
    Workload("mnist", 64, lambda _: embeddings(10_000, 784, 30), "mnist_test10k.npz"),
    Workload("clinc", 600, lambda _: embeddings(23_700, 384, 150), "clinc150_minilm.npz"),
    Workload("noise", 256, lambda _: noise(100_000, 64)),
    Workload(
        "peony", 8, lambda folder: pixels(folder, 250_000)[::100].copy(), "test_image_data.csv"
    ),
    Workload("iris", 3, lambda _: blobs(150, 4, 3, 0.4, "float64"), "iris.npz"),
]

# Odd shapes and other data, to check that the planner is not fitted to the table above.
OTHER_SHAPES = [
    Workload("line", 37, lambda _: noise(500_001, 1) ** 3),
    Workload("two-groups", 2, lambda _: blobs(2_000_003, 3, 5, 0.7, "float32")),
    Workload("skin", 25, lambda _: blobs(245_057, 3, 40, 0.3, "float64"), "skin.npz"),
    Workload("fine-map", 16_384, lambda _: towns(300_007)),
    Workload("five-columns", 77, lambda _: blobs(400_001, 5, 50, 0.5, "float32")),
    Workload("shuttle", 15, lambda _: blobs(58_000, 9, 7, 0.2, "float64"), "shuttle.npz"),
    Workload("pendigits", 51, lambda _: blobs(10_992, 16, 30, 0.6, "float64"), "pendigits.npz"),
    Workload("narrow-codebook", 4099, lambda _: blobs(150_001, 13, 500, 0.6, "float32")),
    Workload("three-groups", 3, lambda _: blobs(300_001, 101, 7, 2.0, "float32")),
    Workload("patches-5x5", 333, lambda folder: patches(folder, 5, 120_001)),
    Workload("wide", 19, lambda _: embeddings(20_001, 1537, 40)),
    Workload("codebook", 4096, lambda _: embeddings(100_001, 129, 2000)),
]

# Real embeddings and patches at a large k. Never tune on the two that are held out.
CODEBOOKS = [
    Workload("patches4", 200, lambda folder: patches(folder, 4, 59_501)),
    *(workload for workload in WORKLOADS if workload.name == "clinc"),
    Workload("patches8", 1024, lambda folder: patches(folder, 8, 64_009)),
    Workload("tokens-quarter", 1024, lambda _: token_embeddings()[::4].copy()),
    Workload("tokens", 4096, lambda _: token_embeddings()),
    Workload("held-out-bert", 512, lambda _: token_embeddings("google-bert/bert-base-uncased")),
    Workload("held-out-gpt2", 1024, lambda _: token_embeddings("distilbert/distilgpt2")),
]
LARGE_CODEBOOK = Workload("tokens-10k", 10_000, lambda _: subvectors(96, 250_000))
# Each token's 384 columns make four rows.
HUGE_CODEBOOK = Workload(
    "tokens-64k", 65_536, lambda _: token_embeddings().reshape(-1, 96)[: 10**6]
)
SUBVECTORS = [
    Workload(f"subvectors-{columns}", 256, lambda _, columns=columns: subvectors(columns, 65_536))
    for columns in (4, 8, 16, 32)
]

ONLY: set[str] = set()  # If not empty, the workloads that were asked for.
_SMALL = {"peony", "iris"}


class Table(NamedTuple):
    title: str
    data: np.ndarray
    groups: int

    HEADER = ("workload", "n x m, k")

    @property
    def label(self) -> tuple[str, str]:
        return self.title, f"{len(self.data):,} x {self.data.shape[1]}, {self.groups:,}"


def tables(
    folder: Path | None, quick: bool, *, others: bool = False, small: bool = False
) -> Iterator[Table]:
    """The workloads of 10,000 rows or more, or the small ones."""
    for workload in WORKLOADS + (OTHER_SHAPES if ONLY or (others and not quick) else []):
        if (workload.name in _SMALL) == small and (not ONLY or workload.name in ONLY):
            title, data = workload.load(folder)
            rows = max(10_000, len(data) // 10) if quick else len(data)
            yield Table(title, data[:rows], workload.groups)


def available(wanted: Iterable[Workload], folder: Path | None, quick: bool) -> Iterator[Table]:
    """Those that were asked for and can be had. `quick` cuts the groups as well as the rows."""
    for workload in wanted:
        if ONLY and workload.name not in ONLY:
            continue
        try:
            title, data = workload.load(folder)
        except UnavailableError as error:
            print(f"Skipped {workload.name}: {error}", file=sys.stderr)
            continue
        step = 10 if quick else 1
        yield Table(title, np.ascontiguousarray(data[::step]), max(64, workload.groups // step))
