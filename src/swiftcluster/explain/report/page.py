"""The report's sections. Every text passes through `_text`, or through a chart."""

import html
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from swiftcluster.explain.findings import Findings
from swiftcluster.explain.report import charts, rows
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed, printable, shortened

_MOST_GROUPS = 100
_PROFILED_COLUMNS, _RANKED_COLUMNS, _TABLED_COLUMNS = 40, 20, 300
_SHOWN_COLUMNS, _OUTLIERS = 12, 15
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class _Section(NamedTuple):
    anchor: str
    title: str
    hint: str
    markup: str


def _text(text: str) -> str:
    return html.escape(printable(text))


def report_page(findings: Findings, labels: Sequence[str]) -> str:
    """A report gets passed around, so of the unclustered columns it shows only the `labels`."""
    summary, sections = findings.summary, list(_sections(findings, labels))
    files = listed([PurePath(source).name for source in findings.outline.sources], 3)
    title = _text(f"{counted(len(summary.sizes), 'group')} in {files}")
    lead = f"{counted(int(summary.sizes.sum()), 'row')} grouped"
    if not np.isnan(summary.variance_explained):
        lead += f"; the groups explain {summary.variance_explained:.1%} of the variance"
    style = resources.files(__package__).joinpath("style.css").read_text("utf-8")
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title><style>{style}</style></head><body><main>",
        f'<h1>{title}</h1><p class="lead">{lead}.</p><ul>',
        *(f"<li>{_text(line)}</li>" for line in findings.preface()),
        "</ul><nav>",
        *(f'<a href="#{each.anchor}">{each.title}</a>' for each in sections),
        "</nav>",
        *(
            f'<section id="{anchor}"><h2>{heading}</h2>'
            f'<p class="hint">{_text(hint)}</p>{markup}</section>'
            for anchor, heading, hint, markup in sections
        ),
        "</main></body></html>\n",
    ]
    return "\n".join(parts)


def _sections(findings: Findings, labels: Sequence[str]) -> Iterator[_Section]:
    summary, clustering = findings.summary, findings.clustering
    shown = min(len(summary.sizes), _MOST_GROUPS)
    by_group = rows.members(clustering.group_ids, shown)
    explained = np.nan_to_num(summary.column_variance_explained)
    ranked = np.argsort(-explained, kind="stable")
    yield _groups(findings, shown)
    yield _profiles(findings, shown, ranked)
    if any(map(len, by_group)):
        plane = rows.row_map(findings, by_group)
        yield _Section("map", "Map of the rows", plane.explanation, _figure(charts.rows(plane)))
    best = ranked[:_RANKED_COLUMNS]
    yield _Section(
        "columns",
        "Columns that separate best",
        "How much of each column's variance lies between the groups. At 100%, knowing a row's "
        "group tells its value.",
        _figure(charts.separation(explained[best], [summary.columns[place] for place in best])),
    )
    yield from _rows(findings, by_group, _columns_to_show(findings, ranked, labels))
    reason = str(clustering.stop_reason).replace("_", " ")
    yield _Section(
        "convergence",
        "Convergence",
        f"The run took {counted(clustering.iterations, 'iteration')}. "
        f"Reason for stopping: {reason}. A late drop is what the search for better groups gained; "
        "on a large table that search comes first, and the line is nearly flat.",
        _figure(charts.convergence([step.distance for step in clustering.history])),
    )
    if selection := findings.selection:
        chart = _figure(charts.choice(selection.scores, selection.best))
        yield _Section("choice", "Choice of the number of groups", selection.explanation, chart)


def _groups(findings: Findings, shown: int) -> _Section:
    summary = findings.summary
    lines = (
        (
            group,
            [
                f"{summary.sizes[group]:,}",
                f"{summary.shares[group]:.1%}",
                str(summary.nearest[group]) if summary.nearest[group] >= 0 else "-",
                findings.traits(group),
            ],
        )
        for group in range(shown)
    )
    hint = "Each group's size, and what sets it apart from the table as a whole."
    if shown < len(summary.sizes):
        hint += f" The report shows the first {shown} of the {len(summary.sizes):,} groups."
    table = _table(["rows", "share", "nearest group", "what sets it apart"], lines)
    return _Section(
        "groups", "Groups and sizes", hint, table + _figure(charts.sizes(summary.sizes[:shown]))
    )


def _profiles(findings: Findings, shown: int, ranked: Array) -> _Section:
    summary, places = findings.summary, np.sort(ranked[:_PROFILED_COLUMNS])
    names = [summary.columns[place] for place in places]
    chart = charts.profiles(
        findings.contrasts[:shown, places], summary.means[:shown, places], names
    )
    hint = (
        "Each group's mean. Red is above the overall mean and blue below it, by as many standard "
        "deviations as the scale shows."
    )
    if len(places) < len(ranked):
        hint += f" These are the {len(places)} columns, of {len(ranked):,}, that separate best."
    figures = (
        '<details><summary>All the figures</summary><div class="scroll tall">'
        f"{summary.to_html(shown, _TABLED_COLUMNS)}</div></details>"
    )
    return _Section("profiles", "Group profiles", hint, _figure(chart, wide=shown > 50) + figures)


def _rows(findings: Findings, by_group: list[Array], names: list[str]) -> Iterator[_Section]:
    outline, batches = findings.outline, findings.table.held
    groups, distances = findings.assignments(0, outline.count)
    starts = np.cumsum([0, *(clean.count for clean in batches)])

    def cell(name: str, row: int) -> str:
        at = int(np.searchsorted(starts, row, "right")) - 1
        return batches[at].cell(name, row - int(starts[at]))

    def listing(chosen: Iterable[int]) -> str:
        lines = (
            (
                int(groups[row]),
                [
                    outline.place(row).removeprefix("row "),
                    f"{distances[row]:,.0f}"
                    if 999 < distances[row] < 1e9
                    else f"{distances[row]:.3g}",
                    *(shortened(cell(name, row), 40) for name in names),
                ],
            )
            for row in chosen
        )
        return _table(["row", "distance", *(shortened(name, 32) for name in names)], lines)

    each = 3 if len(by_group) <= 12 else 1
    # A row with gaps only seems near, since its distance covers fewer columns.
    ranks = distances + rows.gaps(findings) * (2 * np.nanmax(distances) or 1)
    usual = (own for group, own in enumerate(by_group) if group not in findings.outlying)
    typical = [row for own in usual for row in own[rows.smallest(ranks[own], each)].tolist()]
    hint = (
        "The rows nearest to their group's centre, complete ones first. "
        "Rows count from 1, below the header."
    )
    yield _Section("typical", "Typical rows", hint, listing(typical))
    ranks = np.where(np.isin(groups, findings.outlying), -np.inf, -distances)
    far = rows.smallest(np.where(groups < 0, np.inf, ranks), _OUTLIERS)
    hint = "The rows farthest from their group's centre: unusual cases, or mistakes in the data."
    hint += " Those so far out that they got a group of their own come first." * bool(
        len(findings.outlying)
    )
    yield _Section("outlying", "Outlying rows", hint, listing(far[groups[far] >= 0].tolist()))


def _columns_to_show(findings: Findings, ranked: Array, labels: Sequence[str]) -> list[str]:
    """The labels, and the columns that separate best, in the file's order."""
    names = findings.table.first.batch.names
    origins = findings.clustering.predictor.preparation.schema.origins or ()
    known = set(names)
    best = [name for name in dict.fromkeys(origins[place] for place in ranked) if name in known]
    chosen = {*labels, *best[:_SHOWN_COLUMNS]}
    return [name for name in names if name in chosen]


def _table(headings: Sequence[str], lines: Iterable[tuple[int, Sequence[str]]]) -> str:
    head = "".join(f'<th scope="col">{_text(each)}</th>' for each in ["group", *headings])
    body = "".join(
        '<tr><th scope="row">'
        f'<span class="swatch" style="background:{charts.colour(group)}"></span>'
        f"{group}</th>{''.join(f'<td>{_text(cell)}</td>' for cell in cells)}</tr>\n"
        for group, cells in lines
    )
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll tall">{table}</div>'


def _figure(svg: str, wide: bool = False) -> str:
    return f'<figure class="wide">{svg}</figure>' if wide else f"<figure>{svg}</figure>"
