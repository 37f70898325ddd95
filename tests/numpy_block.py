"""A `Block` in plain NumPy. It shares no code with the package's own, so it proves the seam."""

import numpy as np

from swiftcluster.core.tally import Tally
from tests import oracle


class NumpyBlock:
    start, gaps, sparse, strategy = 0, None, False, "plain NumPy"

    def __init__(self, values, weights=None):
        self._values, self.weights = oracle.matrix(values), weights
        self.count, self.columns = self._values.shape
        self._weights = np.ones(self.count) if weights is None else weights
        self.forget_sums()

    def take(self, rows):
        return self._values[rows].copy()

    def assign(self, centers):
        return oracle.nearest(self._values, centers).astype(np.int32)

    def own_distances(self, centers):
        return oracle.squared_distances(self._values, centers).min(1)

    def tally(self, centers, afresh=False):
        labels = self.assign(centers)
        moved, self._counted = labels != self._counted, labels
        return self._tally(labels, len(centers), self.own_distances(centers), moved)

    def tally_of(self, labels, groups):
        return self._tally(labels, groups, np.square(self._values).sum(1), True)

    def _tally(self, labels, groups, squares, moved):
        weights, counts = self._weights, self._weights > 0
        sums = np.zeros((groups, self.columns))
        np.add.at(sums, labels, self._values * weights[:, None])
        each = weights, weights * squares, np.ones(self.count), counts, counts & moved
        return Tally(sums, np.array([np.bincount(labels, values, groups) for values in each]))

    def forget_sums(self):
        self._counted = -1

    def sample(self, centers, rates, seed):
        chances = rates[1]
        if centers is not None:
            chances = rates[0] * self.own_distances(centers) + rates[1 + self.assign(centers)]
        chances = np.minimum(chances * self._weights, 1)
        drawn = np.random.default_rng(seed).random(self.count) < chances
        return self._values[drawn], self._weights[drawn] / chances[drawn]

    def final_labels(self, centers, numbers):
        return numbers[self.assign(centers)]
