"""`Clusterings`: the results of `cluster_each`."""

import functools
import numbers
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from swiftcluster.clustering import Clustering
from swiftcluster.core.problem import Iteration
from swiftcluster.core.stopping import StopReason
from swiftcluster.core.tally import SIZES, SQUARES, WEIGHTS
from swiftcluster.cpu.batched.batch import Answers
from swiftcluster.each.problems import KeyedProblems, Problems
from swiftcluster.model import ClusterModel, run_on
from swiftcluster.numeric import Array
from swiftcluster.solver.solve import Solution
from swiftcluster.wording import counted, listed


class BatchedResults:
    """What the batches found. Each writes only its own problems' entries, on any thread."""

    def __init__(self, counts: Array) -> None:
        self.counts, self.starts = counts, np.cumsum(counts) - counts
        self.labels = np.empty(counts.sum(), np.int32)  # Problem after problem.
        self.solved = np.zeros(len(counts), bool)
        self.batches: dict[int, tuple[Array, Answers]] = {}  # By the first of their problems.
        self._homes = np.zeros((len(counts), 2), np.int64)  # A key of those, and a place there.
        self.seconds = 0.0

    def add(self, problems: Array, answers: Answers, labels: Array) -> None:
        counts, first = self.counts[problems], int(problems[0])
        if problems[-1] - first == len(problems) - 1 and counts.min() == labels.shape[1]:
            self.labels[self.starts[first] :][: labels.size] = labels.ravel()
        else:
            rows = np.arange(labels.shape[1])
            real = rows < counts[:, None]
            self.labels[(self.starts[problems, None] + rows)[real]] = labels[real]
        self.solved[problems], self.batches[first] = answers.solved, (problems, answers)
        self._homes[problems, 0], self._homes[problems, 1] = first, np.arange(len(problems))

    def labels_of(self, problem: int) -> Array:
        return self.labels[self.starts[problem] :][: self.counts[problem]]

    def solution(self, problem: int) -> Solution:
        first, place = self._homes[problem].tolist()
        _, centers, totals, tie_order = (part[place].copy() for part in self.batches[first][1])
        inertia = float(totals[SQUARES].sum())
        return Solution(
            labels=self.labels_of(problem).copy(),
            centers=centers,
            means=centers.copy(),
            sizes=totals[SIZES].astype(np.int64),
            weights=totals[WEIGHTS],
            squares=totals[SQUARES],
            inertia=inertia,
            tie_order=tie_order,
            history=(Iteration(inertia / float(totals[WEIGHTS].sum()), self.seconds),),
            reason=StopReason.CONVERGED,
        )


class Clusterings:
    """A `Clustering` for each problem, and their results side by side.

    `each[i]` is a problem by its position, and `each[value]` by its value of `by` or its key.
    Where the values are numbers, a number is always a value. Iterating gives the clusterings.
    The attributes are arrays where the problems have one shape, and otherwise lists of arrays.

    Attributes:
        group_ids: Problems x rows. With `by`, an entry for each row of the table, in its order.
        centers: Problems x k x columns.
        means: The same shape.
        sizes: Problems x k.
        inertia: An entry for each problem.
    """

    def __init__(
        self,
        problems: Problems,
        groups: int,
        batched: BatchedResults,
        fitted: dict[int, Clustering],
        threads: int | None,
    ) -> None:
        self._problems, self._groups, self._threads = problems, groups, threads
        self._batched, self._fitted, self._made = batched, fitted, dict(fitted)

    def __len__(self) -> int:
        return len(self._problems.counts)

    def __iter__(self) -> Iterator[Clustering]:
        return map(self._at, range(len(self)))

    def __contains__(self, key: Any) -> bool:
        return key in self._places

    def __repr__(self) -> str:
        return (
            f"<Clusterings: {counted(len(self), 'problem')} in {self._groups} groups each, "
            f"total inertia {self.inertia.sum():.6g}>"
        )

    def keys(self) -> list[Any]:
        """Each problem's value of `by`, key or position."""
        return list(self._places)

    def items(self) -> Iterator[tuple[Any, Clustering]]:
        return zip(self._places, self, strict=True)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self._at(problem) for problem in range(len(self))[key]]
        keys = self._problems.keys
        if keys is not None and key in self._places:
            return self._at(self._places[key])
        if isinstance(key, numbers.Integral) and not self._has_numbers_as_keys:
            if not -len(self) <= int(key) < len(self):
                raise IndexError(f"there is no problem {key}; there are {len(self)}")
            return self._at(int(key) % len(self))
        known = listed([repr(each) for each in self._places])
        raise KeyError(f"there is no problem {key!r}; the problems are {known}")

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        keys = self._problems.keys or range(len(self))
        return {key: place for place, key in enumerate(keys)}

    @functools.cached_property
    def _has_numbers_as_keys(self) -> bool:
        return any(isinstance(key, numbers.Number) for key in self._problems.keys or ())

    def _at(self, problem: int) -> Clustering:
        if problem not in self._made:
            data, options = self._problems.arguments(problem)
            model = ClusterModel(data, self._groups, threads=self._threads, **options)
            solution = self._batched.solution(problem)
            self._made[problem] = run_on(model, lambda opened, _: opened.clustering(solution), 0)
        return self._made[problem]

    @functools.cached_property
    def group_ids(self) -> Any:
        problems, batched = self._problems, self._batched
        if not problems.counts.all():  # Some are files or Dask collections.
            return [clustering.group_ids for clustering in self]
        for problem, clustering in self._fitted.items():
            batched.labels_of(problem)[:] = clustering.group_ids
        if isinstance(problems, KeyedProblems):
            group_ids = np.full(problems.dataset.count, -1, np.int32)
            group_ids[problems.rows] = batched.labels
            return group_ids
        if problems.counts.min() == problems.counts.max():
            return batched.labels.reshape(len(self), -1)
        return np.split(batched.labels, batched.starts[1:])

    @functools.cached_property
    def centers(self) -> Any:
        return self._gathered("centers", lambda answers: answers.centers)

    @functools.cached_property
    def means(self) -> Any:
        return self._gathered("means", lambda answers: answers.centers)

    @functools.cached_property
    def sizes(self) -> Array:
        return self._gathered("sizes", lambda answers: answers.totals[:, SIZES].astype(np.int64))

    @functools.cached_property
    def inertia(self) -> Array:
        return self._gathered("inertia", lambda answers: answers.totals[:, SQUARES].sum(1))

    def _gathered(self, name: str, of_batch: Callable[[Answers], Array]) -> Any:
        pieces = [(places, of_batch(each)) for places, each in self._batched.batches.values()]
        for problem, clustering in self._fitted.items():  # Last, to replace the unsolved.
            pieces.append((np.array([problem]), np.asarray(getattr(clustering, name))[None]))
        if len({values.shape[1:] for _, values in pieces}) > 1:
            return [getattr(clustering, name) for clustering in self]
        together = np.empty((len(self), *pieces[0][1].shape[1:]), pieces[0][1].dtype)
        for places, values in pieces:
            together[places] = values
        return together
