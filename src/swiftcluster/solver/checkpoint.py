"""A file from which an interrupted descent continues."""

import hashlib
import io
import math
import os
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from swiftcluster import clock
from swiftcluster.atomic import replacing
from swiftcluster.core.problem import Iteration, Problem
from swiftcluster.numeric import Array

_MARK = "swiftcluster checkpoint 1"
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
    """The file of a run's progress.

    A resumed run repeats the saved iteration, and knows by its distance that the rows are the same.
    """

    def __init__(self, path: str, settings: tuple[object, ...], problem: Problem) -> None:
        """`settings` are plain values that, with `problem`, tell this run from others."""
        self._path, self._due, self._settings = path, -math.inf, _fingerprint(settings, problem)
        self.saved = self._read() if Path(path).exists() else None
        if not self.saved:  # So that a bad name stops no long work.
            with replacing(path):
                pass
            self.remove()

    def _read(self) -> Resumption | None:
        if Path(self._path).is_file() and not Path(self._path).stat().st_size:
            return None
        try:
            with zipfile.ZipFile(self._path) as archive:
                mark, settings, centers, history = (
                    np.lib.format.read_array(
                        io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False
                    )
                    for name in ("mark", "settings", "centers", "history")
                )
            if str(mark) != _MARK:
                raise ValueError
        except PermissionError:
            raise
        except Exception:  # One flipped bit can make the zip or array reader raise almost anything.
            raise ValueError(
                f"{self._path} is not a checkpoint, or is damaged; remove it, or name another file"
            ) from None
        if str(settings) != self._settings:
            raise self._foreign("other options, another seed or other data")
        return Resumption(centers, [Iteration(*step) for step in history.tolist()])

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
