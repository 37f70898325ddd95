"""Handing codebooks over to faiss."""

from typing import Any

import numpy as np

from swiftcluster.numeric import Array
from swiftcluster.quantizers.coder import Kind


def faiss_quantizer(kind: Kind, codebooks: Array) -> Any:
    """faiss's codebooks have a power of two of entries, so the last is repeated up to that."""
    try:
        import faiss
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "to_faiss needs faiss; install it with pip install faiss-cpu", name="faiss"
        ) from None

    count, groups, width = codebooks.shape
    bits = max(1, (groups - 1).bit_length())
    entries = codebooks.take(np.arange(1 << bits), 1, mode="clip").astype(np.float32).ravel()
    if kind == "product":
        product = faiss.ProductQuantizer(count * width, count, bits)
        faiss.copy_array_to_vector(entries, product.centroids)
        return product
    residual = faiss.ResidualQuantizer(width, count, bits)
    faiss.copy_array_to_vector(entries, residual.codebooks)
    residual.max_beam_size, residual.is_trained = 1, True
    residual.compute_codebook_tables()
    return residual
