"""The SIMD language of the kernels: compiling, loading and running it. It knows no k-means."""
