"""Kernels that propose better centres. Their rounding never reaches a result."""
