"""What typed cells mean: numbers, categories, titles, totals, and columns that measure nothing."""

# By the bytes in a float: the relative error of a sum that should have been a constant.
ROUNDING = {4: 2 * 2.0**-23, 8: 32 * 2.0**-52}
