"""Kernels that draw starting centres and samples."""
