"""Blocks of rows in main memory, and the kernels that work on them."""
