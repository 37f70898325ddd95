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
from swiftcluster.data.names import group_names
from swiftcluster.data.options import as_codes
from swiftcluster.data.refit import table_columns
from swiftcluster.data.table import Table
from swiftcluster.errors import ForeignCheckpointError, Option, OptionError
from swiftcluster.explain.findings import Findings
from swiftcluster.formats.cleaning.columns import Wishes, columns_named

_MOST_GROUPS = 20
_REPEATS = 20  # For the stability of each candidate of -k auto.
_QUICK_REFIT = 5e6  # Rows x groups x columns.
_AS_GIVEN = (
    "balance",
    "missing",
    "threads",
    "memory_limit",
    "scratch",
    "client",
    "checkpoint",
)


def names_for(options: dict[str, Any]) -> tuple[str, ...] | None:
    names = [name for names in options["names"] for name in names]
    return group_names(names, options["groups"]) if options["names"] else None


def loaded_for(table: Table, options: dict[str, Any]) -> Loaded:
    batch = table.first.batch
    columns, exclude, categorical = (
        columns_named(batch, options[name]) for name in Wishes._fields[:3]
    )
    codes = as_codes([code for codes in options["missing_values"] for code in codes])
    ordered, by = options["ordered"], [batch.require(options["by"], "by")] if options["by"] else []
    if earlier := options.get("earlier"):
        schema = earlier.predictor.preparation.schema
        columns = columns or table_columns(schema) or []
        categorical = categorical or list(schema.categories or ())
        if schema.coding:
            ordered, codes = ordered or schema.coding.ordered, codes or schema.coding.missing_values
    wishes = Wishes(
        columns or None,
        exclude + by,
        categorical,
        options["weights"],
        ordered=ordered,
        missing_values=codes,
    )
    reading = options["missing"] == "ignore", options["threads"]
    loaded = load_table(table, wishes, *reading)
    if options["metric"] in (None, "geographic") and (used := with_both_coordinates(loaded)):
        left_out = {name: why for name, why in loaded.choice.left_out.items() if name not in used}
        loaded = load_table(table, wishes._replace(columns=used), *reading)
        loaded = loaded._replace(choice=loaded.choice._replace(left_out=left_out))
    for name in by:
        loaded.choice.left_out.pop(name, None)
    return loaded


def findings_for(loaded: Loaded, options: dict[str, Any], report: bool, progress: Progress) -> Any:
    """`Findings`, or with `--by` something that is written and told in the same way."""
    if options["by"]:
        from swiftcluster.cli.by_value import FindingsByValue

        return FindingsByValue(loaded, loaded.table.first.batch.require(options["by"]), options)
    settings = settings_for(loaded, options)
    if not options["earlier"]:  # Whether there are places is then settled.
        settings |= place_settings(loaded, options["metric"], options["scale"])
    try:
        clustering, selection = _cluster(loaded, options, settings, progress)
    except ForeignCheckpointError:
        if options["scale"] or options["earlier"] or _default_scale(loaded) != "auto":
            raise
        # A checkpoint of 0.1.0 goes on under the default that it began with.
        settings = settings_for(loaded, options | {"scale": "standard"})
        clustering, selection = _cluster(loaded, options, settings, progress)
    if options["names"]:
        clustering = clustering.named(options["names"])
    progress.show("Describing the groups")
    findings = Findings(loaded, clustering, selection, bool(options["scale"] or options["earlier"]))
    findings.add_profile(options["profile"])
    findings.tells_rules = options["rules"]
    if options["stability"] or (report and _is_quick_to_refit(clustering, options)):
        progress.show("Refitting on resampled rows")
        model = ClusterModel(loaded.rows, len(clustering.sizes), **settings)
        findings.stability = model.stability(clustering, generator=options["seed"])
    return findings


def _is_quick_to_refit(clustering: Clustering, options: dict[str, Any]) -> bool:
    """Whether a report has the groups' stability without being asked."""
    from swiftcluster.explain.refits import MOST_ROWS

    rows, groups = int(clustering.sizes.sum()), len(clustering.sizes)
    limited = clustering.prices is not None or options["max_seconds"] is not None
    work = min(rows, MOST_ROWS) * clustering.centers.size
    return 1 < groups <= _MOST_GROUPS and work <= _QUICK_REFIT and not limited


def _cluster(
    loaded: Loaded, options: dict[str, Any], settings: dict[str, Any], progress: Progress
) -> tuple[Clustering, Any]:
    """The clustering, and how its number of groups was chosen if that was automatic."""
    seed, observer = options["seed"], None if options["diagnostics"] else progress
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
            loaded.rows, candidates, generator=seed, observer=observer, repeats=_REPEATS, **settings
        )
        return selection.clustering, selection


def _default_scale(loaded: Loaded) -> str:
    """Named columns have units of their own; bare numbers are taken to share one."""
    first = loaded.table.first
    bare = not first.batch.named or set(loaded.choice.used) <= set(first.vector_names)
    return "none" if bare else "auto"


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
    scale, refinement = options["scale"] or _default_scale(loaded), options["refinement"]
    if earlier := options.get("earlier"):
        start, own = earlier, earlier.predictor.preparation.scale
        if (scale := options["scale"] or own) != own:
            cause = f" was fitted with --scale {own}, which a refit keeps; leave --scale out"
            raise OptionError(Option("initialization_rule"), cause)
    elif start not in list(InitializationRule):
        start = centers(start)
    return {
        **{name: options[name] for name in _AS_GIVEN},
        "metric": options["metric"] or "euclidean",
        "scale": scale,
        "refinement": refinement or ("auto" if earlier else "standard"),
        "initialization_rule": start,
        "fixed_centers": centers(options["fixed_centers"]),
        "stopping_rules": [rule(limit) for rule, limit in limits.items() if limit is not None],
        "group_size": None if sizes == (None, None) else sizes,
        "group_weight": None if weights == (None, None) else weights,
        "show_diagnostics": options["diagnostics"],
    }
