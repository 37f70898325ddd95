"""A file from which an interrupted descent continues."""

import hashlib
import math
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swiftcluster.atomic import replacing
from swiftcluster.kernels.machine import clock
from swiftcluster.kernels.machine.language import Array
from swiftcluster.solver.problem import Iteration

_MARK = "swiftcluster checkpoint 1"
_PATIENCE = 20  # Saving waits this many times as long as it last took.


class Saved(NamedTuple):
    centers: Array  # Those that the last iteration began with.
    history: list[Iteration]


class Checkpoint:
    """A run repeats the saved iteration, and knows by its distance that the rows are the same."""

    def __init__(self, path: str, settings: tuple[object, ...]) -> None:
        parts = (each.tobytes() if isinstance(each, np.ndarray) else each for each in settings)
        self._path, self._due = path, -math.inf
        self._settings = hashlib.sha256(repr(list(parts)).encode()).hexdigest()
        self.saved = self._read() if Path(path).exists() else None
        if not self.saved:  # So that a bad name stops no long work.
            with replacing(path):
                pass
            self.remove()

    def _read(self) -> Saved | None:
        if Path(self._path).is_file() and not Path(self._path).stat().st_size:
            return None
        try:
            with zipfile.ZipFile(self._path) as archive:
                mark, settings, centers, history = (
                    np.lib.format.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
                    for name in ("mark", "settings", "centers", "history")
                )
            if str(mark) != _MARK:
                raise ValueError
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
            raise ValueError(
                f"{self._path} is not a checkpoint, or is damaged; remove it, or name another file"
            ) from None
        if str(settings) != self._settings:
            raise self._foreign("other options, another seed or other data")
        return Saved(centers, [Iteration(*step) for step in history.tolist()])

    def _foreign(self, difference: str) -> ValueError:
        return ValueError(
            f"the checkpoint {self._path} is from a run with {difference}; "
            "remove it, or name another file"
        )

    def record(self, centers: Array, history: list[Iteration]) -> None:
        if self.saved and len(history) == len(self.saved.history):
            if not math.isclose(
                history[-1].distance, self.saved.history[-1].distance, rel_tol=1e-12
            ):
                raise self._foreign("other data")
        elif (began := clock.now()) >= self._due:
            with replacing(self._path) as draft:
                try:
                    with draft.open("wb") as file:
                        np.savez(
                            file,
                            mark=_MARK,
                            settings=self._settings,
                            centers=centers,
                            history=history,
                        )
                        file.flush()
                        os.fsync(file.fileno())
                except OSError as error:
                    raise OSError(f"cannot write {self._path}: {error.strerror}") from None
            self._due = clock.now() + _PATIENCE * (clock.now() - began)

    def remove(self) -> None:
        Path(self._path).resolve().unlink(missing_ok=True)
