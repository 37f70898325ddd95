"""Painted frames as Pillow images."""

import contextlib
import os
from typing import Any

import numpy as np
from PIL import Image

from swiftcluster.images.colors import OPAQUE
from swiftcluster.images.reading import Picture
from swiftcluster.images.writing import Reel, encode, format_named
from swiftcluster.numeric import Array


class Poster(Image.Image):
    """Pillow's own `save` would drop a palette's transparency in some formats, and blur WebP."""

    def __init__(self, frame: Image.Image | None = None) -> None:
        super().__init__()
        if frame:
            self._show(frame)

    def _show(self, frame: Image.Image) -> None:
        self.im, self._mode, self._size = frame.im, frame.mode, frame.size
        self.palette, self.info = frame.palette, dict(frame.info)

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        """Saves as `posterize` does, or in any other format as Pillow does."""
        if name := _own_format(fp, format):
            encode(Reel([self.copy()], [0], 0), fp, name, params)
        else:
            super().save(fp, format, **params)


class Animation(Poster):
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
        self._show(self._reel.frames[frame])
        self._position = frame
        self.info |= {"duration": self._reel.durations[frame], "loop": self._reel.plays}

    def tell(self) -> int:
        return self._position

    def save(self, fp: Any, format: str | None = None, **params: Any) -> None:
        """Saves every frame with its timing, unless `save_all` is false."""
        if params.pop("save_all", True):
            encode(self._reel, fp, format.upper() if format else format_named(_name_of(fp)), params)
        else:
            super().save(fp, format, **params)


def _name_of(file: Any) -> str:
    return (
        os.fsdecode(file)
        if isinstance(file, str | bytes | os.PathLike)
        else str(getattr(file, "name", ""))
    )


def _own_format(file: Any, format: str | None) -> str | None:
    with contextlib.suppress(ValueError):
        return format_named(f"file.{format}" if format else _name_of(file))
    return None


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
