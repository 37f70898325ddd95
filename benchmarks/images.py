"""Posterizing and palettes, beside libimagequant, Pillow and the pngquant command."""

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
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
PILLOW_PALETTE = """import sys
from PIL import Image
few = Image.open(sys.argv[1]).quantize(8, Image.Quantize.FASTOCTREE)
print(few.getpalette(), few.getcolors())"""

Tool = Callable[[Image.Image, int, bool], Image.Image]


def _pillow(method: Image.Quantize, image: Image.Image, colors: int, dither: bool) -> Image.Image:
    plain = image.quantize(colors, method)
    return image.quantize(palette=plain) if dither else plain  # Only a given palette is dithered.


TOOLS: dict[str, Tool] = {
    "swiftcluster": lambda image, colors, dither: posterize(
        image, colors, dither=dither, generator=0
    ),
    "libimagequant": lambda image, colors, dither: imagequant.quantize_pil_image(
        image, float(dither), colors
    ),
    "Pillow's median cut": partial(_pillow, Image.Quantize.MEDIANCUT),
    "Pillow's octree": partial(_pillow, Image.Quantize.FASTOCTREE),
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


def _scores(image: Image.Image, colors: int, dither: bool) -> list[list[float]]:
    """For each tool: seconds, PSNR, and a second measure of quality."""
    jobs = {name: partial(tool, image, colors, dither) for name, tool in TOOLS.items()}
    return [
        [seconds, psnr(image, result), psnr(image, result, 1.5) if dither else ssim(image, result)]
        for seconds, result in side_by_side(jobs, rounds=1).values()
    ]


def _library_rows(sets: dict[str, list[Image.Image]], dither: bool) -> Iterator[list[object]]:
    for title, images in sets.items():
        # Where a run is long, the middle size would add little for its time.
        for colors in SIZES[::2] if dither or images[0].width >= LARGE[1] else SIZES:
            scores = np.stack([_scores(image, colors, dither) for image in images], axis=1)
            seconds, decibels, other = scores.mean(axis=1).T
            gains = scores[0, :, 1] - scores[1:, :, 1]
            versus = [
                f"{times(theirs / seconds[0])}, {gain.mean():+.2f} dB"
                + f" (least {gain.min():+.2f})" * (len(images) > 1)
                for theirs, gain in zip(seconds[1:], gains, strict=True)
            ]
            others = " / ".join(f"{each:.{2 if dither else 3}f}" for each in other)
            yield [title, colors, duration(seconds[0]), f"{decibels[0]:.2f}", *versus, others]


def compare(sets: dict[str, list[Image.Image]], dither: bool) -> None:
    """Means over the pictures."""
    peers = [f"against {name}" for name in list(TOOLS)[1:]]
    other = "PSNR after a blur" if dither else "SSIM"
    print_table(
        "Posterizing, from Pillow image to Pillow image" + ", dithered" * dither,
        ["pictures", "colours", "time", "PSNR", *peers, f"{other} of the four"],
        _library_rows(sets, dither),
    )


def _measured(command: list[object], rounds: int) -> tuple[float, int]:
    """The least seconds, and the peak megabytes."""
    measured = [sys.executable, "-c", MEASURE, *map(str, command)]
    seconds, peak = min(
        tuple(map(float, subprocess.check_output(measured).split())) for _ in range(rounds)
    )
    return seconds, round(peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def _command_rows(title: str, image: Image.Image, scratch: str) -> Iterator[list[object]]:
    source, output = Path(scratch, "in.png"), Path(scratch, "out.png")
    image.save(source, compress_level=1)
    rounds = 5 if image.width < LARGE[0] // 2 else 1

    def row(job: str, peer: str, *both: tuple[object, ...]) -> list[object]:
        seconds, *figures = zip(*both, strict=True)
        pairs = [f"{ours} / {theirs}" for ours, theirs in [map(duration, seconds), *figures]]
        return [title, job, peer, times(seconds[1] / seconds[0]), *pairs, "", ""][:8]

    def posterized(*command: object) -> tuple[object, ...]:
        cost = _measured([*command, "-o", output, source], rounds)
        return *cost, round(output.stat().st_size / 1e3), f"{psnr(image, Image.open(output)):.2f}"

    for colors in SIZES[::2] if shutil.which("pngquant") else ():
        ours = posterized(*COMMAND, "posterize", "--seed=0", "--colors", colors)
        theirs = posterized("pngquant", "--nofs", "--force", colors)
        yield row(f"posterize, {colors}", "pngquant", ours, theirs)
    commands = [*COMMAND, "palette", source], [sys.executable, "-c", PILLOW_PALETTE, source]
    yield row("palette, 8", "Pillow's octree", *(_measured(each, rounds) for each in commands))


def compare_commands(pictures: dict[str, Image.Image]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            "Whole commands on a PNG file, without dithering: ours / theirs",
            ["picture", "job", "peer", "our speed", "time", "peak MB", "output kB", "PSNR"],
            (row for each in pictures.items() for row in _command_rows(*each, scratch)),
        )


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
    small = {"Kodak": [Image.open(path).convert("RGB") for path in kodak]} if kodak else {}
    small["scikit-image and scikit-learn"] = bundled
    small = {title: images[:2] if quick else images for title, images in small.items()}
    large = {} if quick else dict([large_photograph(folder)])
    compare(small | {title: [image] for title, image in large.items()}, dither=False)
    compare(dict([next(iter(small.items()))]), dither=True)
    compare_commands({"512 x 512": bundled[0]} | large)
