"""From the options of `fit` to a run of the library."""

import contextlib
import sys
from typing import Any

import numpy as np

import swiftcluster
from swiftcluster import Clustering, ClusterModel, InitializationRule, StopRule
from swiftcluster.cli.places import naming_rows, place_settings, with_both_coordinates
from swiftcluster.cli.progress import Progress
from swiftcluster.data.encoding import Matcher
from swiftcluster.data.loading import Loaded, load_table
from swiftcluster.data.table import Table
from swiftcluster.formats.cleaning.columns import Wishes, columns_named

_MOST_GROUPS = 20
_AS_GIVEN = (
    "balance",
    "missing",
    "refinement",
    "threads",
    "memory_limit",
    "scratch",
    "client",
    "checkpoint",
)


def loaded_for(table: Table, options: dict[str, Any]) -> Loaded:
    columns, exclude, categorical = (
        columns_named(table.first.batch, options[name]) for name in Wishes._fields[:3]
    )
    wishes = Wishes(columns or None, exclude, categorical, options["weights"])
    reading = options["missing"] == "ignore", options["threads"]
    loaded = load_table(table, wishes, *reading)
    if options["metric"] in (None, "geographic") and (used := with_both_coordinates(loaded)):
        left_out = {name: why for name, why in loaded.choice.left_out.items() if name not in used}
        loaded = load_table(table, wishes._replace(columns=used), *reading)
        loaded = loaded._replace(choice=loaded.choice._replace(left_out=left_out))
    return loaded


def cluster(loaded: Loaded, options: dict[str, Any], progress: Progress) -> tuple[Clustering, Any]:
    """The clustering, and how its number of groups was chosen if that was automatic."""
    settings, seed = settings_for(loaded, options), options["seed"]
    settings |= place_settings(loaded, options["metric"], options["scale"])
    observer = None if options["diagnostics"] else progress
    with (
        contextlib.redirect_stdout(sys.stderr),
        naming_rows(loaded.outline, options["balance"] is not None),
    ):
        if options["groups"]:
            model = ClusterModel(loaded.rows, options["groups"], **settings)
            return model.run(seed, observer=observer), None
        fewest = max(2, 0 if settings["fixed_centers"] is None else len(settings["fixed_centers"]))
        candidates = range(fewest, max(fewest, options["max_groups"] or _MOST_GROUPS) + 1)
        selection = swiftcluster.choose_number_of_groups(
            loaded.rows, candidates, generator=seed, observer=observer, **settings
        )
        return selection.clustering, selection


def _default_scale(loaded: Loaded) -> str:
    """Named columns have units of their own; bare numbers are taken to share one."""
    first = loaded.table.first
    bare = not first.batch.named or set(loaded.choice.used) <= set(first.vector_names)
    return "none" if bare else "standard"


def settings_for(loaded: Loaded, options: dict[str, Any]) -> dict[str, Any]:
    def centers(path: str | None) -> Any:
        if path is None:
            return None
        table = Table(path, loaded.table.budget)
        matcher = Matcher(loaded.rows.schema, table.first, strict=False)
        return np.concatenate([matrix for clean in table for matrix in matcher.matrices(clean)])

    limits = {
        StopRule.iterations: options["max_iterations"],
        StopRule.distance_change: options["min_change"],
        StopRule.run_time: options["max_seconds"],
    }
    sizes, start = (options["min_size"], options["max_size"]), options["init"]
    weights = options["min_weight"], options["max_weight"]
    return {
        **{name: options[name] for name in _AS_GIVEN},
        "metric": options["metric"] or "euclidean",
        "scale": options["scale"] or _default_scale(loaded),
        "initialization_rule": start if start in list(InitializationRule) else centers(start),
        "fixed_centers": centers(options["fixed_centers"]),
        "stopping_rules": [rule(limit) for rule, limit in limits.items() if limit is not None],
        "group_size": None if sizes == (None, None) else sizes,
        "group_weight": None if weights == (None, None) else weights,
        "show_diagnostics": options["diagnostics"],
    }
