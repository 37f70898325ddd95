"""Writing frames in a format that can hold them."""

import contextlib
import os
import struct
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from swiftcluster.atomic import check_outputs, replacing
from swiftcluster.images.colors import OPAQUE
from swiftcluster.images.profiles import to_srgb


class Reel(NamedTuple):
    """One frame or more, with one palette."""

    frames: list[Image.Image]
    durations: list[float]  # Milliseconds.
    plays: int  # 0 is for ever.


class _Format(NamedTuple):
    suffixes: tuple[str, ...]
    options: dict[str, Any]
    longest_side: int = 2**31 - 1
    has_frames: bool = True
    has_alpha: bool = True
    has_profile: bool = True


_FORMATS = {
    "PNG": _Format((".png", ".apng"), {}),
    "GIF": _Format((".gif",), {"interlace": False}, 65535, has_profile=False),
    "WEBP": _Format((".webp",), {"lossless": True}, 16383),
    "TIFF": _Format((".tif", ".tiff"), {"compression": "tiff_adobe_deflate"}),
    "BMP": _Format((".bmp",), {}, has_frames=False, has_alpha=False, has_profile=False),
    "JPEG": _Format(
        (".jpg", ".jpeg"),
        {"quality": 95, "subsampling": 0},
        65500,
        has_frames=False,
        has_alpha=False,
    ),
}
_PNG_UNIT = 100_000


def format_named(path: str | os.PathLike[str]) -> str:
    for name, known in _FORMATS.items():
        if Path(path).suffix.lower() in known.suffixes:
            return name
    suffixes = ", ".join(known.suffixes[0] for known in _FORMATS.values())
    raise ValueError(f"cannot tell which format to write {path} in; end it with one of {suffixes}")


def check_names(outputs: Sequence[Path], inputs: Iterable[Path | None]) -> None:
    """Refuses, before any work is done, a name that cannot or must not be written."""
    for output in outputs:
        format_named(output)
    check_outputs(outputs, filter(None, inputs))


def write(reels: Sequence[Reel], outputs: Sequence[Path]) -> None:
    """Writes all of the files or none."""
    with contextlib.ExitStack() as drafts:
        for reel, output in zip(reels, outputs, strict=True):
            encode(reel, drafts.enter_context(replacing(output)), format_named(output), {})


def encode(reel: Reel, file: Any, name: str, overrides: dict[str, Any]) -> None:
    """`overrides` are options of Pillow's `save`."""
    known, frames = _FORMATS.get(name, _Format((), {})), reel.frames
    if lack := _lack(name, known, frames):
        remedy = "a .tif" if "sizes" in lack else "a .png"
        raise ValueError(f"a {name} file cannot hold {lack}; write {remedy} instead")
    info = frames[0].info
    options = known.options | {key: info[key] for key in ("dpi", "icc_profile") if key in info}
    if not known.has_profile and (profile := options.pop("icc_profile", None)):
        frames = [_without_profile(frame, profile) for frame in frames]
    if name == "PNG":
        options["pnginfo"] = _color_chunks(info)
    elif name == "JPEG" or (name != "GIF" and frames[0].has_transparency_data):
        mode = "RGBA" if known.has_alpha else "RGB"
        frames = [frame.convert("RGBA").convert(mode) for frame in frames]
    if len(frames) > 1:
        if name == "GIF" and frames[0].has_transparency_data:
            frames = [frames[0], *map(_marked_if_blank, frames[1:])]
        options |= {"save_all": True, "append_images": frames[1:]} | _timing(reel, name)
    frames[0].save(file, name, **options | overrides)


def _lack(name: str, known: _Format, frames: list[Image.Image]) -> str | None:
    """What the frames need and the format does not have."""
    if len(frames) > 1 and not known.has_frames:
        return f"{len(frames)} frames"
    if len({frame.size for frame in frames}) > 1 and name != "TIFF":
        return "pages of different sizes"
    if max(frames[0].size) > known.longest_side:
        return f"a side of more than {known.longest_side} pixels"
    if name == "GIF" and frames[0].mode != "P":
        return "more than 256 colours"
    if name == "GIF" and isinstance(frames[0].info.get("transparency"), bytes):
        return "partial transparency"
    if not known.has_alpha and frames[0].has_transparency_data:
        alpha = frames[0].convert("RGBA").getchannel("A")
        return None if alpha.getextrema()[0] == OPAQUE else "transparency"
    return None


def _without_profile(frame: Image.Image, profile: bytes) -> Image.Image:
    if frame.mode != "P":
        return to_srgb(frame, profile)
    entries = bytes(frame.getpalette() or ())
    strip = Image.frombytes("RGB", (len(entries) // 3, 1), entries)
    frame = frame.copy()
    frame.putpalette(to_srgb(strip, profile).tobytes())
    return frame


def _marked_if_blank(frame: Image.Image) -> Image.Image:
    """Pillow starts a GIF anew at a wholly transparent frame, unless that has its own palette."""
    if frame.getextrema() != (frame.info["transparency"],) * 2:
        return frame
    marked = frame.copy()
    marked.putpalette([255 - value for value in frame.getpalette() or ()])
    return marked


def _color_chunks(info: dict[Any, Any]) -> PngInfo:
    """Pillow reads these chunks, but writes them only when given them."""
    chunks = PngInfo()
    for chunk, key in ((b"gAMA", "gamma"), (b"cHRM", "chromaticity")):
        if key in info:
            values = [round(value * _PNG_UNIT) for value in np.ravel(info[key])]
            chunks.add(chunk, struct.pack(f">{len(values)}I", *values))
    if "srgb" in info:
        chunks.add(b"sRGB", bytes([info["srgb"]]))
    return chunks


def _timing(reel: Reel, name: str) -> dict[str, Any]:
    if name != "GIF":
        return {"duration": reel.durations, "loop": reel.plays}
    # A GIF counts in hundredths of a second. Rounding the running total keeps its pace.
    ends = 10 * np.rint(np.cumsum(reel.durations) / 10).astype(int)
    options: dict[str, Any] = {"duration": np.diff(ends, prepend=0).tolist()}
    if reel.plays != 1:
        options["loop"] = max(reel.plays - 1, 0)
    if reel.frames[0].has_transparency_data:  # No frame may show through the next.
        options |= {"disposal": 2, "optimize": False}
    return options
