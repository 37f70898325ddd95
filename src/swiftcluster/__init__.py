"""Fast, exact k-means.

Names load on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swiftcluster.choosing.choice import choose_number_of_groups as choose_number_of_groups
    from swiftcluster.clustering import Clustering as Clustering
    from swiftcluster.core.problem import InitializationRule as InitializationRule
    from swiftcluster.core.problem import Observer as Observer
    from swiftcluster.core.stopping import StopReason as StopReason
    from swiftcluster.core.stopping import StopRule as StopRule
    from swiftcluster.each.clusterings import Clusterings as Clusterings
    from swiftcluster.each.fitting import cluster_each as cluster_each
    from swiftcluster.images import palette as palette
    from swiftcluster.images import posterize as posterize
    from swiftcluster.loading import load as load
    from swiftcluster.model import ClusterModel as ClusterModel
    from swiftcluster.quantizers.quantizer import Quantizer as Quantizer
    from swiftcluster.quantizers.training import product_quantizer as product_quantizer
    from swiftcluster.quantizers.training import residual_quantizer as residual_quantizer
    from swiftcluster.randomness import SeededRandomNumberGenerator as SeededRandomNumberGenerator

__version__ = "0.1.0"

_HOMES = {
    "ClusterModel": "model",
    "Clustering": "clustering",
    "Clusterings": "each.clusterings",
    "InitializationRule": "core.problem",
    "Quantizer": "quantizers.quantizer",
    "Observer": "core.problem",
    "SeededRandomNumberGenerator": "randomness",
    "StopReason": "core.stopping",
    "StopRule": "core.stopping",
    "choose_number_of_groups": "choosing.choice",
    "cluster_each": "each.fitting",
    "load": "loading",
    "palette": "images",
    "posterize": "images",
    "product_quantizer": "quantizers.training",
    "residual_quantizer": "quantizers.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'swiftcluster' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"swiftcluster.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
