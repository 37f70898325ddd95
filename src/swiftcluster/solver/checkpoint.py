"""A file from which an interrupted run continues."""

import hashlib
import io
import math
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.atomic import replacing
from swiftcluster.core.problem import Iteration, Problem
from swiftcluster.errors import ForeignCheckpointError
from swiftcluster.numeric import Array

_DESCENT, _SEARCH = "swiftcluster checkpoint 1", "swiftcluster checkpoint 2"
_CONTENTS = {
    _DESCENT: {"settings", "centers", "history"},
    _SEARCH: {"settings", "seed", "search", "course", "sample"},
}
_PATIENCE = 20  # Saving waits this many times as long as it last took.


class Resumption(NamedTuple):
    centers: Array  # Those that the last iteration began with.
    history: list[Iteration]


def _fingerprint(settings: tuple[object, ...], problem: Problem) -> str:
    """The text that is hashed is part of the file format, so it depends on no class of ours.

    Stop rules are left out, so that a run may be continued under other ones.
    """
    start, fixed = problem.start, problem.fixed_centers
    parts = [
        *map(repr, settings),
        repr(problem.groups),
        repr(start.tobytes())
        if isinstance(start, np.ndarray)
        else f"<InitializationRule.{start.name}: '{start}'>",
        "Limits(iterations=inf, change=None, shift=None, seconds=inf)",
        repr(problem.refinement),
        repr(None if fixed is None else fixed.tobytes()),
        f"{problem.spherical}, None, None",
    ]
    return hashlib.sha256(f"[{', '.join(parts)}]".encode()).hexdigest()


class Checkpoint:
    """The file of a run's progress: the state of its search, or the start of an iteration.

    A resumed run repeats that iteration, and knows by its distance that the rows are the same.
    """

    def __init__(self, path: str, settings: tuple[object, ...], problem: Problem) -> None:
        """`settings` are plain values that, with `problem`, tell this run from others."""
        self._path, self._due, self._settings = path, -math.inf, _fingerprint(settings, problem)
        self._search = self._read() if Path(path).exists() else {}
        self.saved = None
        if "history" in self._search:
            history = [Iteration(*step) for step in self._search["history"].tolist()]
            self.saved, self._search = Resumption(self._search["centers"], history), {}
        elif not self._search:  # So that a bad name stops no long work.
            with replacing(path):
                pass
            self.remove()
        self._seed = int(self._search.get("seed", -1))

    def _read(self) -> dict[str, Array]:
        if Path(self._path).is_file() and not Path(self._path).stat().st_size:
            return {}
        try:
            with zipfile.ZipFile(self._path) as archive:
                arrays = {
                    Path(name).stem: np.lib.format.read_array(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
            if not arrays.keys() >= _CONTENTS[str(arrays["mark"])]:
                raise ValueError
        except PermissionError:
            raise
        except Exception:  # One flipped bit can make the zip or array reader raise almost anything.
            raise ValueError(
                f"{self._path} is not a checkpoint, or is damaged; remove it, or name another file"
            ) from None
        if str(arrays["settings"]) != self._settings:
            raise self._foreign("other options, another seed or other data")
        return arrays

    def _foreign(self, difference: str) -> ValueError:
        return ForeignCheckpointError(
            f"the checkpoint {self._path} is from a run with {difference}; "
            "remove it, or name another file"
        )

    def is_due(self) -> bool:
        return clock.now() >= self._due

    def seed(self, drawn: int) -> int:
        """The seed of the search: the saved one, or else the one just drawn."""
        self._seed = drawn if self._seed < 0 else self._seed
        return self._seed

    def search_state(self, name: str) -> dict[str, Array] | None:
        return self._search if str(self._search.get("search")) == name else None

    def record_search(self, name: str, state: dict[str, Array]) -> None:
        self._write(mark=_SEARCH, seed=self._seed, search=name, **state)

    def record(self, centers: Array, history: list[Iteration]) -> None:
        if self.saved and len(history) == len(self.saved.history):
            if not math.isclose(
                history[-1].distance, self.saved.history[-1].distance, rel_tol=1e-12
            ):
                raise self._foreign("other data")
        elif self.is_due() or len(history) == 1:
            self._write(mark=_DESCENT, centers=centers, history=history)

    def _write(self, **contents: Any) -> None:
        began = clock.now()
        with replacing(self._path) as draft:
            try:
                with draft.open("wb") as file:
                    np.savez(file, settings=self._settings, **contents)
                    file.flush()
                    os.fsync(file.fileno())
            except OSError as error:
                raise OSError(f"cannot write {self._path}: {error.strerror}") from None
        self._due = clock.now() + _PATIENCE * (clock.now() - began)

    def remove(self) -> None:
        Path(self._path).resolve().unlink(missing_ok=True)
