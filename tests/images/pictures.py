"""Pictures that the tests build, and plain ways to read results."""

import struct

import numpy as np
from PIL import Image, ImageSequence


def photo(seed=0, height=48, width=64):
    """Smooth colour with grain."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(256, size=(4, 5, 3), dtype=np.uint8))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return (smooth + random.normal(0, 3, smooth.shape)).clip(0, 255).astype(np.uint8)


def logo(seed=0):
    """A disc with a soft edge, and random colours where alpha is 0."""
    rows, columns = np.mgrid[:48, :64]
    alpha = (40 * (22 - np.hypot(rows - 24, columns - 32))).clip(0, 255).astype(np.uint8)
    hidden = np.random.default_rng(seed).integers(256, size=(48, 64, 3), dtype=np.uint8)
    return np.dstack([np.where(alpha[..., None] > 0, photo(), hidden), alpha])


def rgb(image):
    return np.asarray(image.convert("RGBA"))[..., :3].astype(int)


def rgba(image):
    """Pixels, with black under alpha 0."""
    pixels = np.asarray(image.convert("RGBA")).astype(int)
    return pixels * (pixels[..., 3:] > 0)


def distinct(pixels):
    return np.unique(np.reshape(pixels, (-1, pixels.shape[-1])), axis=0)


def played(image):
    """Each frame's pixels, and each frame's duration."""
    frames = [(rgba(frame), frame.info["duration"]) for frame in ImageSequence.Iterator(image)]
    return np.array([pixels for pixels, _ in frames]), [duration for _, duration in frames]


def _profile(colors, connection, tags):
    table, data, start = b"", b"", 132 + 12 * len(tags)
    for name, tag in tags.items():
        table += name + struct.pack(">II", start + len(data), len(tag))
        data += tag + bytes(-len(tag) % 4)
    kind = b"prtr" if colors == b"CMYK" else b"mntr"
    header = struct.pack(">I4xI", start + len(data), 0x02100000) + kind + colors + connection
    header = (header + bytes(12) + b"acsp").ljust(68, b"\0") + _WHITE[8:]
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + data


def _xyz(*values):
    return b"XYZ " + struct.pack(">4x3i", *(round(65536 * value) for value in values))


_WHITE = _xyz(0.9642, 1, 0.8249)
_LINEAR = b"curv" + bytes(8)
# Under these two, a value of 128 is as light as 188 in sRGB.
LINEAR_GREY = _profile(b"GRAY", b"XYZ ", {b"wtpt": _WHITE, b"kTRC": _LINEAR})
LINEAR_RGB = _profile(
    b"RGB ",
    b"XYZ ",
    {
        b"wtpt": _WHITE,
        b"rXYZ": _xyz(0.4361, 0.2225, 0.0139),
        b"gXYZ": _xyz(0.3851, 0.7169, 0.0971),
        b"bXYZ": _xyz(0.1431, 0.0606, 0.7141),
    }
    | dict.fromkeys([b"rTRC", b"gTRC", b"bTRC"], _LINEAR),
)
# A press on which only black ink shows. Half of it prints the grey that is 119 in sRGB.
_LOOK_UP = b"mft1" + struct.pack(">4x3Bx9i", 4, 3, 2, *65536 * np.eye(3, dtype=int).ravel())
_LOOK_UP += bytes(range(256)) * 4 + bytes([255, 128, 128, 0, 128, 128] * 8) + bytes(range(256)) * 3
GREY_PRESS = _profile(b"CMYK", b"Lab ", {b"wtpt": _WHITE, b"A2B0": _LOOK_UP})
