"""Side-by-side timings of swiftcluster and its peers: `python -m benchmarks --help`."""

import os

from swiftcluster.compiler import target

# Peers get the instructions that we use. Left alone, faiss's OpenBLAS takes a CPU that is newer
# than itself for one with no AVX. This must come before NumPy is imported.
if target.HAS_AVX2:
    os.environ["OPENBLAS_CORETYPE"] = "SkylakeX" if target.HAS_AVX512 else "Haswell"
