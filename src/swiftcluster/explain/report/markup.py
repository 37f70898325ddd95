"""The pieces of HTML that the report's sections share. Every text passes through `text`."""

import html
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from swiftcluster.explain.display import Grid, group_labels, html_table
from swiftcluster.explain.findings import Findings
from swiftcluster.explain.report import charts
from swiftcluster.wording import printable


class PageSection(NamedTuple):
    anchor: str
    title: str
    hint: str
    markup: str


def text(words: str) -> str:
    return html.escape(printable(words))


def tag(findings: Findings, group: int, nameless: str = "") -> str:
    """A group's colour, number and name. `nameless` precedes a number that stands alone."""
    label = group_labels(findings.summary.names, group + 1)[group]
    label = label if findings.summary.names else nameless + label
    return f'<span class="swatch" style="background:{charts.colour(group)}"></span>{text(label)}'


def bar(share: float, colour: str) -> str:
    return f'<div class="bar"><div style="width:{share:.1%};background:{colour}"></div></div>'


def table(
    findings: Findings, headings: Sequence[str], lines: Iterable[tuple[int, Sequence[str]]]
) -> str:
    """Each line is a group and its cells."""
    head = "".join(f'<th scope="col">{text(each)}</th>' for each in ["group", *headings])
    body = "".join(
        f'<tr><th scope="row">{tag(findings, group)}</th>'
        f"{''.join(f'<td>{text(cell)}</td>' for cell in cells)}</tr>\n"
        for group, cells in lines
    )
    return scrolling(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")


def grids(tables: Iterable[Grid]) -> str:
    return "".join(
        f"<p>{text(grid.caption)}</p>" * bool(grid.caption)
        + (scrolling(html_table(grid)) if grid.columns else "")
        for grid in tables
    )


def scrolling(markup: str) -> str:
    return f'<div class="scroll">{markup}</div>'


def bullets(lines: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{text(line)}</li>' for line in lines)}</ul>"
