"""A progress bar that appears only on a terminal, and only once the work has proved long."""

import atexit
import sys
import threading
from typing import Any, Self

from swiftcluster.core.problem import Iteration, Observer

_PATIENCE_SECONDS, _FRAME_SECONDS = 0.7, 0.1


class Progress(Observer):
    def __init__(self, wanted: bool = True) -> None:
        self._state: tuple[str, float | None] = "", None
        self._passes = 0
        self._done = threading.Event()
        shown = wanted and sys.stderr is not None and sys.stderr.isatty()
        self._painter = threading.Thread(target=self._paint, daemon=True) if shown else None

    def __enter__(self) -> Self:
        if self._painter:
            self._painter.start()
            atexit.register(self.__exit__)  # An abandoned command gives the cursor back too.
        return self

    def __exit__(self, *_: Any) -> None:
        self._done.set()
        if self._painter:
            self._painter.join()

    def show(self, step: str, fraction: float | None = None) -> None:
        """Without a fraction, the bar only shows that work goes on."""
        self._state = step, fraction

    def noted(self, note: str) -> None:
        self.show(note)

    def searched(self, share: float, distance: float) -> None:
        self.show("Searching for centres", share)

    def iterated(self, number: int, iteration: Iteration, change: float | None) -> None:
        self._passes += 1
        self.show(f"Clustering: iteration {self._passes}, distance {iteration.distance:.6g}")

    def _paint(self) -> None:
        if self._done.wait(_PATIENCE_SECONDS):
            return
        from rich import console, progress

        with progress.Progress(
            progress.BarColumn(24),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        ) as bar:
            bar.add_task("")
            task = bar.tasks[0]
            while not self._done.wait(_FRAME_SECONDS):
                task.description, fraction = self._state
                task.total, task.completed = (None, 0) if fraction is None else (1, fraction)
                bar.refresh()
