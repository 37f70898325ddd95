"""Options that `fit` and `predict` share."""

import functools
from collections.abc import Callable
from typing import Any

import click

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    text = _DELIMITER_NAMES.get(text.lower(), text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n' or text.isalnum():
        raise click.BadParameter("give one punctuation mark, or tab or space")
    return text


def _decimal(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text not in (None, ".", ",", "dot", "comma"):
        raise click.BadParameter("give . or ,")
    return {"dot": ".", "comma": ","}.get(text or "", text)


groups_only_option = click.option(
    "--groups-only", is_flag=True, help="Write no input column; to .npy, just the groups as int32."
)
_READING = [
    click.option("--delimiter", metavar="CHAR", callback=_delimiter, help="What separates fields."),
    click.option("--decimal", metavar=".|,", callback=_decimal, help="The decimal mark."),
    click.option("--encoding", metavar="NAME", help="Of text, where the guess is wrong."),
    click.option("--header/--no-header", default=None, help="Whether the first row has names."),
    click.option(
        "--skip-rows", type=click.IntRange(min=0), metavar="N", help="Rows above the table."
    ),
    click.option(
        "--sheet", metavar="NAME", help="Of a workbook, or an array in a file of several."
    ),
    click.option(
        "--threads", type=click.IntRange(min=1), metavar="N", help="By default, all CPUs."
    ),
    click.option(
        "--memory-limit",
        metavar="SIZE",
        help="Such as 2GB; by default half of all. Larger data is streamed.",
    ),
    click.option("--scratch", metavar="FOLDER", help="For what does not fit in memory."),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Hands the command a `ReadOptions` as `reading`, with Arrow ready for use."""

    @functools.wraps(command)
    def with_reading(**options: Any) -> None:
        from swiftcluster.cli.process import start_arrow

        start_arrow(options["threads"])
        from swiftcluster.formats.batch import ReadOptions

        reading = ReadOptions(*(options.pop(name) for name in ReadOptions._fields))
        command(reading=reading, **options)

    for option in reversed(_READING):
        option(with_reading)
    return with_reading
