"""From the options of `fit` to a run of the library."""

import contextlib
import re
import sys
from typing import Any

import swiftcluster
from swiftcluster import Clustering, ClusterModel, InitializationRule, StopRule
from swiftcluster.cli.progress import Progress
from swiftcluster.tables.features import Features, centers_from

_MOST_GROUPS = 20
_AS_GIVEN = (
    "scale",
    "metric",
    "missing",
    "refinement",
    "threads",
    "memory_limit",
    "scratch",
    "client",
    "checkpoint",
)
# The library's messages name its own options. A name in quotes is the user's, and stays.
_FLAGS = {
    "group_size": "--min-size or --max-size",
    "fixed_centers": "--fixed-centers",
    "initialization_rule": "--init",
    'metric="cosine"': "--metric cosine",
    'missing="ignore"': "--missing ignore",
}
_OPTION = re.compile(f"(?<![\\w'])(?:{'|'.join(_FLAGS)})(?![\\w'])")


def cluster(
    features: Features, categorical: list[str], options: dict[str, Any], progress: Progress
) -> tuple[Clustering, Any]:
    """The clustering, and how its number of groups was chosen if that was automatic."""
    settings, seed = _settings(features, categorical, options), options["seed"]
    observer = None if options["diagnostics"] else progress
    try:
        with contextlib.redirect_stdout(sys.stderr):
            if options["groups"]:
                model = ClusterModel(features.data, options["groups"], **settings)
                return model.run(seed, observer=observer), None
            fewest = max(2, _count(settings["fixed_centers"]))
            candidates = range(fewest, max(fewest, options["max_groups"] or _MOST_GROUPS) + 1)
            selection = swiftcluster.choose_number_of_groups(
                features.data, candidates, generator=seed, observer=observer, **settings
            )
            return selection.clustering, selection
    except ValueError as error:
        raise ValueError(_OPTION.sub(lambda name: _FLAGS[name[0]], str(error))) from None


def _count(centers: Any) -> int:
    if centers is None:
        return 0
    return len(next(iter(centers.values())) if isinstance(centers, dict) else centers)


def _settings(
    features: Features, categorical: list[str], options: dict[str, Any]
) -> dict[str, Any]:
    def centers(path: str | None) -> Any:
        return None if path is None else centers_from(path, features, categorical)

    limits = {
        StopRule.iterations: options["max_iterations"],
        StopRule.distance_change: options["min_change"],
        StopRule.run_time: options["max_seconds"],
    }
    sizes, start = (options["min_size"], options["max_size"]), options["init"]
    return {
        **{name: options[name] for name in _AS_GIVEN},
        **({"categorical": categorical} if categorical else {"column_names": features.names}),
        "initialization_rule": start if start in list(InitializationRule) else centers(start),
        "fixed_centers": centers(options["fixed_centers"]),
        "stopping_rules": [rule(limit) for rule, limit in limits.items() if limit is not None],
        "group_size": None if sizes == (None, None) else sizes,
        "weights": features.weights,
        "show_diagnostics": options["diagnostics"],
    }
