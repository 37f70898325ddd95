"""Writes a generated 50 x 50 picture of a flower as CSV, one RGB pixel a line."""

import sys
from pathlib import Path

import numpy as np

down, across = np.mgrid[-1:1:50j, -1:1:50j]
radius, angle = np.hypot(down, across), np.arctan2(down, across)
leaves = np.array([70, 110, 50]) * (1 + 0.4 * np.sin(5 * across + 3 * down))[..., None]
petals = np.array([235, 90, 150]) * (0.55 + 0.6 * radius)[..., None]
picture = np.where((radius < 0.65 + 0.12 * np.cos(7 * angle))[..., None], petals, leaves)
picture[radius < 0.16] = 240, 200, 60
picture += np.random.default_rng(0).normal(0, 8, picture.shape)

path = Path(sys.argv[1])
path.parent.mkdir(parents=True, exist_ok=True)
np.savetxt(path, picture.clip(0, 255).reshape(-1, 3), "%d", ", ")
