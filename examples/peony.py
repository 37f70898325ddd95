"""Reduces a picture to eight colours, as the Swift package's peony example does.

Usage: python examples/peony.py FILE.csv, where each line is one pixel's red, green and blue.
"""

import sys

import numpy as np

from swiftcluster import ClusterModel, InitializationRule, StopRule

if len(sys.argv) != 2:
    sys.exit(__doc__)
pixels = np.loadtxt(sys.argv[1], delimiter=",")

model = ClusterModel(
    pixels,
    number_of_groups=8,
    initialization_rule=InitializationRule.AV,
    stopping_rules=[StopRule.distance_change(0.01), StopRule.iterations(15)],
    show_diagnostics=True,
)
group_ids, means = model.run()
posterized = means[group_ids]

error = np.square(pixels - posterized).sum(1).mean()
print(f"\nMean squared distance to the original: {error:.1f}")
for color, count in zip(means.round().astype(int), np.bincount(group_ids), strict=True):
    print(f"{count:6} pixels of {color}")
