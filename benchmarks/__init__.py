"""Side-by-side timings of swiftcluster and its peers: `python -m benchmarks --help`."""

import os
import subprocess
import sys

# Peers get the instructions that we use. Left alone, faiss's OpenBLAS takes a CPU that is newer
# than itself for one with no AVX. This must come before NumPy is imported, so a child asks.
_ask = "from swiftcluster.compiler import target; print(target.TIER)"
_tier = subprocess.check_output([sys.executable, "-c", _ask], text=True).strip()
if _core := {"avx512": "SkylakeX", "avx2": "Haswell"}.get(_tier):
    os.environ["OPENBLAS_CORETYPE"] = _core
