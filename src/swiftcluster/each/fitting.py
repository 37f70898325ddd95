"""Solving small problems in batches, side by side, and the rest through the engine."""

import inspect
from typing import Any

import numpy as np

from swiftcluster import clock
from swiftcluster.clustering import Clustering
from swiftcluster.compiler.team import Team
from swiftcluster.cpu.batched.plan import BatchPlan, planned, solve_batch
from swiftcluster.data.opening import Request
from swiftcluster.data.options import REFINEMENTS, as_rules, one_of, positive_count
from swiftcluster.each.clusterings import BatchedResults, Clusterings
from swiftcluster.each.problems import READING, KeyedProblems, Problems, named_error, problems_of
from swiftcluster.model import ClusterModel
from swiftcluster.numeric import Array
from swiftcluster.randomness import Randomness, as_generator
from swiftcluster.threads import side_by_side

# Rows x columns x groups. A smaller fit is mostly Python, which threads cannot share. A larger one
# keeps all threads busy by itself, and off the main thread would outlast a Ctrl-C.
_FEWEST_PRODUCTS, _MOST_PRODUCTS = 1 << 21, 1 << 30


def cluster_each(
    data: Any,
    number_of_groups: int,
    *,
    by: Any = None,
    generator: Randomness = None,
    **options: Any,
) -> Clusterings:
    """One k-means fit for each of many problems.

    >>> each = cluster_each([[0, 1, 10, 11, 12], [5, 6, 50]], 2)
    >>> each.centers.squeeze().tolist(), each[1].group_ids.tolist()
    ([[11.0, 0.5], [5.5, 50.0]], [0, 0, 1])

    Args:
        data: An array of problems x rows x columns (problems x rows for one variable); a list or
            a mapping of arrays or tables, of any sizes; or one table, with `by`.
        number_of_groups: k, for every problem.
        by: The column whose values divide the table into problems, or such a value for each row.
        generator: As for `ClusterModel.run`. A problem's result does not depend on the others.
        options: Those of `ClusterModel`. `weights` has an entry for each row of each problem, or
            names a column.
    """
    groups = positive_count(number_of_groups, "number_of_groups")
    options = without_defaults(options)
    threads = positive_count(options["threads"], "threads") if "threads" in options else None
    refinement = one_of(options.get("refinement", "standard"), REFINEMENTS, "refinement")
    seed, started = int(as_generator(generator).integers(1 << 62)), clock.now()
    reading = {name: options.pop(name, None) for name in READING}
    request = Request(**reading, gaps=options.get("missing") == "ignore", groups=groups)
    problems = problems_of(data, by, request)
    if not len(problems.counts):
        raise ValueError("the data has no problems to cluster")
    batched = BatchedResults(problems.counts)

    def solve(plan: BatchPlan) -> None:
        rows = *problems.padded(plan.problems), problems.counts[plan.problems]
        batched.add(plan.problems, *solve_batch(*rows, plan.size, groups, refinement, seed))

    workers = Team(threads).threads
    if options.keys() <= {"threads", "refinement"} and refinement != "off":
        plans = planned(problems.counts, problems.widths, groups, refinement, workers)
        side_by_side(solve, list(plans), workers)
        batched.seconds = clock.now() - started
    fitted = _by_engine(problems, ~batched.solved, groups, options, seed, workers)
    return Clusterings(problems, groups, batched, fitted, threads)


def without_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """Those of a model's options that are not at their defaults, for fitting several models."""
    known = inspect.signature(ClusterModel).parameters
    for name in options:
        if name not in known or known[name].kind is not inspect.Parameter.KEYWORD_ONLY:
            raise TypeError(f"there is no option {name!r}; the options are those of ClusterModel")
    if options.get("checkpoint") is not None:
        raise ValueError("a checkpoint tracks one fit, so it cannot serve many; leave it out")
    options = options | {"stopping_rules": as_rules(options.get("stopping_rules")) or None}
    return {
        name: value
        for name, value in options.items()
        if not (isinstance(value, str | bool | None) and value == known[name].default)
    }


def _by_engine(
    problems: Problems, left: Array, groups: int, options: dict[str, Any], seed: int, threads: int
) -> dict[int, Clustering]:
    """Fits of middling size run side by side. The others each have all the threads in turn."""
    work = problems.counts * problems.widths * float(groups)
    middling = left & (work >= _FEWEST_PRODUCTS) & (work <= _MOST_PRODUCTS)
    if middling.sum() < 2 * threads or options.keys() & {"show_diagnostics", "client"}:
        middling[:] = False
    fitted: dict[int, Clustering] = {}

    def alone(problem: int) -> None:
        fitted[problem] = fit = _fit(problems, problem, groups, options | {"threads": 1}, seed)
        fit.predictor = fit.predictor.on_threads(threads)

    side_by_side(alone, np.flatnonzero(middling).tolist(), threads)
    for problem in np.flatnonzero(left & ~middling).tolist():
        fitted[problem] = _fit(problems, problem, groups, options, seed)
    return fitted


def _fit(
    problems: Problems, problem: int, groups: int, options: dict[str, Any], seed: int
) -> Clustering:
    try:
        try:
            data, reading = problems.arguments(problem)
            return ClusterModel(data, groups, **options, **reading).run(seed)
        except ValueError:
            if isinstance(problems, KeyedProblems):
                problems.name_fault(problem, options.get("missing") == "ignore")
            raise
    except (TypeError, ValueError) as error:
        raise named_error(error, problems.keys, problem) from None
