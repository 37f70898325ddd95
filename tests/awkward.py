"""Generated data aimed at the error margins."""

import numpy as np
from hypothesis import strategies


def _near_ties(random, rows, columns):
    grid = random.integers(4, size=(rows, columns)).astype(np.float64)
    return grid + random.choice([0, 1e-15, 1e-9, 1e-6, 1e-3]) * random.standard_normal(grid.shape)


def _large_offsets(random, rows, columns):
    offsets = 10.0 ** random.integers(3, 13) * random.integers(-1, 2, (3, columns))
    return offsets[random.integers(3, size=rows)] + random.standard_normal((rows, columns))


def _outliers(random, rows, columns):
    data = random.standard_normal((rows, columns))
    data[random.integers(rows, size=6)] *= 10.0 ** random.integers(2, 36, (6, 1))
    return data


def _mixed_scales(random, rows, columns):
    return random.standard_normal((rows, columns)) * 10.0 ** random.integers(-8, 8, columns)


def _duplicates(random, rows, columns):
    return random.standard_normal((rows // 8 + 1, columns))[
        random.integers(rows // 8 + 1, size=rows)
    ]


def _heavy_tails(random, rows, columns):
    return random.standard_cauchy((rows, columns)) * 10.0 ** random.integers(-30, 30)


def _blobs(random, rows, columns):
    centers = 4 * random.standard_normal((12, columns))
    return centers[random.integers(12, size=rows)] + random.standard_normal((rows, columns))


KINDS = (_blobs, _near_ties, _large_offsets, _outliers, _mixed_scales, _duplicates, _heavy_tails)


@strategies.composite
def tables(draw, columns, rows=(40, 700)):
    """A matrix, and the generator that made it."""
    random = np.random.default_rng(draw(strategies.integers(0, 2**32)))
    kind, width = draw(strategies.sampled_from(KINDS)), draw(strategies.sampled_from(columns))
    return kind(random, int(random.integers(*rows)), width), random
