"""`load`: a saved model of any kind."""

import os
from typing import TYPE_CHECKING

from swiftcluster import model_file
from swiftcluster.clustering import Clustering
from swiftcluster.data import kinds, options
from swiftcluster.data.dataset import Census

if TYPE_CHECKING:
    from swiftcluster.quantizers.quantizer import Quantizer


def load(
    path: str | os.PathLike[str],
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    scratch: str | os.PathLike[str] | None = None,
) -> "Clustering | Quantizer":
    """Reads what `Clustering.save` or `Quantizer.save` wrote. No code in the file is ever run."""
    threads = None if threads is None else options.positive_count(threads, "threads")
    saved, room = model_file.read(path), kinds.Room(memory_limit, scratch)
    if isinstance(saved, model_file.SavedQuantizer):
        from swiftcluster.quantizers.coder import Coder
        from swiftcluster.quantizers.quantizer import Quantizer

        coder = Coder(saved.kind, saved.preparation, saved.stages, threads)
        return Quantizer(coder, saved.error, room)
    census = Census(None, saved.means, lambda: saved.figures)
    result = Clustering(saved.solution, census, saved.centers, saved.preparation, threads, room)
    return result if saved.names is None else result.named(saved.names)
