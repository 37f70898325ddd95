"""Inner loops, written in Python and compiled to bare machine code by `machine`."""
