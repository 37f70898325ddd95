"""The `posterize` and `palette` commands."""

import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

_COMMA_BETWEEN_COLORS = re.compile(r",(?![^(]*\))")  # Not those inside rgb(...).
_SWATCH = " " * 6


def _common_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument(
            "images",
            metavar="IMAGE...",
            nargs=-1,
            required=True,
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
        ),
        click.option(
            "-k",
            "--colors",
            type=click.IntRange(min=1),
            default=8,
            show_default=True,
            help="How many colours.",
        ),
        click.option(
            "--pin",
            "pinned",
            metavar="COLOR",
            multiple=True,
            callback=lambda _context, _option, lists: _split(lists),
            help="A colour that the palette must have, such as red or ff8000. May be repeated.",
        ),
        click.option(
            "--color-space",
            type=click.Choice(["rgb", "oklab"]),
            default="rgb",
            show_default=True,
            help="Where distances between colours are measured.",
        ),
        click.option(
            "--seed",
            "generator",
            type=click.IntRange(min=0),
            default=0,
            help="Of the random choices; by default 0.",
        ),
        click.option("--threads", type=click.IntRange(min=1), help="By default, every CPU."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def _split(lists: Iterable[str]) -> list[str]:
    return [color for listed in lists for color in _COMMA_BETWEEN_COLORS.split(listed)]


def _allow_large_pictures() -> None:
    """The command has the process to itself, so its own limit can replace Pillow's."""
    from PIL import Image

    from swiftcluster.images.reading import MOST_PIXELS

    Image.MAX_IMAGE_PIXELS = MOST_PIXELS


@click.command()
@_common_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    help="The file to write, or an existing folder for a PNG of each picture.",
)
@click.option("--dither", is_flag=True, help="Mix colours by Floyd-Steinberg dithering.")
@click.option(
    "--dither-strength",
    type=click.FloatRange(0, 1),
    help="Dither, passing on only this fraction of the error.",
)
@click.option(
    "--palette",
    "given",
    metavar="COLORS|IMAGE",
    help="Use these colours, with commas between them, or those of this picture.",
)
@click.option("--shared-palette", is_flag=True, help="Choose one palette for all the pictures.")
def posterize(
    images: tuple[Path, ...],
    output: Path,
    dither: bool,
    dither_strength: float | None,
    given: str | None,
    shared_palette: bool,
    **options: Any,
) -> None:
    """Redraw pictures in few colours."""
    from swiftcluster.images import operations, writing

    _allow_large_pictures()
    if len(images) > 1 and not output.is_dir():
        raise click.UsageError("for several pictures, -o must name a folder that exists")
    outputs = [output / f"{path.stem}.png" for path in images] if output.is_dir() else [output]
    # No colour's name or code has a suffix.
    picture = Path(given) if given and re.search(r"\.[A-Za-z]\w*$", given) else None
    writing.check_names(outputs, [*images, picture])
    if given is not None:
        options["palette"] = picture or _split([given])
    options["dither"] = dither if dither_strength is None else dither_strength
    jobs = [(images, outputs)] if shared_palette else zip(images, outputs, strict=True)
    for source, target in jobs:
        operations.posterize(source, output=target, **options)


@click.command()
@_common_options
@click.option("--json", "as_json", is_flag=True, help="Print a list of rgb, hex and share.")
def palette(images: tuple[Path, ...], as_json: bool, **options: Any) -> None:
    """List the main colours of pictures, with their shares."""
    from swiftcluster.images import operations

    _allow_large_pictures()
    entries = operations.palette(images, **options)
    if as_json:
        click.echo(json.dumps([entry._asdict() for entry in entries]))
        return
    if not entries:
        click.echo("The picture is wholly transparent.", err=True)
    for rgb, code, share in entries:
        # Where the output is not a terminal, click drops the colour and blanks remain.
        swatch = click.style(_SWATCH, bg=rgb)
        click.echo(f"{swatch}  {code}  {rgb[0]:3} {rgb[1]:3} {rgb[2]:3}  {share:6.1%}")
