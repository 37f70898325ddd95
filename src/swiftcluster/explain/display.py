"""A summary's tables, laid out once and written as text or HTML."""

import abc
import html
import importlib.util
import math
import textwrap
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from swiftcluster.data import options
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, printable, shortened

if TYPE_CHECKING:
    from swiftcluster.explain.summary import Summary

_LONGEST_NAME = 40


class Grid(NamedTuple):
    """A table of text. Without columns, it is a paragraph."""

    caption: str
    columns: list[list[str]]  # Each starts with its heading. The first labels the rows.
    worded: Collection[int] = ()  # The columns that hold words, and so are aligned to the left.


class Printed(abc.ABC):
    """A result that prints as text, and shows as tables in a notebook."""

    @abc.abstractmethod
    def grids(self) -> list[Grid]: ...

    def to_text(self, width: int = 100) -> str:
        return as_text(self.grids(), width)

    def to_html(self) -> str:
        return as_html(self.grids())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_html_(self) -> str:
        return self.to_html()


def group_labels(names: Sequence[str] | None, count: int) -> list[str]:
    """Each group's number, with its name if it has one."""
    if names is None:
        return [str(group) for group in range(count)]
    return [f"{group} {heading(name)}" for group, name in enumerate(names[:count])]


def heading(name: str) -> str:
    return printable(shortened(name, _LONGEST_NAME))


def brief(value: float, step: float = 0) -> str:
    """Three digits, or all of a whole part; and more if it takes them to show two of `step`.

    >>> brief(12345.678), brief(2.0), brief(0.012345), brief(99.96), brief(2008.14, 1.2)
    ('12,346', '2', '0.0123', '100', '2,008.1')
    """
    if math.isnan(value):
        return "-"
    if not 1e-5 <= abs(value) < 1e13:
        return f"{value:z.3g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    if step > 1e-9 * abs(value):
        decimals = max(decimals, min(1 - math.floor(math.log10(step)), 9))
    text = f"{value:,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def as_frame(table: dict[str, Any], library: str) -> Any:
    import narwhals as nw

    options.one_of(library, ("pandas", "polars", "pyarrow"), "library")
    if not importlib.util.find_spec(library):
        raise ModuleNotFoundError(
            f"{library} is not installed; install it, or name another library in to_frame()"
        )
    return nw.from_dict(table, backend=importlib.import_module(library)).to_native()


def tables(summary: "Summary", most_groups: int | None, most_columns: int | None) -> list[Grid]:
    groups, places = slice(most_groups), summary.leading_columns(most_columns)
    labels = group_labels(summary.names, len(summary.sizes[groups]))
    of_groups = [
        ["group", *labels],
        ["size", *(f"{size:,}" for size in summary.sizes[groups])],
        ["share", *map(percent, summary.shares[groups])],
        ["spread", *_numbers(summary.spreads[groups])],
        ["nearest", *(str(other) if other >= 0 else "-" for other in summary.nearest[groups])],
        ["distance", *_numbers(summary.nearest_distances[groups])],
    ]
    if summary.metric == "geographic":
        of_groups[-3][0], of_groups[-1][0] = "spread km", "distance km"
    if (summary.weights != summary.sizes).any():
        of_groups.insert(2, ["weight", *_numbers(summary.weights[groups])])
    of_columns = [["group", *labels, "overall", "deviation", "explained"]]
    for place in places:
        deviation = summary.deviations[place]
        figures = np.append(summary.means[groups, place], [summary.overall_means[place], deviation])
        explained = percent(summary.column_variance_explained[place])
        name = heading(summary.columns[place])
        of_columns.append([name, *_numbers(figures, deviation), explained])
    of_medians = [["group", *labels, "overall"]] + [
        [
            heading(summary.columns[place]),
            *map(brief, [*summary.medians[groups, place], summary.overall_medians[place]]),
        ]
        for place in places[summary.long_tailed[places]]
    ]
    worded = [0] * bool(summary.names)
    medians = Grid("Medians of the long-tailed columns.", of_medians, worded)
    return [
        Grid(_headline(summary, len(labels)), of_groups, worded),
        Grid(
            "Means, and the variance that the groups explain in each column."
            if len(places) == len(summary.columns)
            else f"Means of the {len(places)} columns, of {len(summary.columns):,}, "
            "that separate the groups most.",
            of_columns,
            worded,
        ),
        *[medians] * (len(of_medians) > 1),
    ]


def _headline(summary: "Summary", shown: int) -> str:
    rows, groups = int(summary.sizes.sum()), len(summary.sizes)
    text = f"{counted(rows, 'row')} in {counted(groups, 'group')}"
    if not math.isnan(summary.variance_explained):
        text += f", explaining {percent(summary.variance_explained)} of the variance"
    if summary.metric == "geographic":
        text += ". Distances are in kilometres"
    elif summary.metric == "cosine":
        text += ". Distances are between rows of length 1"
    elif summary.scale != "none":
        text += ". Distances are in standard deviations"
    return text + (f". The first {shown} groups:" if shown < groups else ".")


def percent(fraction: float) -> str:
    if math.isnan(fraction):
        return "-"
    return "<0.1%" if 1e-12 < fraction < 0.0005 else f"{fraction:.1%}"


def _numbers(values: Array, step: float = math.nan) -> list[str]:
    """In one format, fine enough to show three digits of `step`, or else of the largest value."""
    largest = float(np.abs(np.nan_to_num(values)).max(initial=0))
    step = step if step > 0 else largest or 1
    decimals = 2 - math.floor(math.log10(step))
    style = f"z,.{max(decimals, 0)}f"
    if decimals > 7 or largest >= 1e13:
        style = f".{min(15, 2 + max(0, int(math.log10((largest or step) / step))))}e"
    return ["-" if math.isnan(value) else format(value, style) for value in values]


def _cells_wide(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )


def _aligned(column: list[str], left: bool) -> list[str]:
    widths = list(map(_cells_wide, column))
    widest = max(widths)
    spaces = (" " * (widest - width) for width in widths)
    return [t + s if left else s + t for t, s in zip(column, spaces, strict=True)]


def _panels(grid: Grid, width: int) -> Iterator[list[str]]:
    """Lines of as many columns as fit, each time with the row labels."""
    labels, *others = (_aligned(c, place in grid.worded) for place, c in enumerate(grid.columns))
    lines = labels
    for column in others:
        if lines is not labels and _cells_wide(f"{lines[0]}  {column[0]}") > width:
            yield lines
            lines = labels
        lines = [f"{line}  {text}" for line, text in zip(lines, column, strict=True)]
    yield lines


def folded(line: str, width: int, indent: int = 0) -> str:
    return textwrap.fill(
        printable(line),
        max(width, 40),
        subsequent_indent=" " * indent,
        break_on_hyphens=False,
        break_long_words=False,
    )


def as_text(tables: Iterable[Grid], width: int) -> str:
    parts = []
    for grid in tables:
        panels = _panels(grid, width) if grid.columns else ()
        parts += [folded(grid.caption, width), *("\n".join(map(str.rstrip, p)) for p in panels)]
    return "\n\n".join(filter(None, parts))


def as_html(tables: Iterable[Grid]) -> str:
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_markup, tables))}</div>'


def _markup(grid: Grid) -> str:
    caption = f"<p>{html.escape(printable(grid.caption))}</p>" * bool(grid.caption)
    return caption + (html_table(grid) if grid.columns else "")


def html_table(grid: Grid) -> str:
    def cell(place: int, text: str, scope: str) -> str:
        tag, marks = ("th", f' scope="{scope}"') if scope else ("td", "")
        marks += ' class="words" style="text-align: left"' * (place in grid.worded)
        return f"<{tag}{marks}>{html.escape(text)}</{tag}>"

    head, *rows = zip(*grid.columns, strict=True)
    headings = "".join(cell(place, text, "col") for place, text in enumerate(head))
    body = "".join(
        f"<tr>{''.join(cell(at, text, '' if at else 'row') for at, text in enumerate(row))}</tr>"
        for row in rows
    )
    return (
        f'<table style="text-align: right"><thead><tr>{headings}</tr></thead>'
        f"<tbody>{body}</tbody></table>"
    )
