"""The progress table that `show_diagnostics` prints."""

from swiftcluster.core.problem import Iteration, Observer
from swiftcluster.core.stopping import StopReason

_EXPLANATIONS = {
    StopReason.CONVERGED: "no row changed group",
    StopReason.NEGLIGIBLE_CHANGE: "the default convergence test was met",
    StopReason.DISTANCE_CHANGE: "the change in distance fell below its limit",
    StopReason.CENTER_SHIFT: "the centres moved less than their limit",
    StopReason.ITERATIONS: "the maximum number of iterations was reached",
    StopReason.RUN_TIME: "the run time was used up",
}


class Diagnostics(Observer):
    def __init__(self) -> None:
        self._notes: set[str] = set()
        self._rows = 0

    def started(self, rows: int, groups: int) -> None:
        print(f"Clustering {rows} observations into {groups} groups.", flush=True)

    def noted(self, note: str) -> None:
        if note not in self._notes:
            print(note, flush=True)
        self._notes.add(note)

    def iterated(self, number: int, iteration: Iteration, change: float | None) -> None:
        if not self._rows:
            print(f"{'Iter.':>5} {'Dist.':>16} {'%Cng.':>10} {'Time':>10}")
        self._rows = max(self._rows + 1, number)  # A second descent goes on counting.
        distance, seconds = iteration
        shown = f"{distance:.4f}" if 1 <= distance < 1e11 else f"{distance:.6g}"
        percent = "-" if change is None else f"{100 * change:.4f}"
        print(f"{self._rows:>5} {shown:>16} {percent:>10} {seconds:>10.4f}", flush=True)

    def finished(self, reason: StopReason, seconds: float) -> None:
        print(f"Stopped ({reason}): {_EXPLANATIONS[reason]}.")
        print(f"Total time: {seconds:.4f} seconds.", flush=True)
