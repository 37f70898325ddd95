"""`ClusterModel`: data and options, ready to run."""

from collections.abc import Iterable
from typing import Any, NoReturn

from swiftcluster.blocks.block import Block
from swiftcluster.blocks.matrix import UnusableValueError
from swiftcluster.clustering import Clustering
from swiftcluster.diagnostics import Diagnostics
from swiftcluster.inputs import arrays, options
from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array
from swiftcluster.kernels.machine.team import Team
from swiftcluster.randomness import Randomness, as_generator
from swiftcluster.solver.problem import SILENT, InitializationRule, Problem
from swiftcluster.solver.repair import TooFewRowsError
from swiftcluster.solver.solve import solve
from swiftcluster.solver.stopping import Limits, StopRule
from swiftcluster.sources.memory import MemorySource

_RULE_NAMES = {rule.value: rule for rule in InitializationRule}


class ClusterModel:
    """A k-means problem. It is immutable, never modifies its data, and can be run many times.

    >>> group_ids, means = ClusterModel([0, 1, 10, 11, 12], 2).run(generator=1)
    >>> group_ids.tolist(), means.ravel().tolist()
    ([1, 1, 0, 0, 0], [11.0, 0.5])

    Args:
        data: n observations of m variables.
        number_of_groups: k.
        initialization_rule: "av", "forgy", "random_partitions", or k starting centres.
        stopping_rules: The run ends when any is met.
        show_diagnostics: Print a line for each iteration.
        refinement: "auto", "off", "standard" or "thorough": how hard to search for a better
            optimum than one descent finds.
        weights: A weight of w counts the row w times.
        threads: By default, the CPUs that this process may use.
    """

    number_of_groups: int
    stopping_rules: tuple[StopRule, ...]
    show_diagnostics: bool
    threads: int | None
    _values: Array
    _weights: Array | None
    _problem: Problem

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
        threads: int | None = None,
    ) -> None:
        values = arrays.as_matrix(data)
        rows, columns = values.shape
        groups = options.positive_count(number_of_groups, "number_of_groups")
        if not rows:
            raise ValueError(f"the data has 0 rows, too few for {groups} groups")
        if groups > rows:
            raise ValueError(
                f"the data has {rows} rows, too few for {groups} groups; ask for {rows} or fewer"
            )
        rules = options.as_rules(stopping_rules)
        limits, start = Limits.of(rules), _as_start(initialization_rule, groups, columns)
        if options.one_of(refinement, options.REFINEMENTS, "refinement") == "auto":
            spelled_out = limits.spell_out_descent or not isinstance(start, InitializationRule)
            refinement = "off" if spelled_out else "standard"
        self.__dict__.update(
            number_of_groups=groups,
            stopping_rules=rules,
            show_diagnostics=bool(show_diagnostics),
            threads=None if threads is None else options.positive_count(threads, "threads"),
            _values=values,
            _weights=None if weights is None else arrays.as_weights(weights, rows),
            _problem=Problem(groups, start, limits, refinement),
        )

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("a ClusterModel is immutable; make a new one")

    __delattr__ = __setattr__

    def __repr__(self) -> str:
        rows, columns = self._values.shape
        return f"<ClusterModel: {rows} x {columns} into {self.number_of_groups} groups>"

    def run(self, generator: Randomness = None) -> Clustering:
        """Clusters the data.

        Args:
            generator: A seed, a NumPy `Generator` or `RandomState`, or an object whose `next()`
                gives a random 64-bit integer. By default, the system's entropy.
        """
        started, random = clock.now(), as_generator(generator)
        observer = Diagnostics() if self.show_diagnostics else SILENT
        with Team(self.threads) as team:
            source = MemorySource(Block(self._values, self._weights, team))
            try:
                solution = solve(source, self._problem, random, observer, started)
            except UnusableValueError:
                arrays.check_values(self._values)
                raise
            except TooFewRowsError:
                arrays.check_resolution(self._values)
                raise
        return Clustering(solution, self.threads)


def _as_start(rule: Any, groups: int, columns: int) -> InitializationRule | Array:
    if isinstance(rule, str):
        return _RULE_NAMES[options.one_of(rule, _RULE_NAMES, "initialization_rule")]
    centers = arrays.as_centers(rule, columns, "initialization_rule")
    if len(centers) != groups:
        raise ValueError(
            f"initialization_rule has {len(centers)} centres; give one for each of {groups} groups"
        )
    return centers
