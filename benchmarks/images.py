"""Posterizing, beside libimagequant, Pillow and the pngquant command."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import imagequant
import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data
from skimage.metrics import structural_similarity
from sklearn.datasets import load_sample_images

from benchmarks.timing import duration, print_table, side_by_side, times
from swiftcluster import posterize

SIZES = (8, 64, 256)
LARGE = (6000, 4000)
COMMAND = [sys.executable, "-m", "swiftcluster"]
# A child starts with its parent's peak memory, so a small process in between measures it.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""

Tool = Callable[[Image.Image, int, bool], Image.Image]


def _pillow(image: Image.Image, colors: int, dither: bool) -> Image.Image:
    plain = image.quantize(colors)
    return image.quantize(palette=plain) if dither else plain  # Only a given palette is dithered.


TOOLS: dict[str, Tool] = {
    "swiftcluster": lambda image, colors, dither: posterize(
        image, colors, dither=dither, generator=0
    ),
    "libimagequant": lambda image, colors, dither: imagequant.quantize_pil_image(
        image, float(dither), colors
    ),
    "Pillow": _pillow,
}


def psnr(original: Image.Image, result: Image.Image, blur: float = 0) -> float:
    """With `blur`, in pixels, it is the error that remains when the eye mixes dithered dots."""
    squares = []
    for one, other in zip(original.split(), result.convert("RGB").split(), strict=True):
        error = np.subtract(one, other, dtype=np.float32)
        squares.append(np.square(gaussian_filter(error, blur)).mean(dtype=np.float64))
    return float(10 * np.log10(255**2 / np.mean(squares)))


def ssim(original: Image.Image, result: Image.Image) -> float:
    """Of a large picture, on its central megapixel."""
    left, top = (max(0, side // 2 - 500) for side in original.size)
    box = left, top, original.width - left, original.height - top
    pair = (np.asarray(image.crop(box).convert("RGB")) for image in (original, result))
    return float(structural_similarity(*pair, channel_axis=2))


def _scores(image: Image.Image, colors: int, dither: bool, rounds: int) -> list[list[float]]:
    """For each tool: seconds, PSNR, and a second measure of quality."""
    jobs = {name: partial(tool, image, colors, dither) for name, tool in TOOLS.items()}
    return [
        [seconds, psnr(image, result), psnr(image, result, 1.5) if dither else ssim(image, result)]
        for seconds, result in side_by_side(jobs, rounds=rounds).values()
    ]


def _library_rows(images: list[Image.Image], dither: bool, rounds: int) -> Iterator[list[object]]:
    for colors in SIZES:
        scores = np.stack([_scores(image, colors, dither, rounds) for image in images], axis=1)
        for name, theirs in zip(TOOLS, scores, strict=True):
            seconds, decibels, other = theirs.mean(axis=0)
            gains = scores[0, :, 1] - theirs[:, 1]
            versus = [
                times(seconds / scores[0, :, 0].mean()),
                f"{gains.mean():+.2f} ({gains.min():+.2f} to {gains.max():+.2f})",
            ]
            quality = f"{decibels:.2f}", f"{other:.{2 if dither else 4}f}"
            shown = ["", ""] if name == "swiftcluster" else versus
            yield [colors, name, duration(seconds), *quality, *shown]


def compare(title: str, images: list[Image.Image], dither: bool, rounds: int) -> None:
    """Means over the pictures, from Pillow image to Pillow image."""
    other = "PSNR after a blur" if dither else "SSIM"
    print_table(
        title + (", dithered" if dither else ""),
        ["colours", "tool", "time", "PSNR", other, "our speed", "our gain, dB (least to most)"],
        _library_rows(images, dither, rounds),
    )


def _command_rows(image: Image.Image, sizes: tuple[int, ...]) -> Iterator[list[object]]:
    unit = 1 if sys.platform == "darwin" else 1024
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in.png"), Path(scratch, "out.png")
        image.save(source, compress_level=1)
        for colors in map(str, sizes):
            commands = {"swiftcluster": [*COMMAND, "posterize", "--seed=0", "--colors", colors]}
            if shutil.which("pngquant"):
                commands["pngquant"] = ["pngquant", "--nofs", "--force", colors]
            for name, command in commands.items():
                measured = [sys.executable, "-c", MEASURE, *command, "-o", output, source]
                seconds, peak = map(float, subprocess.check_output(measured).split())
                memory, size = round(peak * unit / 1e6), round(output.stat().st_size / 1e3)
                decibels = psnr(image, Image.open(output))
                yield [colors, name, duration(seconds), memory, size, f"{decibels:.2f}"]


def compare_commands(title: str, image: Image.Image, sizes: tuple[int, ...]) -> None:
    """From PNG file to PNG file, without dithering, in a new process."""
    header = ["colours", "command", "time", "peak MB", "output kB", "PSNR"]
    print_table(f"The whole command: {title}", header, _command_rows(image, sizes))


def bundled_photographs() -> list[Image.Image]:
    """Those that ship with scikit-image and scikit-learn. Nothing is tuned on them."""
    names = ("astronaut", "chelsea", "coffee", "hubble_deep_field", "rocket")
    arrays = [getattr(data, name)() for name in names]
    arrays += [data.stereo_motorcycle()[0], *load_sample_images().images]
    return [Image.fromarray(array) for array in arrays]


def large_photograph(folder: Path | None) -> tuple[str, Image.Image]:
    """A JPEG of 24 megapixels under `folder`, or else a small photograph enlarged, with grain."""
    for path in sorted(folder.rglob("*.jpg")) if folder else []:
        with Image.open(path) as image:
            if image.width * image.height >= LARGE[0] * LARGE[1]:
                return f"{image.width} x {image.height} photograph", image.convert("RGB")
    pixels = np.asarray(Image.fromarray(data.astronaut()).resize(LARGE, Image.Resampling.LANCZOS))
    grain = np.random.default_rng(0).integers(-3, 4, pixels.shape, dtype=np.int16)
    enlarged = Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8))
    return "24 megapixels, enlarged with grain", enlarged


def run(folder: Path | None, quick: bool) -> None:
    bundled = bundled_photographs()
    kodak = sorted(folder.rglob("kodim*.png")) if folder else []
    sets = {"Kodak photographs": [Image.open(path).convert("RGB") for path in kodak]}
    sets["Photographs from scikit-image and scikit-learn"] = bundled
    for title, images in sets.items():
        for dither in (False, True) if images else ():
            compare(title, images[:2] if quick else images, dither, rounds=1 if quick else 2)
    compare_commands("512 x 512 photograph", bundled[0], SIZES[-1:])
    if not quick:
        title, large = large_photograph(folder)
        compare(title, [large], dither=False, rounds=1)
        compare_commands(title, large, SIZES)
