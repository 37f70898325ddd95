"""The spaces in which distances between colours are measured."""

from typing import NamedTuple

import numpy as np

from swiftcluster.images.colors import OPAQUE
from swiftcluster.numeric import Array

COLOR_SPACES = ("rgb", "oklab")

# Björn Ottosson's definition of Oklab (2020), scaled so that white has lightness 255.
_TO_CONES = np.array(
    [
        [0.4122214708, 0.5363325363, 0.0514459929],
        [0.2119034982, 0.6806995451, 0.1073969566],
        [0.0883024619, 0.2817188376, 0.6299787005],
    ]
)
_TO_OKLAB = 255 * np.array(
    [
        [0.2104542553, 0.7936177850, -0.0040720468],
        [1.9779984951, -2.4285922050, 0.4505937099],
        [0.0259040371, 0.7827717662, -0.8086757660],
    ]
)
_LEVELS = np.arange(256) / 255
_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)


def _mixed(matrix: Array, values: Array) -> Array:
    """A product without BLAS, whose last bits may depend on its threads."""
    return np.einsum("ij,nj->ni", matrix, values)


def _oklab(rgb: Array) -> Array:
    return _mixed(_TO_OKLAB, np.cbrt(_mixed(_TO_CONES, _LIGHT[rgb])))


def _from_oklab(points: Array) -> Array:
    light = _mixed(np.linalg.inv(_TO_CONES), _mixed(np.linalg.inv(_TO_OKLAB), points) ** 3)
    return np.interp(light, _LIGHT, np.arange(256))


class Space(NamedTuple):
    """With alpha, a squared distance is the mean of those seen over black and over white.

    That is the distance over the grey halfway between, with alpha as a fourth coordinate.
    """

    name: str
    has_alpha: bool

    @property
    def _grey(self) -> Array:
        return np.array([127.5, 0, 0] if self.name == "oklab" else [127.5] * 3)

    def points(self, colors: Array) -> Array:
        points = _oklab(colors[:, :3]) if self.name == "oklab" else colors[:, :3]
        if self.has_alpha:
            cover = colors[:, 3:] / OPAQUE
            points = np.hstack([(points - self._grey) * cover, np.linalg.norm(self._grey) * cover])
        return np.ascontiguousarray(points, np.float32)

    def colors(self, points: Array) -> Array:
        """The nearest colours that can be stored. None is wholly transparent."""
        cover = np.ones((len(points), 1))
        if self.has_alpha:
            cover = np.clip(points[:, 3:] / np.linalg.norm(self._grey), 1 / OPAQUE, 1)
            points = points[:, :3] / cover + self._grey
        rgb = _from_oklab(points) if self.name == "oklab" else points
        return np.rint(np.hstack([rgb, OPAQUE * cover])).clip(0, 255).astype(np.uint8)
