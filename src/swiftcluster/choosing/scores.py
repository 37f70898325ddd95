"""Measures of how well a clustering's groups stand apart. Each costs time linear in the rows."""

import math
from typing import NamedTuple, cast

import numpy as np

from swiftcluster.core.block import Block
from swiftcluster.core.problem import Problem, Run
from swiftcluster.core.source import Source, only_block
from swiftcluster.cpu.backend import CpuBackend
from swiftcluster.cpu.block import CpuBlock
from swiftcluster.cpu.dense import DenseBlock
from swiftcluster.cpu.silhouette import Silhouettes
from swiftcluster.numeric import Array
from swiftcluster.solver.coreset import importance_sample
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.repair import tally_all
from swiftcluster.solver.solve import search

SILHOUETTE_ROWS = 2000
_SHAPE_ROWS = 200
_THINNER = 0.8
_CELLS_AT_ONCE = 1 << 22


class Score(NamedTuple):
    """One candidate's figures, in the space that was clustered. NaN where one is undefined."""

    groups: int
    inertia: float
    variance_explained: float
    calinski_harabasz: float
    davies_bouldin: float
    silhouette: float


class Scorer:
    """Scores clusterings of one source."""

    def __init__(self, source: Source, finest: Descent, run: Run) -> None:
        """A sample favours the small groups of the `finest` clustering, so that none is missed."""
        self._source, tally = source, finest.tally
        mean = tally.sums.sum(0) / np.maximum(tally.column_weights.sum(0), 1e-300)
        self._mean, self._total = mean, tally_all(source, mean[None]).inertia
        sampled = source.whole is None or source.count > SILHOUETTE_ROWS
        if sampled:
            size = max(SILHOUETTE_ROWS, 6 * len(finest.centers))
            source = importance_sample(source, finest.centers, size, run)
        self._backend = cast(CpuBackend, source.backend)
        self._sample = self._backend.own(only_block(source))
        self.silhouettes = Silhouettes(self._sample, sampled)
        # Weights count rows, unless they are too small to be counts.
        self.rows = max(tally.weight, tally.members.sum())

    def score(self, descent: Descent) -> Score:
        tally, groups = descent.tally, len(descent.centers)
        shifts = np.square(descent.means - descent.centers) * tally.column_weights
        within = tally.inertia - float(shifts.sum())
        if within < 1e-3 * tally.inertia:  # Centres far from their means have swamped it.
            between = np.square(descent.means - self._mean) * tally.column_weights
            within = max(self._total - float(between.sum()), 0.0)
        explained = 1 - within / self._total if self._total else math.nan
        if groups == 1:
            return Score(1, tally.inertia, 0.0, math.nan, math.nan, math.nan)
        ratio = (self._total - within) / within * (self.rows - groups) if within else math.inf
        silhouette = self.silhouettes.mean(descent.centers)
        overlap = self._davies_bouldin(descent)
        return Score(
            groups, tally.inertia, explained, float(ratio) / (groups - 1), overlap, silhouette
        )

    def have_gaps(self, descent: Descent) -> bool:
        """A skewed cloud has a high silhouette too, but its density never dips."""
        return _share_apart(self._sample, descent.centers[descent.tally.members > 0]) > 0.5

    def without_groups(self, groups: int, run: Run) -> float:
        """The silhouette that k-means gives to rows spread evenly over a box of this shape."""
        squares = np.square(
            self.silhouettes.between_some(_SHAPE_ROWS, run.random), dtype=np.float64
        )
        # Classical scaling: the variances along the principal axes follow from the distances.
        squares -= squares.mean(0)
        variances = np.linalg.eigvalsh(squares.mean(1, keepdims=True) - squares)
        # Gaps make distances that no points have, and negative variances show how much is noise.
        noise = max(1e-4 * variances.max(), -2 * variances.min())
        sides = np.sqrt(variances[variances > noise])
        if not len(sides):
            return 0.0
        rows = max(min(self._sample.count, SILHOUETTE_ROWS // 2), groups + 1)
        even = self._backend.open(run.random.random((rows, len(sides))) * sides)
        plain = run._replace(problem=Problem(groups), deadline=math.inf)
        return Silhouettes(even, False).mean(search(self._source.holding(even), plain).centers)

    def _davies_bouldin(self, descent: Descent) -> float:
        used = descent.tally.members > 0
        centers, lengths = descent.centers[used], sum(self._source.map(_lengths, descent.centers))
        radii = np.asarray(lengths)[used] / descent.tally.weights[used]
        worst, step = [], 1 + _CELLS_AT_ONCE // len(centers)
        for first in range(0, len(centers), step):
            apart = self._backend.open(centers[first : first + step], once=True).distances(centers)
            apart[apart == 0] = np.inf
            worst.append(((radii + radii[first : first + step, None]) / apart).max(1))
        return float(np.concatenate(worst).mean())


def _lengths(block: Block, centers: Array) -> Array:
    lengths = np.sqrt(block.own_distances(centers))
    if block.weights is not None:
        lengths *= block.weights
    return np.bincount(block.assign(centers), lengths, len(centers))


def _share_apart(block: CpuBlock, centers: Array) -> float:
    """The share of the weight in groups between which and their nearest the rows thin out."""
    weights = np.ones(block.count) if block.weights is None else block.weights
    squares, labels = np.square(block.distances(centers)), block.assign(centers)
    between = np.square(DenseBlock(centers, None, block.team, once=True).distances(centers))
    between[between == 0] = np.inf
    apart = 0.0
    for group, other in enumerate(between.argmin(1).tolist()):
        rows = (labels == group) | (labels == other)
        # Along the line through the two centres, which stand at -1 and 1.
        places = (squares[rows, group] - squares[rows, other]) / between[group, other]
        own, middle, far = (weights[rows] @ (np.abs(places - at) < 0.3) for at in (-1, 0, 1))
        apart += weights[labels == group].sum() * (middle <= _THINNER * min(own, far))
    return float(apart / weights.sum())
