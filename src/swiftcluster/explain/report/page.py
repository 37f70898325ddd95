"""The report's page: who the groups are first, then their rows, and the method last."""

import os
from collections.abc import Iterable, Iterator, Sequence
from importlib import resources
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.atomic import check_outputs, replacing, writing
from swiftcluster.data.quantiles import members
from swiftcluster.explain.display import brief, heading
from swiftcluster.explain.findings import Findings, unused_warning
from swiftcluster.explain.report import charts, groups, rows
from swiftcluster.explain.report.markup import (
    PageSection,
    bar,
    bullets,
    grids,
    scrolling,
    table,
    text,
)
from swiftcluster.explain.stability import Stability
from swiftcluster.numeric import Array
from swiftcluster.wording import counted, listed, shortened

if TYPE_CHECKING:
    from swiftcluster.clustering import Clustering

_MOST_GROUPS, _RANKED_COLUMNS = 100, 20
_SHOWN_COLUMNS, _OUTLIERS = 12, 10
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(
    path: str | os.PathLike[str],
    clustering: "Clustering",
    data: Any,
    stability: Stability | None,
    profile: Sequence[str],
    labels: Sequence[str],
) -> None:
    if stability is not None and len(getattr(stability, "jaccard", ())) != len(clustering.sizes):
        raise ValueError("stability must be what ClusterModel.stability gave for this result")
    findings = Findings.of_table(clustering, data)
    check_outputs([os.fspath(path)], [file.path for file in findings.table.files])
    if stability:  # The groups may have been named since.
        findings.stability = Stability(
            stability.jaccard, stability.repeats, stability.rows, clustering.names
        )
    findings.add_profile(profile)
    page = report_page(findings, [findings.table.first.batch.require(name) for name in labels])
    with replacing(path) as draft, writing(draft, path) as stream:
        stream.write(page.encode(errors="backslashreplace"))


def report_page(findings: Findings, labels: Sequence[str]) -> str:
    """A report gets passed around, so of the unclustered columns it shows only the `labels`."""
    summary, sections = findings.summary, list(_sections(findings, labels))
    files = listed([PurePath(file.name).name for file in findings.table.files], 3)
    title = counted(len(summary.sizes), "group")
    title = text(f"{title} in {files}" if files and not _is_new(findings) else title)
    used = listed([heading(name) for name in findings.choice.used], 6)
    lead = f"{counted(int(summary.sizes.sum()), 'row')}, grouped by {used}."
    if findings.stability:
        lead += f" {findings.stability.verdict}"
    if findings.selection and not findings.selection.clear:
        lead += " The rows do not fall into groups by themselves, so the borders are a choice."
    warnings = unused_warning(findings.choice)
    if _is_new(findings) and findings.prediction:
        warnings += findings.prediction.drift.notes
    style = resources.files(__package__).joinpath("style.css").read_text("utf-8")
    parts = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"<title>{title}</title><style>{style}</style></head><body><main><h1>{title}</h1>",
        *(f'<p class="warning">{text(line)}</p>' for line in warnings),
        f'<p class="lead">{text(lead)}</p><nav>',
        *(f'<a href="#{each.anchor}">{each.title}</a>' for each in sections),
        "</nav>",
        *(
            f'<section id="{anchor}"><h2>{name}</h2>'
            f'<p class="hint">{text(hint)}</p>{markup}</section>'
            for anchor, name, hint, markup in sections
        ),
        "</main></body></html>\n",
    ]
    return "\n".join(parts)


def _is_new(findings: Findings) -> bool:
    """Whether the table's rows fall into the groups otherwise than the fit's did."""
    prediction = findings.prediction
    return prediction is not None and bool((prediction.sizes != findings.summary.sizes).any())


def _sections(findings: Findings, labels: Sequence[str]) -> Iterator[PageSection]:
    summary = findings.summary
    shown = min(len(summary.sizes), _MOST_GROUPS)
    by_group = members(findings.group_ids, shown)
    ranked = np.argsort(-np.nan_to_num(summary.column_variance_explained), kind="stable")
    yield groups.cards(findings, shown)
    yield groups.profiles(findings, shown, ranked)
    if _is_new(findings) and findings.prediction:
        hint = "The shares and averages above are the fit's. All that follows is of this table."
        markup = grids(findings.prediction.drift.grids())
        yield PageSection("drift", "This table against the fit", hint, markup)
    yield from groups.stability(findings)
    yield from groups.rules(findings)
    if any(map(len, by_group)):
        plane = rows.row_map(findings, by_group)
        yield PageSection("map", "Map", plane.explanation, charts.as_markup(charts.rows(plane)))
    yield from _rows(findings, by_group, _columns_to_show(findings, ranked, labels))
    yield _method(findings, ranked[:_RANKED_COLUMNS])


def _method(findings: Findings, best: Array) -> PageSection:
    summary, clustering = findings.summary, findings.clustering
    hint = "The method is k-means, which puts each row with the nearest of the groups' centres."
    if not np.isnan(summary.variance_explained):
        hint += f" The groups explain {summary.variance_explained:.0%} of the variance."
    explained = np.nan_to_num(summary.column_variance_explained)
    lines = "".join(
        f'<tr><th scope="row">{text(heading(summary.columns[place]))}</th>'
        f"<td>{explained[place]:.0%}</td><td>{bar(explained[place], charts.BLUE)}</td></tr>"
        for place in best
    )
    reason = str(clustering.stop_reason).replace("_", " ")
    parts = [
        PageSection(
            "columns",
            "Columns that separate best",
            "How much of each column's variance lies between the groups. At 100%, knowing a row's "
            "group tells its value.",
            scrolling(f"<table>{lines}</table>"),
        ),
        PageSection(
            "convergence",
            "Convergence",
            f"The run took {counted(clustering.iterations, 'iteration')}. Reason for stopping: "
            f"{reason}. Where the search for good groups comes first, the line is nearly flat.",
            charts.as_markup(charts.convergence([step.distance for step in clustering.history])),
        ),
    ]
    if choice := findings.selection:
        markup = charts.as_markup(choice.plot()) + grids(choice.stability_grids())
        parts.insert(1, PageSection("choice", "The number of groups", choice.explanation, markup))
    markup = "".join(
        f'<h3 id="{anchor}">{name}</h3><p class="hint">{text(words)}</p>{markup}'
        for anchor, name, words, markup in parts
    )
    return PageSection("method", "Method", hint, bullets(findings.preface()) + markup)


def _rows(findings: Findings, by_group: list[Array], names: list[str]) -> Iterator[PageSection]:
    summary, outline, batches = findings.summary, findings.outline, findings.table.held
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
                    f"{distances[row]:.2f}" if summary.scale != "none" else brief(distances[row]),
                    *(shortened(cell(name, row), 40) for name in names),
                ],
            )
            for row in chosen
        )
        return table(findings, ["row", "distance", *(shortened(name, 32) for name in names)], lines)

    each = 3 if len(by_group) <= 12 else 1
    # A row with gaps only seems near, since its distance covers fewer columns.
    ranks = distances + rows.gaps(findings) * (2 * np.nanmax(distances) or 1)
    usual = (own for group, own in enumerate(by_group) if group not in findings.outlying)
    typical = [row for own in usual for row in own[rows.smallest(ranks[own], each)].tolist()]
    hint = (
        "The rows nearest to their group's centre, complete ones first. "
        "Rows count from 1, below any header."
    )
    yield PageSection("typical", "Typical rows", hint, listing(typical))
    ranks = np.where(np.isin(groups, findings.outlying), -np.inf, -distances)
    far = rows.smallest(np.where(groups < 0, np.inf, ranks), _OUTLIERS)
    hint = "The rows farthest from their group's centre: unusual cases, or mistakes in the data."
    hint += " Those so far out that they got a group of their own come first." * bool(
        len(findings.outlying)
    )
    yield PageSection("outlying", "Outlying rows", hint, listing(far[groups[far] >= 0].tolist()))


def _columns_to_show(findings: Findings, ranked: Array, labels: Sequence[str]) -> list[str]:
    """The labels, and the columns that separate best, in the file's order."""
    names = findings.table.first.batch.names
    origins = findings.clustering.predictor.preparation.schema.origins or ()
    known = set(names)
    best = [name for name in dict.fromkeys(origins[place] for place in ranked) if name in known]
    chosen = {*labels, *best[:_SHOWN_COLUMNS]}
    return [name for name in names if name in chosen]
