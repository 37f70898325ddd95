"""`ClusterModel`: data and options, ready to run."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from swiftcluster import engine
from swiftcluster.clustering import Clustering
from swiftcluster.compiler.team import Team
from swiftcluster.core.problem import SILENT, InitializationRule, Observer, Problem, Run
from swiftcluster.core.source import Result, Source, only_block
from swiftcluster.core.stopping import Limits, StopRule
from swiftcluster.data import arrays, kinds, options, places, refit
from swiftcluster.data.balance import AskedLimits
from swiftcluster.data.dataset import Dataset, OpenDataset
from swiftcluster.data.opening import Request, open_dataset
from swiftcluster.data.preparation import Preparation
from swiftcluster.data.schema import EncodedRows, Schema
from swiftcluster.diagnostics import Diagnostics
from swiftcluster.errors import Option, OptionError
from swiftcluster.numeric import Array
from swiftcluster.randomness import Randomness, as_generator
from swiftcluster.solver.solve import Solution, solve

if TYPE_CHECKING:
    from swiftcluster.explain.stability import Stability
    from swiftcluster.solver.checkpoint import Checkpoint

_RULE_NAMES = {rule.value: rule for rule in InitializationRule}
_SIZES, _FIXED, _START = map(Option, ["group_size", "fixed_centers", "initialization_rule"])


class OpenModel(NamedTuple):
    """A model's prepared rows, which can be solved any number of times."""

    source: Source
    problem: Problem  # In the space that is clustered.
    clustering: Callable[[Solution], Clustering]  # Puts a solution in the caller's terms.
    preparation: Preparation


class ClusterModel:
    """A k-means problem. It is immutable, never modifies its data, and can be run many times.

    >>> group_ids, means = ClusterModel([0, 1, 10, 11, 12], 2).run(generator=1)
    >>> group_ids.tolist(), means.ravel().tolist()
    ([1, 1, 0, 0, 0], [11.0, 0.5])

    Args:
        data: n observations of m variables: an array or tensor, a SciPy sparse matrix, a table,
            paths or URLs, an Arrow stream or other iterable of batches, or Dask data.
        number_of_groups: k.
        initialization_rule: "av", "forgy", "random_partitions", k starting centres, or an earlier
            `Clustering`, whose numbers, names, columns and transforms are then kept.
        stopping_rules: The run ends when any is met.
        show_diagnostics: Print a line for each iteration.
        refinement: "auto", "off", "standard" or "thorough": how hard to search for a better
            optimum than one descent finds.
        weights: A weight of w counts the row w times. For a table, it may be a column's name.
        metric: "euclidean", "cosine" to group rows by direction, or "geographic" for two columns
            of latitude and longitude.
        coordinates: The names of a latitude and a longitude among other, scaled columns. They
            then count as one feature, on the globe.
        scale: "none", or "standard" to bring each numeric column to mean 0 and deviation 1.
            "auto" does so after taking a logarithm of each long-tailed column.
        missing: "error", or "ignore" to measure a row on the values it has. A row with none
            gets group -1.
        categorical: The names of columns that hold categories, which are encoded one-hot.
        ordered: Answer words, lowest first, which count as 1, 2, 3... in the columns that hold
            them. Or several such lists, or a mapping from columns to lists.
        missing_values: Numbers or words that stand for no answer, in any clustered column.
        group_size: (smallest, largest) numbers of rows in a group; either may be None.
        group_weight: The same for the sum of a group's `weights`. Rows are never split.
        balance: A fraction: each group's weight, or size, is within it of an equal share.
        fixed_centers: Centres, in the data's own units, that the first groups keep.
        column_names: Names for the columns of an array.
        threads: By default, the CPUs that this process may use.
        columns: The columns to cluster. By default a vector column, or else all of a frame's,
            and those of a file that the command line would take.
        memory_limit: Bytes, or a size such as "2GB". Rows that do not fit are streamed. By
            default, half of the machine's or container's memory.
        scratch: The folder for what does not fit. By default, the system's temporary one.
        client: A Dask client, whose workers do the passes. Dask data uses the active one.
        checkpoint: A file that tracks the search, from which an interrupted run continues.
    """

    number_of_groups: int
    stopping_rules: tuple[StopRule, ...]
    show_diagnostics: bool
    threads: int | None
    _room: kinds.Room
    _checkpoint: str | None
    _dataset: Dataset
    _preparation: Preparation  # Without the statistics, which come from the rows.
    _problem: Problem  # With centres in the data's own units, and without the size limits.
    _limits: AskedLimits | None
    _names: tuple[str, ...] | None

    def __init__(
        self,
        data: Any,
        number_of_groups: int,
        *,
        initialization_rule: Any = InitializationRule.AV,
        stopping_rules: StopRule | Iterable[StopRule] | None = None,
        show_diagnostics: bool = False,
        refinement: str = "auto",
        weights: Any = None,
        metric: str = "euclidean",
        coordinates: Iterable[str] | None = None,
        scale: str = "none",
        missing: str = "error",
        categorical: Any = None,
        ordered: Any = None,
        missing_values: Any = None,
        group_size: tuple[int | None, int | None] | None = None,
        group_weight: tuple[float | None, float | None] | None = None,
        balance: float | None = None,
        fixed_centers: Any = None,
        column_names: Iterable[str] | None = None,
        threads: int | None = None,
        columns: Iterable[str] | None = None,
        memory_limit: int | str | None = None,
        scratch: str | os.PathLike[str] | None = None,
        client: Any = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        threads = None if threads is None else options.positive_count(threads, "threads")
        groups = options.positive_count(number_of_groups, "number_of_groups")
        earlier = initialization_rule if isinstance(initialization_rule, Clustering) else None
        if earlier:
            metric, scale, missing = refit.inherited_steps(
                earlier._preparation, metric, scale, missing
            )
        steps = (
            options.one_of(metric, options.METRICS, "metric"),
            options.one_of(scale, options.SCALES, "scale"),
            options.one_of(missing, options.MISSING, "missing"),
        )
        room = kinds.Room(memory_limit, scratch)
        asked = AskedLimits.of(group_size, group_weight, balance)
        copied, gaps = metric != "euclidean" or scale != "none", missing == "ignore"
        request = Request(
            weights,
            columns,
            column_names,
            categorical,
            gaps,
            asked.option if asked else None,
            groups,
            copied,
            room,
            client,
            threads,
            ordered=ordered,
            missing_values=missing_values,
        )
        if earlier:
            request = refit.inherited_request(earlier._preparation.schema, data, request)
        dataset = open_dataset(data, request)
        if earlier and coordinates is None:
            coordinates = places.coordinate_names(earlier._preparation)
        preparation = Preparation(dataset.schema, *steps)
        preparation = places.with_globe(preparation, coordinates, arrays.is_sparse(data))
        if earlier:
            initialization_rule, preparation = _continuing(earlier, preparation, refinement)
        if scale == "auto" and arrays.is_sparse(data):
            raise ValueError('scale="auto" needs dense rows; use "standard" for a sparse matrix')
        if metric == "cosine" and scale == "standard" and arrays.is_sparse(data):
            raise ValueError(
                'metric="cosine" with scale="standard" would fill a sparse matrix, since each '
                "column's mean is subtracted; leave out one of them, or pass a dense array"
            )
        fixed = None if fixed_centers is None else _as_fixed(fixed_centers, groups, dataset.schema)
        _check_rows(dataset.count, groups, fixed)
        if group_size is not None:
            if weights is not None or (isinstance(data, EncodedRows) and data.weights):
                raise OptionError(
                    _SIZES,
                    " cannot be combined with weights, since a row that counts several "
                    "times cannot be split between groups; limit the groups' weights with ",
                    Option("group_weight"),
                )
            # With gaps allowed, it is not yet known how many rows get a group.
            if asked and missing == "error":
                options.feasible_sizes(asked.value, dataset.count, groups)
        rules = options.as_rules(stopping_rules)
        limits = Limits.of(rules)
        start = _as_start(initialization_rule, groups, fixed, dataset.schema)
        if options.one_of(refinement, options.REFINEMENTS, "refinement") == "auto":
            spelled_out = limits.spell_out_descent or not isinstance(start, InitializationRule)
            refinement = "off" if spelled_out else "standard"
        self.__dict__.update(
            number_of_groups=groups,
            stopping_rules=rules,
            show_diagnostics=bool(show_diagnostics),
            threads=threads,
            _room=room,
            _checkpoint=None if checkpoint is None else os.fspath(checkpoint),
            _dataset=dataset,
            _preparation=preparation,
            _problem=Problem(groups, start, limits, refinement, fixed, metric != "euclidean"),
            _limits=asked,
            _names=earlier and earlier.names,
        )

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a ClusterModel is immutable; make a new one")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        rows, columns = self._dataset.count, self._dataset.schema.width
        return f"<ClusterModel: {rows} x {columns} into {self.number_of_groups} groups>"

    def run(self, generator: Randomness = None, *, observer: Observer | None = None) -> Clustering:
        """Clusters the data.

        Args:
            generator: A seed, a NumPy `Generator` or `RandomState`, or an object whose `next()`
                gives a random 64-bit integer. By default, the system's entropy.
            observer: Hears how the run goes, in place of the printed diagnostics.
        """
        if observer is None:
            observer = Diagnostics() if self.show_diagnostics else SILENT
        checkpoint = (
            None if self._checkpoint is None else self._resumed(self._checkpoint, generator)
        )

        def fitted(opened: OpenModel, run: Run) -> Clustering:
            return opened.clustering(solve(opened.source, run, checkpoint))

        clustering = run_on(self, fitted, generator, observer)
        if checkpoint:
            checkpoint.remove()
        return clustering

    def stability(
        self, result: Clustering, repeats: int = 100, *, generator: Randomness = None
    ) -> "Stability":
        """How well each of a result's groups comes back in refits on resampled rows."""
        from swiftcluster.explain.refits import stability_of

        repeats = options.positive_count(repeats, "repeats")

        def refitted(opened: OpenModel, run: Run) -> "Stability":
            return stability_of(
                result, opened.source, opened.preparation, run, repeats, self.threads
            )

        return run_on(self, refitted, generator)

    def _resumed(self, path: str, generator: Randomness) -> "Checkpoint":
        """Stop rules are not among its settings, so a run may be continued under other ones."""
        from swiftcluster.solver.checkpoint import Checkpoint

        seed = int(generator) if isinstance(generator, int | np.integer) else None
        problem, preparation = self._problem, self._preparation
        shape = self._dataset.count, preparation.schema.width
        steps = preparation.metric, preparation.scale, preparation.missing
        return Checkpoint(
            path, (seed, shape, steps, self._limits and self._limits.setting), problem
        )

    @contextlib.contextmanager
    def _open(self, team: Team) -> Iterator[OpenModel]:
        with self._dataset.open(self._preparation, team) as data:
            clustering = functools.partial(self._clustering, data)
            yield OpenModel(data.source, self._problem_for(data), clustering, data.preparation)

    def _problem_for(self, data: OpenDataset) -> Problem:
        """The problem in the space that is clustered."""
        problem, preparation, rows = self._problem, data.preparation, data.source.count
        _check_rows(rows, problem.groups, problem.fixed_centers)
        if self._limits:
            weighted = only_block(data.source).weights is not None
            problem = self._limits.applied(problem, rows, data.source.weight if weighted else None)
        if preparation.changes_values:
            start, fixed = problem.start, problem.fixed_centers
            if fixed is not None:
                fixed = preparation.prepare_centers(fixed, "fixed_centers")
            if isinstance(start, np.ndarray):
                start = preparation.prepare_centers(start, "initialization_rule")
            problem = problem._replace(start=start, fixed_centers=fixed)
        return problem

    def _clustering(self, data: OpenDataset, solution: Solution) -> Clustering:
        census, preparation = data.census(solution), data.preparation
        if preparation.globe:
            census = census._replace(means=places.mean_places(preparation, solution, census.means))
        centers = preparation.restore_centers(solution.centers)
        if preparation.is_scaled and preparation.metric == "euclidean":
            # Undoing the scaling is off in the last bits, where the exact value is at hand.
            at_mean = (solution.centers == solution.means)[:, : centers.shape[1]]
            centers = np.where(at_mean & ~preparation.long_tailed, census.means, centers)
        restored = preparation.changes_values and preparation.metric != "cosine"
        if restored and (fixed := self._problem.fixed_centers) is not None:
            centers[: len(fixed)] = fixed
        if preparation.metric == "geographic":
            solution = solution._replace(squares=places.squared_kilometres(data.source, solution))
        if self._limits and solution.prices is None:  # They limited nothing.
            solution = solution._replace(prices=np.zeros(len(centers)))
        clustering = Clustering(solution, census, centers, preparation, self.threads, self._room)
        return clustering if self._names is None else clustering.named(self._names)


def run_on(
    model: ClusterModel,
    method: Callable[[OpenModel, Run], Result],
    generator: Randomness,
    observer: Observer = SILENT,
) -> Result:
    """`engine.run` on a model's rows, for the features that are built on a model."""

    def posed(opened: OpenModel, run: Run) -> Result:
        return method(opened, run._replace(problem=opened.problem))

    random = as_generator(generator)
    return engine.run(
        model._open, posed, model._problem, random, threads=model.threads, observer=observer
    )


def _continuing(
    earlier: Clustering, preparation: Preparation, refinement: str
) -> tuple[Array, Preparation]:
    """The starting centres, and the preparation with the earlier choice of logarithms."""
    if refinement in ("standard", "thorough"):
        raise OptionError(
            Option("refinement", refinement),
            " may move a group anywhere, so the numbers and names that ",
            _START,
            " is to keep would lose their meaning; leave it out",
        )
    schemas, knees = (earlier._preparation.schema, preparation.schema), earlier._preparation.knees
    if preparation.scale == "auto" and knees is not None:
        preparation = preparation.with_knees(refit.aligned(knees, *schemas))
    return refit.aligned(earlier.centers, *schemas), preparation


def _check_rows(rows: int, groups: int, fixed: Array | None) -> None:
    if not rows:
        raise ValueError(f"the data has 0 rows, too few for {groups} groups")
    most = rows if fixed is None else rows + len(fixed)
    if groups > most:
        raise ValueError(
            f"the data has {rows} rows, too few for {groups} groups; ask for {most} or fewer"
        )


def _as_fixed(points: Any, groups: int, columns: Schema) -> Array | None:
    centers = columns.centers(points, _FIXED)
    if len(centers) > groups:
        raise OptionError(
            _FIXED,
            f" has {len(centers)} centres, more than the {groups} groups "
            "that they count towards; ask for more groups",
        )
    return centers if len(centers) else None


def _as_start(
    rule: Any, groups: int, fixed: Array | None, columns: Schema
) -> InitializationRule | Array:
    if isinstance(rule, str):
        return _RULE_NAMES[options.one_of(rule, _RULE_NAMES, "initialization_rule")]
    centers = columns.centers(rule, _START)
    if fixed is not None and len(fixed) + len(centers) == groups:
        return np.concatenate([fixed, centers])
    if len(centers) != groups:
        raise OptionError(
            _START, f" has {len(centers)} centres; give one for each of {groups} groups"
        )
    if fixed is not None and (centers[: len(fixed)] != fixed).any():
        raise OptionError(
            _START,
            " does not begin with ",
            _FIXED,
            f"; make them agree, or give just the {groups - len(fixed)} centres that are free",
        )
    return centers
