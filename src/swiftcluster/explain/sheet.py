"""The cells of a workbook's summary sheet: a line for each group."""

from typing import TYPE_CHECKING, Any

import numpy as np

from swiftcluster.formats.excel import ShownNumber
from swiftcluster.numeric import Array

if TYPE_CHECKING:
    from swiftcluster.explain.profile import Profile
    from swiftcluster.explain.stability import Stability
    from swiftcluster.explain.traits import Traits

_MOST_COLUMNS = 200


def group_columns(sizes: Array, names: tuple[str, ...] | None) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"group": list(range(len(sizes)))}
    columns |= {"name": list(names)} if names else {}
    return columns | {"rows": sizes.tolist(), "share": _shown(sizes / max(sizes.sum(), 1), "0.0%")}


def summary_columns(
    traits: "Traits", stability: "Stability | None" = None, profile: "Profile | None" = None
) -> dict[str, list[Any]]:
    summary = traits.summary
    columns = group_columns(summary.sizes, summary.names)
    columns["share"] = _shown(summary.shares, "0.0%")
    columns["what sets it apart"] = [traits.of(group) for group in range(len(summary.sizes))]
    if stability:
        columns["stability"], columns["verdict"] = _shown(stability.jaccard), stability.verdicts
    for place in summary.leading_columns(_MOST_COLUMNS):
        columns[f"mean {summary.columns[place]}"] = _shown(summary.means[:, place])
        if summary.long_tailed[place]:
            columns[f"median {summary.columns[place]}"] = _shown(summary.medians[:, place])
    if profile:
        for name, medians in profile.medians.items():
            columns[f"median {name}"] = _shown(medians)
            columns[f"share of all {name}"] = _shown(profile.shares_of_total[name], "0.0%")
        for name, by_group in profile.commonest.items():
            columns[f"commonest {name}"] = [own[0][0] if own else None for own in by_group]
    return columns


def _shown(values: Array, form: str | None = None) -> list[Any]:
    """Whole values in the cells, and a few digits on view."""
    largest = np.abs(np.nan_to_num(values)).max()
    form = form or ("#,##0" if largest >= 100 else "0.00" if largest >= 0.1 else "General")
    cells = [None if value != value else ShownNumber(repr(value)) for value in values.tolist()]
    for cell in filter(None, cells):
        cell.number, cell.form = float(cell), form
    return cells
