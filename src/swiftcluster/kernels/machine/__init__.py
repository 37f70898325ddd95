"""Compiling, caching and running kernels. Nothing here knows about k-means."""
