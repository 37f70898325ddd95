"""Centres as values: k x m float64 arrays in row order, which are never changed in place."""

from swiftcluster.numeric import Array


def frozen(centers: Array) -> Array:
    """The centres, read-only. They are copied unless they already are, and own their memory."""
    if centers.flags.writeable or centers.base is not None:
        centers = centers.copy()
        centers.flags.writeable = False
    return centers


def same_centers(one: Array, other: Array | None) -> bool:
    """Whether they are equal. Centres that have moved mostly differ in the last value already."""
    if other is None or one.shape != other.shape or one.item(-1) != other.item(-1):
        return False
    return one is other or bool((one == other).all())
