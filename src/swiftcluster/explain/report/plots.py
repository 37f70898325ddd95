"""The figure that `Clustering.plot` gives."""

import numpy as np
from matplotlib.figure import Figure

from swiftcluster.data.quantiles import members
from swiftcluster.explain.display import group_labels, heading
from swiftcluster.explain.findings import Findings
from swiftcluster.explain.report import charts, rows

_MOST_GROUPS, _MOST_COLUMNS, _MOST_GROUPS_WITH_FIGURES = 100, 20, 10


@charts.styled
def groups_figure(findings: Findings) -> Figure:
    summary, traits = findings.summary, findings.traits
    shown, places = min(len(summary.sizes), _MOST_GROUPS), summary.leading_columns(_MOST_COLUMNS)
    figure, (left, right) = charts.new_figure(12, 5, panels=(1, 2))
    if any(map(len, by_group := members(findings.group_ids, shown))):
        charts.draw_rows(left, rows.row_map(findings, by_group))
    contrasts, limit = traits.contrasts[:shown, places], charts.STRONGEST_CONTRAST
    mesh = right.imshow(contrasts.T, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    right.set_yticks(range(len(places)), [heading(summary.columns[place]) for place in places])
    if shown <= _MOST_GROUPS_WITH_FIGURES:
        right.set_xticks(
            range(shown), group_labels(summary.names, shown), rotation=20 * bool(summary.names)
        )
        for (group, line), contrast in np.ndenumerate(contrasts):
            words, ink = traits.figure(group, int(places[line])), charts.shade(contrast)[1]
            right.text(group, line, words, ha="center", va="center", color=ink, fontsize=9)
    right.set_xlabel("group")
    figure.colorbar(mesh, label="standard deviations from all rows", extend="both")
    return figure
