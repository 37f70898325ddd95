"""A summary's tables, laid out once and written as text or HTML."""

import html
import math
import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from swiftcluster.numeric import Array
from swiftcluster.wording import counted, printable, shortened

if TYPE_CHECKING:
    from swiftcluster.explain.summary import Summary

_LONGEST_NAME = 40


class _Grid(NamedTuple):
    caption: str
    columns: list[list[str]]  # Each starts with its heading. The first labels the rows.


def tables(summary: "Summary", most_groups: int | None, most_columns: int | None) -> list[_Grid]:
    groups, places = slice(most_groups), summary.leading_columns(most_columns)
    labels = [str(group) for group in range(len(summary.sizes))[groups]]
    of_groups = [
        ["group", *labels],
        ["size", *(f"{size:,}" for size in summary.sizes[groups])],
        ["share", *map(_percent, summary.shares[groups])],
        ["spread", *_numbers(summary.spreads[groups])],
        ["nearest", *(str(other) if other >= 0 else "-" for other in summary.nearest[groups])],
        ["distance", *_numbers(summary.nearest_distances[groups])],
    ]
    if (summary.weights != summary.sizes).any():
        of_groups.insert(2, ["weight", *_numbers(summary.weights[groups])])
    of_columns = [["group", *labels, "overall", "deviation", "explained"]]
    for place in places:
        deviation = summary.deviations[place]
        figures = np.append(summary.means[groups, place], [summary.overall_means[place], deviation])
        explained = _percent(summary.column_variance_explained[place])
        name = printable(shortened(summary.columns[place], _LONGEST_NAME))
        of_columns.append([name, *_numbers(figures, deviation), explained])
    return [
        _Grid(_headline(summary, len(labels)), of_groups),
        _Grid(
            "Means, and the variance that the groups explain in each column."
            if len(places) == len(summary.columns)
            else f"Means of the {len(places)} columns, of {len(summary.columns):,}, "
            "that separate the groups most.",
            of_columns,
        ),
    ]


def _headline(summary: "Summary", shown: int) -> str:
    rows, groups = int(summary.sizes.sum()), len(summary.sizes)
    text = f"{counted(rows, 'row')} in {counted(groups, 'group')}"
    if not math.isnan(summary.variance_explained):
        text += f", explaining {_percent(summary.variance_explained)} of the variance"
    if summary.metric == "cosine":
        text += ". Distances are between rows of length 1"
    elif summary.scale == "standard":
        text += ". Distances are in standard deviations"
    return text + (f". The first {shown} groups:" if shown < groups else ".")


def _percent(fraction: float) -> str:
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


def _aligned(column: list[str]) -> list[str]:
    widths = list(map(_cells_wide, column))
    widest = max(widths)
    return [" " * (widest - width) + text for text, width in zip(column, widths, strict=True)]


def _panels(columns: list[list[str]], width: int) -> Iterator[list[str]]:
    """Lines of as many columns as fit, each time with the row labels."""
    labels, *others = map(_aligned, columns)
    lines = labels
    for column in others:
        if lines is not labels and _cells_wide(f"{lines[0]}  {column[0]}") > width:
            yield lines
            lines = labels
        lines = [f"{line}  {text}" for line, text in zip(lines, column, strict=True)]
    yield lines


def as_text(tables: Iterable[_Grid], width: int) -> str:
    parts = []
    for caption, columns in tables:
        parts += [caption, *map("\n".join, _panels(columns, width))]
    return "\n\n".join(parts)


def as_html(tables: Iterable[_Grid]) -> str:
    parts = []
    for caption, columns in tables:
        head, *rows = zip(
            *([html.escape(text) for text in cells] for cells in columns), strict=True
        )
        headings = "".join(f'<th scope="col">{text}</th>' for text in head)
        body = "".join(
            f'<tr><th scope="row">{label}</th>{"".join(f"<td>{text}</td>" for text in cells)}</tr>'
            for label, *cells in rows
        )
        parts.append(
            f'<p>{html.escape(caption)}</p><table style="text-align: right">'
            f"<thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table>"
        )
    # The classes keep a notebook from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'
