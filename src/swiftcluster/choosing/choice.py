"""`choose_number_of_groups`, and the rule by which it recommends one."""

import functools
import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from swiftcluster.choosing.scores import Score, Scorer
from swiftcluster.clustering import Clustering
from swiftcluster.core.problem import SILENT, Observer, Run
from swiftcluster.data.balance import LIMIT_OPTIONS
from swiftcluster.data.options import positive_count
from swiftcluster.diagnostics import Diagnostics
from swiftcluster.errors import Option, OptionError
from swiftcluster.model import ClusterModel, OpenModel, run_on
from swiftcluster.randomness import Randomness
from swiftcluster.solver import path
from swiftcluster.solver.lloyd import Descent
from swiftcluster.solver.solve import finished

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from swiftcluster.explain.display import Grid
    from swiftcluster.explain.stability import Stability

_NEARLY_BEST, _CLEARLY_HIGHER = 0.9, 1.25
_FEW_ROWS = 5.5


class Choice(NamedTuple):
    """A recommended number of groups, with the evidence. Printing it shows the table."""

    best: int
    clustering: Clustering
    scores: tuple[Score, ...]
    clear: bool
    """Whether the groups stand apart: better than in evenly spread rows, and with gaps between."""
    explanation: str
    stability: "dict[int, Stability] | None" = None
    """For each number of groups up to 10, if `repeats` asked for it and no groups are clear."""

    def stability_grids(self) -> "list[Grid]":
        from swiftcluster.explain.stability import grid_by_count

        return [grid_by_count(self.stability)] if self.stability else []

    def plot(self) -> "Figure":
        """A Matplotlib figure of each candidate's scores."""
        from swiftcluster.explain.report.charts import choice

        return choice(self.scores, self.best, self.stability)

    def __str__(self) -> str:
        lines = ["    k       inertia  explained   Cal.-Har.  Dav.-Bould. silhouette"]
        for groups, inertia, explained, ratio, overlap, silhouette in self.scores:
            lines.append(
                f"{groups:>5} {inertia:>13.6g} {explained:>10.1%} {ratio:>11.5g} {overlap:>12.3f} "
                f"{silhouette:>10.3f}{' *' if groups == self.best else ''}"
            )
        lines.append(self.explanation)
        if self.stability:
            from swiftcluster.explain.display import as_text

            lines += "", as_text(self.stability_grids(), 100)
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Choice: {self.explanation}>"


def choose_number_of_groups(
    data: Any,
    candidates: Iterable[int] = range(2, 21),
    *,
    generator: Randomness = None,
    observer: Observer | None = None,
    repeats: int = 0,
    **options: Any,
) -> Choice:
    """Clusters the data for each candidate, and recommends one.

    The silhouette errs towards too few groups. So it takes the candidate with the best silhouette,
    unless a larger one comes within a tenth of that with a Calinski-Harabasz score that is a
    quarter higher. Candidates above the number of distinct rows are left out.

    >>> choose_number_of_groups([1, 2, 3, 51, 52, 53, 91, 92, 93], range(2, 6), generator=0).best
    3

    Args:
        repeats: If no groups are clear, how many refits measure each candidate's stability.
        options: Those of `ClusterModel`, but for starting centres, limits and `checkpoint`.
    """
    wanted, repeats = _checked(candidates, options), positive_count(repeats, "repeats", 0)
    model = ClusterModel(data, wanted[0], **options)
    if observer is None:
        observer = Diagnostics() if model.show_diagnostics else SILENT
    return run_on(
        model, functools.partial(_choice, wanted, repeats, model.threads), generator, observer
    )


def _choice(
    wanted: list[int], repeats: int, threads: int | None, opened: OpenModel, run: Run
) -> Choice:
    source, observer, run = opened.source, run.observer, run._replace(observer=SILENT)
    wanted, found = [groups for groups in wanted if groups <= source.count + run.problem.fixed], []
    for descent in path.descents(source, wanted, run):
        observer.noted(f"{len(descent.centers)} groups: inertia {descent.inertia:.6g}")
        found.append(descent)
    scorer = Scorer(source, found[-1], run)
    scores = [scorer.score(descent) for descent in found]
    index, clear, explanation = _verdict(scores, found, scorer, run)
    clustering = opened.clustering(finished(found[index], path.with_groups(run, wanted[index])))
    observer.noted(explanation)
    stability = None
    if repeats and not clear:
        from swiftcluster.explain.refits import stability_by_count

        stability = stability_by_count(source, found, run, repeats, threads)
    return Choice(wanted[index], clustering, tuple(scores), clear, explanation, stability)


def _checked(candidates: Iterable[int], options: dict[str, Any]) -> list[int]:
    if not isinstance(candidates, Iterable):
        raise TypeError(
            f"candidates must be several numbers, such as range(2, 21), not {candidates!r}"
        )
    wanted = sorted({positive_count(groups, "a candidate") for groups in candidates})
    if not wanted:
        raise ValueError("there are no candidates; give some, such as range(2, 21)")
    if not isinstance(options.get("initialization_rule", ""), str):
        raise ValueError("starting centres settle the number of groups; name a rule instead")
    if limited := [name for name in LIMIT_OPTIONS if options.get(name) is not None]:
        raise OptionError(
            Option(limited[0]),
            " cannot be combined with choosing k, since the limits would decide the "
            "scores; choose k first, then fit with the limits",
        )
    if options.get("checkpoint") is not None:
        raise ValueError("a checkpoint holds one descent; choose k first, then fit with it")
    return wanted


def _verdict(
    scores: list[Score], found: list[Descent], scorer: Scorer, run: Run
) -> tuple[int, bool, str]:
    divided = [score for score in scores if score.groups > 1]
    if not divided:
        return 0, False, "One group was the only candidate."
    # Setting a few outliers apart scores nearly 1, and would hide any groups among the rest.
    true_splits = [s for s, d in zip(scores, found, strict=True) if _divides_the_bulk(d, scorer)]
    for among in [true_splits] * (0 < len(true_splits) < len(divided)) + [divided]:
        best, contenders = _best_of(among)
        even = scorer.without_groups(best.groups, run)
        evidence = (
            f"silhouette {best.silhouette:.2f}, where evenly spread rows would get {even:.2f}"
        )
        # The margin covers chance, which matters more the fewer the rows.
        if best.silhouette > even + 0.03 + 0.6 / math.sqrt(scorer.rows):
            index, text = scores.index(best), f"{best.groups} groups fit best ({evidence})"
            if best not in true_splits:
                return index, False, f"{text}, but they only set a few outlying rows apart."
            if not scorer.have_gaps(found[index]):
                return index, False, f"{text}, but they shade into one another with no gap between."
            edge = "; it is the largest candidate, so try more"
            return index, True, f"{text}{edge * bool(best is scores[-1] and best.inertia)}."
    fewest = scores[0] if scores[0].groups == 1 else contenders[0]
    advice = f"; {fewest.groups} are the fewest that divide it well" if fewest.groups > 1 else ""
    return scores.index(fewest), False, f"The data shows no clear groups ({evidence}){advice}."


def _divides_the_bulk(descent: Descent, scorer: Scorer) -> bool:
    rest = 1 - descent.tally.weights.max() / descent.tally.weight
    return bool(rest > min(max(0.01, _FEW_ROWS / scorer.rows), 0.05))


def _best_of(scores: list[Score]) -> tuple[Score, list[Score]]:
    """The best, and all whose silhouette comes near the highest."""
    highest = max(scores, key=lambda score: score.silhouette)
    bar = min(highest.silhouette, _NEARLY_BEST * highest.silhouette)
    contenders = [score for score in scores if score.silhouette >= bar]
    needed = _CLEARLY_HIGHER * highest.calinski_harabasz
    finer = [s for s in contenders if s.groups > highest.groups and s.calinski_harabasz > needed]
    return max(finer, default=highest, key=lambda score: score.calinski_harabasz), contenders
