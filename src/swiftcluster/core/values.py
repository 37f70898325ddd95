"""The range of values that can be clustered."""

# Beyond this, sums of squared differences could overflow float64.
LARGEST_VALUE = 1e140


class UnusableValueError(ValueError):
    """A kernel met a value that is not finite, or too large. The caller knows how to name it."""
