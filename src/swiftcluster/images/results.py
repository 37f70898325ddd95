"""Painted frames as Pillow images."""

import os
from typing import Any

import numpy as np
from PIL import Image

from swiftcluster.images.colors import OPAQUE
from swiftcluster.images.reading import Picture
from swiftcluster.images.writing import Reel, encode, format_named
from swiftcluster.kernels.machine.language import Array


class Animation(Image.Image):
    """Frames in memory, with `seek`, `tell` and `n_frames` like an animated file's."""

    is_animated = True

    def __init__(self, reel: Reel) -> None:
        super().__init__()
        self._reel, self.n_frames = reel, len(reel.frames)
        self.seek(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Animation, (self._reel,)

    def seek(self, frame: int) -> None:
        if not 0 <= frame < self.n_frames:
            raise EOFError("no such frame")
        shown, self._position = self._reel.frames[frame], frame
        self.im, self._mode, self._size = shown.im, shown.mode, shown.size
        self.palette = shown.palette
        self.info = shown.info | {"duration": self._reel.durations[frame], "loop": self._reel.plays}

    def tell(self) -> int:
        return self._position

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        """Saves every frame with its timing, unless `save_all` is false."""
        if not params.pop("save_all", True):
            self.copy().save(fp, format, **params)
            return
        name = fp if isinstance(fp, str | os.PathLike) else getattr(fp, "name", "")
        encode(self._reel, fp, format.upper() if format else format_named(name), params)


def as_reel(painted: list[Array], entries: Array, picture: Picture) -> Reel:
    frames = [_as_frame(pixels, entries) for pixels in painted]
    for frame in frames:
        frame.info.update(picture.appearance.items())
    return Reel(frames, picture.durations, picture.plays)


def _as_frame(pixels: Array, entries: Array) -> Image.Image:
    alphas, size = entries[:, 3], pixels.shape[::-1]
    see_through = np.flatnonzero(alphas != OPAQUE)
    if pixels.dtype != np.uint8:
        mode, stored = ("RGBA", "RGBA") if len(see_through) else ("RGB", "RGBX")
        return Image.frombytes(mode, size, pixels.data, "raw", stored)
    frame = Image.frombytes("P", size, pixels.data)
    frame.putpalette(entries[:, :3].tobytes())
    if len(see_through):
        only_clear = alphas[see_through].tolist() == [0]
        frame.info["transparency"] = int(see_through[0]) if only_clear else alphas.tobytes()
    return frame
