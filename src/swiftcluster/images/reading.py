"""From a path, a Pillow image or an array to upright frames of 8-bit colour."""

import contextlib
import io
import os
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from swiftcluster.images.counting import Histogram
from swiftcluster.images.profiles import is_for, to_srgb
from swiftcluster.numeric import Array

MOST_PIXELS = 500_000_000  # Over all the frames of a picture.
# In other formats, further frames are layers, previews or depth maps. None is an image in memory.
_SEQUENCES = {"AVIF", "FLI", "GIF", "PNG", "TIFF", "WEBP", None}
# All that is carried over: how to show the pixels. So no place, date or name ever is.
_APPEARANCE = ("icc_profile", "gamma", "chromaticity", "srgb", "dpi")
_DAMAGE = (OSError, EOFError, SyntaxError, ValueError, IndexError, TypeError, struct.error)
_WHITE_IS_ZERO = 0  # A TIFF's photometric interpretation.


class Picture(NamedTuple):
    frames: list[Array]  # The number, in a census, of each pixel's colour.
    durations: list[float]  # Milliseconds.
    plays: int  # 0 is for ever.
    appearance: dict[str, Any]


def path_of(source: Any) -> Path | None:
    """The file that a picture comes from, if any."""
    if isinstance(source, Image.Image):
        source = getattr(source, "filename", None) or None
    return Path(os.fsdecode(source)) if isinstance(source, str | os.PathLike) else None


def read_picture(source: Any, histogram: Histogram) -> Picture:
    """Reads a picture, and counts its colours in `histogram`."""
    name = str(path_of(source) or "the picture")
    if isinstance(source, Image.Image):
        position = source.tell()
        picture = _read_frames(source, name, histogram)
        source.seek(position)
        return picture
    if isinstance(source, str | os.PathLike):
        with Path(source).open("rb") as file:
            with _decoding(name):
                image = _open(file if file.seekable() else io.BytesIO(file.read()))
            return _read_frames(image, name, histogram)
    return _read_frames(_from_array(source), name, histogram)


def _open(file: IO[bytes]) -> Image.Image:
    # `Image.open` refuses what some cameras produce, and its limit can be raised only for the whole
    # process, which a library must leave alone. The formats' own classes have no such limit.
    for camera_format in (JpegImageFile, PngImageFile, TiffImageFile):
        with contextlib.suppress(SyntaxError):
            file.seek(0)
            return camera_format(file)
    return Image.open(file)


@contextlib.contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise ValueError(f"{name} is not a picture in a format that can be read") from None
    except Image.DecompressionBombError as error:
        raise ValueError(f"{name} has too many pixels: {error}") from None
    except _DAMAGE as error:
        raise ValueError(f"{name} is damaged or cut short: {error}") from error


def _check_size(pixels: int, name: str) -> None:
    if not pixels:
        raise ValueError(f"{name} has no pixels")
    if pixels > MOST_PIXELS:
        raise ValueError(
            f"{name} has {pixels:,} pixels, over the limit of {MOST_PIXELS:,}; scale it down first"
        )


def _read_frames(image: Image.Image, name: str, histogram: Histogram) -> Picture:
    if image.format == "EPS":
        raise ValueError(f"{name} is a PostScript program; render it to a picture first")
    with _decoding(name):
        shown = _shown_frames(image)
    frames: list[Array] = []
    durations, pixels = [], 0
    for index in shown:
        with _decoding(name):
            if image.format in _SEQUENCES and index != image.tell():
                image.seek(index)
        to_come = 1 if image.format == "TIFF" else len(shown) - len(frames)  # Pages differ in size.
        _check_size(pixels + to_come * image.width * image.height, name)
        with _decoding(name):
            frame = _decoded(image)
            if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                frame = ImageOps.exif_transpose(frame)
        if not frames:
            appearance, plays = _appearance(image), _plays(image)
        frames.append(histogram.add_frame(_in_eight_bit_rgb(frame, name)))
        durations.append(image.info.get("duration", 0))
        pixels += frames[-1].size
    return Picture(frames, durations, plays, appearance)


def _shown_frames(image: Image.Image) -> Sequence[int]:
    """The numbers of the frames that a viewer shows."""
    count = getattr(image, "n_frames", 1) if image.format in _SEQUENCES else 1
    if count == 1:
        return [image.tell()]
    if isinstance(image, TiffImageFile):
        return [page for page in range(count) if not _is_thumbnail(image, page)] or [0]
    # An animated PNG may begin with a still, for viewers that cannot play it.
    return range(bool(image.info.get("default_image")), count)


def _is_thumbnail(image: TiffImageFile, page: int) -> bool:
    """Whether a page is marked as a smaller copy of another, by the new tag or the old one."""
    image.seek(page)
    tags, names = image.tag_v2, ExifTags.Base
    return bool(tags.get(names.NewSubfileType, 0) & 1) or tags.get(names.SubfileType) == 2


def _decoded(image: Image.Image) -> Image.Image:
    """The current frame, corrected where Pillow misreads samples of more than 8 bits."""
    if image.mode == "RGB" and "transparency" in image.info:
        return _with_transparent_color(image)
    image.load()
    if not isinstance(image, TiffImageFile) or not image.mode.startswith(("I;16", "F")):
        return image
    values = stored = np.asarray(image)
    if image.tag_v2.get(ExifTags.Base.BitsPerSample) == (12,):
        values = values << 4 | values >> 8
    if image.tag_v2.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO:
        values = (1 if image.mode == "F" else 65535) - values
    if values is stored:
        return image
    frame = Image.fromarray(values)
    frame.info = image.info
    return frame


def _with_transparent_color(image: Image.Image) -> Image.Image:
    """An RGB PNG whose transparent colour has become an alpha channel, if it has 16 bits.

    Pillow keeps the high byte of each sample, but leaves the transparent colour in 16 bits.
    """
    color, low = np.array(image.info["transparency"]), None
    if (
        isinstance(image, PngImageFile)
        and image.fp
        and not image.is_animated
        and [tile.args for tile in image.tile] == ["RGB;16B"]  # Not yet decoded.
    ):
        image.fp.seek(0)
        low = PngImageFile(image.fp)
        low.tile = [low.tile[0]._replace(args="RGB;16L")]  # The other byte of each sample.
        low.load()
    image.load()
    if low is None and color.max() < 256:
        return image
    visible = (np.asarray(image) != (color >> 8).astype(np.uint8)).any(axis=2)
    if low is not None:
        visible |= (np.asarray(low) != color.astype(np.uint8)).any(axis=2)
    frame = image.copy()
    del frame.info["transparency"]
    frame.putalpha(Image.fromarray(visible))
    return frame


def _appearance(image: Image.Image) -> dict[str, Any]:
    kept = {key: image.info[key] for key in _APPEARANCE if image.info.get(key) is not None}
    profile = kept.get("icc_profile")
    if profile is not None and (image.mode == "CMYK" or not is_for(profile, "RGB")):
        return {key: kept[key] for key in kept.keys() & {"dpi"}}
    return kept


def _plays(image: Image.Image) -> int:
    loop = image.info.get("loop")
    if loop is None:
        return 1
    return loop + 1 if loop and image.format == "GIF" else loop  # A GIF counts repeats.


def _in_eight_bit_rgb(frame: Image.Image, name: str) -> Image.Image:
    """The frame in a mode that Pillow converts to RGBA faithfully."""
    profile = frame.info.get("icc_profile") or b""
    if frame.mode.startswith(("I", "F")):  # Pillow would clip these at 255.
        values, hidden = np.asarray(frame), frame.info.get("transparency")
        frame = Image.fromarray(_as_bytes(values, 1 if frame.mode == "F" else 65535, name))
        if hidden is not None:
            frame.putalpha(Image.fromarray(values != hidden))
    elif frame.mode == "La":
        frame = frame.convert("LA")
    grey = frame.mode in ("L", "LA") and is_for(profile, "GRAY")
    if grey or (frame.mode == "CMYK" and is_for(profile, "CMYK")):
        return to_srgb(frame, profile)
    return frame.convert("RGB") if frame.mode in ("LAB", "HSV", "YCbCr") else frame


def _as_bytes(values: Array, white: int, name: str) -> Array:
    if values.dtype == np.uint8:
        return values
    low, high, slack = values.min(), values.max(), white / 510
    if not (low >= -slack and high < white + slack):
        raise ValueError(
            f"{name} has {values.dtype} values from {low} to {high}; scale them to run from "
            f"0 to {white}, or convert them to uint8"
        )
    scaled = np.multiply(values, 255 / white, dtype=np.float32)
    return np.rint(scaled, out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _from_array(source: Any) -> Image.Image:
    values = np.asarray(source)
    if values.dtype.kind not in "buif" or not values.ndim:
        raise TypeError(
            "a picture must be a path, a Pillow image or an array of numbers, "
            f"not {type(source).__name__}"
        )
    if values.ndim == 3 and values.shape[2] == 1:
        values = values[:, :, 0]
    if values.ndim != 2 and values.shape[2:] not in ((2,), (3,), (4,)):
        raise ValueError(
            f"the picture's shape is {values.shape}; give height x width, or height x width x "
            "channels with 1 to 4 channels"
        )
    _check_size(values.shape[0] * values.shape[1], "the picture")
    white = 1 if values.dtype.kind in "bf" else 65535 if values.dtype.char == "H" else 255
    return Image.fromarray(_as_bytes(values, white, "the picture"))
