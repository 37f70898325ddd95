"""Posterizing pictures and finding their palettes."""

from swiftcluster.images.colors import PaletteEntry
from swiftcluster.images.operations import palette, posterize

__all__ = ["PaletteEntry", "palette", "posterize"]
