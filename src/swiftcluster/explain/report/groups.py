"""The report's first sections, which say in plain words who the groups are."""

from collections.abc import Iterator

import numpy as np

from swiftcluster.explain.display import brief, heading
from swiftcluster.explain.findings import Findings
from swiftcluster.explain.report import charts
from swiftcluster.explain.report.markup import (
    PageSection,
    bar,
    bullets,
    grids,
    scrolling,
    tag,
    text,
)
from swiftcluster.explain.traits import ORDINARY
from swiftcluster.numeric import Array
from swiftcluster.wording import counted

_PROFILED_COLUMNS, _TABLED_COLUMNS, _TOTALS_ON_A_CARD = 40, 300, 2
_MOST_GROUPS_WITH_RULES = 20


def cards(findings: Findings, shown: int) -> PageSection:
    hint = "Each group's share, and what sets it apart."
    if shown < (groups := len(findings.summary.sizes)):
        hint += f" The report shows the first {shown} of the {groups:,} groups."
    markup = "\n".join(_card(findings, group) for group in range(shown))
    return PageSection("groups", "The groups", hint, f'<div class="cards">{markup}</div>')


def _card(findings: Findings, group: int) -> str:
    summary, colour = findings.summary, charts.colour(group)
    title = summary.names[group] if summary.names else f"Group {group}"
    size = counted(int(summary.sizes[group]), "row") + f", group {group}" * bool(summary.names)
    badge = ""
    if findings.stability:
        verdict = findings.stability.verdicts[group]
        badge = f'<span class="badge {verdict.split()[0]}">{verdict}</span>'
    return (
        f'<article style="border-top-color:{colour}"><header><h3>{text(title)}</h3>{badge}</header>'
        f'<p><span class="share">{_share(summary.shares[group])}</span> {size}</p>'
        f"{bar(summary.shares[group], colour)}{bullets(_sentences(findings, group))}</article>"
    )


def _share(share: float) -> str:
    return f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{brief(round(100 * share, 2))}%"


def _sentences(findings: Findings, group: int) -> Iterator[str]:
    traits, summary, profile = findings.traits, findings.summary, findings.profile
    places, one_hot = traits.places(group), findings.rows.schema.one_hot
    if group in findings.outlying:
        yield "A few rows that lie far from all others."
    for place in places:
        words, overall = traits.words(group, place), traits.figure(-1, place)
        own = "" if one_hot[place] else f": typically {traits.figure(group, place)}"
        yield f"{words[0].upper()}{words[1:]}{own}, against {overall} overall."
    for words in traits.whereabouts(group):
        yield f"Lies {words}."
    if not places and not summary.globe:
        yield f"{ORDINARY.capitalize()}."
    totals = (
        summary.means * summary.weights[:, None]
    )  # Amounts with long tails are worth adding up.
    shares = {
        summary.columns[place]: totals[group, place] / totals[:, place].sum()
        for place in np.flatnonzero(summary.long_tailed & (totals > 0).all(0))
    }
    if len(shares) <= _TOTALS_ON_A_CARD and shares and not findings.outline.rows_with_gaps:
        parts = [f"{_share(share)} of all {heading(name)}" for name, share in shares.items()]
        yield f"Accounts for {' and '.join(parts)}."
    for name, by_group in list(profile.commonest.items())[:_TOTALS_ON_A_CARD] if profile else ():
        for category, share in by_group[group][:1]:
            yield f"Commonest {heading(name)}: {heading(category)} ({share:.0%})."


def profiles(findings: Findings, shown: int, ranked: Array) -> PageSection:
    summary, traits = findings.summary, findings.traits

    def cell(group: int, place: int) -> str:
        background, ink = charts.shade(traits.contrasts[group, place])
        figure = text(traits.figure(group, place))
        return f'<td style="background:{background};color:{ink}">{figure}</td>'

    upright = ' class="upright"' * bool(summary.names)
    places = np.sort(ranked[:_PROFILED_COLUMNS]).tolist()
    head = "".join(
        f'<th scope="col"><span{upright}>{tag(findings, group)}</span></th>'
        for group in range(shown)
    )
    body = "".join(
        f'<tr><th scope="row">{text(heading(summary.columns[place]))}'
        f"{'*' * bool(summary.long_tailed[place])}</th>"
        f"{''.join(cell(group, place) for group in range(shown))}"
        f"<td>{text(traits.figure(-1, place))}</td></tr>\n"
        for place in places
    )
    hint = "Each group's average. Red is above that of all rows, and blue below it."
    if summary.long_tailed[places].any():
        hint += " A star marks a median, given where a few large values would sway the average."
    if len(places) < len(ranked):
        hint += f" These are the {len(places)} columns, of {len(ranked):,}, that separate best."
    markup = scrolling(
        f'<table class="heat"><thead><tr><td></td>{head}<th scope="col">all</th></tr></thead>'
        f"<tbody>{body}</tbody></table>"
    )
    if findings.profile:
        markup += f"<h3>Other columns</h3>{grids(findings.profile.column_grids())}"
    figures = scrolling(summary.to_html(shown, _TABLED_COLUMNS))
    markup += f"<details><summary>All the figures</summary>{figures}</details>"
    return PageSection("profiles", "Side by side", hint, markup)


def stability(findings: Findings) -> Iterator[PageSection]:
    if found := findings.stability:
        hint = (
            f"The groups were found afresh {counted(found.repeats, 'time')}, each time on rows "
            "drawn at random. An overlap of 1 means that a group always came back whole; from "
            "0.85 it counts as stable, and below 0.75 as doubtful."
        )
        table, verdict = found.grids()
        yield PageSection(
            "stability", "Can they be trusted?", hint, grids([verdict, table._replace(caption="")])
        )


def rules(findings: Findings) -> Iterator[PageSection]:
    if not 1 < len(findings.summary.sizes) <= _MOST_GROUPS_WITH_RULES:
        return
    found, parts = findings.rules, []
    for group in sorted({rule.group for rule in found}):
        items = "".join(
            f"<li>{text(rule.words or rule.text)} <small>right for {rule.precision:.0%} of "
            f"{counted(rule.rows, 'row')}</small></li>"
            for rule in found
            if rule.group == group
        )
        parts.append(f"<div><h3>{tag(findings, group, 'Group ')}</h3><ul>{items}</ul></div>")
    hint = f"A row that meets a rule most likely belongs to that group. {found.grids()[0].caption}"
    yield PageSection("rules", "Rules of thumb", hint, f'<div class="rules">{"".join(parts)}</div>')
